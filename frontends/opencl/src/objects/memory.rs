//! Buffers, sub-buffers and images: each is a range of some storage.

use std::sync::{Arc, Mutex, OnceLock};

use gantry_compiler::image::ImageDescriptor;
use gantry_core::{Allocation, Buffer, Device, Event, Operation, Place};
use opencl_sys::*;

use super::device_address::Listing;
use super::{Context, Destructors, MemoryFlags, SharedPointer};
use crate::boundary::{Object, Ref, UserPointer};
use crate::error::{Result, error, require};
use crate::image::{Format, Shape, Textures};
use crate::rectangle::Rectangle;

/// The size up to which new memory holds zeros. Programs rely on that for counters and sums, because
/// the small allocations of most drivers happen to be zero.
pub(crate) const MAX_ZEROED_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub(crate) enum Storage {
    /// The core moves it to wherever it is used.
    Buffer(Buffer),
    /// It lies in shared virtual memory, and so has one address everywhere.
    Shared(SharedPointer),
}

impl Storage {
    /// Storage as `flags` ask for it.
    ///
    /// # Safety
    /// If `flags` use or copy `host_ptr`, that has `size` bytes, for as long as OpenCL requires.
    pub unsafe fn new(
        context: &Context,
        flags: MemoryFlags,
        size: usize,
        host_ptr: UserPointer,
    ) -> Result<Self> {
        if flags.has(CL_MEM_USE_HOST_PTR) {
            if let Some(pointer) = context.find_shared(host_ptr) {
                pointer
                    .check_size(size, "host_ptr")
                    .map_err(|error| error.with_code(CL_INVALID_BUFFER_SIZE))?;
                return Ok(Self::Shared(pointer));
            }
            // SAFETY: the caller's promise.
            return Ok(Self::Buffer(unsafe {
                Buffer::over_host_memory(host_ptr.0.cast(), size as u64)
            }));
        }
        let storage = if flags.has(CL_MEM_COPY_HOST_PTR) {
            // SAFETY: the caller's promise.
            let contents = unsafe { std::slice::from_raw_parts(host_ptr.0.cast(), size) };
            Self::with_contents(context, contents)?
        } else if size <= MAX_ZEROED_BYTES {
            Self::Buffer(Buffer::new(size as u64)?)
        } else {
            // SAFETY: only the application and its kernels look at the contents.
            Self::Buffer(unsafe { Buffer::uninitialised(size as u64) }?)
        };
        if let (Self::Buffer(buffer), false) = (&storage, flags.has(CL_MEM_COPY_HOST_PTR)) {
            gantry_program::sanitizer::written::track(buffer);
        }
        if let (Self::Buffer(buffer), true) = (&storage, flags.has(CL_MEM_ALLOC_HOST_PTR)) {
            buffer.prefer_pinned();
        }
        Ok(storage)
    }

    pub fn with_contents(context: &Context, contents: &[u8]) -> Result<Self> {
        let only_user = match context.core_devices()[..] {
            [device] => Some(device),
            _ => None,
        };
        Ok(Self::Buffer(Buffer::with_contents(contents, only_user)?))
    }

    fn host_address(&self) -> usize {
        match self {
            Self::Buffer(buffer) => buffer.host_pointer().expose_provenance(),
            Self::Shared(pointer) => pointer.address as usize,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Image {
    pub format: Format,
    pub shape: Shape,
}

impl Image {
    pub fn descriptor(&self) -> ImageDescriptor {
        let Self { format, shape } = self;
        let [width, height, slices] = shape.size.map(|side| side as u32);
        let (depth, array_size) = if shape.kind.is_array() {
            (1, slices)
        } else {
            (slices, 1)
        };
        ImageDescriptor {
            row_pitch: shape.row_pitch as u64,
            slice_pitch: if shape.kind.has_slices() {
                shape.slice_pitch as u64
            } else {
                0
            },
            width,
            height,
            depth,
            array_size,
            channel_order: format.order,
            channel_type: format.channel_type,
        }
    }
}

/// A region that the application has mapped.
pub(crate) struct Mapping {
    pub rectangle: Rectangle,
    pub is_written: bool,
    /// The event of the command that maps it, once that has been enqueued.
    pub event: Arc<OnceLock<Event>>,
    /// Empty unless the sanitizer is on.
    pub mapper: gantry_findings::Caller,
}

pub(crate) struct Memory {
    pub textures: Textures,
    pub listing: OnceLock<Listing>,
    pub destructors: Destructors,
    /// The object that a sub-buffer or an image was made from.
    pub parent: Option<Ref<Memory>>,
    pub context: Ref<Context>,
    pub flags: MemoryFlags,
    pub properties: Vec<u64>,
    pub storage: Storage,
    /// Where in the storage it starts.
    pub offset: usize,
    pub size: usize,
    pub image: Option<Image>,
    pub mappings: Mutex<Vec<Mapping>>,
}

impl Memory {
    /// A buffer that has all of `storage`.
    pub fn new(
        context: &Object<Context>,
        flags: MemoryFlags,
        storage: Storage,
        size: usize,
    ) -> Self {
        Self {
            textures: Textures::default(),
            listing: OnceLock::new(),
            destructors: Destructors::default(),
            parent: None,
            context: context.share(),
            flags,
            properties: Vec::new(),
            storage,
            offset: 0,
            size,
            image: None,
            mappings: Mutex::default(),
        }
    }

    /// A buffer over part of `parent`. The caller has checked the range.
    pub fn within(parent: &Object<Self>, flags: MemoryFlags, offset: usize, size: usize) -> Self {
        Self {
            parent: Some(parent.share()),
            offset: parent.offset + offset,
            ..Self::new(&parent.context, flags, parent.storage.clone(), size)
        }
    }

    /// The shared virtual memory that it lies in, if any.
    pub fn allocation(&self) -> Option<&Allocation> {
        match &self.storage {
            Storage::Buffer(_) => None,
            Storage::Shared(pointer) => Some(&pointer.allocation),
        }
    }

    /// The handle through which kernels on `device` filter it, if that device has hardware for it.
    pub fn texture_on(&self, device: Device) -> Result<Option<u64>> {
        match (self.image, self.region()) {
            (Some(Image { format, shape }), Some(pixels)) => {
                self.textures.handle(device, &pixels, format, shape)
            }
            _ => Ok(None),
        }
    }

    pub fn require_image(&self, name: &str) -> Result<Image> {
        self.image
            .ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "{name} is a buffer, not an image"))
    }

    /// Refuses a range that is not inside the object. `name` is that of the offset's parameter.
    pub fn check_range(&self, name: &str, offset: usize, size: usize) -> Result<()> {
        require!(
            offset.checked_add(size).is_some_and(|end| end <= self.size),
            CL_INVALID_VALUE,
            "{size} bytes at {name} {offset} are not inside a buffer of {} bytes",
            self.size
        );
        Ok(())
    }

    pub fn check_rectangle(&self, name: &str, rectangle: &Rectangle) -> Result<()> {
        self.check_range(name, rectangle.offset, rectangle.span().len())
    }

    /// The address at which a byte appears when it is mapped.
    pub fn host_address(&self, offset: usize) -> UserPointer {
        UserPointer::from_address(self.storage.host_address() + self.offset + offset)
    }

    /// A checked rectangle of this object.
    pub fn place(&self, rectangle: &Rectangle) -> Place {
        let offset = self.offset + rectangle.offset;
        let place = match &self.storage {
            Storage::Buffer(buffer) => Place::buffer(buffer, offset as u64),
            Storage::Shared(pointer) => pointer.place(offset),
        };
        rectangle.give_pitches(place)
    }

    /// Where a checked rectangle appears when it is mapped.
    pub fn mapped_place(&self, rectangle: &Rectangle) -> Place {
        // SAFETY: the host's copy has the object's size, and lives as long as it does.
        let place = unsafe { Place::host(self.host_address(rectangle.offset).0.cast()) };
        rectangle.give_pitches(place)
    }

    /// Whether a rectangle of this object and one of `other` share a byte.
    pub fn overlaps(&self, ours: &Rectangle, other: &Self, theirs: &Rectangle) -> bool {
        let is_same_storage = match (&self.storage, &other.storage) {
            (Storage::Buffer(a), Storage::Buffer(b)) => a == b,
            (Storage::Shared(_), Storage::Shared(_)) => true,
            _ => false,
        };
        let start = |memory: &Self| memory.host_address(0).address();
        is_same_storage
            && ours
                .shifted(start(self))
                .overlaps(&theirs.shifted(start(other)))
    }

    /// What brings the object to a queue's device, if it moves at all.
    pub fn migration(&self, discard: bool) -> Option<Operation> {
        let region = self.region()?;
        Some(Operation::Migrate { region, discard })
    }

    /// Its bytes in the core's buffer, unless it lies in shared virtual memory.
    pub fn region(&self) -> Option<gantry_core::Region> {
        match &self.storage {
            Storage::Buffer(buffer) => Some(buffer.region(self.offset as u64, self.size as u64)),
            Storage::Shared(_) => None,
        }
    }
}
