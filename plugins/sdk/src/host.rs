//! The host's services.

use std::ffi::c_void;
use std::fmt::Display;
use std::sync::OnceLock;

use gantry_abi::*;

use crate::types::c_text;
use crate::{Error, Global, Result};

pub(crate) static HOST: OnceLock<GantryHost> = OnceLock::new();

/// Writes a message, if the user asked for its level with `GANTRY_LOG`.
pub fn log(level: GantryLogLevel, message: impl Display) {
    if let Some(log) = HOST.get().and_then(|host| host.log) {
        // SAFETY: the string outlives the call.
        unsafe { log(level, c_text(&message.to_string()).as_ptr()) };
    }
}

pub(crate) fn set_error(cause: &str) {
    // An empty cause leaves the one that a failed service has already set.
    if !cause.is_empty()
        && let Some(set_error) = HOST.get().and_then(|host| host.set_error)
    {
        // SAFETY: the string outlives the call.
        unsafe { set_error(c_text(cause).as_ptr()) };
    }
}

/// What `make` gives, kept in the user's kernel cache. `key` holds everything that it depends on.
pub fn cached(key: &[u8], make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let raw = |bytes: &[u8]| GantryBytes {
        data: bytes.as_ptr(),
        size: bytes.len(),
    };
    let services = HOST
        .get()
        .and_then(|host| Some((host.cache_load?, host.cache_release?, host.cache_store?)));
    let Some((load, release, store)) = services else {
        return make();
    };
    // SAFETY: the slices outlive the calls, and what was found is copied before it is released.
    unsafe {
        let found = load(raw(key));
        if !found.data.is_null() {
            let value = std::slice::from_raw_parts(found.data, found.size).to_vec();
            release(found);
            return Ok(value);
        }
        let value = make()?;
        store(raw(key), raw(&value));
        Ok(value)
    }
}

/// Reports the loss of one device from outside a hook, on any thread.
#[derive(Clone, Copy, Debug)]
pub struct LossReporter {
    pub(crate) token: usize,
}

impl LossReporter {
    /// The device can no longer be trusted, and will not touch host memory again.
    pub fn report(self, cause: impl Display) {
        if let Some(device_lost) = HOST.get().and_then(|host| host.device_lost) {
            let cause = c_text(&cause.to_string());
            // SAFETY: the token is the host's own, and the string outlives the call.
            unsafe { device_lost(self.token as *const c_void, cause.as_ptr()) };
        }
    }

    /// The gate for the plugin's own threads, when they work on this device.
    pub fn work_gate(self) -> WorkGate {
        WorkGate { token: self.token }
    }
}

/// Keeps a plugin's own threads out of the driver once their device is lost, or the process exits.
#[derive(Clone, Copy, Debug)]
pub struct WorkGate {
    token: usize,
}

impl WorkGate {
    /// A gate for tests, which run without a host.
    #[cfg(test)]
    pub(crate) const ALWAYS_OPEN: Self = Self { token: 0 };

    /// Runs `work` unless the gate has closed, which is for good. Loss and exit wait for `work`, so
    /// it should be short.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        struct End(unsafe extern "C" fn(*const c_void), *const c_void);

        impl Drop for End {
            fn drop(&mut self) {
                // SAFETY: the token is the host's own, and `work_begin` has succeeded.
                unsafe { (self.0)(self.1) };
            }
        }

        let token = self.token as *const c_void;
        let Some((begin, end)) = HOST
            .get()
            .and_then(|host| host.work_begin.zip(host.work_end))
        else {
            return Some(work());
        };
        // SAFETY: the token is the host's own.
        if unsafe { begin(token) } != GANTRY_OK {
            return None;
        }
        let _end = End(end, token);
        Some(work())
    }
}

/// An x86-64 object that the host has mapped and relocated. Dropping it unmaps its code.
#[derive(Debug)]
pub struct Object {
    handle: usize,
}

impl Object {
    /// Loads an object for the host's processor. Return its error from the hook as it is: the host
    /// already holds the cause.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        let load = HOST.get().and_then(|host| host.object_load);
        let load = load.ok_or_else(|| Error::failed("the host has no object loader"))?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the bytes outlive the call, and the output is a valid place.
        if unsafe { load(bytes.as_ptr(), bytes.len(), &mut handle) } != GANTRY_OK {
            return Err(Error::failed(""));
        }
        let handle = handle as usize;
        Ok(Self { handle })
    }

    /// A function or variable that the object defines.
    pub fn symbol(&self, name: &str) -> Option<Global> {
        let (find, mut size) = (HOST.get()?.object_symbol?, 0);
        // SAFETY: the object is loaded, and the other arguments outlive the call.
        let address = unsafe { find(self.handle as _, c_text(name).as_ptr(), &mut size) } as u64;
        (address != 0).then_some(Global { address, size })
    }

    /// The description of a kernel. Its `entry` is valid while the object is.
    pub fn kernel(&self, name: &str) -> Result<GantryObjectKernel> {
        let symbol = self.symbol(&format!("__gantry_kernel_{name}"));
        let symbol = symbol.ok_or_else(|| Error::not_found(name))?;
        // SAFETY: the loader has checked that the symbol lies inside the object.
        let bytes =
            unsafe { std::slice::from_raw_parts(symbol.address as _, symbol.size as usize) };
        let description = read_description(bytes);
        description.ok_or_else(|| Error::failed(format!("the description of {name} is cut off")))
    }
}

/// Reads a description of any minor version, unless it is shorter than it says or has no entry.
fn read_description(bytes: &[u8]) -> Option<GantryObjectKernel> {
    let size = usize::from_ne_bytes(*bytes.first_chunk()?);
    if size > bytes.len() {
        return None;
    }
    let mut description = GantryObjectKernel::empty();
    let shared = size.min(size_of_val(&description));
    // SAFETY: both sides have that many bytes, and any bytes make a valid description.
    unsafe {
        bytes
            .as_ptr()
            .copy_to((&raw mut description).cast(), shared)
    };
    description.entry.is_some().then_some(description)
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(unload) = HOST.get().and_then(|host| host.object_unload) {
            // SAFETY: the handle came from `object_load`, and is given back once.
            unsafe { unload(self.handle as _) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::read_description;

    /// A description that claims `size` bytes, in `words` words that are all 7 apart from that.
    fn description(size: u64, words: usize) -> Vec<u8> {
        let words = std::iter::once(size).chain([7].repeat(words - 1));
        words.flat_map(u64::to_ne_bytes).collect()
    }

    #[test]
    fn fields_beyond_the_size_of_a_description_are_zero() {
        for words in [6, 7, 20] {
            let older = read_description(&description(48, words)).unwrap();
            assert_eq!((older.item_bytes, older.lanes), (7, 7));
            assert!(older.scalar_entry.is_none());
        }
        let newer = read_description(&description(160, 20)).unwrap();
        assert!(newer.scalar_entry.is_some());
    }

    #[test]
    fn a_description_that_is_cut_off_is_refused() {
        assert!(read_description(&description(56, 6)).is_none());
        assert!(read_description(&description(8, 7)).is_none());
        assert!(read_description(&[1, 2]).is_none());
    }
}
