//! A cubin, and the driver's module for it.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::time::Duration;

use gantry_sdk::abi::*;
use gantry_sdk::release::{Activity, Urgency};
use gantry_sdk::{Error, Global, Image, Result, host, lock};

use super::{cubin, jit, ptx};
use crate::device::{CudaDevice, log_release};
use crate::driver::{Driver, Handle, Libraries, NOT_FOUND, Status};
use crate::other_users;

/// `CU_MODULE_LAZY_LOADING`. In the other mode, loading a library loads it on every GPU.
const LAZY_LOADING: c_int = 2;
/// How long a load that cannot be put off waits for a kernel that may be waiting for the host.
const LOAD_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Module {
    pub(super) device: &'static CudaDevice,
    pub(super) is_foreign: bool,
    pub(super) is_optional: bool,
    /// For each kernel that can be loaded later, a group size that it is sure to allow.
    pub(super) sure_group_sizes: HashMap<String, u32>,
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
        if image.is_optional
            && let Some(evidence) = other_users::evidence(device.context)
        {
            // Loading would wait for that user's kernels, which may be waiting for the host.
            return Err(Error::failed(format!(
                "the process has another user of CUDA: {evidence}"
            )));
        }
        let is_loaded_at_once = image.is_foreign || image.kind != GANTRY_IMAGE_PTX;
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
            sure_group_sizes: if is_loaded_at_once || image.is_optional {
                HashMap::new()
            } else {
                ptx::sure_group_sizes(&image.parts)
            },
            state: Mutex::new(State {
                cubin,
                module: None,
                library: None,
            }),
        };
        if is_loaded_at_once {
            // Only loading shows whether it suits the GPU, and its variables are needed at once.
            module.when_idle(|| module.load())?;
        }
        Ok(module)
    }

    /// Waits for the GPU to be idle, and makes calls that load code.
    pub(crate) fn when_idle<T>(&self, calls: impl Fn() -> Result<T>) -> Result<T> {
        if self.is_optional {
            let busy = || Error::busy("a kernel may be waiting for the host");
            // A script may open the driver, and `other_users` cannot see that.
            let calls = || {
                if self.device.context.has_work()? {
                    Err(busy())
                } else {
                    calls()
                }
            };
            return self.if_idle_within(Duration::ZERO, calls)?.ok_or_else(busy);
        }
        self.if_idle_within(LOAD_PATIENCE, calls)?.ok_or_else(|| {
            Error::failed(format!(
                "NVIDIA's driver loads code only on an idle GPU, and for {} s this one has run a \
                 kernel that may be waiting for the host; load the code before that kernel starts",
                LOAD_PATIENCE.as_secs()
            ))
        })
    }

    /// As [`Self::when_idle`]. `None` if, after `patience`, a kernel may be waiting for the host.
    pub(super) fn if_idle_within<T>(
        &self,
        patience: Duration,
        calls: impl Fn() -> Result<T>,
    ) -> Result<Option<T>> {
        let urgency = if self.is_optional {
            Urgency::High
        } else {
            Urgency::Needed
        };
        let persists = |activity, waited| activity == Activity::Busy || waited < patience;
        let attempt = || {
            self.device
                .idle()
                .run(urgency, persists, &calls)
                .transpose()
        };
        self.device.retry_after_frees(attempt)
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
