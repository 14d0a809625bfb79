//! A queue. All queues' launches go to one engine, and copies are done when their hooks return.

use std::sync::Mutex;

use gantry_sdk::abi::GantryCopy;
use gantry_sdk::submission::{DriverQueue, Operation, Readiness};
use gantry_sdk::timeline::Timeline;
use gantry_sdk::{Fill, Launch, Queue, Result, Wait, lock};

use crate::device::LevelZeroDevice;
use crate::image::Kernel;
use crate::{launch, teardown};

pub(crate) struct LevelZeroQueue {
    device: &'static LevelZeroDevice,
    timeline: Mutex<Timeline>,
}

impl LevelZeroQueue {
    pub(crate) fn new(device: &'static LevelZeroDevice) -> Self {
        let timeline = Mutex::default();
        Self { device, timeline }
    }
}

impl DriverQueue for LevelZeroQueue {
    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness> {
        Ok(match operation {
            _ if teardown::holds_back() => Readiness::NotYet,
            Operation::Copy(_) | Operation::Fill(_) => Readiness::Synchronous,
            Operation::Run(kernel, launch) if !self.device.admits(kernel, launch)? => {
                Readiness::NotYet
            }
            Operation::Run(..) | Operation::WaitFor(..) => Readiness::Ready,
        })
    }

    fn check(&self, operation: &Operation<'_, Self>) -> Result<()> {
        match operation {
            Operation::Run(kernel, launch) => kernel
                .handle()
                .and(launch::plan(self.device, launch))
                .map(drop),
            _ => Ok(()),
        }
    }
}

impl Queue for LevelZeroQueue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let serial = self.device.launch(kernel, launch)?;
        lock(&self.timeline).add(serial);
        Ok(())
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        // SAFETY: the host's promise, and the operations before this one have completed.
        unsafe { self.device.transfers.copy(copy) }?;
        lock(&self.timeline).add(0);
        Ok(())
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: as for `copy`.
        unsafe { self.device.transfers.fill(fill) }?;
        lock(&self.timeline).add(0);
        Ok(())
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let serial = lock(&other.timeline).serial_for(target);
        lock(&self.timeline).add(serial);
        Ok(())
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        let serial = lock(&self.timeline).serial_for(wait.target);
        let succeeded = self.device.engine.wait(serial, wait.timeout)?;
        Ok(lock(&self.timeline).advance(succeeded))
    }
}
