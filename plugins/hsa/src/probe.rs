//! Finding and describing GPUs, without starting them.

use gantry_sdk::abi::*;
use gantry_sdk::{DeviceInfo, Error, Result, host};
use hsa_sys::virtual_memory::VirtualMemory;
use hsa_sys::*;

use crate::driver::Driver;
use crate::memory::peers;
use crate::memory::pools::Pools;

/// The compiler keeps the start of local memory, so that no variable is at address 0.
pub(crate) const RESERVED_LOCAL_BYTES: u64 = 128;

/// Attributes that ROCr 5.2 and its headers lack.
const AGENT_INFO_NUM_XCC: u32 = 0xa111;
const AGENT_INFO_MEMORY_PROPERTIES: u32 = 0xa114;
/// The header's value for it, 1, is the number of the bit.
const MEMORY_PROPERTY_IS_APU: u32 = 1 << 1;

/// The APUs among the processors of runtimes that do not say which those are.
const OLDER_APUS: [&str; 8] = [
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1103",
];

pub(crate) struct Gpu {
    pub(crate) agent: hsa_agent_t,
    /// The processor and its settings: `gfx90a:sramecc+:xnack-`.
    pub(crate) target_id: String,
    /// The processor whose code runs on the whole family: `gfx11-generic`. ROCr knows it from 6.4 on.
    pub(crate) generic: Option<String>,
    pub(crate) pools: Pools,
    /// The other GPUs that can copy from its memory.
    pub(crate) readers: Vec<hsa_agent_t>,
    /// Present if it has mirrored memory.
    pub(crate) virtual_memory: Option<VirtualMemory>,
    pub(crate) compute_units: u32,
    pub(crate) chiplets: u32,
}

/// One GPU's failure leaves the others usable.
pub(crate) fn find_gpus(driver: &'static Driver) -> Result<Vec<Result<Gpu>>> {
    // SAFETY: `collect` gives a visitor and its data.
    let agents =
        driver.collect(|hsa, visit, data| unsafe { hsa.hsa_iterate_agents(visit, data) })?;
    let (mut cpus, mut gpus) = (Vec::new(), Vec::new());
    for agent in agents {
        match agent_number(driver, agent, HSA_AGENT_INFO_DEVICE)? {
            HSA_DEVICE_TYPE_CPU => cpus.push(agent),
            HSA_DEVICE_TYPE_GPU => gpus.push(agent),
            _ => {}
        }
    }
    if gpus.is_empty() {
        return Err(driver.refusal("found no GPU that it supports"));
    }
    let examine = |&agent| Gpu::examine(driver, agent, &cpus, &gpus);
    Ok(gpus.iter().map(examine).collect())
}

/// An attribute of up to 16 bytes.
fn agent_words(driver: &Driver, agent: hsa_agent_t, attribute: u32) -> Result<[u32; 4]> {
    // SAFETY: the callers ask only for attributes that fit.
    driver.get(|hsa, value: *mut [u32; 4]| unsafe {
        hsa.hsa_agent_get_info(agent, attribute, value.cast())
    })
}

pub(crate) fn agent_number(driver: &Driver, agent: hsa_agent_t, attribute: u32) -> Result<u32> {
    agent_words(driver, agent, attribute).map(|words| words[0])
}

/// Those of the instruction sets that the GPU runs.
fn target_ids(driver: &Driver, agent: hsa_agent_t) -> Result<Vec<String>> {
    let target_id = |isa| {
        // SAFETY: the name is a triple and a target id, far shorter than the buffer.
        let name = driver.get_text(|hsa, text| unsafe {
            hsa.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, text)
        })?;
        Ok(name
            .split_once("--")
            .map_or(name.as_str(), |(_, id)| id)
            .to_owned())
    };
    // SAFETY: `collect` gives a visitor and its data.
    let isas = driver
        .collect(|hsa, visit, data| unsafe { hsa.hsa_agent_iterate_isas(agent, visit, data) })?;
    isas.into_iter().map(target_id).collect()
}

fn processor_of(target_id: &str) -> &str {
    target_id.split(':').next().unwrap_or_default()
}

impl Gpu {
    fn examine(
        driver: &'static Driver,
        agent: hsa_agent_t,
        cpus: &[hsa_agent_t],
        gpus: &[hsa_agent_t],
    ) -> Result<Self> {
        let number = |attribute| agent_number(driver, agent, attribute);
        let (generic_ids, own_ids): (Vec<_>, Vec<_>) = (target_ids(driver, agent)?.into_iter())
            .partition(|id| processor_of(id).ends_with("-generic"));
        let target_id = (own_ids.into_iter().next())
            .ok_or_else(|| Error::failed("the GPU names no instruction set"))?;
        let processor = processor_of(&target_id);
        if !processor.starts_with("gfx9") && !processor.starts_with("gfx1") {
            let cause = format!("{processor} is not supported: it must be gfx9 or later");
            return Err(Error::failed(cause));
        }
        let generic = generic_ids.first().map(|id| processor_of(id));

        let is_integrated = OLDER_APUS.contains(&processor)
            || number(AGENT_INFO_MEMORY_PROPERTIES)
                .is_ok_and(|bits| bits & MEMORY_PROPERTY_IS_APU != 0);
        let pools = Pools::choose(driver, agent, cpus, is_integrated)?;
        let (own_node, near_node) = (
            number(HSA_AGENT_INFO_NODE)?,
            agent_number(driver, pools.cpu, HSA_AGENT_INFO_NODE)?,
        );
        host::log(
            GANTRY_LOG_INFO,
            format_args!(
                "the {processor} at node {own_node} uses the host memory of node {near_node}"
            ),
        );
        let (readers, virtual_memory) = if pools.is_device_on_host {
            (Vec::new(), None)
        } else {
            let readers = peers::readers_of(driver, pools.device, gpus);
            (readers, VirtualMemory::find(&driver.hsa))
        };
        Ok(Self {
            agent,
            readers,
            virtual_memory,
            generic: generic.map(str::to_owned),
            pools,
            compute_units: number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
            chiplets: number(AGENT_INFO_NUM_XCC).unwrap_or(1).max(1),
            target_id,
        })
    }

    pub(crate) fn describe(&self, driver: &Driver) -> Result<DeviceInfo> {
        let (agent, processor) = (self.agent, processor_of(&self.target_id));
        let number = |attribute| agent_number(driver, agent, attribute);
        let mut info = DeviceInfo::default();
        // SAFETY: the name has 64 bytes.
        let product = driver.get_text(|hsa, text| unsafe {
            hsa.hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME, text)
        })?;
        info.name = if product.is_empty() {
            processor.to_owned()
        } else {
            product
        };
        info.architecture = processor.to_owned();
        if let Some(generic) = &self.generic {
            info.features = format!("generic={generic}");
        }
        info.vendor = "Advanced Micro Devices, Inc.".into();
        info.vendor_id = 0x1002;
        info.driver_version = driver.description();
        info.kind = GANTRY_DEVICE_GPU;
        info.capabilities = GANTRY_CAN_KEEP_ADDRESSES
            | GANTRY_CAN_SHARE_MEMORY
            | GANTRY_CAN_RUN_PARTIAL_GROUPS
            | GANTRY_CAN_FP64
            | GANTRY_CAN_INT64_ATOMICS
            | GANTRY_CAN_DEDICATE_LOCAL_MEMORY
            | GANTRY_CAN_POOL_MEMORY;
        info.image_kinds = GANTRY_IMAGE_AMDGPU;

        info.memory_bytes = self.pools.device.bytes;
        info.max_allocation_bytes = info.memory_bytes;
        info.local_memory_bytes = self.pools.local_bytes.saturating_sub(RESERVED_LOCAL_BYTES);
        // The cache's size stays unknown: asking aborts the runtime if the kernel driver lists none.
        info.compute_units = self.compute_units;
        info.clock_mhz = number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?;
        info.max_group_size = number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?;
        let [x_and_y, z, ..] = agent_words(driver, agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?;
        info.max_group_extent = [x_and_y & 0xffff, x_and_y >> 16, z & 0xffff];
        info.lanes = number(HSA_AGENT_INFO_WAVEFRONT_SIZE)?;
        Ok(info)
    }
}
