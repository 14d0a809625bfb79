//! A launch on its way to the engine, one slice at a time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gantry_sdk::pieces::pieces;
use gantry_sdk::{Error, Launch, Result};

use crate::device::{I915Device, ThreadMemory};
use crate::image::Kernel;
use crate::launch;
use crate::slices::Slicer;

/// A grid that needs more blocks of 2^32 groups would never end.
const MAX_BLOCKS: usize = 1024;

pub(crate) struct Dispatch {
    slicer: Slicer,
    memory: ThreadMemory,
    /// The serial number of the last slice's batch and the time of its submission, until it has ended.
    running: Option<(u64, Instant)>,
}

impl Dispatch {
    pub(crate) fn new(device: &I915Device, kernel: &Kernel, launch: &Launch<'_>) -> Result<Self> {
        let blocks: VecDeque<_> = pieces(launch.grid, [u32::MAX; 3])
            .take(MAX_BLOCKS + 1)
            .collect();
        if blocks.len() > MAX_BLOCKS {
            return Err(Error::failed("the grid has too many groups"));
        }
        let group_items: u32 = launch.grid.local_size.iter().product();
        let wave_groups = device.gpu.topology.wave_groups(
            group_items.div_ceil(kernel.metadata.lanes),
            kernel.local_bytes(launch),
        );
        Ok(Self {
            slicer: Slicer::new(blocks, wave_groups),
            memory: device.thread_memory(&kernel.metadata)?,
            running: None,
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
        if let Some((serial, submitted_at)) = self.running {
            if device.engine.wait(serial, timeout)? < serial {
                return Ok(None);
            }
            // This includes any wait behind other work, as the driver's limit does.
            self.slicer.adapt(submitted_at.elapsed());
            self.running = None;
        }
        let time_left = timeout.saturating_sub(start.elapsed());
        let Some(slot) = device.engine.reserve(time_left)? else {
            return Ok(None);
        };
        let slice = self.slicer.next_slice();
        let batch = launch::batch(device, kernel, launch, &self.memory, &slice)?;
        // The GPU may start, and this thread may be preempted, before the call returns.
        let submitted_at = Instant::now();
        let serial = slot.submit(batch)?;
        self.running = Some((serial, submitted_at));
        Ok(Some(serial))
    }
}
