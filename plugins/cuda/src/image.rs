//! Loading PTX and cubins.

use std::ffi::{CStr, CString, c_int};

use gantry_sdk::abi::*;
use gantry_sdk::{Error, Global, Image, KernelInfo, Result, host};

use crate::context::Context;
use crate::cubin;
use crate::driver::{Driver, Handle, NOT_FOUND, Status};

const PREFERRED_GROUP_SIZE: u32 = 256;

const JIT_ERROR_LOG: c_int = 5;
const JIT_ERROR_LOG_BYTES: c_int = 6;
const JIT_INPUT_PTX: c_int = 1;

/// Values of `CUfunction_attribute`.
enum Attribute {
    MaxThreads = 0,
    SharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
}

pub(crate) struct Module {
    context: Context,
    handle: Handle,
    is_foreign: bool,
}

pub(crate) struct Kernel {
    pub(crate) function: Handle,
    pub(crate) is_foreign: bool,
    /// Its code waits for the kernel before it, so the driver need not.
    pub(crate) may_start_early: bool,
}

impl Module {
    /// `identity` names everything about the GPU and the driver that compiled code depends on.
    pub(crate) fn load(context: Context, identity: &str, image: &Image<'_>) -> Result<Self> {
        let cubin = if image.kind == GANTRY_IMAGE_PTX {
            let key = [&[identity.as_bytes()], &image.parts[..]].concat().join(&0);
            host::cached(&key, || compile(context, &image.parts))?
        } else {
            cubin::check_whole(image.parts[0])?;
            // Copied, because the driver needs it aligned.
            image.parts[0].to_vec()
        };
        let mut handle = Handle::default();
        // SAFETY: the image outlives the call, and the output is a valid place.
        context.call(|cuda| unsafe { (cuda.module_load)(&mut handle, cubin.as_ptr()) })?;
        Ok(Self {
            context,
            handle,
            is_foreign: image.is_foreign,
        })
    }

    pub(crate) fn unload(self) -> Result<()> {
        // SAFETY: the module is ours, and none of its kernels is running.
        (self.context).call(|cuda| unsafe { (cuda.module_unload)(self.handle) })
    }

    fn find(&self, symbol: &str, lookup: impl FnOnce(&Driver, &CStr) -> Status) -> Result<()> {
        let name = CString::new(symbol).map_err(Error::failed)?;
        match self.context.status_of(|cuda| lookup(cuda, &name)) {
            NOT_FOUND => Err(Error::not_found(symbol)),
            status => self.context.driver.check(status),
        }
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo)> {
        let prefix = if self.is_foreign {
            ""
        } else {
            "gantry_kernel_"
        };
        let mut function = Handle::default();
        // SAFETY: the module is loaded, and the output is a valid place.
        self.find(&format!("{prefix}{name}"), |cuda, name| unsafe {
            (cuda.module_function)(&mut function, self.handle, name.as_ptr())
        })?;
        let attribute = |which: Attribute| -> Result<u32> {
            let mut value = 0;
            // SAFETY: the function is loaded, and the output is a valid place.
            self.context.call(|cuda| unsafe {
                (cuda.function_attribute)(&mut value, which as c_int, function)
            })?;
            Ok(value as u32)
        };
        let mut info = KernelInfo::default();
        info.max_group_size = attribute(Attribute::MaxThreads)?;
        info.static_local_bytes = attribute(Attribute::SharedBytes)?.into();
        info.private_bytes = attribute(Attribute::LocalBytes)?.into();
        info.registers = attribute(Attribute::Registers)?;
        info.preferred_group_size = PREFERRED_GROUP_SIZE;
        let kernel = Kernel {
            function,
            is_foreign: self.is_foreign,
            may_start_early: self.global(&format!("gantry_waits_{name}")).is_ok(),
        };
        Ok((kernel, info))
    }

    pub(crate) fn global(&self, name: &str) -> Result<Global> {
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is loaded, and the outputs are valid places.
        self.find(name, |cuda, name| unsafe {
            (cuda.module_global)(&mut address, &mut size, self.handle, name.as_ptr())
        })?;
        Ok(Global { address, size })
    }
}

/// Has the driver compile and link PTX into a cubin.
fn compile(context: Context, parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut log = vec![0u8; 16 << 10];
    let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    let mut linker = Handle::default();
    // SAFETY: the options and the log outlive the linker.
    context.call(|cuda| unsafe {
        (cuda.link_create)(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut linker)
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
