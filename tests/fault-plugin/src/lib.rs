//! A device for tests. It has its own memory and asynchronous queues, runs real kernels, and
//! misbehaves on request. It also checks the host, and records each broken rule in its trace.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `GANTRY_FAULT` | `HOOK:CALL:FAULT`, separated by commas; see [`faults`] |
//! | `GANTRY_FAULT_TRACE` | a file that gets a line for each fault, fini hook and violation |
//!
//! There are two devices. Faults strike the first; the second is there to go on working, and lacks
//! some capabilities so that the host's fallbacks are used. Its copies go through the SDK's
//! submission thread.

mod device;
mod faults;
mod memory;
mod queue;

use gantry_sdk::abi::*;
use gantry_sdk::host::LossReporter;
use gantry_sdk::{DeviceInfo, Plugin, Result};

use device::FaultDevice;

struct FaultPlugin;

impl Plugin for FaultPlugin {
    type Device = FaultDevice;

    fn init() -> Result<Self> {
        faults::configure()?;
        faults::inject("init", None).map(|()| Self)
    }

    fn device_count(&self) -> u32 {
        2
    }

    fn describe(&self, index: u32) -> Result<DeviceInfo> {
        let mut info = DeviceInfo::default();
        info.capabilities = GANTRY_CAN_KEEP_ADDRESSES | GANTRY_CAN_FP64 | GANTRY_CAN_INT64_ATOMICS;
        if index == 0 {
            faults::inject("device_describe", None)?;
            info.capabilities |= GANTRY_CAN_COPY_RECTANGLES | GANTRY_CAN_RUN_PARTIAL_GROUPS;
        } else {
            info.capabilities |= GANTRY_CAN_POOL_MEMORY;
        }
        info.name = format!("fault {index}");
        info.vendor = "Gantry".into();
        info.architecture = gantry_sdk::native::ARCHITECTURE.into();
        info.kind = GANTRY_DEVICE_ACCELERATOR;
        info.image_kinds =
            gantry_sdk::native::OBJECT | GANTRY_IMAGE_SHARED_OBJECT | GANTRY_IMAGE_HOST_FUNCTION;
        info.memory_bytes = 2 << 30;
        info.local_memory_bytes = 64 << 10;
        info.max_group_size = 1024;
        Ok(info)
    }

    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<FaultDevice> {
        FaultDevice::start(index, loss)
    }

    fn fini(&self) -> Result<()> {
        faults::trace("fini");
        faults::inject("fini", None)
    }
}

gantry_sdk::export_plugin!(FaultPlugin);
