//! Work that the caller waits for at once, outside any queue.

use super::migration;
use crate::device::Suspects;
use crate::work::{Staging, Submission};
use crate::{Device, Error, ErrorKind, Operation, Result};

impl Device {
    /// Runs operations in order and waits for them, without the cost of a queue and events. They
    /// are not ordered with any queue's commands.
    pub fn execute(self, operations: &mut [Operation]) -> Result<()> {
        self.start()?;
        for operation in operations.iter_mut() {
            operation.prepare(self)?;
        }
        for transfer in migration::start(self, operations)? {
            transfer.await_outcome()?;
        }
        let mut staging = Staging::default();
        let outcome = self.with_stream(|stream| {
            let mut submission = Submission {
                is_independent: false,
                stream,
                staging: &mut staging,
                timed: &mut Vec::new(),
                is_awaited: true,
            };
            submission.add_all(operations)
        });
        if self.is_abandoned() {
            // The device may still use them.
            std::mem::forget((staging, operations.to_vec()));
        }
        outcome.map_err(|error| name_kernels(error, operations))
    }
}

/// A lost device can name only the kernels of its queues.
fn name_kernels(error: Error, operations: &[Operation]) -> Error {
    let mut suspects = Suspects::default();
    (operations.iter()).for_each(|it| it.name_kernels(&mut suspects));
    if error.kind() != ErrorKind::DeviceLost || suspects.is_empty() {
        return error;
    }
    Error::new(ErrorKind::DeviceLost, format!("{error}{suspects}"))
}
