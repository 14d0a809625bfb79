//! A launch on its way to the engine, one slice at a time.

use std::time::{Duration, Instant};

use gantry_sdk::slices::Slicer;
use gantry_sdk::{Launch, Result};

use crate::device::{I915Device, ThreadMemory};
use crate::image::Kernel;
use crate::launch;

pub(crate) struct Dispatch {
    slicer: Slicer,
    memory: ThreadMemory,
}

impl Dispatch {
    pub(crate) fn new(device: &I915Device, kernel: &Kernel, launch: &Launch<'_>) -> Result<Self> {
        let group_items: u32 = launch.grid.local_size.iter().product();
        let wave_groups = device.gpu.topology.wave_groups(
            group_items.div_ceil(kernel.metadata.lanes),
            kernel.local_bytes(launch),
        );
        Ok(Self {
            slicer: Slicer::new(launch.grid, [u32::MAX; 3], wave_groups)?,
            memory: device.thread_memory(&kernel.metadata)?,
        })
    }

    /// Fails where submitting the launch would, as far as that can be known beforehand.
    pub(crate) fn check(device: &I915Device, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        let mut trial = Self::new(device, kernel, launch)?;
        let slice = trial.slicer.next_slice();
        launch::batch(device, kernel, launch, &trial.memory, &slice).map(drop)
    }

    pub(crate) fn is_submitted(&self) -> bool {
        self.slicer.is_empty()
    }

    /// Returns the serial number of the slice's batch, or nothing if the time was up first.
    pub(crate) fn submit_slice(
        &mut self,
        device: &I915Device,
        kernel: &Kernel,
        launch: &Launch<'_>,
        timeout: Duration,
    ) -> Result<Option<u64>> {
        let start = Instant::now();
        if !self.slicer.is_ready(|it| device.engine.wait(it, timeout))? {
            return Ok(None);
        }
        let time_left = timeout.saturating_sub(start.elapsed());
        let Some(slot) = device.engine.reserve(time_left)? else {
            return Ok(None);
        };
        let submit =
            |slice: &[_]| slot.submit(launch::batch(device, kernel, launch, &self.memory, slice)?);
        self.slicer.submit(submit).map(Some)
    }
}
