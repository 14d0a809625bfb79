//! Starting the driver, and describing its GPUs.

use std::ffi::{c_char, c_int, c_uint};

use super::{OWNER, Out, call};
use crate::counters;
use crate::gpu::{GPUS, Gpu, MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, SHARED_BYTES, WARP_SIZE};
use crate::settings::SETTINGS;
use crate::status::Status;

pub fn gpu_at(device: c_int) -> &'static Gpu {
    let found = GPUS.get(device as usize);
    found.unwrap_or_else(|| stop!("there is no GPU {device}"))
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: c_uint) -> Status {
    crate::ACTIVITY.set("cuInit");
    if SETTINGS.init_status != Status::SUCCESS {
        return SETTINGS.init_status;
    }
    if GPUS.is_empty() {
        return Status::NO_DEVICE;
    }
    if OWNER.set(std::process::id()).is_ok() && SETTINGS.reports_at_exit {
        // SAFETY: a preloaded library is never unloaded.
        unsafe { libc::atexit(counters::report) };
    }
    call("cuInit", || Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> Status {
    crate::ACTIVITY.set("cuDriverGetVersion");
    version.write(SETTINGS.driver_version);
    Status::SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: Status, text: Out<*const c_char>) -> Status {
    text.write(status.text().map_or(std::ptr::null(), |it| it.as_ptr()));
    status
        .text()
        .map_or(Status::INVALID_VALUE, |_| Status::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> Status {
    call("cuDeviceGetCount", || {
        count.write(GPUS.len() as c_int);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<c_int>, index: c_int) -> Status {
    call("cuDeviceGet", || {
        device.write(gpu_at(index).index as c_int);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, size: c_int, device: c_int) -> Status {
    call("cuDeviceGetName", || {
        let (format, index) = (c"Simulated NVIDIA GPU %zu", gpu_at(device).index);
        // SAFETY: the caller's promise, and the argument suits the format.
        unsafe { libc::snprintf(name, size as usize, format.as_ptr(), index) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    call("cuDeviceGetUuid", || {
        uuid.write(*b"simulated GPU #0")[15] += gpu_at(device).index as u8;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: c_int) -> Status {
    call("cuDeviceTotalMem", || {
        gpu_at(device);
        bytes.write(SETTINGS.memory_bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceCanAccessPeer(answer: Out<c_int>, device: c_int, peer: c_int) -> Status {
    call("cuDeviceCanAccessPeer", || {
        answer.write(gpu_at(device).can_reach(gpu_at(peer)).into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, which: c_int, device: c_int) -> Status {
    call("cuDeviceGetAttribute", || {
        value.write(attribute(gpu_at(device), which));
        Ok(())
    })
}

/// `which` is a `CUdevice_attribute`.
fn attribute(gpu: &Gpu, which: c_int) -> u32 {
    const BLOCK_THREADS: c_int = 1;
    const BLOCK_X: c_int = 2;
    const BLOCK_Z: c_int = 4;
    const GRID_X: c_int = 5;
    const GRID_Z: c_int = 7;
    const SHARED_MEMORY: c_int = 8;
    const WARP: c_int = 10;
    const BLOCK_REGISTERS: c_int = 12;
    const CLOCK_KHZ: c_int = 13;
    const COPIES_OVERLAP: c_int = 15;
    const MULTIPROCESSORS: c_int = 16;
    const TIME_LIMIT: c_int = 17;
    const INTEGRATED: c_int = 18;
    const MAPS_HOST_MEMORY: c_int = 19;
    const PCI_BUS: c_int = 33;
    const PCI_DEVICE: c_int = 34;
    const L2_BYTES: c_int = 38;
    const MAX_MULTIPROCESSOR_THREADS: c_int = 39;
    const COPY_ENGINES: c_int = 40;
    const UNIFIED_ADDRESSING: c_int = 41;
    const PCI_DOMAIN: c_int = 50;
    const MAJOR: c_int = 75;
    const MINOR: c_int = 76;
    const PAGEABLE_ACCESS: c_int = 88;
    const CONCURRENT_MANAGED_ACCESS: c_int = 89;
    const REGISTERED_KEEPS_ADDRESS: c_int = 91;
    const REGISTERS_HOST_MEMORY: c_int = 99;
    const STREAM_WRITES: c_int = 122;
    match which {
        BLOCK_THREADS => MAX_BLOCK_THREADS,
        BLOCK_X..=BLOCK_Z => MAX_BLOCK[(which - BLOCK_X) as usize],
        GRID_X..=GRID_Z => MAX_GRID[(which - GRID_X) as usize],
        SHARED_MEMORY => SHARED_BYTES as u32,
        WARP => WARP_SIZE,
        BLOCK_REGISTERS => 64 << 10,
        CLOCK_KHZ => 1_000_000,
        MULTIPROCESSORS => 2,
        TIME_LIMIT => SETTINGS.has_time_limit.into(),
        PCI_BUS => gpu.index as u32 + 1,
        L2_BYTES => 1 << 20,
        MAX_MULTIPROCESSOR_THREADS => 2048,
        MAJOR => SETTINGS.capability as u32 / 10,
        MINOR => SETTINGS.capability as u32 % 10,
        STREAM_WRITES => SETTINGS.has_stream_writes.into(),
        PAGEABLE_ACCESS => SETTINGS.reaches_host.into(),
        INTEGRATED | PCI_DEVICE | PCI_DOMAIN => 0,
        COPIES_OVERLAP | COPY_ENGINES => 1,
        MAPS_HOST_MEMORY | UNIFIED_ADDRESSING | CONCURRENT_MANAGED_ACCESS => 1,
        REGISTERED_KEEPS_ADDRESS | REGISTERS_HOST_MEMORY => 1,
        _ => stop!("attribute {which} is not simulated"),
    }
}
