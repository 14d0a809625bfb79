//! The C ABI between Gantry and its device plugins.
//!
//! This crate is the one definition of that ABI; `include/gantry_plugin.h` is generated from it.
//!
//! A struct that starts with `struct_size` travels only by pointer and may gain fields at its end,
//! which raises [`GANTRY_ABI_MINOR`]. A reader treats fields beyond `struct_size` as zero, and a
//! writer leaves them alone. Other structs are fixed for the major version. No struct has implicit
//! padding, because a field added there would not change its size.

mod device;
mod extension;
mod hooks;
mod host;
mod image;
#[cfg(feature = "layout")]
/// cbindgen:ignore
pub mod layout;
mod work;

pub use device::*;
pub use extension::*;
pub use hooks::*;
pub use host::*;
pub use image::*;
pub use work::*;

/// Changes when old plugins can no longer be loaded.
pub const GANTRY_ABI_MAJOR: u32 = 1;
/// Rises with every field, hook or constant that is added.
pub const GANTRY_ABI_MINOR: u32 = 1;

/// The result of a hook. Before returning a failure, give its cause to `GantryHost.set_error`.
/// The host treats a value that it does not know as `GANTRY_FAILED`.
pub type GantryStatus = i32;

/// The hook did what was asked.
pub const GANTRY_OK: GantryStatus = 0;
/// This call failed and had no effect. The device is still usable.
pub const GANTRY_FAILED: GantryStatus = 1;
/// As `GANTRY_FAILED`, for want of memory.
pub const GANTRY_OUT_OF_MEMORY: GantryStatus = 2;
/// As `GANTRY_FAILED`, because the named kernel or variable does not exist.
pub const GANTRY_NOT_FOUND: GantryStatus = 3;
/// The device can no longer be trusted, and will not touch host memory again. All its unfinished
/// work fails, and none of its hooks is called again.
pub const GANTRY_DEVICE_LOST: GantryStatus = 4;
/// As `GANTRY_DEVICE_LOST`, but its work may still be running. The host calls `device_abandon`, and
/// never frees what that work uses.
pub const GANTRY_DEVICE_HUNG: GantryStatus = 5;
/// As `GANTRY_FAILED`, but the same call may succeed later. Only for an optional image, `connect`,
/// or making a graph.
pub const GANTRY_BUSY: GantryStatus = 6;

/// A struct that starts with `struct_size` and may grow.
///
/// # Safety
///
/// The type is `#[repr(C)]`, its first field is a `usize` holding its size, and all zeros is a
/// valid value.
pub unsafe trait Growable: Sized {
    /// A value with `struct_size` set and everything else zero.
    fn empty() -> Self {
        // SAFETY: all zeros is valid, and the first field is the size.
        unsafe {
            let mut value: Self = std::mem::zeroed();
            (&raw mut value).cast::<usize>().write(size_of::<Self>());
            value
        }
    }

    /// Copies a value written for any minor version. Fields that it lacks read as zero.
    ///
    /// # Safety
    ///
    /// `source` is readable for as many bytes as its `struct_size` says.
    unsafe fn read_any_version(source: *const Self) -> Self {
        let mut value = Self::empty();
        // SAFETY: only bytes that both sides have are copied.
        unsafe {
            let shared = source.cast::<usize>().read().min(size_of::<Self>());
            std::ptr::copy_nonoverlapping(source.cast::<u8>(), (&raw mut value).cast(), shared);
        }
        value
    }

    /// Fills in a value of any minor version, keeping its `struct_size`.
    ///
    /// # Safety
    ///
    /// `target` is writable for as many bytes as its `struct_size` says.
    unsafe fn write_any_version(&self, target: *mut Self) {
        // SAFETY: only bytes that both sides have are copied.
        unsafe {
            let size = target.cast::<usize>().read();
            let source = std::ptr::from_ref(self).cast::<u8>();
            std::ptr::copy_nonoverlapping(source, target.cast(), size.min(size_of::<Self>()));
            target.cast::<usize>().write(size);
        }
    }
}

macro_rules! growable {
    ($($name:ident),*) => {$(
        // SAFETY: the struct is `repr(C)`, starts with its size, and holds only integers, raw
        // pointers and optional function pointers.
        unsafe impl Growable for $name {}
    )*};
}

growable!(
    GantryPlugin,
    GantryHost,
    GantryDeviceInfo,
    GantryImage,
    GantryKernelInfo,
    GantryObjectKernel,
    GantryLaunch,
    GantryCopy,
    GantryMemoryExtension,
    GantryTextureExtension,
    GantryInteropExtension,
    GantryGraphExtension,
    GantryTargetExtension,
    GantryIdentityExtension,
    GantryLanguageExtension,
    GantryNativeImageExtension
);
