//! The table in which a GPU image finds its version of a `declare target indirect` function.

use bytemuck::cast_slice;
use gantry_core::{Allocation, MemoryKind, Module, Result};

use crate::failure::refusal;

/// The sizes that libgomp's hash tables can have. A table names its own by its position here.
const PRIMES: [usize; 14] = [
    7, 13, 31, 61, 127, 251, 509, 1021, 2039, 4093, 8191, 16381, 32749, 65521,
];

/// Pairs the host's functions with those that the image lists in its variable `list`. Returns the
/// memory that must live as long as the image.
pub(crate) fn connect(module: &Module, list: &str, on_host: &[u64]) -> Result<Option<Allocation>> {
    if on_host.is_empty() {
        return Ok(None);
    }
    let device = module.device();
    let missing = |name| {
        refusal(format_args!(
            "the image has indirect functions, and no {name}"
        ))
    };
    let list = module.global(list)?.ok_or_else(|| missing(list))?;
    let mut on_device = vec![0u64; on_host.len()];
    // SAFETY: the list has an entry for each function.
    unsafe { device.read(list.address, bytemuck::cast_slice_mut(&mut on_device)) }?;
    let pairs = on_host
        .iter()
        .zip(on_device)
        .map(|(host, device)| [*host, device]);

    // From a plain list, the first team to start builds the table, and others may use it half built.
    let (pointer, table) = match module.global("__gomp_indirect_addr_hmap")? {
        Some(pointer) => (pointer, hash_table(&pairs.collect::<Vec<_>>())?),
        None => {
            const PLAIN: &str = "__gomp_indirect_addr_map";
            let pointer = module.global(PLAIN)?.ok_or_else(|| missing(PLAIN))?;
            (pointer, pairs.chain([[0, 0]]).collect())
        }
    };
    let memory = Allocation::new(device, MemoryKind::Device, size_of_val(&table[..]) as u64)?;
    // SAFETY: the allocation is as large as the table, and the variable is a pointer.
    unsafe {
        device.write(memory.address(), cast_slice(&table))?;
        device.write(pointer.address, &memory.address().to_ne_bytes())?;
    }
    Ok(Some(memory))
}

/// A header of four words, then the slots of a table with double hashing.
fn hash_table(pairs: &[[u64; 2]]) -> Result<Vec<[u64; 2]>> {
    let position = PRIMES.iter().position(|size| *size > 2 * pairs.len());
    let position =
        position.ok_or_else(|| refusal("the image has over 32,760 indirect functions"))?;
    let size = PRIMES[position];
    let mut slots = vec![[0, 0]; size];
    for pair @ [host, _] in pairs {
        let hash = (host ^ host >> 32) as u32 as usize;
        let mut slot = hash % size;
        while slots[slot][0] != 0 {
            slot = (slot + 1 + hash % (size - 2)) % size;
        }
        slots[slot] = *pair;
    }
    let header = [[size as u64, pairs.len() as u64], [0, position as u64]];
    Ok(header.into_iter().chain(slots).collect())
}
