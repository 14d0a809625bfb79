//! Intel GPUs, through Intel's Level Zero driver. `docs/levelzero.md` describes the design.
//!
//! It uses the core of Level Zero 1.1, so one build serves the drivers of 2022 and those of today.
//! It has been verified on a simulated device, and never run on hardware.

mod api;
mod context;
mod device;
mod driver;
mod engine;
mod identity;
mod image;
mod launch;
mod pinned;
mod probe;
mod queue;
mod spirv;
mod teardown;
mod transfer;

use gantry_sdk::extension::Extension;
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Error, Plugin, Result};

use device::LevelZeroDevice;
use probe::Gpu;

struct LevelZeroPlugin {
    /// Each Intel GPU, or the reason why it cannot compute.
    gpus: Vec<Result<Gpu>>,
}

impl LevelZeroPlugin {
    fn gpu(&self, index: u32) -> Result<&Gpu> {
        self.gpus[index as usize].as_ref().map_err(Error::clone)
    }
}

impl Plugin for LevelZeroPlugin {
    type Device = LevelZeroDevice;

    fn init() -> Result<Self> {
        let gpus = probe::find_gpus()?;
        teardown::prepare(gpus.iter().flatten().all(Gpu::is_safe_after_fork));
        Ok(Self { gpus })
    }

    fn device_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        self.gpu(index).map(Gpu::describe)
    }

    fn extensions(&self, index: u32) -> Vec<Extension<LevelZeroDevice>> {
        let Ok(gpu) = self.gpu(index) else {
            return Vec::new();
        };
        let mut extensions = vec![
            Extension::target(gpu.target()),
            Extension::identity(identity::of(gpu)),
            Extension::language(identity::language()),
        ];
        if !gpu.is_integrated() {
            extensions.push(Extension::memory());
        }
        extensions
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<LevelZeroDevice> {
        LevelZeroDevice::start(self.gpu(index)?, loss.work_gate())
    }
}

gantry_sdk::export_plugin!(LevelZeroPlugin);
