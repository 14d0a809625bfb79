//! Modules and kernels. The driver compiles SPIR-V, and the kernel cache keeps what it has made.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Mutex;

use gantry_sdk::abi::GANTRY_MEMORY_ALIGNMENT;
use gantry_sdk::{Error, Image, KernelInfo, Result, host, lock};

use crate::api::*;
use crate::context::Context;
use crate::driver::{self, call, create};
use crate::spirv;

/// Buffers are then reached by 64-bit addresses, whatever their size.
const LARGE_BUFFERS: &str = "-ze-opt-greater-than-4GB-buffer-required";
/// The one option of an image that is passed on. Gantry's SPIR-V always needs optimising.
const EXACT_DIVISION: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

pub(crate) struct Module {
    context: Context,
    handle: Handle,
    kernels: Mutex<Vec<Handle>>,
    /// For a work-item of each entry.
    private_bytes: HashMap<String, u64>,
}

pub(crate) struct Kernel {
    /// The driver keeps a launch's arguments in the kernel until they are appended to a list.
    /// An error says why the kernel cannot be launched.
    handle: Result<Mutex<Handle>>,
}

impl Kernel {
    pub(crate) fn handle(&self) -> Result<&Mutex<Handle>> {
        self.handle.as_ref().map_err(Error::clone)
    }
}

impl Module {
    pub(crate) fn load(context: Context, image: &Image<'_>) -> Result<Self> {
        if image.is_foreign {
            return Err(Error::failed(
                "an Intel GPU runs only what Gantry's compiler made",
            ));
        }
        let spirv = image.parts[0];
        let private_bytes = spirv::private_bytes(spirv)
            .ok_or_else(|| Error::failed("the image is no whole SPIR-V module"))?;
        let mut options = LARGE_BUFFERS.to_owned();
        if image.options.contains(EXACT_DIVISION) {
            options = format!("{options} {EXACT_DIVISION}");
        }
        let (version, model) = (context.gpu.driver_version, context.gpu.properties.device_id);
        let uuid = context.gpu.properties.uuid;
        let key = format!("levelzero {version} {model} {uuid:?} {options}\0");

        let create = |format, bytes: &[u8]| Self::create(context, image, format, bytes, &options);
        let compile = || create(MODULE_FORMAT_IL_SPIRV, spirv);
        let mut compiled = None;
        let binary = host::cached(&[key.as_bytes(), spirv].concat(), || {
            native_binary(context, *compiled.insert(compile()?))
        });
        let handle = match compiled {
            Some(handle) => handle,
            None => create(MODULE_FORMAT_NATIVE, &binary?).or_else(|_| compile())?,
        };
        Ok(Self {
            context,
            handle,
            kernels: Mutex::default(),
            private_bytes,
        })
    }

    fn create(
        context: Context,
        image: &Image<'_>,
        format: u32,
        bytes: &[u8],
        options: &str,
    ) -> Result<Handle> {
        let options = CString::new(options).map_err(Error::failed)?;
        let description = ModuleDescription {
            format,
            size: bytes.len(),
            bytes: bytes.as_ptr(),
            options: options.as_ptr(),
            ..Default::default()
        };
        let (loader, device) = (context.loader, context.gpu.device);
        let (mut handle, mut log) = (Handle::NONE, Handle::NONE);
        // SAFETY: the pointers outlive the calls, and the log is destroyed after its last use.
        unsafe {
            let outcome = call!(
                loader.module_create,
                context.handle,
                device,
                &description,
                &mut handle,
                &mut log
            );
            if !log.is_none() {
                let text = read_bytes(|size, text| call!(loader.log_text, log, size, text));
                call!(loader.log_destroy, log)?;
                // After a success it holds only remarks on code that the user has not written.
                if outcome.is_err() && format == MODULE_FORMAT_IL_SPIRV {
                    image.log(&driver::text(&text?));
                }
            }
            outcome?;
        }
        Ok(handle)
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<(Kernel, KernelInfo)> {
        let entry = format!("gantry_kernel_{name}");
        let &bytes = (self.private_bytes.get(&entry)).ok_or_else(|| Error::not_found(name))?;
        // The driver allocates it for all threads now, and older ones abort if they cannot.
        let limit = self.context.gpu.max_private_bytes();
        if bytes > limit {
            let handle = Err(Error::out_of_memory(format!(
                "each work-item needs {bytes} bytes of private memory, and the GPU has {limit}"
            )));
            return Ok((Kernel { handle }, KernelInfo::default()));
        }
        let entry = CString::new(entry).map_err(Error::failed)?;
        let description = KernelDescription {
            name: entry.as_ptr(),
            ..Default::default()
        };
        let (loader, mut handle) = (self.context.loader, Handle::NONE);
        // SAFETY: the module is alive, and the pointers outlive the calls.
        let properties = unsafe {
            call!(loader.kernel_create, self.handle, &description, &mut handle)?;
            lock(&self.kernels).push(handle);
            // The driver sees no pointer of the argument block, so it must keep all memory in reach.
            let all = KERNEL_INDIRECT_ACCESS_FLAG_HOST | KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
            call!(loader.set_indirect_access, handle, all)?;
            loader.kernel_properties.query(handle)?
        };
        let (mut info, lanes) = (KernelInfo::default(), properties.max_sub_group_size.max(1));
        info.static_local_bytes =
            u64::from(properties.local_bytes).next_multiple_of(GANTRY_MEMORY_ALIGNMENT);
        // The driver counts both for a hardware thread.
        info.private_bytes = (u64::from(properties.private_bytes)
            + u64::from(properties.spill_bytes))
            / u64::from(lanes);
        info.max_group_size = properties.max_sub_group_count * lanes;
        info.group_multiple = lanes;
        let handle = Ok(Mutex::new(handle));
        Ok((Kernel { handle }, info))
    }

    /// This may wait for all launches so far, as freeing memory does.
    ///
    /// # Safety
    ///
    /// None of its kernels is used any more.
    pub(crate) unsafe fn destroy(self) -> Result<()> {
        let loader = self.context.loader;
        // SAFETY: the caller's promise.
        unsafe {
            for &kernel in lock(&self.kernels).iter() {
                call!(loader.kernel_destroy, kernel)?;
            }
            call!(loader.module_destroy, self.handle)
        }
    }
}

fn native_binary(context: Context, module: Handle) -> Result<Vec<u8>> {
    // SAFETY: the module is alive, and `read_bytes` gives valid outputs.
    read_bytes(|size, bytes| unsafe { call!(context.loader.module_binary, module, size, bytes) })
}

/// Calls `ask` for the size, and then with room for that many bytes.
fn read_bytes(ask: impl Fn(*mut usize, *mut u8) -> Result<()>) -> Result<Vec<u8>> {
    let size = create(|size| ask(size, null_mut()))?;
    let mut bytes = vec![0; size];
    ask(&mut { size }, bytes.as_mut_ptr())?;
    Ok(bytes)
}
