//! The client's structs, read by offset as the kernel's `i915_drm.h` lays them out.

pub type Answer<T = ()> = Result<T, i32>;

pub struct Argument {
    start: *mut u8,
    size: usize,
}

impl Argument {
    /// # Safety
    ///
    /// The bytes stay valid while this is used.
    pub unsafe fn new(start: *mut u8, size: usize) -> Self {
        Self { start, size }
    }

    /// Like the kernel, this reads zeros beyond an older client's shorter struct.
    pub fn get<T: Default>(&self, offset: usize) -> T {
        if offset + size_of::<T>() > self.size {
            return T::default();
        }
        // SAFETY: the range is within the bytes given to `new`.
        unsafe { self.start.add(offset).cast::<T>().read_unaligned() }
    }

    pub fn set<T>(&self, offset: usize, value: T) {
        if offset + size_of::<T>() <= self.size {
            // SAFETY: the range is within the bytes given to `new`.
            unsafe { self.start.add(offset).cast::<T>().write_unaligned(value) };
        }
    }

    /// Element `index` of the array that the pointer at `offset` leads to.
    pub fn element(&self, offset: usize, index: usize, size: usize) -> Self {
        let array = self.get::<u64>(offset) as *mut u8;
        if array.is_null() {
            fatal!("an ioctl has a null pointer at offset {offset}");
        }
        Self {
            start: array.wrapping_add(index * size),
            size,
        }
    }
}

/// The low byte of each request's number.
pub mod ioctl {
    pub const VERSION: u8 = 0x00;
    pub const GEM_CLOSE: u8 = 0x09;
    pub const GETPARAM: u8 = 0x46;
    pub const GEM_BUSY: u8 = 0x57;
    pub const GEM_CREATE: u8 = 0x5b;
    pub const GEM_MMAP: u8 = 0x5e;
    pub const GEM_SET_DOMAIN: u8 = 0x5f;
    pub const GEM_SW_FINISH: u8 = 0x60;
    pub const GEM_GET_APERTURE: u8 = 0x63;
    pub const GEM_MMAP_OFFSET: u8 = 0x64;
    pub const GEM_MADVISE: u8 = 0x66;
    pub const GEM_EXECBUFFER2: u8 = 0x69;
    pub const GEM_WAIT: u8 = 0x6c;
    pub const GEM_CONTEXT_CREATE: u8 = 0x6d;
    pub const GEM_CONTEXT_DESTROY: u8 = 0x6e;
    pub const REG_READ: u8 = 0x71;
    pub const GET_RESET_STATS: u8 = 0x72;
    pub const GEM_USERPTR: u8 = 0x73;
    pub const GEM_CONTEXT_GETPARAM: u8 = 0x74;
    pub const GEM_CONTEXT_SETPARAM: u8 = 0x75;
    pub const QUERY: u8 = 0x79;
    pub const GEM_VM_CREATE: u8 = 0x7a;
    pub const GEM_VM_DESTROY: u8 = 0x7b;
}

pub mod parameter {
    pub const CHIPSET_ID: u32 = 4;
    pub const HAS_EXECBUF2: u32 = 9;
    pub const HAS_LLC: u32 = 17;
    pub const HAS_ALIASING_PPGTT: u32 = 18;
    pub const HAS_WAIT_TIMEOUT: u32 = 19;
    pub const REVISION: u32 = 32;
    pub const SUBSLICE_TOTAL: u32 = 33;
    pub const EU_TOTAL: u32 = 34;
    pub const HAS_EXEC_SOFTPIN: u32 = 37;
    pub const MMAP_GTT_VERSION: u32 = 40;
    pub const HAS_SCHEDULER: u32 = 41;
    pub const SLICE_MASK: u32 = 46;
    pub const CS_TIMESTAMP_FREQUENCY: u32 = 51;
}

pub mod context_parameter {
    pub const GTT_SIZE: u64 = 3;
    pub const RECOVERABLE: u64 = 8;
    pub const VM: u64 = 9;
    pub const PERSISTENCE: u64 = 11;
    pub const LAST: u64 = 15;
}
