//! Opens one OpenCL driver as the ICD loader would. This runs in a process of its own.

use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use libloading::Library;
use serde::{Deserialize, Serialize};

const CL_SUCCESS: i32 = 0;
const CL_PLATFORM_NAME: u32 = 0x0902;
const CL_PLATFORM_NOT_FOUND_KHR: i32 = -1001;
const MAX_PLATFORMS: usize = 16;

type FindFunction = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
type ListPlatforms = unsafe extern "C" fn(u32, *mut *const Platform, *mut u32) -> i32;
type PlatformInfo = unsafe extern "C" fn(*const Platform, u32, usize, *mut u8, *mut usize) -> i32;

#[repr(C)]
struct Platform {
    dispatch: *const Dispatch,
}

#[repr(C)]
struct Dispatch {
    _list_platforms: *const c_void,
    platform_info: Option<PlatformInfo>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Driver {
    /// With links resolved.
    pub library: PathBuf,
    pub platforms: Vec<String>,
    /// The error with which it declined to list them, unless that means that it has none.
    pub error: Option<i32>,
}

pub(super) fn main(library: &str) -> anyhow::Result<ExitCode> {
    let answer = open(library).map_err(|error| format!("{error:#}"));
    println!("\n{}", serde_json::to_string(&answer)?);
    Ok(ExitCode::SUCCESS)
}

fn open(name: &str) -> anyhow::Result<Driver> {
    // SAFETY: every OpenCL program on this machine loads it too. It is never unloaded.
    let library = Box::leak(Box::new(unsafe { Library::new(name) }?));
    // SAFETY: the ICD extension fixes this symbol's type.
    let find = unsafe { library.get::<FindFunction>(b"clGetExtensionFunctionAddress\0") };
    let find = *find.context("it is no OpenCL driver")?;
    // SAFETY: as above.
    let list = unsafe { find(c"clIcdGetPlatformIDsKHR".as_ptr()) };
    let list = list.with_context(|| format!("{name} lacks clIcdGetPlatformIDsKHR"))?;

    let (mut platforms, mut count) = ([std::ptr::null(); MAX_PLATFORMS], 0);
    // SAFETY: both outputs are as large as the call is told.
    let status = unsafe { list(MAX_PLATFORMS as u32, platforms.as_mut_ptr(), &mut count) };
    let count = if status == CL_SUCCESS { count } else { 0 };
    let path = gantry_os::loaded_name(find as usize).unwrap_or_else(|| name.into());
    let listed = platforms.into_iter().take(count as usize);
    Ok(Driver {
        library: path.canonicalize().unwrap_or(path),
        // SAFETY: the driver has just listed them.
        platforms: listed.filter_map(|at| unsafe { name_of(at) }).collect(),
        error: (!matches!(status, CL_SUCCESS | CL_PLATFORM_NOT_FOUND_KHR)).then_some(status),
    })
}

/// # Safety
///
/// `platform` is null or a driver's platform.
unsafe fn name_of(platform: *const Platform) -> Option<String> {
    let mut name = [0; 256];
    // SAFETY: every handle starts with its dispatch table, and the name has the room that is given.
    unsafe {
        let query = platform.as_ref()?.dispatch.as_ref()?.platform_info?;
        let (room, size) = (name.len() - 1, std::ptr::null_mut());
        query(platform, CL_PLATFORM_NAME, room, name.as_mut_ptr(), size);
    }
    let name = CStr::from_bytes_until_nul(&name).ok()?;
    Some(name.to_string_lossy().into_owned())
}
