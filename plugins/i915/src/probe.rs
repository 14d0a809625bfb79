//! Finding Intel's GPUs, and what works on each.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gantry_sdk::abi::*;
use gantry_sdk::{DeviceInfo, Error, Result, host};

use crate::batch::Batch;
use crate::commands::Encoder;
use crate::driver::Node;
use crate::engine::{Addressing, Engine};
use crate::mapping::{LOW_ADDRESSES, Window};
use crate::memory::Allocator;
use crate::product::{Design, Generation, Product};
use crate::topology::{LOCAL_MEMORY_BYTES, Topology};
use crate::{compiler, uapi};

const INTEL: u32 = 0x8086;
const RENDER_NODES: std::ops::Range<u32> = 128..192;
/// The first `MMAP_VERSION` that maps objects through the node.
const MAPS_BY_OFFSET: u32 = 4;
/// Linux puts mappings just below this.
const HOST_ADDRESS_SPACE_BYTES: u64 = 1 << 47;
/// Where an integrated GPU is, for a container that has no sysfs to ask.
const INTEGRATED_ADDRESS: GantryPciAddress = GantryPciAddress {
    domain: 0,
    bus: 0,
    device: 2,
    function: 0,
};
const TRIAL_LIMIT: Duration = Duration::from_secs(2);

/// A relocation reaches no further into its object.
const MAX_RELOCATED_BYTES: u64 = i32::MAX as u64 - 4095;

/// A GPU that can compute.
pub(crate) struct Gpu {
    name: String,
    driver_version: String,
    features: String,
    clock_mhz: u32,
    pub(crate) pci_id: u32,
    pub(crate) pci_address: GantryPciAddress,
    pub(crate) design: Design,
    pub(crate) topology: Topology,
    pub(crate) allocator: &'static Allocator,
    pub(crate) addressing: Addressing,
}

pub(crate) fn find_gpus() -> Vec<Result<Gpu>> {
    // Trying every node takes half a millisecond of each program's start.
    let exists = |folder| std::fs::File::open(folder).is_ok();
    if !exists("/dev/dri") && !exists("/sys/class/drm") {
        return Vec::new();
    }
    RENDER_NODES.filter_map(examine_node).collect()
}

fn sysfs_folder(minor: u32) -> PathBuf {
    format!("/sys/class/drm/renderD{minor}/device").into()
}

fn read_number(path: &Path) -> Option<u32> {
    let text = std::fs::read_to_string(path).ok()?;
    match text.trim().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    }
}

fn name_of(pci_id: Option<u32>) -> String {
    match pci_id {
        Some(id) => format!("Intel {} [{id:04x}]", Product::of(id).name),
        None => "an Intel GPU".into(),
    }
}

/// Nothing, unless the node is an Intel GPU's.
fn examine_node(minor: u32) -> Option<Result<Gpu>> {
    let (path, folder) = (format!("/dev/dri/renderD{minor}"), sysfs_folder(minor));
    // Opening another vendor's node would wake its GPU. A container may have no sysfs to ask.
    let vendor = read_number(&folder.join("vendor"));
    if vendor.is_some_and(|vendor| vendor != INTEL) {
        return None;
    }
    let refuse =
        |pci_id, reason: &str| Error::failed(format!("{} at {path}: {reason}", name_of(pci_id)));
    let listed_id = vendor.and_then(|_| read_number(&folder.join("device")));
    let opened = Node::open(path.as_ref()).and_then(|node| Ok((node.driver()?, node)));
    let ((driver, version), node) = match opened {
        Ok(opened) => opened,
        Err(error) => return vendor.map(|_| Err(refuse(listed_id, &explain_closed_node(&error)))),
    };
    match driver.as_str() {
        "i915" => {}
        "xe" => {
            return Some(Err(refuse(
                listed_id,
                "its kernel driver is xe, and only i915 is supported",
            )));
        }
        _ => return None,
    }
    let pci_id = node.parameter(uapi::CHIPSET_ID).ok();
    Some(examine_gpu(node, minor, pci_id, version).map_err(|reason| refuse(pci_id, &reason)))
}

fn explain_closed_node(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::PermissionDenied => {
            "no permission to open it; its users are usually in the group 'render'".into()
        }
        _ => format!("it cannot be opened: {error}"),
    }
}

fn examine_gpu(
    node: Node,
    minor: u32,
    pci_id: Option<u32>,
    driver_version: String,
) -> std::result::Result<Gpu, String> {
    let design = Product::of(pci_id.unwrap_or_default()).design?;
    let features = compiler::features(design.generation)?;
    let parameter = |number| {
        node.parameter(number)
            .map_err(|error| format!("the driver does not tell its parameter {number}: {error}"))
    };
    if parameter(uapi::MMAP_VERSION)? < MAPS_BY_OFFSET {
        return Err("the kernel is too old: Linux 5.7 is needed".into());
    }
    let topology = node.query(uapi::QUERY_TOPOLOGY);
    let topology =
        topology.map_err(|error| format!("the driver does not tell its topology: {error}"))?;
    let topology = Topology::read(&topology, design).ok_or("it has no execution units")?;
    let shares_cache = parameter(uapi::HAS_LLC)? != 0;

    let window = pinning_window(&node);
    let against_pinning = window.as_ref().err().cloned();
    let window = window.ok().flatten();
    let mut limit = gantry_sdk::os::limits::memory_bytes() / 2;
    if window.is_some() {
        limit = limit.min(LOW_ADDRESSES.end - LOW_ADDRESSES.start);
    }

    // The plugin is never dropped, and everything that it makes refers to these.
    let allocator = Box::leak(Box::new(Allocator::new(node, shares_cache, window, limit)));
    Ok(Gpu {
        name: name_of(pci_id),
        driver_version,
        features,
        clock_mhz: clock_mhz(minor).unwrap_or(0),
        pci_id: pci_id.unwrap_or_default(),
        pci_address: pci_address(minor).unwrap_or(INTEGRATED_ADDRESS),
        design,
        topology,
        allocator,
        addressing: choose_addressing(allocator, design, against_pinning)?,
    })
}

fn pci_address(minor: u32) -> Option<GantryPciAddress> {
    let text = std::fs::read_to_string(sysfs_folder(minor).join("uevent")).ok()?;
    let slot = text
        .lines()
        .find_map(|line| line.strip_prefix("PCI_SLOT_NAME="))?;
    let mut numbers = slot
        .split([':', '.'])
        .map(|it| u32::from_str_radix(it, 16).ok());
    Some(GantryPciAddress {
        domain: numbers.next()??,
        bus: numbers.next()??,
        device: numbers.next()??,
        function: numbers.next()??,
    })
}

fn clock_mhz(minor: u32) -> Option<u32> {
    let mut nodes = std::fs::read_dir(sysfs_folder(minor).join("drm"))
        .ok()?
        .flatten();
    nodes.find_map(|node| read_number(&node.path().join("gt_max_freq_mhz")))
}

/// Every GPU claims to accept pinned objects, also those on which each such submission fails.
fn choose_addressing(
    allocator: &'static Allocator,
    design: Design,
    against_pinning: Option<Error>,
) -> std::result::Result<Addressing, String> {
    let failed_trial = || trial(allocator, design, Addressing::Pinned).err();
    let Some(against_pinning) = against_pinning.or_else(failed_trial) else {
        return Ok(Addressing::Pinned);
    };
    host::log(
        GANTRY_LOG_INFO,
        format_args!("i915: using relocations, since softpin does not work: {against_pinning}"),
    );
    match trial(allocator, design, Addressing::Relocated) {
        Ok(()) => Ok(Addressing::Relocated),
        Err(error) => Err(format!(
            "a trial batch failed with softpin ({against_pinning}) and with relocations ({error})"
        )),
    }
}

/// Fails if the driver's parameters rule softpin out. Elkhart and Jasper Lake have 36 address bits,
/// and get a window.
fn pinning_window(node: &Node) -> Result<Option<Window>> {
    let parameter = |number| node.parameter(number).unwrap_or(0);
    if parameter(uapi::HAS_SOFTPIN) == 0 {
        return Err(Error::failed("the driver does not offer it"));
    }
    if parameter(uapi::PPGTT_KIND) < uapi::PPGTT_FULL {
        return Err(Error::failed("contexts share one address space"));
    }
    match node.address_space_bytes().map_err(Error::failed)? {
        HOST_ADDRESS_SPACE_BYTES.. => Ok(None),
        bytes if bytes <= LOW_ADDRESSES.end => Err(Error::failed("the GPU has too few addresses")),
        _ => Window::reserve().map(Some).map_err(|error| {
            Error::failed(format!(
                "the GPU needs the addresses {LOW_ADDRESSES:#x?}: {error}"
            ))
        }),
    }
}

/// Runs a batch that only writes its end tag, in a context of its own.
fn trial(allocator: &'static Allocator, design: Design, addressing: Addressing) -> Result<()> {
    let engine = Engine::new(allocator, addressing)?;
    let mut batch = Batch::new();
    Encoder::start(&mut batch, design).end();
    if let Some(slot) = engine.reserve(TRIAL_LIMIT)?
        && let serial = slot.submit(batch)?
        && engine.wait(serial, TRIAL_LIMIT)? >= serial
    {
        return Ok(());
    }
    Err(Error::failed(format!(
        "it did not end within {TRIAL_LIMIT:?}"
    )))
}

pub(crate) fn describe(gpu: &Gpu) -> DeviceInfo {
    let mut info = DeviceInfo::default();
    info.name = gpu.name.clone();
    info.vendor = "Intel Corporation".into();
    info.vendor_id = INTEL;
    info.driver_version = gpu.driver_version.clone();
    info.architecture = gpu.design.architecture.into();
    info.features = gpu.features.clone();
    info.kind = GANTRY_DEVICE_GPU;
    info.image_kinds = GANTRY_IMAGE_ZEBIN;
    info.capabilities = GANTRY_CAN_COPY_RECTANGLES
        | GANTRY_CAN_RUN_PARTIAL_GROUPS
        | GANTRY_CAN_DEDICATE_LOCAL_MEMORY
        | GANTRY_CAN_POOL_MEMORY;
    if gpu.design.generation == Generation::Nine {
        info.capabilities |= GANTRY_CAN_FP64;
    }
    if gpu.design.has_long_atomics {
        info.capabilities |= GANTRY_CAN_INT64_ATOMICS;
    }
    info.memory_bytes = gpu.allocator.limit;
    info.max_allocation_bytes = info.memory_bytes;
    match gpu.addressing {
        Addressing::Pinned => {
            info.capabilities |= GANTRY_CAN_KEEP_ADDRESSES | GANTRY_CAN_SHARE_MEMORY
        }
        Addressing::Relocated => {
            info.max_allocation_bytes = info.memory_bytes.min(MAX_RELOCATED_BYTES)
        }
    }
    info.local_memory_bytes = LOCAL_MEMORY_BYTES;
    info.compute_units = gpu.topology.execution_units();
    info.clock_mhz = gpu.clock_mhz;
    info.max_group_size = gpu.topology.max_group_size();
    info.lanes = 32;
    info
}
