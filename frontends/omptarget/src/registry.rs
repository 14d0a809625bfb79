//! The libraries that the program has registered. Nothing here touches a device.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use gantry_core::Result;

use crate::abi::{Descriptor, OldEntry, VersionedEntry, slice};
use crate::failure::refusal;
use crate::image::Format;
use crate::lock;

pub(crate) const REQUIRES_REVERSE_OFFLOAD: u64 = 2;
pub(crate) const REQUIRES_SHARED_MEMORY: u64 = 8;

const FLAG_INDIRECT: u32 = 0x8;
const FLAG_REQUIRES: u32 = 0x10;
const FLAG_VIRTUAL_TABLE: u32 = 0x20;
/// Those of clang 18 to 23.
const KNOWN_FLAGS: u32 = 0x3f;
const ENTRY_VERSION: u16 = 1;
const LANGUAGE_OPENMP: u16 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EntryKind {
    Kernel,
    Variable,
    /// A function that device code may call through its host address.
    IndirectFunction,
    /// One that an object from the host may point into.
    VirtualTable,
}

pub(crate) struct Entry {
    pub(crate) kind: EntryKind,
    /// For a kernel, the id by which its construct names it.
    pub(crate) address: u64,
    pub(crate) name: String,
    pub(crate) size: u64,
}

impl Entry {
    /// The host addresses in it that device code may make calls through.
    pub(crate) fn callable_addresses(&self) -> impl Iterator<Item = u64> + use<> {
        let bytes = match self.kind {
            EntryKind::IndirectFunction => 1,
            EntryKind::VirtualTable => self.size,
            EntryKind::Kernel | EntryKind::Variable => 0,
        };
        (self.address..self.address + bytes).step_by(size_of::<u64>())
    }
}

/// One executable or shared library with offloaded code.
pub(crate) struct Library {
    pub(crate) id: usize,
    /// The bytes are valid until the library is unregistered.
    pub(crate) images: Vec<(Format, &'static [u8])>,
    pub(crate) entries: Vec<Entry>,
}

impl Library {
    pub(crate) fn entries_of(&self, kind: EntryKind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }
}

static LIBRARIES: Mutex<Vec<Arc<Library>>> = Mutex::new(Vec::new());
/// Rises with every registration.
static GENERATION: AtomicU64 = AtomicU64::new(0);
static REQUIREMENTS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn libraries() -> Vec<Arc<Library>> {
    lock(&LIBRARIES).clone()
}

pub(crate) fn generation() -> u64 {
    GENERATION.load(Ordering::Acquire)
}

pub(crate) fn require(flags: u64) {
    REQUIREMENTS.fetch_or(flags, Ordering::Relaxed);
}

pub(crate) fn requires(flag: u64) -> bool {
    REQUIREMENTS.load(Ordering::Relaxed) & flag != 0
}

/// # Safety
///
/// `descriptor` is what clang emitted, and stays valid until it is unregistered.
pub(crate) unsafe fn register(descriptor: &Descriptor) -> Result<()> {
    // SAFETY: the caller's promise.
    let library = unsafe {
        let images = slice(descriptor.images, descriptor.image_count).iter();
        let images = images.map(|image| slice(image.start, image.end.offset_from(image.start)));
        Library {
            id: std::ptr::from_ref(descriptor) as usize,
            images: images.map(|bytes| (Format::of(bytes), bytes)).collect(),
            entries: read_entries(descriptor.entries_begin, descriptor.entries_end)?,
        }
    };
    lock(&LIBRARIES).push(Arc::new(library));
    GENERATION.fetch_add(1, Ordering::Release);
    Ok(())
}

pub(crate) fn unregister(id: usize) -> Option<Arc<Library>> {
    let mut libraries = lock(&LIBRARIES);
    let index = libraries.iter().position(|library| library.id == id)?;
    Some(libraries.remove(index))
}

/// Reads a table in either layout.
unsafe fn read_entries(begin: *const u8, end: *const u8) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut add = |address: u64, name: *const c_char, size: u64, flags: u32, data: u64| {
        if flags & !KNOWN_FLAGS != 0 {
            return Err(refusal(format_args!(
                "the program has an offload entry with the flags {flags:#x}, which Gantry does not know"
            )));
        }
        if flags & FLAG_REQUIRES != 0 {
            require(data);
            return Ok(());
        }
        let kind = match size {
            _ if address == 0 => return Ok(()),
            _ if flags & FLAG_INDIRECT != 0 => EntryKind::IndirectFunction,
            _ if flags & FLAG_VIRTUAL_TABLE != 0 => EntryKind::VirtualTable,
            0 => EntryKind::Kernel,
            _ => EntryKind::Variable,
        };
        // SAFETY: every entry has a name.
        let name = unsafe { CStr::from_ptr(name) }
            .to_string_lossy()
            .into_owned();
        entries.push(Entry {
            kind,
            address,
            name,
            size,
        });
        Ok(())
    };
    let bytes = end as usize - begin as usize;
    // SAFETY: the table holds whole entries of one layout, and each has at least four words.
    unsafe {
        if bytes == 0 || is_old_layout(&*begin.cast()) {
            for entry in slice(begin.cast::<OldEntry>(), bytes / size_of::<OldEntry>()) {
                add(
                    entry.address,
                    entry.name,
                    entry.size,
                    entry.flags,
                    entry.data.into(),
                )?;
            }
            return Ok(entries);
        }
        for entry in slice(
            begin.cast::<VersionedEntry>(),
            bytes / size_of::<VersionedEntry>(),
        ) {
            if entry.version != ENTRY_VERSION {
                return Err(refusal(format_args!(
                    "the program has offload entries of version {}, and Gantry reads version \
                     {ENTRY_VERSION} (clang 20 to 23)",
                    entry.version
                )));
            }
            if entry.language == LANGUAGE_OPENMP {
                add(
                    entry.address,
                    entry.name,
                    entry.size,
                    entry.flags,
                    entry.data,
                )?;
            }
        }
    }
    Ok(entries)
}

/// A versioned entry starts with zero. So does an old `requires` entry, but that has no size,
/// where a versioned one has an address or, if it too is a `requires` entry, its flag.
fn is_old_layout(first: &OldEntry) -> bool {
    first.address != 0 || (first.size == 0 && first.flags == FLAG_REQUIRES)
}
