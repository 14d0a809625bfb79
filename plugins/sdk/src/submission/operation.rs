//! What a [`Submitter`](super::Submitter) issues: the operations of the hooks, and those of extensions.

use std::time::Duration;

use gantry_abi::{GANTRY_COPY_AWAITED, GantryCopy};

use super::{DriverQueue, Issued, Readiness};
use crate::{Error, Fill, Launch, Queue, Result};

/// Up to this size, performing a copy takes less time than waking a thread for it.
const SMALL_TRANSFER_BYTES: u64 = 256 << 10;

/// The arguments of one of the hooks of [`Queue`] that add an operation.
#[allow(missing_docs)]
pub enum Operation<'a, Q: Queue> {
    Run(&'a Q::Kernel, &'a Launch<'a>),
    Copy(&'a GantryCopy),
    Fill(&'a Fill<'a>),
    WaitFor(&'a Q, u64),
}

/// Something that goes into a queue of type `Q` as one operation. Implement it for what an extension
/// adds, such as a graph.
pub trait Issue<Q> {
    /// As [`DriverQueue::readiness`].
    fn readiness(&self, queue: &Q) -> Result<Readiness>;

    /// Adds the operation, once it is ready.
    ///
    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    unsafe fn issue(&self, queue: &Q) -> Result<()>;

    /// As [`DriverQueue::check`].
    fn check(&self, _queue: &Q) -> Result<()> {
        Ok(())
    }

    /// As [`DriverQueue::issue_part`].
    ///
    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    unsafe fn issue_part(&self, _queue: &Q, _timeout: Duration) -> Result<Issued> {
        Err(Error::failed("issue_part is not implemented"))
    }

    /// Whether the calling thread is about to wait for it.
    fn is_awaited(&self) -> bool {
        false
    }

    /// Whether performing it takes less time than waking a thread for it.
    fn is_small(&self) -> bool {
        false
    }
}

impl<Q: DriverQueue> Issue<Q> for Operation<'_, Q> {
    fn readiness(&self, queue: &Q) -> Result<Readiness> {
        queue.readiness(self)
    }

    unsafe fn issue(&self, queue: &Q) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match *self {
                Self::Run(kernel, launch) => queue.run(kernel, launch),
                Self::Copy(copy) => queue.copy(copy),
                Self::Fill(fill) => queue.fill(fill),
                Self::WaitFor(other, target) => queue.wait_for(other, target),
            }
        }
    }

    fn check(&self, queue: &Q) -> Result<()> {
        queue.check(self)
    }

    unsafe fn issue_part(&self, queue: &Q, timeout: Duration) -> Result<Issued> {
        // SAFETY: the caller's promise.
        unsafe { queue.issue_part(self, timeout) }
    }

    fn is_awaited(&self) -> bool {
        matches!(self, Self::Copy(copy) if copy.flags & GANTRY_COPY_AWAITED != 0)
    }

    fn is_small(&self) -> bool {
        match self {
            Self::Copy(copy) => copy.total_bytes() <= SMALL_TRANSFER_BYTES,
            Self::Fill(fill) => fill.size <= SMALL_TRANSFER_BYTES,
            Self::WaitFor(..) => true,
            Self::Run(..) => false,
        }
    }
}
