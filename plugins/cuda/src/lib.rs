//! NVIDIA GPUs, through the driver's API. It needs `libcuda.so.1` and nothing else.
//!
//! Many of the driver's calls wait. Those that wait for a stream are made by the SDK's submission
//! thread. Those that wait for the whole GPU, such as `cuMemFree` and `cuModuleLoadData`, also hold up
//! every other thread's calls, so they are made only while the GPU is idle. `docs/cuda.md` lists them.

mod code;
mod context;
mod device;
mod driver;
mod interop;
mod memory;
mod other_users;
mod probe;
mod queue;

use gantry_sdk::extension::Extension;
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Plugin, Result};

use device::CudaDevice;
use driver::Driver;

struct CudaPlugin {
    driver: Driver,
    count: u32,
}

impl Plugin for CudaPlugin {
    type Device = CudaDevice;

    fn init() -> Result<Self> {
        let driver = Driver::load()?;
        let count = probe::count_devices(&driver)?;
        Ok(Self { driver, count })
    }

    fn device_count(&self) -> u32 {
        self.count
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        probe::describe(&self.driver, index)
    }

    fn extensions(&self, index: u32) -> Vec<Extension<CudaDevice>> {
        let mut extensions = vec![
            Extension::memory_with(probe::memory_flags(&self.driver, index)),
            Extension::textures(),
            Extension::interop(),
            Extension::graphs(),
        ];
        extensions.extend(probe::target(&self.driver, index).map(Extension::target));
        if let Ok(identity) = probe::identity(&self.driver, index) {
            extensions.push(Extension::identity(identity));
            extensions.push(Extension::language(probe::language()));
        }
        extensions
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<CudaDevice> {
        CudaDevice::start(&self.driver, index, loss.work_gate())
    }
}

gantry_sdk::export_plugin!(CudaPlugin);
