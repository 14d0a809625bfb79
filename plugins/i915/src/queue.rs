//! A queue: its operations, each of which has completed once a certain batch has succeeded.

use std::sync::Mutex;
use std::time::Duration;

use gantry_sdk::abi::GantryCopy;
use gantry_sdk::submission::{DriverQueue, Issued, Operation, Readiness};
use gantry_sdk::timeline::Timeline;
use gantry_sdk::{Fill, Launch, Queue, Result, Wait, lock, native};

use crate::device::I915Device;
use crate::dispatch::Dispatch;
use crate::image::Kernel;

pub(crate) struct I915Queue {
    device: &'static I915Device,
    operations: Mutex<Timeline>,
    /// A launch of which some slices have been submitted, but not all.
    unfinished: Mutex<Option<Dispatch>>,
}

impl I915Queue {
    pub(crate) fn new(device: &'static I915Device) -> Self {
        Self {
            device,
            operations: Mutex::default(),
            unfinished: Mutex::default(),
        }
    }

    fn add(&self, serial: u64) {
        lock(&self.operations).add(serial);
    }

    fn complete(&self, count: u64, timeout: Duration) -> Result<u64> {
        let serial = lock(&self.operations).serial_for(count);
        let succeeded = self.device.engine.wait(serial, timeout)?;
        Ok(lock(&self.operations).advance(succeeded))
    }

    fn submit_slice(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        timeout: Duration,
    ) -> Result<Issued> {
        let mut unfinished = lock(&self.unfinished);
        let has_started = unfinished.is_some();
        let mut dispatch = match unfinished.take() {
            Some(dispatch) => dispatch,
            None => Dispatch::new(self.device, kernel, launch)?,
        };
        match dispatch.submit_slice(self.device, kernel, launch, timeout)? {
            Some(serial) if dispatch.is_submitted() => {
                self.add(serial);
                Ok(Issued::Rest)
            }
            Some(_) => {
                *unfinished = Some(dispatch);
                Ok(Issued::Part)
            }
            None => {
                // One that has not started may still be refused, and is made anew otherwise.
                *unfinished = has_started.then_some(dispatch);
                Ok(Issued::Nothing)
            }
        }
    }

    /// Does an operation on this thread. Those before it have completed.
    fn add_on_host(&self, operation: impl FnOnce()) -> Result<()> {
        operation();
        self.add(0);
        Ok(())
    }
}

impl DriverQueue for I915Queue {
    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness> {
        Ok(match operation {
            Operation::Copy(_) | Operation::Fill(_) => Readiness::Synchronous,
            Operation::Run(..) => Readiness::InParts,
            Operation::WaitFor(..) => Readiness::Ready,
        })
    }

    fn check(&self, operation: &Operation<'_, Self>) -> Result<()> {
        match operation {
            Operation::Run(kernel, launch) => Dispatch::check(self.device, kernel, launch),
            _ => Ok(()),
        }
    }

    unsafe fn issue_part(
        &self,
        operation: &Operation<'_, Self>,
        timeout: Duration,
    ) -> Result<Issued> {
        match operation {
            Operation::Run(kernel, launch) => self.submit_slice(kernel, launch, timeout),
            _ => unreachable!("only launches have parts"),
        }
    }
}

impl Queue for I915Queue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        while self.submit_slice(kernel, launch, Duration::MAX)? != Issued::Rest {}
        Ok(())
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        // SAFETY: the host's promise, and an allocation's address is that of its mapping.
        self.add_on_host(|| unsafe { native::copy_rows(copy, 0..copy.total_bytes()) })
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: as for `copy`.
        self.add_on_host(|| unsafe { native::fill(fill) })
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let serial = lock(&other.operations).serial_for(target);
        self.add(serial);
        Ok(())
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        self.complete(wait.target, wait.timeout)
    }
}
