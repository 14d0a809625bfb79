//! The host's side of `GantryHost`.

use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use gantry_abi::*;
use gantry_cache::{Cache, Key};
use gantry_loader::Object;

use crate::Device;
use crate::log::{self, Level};
use crate::plugin::{copy_text, replace_error};

pub(super) static HOST: GantryHost = GantryHost {
    struct_size: size_of::<GantryHost>(),
    abi_major: GANTRY_ABI_MAJOR,
    abi_minor: GANTRY_ABI_MINOR,
    set_error: Some(set_error),
    log: Some(write_log),
    device_lost: Some(device_lost),
    object_load: Some(object_load),
    object_symbol: Some(object_symbol),
    object_unload: Some(object_unload),
    cache_store: Some(cache_store),
    cache_load: Some(cache_load),
    cache_release: Some(cache_release),
    work_begin: Some(work_begin),
    work_end: Some(work_end),
};

unsafe extern "C" fn set_error(message: *const c_char) {
    // SAFETY: the ABI asks for a C string.
    replace_error(Some(unsafe { copy_text(message) }));
}

unsafe extern "C" fn write_log(level: GantryLogLevel, message: *const c_char) {
    let level = match level {
        GANTRY_LOG_ERROR => Level::Error,
        GANTRY_LOG_WARNING => Level::Warning,
        GANTRY_LOG_INFO => Level::Info,
        _ => Level::Debug,
    };
    // SAFETY: the ABI asks for a C string.
    log::write(level, unsafe { copy_text(message) });
}

unsafe extern "C" fn device_lost(token: *const c_void, cause: *const c_char) {
    // SAFETY: the ABI asks for a token from `device_init`, and a C string.
    let (device, cause) = unsafe { (Device::from_token(token), copy_text(cause)) };
    let _ = catch_unwind(AssertUnwindSafe(|| device.lose(&cause)));
}

unsafe extern "C" fn work_begin(token: *const c_void) -> GantryStatus {
    // SAFETY: the ABI asks for a token from `device_init`.
    if unsafe { Device::from_token(token) }.begin_work() {
        GANTRY_OK
    } else {
        GANTRY_FAILED
    }
}

unsafe extern "C" fn work_end(token: *const c_void) {
    // SAFETY: the ABI asks for a token from `device_init`.
    unsafe { Device::from_token(token) }.end_work();
}

unsafe extern "C" fn object_load(
    data: *const u8,
    size: usize,
    out_object: *mut *mut c_void,
) -> GantryStatus {
    // SAFETY: the ABI asks for `size` readable bytes.
    let bytes = unsafe { std::slice::from_raw_parts(data, size) };
    let cause = match catch_unwind(|| Object::load(bytes)) {
        Ok(Ok(object)) => {
            // SAFETY: the ABI asks for a valid place.
            unsafe { out_object.write(Box::into_raw(Box::new(object)).cast()) };
            return GANTRY_OK;
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the object loader panicked".to_owned(),
    };
    replace_error(Some(cause));
    GANTRY_FAILED
}

unsafe extern "C" fn object_symbol(
    object: *mut c_void,
    name: *const c_char,
    out_size: *mut u64,
) -> *mut c_void {
    // SAFETY: the ABI asks for an object from `object_load`, a C string, and a place or null.
    unsafe {
        let Some(symbol) = (*object.cast::<Object>()).symbol(&copy_text(name)) else {
            return std::ptr::null_mut();
        };
        if let Some(size) = out_size.as_mut() {
            *size = symbol.size;
        }
        symbol.address as *mut c_void
    }
}

unsafe extern "C" fn object_unload(object: *mut c_void) {
    // SAFETY: the ABI asks for an object from `object_load`, given back once.
    drop(unsafe { Box::from_raw(object.cast::<Object>()) });
}

/// # Safety
///
/// `bytes` is readable for its size while the result is in use.
unsafe fn borrow_bytes<'a>(bytes: GantryBytes) -> &'a [u8] {
    if bytes.size == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(bytes.data, bytes.size) }
}

unsafe extern "C" fn cache_store(key: GantryBytes, value: GantryBytes) {
    // SAFETY: the ABI asks for readable bytes.
    let (key, value) = unsafe { (borrow_bytes(key), borrow_bytes(value)) };
    let _ = catch_unwind(|| {
        if let Some(cache) = Cache::from_environment() {
            cache.store(&Key::new(&[], key), value);
        }
    });
}

unsafe extern "C" fn cache_load(key: GantryBytes) -> GantryBytes {
    // SAFETY: the ABI asks for readable bytes.
    let key = unsafe { borrow_bytes(key) };
    let found = catch_unwind(|| Cache::from_environment()?.load(&Key::new(&[], key)));
    let found = found.ok().flatten().map(Vec::into_boxed_slice);
    GantryBytes {
        size: found.as_ref().map_or(0, |value| value.len()),
        data: found.map_or(std::ptr::null(), |value| Box::into_raw(value).cast()),
    }
}

unsafe extern "C" fn cache_release(value: GantryBytes) {
    if !value.data.is_null() {
        let bytes = std::ptr::slice_from_raw_parts_mut(value.data.cast_mut(), value.size);
        // SAFETY: the ABI asks for what `cache_load` returned, once.
        drop(unsafe { Box::from_raw(bytes) });
    }
}
