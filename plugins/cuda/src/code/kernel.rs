//! Kernels, which may be described before they are loaded.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use gantry_sdk::release::{Activity, Urgency};
use gantry_sdk::{KernelInfo, Result, lock};

use super::Module;
use crate::driver::{Handle, Status};

const PREFERRED_GROUP_SIZE: u32 = 256;
/// How long a kernel's true limits are waited for, beside a kernel that may be waiting for the host.
const DESCRIPTION_PATIENCE: Duration = Duration::from_secs(1);

/// Values of `CUfunction_attribute`.
enum Attribute {
    MaxThreads = 0,
    SharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
}

pub(crate) struct Kernel {
    module: Arc<Module>,
    name: String,
    /// What each of its threads needs, as far as that was known before it was loaded.
    pub(crate) stack_bytes: u64,
    function: OnceLock<Function>,
}

/// A kernel that is loaded on the GPU.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) handle: Handle,
    /// What each of its threads needs.
    pub(crate) stack_bytes: u64,
    pub(crate) is_foreign: bool,
    /// Its code waits for the kernel before it, so the driver need not.
    pub(crate) may_start_early: bool,
}

/// The kernels of one GPU that have been found and are not loaded.
#[derive(Default)]
pub(crate) struct Loader {
    unloaded: Mutex<Vec<Weak<Kernel>>>,
    /// It changes only under the lock.
    has_unloaded: AtomicBool,
}

impl Kernel {
    pub(crate) fn find(module: &Arc<Module>, name: &str) -> Result<(Arc<Self>, KernelInfo)> {
        let (device, context) = (module.device, module.device.context);
        let (symbol, load) = (symbol(module, name), || load(module, name));
        let described = |function: Function| {
            // SAFETY: the function is loaded, and the output is a valid place.
            let info = describe(module, |value, which| unsafe {
                (context.driver.function_attribute)(value, which, function.handle)
            });
            info.map(|info| (OnceLock::from(function), info))
        };
        let (function, info) = match (
            module.sure_group_sizes.get(&symbol),
            module.lazy_libraries(),
        ) {
            (None, _) => described(module.when_idle(load)?)?,
            (Some(_), Some(calls)) => match device.idle().try_run(Urgency::Low, load) {
                Ok(Ok(function)) => described(function)?,
                _ => {
                    let handle = module.library_kernel(calls, &symbol)?;
                    // SAFETY: the library is loaded, and the output is a valid place.
                    let info = describe(module, |value, which| unsafe {
                        (calls.attribute)(value, which, handle, context.device)
                    })?;
                    (OnceLock::new(), info)
                }
            },
            (Some(&sure_size), None) => match module.if_idle_within(DESCRIPTION_PATIENCE, load)? {
                Some(function) => described(function)?,
                None => {
                    let mut info = KernelInfo::default();
                    info.max_group_size = sure_size;
                    (OnceLock::new(), info)
                }
            },
        };
        let kernel = Arc::new(Self {
            module: Arc::clone(module),
            name: name.to_owned(),
            stack_bytes: info.private_bytes,
            function,
        });
        if kernel.function().is_none() {
            device.loader.add(&kernel);
        }
        Ok((kernel, info))
    }

    /// The loaded kernel, once [`Self::prepare`] has succeeded.
    pub(crate) fn function(&self) -> Option<Function> {
        self.function.get().copied()
    }

    /// Does the loading that has to come before a launch. Returns false if the GPU must drain first.
    ///
    /// A launch that may wait could be waiting for any kernel that has been found, and none could be
    /// loaded while it runs. So all are loaded before it.
    pub(crate) fn prepare(&self, may_wait: bool) -> Result<bool> {
        let (device, is_loaded) = (self.module.device, self.function.get().is_some());
        if is_loaded && !(may_wait && device.loader.has_unloaded.load(Ordering::Relaxed)) {
            return Ok(true);
        }
        let urgency = if is_loaded {
            Urgency::High
        } else {
            Urgency::Needed
        };
        device.retry_after_frees(|| {
            let load_all = || {
                device.loader.load_all();
                self.load()
            };
            match device.idle().try_run(urgency, load_all) {
                Ok(loaded) => loaded.map(|()| true),
                Err(activity) => Ok(is_loaded && activity == Activity::MayWait),
            }
        })
    }

    fn load(&self) -> Result<()> {
        if self.function.get().is_none() {
            let _ = self.function.set(load(&self.module, &self.name)?);
        }
        Ok(())
    }
}

impl Loader {
    fn add(&self, kernel: &Arc<Kernel>) {
        let mut unloaded = lock(&self.unloaded);
        if unloaded.len() == unloaded.capacity() {
            unloaded.retain(|kernel| kernel.strong_count() > 0);
        }
        unloaded.push(Arc::downgrade(kernel));
        self.has_unloaded.store(true, Ordering::Relaxed);
    }

    /// The GPU must be idle.
    fn load_all(&self) {
        let mut unloaded = lock(&self.unloaded);
        self.has_unloaded.store(false, Ordering::Relaxed);
        let kernels = std::mem::take(&mut *unloaded);
        drop(unloaded);
        for kernel in kernels.iter().filter_map(Weak::upgrade) {
            // Its own launch tries again, and reports the failure.
            let _ = kernel.load();
        }
    }
}

fn symbol(module: &Module, name: &str) -> String {
    if module.is_foreign {
        name.to_owned()
    } else {
        format!("gantry_kernel_{name}")
    }
}

/// The GPU must be idle.
fn load(module: &Module, name: &str) -> Result<Function> {
    let (handle, mut stack_bytes) = (module.function(&symbol(module, name))?, 0);
    // SAFETY: the function is loaded, and the output is a valid place.
    module.device.context.call(|cuda| unsafe {
        (cuda.function_attribute)(&mut stack_bytes, Attribute::LocalBytes as c_int, handle)
    })?;
    if !module.is_optional {
        module.device.stack.expect(stack_bytes as u64);
    }
    Ok(Function {
        handle,
        stack_bytes: stack_bytes as u64,
        is_foreign: module.is_foreign,
        may_start_early: module.global(&format!("gantry_waits_{name}")).is_ok(),
    })
}

fn describe(module: &Module, ask: impl Fn(&mut c_int, c_int) -> Status) -> Result<KernelInfo> {
    let attribute = |which: Attribute| -> Result<u32> {
        let mut value = 0;
        (module.device.context).call(|_| ask(&mut value, which as c_int))?;
        Ok(value as u32)
    };
    let mut info = KernelInfo::default();
    info.max_group_size = attribute(Attribute::MaxThreads)?;
    info.static_local_bytes = attribute(Attribute::SharedBytes)?.into();
    info.private_bytes = attribute(Attribute::LocalBytes)?.into();
    info.registers = attribute(Attribute::Registers)?;
    info.preferred_group_size = PREFERRED_GROUP_SIZE;
    Ok(info)
}
