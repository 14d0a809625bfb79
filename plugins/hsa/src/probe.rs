//! Finding and describing GPUs and their memory, without starting them.

use gantry_sdk::abi::*;
use gantry_sdk::{DeviceInfo, Error, Result};
use hsa_sys::*;

use crate::driver::Driver;

/// The compiler keeps the start of local memory, so that no variable is at address 0.
pub(crate) const RESERVED_LOCAL_BYTES: u64 = 128;

pub(crate) struct Agents {
    pub(crate) cpu: hsa_agent_t,
    pub(crate) gpus: Vec<hsa_agent_t>,
}

impl Agents {
    pub(crate) fn find(driver: &Driver) -> Result<Self> {
        // SAFETY: `collect` gives a visitor and its data.
        let agents =
            driver.collect(|hsa, visit, data| unsafe { hsa.hsa_iterate_agents(visit, data) })?;
        let (mut cpu, mut gpus) = (None, Vec::new());
        for agent in agents {
            match agent_number(driver, agent, HSA_AGENT_INFO_DEVICE)? {
                HSA_DEVICE_TYPE_CPU => cpu = cpu.or(Some(agent)),
                HSA_DEVICE_TYPE_GPU => gpus.push(agent),
                _ => {}
            }
        }
        let cpu = cpu.filter(|_| !gpus.is_empty());
        let cpu =
            cpu.ok_or_else(|| Error::failed("AMD's HSA runtime found no GPU that it supports"))?;
        Ok(Self { cpu, gpus })
    }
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

/// The processor and its settings: `gfx90a:sramecc+:xnack-`.
pub(crate) fn target_id(driver: &Driver, agent: hsa_agent_t) -> Result<String> {
    // SAFETY: `collect` gives a visitor and its data.
    let isas = driver
        .collect(|hsa, visit, data| unsafe { hsa.hsa_agent_iterate_isas(agent, visit, data) })?;
    let &isa = isas
        .first()
        .ok_or_else(|| Error::failed("the GPU names no instruction set"))?;
    // SAFETY: the name is a triple and a target id, far shorter than the buffer.
    let name = driver
        .get_text(|hsa, text| unsafe { hsa.hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, text) })?;
    Ok(name
        .split_once("--")
        .map_or(name.as_str(), |(_, id)| id)
        .to_owned())
}

#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub(crate) handle: hsa_amd_memory_pool_t,
    pub(crate) bytes: u64,
    segment: u32,
    flags: u32,
}

fn pools(driver: &Driver, agent: hsa_agent_t) -> Result<Vec<Pool>> {
    let describe = |handle| {
        let attribute = |which| {
            // SAFETY: each of these attributes is a number of at most 8 bytes.
            driver.get(|hsa, value: *mut u64| unsafe {
                hsa.hsa_amd_memory_pool_get_info(handle, which, value.cast())
            })
        };
        let segment = attribute(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? as u32;
        let is_usable = segment == HSA_AMD_SEGMENT_GLOBAL
            && attribute(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0;
        Ok(Pool {
            handle,
            bytes: attribute(HSA_AMD_MEMORY_POOL_INFO_SIZE)?,
            segment,
            flags: if is_usable {
                attribute(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? as u32
            } else {
                0
            },
        })
    };
    // SAFETY: `collect` gives a visitor and its data.
    let handles = driver.collect(|hsa, visit, data| unsafe {
        hsa.hsa_amd_agent_iterate_memory_pools(agent, visit, data)
    })?;
    handles.into_iter().map(describe).collect()
}

/// Chooses by a flag's presence: newer runtimes add pools with flags of their own.
pub(crate) fn pool_with(driver: &Driver, agent: hsa_agent_t, flag: u32) -> Result<Pool> {
    let found = pools(driver, agent)?
        .into_iter()
        .find(|pool| pool.flags & flag != 0);
    found.ok_or_else(|| {
        Error::failed(format!(
            "the HSA runtime has no memory pool with flag {flag}"
        ))
    })
}

pub(crate) fn describe(driver: &Driver, agent: hsa_agent_t) -> Result<DeviceInfo> {
    let number = |attribute| agent_number(driver, agent, attribute);
    let target = target_id(driver, agent)?;
    let processor = target.split(':').next().unwrap_or_default();
    if !["gfx9", "gfx10", "gfx11", "gfx12"]
        .iter()
        .any(|family| processor.starts_with(family))
    {
        return Err(Error::failed(format!(
            "{processor} is not supported: it must be gfx9 to gfx12"
        )));
    }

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
    info.vendor = "Advanced Micro Devices, Inc.".into();
    info.vendor_id = 0x1002;
    let (major, minor) = (
        number(HSA_AGENT_INFO_VERSION_MAJOR)?,
        number(HSA_AGENT_INFO_VERSION_MINOR)?,
    );
    info.driver_version = format!("{major}.{minor}");
    info.kind = GANTRY_DEVICE_GPU;
    info.capabilities = GANTRY_CAN_KEEP_ADDRESSES
        | GANTRY_CAN_SHARE_MEMORY
        | GANTRY_CAN_RUN_PARTIAL_GROUPS
        | GANTRY_CAN_FP64
        | GANTRY_CAN_INT64_ATOMICS
        | GANTRY_CAN_DEDICATE_LOCAL_MEMORY
        | GANTRY_CAN_POOL_MEMORY;
    info.image_kinds = GANTRY_IMAGE_AMDGPU;

    info.memory_bytes = pool_with(
        driver,
        agent,
        HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
    )?
    .bytes;
    info.max_allocation_bytes = info.memory_bytes;
    let local = pools(driver, agent)?
        .into_iter()
        .find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
    info.local_memory_bytes = local
        .map_or(0, |pool| pool.bytes)
        .saturating_sub(RESERVED_LOCAL_BYTES);
    // The cache's size stays unknown: asking aborts the runtime if the kernel driver lists none.
    info.compute_units = number(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?;
    info.clock_mhz = number(HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY)?;
    info.max_group_size = number(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)?;
    let [x_and_y, z, ..] = agent_words(driver, agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?;
    info.max_group_extent = [x_and_y & 0xffff, x_and_y >> 16, z & 0xffff];
    info.lanes = number(HSA_AGENT_INFO_WAVEFRONT_SIZE)?;
    Ok(info)
}
