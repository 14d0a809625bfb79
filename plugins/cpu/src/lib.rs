//! The host's own processor as a device.
//!
//! Each operation is a job of many pieces: work-groups, or stretches of a copy. A queue runs one
//! job at a time, on the threads of a work-stealing pool and on any thread that waits for it.

mod clock;
mod cost;
mod device;
mod idle;
mod image;
mod job;
mod pool;
mod probe;
mod processor;
mod queue;
mod ready;
mod transfer;
mod work;

use gantry_sdk::extension::{Extension, Language};
use gantry_sdk::host::LossReporter;
use gantry_sdk::os::ReserveAllocator;
use gantry_sdk::os::sync;
use gantry_sdk::{DeviceInfo, Plugin, Result};

use device::CpuDevice;

#[global_allocator]
static ALLOCATOR: ReserveAllocator = ReserveAllocator;

struct CpuPlugin {
    info: DeviceInfo,
    count: u32,
}

impl Plugin for CpuPlugin {
    type Device = CpuDevice;

    fn init() -> Result<Self> {
        let count = probe::device_count()?;
        probe::describe(count).map(|info| Self { info, count })
    }

    fn device_count(&self) -> u32 {
        self.count
    }

    fn describe(&self, _index: u32) -> Result<DeviceInfo> {
        Ok(self.info.clone())
    }

    fn extensions(&self, _index: u32) -> Vec<Extension<CpuDevice>> {
        let mut language = Language::default();
        if clock::is_shared_by_all_cores() {
            language.extensions.extend(clock::NAMES.map(Into::into));
        }
        vec![Extension::language(language)]
    }

    fn start_device(&'static self, _index: u32, _loss: LossReporter) -> Result<CpuDevice> {
        Ok(CpuDevice::new(self.info.compute_units as usize))
    }
}

gantry_sdk::export_plugin!(CpuPlugin);
