//! Intel GPUs, straight through the kernel's i915 driver. `docs/i915.md` describes the design.
//!
//! It has been verified on a simulated device, and never run on hardware.

mod batch;
mod commands;
mod compiler;
mod device;
mod dispatch;
mod driver;
mod engine;
mod identity;
mod image;
mod launch;
mod mapping;
mod memory;
mod probe;
mod product;
mod queue;
mod topology;
mod uapi;
mod zebin;

use gantry_sdk::abi::{GANTRY_TARGET_IS_FALLBACK, GANTRY_TARGET_LACKS_COHERENCE};
use gantry_sdk::extension::{Extension, Target};
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Error, Plugin, Result};

use device::I915Device;
use engine::Addressing;
use probe::Gpu;

struct I915Plugin {
    /// Each Intel GPU, or the reason why it cannot compute.
    gpus: Vec<Result<Gpu>>,
}

impl I915Plugin {
    fn gpu(&self, index: u32) -> Result<&Gpu> {
        self.gpus[index as usize].as_ref().map_err(Error::clone)
    }
}

impl Plugin for I915Plugin {
    type Device = I915Device;

    fn init() -> Result<Self> {
        let gpus = probe::find_gpus();
        match gpus.is_empty() {
            true => Err(Error::failed(
                "no render node in /dev/dri belongs to an Intel GPU",
            )),
            false => Ok(Self { gpus }),
        }
    }

    fn device_count(&self) -> u32 {
        self.gpus.len() as u32
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        self.gpu(index).map(probe::describe)
    }

    fn extensions(&self, index: u32) -> Vec<Extension<I915Device>> {
        let Ok(gpu) = self.gpu(index) else {
            return Vec::new();
        };
        let mut target = Target::default();
        // Intel's own driver offers no fine-grained sharing on Linux either.
        target.flags = GANTRY_TARGET_LACKS_COHERENCE;
        // Where Level Zero serves the GPU too, Intel's own driver is the safer choice.
        target.flags |= GANTRY_TARGET_IS_FALLBACK;
        let mut extensions = vec![
            Extension::target(target),
            Extension::identity(identity::of(gpu)),
            Extension::language(identity::language()),
        ];
        if gpu.addressing == Addressing::Pinned {
            extensions.push(Extension::memory());
        }
        extensions
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<I915Device> {
        I915Device::start(self.gpu(index)?, loss.work_gate())
    }
}

gantry_sdk::export_plugin!(I915Plugin);
