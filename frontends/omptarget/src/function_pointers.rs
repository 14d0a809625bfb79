//! `declare target indirect` and virtual calls on a device that runs the host's kind of code.
//!
//! Clang's code for such a device calls a function pointer as it is. A pointer from the host would
//! run the host's version of the function, on the host's variables. So these pointers are translated
//! wherever they cross: in a kernel's parameters, and at any offset in every copy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gantry_core::abi::{GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST};
use gantry_core::{Device, Result};

use crate::lock;
use crate::registry::{Entry, EntryKind, Library};

/// Position-independent code lies above this, at addresses that nothing but a pointer has. Below
/// it, an address is also an ordinary integer. Some Arm kernels have only 39 bits of address.
const LOWEST_DISTINCT_ADDRESS: u64 = 1 << 38;

pub(crate) struct FunctionPointers {
    device: Device,
    /// Spares other programs the lock.
    has_any: AtomicBool,
    addresses: Mutex<Arc<Addresses>>,
}

#[derive(Clone, Default)]
struct Addresses {
    to_device: BTreeMap<u64, u64>,
    to_host: BTreeMap<u64, u64>,
}

impl FunctionPointers {
    pub(crate) fn new(device: Device) -> Self {
        Self {
            device,
            has_any: AtomicBool::new(false),
            addresses: Mutex::default(),
        }
    }

    /// Whether the library's pointers can be told from other data, as far as that matters. Without
    /// variables, a virtual function of the host does what the device's does.
    pub(crate) fn can_translate(library: &Library) -> bool {
        let has_variables = library.entries_of(EntryKind::Variable).next().is_some();
        let tables = (library.entries_of(EntryKind::VirtualTable)).filter(|_| has_variables);
        let mut entries = library
            .entries_of(EntryKind::IndirectFunction)
            .chain(tables);
        entries.all(|entry| entry.address >= LOWEST_DISTINCT_ADDRESS)
    }

    /// Each pair is an address on the host, and what it stands for on the device.
    pub(crate) fn add(&self, pairs: &[[u64; 2]]) {
        let mut addresses = lock(&self.addresses);
        for &[host, device] in pairs
            .iter()
            .filter(|[host, _]| *host >= LOWEST_DISTINCT_ADDRESS)
        {
            let addresses = Arc::make_mut(&mut addresses);
            addresses.to_device.insert(host, device);
            addresses.to_host.insert(device, host);
            self.has_any.store(true, Ordering::Release);
        }
    }

    pub(crate) fn forget(&self, library: &Library) {
        let mut addresses = lock(&self.addresses);
        for host in library.entries.iter().flat_map(Entry::callable_addresses) {
            let addresses = Arc::make_mut(&mut addresses);
            if let Some(device) = addresses.to_device.remove(&host) {
                addresses.to_host.remove(&device);
            }
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_any.load(Ordering::Acquire)
    }

    fn addresses(&self) -> Option<Arc<Addresses>> {
        (self.has_any.load(Ordering::Acquire)).then(|| Arc::clone(&lock(&self.addresses)))
    }

    /// `word`, or the device's address if it is the host's of an indirect function.
    pub(crate) fn on_device(&self, word: u64) -> u64 {
        let translated = (self.addresses()).and_then(|it| it.to_device.get(&word).copied());
        translated.unwrap_or(word)
    }

    /// Copies to the device.
    ///
    /// # Safety
    ///
    /// Both sides have `size` bytes.
    pub(crate) unsafe fn upload(&self, host: u64, device: u64, size: u64) -> Result<()> {
        // SAFETY: the caller's promise; each pointer lies within the copy.
        unsafe {
            (self.device).copy(GANTRY_COPY_TO_DEVICE, host, device, size)?;
            if let Some(addresses) = self.addresses().filter(|_| size > 0) {
                let bytes = std::slice::from_raw_parts(host as *const u8, size as usize);
                for (offset, pointer) in find_pointers(bytes, &addresses.to_device) {
                    (self.device).write(device + offset, &pointer.to_ne_bytes())?;
                }
            }
        }
        Ok(())
    }

    /// Copies to the host.
    ///
    /// # Safety
    ///
    /// Both sides have `size` bytes.
    pub(crate) unsafe fn download(&self, device: u64, host: u64, size: u64) -> Result<()> {
        // SAFETY: the caller's promise; each pointer lies within the copy.
        unsafe {
            (self.device).copy(GANTRY_COPY_TO_HOST, device, host, size)?;
            if let Some(addresses) = self.addresses().filter(|_| size > 0) {
                let bytes = std::slice::from_raw_parts(host as *const u8, size as usize);
                for (offset, pointer) in find_pointers(bytes, &addresses.to_host) {
                    ((host + offset) as *mut u64).write_unaligned(pointer);
                }
            }
        }
        Ok(())
    }
}

/// The offset and the translation of each word in `bytes` that is a key of `translations`.
///
/// A packed struct may hold a pointer at any offset. The keys of one library share their upper half,
/// so a search for that is quick.
fn find_pointers(bytes: &[u8], translations: &BTreeMap<u64, u64>) -> Vec<(u64, u64)> {
    const HALF_BYTES: usize = size_of::<u32>();
    let mut found = Vec::new();
    for half in upper_halves(translations) {
        let half = half.to_le_bytes();
        let finder = memchr::memmem::Finder::new(&half);
        let mut offset = 0;
        while let Some(rest) = bytes.get(offset + HALF_BYTES..)
            && let Some(distance) = finder.find(rest)
        {
            offset += distance;
            let word = bytes[offset..].first_chunk().copied();
            if let Some(pointer) = word.and_then(|it| translations.get(&u64::from_le_bytes(it))) {
                found.push((offset as u64, *pointer));
            }
            offset += 1;
        }
    }
    found
}

fn upper_halves(translations: &BTreeMap<u64, u64>) -> impl Iterator<Item = u32> {
    let first_from = |start: u64| Some((translations.range(start..).next()?.0 >> 32) as u32);
    let next = move |half: &u32| first_from(u64::from(half.checked_add(1)?) << 32);
    std::iter::successors(first_from(0), next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_look_at_every_offset_finds() {
        // Bytes that repeat make matches overlap.
        let keys: [u64; 3] = [0x5555_5555_5555, 0x5555_0000_5555, 0x7f00_0000_7f00];
        let translations = BTreeMap::from(keys.map(|key| (key, !key)));
        let (mut seed, mut total) = (1_u64, 0);
        for length in 0..200 {
            let mut bytes = Vec::new();
            while bytes.len() < length {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let key = keys[(seed >> 40) as usize % keys.len()].to_le_bytes();
                bytes.extend(&key[..=(seed >> 61) as usize]);
            }
            let words = (0..).zip(bytes.windows(8));
            let expected = words.filter_map(|(offset, word)| {
                let word = u64::from_le_bytes(word.try_into().unwrap());
                Some((offset, *translations.get(&word)?))
            });
            let mut found = find_pointers(&bytes, &translations);
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(expected));
            total += found.len();
        }
        assert!(total > 100);
    }
}
