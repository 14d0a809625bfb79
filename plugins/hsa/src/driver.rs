//! Opening the HSA runtime, and the shapes that its calls share.

use std::ffi::{CStr, c_void};
use std::io::ErrorKind;

use gantry_sdk::{Error, Result};
use hsa_sys::*;

const LIBRARY: &str = "libhsa-runtime64.so.1";
const KERNEL_DRIVER: &str = "/dev/kfd";

pub(crate) struct Driver {
    pub(crate) hsa: Hsa,
}

/// The callback of the runtime's iterating calls.
pub(crate) type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

impl Driver {
    pub(crate) fn load() -> Result<Self> {
        check_kernel_driver()?;
        // SAFETY: the library of this name has the interface of the headers.
        let hsa = unsafe { Hsa::new(LIBRARY) }.map_err(|error| {
            Error::failed(format!(
                "AMD's HSA runtime ({LIBRARY}) cannot be loaded: {error}"
            ))
        })?;
        let driver = Self { hsa };
        // SAFETY: it takes no arguments.
        let started = driver.call(|hsa| unsafe { hsa.hsa_init() });
        // The runtime says "out of resources" whatever went wrong.
        started
            .map_err(|error| Error::failed(format!("AMD's HSA runtime cannot start: {error}")))?;
        Ok(driver)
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

    pub(crate) fn explain(&self, status: hsa_status_t) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the output is a valid place, and gets a static string or stays null.
        unsafe {
            self.hsa.hsa_status_string(status, &mut text);
            match text.is_null() {
                true => format!("HSA status {status:#x}"),
                false => CStr::from_ptr(text).to_string_lossy().into_owned(),
            }
        }
    }
}

/// Looking first names the cause, and spares other machines the loading of the runtime.
fn check_kernel_driver() -> Result<()> {
    let opened = std::fs::File::options()
        .read(true)
        .write(true)
        .open(KERNEL_DRIVER);
    opened.map(drop).map_err(|error| {
        Error::failed(match error.kind() {
            ErrorKind::NotFound => format!("there is no {KERNEL_DRIVER}: no AMD GPU, or no amdgpu driver"),
            ErrorKind::PermissionDenied => {
                format!("no permission to open {KERNEL_DRIVER}: join the group that owns it, usually render")
            }
            _ => format!("cannot open {KERNEL_DRIVER}: {error}"),
        })
    })
}
