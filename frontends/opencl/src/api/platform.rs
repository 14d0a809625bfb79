//! The platform.

use opencl_sys::*;

use super::version;
use crate::boundary::{Answered, Handle, Info, Listing, entry_point};
use crate::error::Result;
use crate::objects::{Device, Platform};

/// A null platform means this one, since the loader has already chosen it.
pub(super) fn check(platform: &Handle<Platform>) -> Result<()> {
    if !platform.is_null() {
        platform.get()?;
    }
    Ok(())
}

#[entry_point(clGetPlatformIDs)]
fn get_ids(platforms: Listing<cl_platform_id>) -> Result<()> {
    platforms.require_some_output()?;
    platforms.require_room(1)?;
    platforms.fill(std::iter::once(Platform::get().handle()));
    Ok(())
}

#[entry_point(clGetPlatformInfo)]
fn get_info(platform: Handle<Platform>, param_name: cl_uint, info: Info) -> Result<Answered> {
    check(&platform)?;
    match param_name {
        CL_PLATFORM_PROFILE => info.text("FULL_PROFILE"),
        CL_PLATFORM_VERSION => info.text(version::text(version::OPENCL)),
        CL_PLATFORM_NUMERIC_VERSION => info.value(version::number(version::OPENCL)),
        CL_PLATFORM_NAME => info.text("Gantry"),
        CL_PLATFORM_VENDOR => info.text("The Gantry project"),
        CL_PLATFORM_EXTENSIONS => info.text(Device::API_EXTENSIONS.join(" ")),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => {
            info.array(&version::of_extensions(&Device::API_EXTENSIONS))
        }
        CL_PLATFORM_HOST_TIMER_RESOLUTION => info.value::<cl_ulong>(1),
        CL_PLATFORM_ICD_SUFFIX_KHR => info.text("GANTRY"),
        _ => info.unknown(param_name),
    }
}

/// The compiler is another process, which ends by itself when idle.
#[entry_point(clUnloadPlatformCompiler)]
fn unload_platform_compiler(platform: Handle<Platform>) -> Result<()> {
    platform.get().map(drop)
}

#[entry_point(clUnloadCompiler)]
fn unload_compiler() -> Result<()> {
    Ok(())
}
