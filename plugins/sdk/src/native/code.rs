//! Loaded code: the compiler's objects, and other compilers' functions.

use std::ffi::{c_int, c_void};

use crate::abi::*;
use crate::host::Object;
use crate::{Error, Global, Image, Result};
use libloading::os::unix::Library;

/// Asks `dladdr1` for the symbol's ELF entry.
const RTLD_DL_SYMENT: c_int = 1;

/// A loaded image of one of the three kinds that run on the host.
pub struct Code(Loaded);

enum Loaded {
    Object(Object),
    Shared(Library),
    Function(u64),
}

/// A kernel, valid while its [`Code`] is.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    /// From Gantry's compiler; run it with a [`GroupLaunch`](super::GroupLaunch).
    Compiled(GantryObjectKernel),
    /// From another compiler; run it with [`call_with_words`](super::call_with_words).
    Foreign {
        /// The function.
        address: u64,
        /// It must not run on one of the application's threads.
        needs_own_thread: bool,
    },
}

impl Code {
    /// Loads one of the compiler's objects, a shared object or a host function.
    pub fn load(image: &Image<'_>) -> Result<Self> {
        let bytes = image.parts[0];
        Ok(Self(match image.kind {
            super::OBJECT => Loaded::Object(Object::load(bytes)?),
            GANTRY_IMAGE_SHARED_OBJECT => Loaded::Shared(load_shared_object(bytes)?),
            GANTRY_IMAGE_HOST_FUNCTION => Loaded::Function(bytes.as_ptr() as u64),
            other => {
                return Err(Error::failed(format!(
                    "the host cannot run image kind {other}"
                )));
            }
        }))
    }

    /// Finds a kernel.
    pub fn function(&self, name: &str) -> Result<Function> {
        Ok(match &self.0 {
            Loaded::Object(object) => Function::Compiled(object.kernel(name)?),
            Loaded::Shared(_) => Function::Foreign {
                address: self.symbol(name)?.address,
                needs_own_thread: false,
            },
            Loaded::Function(address) => Function::Foreign {
                address: *address,
                needs_own_thread: true,
            },
        })
    }

    /// Finds a variable.
    pub fn symbol(&self, name: &str) -> Result<Global> {
        let found = match &self.0 {
            Loaded::Object(object) => object.symbol(name),
            Loaded::Shared(library) => shared_symbol(library, name),
            Loaded::Function(_) => None,
        };
        found.ok_or_else(|| Error::not_found(name))
    }
}

fn load_shared_object(bytes: &[u8]) -> Result<Library> {
    // SAFETY: the image is part of the program that asked for it to be run.
    let handle = unsafe { gantry_os::open_shared_object(bytes) }.map_err(Error::failed)?;
    // SAFETY: the handle is from `dlopen`, and ours alone.
    Ok(unsafe { Library::from_raw(handle.as_ptr()) })
}

fn shared_symbol(library: &Library, name: &str) -> Option<Global> {
    // SAFETY: the symbol is used only as an address, and `dladdr1` gives an entry or nothing.
    unsafe {
        let address = *library.get::<*mut c_void>(name.as_bytes()).ok()?;
        let (mut info, mut entry) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::dladdr1(address, &mut info, &mut entry, RTLD_DL_SYMENT);
        let entry = entry.cast::<libc::Elf64_Sym>().as_ref();
        Some(Global {
            address: address as u64,
            size: entry.map_or(0, |entry| entry.st_size),
        })
    }
}
