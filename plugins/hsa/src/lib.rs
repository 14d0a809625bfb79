//! AMD GPUs, through the HSA runtime. It needs `libhsa-runtime64.so.1`, and `/dev/kfd` or WSL.

mod code_object;
mod context;
mod device;
mod driver;
mod faults;
mod identity;
mod image;
mod kernel_driver;
mod launch;
mod library;
mod memory;
mod probe;
mod progress;
mod queue;
mod ring;
mod signal;
mod transfer;

use gantry_sdk::abi::{GANTRY_MEMORY_CAN_MIRROR, GANTRY_TARGET_HAS_UNIQUE_ADDRESSES};
use gantry_sdk::extension::{Extension, Language, Target};
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Plugin, Result};

use device::HsaDevice;
use driver::Driver;
use probe::Gpu;

/// The runtime is never shut down: that would free everything under threads that still run.
struct HsaPlugin {
    driver: &'static Driver,
    gpus: Vec<Result<Gpu>>,
}

impl HsaPlugin {
    fn gpu(&self, index: u32) -> Result<&Gpu> {
        self.gpus[index as usize].as_ref().map_err(Clone::clone)
    }
}

impl Plugin for HsaPlugin {
    type Device = HsaDevice;

    fn init() -> Result<Self> {
        let driver = Driver::load()?;
        let gpus = probe::find_gpus(driver)?;
        faults::install_handler(driver)?;
        Ok(Self { driver, gpus })
    }

    fn device_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        self.gpu(index)?.describe(self.driver)
    }

    fn extensions(&self, index: u32) -> Vec<Extension<HsaDevice>> {
        let mut language = Language::default();
        language.extensions.push("cl_amd_media_ops".into());
        language.built_ins = include_str!("media_ops.cl").into();
        let memory = if (self.gpu(index)).is_ok_and(|gpu| gpu.virtual_memory.is_some()) {
            Extension::memory_with(GANTRY_MEMORY_CAN_MIRROR)
        } else {
            Extension::memory()
        };
        let mut target = Target::default();
        target.flags = GANTRY_TARGET_HAS_UNIQUE_ADDRESSES;
        let mut extensions = vec![memory, Extension::target(target)];
        if let Ok(identity) = (self.gpu(index)).and_then(|gpu| identity::of(gpu, self.driver)) {
            language.extensions.push(identity::EXTENSION.into());
            extensions.push(Extension::identity(identity));
        }
        extensions.push(Extension::language(language));
        extensions
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<HsaDevice> {
        let context = context::Context::start(self.driver, self.gpu(index)?, loss)?;
        let all_gpus = self.gpus.iter().flatten().map(|gpu| gpu.agent);
        Ok(HsaDevice::new(context, all_gpus.collect()))
    }
}

gantry_sdk::export_plugin!(HsaPlugin);
