//! NVIDIA GPUs, through the driver's API. It needs `libcuda.so.1` and nothing else.

mod context;
mod cubin;
mod device;
mod driver;
mod image;
mod launch;
mod mailbox;
mod probe;
mod progress;
mod queue;
mod transfer;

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

    fn start_device(&'static self, index: u32, _loss: LossReporter) -> Result<CudaDevice> {
        CudaDevice::start(&self.driver, index)
    }
}

gantry_sdk::export_plugin!(CudaPlugin);
