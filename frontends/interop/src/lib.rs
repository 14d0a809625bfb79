//! OpenMP's `interop` objects, which are the same for clang and for gcc.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;

use gantry_core::{Device, NativeQueue, Result};

/// The names of the foreign runtimes, by their numbers.
const RUNTIMES: [&CStr; 8] = [
    c"none",
    c"cuda",
    c"cuda_driver",
    c"opencl",
    c"sycl",
    c"hip",
    c"level_zero",
    c"hsa",
];
/// Each vendor's PCI id, and its number and name in OpenMP.
const VENDORS: [(u32, isize, &CStr); 3] = [
    (0x1002, 1, c"amd"),
    (0x8086, 8, c"intel"),
    (0x10de, 11, c"nvidia"),
];

/// `omp_interop_property_t`.
mod property {
    pub(super) const RUNTIME: i32 = -1;
    pub(super) const RUNTIME_NAME: i32 = -2;
    pub(super) const VENDOR: i32 = -3;
    pub(super) const VENDOR_NAME: i32 = -4;
    pub(super) const DEVICE_NUMBER: i32 = -5;
    pub(super) const PLATFORM: i32 = -6;
    pub(super) const DEVICE: i32 = -7;
    pub(super) const CONTEXT: i32 = -8;
    pub(super) const QUEUE: i32 = -9;
}

/// `omp_interop_rc_t`.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Status {
    NoValue = 1,
    Success = 0,
    Empty = -1,
    OutOfRange = -2,
    IsInteger = -3,
    IsPointer = -4,
    IsText = -5,
}

/// Where a program wants a [`Status`], if it does.
pub type StatusPlace<'a> = Option<&'a mut MaybeUninit<Status>>;

/// A property's value, which a program must ask for by its type.
#[derive(Clone, Copy)]
pub enum Value {
    Integer(isize),
    Pointer(u64),
    Text(&'static CStr),
    Absent(Status),
}

pub struct Object {
    device: Device,
    number: c_int,
    runtime: usize,
    native_device: u64,
    native_context: u64,
    queue: Option<NativeQueue>,
}

impl Object {
    /// `None` if the device shows no handles. `preferred` holds numbers of foreign runtimes.
    pub fn new(
        device: Device,
        number: c_int,
        has_queue: bool,
        preferred: impl IntoIterator<Item = usize>,
    ) -> Result<Option<Self>> {
        let Some(interop) = device.interop() else {
            return Ok(None);
        };
        let is_offered = |it: &usize| *it < RUNTIMES.len() && interop.runtimes() >> it & 1 != 0;
        let Some(runtime) = preferred
            .into_iter()
            .chain(1..RUNTIMES.len())
            .find(is_offered)
        else {
            return Ok(None);
        };
        let (native_device, native_context) = interop.handles()?;
        Ok(Some(Self {
            device,
            number,
            runtime,
            native_device,
            native_context,
            queue: has_queue.then(|| interop.create_queue()).transpose()?,
        }))
    }

    /// Waits for the program's work in its queue, as `use` and `destroy` do.
    pub fn finish(&self) -> Result<()> {
        self.queue.as_ref().map_or(Ok(()), NativeQueue::finish)
    }
}

impl Value {
    pub fn of(object: Option<&Object>, property: c_int) -> Self {
        let Some(object) = object else {
            return Self::Absent(Status::Empty);
        };
        let vendor = VENDORS
            .iter()
            .find(|it| it.0 == object.device.info().vendor_id);
        let (vendor, vendor_name) = vendor.map_or((0, c"unknown"), |it| (it.1, it.2));
        match (property, &object.queue) {
            (property::RUNTIME, _) => Self::Integer(object.runtime as isize),
            (property::RUNTIME_NAME, _) => Self::Text(RUNTIMES[object.runtime]),
            (property::VENDOR, _) => Self::Integer(vendor),
            (property::VENDOR_NAME, _) => Self::Text(vendor_name),
            (property::DEVICE_NUMBER, _) => Self::Integer(object.number as isize),
            (property::DEVICE, _) => Self::Integer(object.native_device as isize),
            (property::CONTEXT, _) => Self::Pointer(object.native_context),
            (property::QUEUE, Some(queue)) => Self::Pointer(queue.handle()),
            (property::PLATFORM | property::QUEUE, _) => Self::Absent(Status::NoValue),
            _ => Self::Absent(Status::OutOfRange),
        }
    }

    /// A pointer fits too.
    pub fn integer(self, status: StatusPlace<'_>) -> isize {
        let found = match self {
            Self::Integer(number) => Some(number),
            Self::Pointer(address) => Some(address as isize),
            _ => None,
        };
        self.answer(found, status).unwrap_or(0)
    }

    pub fn pointer(self, status: StatusPlace<'_>) -> *mut c_void {
        let found = match self {
            Self::Pointer(address) => Some(address),
            _ => None,
        };
        self.answer(found, status).unwrap_or(0) as *mut c_void
    }

    pub fn text(self, status: StatusPlace<'_>) -> *const c_char {
        let found = match self {
            Self::Text(text) => Some(text.as_ptr()),
            _ => None,
        };
        self.answer(found, status).unwrap_or(std::ptr::null())
    }

    /// Its type in C.
    pub fn type_name(self) -> *const c_char {
        match self {
            Self::Integer(_) => c"int".as_ptr(),
            Self::Pointer(_) => c"void *".as_ptr(),
            Self::Text(_) => c"const char *".as_ptr(),
            Self::Absent(Status::NoValue) => c"N/A".as_ptr(),
            Self::Absent(_) => std::ptr::null(),
        }
    }

    fn answer<T>(self, found: Option<T>, status: StatusPlace<'_>) -> Option<T> {
        if let Some(status) = status {
            status.write(match self {
                _ if found.is_some() => Status::Success,
                Self::Integer(_) => Status::IsInteger,
                Self::Pointer(_) => Status::IsPointer,
                Self::Text(_) => Status::IsText,
                Self::Absent(why) => why,
            });
        }
        found
    }
}

/// Null if there is no such property.
pub fn property_name(property: c_int) -> *const c_char {
    let name = match property {
        property::RUNTIME => c"fr_id",
        property::RUNTIME_NAME => c"fr_name",
        property::VENDOR => c"vendor",
        property::VENDOR_NAME => c"vendor_name",
        property::DEVICE_NUMBER => c"device_num",
        property::PLATFORM => c"platform",
        property::DEVICE => c"device",
        property::CONTEXT => c"device_context",
        property::QUEUE => c"targetsync",
        _ => return std::ptr::null(),
    };
    name.as_ptr()
}
