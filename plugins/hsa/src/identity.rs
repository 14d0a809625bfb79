//! What tells a GPU apart, and the answers of `cl_amd_device_attribute_query`.

use gantry_sdk::Result;
use gantry_sdk::abi::GantryPciAddress;
use gantry_sdk::extension::Identity;
use hsa_sys::*;

use crate::driver::Driver;
use crate::probe::{Gpu, agent_number};

pub(crate) const EXTENSION: &str = "cl_amd_device_attribute_query";

const PREFERRED_WORK_GROUP_SIZE: u32 = 0x4030;
const MAX_WORK_GROUP_SIZE: u32 = 0x4031;
const PREFERRED_CONSTANT_BUFFER_SIZE: u32 = 0x4033;
const PCIE_ID: u32 = 0x4034;
const PROFILING_TIMER_OFFSET: u32 = 0x4036;
const TOPOLOGY: u32 = 0x4037;
const BOARD_NAME: u32 = 0x4038;
const GLOBAL_FREE_MEMORY: u32 = 0x4039;
const SIMD_PER_COMPUTE_UNIT: u32 = 0x4040;
const SIMD_WIDTH: u32 = 0x4041;
const SIMD_INSTRUCTION_WIDTH: u32 = 0x4042;
const WAVEFRONT_WIDTH: u32 = 0x4043;
const GLOBAL_MEM_CHANNELS: u32 = 0x4044;
const GLOBAL_MEM_CHANNEL_BANKS: u32 = 0x4045;
const GLOBAL_MEM_CHANNEL_BANK_WIDTH: u32 = 0x4046;
const LOCAL_MEM_SIZE_PER_COMPUTE_UNIT: u32 = 0x4047;
const LOCAL_MEM_BANKS: u32 = 0x4048;
const THREAD_TRACE_SUPPORTED: u32 = 0x4049;
const GFXIP_MAJOR: u32 = 0x404a;
const GFXIP_MINOR: u32 = 0x404b;
const AVAILABLE_ASYNC_QUEUES: u32 = 0x404c;
const MAX_REAL_TIME_COMPUTE_QUEUES: u32 = 0x404d;
const MAX_REAL_TIME_COMPUTE_UNITS: u32 = 0x404e;

pub(crate) fn of(gpu: &Gpu, driver: &Driver) -> Result<Identity> {
    let number = |attribute| agent_number(driver, gpu.agent, attribute);
    let info = gpu.describe(driver)?;
    let place = number(HSA_AMD_AGENT_INFO_BDFID)?;
    let pci = GantryPciAddress {
        domain: number(HSA_AMD_AGENT_INFO_DOMAIN)?,
        bus: place >> 8 & 0xff,
        device: place >> 3 & 0x1f,
        function: place & 7,
    };
    let mut identity = Identity::default();
    identity.pci_address = Some(pci);
    identity.uuid = uuid(gpu, driver)?;

    let (major, minor) = version_of(&info.architecture);
    identity.add_numbers([
        (PCIE_ID, number(HSA_AMD_AGENT_INFO_CHIP_ID)?),
        (
            SIMD_PER_COMPUTE_UNIT,
            number(HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU)?,
        ),
        (SIMD_WIDTH, if major >= 10 { 32 } else { 16 }),
        (SIMD_INSTRUCTION_WIDTH, 1),
        (WAVEFRONT_WIDTH, info.lanes),
        (
            GLOBAL_MEM_CHANNELS,
            number(HSA_AMD_AGENT_INFO_MEMORY_WIDTH)? / 32,
        ),
        (GLOBAL_MEM_CHANNEL_BANKS, 4),
        (GLOBAL_MEM_CHANNEL_BANK_WIDTH, 256),
        (
            LOCAL_MEM_SIZE_PER_COMPUTE_UNIT,
            gpu.pools.local_bytes as u32,
        ),
        (LOCAL_MEM_BANKS, 32),
        (THREAD_TRACE_SUPPORTED, 0),
        (MAX_REAL_TIME_COMPUTE_QUEUES, 0),
        (MAX_REAL_TIME_COMPUTE_UNITS, 0),
        (GFXIP_MAJOR, major),
        (GFXIP_MINOR, minor),
        (AVAILABLE_ASYNC_QUEUES, number(HSA_AGENT_INFO_QUEUES_MAX)?),
    ]);
    let size = |value: u64| Vec::from(value.to_ne_bytes());
    identity.queries.extend([
        (PREFERRED_WORK_GROUP_SIZE, size(256)),
        (MAX_WORK_GROUP_SIZE, size(info.max_group_size.into())),
        (PREFERRED_CONSTANT_BUFFER_SIZE, size(16 << 10)),
        (PROFILING_TIMER_OFFSET, size(timer_offset())),
        (TOPOLOGY, topology(pci)),
        (BOARD_NAME, [info.name.as_bytes(), &[0]].concat()),
        // In KiB, and twice: the runtime does not tell the largest block from the total.
        (
            GLOBAL_FREE_MEMORY,
            size(free_bytes(gpu, driver) >> 10).repeat(2),
        ),
    ]);
    Ok(identity)
}

/// The nanoseconds from 1970 to the start of the clock that events use.
fn timer_offset() -> u64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    (since_epoch.as_nanos() as u64).saturating_sub(gantry_sdk::os::now_ns())
}

/// Before this process has allocated anything. ROCr 5.2 knows only the size of the memory.
fn free_bytes(gpu: &Gpu, driver: &Driver) -> u64 {
    const AGENT_INFO_MEMORY_AVAIL: u32 = 0xa015;
    // SAFETY: the attribute has 64 bits.
    let free = driver.get(|hsa, bytes: *mut u64| unsafe {
        hsa.hsa_agent_get_info(gpu.agent, AGENT_INFO_MEMORY_AVAIL, bytes.cast())
    });
    let size = gpu.pools.device.bytes;
    (free.ok().filter(|_| !gpu.pools.is_device_on_host)).map_or(size, |free| free.min(size))
}

/// The 16 digits after `GPU-`, as in HIP, or zeros for a GPU that has no serial number.
fn uuid(gpu: &Gpu, driver: &Driver) -> Result<[u8; 16]> {
    // SAFETY: the text has at most 21 bytes.
    let text = driver.get_text(|hsa, text| unsafe {
        hsa.hsa_agent_get_info(gpu.agent, HSA_AMD_AGENT_INFO_UUID, text)
    })?;
    let digits = text.trim_start_matches("GPU-").as_bytes();
    Ok(digits.try_into().unwrap_or_default())
}

/// A name such as `gfx1030` ends in one digit each for the minor version and the stepping.
fn version_of(processor: &str) -> (u32, u32) {
    let digits = processor.trim_start_matches("gfx");
    let (major, rest) = digits.split_at(digits.len().saturating_sub(2));
    let minor = rest.chars().next().and_then(|digit| digit.to_digit(16));
    (major.parse().unwrap_or(0), minor.unwrap_or(0))
}

/// A `cl_device_topology_amd`.
fn topology(pci: GantryPciAddress) -> Vec<u8> {
    const TYPE_PCIE: u32 = 1;
    let place = [pci.bus, pci.device, pci.function].map(|number| number as u8);
    [&TYPE_PCIE.to_ne_bytes()[..], &[0; 17], &place].concat()
}
