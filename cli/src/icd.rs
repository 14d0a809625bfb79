//! Finds OpenCL drivers and opens one, as the ICD loader would.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, ensure};
use libloading::Library;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{
    CL_PLATFORM_NAME, CL_PLATFORM_NOT_FOUND_KHR, CL_SUCCESS, cl_int, cl_platform_id, cl_uint,
};

const DEFAULT_FOLDER: &str = "/etc/OpenCL/vendors";
const MAX_PLATFORMS: usize = 16;
/// The name of Gantry's own platform.
pub const GANTRY: &str = "Gantry";

type FindFunction = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
type ListPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;

/// The folder that the loader reads.
pub fn vendors_folder() -> PathBuf {
    let chosen = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].map(std::env::var_os);
    let mut folders = chosen.into_iter().flatten().map(PathBuf::from);
    let folder = folders.find(|folder| folder.is_dir());
    folder.unwrap_or_else(|| DEFAULT_FOLDER.into())
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|end| end == "icd"));
    files.sort();
    files
}

/// The library that an `.icd` file names.
pub fn library_in(file: &Path) -> anyhow::Result<String> {
    ensure!(file.is_file(), "it is no regular file");
    let text = std::fs::read_to_string(file)?;
    let library = text.lines().next().unwrap_or_default();
    ensure!(!library.is_empty(), "it names no library");
    Ok(library.to_owned())
}

/// A driver that this process has loaded for good.
pub struct Driver {
    /// With links resolved.
    pub library: PathBuf,
    pub platforms: Vec<Platform>,
    /// The error with which it declined to list them, unless that means that it has none.
    pub error: Option<cl_int>,
}

#[derive(Clone, Copy)]
pub struct Platform {
    pub handle: cl_platform_id,
    /// An older driver's table ends after the functions of its version of OpenCL.
    pub dispatch: *const cl_icd_dispatch,
}

impl Driver {
    /// Call it only in a process of its own, since a driver may crash or hang.
    pub fn open(name: &str) -> anyhow::Result<Self> {
        // SAFETY: every OpenCL program on this machine loads it too. It is never unloaded.
        let library = Box::leak(Box::new(unsafe { Library::new(name) }?));
        // SAFETY: the ICD extension fixes this symbol's type.
        let find = unsafe { library.get::<FindFunction>(b"clGetExtensionFunctionAddress\0") };
        let find = *find.context("it is no OpenCL driver")?;
        // SAFETY: as above.
        let list = unsafe { find(c"clIcdGetPlatformIDsKHR".as_ptr()) };
        let list = list.with_context(|| format!("{name} lacks clIcdGetPlatformIDsKHR"))?;

        let (mut handles, mut count) = ([null_mut(); MAX_PLATFORMS], 0);
        // SAFETY: both outputs are as large as the call is told.
        let status = unsafe { list(MAX_PLATFORMS as cl_uint, handles.as_mut_ptr(), &mut count) };
        let count = if status == CL_SUCCESS { count } else { 0 };
        let platform = |handle: cl_platform_id| {
            // SAFETY: the driver has just listed it, and every handle starts with its table.
            let dispatch = *unsafe { handle.cast::<*const cl_icd_dispatch>().as_ref() }?;
            (!dispatch.is_null()).then_some(Platform { handle, dispatch })
        };
        let listed = handles.into_iter().take(count as usize);
        let path = gantry_os::loaded_name(find as usize).unwrap_or_else(|| name.into());
        Ok(Self {
            library: path.canonicalize().unwrap_or(path),
            platforms: listed.filter_map(platform).collect(),
            error: (!matches!(status, CL_SUCCESS | CL_PLATFORM_NOT_FOUND_KHR)).then_some(status),
        })
    }
}

impl Platform {
    pub fn name(self) -> Option<String> {
        // SAFETY: every table has this entry, and `text` gives the room that it states.
        unsafe {
            let query = (*self.dispatch).clGetPlatformInfo?;
            text(|room, name| query(self.handle, CL_PLATFORM_NAME, room, name, null_mut()))
        }
    }
}

/// Calls `query` with the size and the address of room for a short string.
pub fn text(query: impl FnOnce(usize, *mut c_void) -> cl_int) -> Option<String> {
    let mut bytes = [0; 1024];
    query(bytes.len() - 1, bytes.as_mut_ptr().cast());
    let text = CStr::from_bytes_until_nul(&bytes).ok()?;
    Some(text.to_string_lossy().into_owned())
}
