//! The runtime's memory pools, and blocks of kernel arguments.

use std::collections::HashMap;
use std::sync::Mutex;

use gantry_sdk::{Error, Result, lock};
use hsa_sys::*;

use crate::driver::Driver;
use crate::probe::{Pool, pool_with};

const SMALLEST_BLOCK: usize = 512;
/// Argument blocks are cut from allocations of this size, since each costs several system calls.
const SLAB_BYTES: usize = 256 << 10;

pub(crate) struct Memory {
    driver: &'static Driver,
    gpu: hsa_agent_t,
    device: Pool,
    /// Host memory that is coherent with the GPU even while a kernel runs.
    shared: Pool,
    arguments: Pool,
    /// The addresses of unused argument blocks, by size.
    spare_blocks: Mutex<HashMap<usize, Vec<u64>>>,
}

/// The arguments of one dispatch. It must be kept until that has completed.
pub(crate) struct ArgumentBlock {
    memory: &'static Memory,
    pub(crate) address: u64,
    size: usize,
}

impl Memory {
    pub(crate) fn new(driver: &'static Driver, gpu: hsa_agent_t, cpu: hsa_agent_t) -> Result<Self> {
        Ok(Self {
            driver,
            gpu,
            device: pool_with(driver, gpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)?,
            shared: pool_with(driver, cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED)?,
            arguments: pool_with(driver, cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)?,
            spare_blocks: Mutex::default(),
        })
    }

    /// Memory that the host must not touch.
    pub(crate) fn allocate_on_device(&self, size: u64) -> Result<u64> {
        self.allocate(self.device, size)
    }

    pub(crate) fn allocate_shared(&self, size: u64) -> Result<u64> {
        self.allocate_on_host(self.shared, size)
    }

    /// # Safety
    ///
    /// The address is of an allocation made here, which nothing uses any more.
    pub(crate) unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        self.driver
            .call(|hsa| unsafe { hsa.hsa_amd_memory_pool_free(address as _) })
    }

    fn allocate(&self, pool: Pool, size: u64) -> Result<u64> {
        // SAFETY: the output is a valid place for a pointer.
        let address = self.driver.get(|hsa, address: *mut u64| unsafe {
            hsa.hsa_amd_memory_pool_allocate(pool.handle, size as usize, 0, address.cast())
        });
        // A size above the pool's is "invalid", which to the user is the same thing.
        address
            .map_err(|error| Error::out_of_memory(format!("cannot allocate {size} bytes: {error}")))
    }

    fn allocate_on_host(&self, pool: Pool, size: u64) -> Result<u64> {
        let address = self.allocate(pool, size)?;
        if let Err(error) = self.allow_access(&[self.gpu], address) {
            // SAFETY: the address is a fresh allocation, which nothing else knows.
            return unsafe { self.free(address) }.and(Err(error));
        }
        Ok(address)
    }

    /// Lets these GPUs, and no others, reach an allocation in host memory.
    pub(crate) fn allow_access(&self, gpus: &[hsa_agent_t], address: u64) -> Result<()> {
        let (count, no_flags) = (gpus.len() as u32, std::ptr::null());
        // SAFETY: the list has that many agents. The runtime looks the address up, and does not follow it.
        self.driver.call(|hsa| unsafe {
            hsa.hsa_amd_agents_allow_access(count, gpus.as_ptr(), no_flags, address as _)
        })
    }

    /// A block of at least `size` zeroed bytes.
    pub(crate) fn argument_block(&'static self, size: usize) -> Result<ArgumentBlock> {
        let size = size.next_power_of_two().max(SMALLEST_BLOCK);
        let mut spare_blocks = lock(&self.spare_blocks);
        let spare = spare_blocks.entry(size).or_default();
        let address = match spare.pop() {
            Some(address) => address,
            None => {
                let slab_bytes = size.max(SLAB_BYTES) as u64;
                let slab = self.allocate_on_host(self.arguments, slab_bytes)?;
                spare.extend((slab..slab + slab_bytes).step_by(size).skip(1));
                slab
            }
        };
        let mut block = ArgumentBlock {
            memory: self,
            address,
            size,
        };
        block.bytes().fill(0);
        Ok(block)
    }
}

impl ArgumentBlock {
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block is host memory that only this value owns.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size) }
    }
}

impl Drop for ArgumentBlock {
    fn drop(&mut self) {
        lock(&self.memory.spare_blocks)
            .entry(self.size)
            .or_default()
            .push(self.address);
    }
}
