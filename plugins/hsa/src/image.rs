//! Loaded code objects and their kernels. AMD's loader applies the relocations.

use std::collections::HashMap;
use std::ffi::CString;

use gantry_sdk::{Error, Global, Image, KernelInfo, Result};
use hsa_sys::*;

use crate::code_object::{self, KernelMetadata};
use crate::context::Context;
use crate::probe::RESERVED_LOCAL_BYTES;

/// For a kernel whose stack the compiler could not bound.
const STACK_VARIABLE: &str = "GANTRY_HSA_STACK_BYTES";
const DEFAULT_DYNAMIC_STACK_BYTES: u32 = 16 << 10;
/// The hardware's limit on the scratch memory of one wave.
const MAX_WAVE_SCRATCH_BYTES: u64 = 8191 << 10;
const PREFERRED_GROUP_SIZE: u32 = 256;

pub(crate) struct Module {
    context: &'static Context,
    is_foreign: bool,
    kernels: HashMap<String, KernelMetadata>,
    /// The runtime reads these for as long as the executable lives.
    bytes: Vec<u8>,
    reader: Option<hsa_code_object_reader_t>,
    executable: Option<hsa_executable_t>,
}

pub(crate) struct Kernel {
    /// The address of its descriptor.
    pub(crate) object: u64,
    pub(crate) local_bytes: u64,
    pub(crate) private_bytes: u32,
    pub(crate) is_foreign: bool,
    pub(crate) metadata: KernelMetadata,
}

impl Module {
    pub(crate) fn load(context: &'static Context, image: &Image<'_>) -> Result<Self> {
        let [bytes] = image.parts[..] else {
            return Err(Error::failed("a code object has exactly one part"));
        };
        // The copy is also aligned, as ELF's tables must be.
        let bytes = bytes.to_vec();
        let mut module = Self {
            context,
            is_foreign: image.is_foreign,
            kernels: code_object::validate(&bytes, &context.target_id)?,
            bytes,
            reader: None,
            executable: None,
        };
        let (driver, none) = (context.driver, std::ptr::null());
        // SAFETY: the outputs are valid places, and the module keeps the bytes and both handles.
        unsafe {
            let (start, size) = (module.bytes.as_ptr().cast(), module.bytes.len());
            let reader = driver.get(|hsa, reader| {
                hsa.hsa_code_object_reader_create_from_memory(start, size, reader)
            })?;
            module.reader = Some(reader);
            let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
            let executable = driver.get(|hsa, made| {
                hsa.hsa_executable_create_alt(HSA_PROFILE_BASE, rounding, none, made)
            })?;
            module.executable = Some(executable);
            driver.call(|hsa| {
                hsa.hsa_executable_load_agent_code_object(
                    executable,
                    context.gpu,
                    reader,
                    none,
                    std::ptr::null_mut(),
                )
            })?;
            driver.call(|hsa| hsa.hsa_executable_freeze(executable, none))?;
        }
        Ok(module)
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo)> {
        let prefix = if self.is_foreign {
            ""
        } else {
            "gantry_kernel_"
        };
        let descriptor = format!("{prefix}{name}.kd");
        let metadata = self
            .kernels
            .get(&descriptor)
            .ok_or_else(|| Error::not_found(name))?
            .clone();
        let attribute = self.symbol(&descriptor, HSA_SYMBOL_KIND_KERNEL)?;

        let mut info = KernelInfo::default();
        let local_bytes = attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE)?;
        // The device's limit leaves these bytes out too.
        info.static_local_bytes = local_bytes.saturating_sub(RESERVED_LOCAL_BYTES);
        info.private_bytes = attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?;
        // The runtime's own answer to this is wrong in version 5.2.
        if metadata.uses_dynamic_stack {
            info.private_bytes += u64::from(dynamic_stack_bytes()?);
        }
        let most = MAX_WAVE_SCRATCH_BYTES / u64::from(metadata.lanes.max(32));
        if info.private_bytes > most {
            let needed = info.private_bytes;
            return Err(Error::out_of_memory(format!(
                "kernel {name} needs {needed} bytes of private memory for each work-item; the limit is {most}"
            )));
        }
        info.max_group_size = metadata.max_group_size;
        info.group_multiple = metadata.lanes;
        info.preferred_group_size = PREFERRED_GROUP_SIZE.min(metadata.max_group_size);
        info.registers = metadata.registers;
        let kernel = Kernel {
            object: attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?,
            local_bytes,
            private_bytes: info.private_bytes as u32,
            is_foreign: self.is_foreign,
            metadata,
        };
        Ok((kernel, info))
    }

    pub(crate) fn global(&self, name: &str) -> Result<Global> {
        let attribute = self.symbol(name, HSA_SYMBOL_KIND_VARIABLE)?;
        Ok(Global {
            address: attribute(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?,
            size: attribute(HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)?,
        })
    }

    /// Returns a function that gives the symbol's numeric attributes.
    fn symbol(&self, name: &str, kind: hsa_symbol_kind_t) -> Result<impl Fn(u32) -> Result<u64>> {
        let (driver, executable) = (self.context.driver, self.executable.unwrap_or_default());
        let c_name = CString::new(name).map_err(|_| Error::not_found(name))?;
        // SAFETY: the executable is live, and the output is a valid place.
        let symbol = driver.get(|hsa, symbol| unsafe {
            hsa.hsa_executable_get_symbol_by_name(
                executable,
                c_name.as_ptr(),
                &self.context.gpu,
                symbol,
            )
        });
        let symbol = symbol.map_err(|_| Error::not_found(name))?;
        let attribute = move |which| {
            // SAFETY: the module outlives this closure, and each attribute has at most 8 bytes.
            driver.get(|hsa, value: *mut u64| unsafe {
                hsa.hsa_executable_symbol_get_info(symbol, which, value.cast())
            })
        };
        match attribute(HSA_EXECUTABLE_SYMBOL_INFO_TYPE)? == u64::from(kind) {
            true => Ok(attribute),
            false => Err(Error::not_found(name)),
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let hsa = &self.context.driver.hsa;
        // SAFETY: the handles are live, and none of the code is running. A failure only leaks.
        unsafe {
            if let Some(executable) = self.executable {
                hsa.hsa_executable_destroy(executable);
            }
            if let Some(reader) = self.reader {
                hsa.hsa_code_object_reader_destroy(reader);
            }
        }
    }
}

fn dynamic_stack_bytes() -> Result<u32> {
    let Ok(text) = std::env::var(STACK_VARIABLE) else {
        return Ok(DEFAULT_DYNAMIC_STACK_BYTES);
    };
    let invalid = |_| Error::failed(format!("{STACK_VARIABLE} is {text}, not a number of bytes"));
    text.parse().map_err(invalid)
}
