//! Copies from one GPU's memory to another's.
//!
//! Only xGMI links are used. Whether PCIe carries such a copy depends on the board and its IOMMU.

use std::sync::Mutex;

use gantry_sdk::{Error, Result, lock};
use hsa_sys::*;

use super::pools;
use crate::driver::Driver;
use crate::probe::Gpu;

/// The GPUs whose memory a device may read.
#[derive(Default)]
pub(crate) struct Peers(Mutex<Vec<&'static Gpu>>);

/// Those of `gpus` that can read `pool` of another GPU.
pub(crate) fn readers_of(
    driver: &Driver,
    pool: pools::Pool,
    gpus: &[hsa_agent_t],
) -> Vec<hsa_agent_t> {
    let is_xgmi =
        |link: &hsa_amd_memory_pool_link_info_t| link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI;
    let is_linked = |&gpu: &hsa_agent_t| {
        pools::links(driver, gpu, pool).is_some_and(|links| links.iter().all(is_xgmi))
    };
    gpus.iter().copied().filter(is_linked).collect()
}

impl Peers {
    pub(crate) fn connect(&self, reader: &Gpu, owner: &'static Gpu) -> Result<()> {
        if !(owner.readers.iter()).any(|each| each.handle == reader.agent.handle) {
            return Err(Error::failed("no xGMI link joins the two GPUs"));
        }
        lock(&self.0).push(owner);
        Ok(())
    }

    /// Maps the allocation that holds `source` for its readers, if it is a peer's.
    pub(crate) fn reach(&self, driver: &Driver, source: u64) -> Result<()> {
        let peers = lock(&self.0);
        if peers.is_empty() {
            return Ok(());
        }
        let info = driver.pointer_info(source)?;
        match (peers.iter()).find(|peer| peer.agent.handle == info.agentOwner.handle) {
            // All of them, since a GPU that is left out would lose the memory during its own copy.
            Some(owner) => driver.allow_access(&owner.readers, info.agentBaseAddress as u64),
            None => Ok(()),
        }
    }
}
