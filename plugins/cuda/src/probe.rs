//! Finding and describing GPUs, without starting them.

use std::ffi::{CStr, c_int};

use gantry_sdk::abi::*;
use gantry_sdk::extension::{Identity, Language, Target};
use gantry_sdk::{DeviceInfo, Error, Result};

use crate::driver::{Driver, NO_DEVICE, version_text};

/// The first generation whose atomics have a scope, and that adds doubles atomically.
const OLDEST_ARCHITECTURE: u32 = 60;

/// CUDA 12.1, the first to take more than 4 KiB of parameters.
const FIRST_WITH_LARGE_PARAMETERS: c_int = 12010;
/// What an older driver leaves for the argument block, beside the grid.
const SMALL_ARGUMENT_BYTES: u32 = 4096 - size_of::<GantryGrid>() as u32;

/// The parameters of `cl_nv_device_attribute_query`. Each answer is a 32-bit number.
const QUERIES: [(u32, Attribute); 11] = [
    (0x4000, Attribute::Major),
    (0x4001, Attribute::Minor),
    (0x4002, Attribute::BlockRegisters),
    (0x4003, Attribute::WarpSize),
    (0x4004, Attribute::CopiesOverlap),
    (0x4005, Attribute::KernelTimeLimit),
    (0x4006, Attribute::Integrated),
    (0x4007, Attribute::CopyEngines),
    (0x4008, Attribute::PciBus),
    (0x4009, Attribute::PciDevice),
    (0x400a, Attribute::PciDomain),
];

/// Values of `CUdevice_attribute`.
#[derive(Clone, Copy)]
enum Attribute {
    MaxBlockThreads = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    SharedBytes = 8,
    WarpSize = 10,
    BlockRegisters = 12,
    ClockKhz = 13,
    CopiesOverlap = 15,
    Multiprocessors = 16,
    KernelTimeLimit = 17,
    Integrated = 18,
    PciBus = 33,
    PciDevice = 34,
    L2Bytes = 38,
    MaxMultiprocessorThreads = 39,
    CopyEngines = 40,
    PciDomain = 50,
    Major = 75,
    Minor = 76,
    PageableMemoryAccess = 88,
    ConcurrentManagedAccess = 89,
    StreamWrites64 = 122,
}

pub(crate) fn count_devices(driver: &Driver) -> Result<u32> {
    // SAFETY: zero is the only valid flag.
    let status = unsafe { (driver.init)(0) };
    let mut count = 0;
    if status != NO_DEVICE {
        let unusable = |error| Error::failed(format!("NVIDIA's driver cannot start: {error}"));
        driver.check(status).map_err(unusable)?;
        // SAFETY: the output is a valid place.
        driver.check(unsafe { (driver.device_count)(&mut count) })?;
    }
    if count == 0 {
        let visible = std::env::var("CUDA_VISIBLE_DEVICES");
        let hint = visible.map(|value| format!(" (CUDA_VISIBLE_DEVICES is \"{value}\")"));
        let hint = hint.unwrap_or_default();
        return Err(Error::failed(format!("NVIDIA's driver found no GPU{hint}")));
    }
    Ok(count as u32)
}

pub(crate) fn device_at(driver: &Driver, index: u32) -> Result<c_int> {
    let mut device = 0;
    // SAFETY: the output is a valid place.
    driver.check(unsafe { (driver.device_get)(&mut device, index as c_int) })?;
    Ok(device)
}

fn attribute(driver: &Driver, device: c_int, which: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the output is a valid place.
    driver.check(unsafe { (driver.device_attribute)(&mut value, which as c_int, device) })?;
    Ok(value as u32)
}

/// Whether a stream can write a 64-bit word, as some virtual GPUs' cannot.
pub(crate) fn has_stream_writes(driver: &Driver, index: u32) -> bool {
    let answer = device_at(driver, index)
        .and_then(|device| attribute(driver, device, Attribute::StreamWrites64));
    answer.is_ok_and(|value| value != 0)
}

/// Without concurrent access, the host faults on any managed memory while any kernel runs.
pub(crate) fn memory_flags(driver: &Driver, index: u32) -> u64 {
    let answer = device_at(driver, index)
        .and_then(|device| attribute(driver, device, Attribute::ConcurrentManagedAccess));
    match answer {
        Ok(1) => GANTRY_MEMORY_CAN_MIRROR | GANTRY_MEMORY_CAN_MANAGE,
        _ => GANTRY_MEMORY_CAN_MIRROR,
    }
}

/// How many threads the GPU holds at once.
pub(crate) fn resident_threads(driver: &Driver, index: u32) -> Result<u64> {
    let device = device_at(driver, index)?;
    let attribute = |which| attribute(driver, device, which).map(u64::from);
    Ok(attribute(Attribute::Multiprocessors)? * attribute(Attribute::MaxMultiprocessorThreads)?)
}

pub(crate) fn target(driver: &Driver, index: u32) -> Result<Target> {
    let device = device_at(driver, index)?;
    let mut target = Target::default();
    target.flags = GANTRY_TARGET_HAS_UNIQUE_ADDRESSES;
    target.sub_group_size = attribute(driver, device, Attribute::WarpSize)?;
    if attribute(driver, device, Attribute::KernelTimeLimit)? != 0 {
        target.flags |= GANTRY_TARGET_HAS_TIME_LIMIT;
    }
    if attribute(driver, device, Attribute::PageableMemoryAccess)? != 0 {
        target.flags |= GANTRY_TARGET_REACHES_HOST_MEMORY;
    }
    if driver.version < FIRST_WITH_LARGE_PARAMETERS {
        target.max_argument_bytes = SMALL_ARGUMENT_BYTES;
    }
    Ok(target)
}

pub(crate) fn identity(driver: &Driver, index: u32) -> Result<Identity> {
    let device = device_at(driver, index)?;
    let attribute = |which| attribute(driver, device, which);
    let mut identity = Identity::default();
    // SAFETY: the output is a valid place.
    driver.check(unsafe { (driver.device_uuid)(&mut identity.uuid, device) })?;
    identity.pci_address = Some(GantryPciAddress {
        domain: attribute(Attribute::PciDomain)?,
        bus: attribute(Attribute::PciBus)?,
        device: attribute(Attribute::PciDevice)?,
        function: 0,
    });
    for (parameter, which) in QUERIES {
        identity.add_numbers([(parameter, attribute(which)?)]);
    }
    Ok(identity)
}

/// For a GPU whose [`identity`] is known.
pub(crate) fn language() -> Language {
    let mut language = Language::default();
    language
        .extensions
        .push("cl_nv_device_attribute_query".into());
    language
}

pub(crate) fn describe(driver: &Driver, index: u32) -> Result<DeviceInfo> {
    let device = device_at(driver, index)?;
    let attribute = |which| attribute(driver, device, which);
    let (mut info, mut name) = (DeviceInfo::default(), [0; 256]);
    // SAFETY: the outputs are valid places, and the name's length is given.
    unsafe {
        driver.check((driver.device_name)(
            name.as_mut_ptr(),
            name.len() as c_int,
            device,
        ))?;
        driver.check((driver.device_memory)(&mut info.memory_bytes, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name).map_err(Error::failed)?;
    info.name = name.to_string_lossy().into_owned();

    let architecture = attribute(Attribute::Major)? * 10 + attribute(Attribute::Minor)?;
    if architecture < OLDEST_ARCHITECTURE {
        return Err(Error::failed(format!(
            "{} is too old: it is sm_{architecture}, and sm_{OLDEST_ARCHITECTURE} is needed",
            info.name
        )));
    }
    info.architecture = format!("sm_{architecture}");
    info.vendor = "NVIDIA Corporation".into();
    info.vendor_id = 0x10de;
    info.driver_version = version_text(driver.version);
    info.kind = GANTRY_DEVICE_GPU;
    info.capabilities = GANTRY_CAN_KEEP_ADDRESSES
        | GANTRY_CAN_SHARE_MEMORY
        | GANTRY_CAN_COPY_RECTANGLES
        | GANTRY_CAN_RUN_PARTIAL_GROUPS
        | GANTRY_CAN_FP64
        | GANTRY_CAN_INT64_ATOMICS
        | GANTRY_CAN_DEDICATE_LOCAL_MEMORY
        | GANTRY_CAN_POOL_MEMORY
        | GANTRY_CAN_START_AT_ONCE
        | GANTRY_CAN_TIME_LAUNCHES;
    info.image_kinds = GANTRY_IMAGE_PTX | GANTRY_IMAGE_CUBIN;
    info.max_allocation_bytes = info.memory_bytes;
    info.local_memory_bytes = attribute(Attribute::SharedBytes)?.into();
    info.cache_bytes = attribute(Attribute::L2Bytes)?.into();
    info.compute_units = attribute(Attribute::Multiprocessors)?;
    info.clock_mhz = attribute(Attribute::ClockKhz)? / 1000;
    info.max_group_size = attribute(Attribute::MaxBlockThreads)?;
    info.max_group_extent = [
        attribute(Attribute::MaxBlockX)?,
        attribute(Attribute::MaxBlockY)?,
        attribute(Attribute::MaxBlockZ)?,
    ];
    info.lanes = attribute(Attribute::WarpSize)?;
    Ok(info)
}
