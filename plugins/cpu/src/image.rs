//! Loaded code: the compiler's objects, and other compilers' functions.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;

use gantry_sdk::abi::*;
use gantry_sdk::host::Object;
use gantry_sdk::{Error, Global, Image, KernelInfo, Result};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::job::Cost;

const PREFERRED_GROUP_SIZE: u32 = 1024;
/// Asks `dladdr1` for the symbol's ELF entry.
const RTLD_DL_SYMENT: c_int = 1;

pub(crate) enum Module {
    Object(Object),
    Shared(Library),
    Function(u64),
}

pub(crate) enum Kernel {
    Compiled {
        description: GantryObjectKernel,
        cost: Arc<Cost>,
    },
    /// A function that is called once for each launch.
    Foreign {
        address: u64,
        needs_own_thread: bool,
    },
}

impl Module {
    pub(crate) fn load(image: &Image<'_>) -> Result<Self> {
        let bytes = image.parts[0];
        match image.kind {
            GANTRY_IMAGE_X86_OBJECT => Object::load(bytes).map(Self::Object),
            GANTRY_IMAGE_HOST_FUNCTION => Ok(Self::Function(bytes.as_ptr() as u64)),
            _ => load_shared_object(bytes),
        }
    }

    pub(crate) fn kernel(&self, name: &str) -> Result<Kernel> {
        match self {
            Self::Object(object) => Ok(Kernel::Compiled {
                description: object.kernel(name)?,
                cost: Arc::default(),
            }),
            Self::Shared(_) => Ok(Kernel::Foreign {
                address: self
                    .symbol(name)
                    .ok_or_else(|| Error::not_found(name))?
                    .address,
                needs_own_thread: false,
            }),
            Self::Function(address) => Ok(Kernel::Foreign {
                address: *address,
                needs_own_thread: true,
            }),
        }
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<Global> {
        match self {
            Self::Object(object) => object.symbol(name),
            Self::Shared(library) => shared_symbol(library, name),
            Self::Function(_) => None,
        }
    }
}

impl Kernel {
    pub(crate) fn info(&self) -> KernelInfo {
        let mut info = KernelInfo::default();
        if let Self::Compiled { description, .. } = self {
            info.static_local_bytes = description.static_local_bytes;
            info.private_bytes = description.item_bytes;
            info.group_multiple = description.lanes;
            info.preferred_group_size = PREFERRED_GROUP_SIZE;
        }
        info
    }
}

fn load_shared_object(bytes: &[u8]) -> Result<Module> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"gantry-image".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(Error::failed(std::io::Error::last_os_error()));
    }
    // SAFETY: the descriptor is new, and ours alone.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes).map_err(Error::failed)?;
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    // SAFETY: the image is part of the program that asked for it to be run.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    let library = library.map_err(Error::failed)?;
    // The dynamic loader knows a library by its path, even after `dlclose`. If the descriptor were
    // closed, a later image could get its number and be taken for this one.
    std::mem::forget(file);
    Ok(Module::Shared(library))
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
