//! Listing devices, and their timers.

use opencl_sys::*;

use super::platform;
use crate::boundary::{Handle, Listing, Out, entry_point};
use crate::error::{Result, require};
use crate::objects::{Device, Platform};

#[entry_point(clGetDeviceIDs)]
fn get_ids(
    platform: Handle<Platform>,
    device_type: cl_device_type,
    devices: Listing<cl_device_id>,
) -> Result<()> {
    platform::check(&platform)?;
    devices.require_some_output()?;
    devices.require_room(1)?;
    // Programs read the count without looking at the status.
    devices.fill(std::iter::empty());
    let found = Platform::devices_of_type(device_type)?;
    devices.fill(found.iter().map(|device| device.handle()));
    Ok(())
}

#[entry_point(clRetainDevice)]
fn retain(device: Handle<Device>) -> Result<()> {
    match device.get()?.partition {
        Some(_) => device.retain(),
        None => Ok(()),
    }
}

#[entry_point(clReleaseDevice)]
fn release(device: Handle<Device>) -> Result<()> {
    match device.get()?.partition {
        Some(_) => device.release(),
        None => Ok(()),
    }
}

/// The core puts every device's times on the host's clock.
#[entry_point(clGetDeviceAndHostTimer)]
fn get_device_and_host_timer(
    device: Handle<Device>,
    device_timestamp: Out<cl_ulong>,
    host_timestamp: Out<cl_ulong>,
) -> Result<()> {
    device.get()?;
    require!(
        device_timestamp.is_wanted(),
        CL_INVALID_VALUE,
        "device_timestamp is NULL"
    );
    require!(
        host_timestamp.is_wanted(),
        CL_INVALID_VALUE,
        "host_timestamp is NULL"
    );
    let now = gantry_core::now_ns();
    device_timestamp.set(now);
    host_timestamp.set(now);
    Ok(())
}

#[entry_point(clGetHostTimer)]
fn get_host_timer(device: Handle<Device>, host_timestamp: Out<cl_ulong>) -> Result<()> {
    device.get()?;
    require!(
        host_timestamp.is_wanted(),
        CL_INVALID_VALUE,
        "host_timestamp is NULL"
    );
    host_timestamp.set(gantry_core::now_ns());
    Ok(())
}
