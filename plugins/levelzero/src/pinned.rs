//! Pins the host's memory for the copy engine, with two functions that only Intel's driver has.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::sync::Mutex;

use gantry_sdk::{Error, Result, lock};

use crate::api::{Handle, Status};
use crate::driver::{Function, call};
use crate::probe::Gpu;

type Import = unsafe extern "C" fn(Handle, u64, u64) -> Status;
type Release = unsafe extern "C" fn(Handle, u64) -> Status;

/// Of all GPUs. The driver accepts a range inside another, but does not count it.
static PINNED: Mutex<Vec<Range<u64>>> = Mutex::new(Vec::new());

/// # Safety
///
/// The range is mapped.
pub(crate) unsafe fn pin(gpu: &Gpu, range: Range<u64>) -> Result<()> {
    let mut pinned = lock(&PINNED);
    if (pinned.iter()).any(|other| other.start < range.end && range.start < other.end) {
        return Err(Error::failed("a part of the range is pinned already"));
    }
    // SAFETY: the caller's promise, and that is the function's type in `zex_driver.h`.
    unsafe {
        let import = find::<Import>(gpu, c"zexDriverImportExternalPointer")?;
        call!(import, gpu.driver, range.start, range.end - range.start)?;
    }
    pinned.push(range);
    Ok(())
}

/// Undoes [`pin`]. Kernels do not reach such memory, so this waits for none.
pub(crate) fn unpin(gpu: &Gpu, range: Range<u64>) -> Result<()> {
    let mut pinned = lock(&PINNED);
    pinned.retain(|other| *other != range);
    // SAFETY: that is the function's type in `zex_driver.h`, and it only looks the address up.
    unsafe {
        let release = find::<Release>(gpu, c"zexDriverReleaseImportedPointer")?;
        call!(release, gpu.driver, range.start)
    }
}

/// # Safety
///
/// `F` is the function's type.
unsafe fn find<F>(gpu: &Gpu, name: &'static CStr) -> Result<Function<F>> {
    let mut address: *const c_void = std::ptr::null();
    // SAFETY: the pointers outlive the call.
    unsafe {
        call!(
            gpu.loader.extension_function,
            gpu.driver,
            name.as_ptr(),
            &mut address
        )
    }?;
    let name = name.to_str().unwrap_or_default();
    if address.is_null() {
        return Err(Error::failed(format!("the driver lacks {name}")));
    }
    // SAFETY: the caller's promise.
    let address = unsafe { std::mem::transmute_copy(&address) };
    Ok(Function { name, address })
}
