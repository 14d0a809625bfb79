//! GEM objects, and the address space that one submission sees.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

pub const PAGE: u64 = 4096;
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// The real driver opens no file for an object, so none of these may take a closed stream's number.
pub fn memory_file() -> File {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"simulated-i915".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the new descriptor is ours alone.
    let file = unsafe { File::from_raw_fd(descriptor) };
    if (0..=libc::STDERR_FILENO).contains(&descriptor) {
        // `file` keeps that number taken meanwhile.
        return memory_file();
    }
    file
}

pub struct Object {
    host: usize,
    pub size: u64,
    /// Where it is in the client's file, unless it is the client's own memory.
    pub backing: Option<(Arc<File>, u64)>,
    /// The driver finds out only when it first needs the pages.
    pub lacks_pages: bool,
}

/// Whether the address is in a mapping of a GEM object, which has no pages that a driver can take.
fn is_in_mapped_object(address: u64) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    maps.lines()
        .filter(|line| line.contains("simulated-i915"))
        .any(|line| {
            let mut bounds = line
                .split(['-', ' '])
                .map(|bound| u64::from_str_radix(bound, 16).unwrap());
            (bounds.next().unwrap()..bounds.next().unwrap()).contains(&address)
        })
}

impl Object {
    pub fn in_file(file: &Arc<File>, offset: u64, size: u64) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this makes a new mapping.
        let host = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                size as usize,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as i64,
            )
        };
        (host != libc::MAP_FAILED).then(|| Self {
            host: host as usize,
            size,
            backing: Some((Arc::clone(file), offset)),
            lacks_pages: false,
        })
    }

    pub fn in_user_memory(address: u64, size: u64) -> Self {
        Self {
            host: address as usize,
            size,
            backing: None,
            lacks_pages: is_in_mapped_object(address),
        }
    }

    pub fn host_address(&self) -> u64 {
        self.host as u64
    }

    fn place(&self, offset: u64, length: usize) -> *mut u8 {
        assert!(offset + length as u64 <= self.size);
        (self.host + offset as usize) as *mut u8
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        // SAFETY: the range is inside the object, which is mapped.
        unsafe {
            self.place(offset, bytes.len())
                .copy_to(bytes.as_mut_ptr(), bytes.len())
        };
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        // SAFETY: the range is inside the object, which is mapped.
        unsafe {
            self.place(offset, bytes.len())
                .copy_from(bytes.as_ptr(), bytes.len())
        };
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some((file, offset)) = &self.backing {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            // SAFETY: `in_file` made this mapping, and no other object has this part of the file.
            unsafe {
                libc::munmap(self.host as _, self.size as usize);
                libc::fallocate(file.as_raw_fd(), mode, *offset as i64, self.size as i64);
            }
        }
    }
}

/// The listed objects, each at its address. Nothing else can be reached.
pub struct AddressSpace {
    /// In the order of their addresses.
    objects: Vec<(u64, Arc<Object>)>,
}

impl AddressSpace {
    /// Nothing, if any of them overlap.
    pub fn new(mut objects: Vec<(u64, Arc<Object>)>) -> Option<Self> {
        objects.sort_by_key(|(start, _)| *start);
        // Linux takes an object that is listed twice, and Intel's Level Zero driver relies on that.
        objects.dedup_by(|one, other| one.0 == other.0 && Arc::ptr_eq(&one.1, &other.1));
        let are_apart =
            objects.is_sorted_by(|(start, object), (next, _)| start + object.size <= *next);
        are_apart.then_some(Self { objects })
    }

    pub fn holds(&self, object: &Arc<Object>) -> bool {
        self.objects
            .iter()
            .any(|(_, listed)| Arc::ptr_eq(listed, object))
    }

    fn find(&self, address: u64, length: usize) -> (&Object, u64) {
        let address = address & ADDRESS_MASK;
        let starting_below = self.objects.partition_point(|(start, _)| *start <= address);
        match self.objects[..starting_below].last() {
            Some((start, object)) if address + length as u64 <= start + object.size => {
                (object, address - start)
            }
            _ => fatal!("the {length} bytes at {address:#x} are in no object of the submission"),
        }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        let (object, offset) = self.find(address, bytes.len());
        object.read(offset, bytes);
    }

    pub fn write(&self, address: u64, bytes: &[u8]) {
        let (object, offset) = self.find(address, bytes.len());
        object.write(offset, bytes);
    }

    pub fn bytes(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        if length > 0 {
            self.read(address, &mut bytes);
        }
        bytes
    }

    pub fn dwords(&self, address: u64, count: usize) -> Vec<u32> {
        let bytes = self.bytes(address, 4 * count);
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|dword| u32::from_le_bytes(*dword))
            .collect()
    }
}
