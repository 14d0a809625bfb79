//! Loaded code objects and their kernels. AMD's loader applies the relocations.

use std::collections::HashMap;
use std::ffi::CString;

use gantry_sdk::abi::GANTRY_PARAMETER_ADDRESS;
use gantry_sdk::{Error, Global, Image, KernelInfo, Launch, Result};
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
/// The suffixes of a kernel's faster entries, best first; see `GANTRY_IMAGE_AMDGPU`.
const FASTER_ENTRIES: [&str; 3] = [".device.small", ".small", ".device"];

pub(crate) struct Module {
    context: &'static Context,
    is_foreign: bool,
    kernels: HashMap<String, KernelMetadata>,
    /// For each kernel of Gantry's, where its argument block holds addresses.
    address_offsets: HashMap<String, Vec<usize>>,
    /// The runtime reads these for as long as the executable lives.
    bytes: Vec<u8>,
    reader: Option<hsa_code_object_reader_t>,
    executable: Option<hsa_executable_t>,
}

pub(crate) struct Kernel {
    /// It suits every launch.
    general: Entry,
    /// Best first, each with whether it needs its addresses to be in device memory.
    faster: Vec<(Entry, bool)>,
    address_offsets: Vec<usize>,
}

/// One version of a kernel's code.
pub(crate) struct Entry {
    /// The address of its descriptor.
    pub(crate) object: u64,
    pub(crate) local_bytes: u64,
    pub(crate) private_bytes: u32,
    pub(crate) is_foreign: bool,
    pub(crate) metadata: KernelMetadata,
}

impl Kernel {
    pub(crate) fn entry_for(&self, context: &Context, launch: &Launch<'_>) -> &Entry {
        let address = |&offset: &usize| {
            let bytes = launch.arguments.get(offset..).and_then(<[u8]>::first_chunk);
            bytes.map_or(u64::MAX, |bytes| u64::from_le_bytes(*bytes))
        };
        let items: u32 = launch.grid.local_size.iter().product();
        let suits = |(entry, needs_device_memory): &&(Entry, bool)| {
            let addresses = self.address_offsets.iter().map(address);
            items <= entry.metadata.max_group_size
                && (!needs_device_memory || context.memory.is_coarse_grained(addresses))
        };
        (self.faster.iter().find(suits)).map_or(&self.general, |(entry, _)| entry)
    }
}

impl Module {
    pub(crate) fn load(context: &'static Context, image: &Image<'_>) -> Result<Self> {
        let [bytes] = image.parts[..] else {
            return Err(Error::failed("a code object has exactly one part"));
        };
        // The copy is also aligned, as ELF's tables must be.
        let bytes = bytes.to_vec();
        let address_offsets = image.kernels.iter().map(|(name, parameters)| {
            let addresses = parameters
                .iter()
                .filter(|it| it.kind == GANTRY_PARAMETER_ADDRESS);
            (
                name.to_string(),
                addresses.map(|it| it.offset as usize).collect(),
            )
        });
        let gpu = context.gpu;
        let mut module = Self {
            context,
            is_foreign: image.is_foreign,
            kernels: code_object::validate(&bytes, &gpu.target_id, gpu.generic.as_deref())?,
            address_offsets: address_offsets.collect(),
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
            driver
                .call(|hsa| {
                    hsa.hsa_executable_load_agent_code_object(
                        executable,
                        gpu.agent,
                        reader,
                        none,
                        std::ptr::null_mut(),
                    )
                })
                .map_err(|error| module.explain_refusal(error))?;
            driver.call(|hsa| hsa.hsa_executable_freeze(executable, none))?;
        }
        Ok(module)
    }

    fn explain_refusal(&self, error: Error) -> Error {
        if !code_object::is_version_6_or_later(&self.bytes) {
            return error;
        }
        let runtime = self.context.driver.description();
        Error::failed(format!(
            "{runtime} refuses a code object of version 6, so build with -mcode-object-version=5, or install a newer ROCm: {error}"
        ))
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo)> {
        let general = self
            .entry(name, "")?
            .ok_or_else(|| Error::not_found(name))?;
        let address_offsets = self.address_offsets.get(name).cloned();
        let mut faster = Vec::new();
        for suffix in FASTER_ENTRIES.iter().filter(|_| address_offsets.is_some()) {
            let entry = self.entry(name, suffix)?;
            faster.extend(entry.map(|entry| (entry, suffix.contains(".device"))));
        }

        let best = faster.first().map_or(&general, |(entry, _)| entry);
        let mut info = KernelInfo::default();
        // The device's limit leaves these bytes out too.
        info.static_local_bytes = general.local_bytes.saturating_sub(RESERVED_LOCAL_BYTES);
        info.private_bytes = best.private_bytes.into();
        info.registers = best.metadata.registers;
        info.max_group_size = general.metadata.max_group_size;
        info.group_multiple = general.metadata.lanes;
        info.preferred_group_size = PREFERRED_GROUP_SIZE.min(info.max_group_size);
        let kernel = Kernel {
            general,
            faster,
            address_offsets: address_offsets.unwrap_or_default(),
        };
        Ok((kernel, info))
    }

    fn entry(&self, name: &str, suffix: &str) -> Result<Option<Entry>> {
        let prefix = if self.is_foreign {
            ""
        } else {
            "gantry_kernel_"
        };
        let descriptor = format!("{prefix}{name}{suffix}.kd");
        let Some(metadata) = self.kernels.get(&descriptor) else {
            return Ok(None);
        };
        let attribute = self.symbol(&descriptor, HSA_SYMBOL_KIND_KERNEL)?;
        let mut private_bytes = attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE)?;
        // The runtime's own answer to this is wrong in version 5.2.
        if metadata.uses_dynamic_stack {
            private_bytes += u64::from(dynamic_stack_bytes()?);
        }
        let most = MAX_WAVE_SCRATCH_BYTES / u64::from(metadata.lanes.max(32));
        if private_bytes > most {
            return Err(Error::out_of_memory(format!(
                "kernel {name} needs {private_bytes} bytes of private memory for each work-item; the limit is {most}"
            )));
        }
        Ok(Some(Entry {
            object: attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?,
            local_bytes: attribute(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE)?,
            private_bytes: private_bytes as u32,
            is_foreign: self.is_foreign,
            metadata: metadata.clone(),
        }))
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
                &self.context.gpu.agent,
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
        if attribute(HSA_EXECUTABLE_SYMBOL_INFO_TYPE)? != u64::from(kind) {
            return Err(Error::not_found(name));
        }
        Ok(attribute)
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
