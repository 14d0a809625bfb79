//! The structs that clang emits.

use std::ffi::{CStr, c_char, c_void};

/// `ident_t`: where a construct is in the source.
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    /// `;file;function;line;column;;`
    pub(crate) source: *const c_char,
}

#[repr(C)]
pub struct Descriptor {
    pub(crate) image_count: i32,
    pub(crate) images: *const DeviceImage,
    pub(crate) entries_begin: *const u8,
    pub(crate) entries_end: *const u8,
}

#[repr(C)]
pub(crate) struct DeviceImage {
    pub(crate) start: *const u8,
    pub(crate) end: *const u8,
    entries: [*const u8; 2],
}

/// An entry as clang 18 and 19 write it.
#[repr(C)]
pub(crate) struct OldEntry {
    pub(crate) address: u64,
    pub(crate) name: *const c_char,
    pub(crate) size: u64,
    pub(crate) flags: u32,
    pub(crate) data: u32,
}

/// An entry as clang 20 and later write it.
#[repr(C)]
pub(crate) struct VersionedEntry {
    pub(crate) reserved: u64,
    pub(crate) version: u16,
    pub(crate) language: u16,
    pub(crate) flags: u32,
    pub(crate) address: u64,
    pub(crate) name: *const c_char,
    pub(crate) size: u64,
    pub(crate) data: u64,
    auxiliary: u64,
}

/// A user-defined mapper: handle, base, begin, size, map type and name.
pub type Mapper = unsafe extern "C" fn(*mut c_void, u64, u64, u64, u64, *const c_char);

/// A construct's map clauses, as parallel arrays. `names` and `mappers` may be null.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Clauses {
    pub(crate) bases: *mut u64,
    pub(crate) begins: *const u64,
    pub(crate) sizes: *const u64,
    pub(crate) types: *const u64,
    pub(crate) names: *const *const c_char,
    pub(crate) mappers: *const Option<Mapper>,
}

#[repr(C)]
pub struct KernelArguments {
    pub(crate) version: u32,
    pub(crate) count: u32,
    pub(crate) clauses: Clauses,
    pub(crate) trip_count: u64,
    pub(crate) flags: u64,
    pub(crate) teams: [u32; 3],
    pub(crate) threads: [u32; 3],
    pub(crate) dynamic_group_bytes: u32,
}

/// One dimension of a strided `target update`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Dimension {
    /// In rows, which are the elements of this dimension. Clang 23 gives bytes.
    pub(crate) offset: u64,
    pub(crate) count: u64,
    /// In bytes.
    pub(crate) stride: u64,
}

impl Ident {
    /// ` at FILE:LINE in FUNCTION`, or nothing if the program was built without `-g`.
    ///
    /// # Safety
    ///
    /// `location` is null or what clang passed.
    pub(crate) unsafe fn place(location: *const Self) -> String {
        // SAFETY: the caller's promise.
        let source = unsafe { location.as_ref().map(|ident| fields(ident.source)) };
        match source.as_deref() {
            Some([file, function, line, ..]) if file != "unknown" => {
                format!(" at {file}:{line} in {function}")
            }
            _ => String::new(),
        }
    }
}

/// The fields of a string such as `;name;file;line;column;;`.
///
/// # Safety
///
/// `text` is null or a C string.
pub(crate) unsafe fn fields(text: *const c_char) -> Vec<String> {
    if text.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    text.split(';').skip(1).map(str::to_owned).collect()
}

/// # Safety
///
/// `data` points at `count` values, unless `count` is not positive.
pub(crate) unsafe fn slice<'a, T>(data: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        // SAFETY: the caller's promise.
        Ok(count @ 1..) => unsafe { std::slice::from_raw_parts(data, count) },
        _ => &[],
    }
}
