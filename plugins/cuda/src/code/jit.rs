//! The driver's compiler, which turns PTX into a cubin.

use std::ffi::{CStr, c_int};

use gantry_sdk::abi::GANTRY_FAILED;
use gantry_sdk::{Error, Result};

use crate::context::Context;
use crate::driver::Handle;

const JIT_ERROR_LOG: c_int = 5;
const JIT_ERROR_LOG_BYTES: c_int = 6;
const JIT_GENERATE_LINE_INFO: c_int = 13;
const JIT_INPUT_PTX: c_int = 1;

/// Compiles and links the parts of an image. That does not wait for the GPU.
pub(super) fn compile(context: Context, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut log = vec![0u8; 16 << 10];
    let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES, JIT_GENERATE_LINE_INFO];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1, 1];
    let count = if parts.iter().any(|ptx| has_lines(ptx)) {
        3
    } else {
        2
    };
    let mut linker = Handle::default();
    // SAFETY: the options and the log outlive the linker.
    context.call(|cuda| unsafe {
        (cuda.link_create)(
            count,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
            &mut linker,
        )
    })?;
    let cubin = link(context, linker, parts);
    // SAFETY: the linker is ours, and its output has been copied.
    context.status_of(|cuda| unsafe { (cuda.link_destroy)(linker) });
    cubin.map_err(|error| match CStr::from_bytes_until_nul(&log) {
        Ok(log) if error.status() == GANTRY_FAILED => {
            Error::failed(format!("{error}: {}", log.to_string_lossy()))
        }
        _ => error,
    })
}

/// Whether the PTX names its source, as it does after `-g`.
fn has_lines(ptx: &[u8]) -> bool {
    (ptx.split(|&byte| byte == b'\n')).any(|line| line.trim_ascii_start().starts_with(b".file"))
}

fn link(context: Context, linker: Handle, parts: &[&[u8]]) -> Result<Vec<u8>> {
    for part in parts {
        let text = [part.strip_suffix(&[0]).unwrap_or(part), &[0]].concat();
        // SAFETY: the text ends in NUL and outlives the call.
        context.call(|cuda| unsafe {
            let (no_options, no_values) = (std::ptr::null_mut(), std::ptr::null_mut());
            let (data, size, name) = (text.as_ptr(), text.len(), c"kernels".as_ptr());
            (cuda.link_add)(
                linker,
                JIT_INPUT_PTX,
                data,
                size,
                name,
                0,
                no_options,
                no_values,
            )
        })?;
    }
    let (mut data, mut size) = (std::ptr::null(), 0);
    // SAFETY: on success the linker holds `size` bytes at `data`.
    unsafe {
        context.call(|cuda| (cuda.link_complete)(linker, &mut data, &mut size))?;
        Ok(std::slice::from_raw_parts(data, size).to_vec())
    }
}
