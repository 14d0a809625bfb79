//! Allocations, and blocks of kernel arguments.

pub(crate) mod mirror;
pub(crate) mod peers;
pub(crate) mod pinning;
pub(crate) mod pools;
pub(crate) mod scratch;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::abi::*;
use gantry_sdk::{Error, Result, lock};

use crate::driver::Driver;
use crate::probe::Gpu;
use pools::Pool;

const SMALLEST_BLOCK: usize = 512;
/// Argument blocks are cut from allocations of this size, since each costs several system calls.
const SLAB_BYTES: usize = 256 << 10;

pub(crate) struct Memory {
    driver: &'static Driver,
    gpu: &'static Gpu,
    /// The start and the end of each device allocation, mirrored ones too.
    on_device: Mutex<BTreeMap<u64, u64>>,
    /// The most that has been found free in the GPU's own memory since the last allocation.
    known_room: AtomicU64,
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
    pub(crate) fn new(driver: &'static Driver, gpu: &'static Gpu) -> Self {
        Self {
            driver,
            gpu,
            on_device: Mutex::default(),
            known_room: AtomicU64::new(0),
            spare_blocks: Mutex::default(),
        }
    }

    pub(crate) fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        let pools = &self.gpu.pools;
        let address = match kind {
            GANTRY_MEMORY_SHARED => return self.allocate_on_host(pools.shared, size),
            GANTRY_MEMORY_MIRRORED => mirror::allocate(self.driver, self.gpu, size)
                .map_err(|error| cannot_allocate(size, error))?,
            _ if pools.is_device_on_host => self.allocate_on_host(pools.device, size)?,
            _ => self.allocate_in(pools.device, size)?,
        };
        self.known_room.store(0, Ordering::Relaxed);
        lock(&self.on_device).insert(address, address + size);
        Ok(address)
    }

    /// # Safety
    ///
    /// The range came from [`Self::allocate`] for this kind, and nothing uses it any more.
    pub(crate) unsafe fn free(
        &self,
        kind: GantryMemoryKind,
        size: u64,
        address: u64,
    ) -> Result<()> {
        lock(&self.on_device).remove(&address);
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                GANTRY_MEMORY_MIRRORED => mirror::free(self.driver, self.gpu, address, size),
                _ => self.return_to_pool(address),
            }
        }
    }

    fn is_on_device(&self, address: u64) -> bool {
        (lock(&self.on_device).range(..=address).next_back()).is_some_and(|(_, &end)| address < end)
    }

    /// Whether every atomic instruction works on a program's variables, and at each of these
    /// addresses apart from null ones.
    pub(crate) fn is_coarse_grained(&self, mut addresses: impl Iterator<Item = u64>) -> bool {
        self.gpu.pools.device.is_coarse_grained()
            && addresses.all(|address| address == 0 || self.is_on_device(address))
    }

    /// Whether the host may touch this device address. Even on an APU it may not touch a program's
    /// variables, which the runtime puts in the GPU's own memory.
    pub(crate) fn is_open_to_host(&self, address: u64) -> bool {
        self.gpu.pools.is_device_on_host && self.is_on_device(address)
    }

    /// Whether the GPU's own memory has this much free. Only an allocation tells on every runtime.
    pub(crate) fn has_room(&self, size: u64) -> bool {
        let Some(pool) = self.gpu.pools.own else {
            return true;
        };
        if size <= self.known_room.load(Ordering::Relaxed) {
            return true;
        }
        // SAFETY: the address is a fresh allocation, which nothing else knows.
        let trial = (self.allocate_in(pool, size))
            .and_then(|address| unsafe { self.return_to_pool(address) });
        if trial.is_ok() {
            self.known_room.store(size, Ordering::Relaxed);
        }
        trial.is_ok()
    }

    /// # Safety
    ///
    /// The address came from [`Self::allocate_in`], and nothing uses it any more.
    unsafe fn return_to_pool(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        self.driver
            .call(|hsa| unsafe { hsa.hsa_amd_memory_pool_free(address as _) })
    }

    fn allocate_in(&self, pool: Pool, size: u64) -> Result<u64> {
        // SAFETY: the output is a valid place for a pointer.
        let address = self.driver.get(|hsa, address: *mut u64| unsafe {
            hsa.hsa_amd_memory_pool_allocate(pool.handle, size as usize, 0, address.cast())
        });
        // A size above the pool's is "invalid", which to the user is the same thing.
        address.map_err(|error| cannot_allocate(size, error))
    }

    fn allocate_on_host(&self, pool: Pool, size: u64) -> Result<u64> {
        let address = self.allocate_in(pool, size)?;
        if let Err(error) = self.driver.allow_access(&[self.gpu.agent], address) {
            // SAFETY: the address is a fresh allocation, which nothing else knows.
            return unsafe { self.return_to_pool(address) }.and(Err(error));
        }
        Ok(address)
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
                let slab = self.allocate_on_host(self.gpu.pools.arguments, slab_bytes)?;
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

fn cannot_allocate(size: u64, cause: Error) -> Error {
    Error::out_of_memory(format!("cannot allocate {size} bytes: {cause}"))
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
