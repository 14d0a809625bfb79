//! Finding and describing GPUs, without starting them.

use std::mem::ManuallyDrop;
use std::path::Path;

use gantry_sdk::abi::*;
use gantry_sdk::extension::Target;
use gantry_sdk::{DeviceInfo, Error, Result};
use libloading::Library;

use crate::api::*;
use crate::driver::{self, Loader, call, check, status};

const INTEL: u32 = 0x8086;
const RENDER_NODES: std::ops::Range<u32> = 128..192;
/// The second has Gen9 and Gen11, from Intel's release 24.35 on.
const DRIVERS: [&str; 2] = ["libze_intel_gpu.so.1", "libze_intel_gpu_legacy1.so.1"];
const RELAXED_LIMITS: &str = "ZE_experimental_relaxed_allocation_limits";
/// Every Intel GPU has this size.
const USUAL_SUB_GROUP_SIZE: u32 = 16;
/// A version is 1.3 and a build number.
const RELEASE_24_35: u32 = 0x0103_0000 + 30872;
const MAX_LANES: u32 = 32;
/// Where every integrated Intel GPU is.
const INTEGRATED_ADDRESS: [u32; 4] = [0, 0, 2, 0];

/// A GPU that can compute.
pub(crate) struct Gpu {
    pub(crate) loader: &'static Loader,
    pub(crate) driver: Handle,
    pub(crate) device: Handle,
    pub(crate) driver_version: u32,
    pub(crate) properties: DeviceProperties,
    pub(crate) compute: ComputeProperties,
    /// The queue group that runs kernels.
    pub(crate) compute_group: u32,
    /// The queue group of a copy engine.
    pub(crate) copy_group: Option<u32>,
    pub(crate) memory_bytes: u64,
    has_relaxed_limits: bool,
    pub(crate) module_flags: u32,
    /// The host and a running kernel may use host memory at once.
    is_coherent: bool,
    cache_bytes: u64,
    pub(crate) pci_address: Option<[u32; 4]>,
}

pub(crate) fn find_gpus() -> Result<Vec<Result<Gpu>>> {
    if !may_have_intel_gpu() {
        return Err(Error::failed(
            "there is no Intel GPU in /dev/dri, and no /dev/dxg",
        ));
    }
    let loader = Loader::open()?;
    let (mut gpus, mut uuids) = (Vec::new(), Vec::new());
    for driver in drivers(loader)? {
        // SAFETY: the loader has given the driver.
        for device in unsafe { loader.devices.list(driver) }? {
            // SAFETY: the driver has given the device.
            let properties = unsafe { loader.device_properties.query(device) }?;
            let is_ours =
                (properties.device_type, properties.vendor_id) == (DEVICE_TYPE_GPU, INTEL);
            // Intel's current and legacy drivers may both be installed, and both know a GPU.
            if is_ours && !uuids.contains(&properties.uuid) {
                uuids.push(properties.uuid);
                let name = driver::text(&properties.name);
                let named = |error| Error::failed(format!("{name}: {error}"));
                gpus.push(Gpu::examine(loader, driver, device, properties).map_err(named));
            }
        }
    }
    if gpus.is_empty() {
        return Err(explain_absence());
    }
    Ok(gpus)
}

/// Loading the driver takes tens of milliseconds, and it would wake other vendors' GPUs.
fn may_have_intel_gpu() -> bool {
    let exists = |path: &str| std::fs::File::open(path).is_ok();
    let may_be_intels = |minor| {
        match std::fs::read_to_string(format!("/sys/class/drm/renderD{minor}/device/vendor")) {
            Ok(vendor) => vendor.trim() == format!("{INTEL:#x}"),
            // A container may have no sysfs to ask.
            Err(_) => Path::new(&format!("/dev/dri/renderD{minor}")).exists(),
        }
    };
    // WSL has only this file, whoever has made the GPU.
    Path::new("/dev/dxg").exists()
        || (exists("/dev/dri") || exists("/sys/class/drm"))
            && RENDER_NODES.into_iter().any(may_be_intels)
}

/// The loader does not say whether it has found a driver.
fn explain_absence() -> Error {
    // SAFETY: the loader has opened the same libraries. They are never closed.
    let opened = DRIVERS.map(|name| unsafe { Library::new(name) }.map(ManuallyDrop::new));
    let installed = DRIVERS.iter().zip(&opened).filter(|(_, it)| it.is_ok());
    let installed: Vec<&str> = installed.map(|(name, _)| *name).collect();
    Error::failed(match &opened[0] {
        Err(error) if installed.is_empty() => {
            format!("Intel's Level Zero driver is not installed: {error}")
        }
        _ => format!(
            "Intel's driver ({}) offers no GPU: it does not know this one, or may not open it",
            installed.join(", ")
        ),
    })
}

fn drivers(loader: &Loader) -> Result<Vec<Handle>> {
    // SAFETY: the flag is valid, and `list` gives valid outputs.
    unsafe {
        match status!(loader.init, INIT_FLAG_GPU_ONLY)? {
            // The loader says this both if it has no driver, and if no driver has a device.
            RESULT_ERROR_UNINITIALIZED => return Ok(Vec::new()),
            status => check(loader.init.name, status)?,
        }
        driver::list(|count, drivers| call!(loader.drivers, count, drivers))
    }
}

impl Gpu {
    fn examine(
        loader: &'static Loader,
        driver: Handle,
        device: Handle,
        properties: DeviceProperties,
    ) -> Result<Self> {
        // SAFETY: each function gets the kind of handle that it takes.
        let (version, extensions, compute, module, groups, memories, caches, pci) = unsafe {
            (
                loader.driver_properties.query(driver)?.version,
                loader.extensions.list(driver)?,
                loader.compute_properties.query(device)?,
                loader.module_properties.query(device)?,
                loader.queue_groups.list(device)?,
                loader.memories.list(device)?,
                loader.caches.list(device)?,
                (loader.pci_properties.as_ref()).and_then(|ask| ask.query(device).ok()),
            )
        };
        // SAFETY: the handle is a device's.
        let access = unsafe { loader.access_properties.query(device) }?;
        let (computes, copies) = (
            COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE,
            COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        );
        let group_with = |mask, flags| {
            let position = groups.iter().position(|group| group.flags & mask == flags);
            position.map(|position| position as u32)
        };
        let no_compute = || Error::failed("none of its queues runs kernels");
        let mut names = extensions.iter().map(|it| driver::text(&it.name));
        let mut gpu = Self {
            loader,
            driver,
            device,
            driver_version: version,
            properties,
            compute,
            compute_group: group_with(computes, computes).ok_or_else(no_compute)?,
            copy_group: group_with(computes | copies, copies),
            // Allocations come from the first memory.
            memory_bytes: memories.first().map_or(0, |memory| memory.bytes),
            has_relaxed_limits: names.any(|name| name == RELAXED_LIMITS),
            module_flags: module.flags,
            is_coherent: access.to_host_memory & MEMORY_ACCESS_CAP_FLAG_CONCURRENT != 0,
            cache_bytes: caches.iter().map(|cache| cache.bytes).max().unwrap_or(0),
            pci_address: pci.map(|pci| pci.address),
        };
        if gpu.is_integrated() {
            gpu.memory_bytes = gpu.memory_bytes.min(gantry_sdk::os::limits::memory_bytes());
            gpu.pci_address.get_or_insert(INTEGRATED_ADDRESS);
        }
        Ok(gpu)
    }

    /// Whether its memory is the host's.
    pub(crate) fn is_integrated(&self) -> bool {
        self.properties.flags & DEVICE_PROPERTY_FLAG_INTEGRATED != 0
    }

    /// Above the driver's usual limit, often 4 GiB, its own copy kernels would reach only a part of an
    /// allocation. The processor and the copy engine reach all of it.
    fn max_allocation_bytes(&self) -> u64 {
        if self.has_relaxed_limits && (self.is_integrated() || self.copy_group.is_some()) {
            self.memory_bytes
        } else {
            self.memory_bytes.min(self.properties.max_allocation_bytes)
        }
    }

    /// Whether the driver's destructor knows to leave a parent process's objects alone.
    pub(crate) fn is_safe_after_fork(&self) -> bool {
        self.driver_version >= RELEASE_24_35
    }

    fn execution_units(&self) -> u32 {
        let properties = &self.properties;
        properties.slices * properties.subslices_per_slice * properties.units_per_subslice
    }

    /// About how many of a launch's groups run at once.
    pub(crate) fn wave_groups(&self, launch: &gantry_sdk::Launch<'_>) -> u64 {
        const USUAL_LANES: u32 = 16;
        let properties = &self.properties;
        let items: u32 = launch.grid.local_size.iter().product();
        let by_threads = properties.units_per_subslice * properties.threads_per_unit
            / items.div_ceil(USUAL_LANES);
        let by_memory =
            u64::from(self.compute.local_memory_bytes) / launch.dynamic_local_bytes.max(1);
        let subslices = properties.slices * properties.subslices_per_slice;
        u64::from(subslices.max(1)) * by_memory.min(by_threads.into()).max(1)
    }

    /// One work-item's share of the memory, with every thread at the widest SIMD.
    pub(crate) fn max_private_bytes(&self) -> u64 {
        let threads = self.execution_units() * self.properties.threads_per_unit;
        self.memory_bytes / u64::from(threads.max(1) * MAX_LANES)
    }

    pub(crate) fn describe(&self) -> DeviceInfo {
        let (mut info, properties) = (DeviceInfo::default(), &self.properties);
        let [major, minor, ..] = self.driver_version.to_be_bytes();
        info.name = driver::text(&properties.name);
        info.vendor = "Intel Corporation".into();
        info.vendor_id = INTEL;
        info.driver_version = format!("{major}.{minor}.{}", self.driver_version as u16);
        info.architecture = "spirv".into();
        info.kind = GANTRY_DEVICE_GPU;
        info.image_kinds = GANTRY_IMAGE_SPIRV;
        info.capabilities = GANTRY_CAN_KEEP_ADDRESSES
            | GANTRY_CAN_SHARE_MEMORY
            | GANTRY_CAN_RUN_PARTIAL_GROUPS
            | GANTRY_CAN_DEDICATE_LOCAL_MEMORY
            | GANTRY_CAN_POOL_MEMORY
            | GANTRY_CAN_COPY_RECTANGLES;
        for (flag, capability) in [
            (DEVICE_MODULE_FLAG_FP64, GANTRY_CAN_FP64),
            (DEVICE_MODULE_FLAG_INT64_ATOMICS, GANTRY_CAN_INT64_ATOMICS),
        ] {
            if self.module_flags & flag != 0 {
                info.capabilities |= capability;
            }
        }
        info.memory_bytes = self.memory_bytes;
        info.max_allocation_bytes = self.max_allocation_bytes();
        info.local_memory_bytes = self.compute.local_memory_bytes.into();
        info.cache_bytes = self.cache_bytes;
        info.compute_units = self.execution_units();
        info.clock_mhz = properties.clock_mhz;
        info.max_group_size = self.compute.max_group_size;
        info.max_group_extent = self.compute.max_group_extent;
        info.lanes = MAX_LANES;
        info
    }

    pub(crate) fn target(&self) -> Target {
        let mut target = Target::default();
        target.flags = GANTRY_TARGET_HAS_UNIQUE_ADDRESSES;
        if !self.is_coherent {
            target.flags |= GANTRY_TARGET_LACKS_COHERENCE;
        }
        let (sizes, count) = (
            self.compute.sub_group_sizes,
            self.compute.sub_group_size_count,
        );
        let sizes = sizes.into_iter().take(count as usize);
        let sizes = sizes.filter(|size| size.is_power_of_two() && *size <= MAX_LANES);
        let all = sizes.fold(0, |all, size| all | size);
        if all & USUAL_SUB_GROUP_SIZE != 0 {
            (target.sub_group_size, target.sub_group_sizes) = (USUAL_SUB_GROUP_SIZE, all.into());
        }
        target
    }
}
