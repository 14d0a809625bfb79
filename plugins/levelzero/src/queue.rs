//! A queue. All queues' launches go to one engine, and copies are done when their hooks return.

use std::sync::Mutex;
use std::time::Duration;

use gantry_sdk::abi::GantryCopy;
use gantry_sdk::slices::Slicer;
use gantry_sdk::submission::{DriverQueue, Issued, Operation, Readiness};
use gantry_sdk::timeline::Timeline;
use gantry_sdk::{Fill, Launch, Queue, Result, Wait, lock};

use crate::device::LevelZeroDevice;
use crate::image::Kernel;
use crate::{launch, teardown};

/// The pause before a slice that was not admitted is tried again.
const RETRY: Duration = Duration::from_micros(100);

pub(crate) struct LevelZeroQueue {
    device: &'static LevelZeroDevice,
    timeline: Mutex<Timeline>,
    /// A launch of which some slices have been submitted, but not all.
    unfinished: Mutex<Option<Slicer>>,
}

impl LevelZeroQueue {
    pub(crate) fn new(device: &'static LevelZeroDevice) -> Self {
        Self {
            device,
            timeline: Mutex::default(),
            unfinished: Mutex::default(),
        }
    }

    fn submit_slice(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        timeout: Duration,
    ) -> Result<Issued> {
        let (device, mut unfinished) = (self.device, lock(&self.unfinished));
        if let Some(slicer) = &mut *unfinished
            && !slicer.is_ready(|it| device.engine.wait(it, timeout))?
        {
            return Ok(Issued::Nothing);
        }
        if !device.admits(launch)? {
            std::thread::sleep(RETRY.min(timeout));
            return Ok(Issued::Nothing);
        }
        let mut slicer = unfinished
            .take()
            .map_or_else(|| launch::slicer(device, launch), Ok)?;
        let serial = slicer.submit(|slice| device.launch(kernel, launch, slice))?;
        if slicer.is_empty() {
            lock(&self.timeline).add(serial);
            return Ok(Issued::Rest);
        }
        *unfinished = Some(slicer);
        Ok(Issued::Part)
    }
}

impl DriverQueue for LevelZeroQueue {
    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness> {
        Ok(match operation {
            _ if teardown::holds_back() => Readiness::NotYet,
            Operation::Copy(_) | Operation::Fill(_) => Readiness::Synchronous,
            Operation::Run(..) => Readiness::InParts,
            Operation::WaitFor(..) => Readiness::Ready,
        })
    }

    fn check(&self, operation: &Operation<'_, Self>) -> Result<()> {
        match operation {
            Operation::Run(kernel, launch) => kernel
                .handle()
                .and(launch::slicer(self.device, launch))
                .map(drop),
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

impl Queue for LevelZeroQueue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        while self.submit_slice(kernel, launch, Duration::MAX)? != Issued::Rest {}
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
