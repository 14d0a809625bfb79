//! Work that the caller waits for at once, outside any queue.

use super::migration;
use crate::work::{Staging, Submission};
use crate::{Device, Operation, Result};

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
        outcome
    }
}
