//! What this machine has, and what the user's settings leave of it.

use std::fs::File;
use std::io::{BufRead, BufReader};

use gantry_sdk::abi::*;
use gantry_sdk::os::limits;
use gantry_sdk::{DeviceInfo, Error, Result, native};

use crate::processor::{self, LEVELS};

const MAX_DEVICES: u32 = 32;
const MAX_THREADS: u32 = 4096;
const MAX_GROUP_SIZE: u32 = 4096;
const LOCAL_MEMORY_BYTES: u64 = 256 << 10;

/// More than one lets a program for several GPUs be tried without them.
pub(crate) fn device_count() -> Result<u32> {
    Ok(number_from("GANTRY_CPU_DEVICES", MAX_DEVICES)?.unwrap_or(1))
}

/// One of `count` devices, which share the threads and the memory.
pub(crate) fn describe(count: u32) -> Result<DeviceInfo> {
    let (architecture, lanes) = LEVELS[chosen_level()?];
    let fields = first_processor();
    let field = |name: &str| {
        let found = fields.iter().find(|(key, _)| key == name);
        found.map(|(_, value)| value.as_str())
    };
    let threads = (limits::threads() as u32).div_ceil(count);

    let mut info = DeviceInfo::default();
    let model = processor::model(architecture, field);
    (info.name, info.vendor, info.vendor_id) = (model.name, model.vendor, model.vendor_id);
    info.driver_version = env!("CARGO_PKG_VERSION").into();
    info.architecture = architecture.into();
    let mut features = model.features;
    features.extend(
        number_from("GANTRY_CPU_LANES", MAX_GROUP_SIZE)?.map(|lanes| format!("lanes={lanes}")),
    );

    info.features = features.join(",");
    info.kind = GANTRY_DEVICE_CPU;
    info.capabilities = GANTRY_CAN_USE_HOST_MEMORY
        | GANTRY_CAN_KEEP_ADDRESSES
        | GANTRY_CAN_SHARE_MEMORY
        | GANTRY_CAN_COPY_RECTANGLES
        | GANTRY_CAN_RUN_PARTIAL_GROUPS
        | GANTRY_CAN_POOL_MEMORY
        | GANTRY_CAN_TIME_LAUNCHES
        | GANTRY_CAN_SURVIVE_FORKS
        | GANTRY_CAN_FP64
        | GANTRY_CAN_INT64_ATOMICS;
    info.image_kinds = native::OBJECT | GANTRY_IMAGE_SHARED_OBJECT | GANTRY_IMAGE_HOST_FUNCTION;
    info.memory_bytes = limits::memory_bytes() / u64::from(count);
    info.max_allocation_bytes = info.memory_bytes / 2;
    info.local_memory_bytes = LOCAL_MEMORY_BYTES;
    info.cache_bytes = system_value(libc::_SC_LEVEL2_CACHE_SIZE).max(256 << 10);
    info.compute_units = number_from("GANTRY_CPU_THREADS", MAX_THREADS)?.unwrap_or(threads);
    let clock = field("cpu MHz").and_then(|text| text.parse::<f64>().ok());
    info.clock_mhz = clock.unwrap_or_default() as u32;
    info.max_group_size = MAX_GROUP_SIZE;
    info.max_group_extent = [MAX_GROUP_SIZE; 3];
    info.lanes = lanes;
    Ok(info)
}

fn chosen_level() -> Result<usize> {
    let best = processor::supported_level();
    let Ok(wanted) = std::env::var("GANTRY_CPU_ARCH") else {
        return Ok(best);
    };
    let usable = LEVELS[..=best].iter().map(|(name, _)| *name);
    usable
        .clone()
        .position(|name| name == wanted)
        .ok_or_else(|| {
            let usable = usable.collect::<Vec<_>>().join(", ");
            Error::failed(format!(
                "GANTRY_CPU_ARCH is {wanted}; this processor runs {usable}"
            ))
        })
}

fn number_from(variable: &str, most: u32) -> Result<Option<u32>> {
    let Ok(text) = std::env::var(variable) else {
        return Ok(None);
    };
    match text.parse() {
        Ok(number) if (1..=most).contains(&number) => Ok(Some(number)),
        _ => Err(Error::failed(format!(
            "{variable} is {text}, not a number from 1 to {most}"
        ))),
    }
}

/// The first block of `/proc/cpuinfo`. Reading all of it takes milliseconds on a large machine.
fn first_processor() -> Vec<(String, String)> {
    let Ok(file) = File::open("/proc/cpuinfo") else {
        return Vec::new();
    };
    let lines = BufReader::with_capacity(1024, file).lines();
    let fields = lines.map_while(|line| {
        let line = line.ok()?;
        let (key, value) = line.split_once(':')?;
        Some((key.trim().to_owned(), value.trim().to_owned()))
    });
    fields.collect()
}

fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(name) }.max(0) as u64
}
