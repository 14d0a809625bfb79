//! Chooses among the runtime's memory pools for one GPU.

use gantry_sdk::{Error, Result};
use hsa_sys::*;

use crate::driver::Driver;

/// An APU with less than this part of the host's memory for its own uses the host's instead.
const SMALL_CARVE_OUT_DIVISOR: u64 = 4;
/// It then offers this part, as Linux does for an APU from 6.10 on.
const HOST_SHARE_DIVISOR: u64 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Pool {
    pub(crate) handle: hsa_amd_memory_pool_t,
    pub(crate) bytes: u64,
    segment: u32,
    flags: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Pools {
    /// The agent of the nearest NUMA node that has memory.
    pub(crate) cpu: hsa_agent_t,
    /// Host memory that is coherent with the GPU even while a kernel runs.
    pub(crate) shared: Pool,
    pub(crate) arguments: Pool,
    /// The GPU's own memory, where the runtime also puts scratch memory.
    pub(crate) own: Option<Pool>,
    /// Where device allocations lie.
    pub(crate) device: Pool,
    /// `device` is the host's memory, so the host may touch it.
    pub(crate) is_device_on_host: bool,
    pub(crate) local_bytes: u64,
}

impl Pool {
    pub(crate) fn is_coarse_grained(&self) -> bool {
        self.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0
    }
}

impl Pools {
    pub(crate) fn choose(
        driver: &Driver,
        gpu: hsa_agent_t,
        cpus: &[hsa_agent_t],
        is_integrated: bool,
    ) -> Result<Self> {
        let mut nodes = Vec::new();
        for &cpu in cpus {
            let pools = pools_of(driver, cpu)?;
            let shared = with_flag(&pools, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED);
            let arguments = with_flag(&pools, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
            nodes.extend(shared.zip(arguments).map(|both| (cpu, both, pools)));
        }
        let (cpu, (shared, arguments), on_host) = (nodes.into_iter())
            .min_by_key(|(_, (shared, _), _)| distance(driver, gpu, *shared).unwrap_or(u32::MAX))
            .ok_or_else(|| Error::failed("AMD's HSA runtime has no pool of host memory"))?;

        let on_gpu = pools_of(driver, gpu)?;
        let own = with_flag(&on_gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        let roomy =
            own.filter(|own| !is_integrated || own.bytes >= shared.bytes / SMALL_CARVE_OUT_DIVISOR);
        let coarse = with_flag(&on_host, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED);
        let host_share = Pool {
            bytes: shared.bytes / HOST_SHARE_DIVISOR,
            ..coarse.unwrap_or(shared)
        };
        let local = (on_gpu.iter()).find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
        Ok(Self {
            cpu,
            shared,
            arguments,
            own,
            device: roomy.unwrap_or(host_share),
            is_device_on_host: roomy.is_none(),
            local_bytes: local.map_or(0, |pool| pool.bytes),
        })
    }
}

/// Chooses by a flag's presence: newer runtimes add pools with flags of their own.
fn with_flag(pools: &[Pool], flag: u32) -> Option<Pool> {
    (pools.iter().copied()).find(|pool| pool.flags & flag != 0 && pool.bytes > 0)
}

/// The NUMA distance, if the runtime knows a link.
fn distance(driver: &Driver, gpu: hsa_agent_t, pool: Pool) -> Option<u32> {
    links(driver, gpu, pool).map(|links| links.iter().map(|link| link.numa_distance).sum())
}

/// The hops from a GPU to memory that is not its own, if the runtime knows a way.
pub(super) fn links(
    driver: &Driver,
    gpu: hsa_agent_t,
    pool: Pool,
) -> Option<Vec<hsa_amd_memory_pool_link_info_t>> {
    let ask = |attribute, value: *mut std::ffi::c_void| {
        // SAFETY: each caller gives room for its attribute.
        driver.call(|hsa| unsafe {
            hsa.hsa_amd_agent_memory_pool_get_info(gpu, pool.handle, attribute, value)
        })
    };
    let mut hops = 0u32;
    ask(
        HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS,
        (&raw mut hops).cast(),
    )
    .ok()?;
    if hops == 0 {
        return None;
    }
    let mut links = vec![hsa_amd_memory_pool_link_info_t::default(); hops as usize];
    ask(
        HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO,
        links.as_mut_ptr().cast(),
    )
    .ok()?;
    Some(links)
}

fn pools_of(driver: &Driver, agent: hsa_agent_t) -> Result<Vec<Pool>> {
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
