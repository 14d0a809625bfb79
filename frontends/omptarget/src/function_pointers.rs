//! `declare target indirect` and virtual calls on a device that runs x86-64 images.
//!
//! Clang's code for such a device calls a function pointer as it is. A pointer from the host would
//! run the host's version of the function, on the host's variables. So these pointers are translated
//! wherever they cross: in a kernel's parameters, and in the aligned words of every copy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use gantry_core::abi::{GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST};
use gantry_core::{Device, Result};

use crate::lock;
use crate::mapping::POINTER_BYTES;
use crate::registry::{Entry, EntryKind, Library};

/// Position-independent code lies above this, at addresses that nothing but a pointer has. Below
/// it, an address is also an ordinary integer.
const LOWEST_DISTINCT_ADDRESS: u64 = 1 << 40;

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
            if let Some(addresses) = self.addresses() {
                for (place, pointer) in find_pointers(host, size, &addresses.to_device) {
                    (self.device).write(device + (place - host), &pointer.to_ne_bytes())?;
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
            if let Some(addresses) = self.addresses() {
                for (place, pointer) in find_pointers(host, size, &addresses.to_host) {
                    (place as *mut u64).write(pointer);
                }
            }
        }
        Ok(())
    }
}

/// The address and the translation of each aligned word that is a key of `translations`.
///
/// # Safety
///
/// `size` bytes at `start` can be read while the iterator lives.
unsafe fn find_pointers(
    start: u64,
    size: u64,
    translations: &BTreeMap<u64, u64>,
) -> impl Iterator<Item = (u64, u64)> {
    let key = |pair: Option<(&u64, &u64)>| pair.map_or(0, |(key, _)| *key);
    let keys = key(translations.first_key_value())..=key(translations.last_key_value());
    let end = (start + size) / POINTER_BYTES * POINTER_BYTES;
    let places = (start.next_multiple_of(POINTER_BYTES)..end).step_by(POINTER_BYTES as usize);
    places.filter_map(move |place| {
        // SAFETY: the caller's promise.
        let word = unsafe { (place as *const u64).read() };
        let translation = keys.contains(&word).then(|| translations.get(&word))??;
        Some((place, *translation))
    })
}
