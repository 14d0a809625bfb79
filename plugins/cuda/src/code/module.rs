//! A cubin, and the driver's module for it.

use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;
use std::sync::Mutex;

use gantry_sdk::abi::*;
use gantry_sdk::release::{Activity, Urgency};
use gantry_sdk::{Error, Global, Image, Result, host, lock};

use super::{cubin, jit};
use crate::device::{CudaDevice, log_release};
use crate::driver::{Driver, Handle, Libraries, NOT_FOUND, Status};

/// `CU_MODULE_LAZY_LOADING`. In the other mode, loading a library loads it on every GPU.
const LAZY_LOADING: c_int = 2;

pub(crate) struct Module {
    pub(super) device: &'static CudaDevice,
    pub(super) is_foreign: bool,
    pub(super) is_optional: bool,
    state: Mutex<State>,
}

struct State {
    cubin: Vec<u8>,
    module: Option<Handle>,
    /// The same code, not loaded on any GPU. It describes kernels while the GPU is busy.
    library: Option<Handle>,
}

impl Module {
    pub(crate) fn new(device: &'static CudaDevice, image: &Image<'_>) -> Result<Self> {
        let cubin = if image.kind == GANTRY_IMAGE_PTX {
            let key = [&[device.identity.as_bytes()], &image.parts[..]]
                .concat()
                .join(&0);
            host::cached(&key, || jit::compile(device.context, &image.parts))?
        } else {
            cubin::check_whole(image.parts[0])?;
            // Copied, because the driver needs it aligned.
            image.parts[0].to_vec()
        };
        let module = Self {
            device,
            is_foreign: image.is_foreign,
            is_optional: image.is_optional,
            state: Mutex::new(State {
                cubin,
                module: None,
                library: None,
            }),
        };
        if image.is_foreign || image.kind != GANTRY_IMAGE_PTX {
            // Only loading shows whether it suits the GPU, and its variables are needed at once.
            module.when_idle(|| module.load())?;
        }
        Ok(module)
    }

    /// Waits for the GPU to be idle, and makes calls that load code. An optional module does not wait
    /// for a kernel that may be waiting for the host.
    pub(crate) fn when_idle<T>(&self, calls: impl Fn() -> Result<T>) -> Result<T> {
        let urgency = if self.is_optional {
            Urgency::High
        } else {
            Urgency::Needed
        };
        let persists = |activity, _| activity == Activity::Busy || !self.is_optional;
        let busy = || Error::busy("a kernel may be waiting for the host");
        let make_calls = || {
            // The gate knows only the plugin's own streams.
            if self.is_optional && self.device.context.has_work()? {
                return Err(busy());
            }
            calls()
        };
        self.device.retry_after_frees(|| {
            let outcome = self.device.idle().run(urgency, persists, make_calls);
            outcome.ok_or_else(busy)?
        })
    }

    /// The driver's module. The GPU must be idle.
    fn load(&self) -> Result<Handle> {
        let mut state = lock(&self.state);
        if let Some(module) = state.module {
            return Ok(module);
        }
        let (mut module, cubin) = (Handle::default(), state.cubin.as_ptr());
        // SAFETY: the image outlives the call, and the output is a valid place.
        (self.device.context).call(|cuda| unsafe { (cuda.module_load)(&mut module, cubin) })?;
        Ok(*state.module.insert(module))
    }

    /// Loads a function. The GPU must be idle.
    pub(super) fn function(&self, symbol: &str) -> Result<Handle> {
        let (module, mut function) = (self.load()?, Handle::default());
        // SAFETY: the module is loaded, and the output is a valid place.
        self.find(symbol, |cuda, name| unsafe {
            (cuda.module_function)(&mut function, module, name.as_ptr())
        })?;
        Ok(function)
    }

    /// Finds a variable. The GPU must be idle.
    pub(crate) fn global(&self, symbol: &str) -> Result<Global> {
        let (module, mut address, mut size) = (self.load()?, 0, 0);
        // SAFETY: the module is loaded, and the outputs are valid places.
        self.find(symbol, |cuda, name| unsafe {
            (cuda.module_global)(&mut address, &mut size, module, name.as_ptr())
        })?;
        Ok(Global { address, size })
    }

    /// The driver's calls for [`Self::library_kernel`], if it has them and they load nothing.
    pub(super) fn lazy_libraries(&self) -> Option<&'static Libraries> {
        let (libraries, mut mode) = (self.device.context.driver.libraries.as_ref()?, 0);
        // SAFETY: the output is a valid place.
        unsafe { (libraries.loading_mode)(&mut mode) };
        (mode == LAZY_LOADING).then_some(libraries)
    }

    /// A handle for asking about a kernel that is not loaded. This does not wait for the GPU.
    pub(super) fn library_kernel(&self, calls: &Libraries, symbol: &str) -> Result<Handle> {
        let mut state = lock(&self.state);
        let mut library = state.library.unwrap_or_default();
        if state.library.is_none() {
            let cubin = state.cubin.as_ptr();
            // SAFETY: the driver copies the image, and the output is a valid place.
            self.device.context.call(|_| unsafe {
                let (no_options, no_values) = (null_mut(), null_mut());
                (calls.load)(
                    &mut library,
                    cubin,
                    no_options,
                    no_values,
                    0,
                    no_options,
                    no_values,
                    0,
                )
            })?;
            state.library = Some(library);
        }
        let mut kernel = Handle::default();
        // SAFETY: the library is loaded, and the output is a valid place.
        self.find(symbol, |_, name| unsafe {
            (calls.kernel)(&mut kernel, library, name.as_ptr())
        })?;
        Ok(kernel)
    }

    fn find(&self, symbol: &str, lookup: impl FnOnce(&Driver, &CStr) -> Status) -> Result<()> {
        let (context, name) = (
            self.device.context,
            CString::new(symbol).map_err(Error::failed)?,
        );
        match context.status_of(|cuda| lookup(cuda, &name)) {
            NOT_FOUND => Err(Error::not_found(symbol)),
            status => context.driver.check(status),
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let (context, state) = (self.device.context, lock(&self.state));
        if let Some(module) = state.module {
            // SAFETY: the module is ours, and none of its kernels is running.
            let unload = move |cuda: &Driver| unsafe { (cuda.module_unload)(module) };
            (self.device.release).defer(0, move || log_release(context.call(unload)));
        }
        if let Some((library, calls)) = state.library.zip(context.driver.libraries.as_ref()) {
            // SAFETY: the library is ours, and nothing has been launched from it.
            let unload = move |_: &Driver| unsafe { (calls.unload)(library) };
            (self.device.release).defer(0, move || log_release(context.call(unload)));
        }
    }
}
