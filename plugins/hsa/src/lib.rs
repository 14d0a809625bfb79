//! AMD GPUs, through the HSA runtime. It needs `libhsa-runtime64.so.1` and `/dev/kfd`.

mod code_object;
mod context;
mod device;
mod driver;
mod image;
mod launch;
mod memory;
mod probe;
mod progress;
mod queue;
mod ring;
mod signal;
mod transfer;

use gantry_sdk::extension::{Extension, Language};
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Plugin, Result};

use device::HsaDevice;
use driver::Driver;
use probe::Agents;

/// The runtime is never shut down: that would free everything under threads that still run.
struct HsaPlugin {
    driver: Driver,
    agents: Agents,
}

impl Plugin for HsaPlugin {
    type Device = HsaDevice;

    fn init() -> Result<Self> {
        let driver = Driver::load()?;
        let agents = Agents::find(&driver)?;
        context::watch_for_faults(&driver)?;
        Ok(Self { driver, agents })
    }

    fn device_count(&self) -> u32 {
        self.agents.gpus.len() as u32
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        probe::describe(&self.driver, self.agents.gpus[index as usize])
    }

    fn extensions(&self, _index: u32) -> Vec<Extension<HsaDevice>> {
        let mut language = Language::default();
        language.extensions.push("cl_amd_media_ops".into());
        language.built_ins = include_str!("media_ops.cl").into();
        vec![Extension::memory(), Extension::language(language)]
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<HsaDevice> {
        let (gpu, cpu) = (self.agents.gpus[index as usize], self.agents.cpu);
        let context = context::Context::start(&self.driver, gpu, cpu, loss)?;
        Ok(HsaDevice::new(context, &self.agents.gpus))
    }
}

gantry_sdk::export_plugin!(HsaPlugin);
