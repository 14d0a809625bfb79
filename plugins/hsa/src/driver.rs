//! Opening the HSA runtime, and the shapes that its calls share.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gantry_sdk::abi::GANTRY_LOG_WARNING;
use gantry_sdk::{Error, Result, host};
use hsa_sys::*;

use crate::kernel_driver::KernelDriver;
use crate::library;

pub(crate) struct Driver {
    pub(crate) hsa: Hsa,
    kernel_driver: KernelDriver,
    path: PathBuf,
    /// Why each better candidate could not be loaded.
    passed_over: Vec<String>,
}

/// The callback of the runtime's iterating calls.
pub(crate) type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

impl Driver {
    /// The library stays loaded even after a failure, since it may have started threads.
    pub(crate) fn load() -> Result<&'static Self> {
        let kernel_driver = KernelDriver::find()?;
        let mut passed_over = Vec::new();
        let hsa = open_library(&mut passed_over).ok_or_else(|| {
            let causes = passed_over.join(", and ");
            let advice = kernel_driver.advice();
            Error::failed(format!(
                "AMD's HSA runtime cannot be loaded: {causes}; {advice}"
            ))
        })?;
        let driver = Box::leak(Box::new(Self {
            path: path_of(&hsa),
            hsa,
            kernel_driver,
            passed_over,
        }));
        for cause in &driver.passed_over {
            host::log(
                GANTRY_LOG_WARNING,
                format_args!("passing over a runtime: {cause}"),
            );
        }
        // SAFETY: it takes no arguments.
        match unsafe { driver.hsa.hsa_init() } {
            HSA_STATUS_SUCCESS => Ok(driver),
            // The runtime says "out of resources" whatever went wrong.
            status => Err(driver.refusal(format_args!("cannot start (status {status:#x})"))),
        }
    }

    /// The runtime's version and its file. One that has not started tells no version.
    pub(crate) fn description(&self) -> String {
        let mut build: *const c_char = std::ptr::null();
        // SAFETY: the output is a valid place, and gets a static string or stays null.
        let build = unsafe {
            let place = (&raw mut build).cast();
            self.hsa
                .hsa_system_get_info(HSA_AMD_SYSTEM_INFO_BUILD_VERSION, place);
            (!build.is_null()).then(|| CStr::from_ptr(build).to_string_lossy())
        };
        let path = self.path.display();
        build.map_or(format!("ROCr at {path}"), |build| {
            let version = build.trim_matches('"').split("-local-build").next();
            format!("ROCr {} at {path}", version.unwrap_or_default())
        })
    }

    /// Why there is no device, and what to do about it.
    pub(crate) fn refusal(&self, what: impl Display) -> Error {
        let advice = self.kernel_driver.advice();
        let others = (self.passed_over.iter())
            .map(|cause| format!("another runtime cannot be loaded: {cause}; "));
        let others: String = others.collect();
        Error::failed(format!("{} {what}; {others}{advice}", self.description()))
    }

    pub(crate) fn call(&self, call: impl FnOnce(&Hsa) -> hsa_status_t) -> Result<()> {
        match call(&self.hsa) {
            HSA_STATUS_SUCCESS => Ok(()),
            status @ HSA_STATUS_ERROR_OUT_OF_RESOURCES => {
                Err(Error::out_of_memory(self.explain(status)))
            }
            status => Err(Error::failed(self.explain(status))),
        }
    }

    /// Makes a call that stores one result.
    pub(crate) fn get<T: Default>(
        &self,
        call: impl FnOnce(&Hsa, *mut T) -> hsa_status_t,
    ) -> Result<T> {
        let mut value = T::default();
        self.call(|hsa| call(hsa, &raw mut value)).map(|()| value)
    }

    /// Makes a call that stores a name, for which it gets 256 bytes.
    pub(crate) fn get_text(
        &self,
        call: impl FnOnce(&Hsa, *mut c_void) -> hsa_status_t,
    ) -> Result<String> {
        let mut text = [0u8; 256];
        self.call(|hsa| call(hsa, text.as_mut_ptr().cast()))?;
        let text = CStr::from_bytes_until_nul(&text).map_err(Error::failed)?;
        Ok(text.to_string_lossy().into_owned())
    }

    /// Makes a call that visits items, and returns them.
    pub(crate) fn collect<T>(
        &self,
        call: impl FnOnce(&Hsa, Visitor<T>, *mut c_void) -> hsa_status_t,
    ) -> Result<Vec<T>> {
        unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
            // SAFETY: `collect` passes its vector, which nothing else uses meanwhile.
            unsafe { (*items.cast::<Vec<T>>()).push(item) };
            HSA_STATUS_SUCCESS
        }
        self.get(|hsa, items: *mut Vec<T>| call(hsa, Some(push::<T>), items.cast()))
    }

    /// Lets these GPUs and the owner, and no others, reach the allocation that starts at `address`.
    pub(crate) fn allow_access(&self, gpus: &[hsa_agent_t], address: u64) -> Result<()> {
        let (count, no_flags) = (gpus.len() as u32, std::ptr::null());
        // SAFETY: the list has that many agents. The runtime looks the address up, and does not follow it.
        self.call(|hsa| unsafe {
            hsa.hsa_amd_agents_allow_access(count, gpus.as_ptr(), no_flags, address as _)
        })
    }

    pub(crate) fn pointer_info(&self, address: u64) -> Result<hsa_amd_pointer_info_t> {
        let mut info = hsa_amd_pointer_info_t {
            size: size_of::<hsa_amd_pointer_info_t>() as u32,
            ..Default::default()
        };
        let (no_count, no_agents) = (std::ptr::null_mut(), std::ptr::null_mut());
        // SAFETY: the output states its size. The runtime looks the address up, and does not follow it.
        self.call(|hsa| unsafe {
            hsa.hsa_amd_pointer_info(address as _, &mut info, None, no_count, no_agents)
        })?;
        Ok(info)
    }

    pub(crate) fn explain(&self, status: hsa_status_t) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the output is a valid place, and gets a static string or stays null.
        unsafe {
            self.hsa.hsa_status_string(status, &mut text);
            if text.is_null() {
                format!("HSA status {status:#x}")
            } else {
                CStr::from_ptr(text).to_string_lossy().into_owned()
            }
        }
    }
}

/// Adds a cause for each file that fails.
fn open_library(causes: &mut Vec<String>) -> Option<Hsa> {
    for candidate in library::candidates() {
        // SAFETY: the library of this name has the interface of the headers.
        match unsafe { Hsa::new(candidate) } {
            Ok(hsa) => return Some(hsa),
            Err(error) => causes.push(error.to_string()),
        }
        causes.dedup();
    }
    None
}

/// With its links resolved, since the file's own name holds the version.
fn path_of(hsa: &Hsa) -> PathBuf {
    // SAFETY: all zeros is a valid `Dl_info`. Its name stays null, or is a C string.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(hsa.hsa_init as *const c_void, &mut info);
        (!info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    };
    let path = name.map_or(Path::new(library::SONAME), |name| {
        Path::new(OsStr::from_bytes(name.to_bytes()))
    });
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
