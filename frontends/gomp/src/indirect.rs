//! The table in which a GPU image finds its version of a `declare target indirect` function.

use bytemuck::cast_slice;
use gantry_core::{Allocation, MemoryKind, Module, Result};

use crate::failure::refusal;

/// The sizes that libgomp's hash tables can have. A table names its own by its position here.
const PRIMES: [usize; 14] = [
    7, 13, 31, 61, 127, 251, 509, 1021, 2039, 4093, 8191, 16381, 32749, 65521,
];

/// A function's address on the host, and on the device.
type Pair = [u64; 2];

#[derive(Clone, Copy)]
enum Form {
    /// GCC 16's.
    HashedPairs,
    /// That of GCC 14 and 15, where the variable can be reached.
    HashedPointers,
    /// The first team to start makes a hash table from this. That is the last choice: other teams may
    /// use it half made, and on nvptx it traps if it has to grow.
    List,
}

/// The variables that may point at the table, the best first.
const FORMS: [(&str, Form); 3] = [
    ("__gomp_indirect_addr_hmap", Form::HashedPairs),
    ("indirect_htab", Form::HashedPointers),
    ("__gomp_indirect_addr_map", Form::List),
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
    let pair = |(host, device): (&u64, u64)| [*host, device];
    let pairs: Vec<Pair> = on_host.iter().zip(on_device).map(pair).collect();

    for (name, form) in FORMS {
        let Some(pointer) = module.global(name)? else {
            continue;
        };
        let size = size_of_val(&form.words(&pairs, 0)?[..]) as u64;
        let memory = Allocation::new(device, MemoryKind::Device, size)?;
        let words = form.words(&pairs, memory.address())?;
        // SAFETY: the allocation is as large as the table, and the variable is a pointer.
        unsafe {
            device.write(memory.address(), cast_slice(&words))?;
            device.write(pointer.address, &memory.address().to_ne_bytes())?;
        }
        return Ok(Some(memory));
    }
    Err(missing("table for them"))
}

impl Form {
    /// The table, as it must be at `address`.
    fn words(self, pairs: &[Pair], address: u64) -> Result<Vec<u64>> {
        Ok(match self {
            Self::List => [pairs, &[[0, 0]]].concat().into_flattened(),
            Self::HashedPairs => {
                let (header, slots) = hash(pairs)?;
                let slots = slots
                    .iter()
                    .flat_map(|slot| slot.map_or([0, 0], |at| pairs[at]));
                header.into_iter().chain(slots).collect()
            }
            Self::HashedPointers => {
                let (header, slots) = hash(pairs)?;
                let first = address + ((header.len() + slots.len()) * size_of::<u64>()) as u64;
                let pointer = |at: usize| first + (at * size_of::<Pair>()) as u64;
                let slots = slots.iter().map(|slot| slot.map_or(0, pointer));
                let pairs = pairs.as_flattened().iter().copied();
                header.into_iter().chain(slots).chain(pairs).collect()
            }
        })
    }
}

/// The header of a table with double hashing, and the position of the pair in each slot.
fn hash(pairs: &[Pair]) -> Result<([u64; 4], Vec<Option<usize>>)> {
    let position = PRIMES.iter().position(|size| *size > 2 * pairs.len());
    let position =
        position.ok_or_else(|| refusal("the image has over 32,760 indirect functions"))?;
    let size = PRIMES[position];
    let mut slots = vec![None; size];
    for (at, [host, _]) in pairs.iter().enumerate() {
        let hash = (host ^ host >> 32) as u32 as usize;
        let mut slot = hash % size;
        while slots[slot].is_some() {
            slot = (slot + 1 + hash % (size - 2)) % size;
        }
        slots[slot] = Some(at);
    }
    Ok(([size as u64, pairs.len() as u64, 0, position as u64], slots))
}
