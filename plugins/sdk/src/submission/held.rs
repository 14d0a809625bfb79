//! An operation that outlives its hook, with copies of what the hook only borrowed.

use std::ptr::NonNull;
use std::sync::Arc;

use gantry_abi::{GantryCopy, GantryGrid};
use smallvec::SmallVec;

use super::issuer::Issuer;
use super::{DriverQueue, Issue, Operation};
use crate::{Fill, Launch};

pub(super) struct Held<Q: DriverQueue> {
    /// The host set a mark just before it.
    pub(super) is_marked: bool,
    pub(super) operation: HeldOperation<Q>,
}

pub(super) enum HeldOperation<Q: DriverQueue> {
    Run(HeldLaunch<Q::Kernel>),
    Copy(GantryCopy),
    Fill {
        address: u64,
        size: u64,
        pattern: SmallVec<[u8; 16]>,
    },
    WaitFor(Arc<Issuer<Q>>, u64),
    Shared(Arc<dyn Issue<Q> + Send + Sync>),
}

pub(super) struct HeldLaunch<Kernel> {
    kernel: NonNull<Kernel>,
    grid: GantryGrid,
    arguments: SmallVec<[u8; 64]>,
    pointer_offsets: SmallVec<[u32; 4]>,
    dynamic_local_bytes: u64,
    is_timed: bool,
    may_wait: bool,
}

// SAFETY: the pointer stands for a shared reference.
unsafe impl<Kernel: Sync> Send for HeldLaunch<Kernel> {}

impl<Q: DriverQueue> HeldOperation<Q> {
    /// # Safety
    ///
    /// `kernel` lives until the launch has been issued.
    pub(super) unsafe fn run(kernel: &Q::Kernel, launch: &Launch<'_>) -> Self {
        Self::Run(HeldLaunch {
            kernel: kernel.into(),
            grid: *launch.grid,
            arguments: SmallVec::from_slice(launch.arguments),
            pointer_offsets: SmallVec::from_slice(launch.pointer_offsets),
            dynamic_local_bytes: launch.dynamic_local_bytes,
            is_timed: launch.is_timed,
            may_wait: launch.may_wait,
        })
    }

    pub(super) fn fill(fill: &Fill<'_>) -> Self {
        Self::Fill {
            address: fill.address,
            size: fill.size,
            pattern: SmallVec::from_slice(fill.pattern),
        }
    }

    /// Shows `body` the operation as its hook saw it.
    pub(super) fn with<T>(&self, body: impl FnOnce(&dyn Issue<Q>) -> T) -> T {
        match self {
            Self::Run(held) => {
                let launch = Launch {
                    grid: &held.grid,
                    arguments: &held.arguments,
                    pointer_offsets: &held.pointer_offsets,
                    dynamic_local_bytes: held.dynamic_local_bytes,
                    is_timed: held.is_timed,
                    may_wait: held.may_wait,
                    is_independent: false,
                    is_for_any_thread: false,
                };
                // SAFETY: the promise made to `run`.
                body(&Operation::Run(unsafe { held.kernel.as_ref() }, &launch))
            }
            Self::Copy(copy) => body(&Operation::Copy(copy)),
            Self::Fill {
                address,
                size,
                pattern,
            } => body(&Operation::Fill(&Fill {
                address: *address,
                size: *size,
                pattern,
            })),
            Self::WaitFor(other, target) => body(&Operation::WaitFor(&other.queue, *target)),
            Self::Shared(operation) => body(&**operation),
        }
    }
}
