//! Strings and buffers on their way to and from LLVM.

use llvm_sys::core::*;
use llvm_sys::prelude::LLVMMemoryBufferRef;
use std::ffi::{CStr, CString, c_char};

/// The name of an unnamed value.
pub const UNNAMED: *const c_char = c"".as_ptr();

/// A C string holding `text` up to its first NUL.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies `length` bytes that LLVM owns.
pub fn copy_bytes(start: *const c_char, length: usize) -> Vec<u8> {
    if start.is_null() {
        return Vec::new();
    }
    ffi!(std::slice::from_raw_parts(start.cast::<u8>(), length)).to_vec()
}

pub fn copy_text(start: *const c_char, length: usize) -> String {
    String::from_utf8_lossy(&copy_bytes(start, length)).into_owned()
}

pub fn copy_c_string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    ffi!(CStr::from_ptr(text)).to_string_lossy().into_owned()
}

/// Copies and frees a message that LLVM handed over.
pub fn take_message(message: *mut c_char) -> String {
    let text = copy_c_string(message);
    ffi!(LLVMDisposeMessage(message));
    text
}

/// Copies and frees a buffer that LLVM handed over.
pub fn take_buffer(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    let bytes = copy_bytes(
        ffi!(LLVMGetBufferStart(buffer)),
        ffi!(LLVMGetBufferSize(buffer)),
    );
    ffi!(LLVMDisposeMemoryBuffer(buffer));
    bytes
}
