//! Allocating, registering and freeing memory.

use std::ffi::c_uint;
use std::sync::atomic::Ordering;

use super::{Out, in_context};
use crate::counters::{self, Counter};
use crate::gpu::Gpu;
use crate::memory::{self, Kind};
use crate::settings::SETTINGS;
use crate::status::{Result, Status};

fn require_bytes(size: u64) -> Result {
    if size == 0 {
        Err(Status::INVALID_VALUE)
    } else {
        Ok(())
    }
}

fn free(gpu: &Gpu, kind: Kind, address: u64, counter: &Counter) -> Result {
    let found = memory::find(address).filter(|it| it.address == address && it.kind == kind);
    let Some(allocation) = found else {
        stop!("{address:#x} is not the start of such an allocation in this context")
    };
    allocation.retire();
    gpu.stall()?;
    allocation.remove();
    counter.add(1);
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Status {
    in_context("cuMemGetInfo", |gpu| {
        free.write(SETTINGS.memory_bytes - gpu.allocated_bytes.load(Ordering::Relaxed));
        total.write(SETTINGS.memory_bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, size: u64) -> Status {
    in_context("cuMemAlloc", |gpu| {
        require_bytes(size)?;
        address.write(memory::allocate_on(gpu, size)?.address);
        counters::ALLOCATIONS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocManaged(address: Out<u64>, size: u64, _flags: c_uint) -> Status {
    in_context("cuMemAllocManaged", |_| {
        require_bytes(size)?;
        address.write(memory::allocate_shared(Kind::Managed, size)?.address);
        counters::ALLOCATIONS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    in_context("cuMemFree", |gpu| {
        let is_managed = memory::find(address).is_some_and(|it| it.kind == Kind::Managed);
        let kind = if is_managed {
            Kind::Managed
        } else {
            Kind::Device(gpu)
        };
        free(gpu, kind, address, &counters::FREES)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(address: Out<u64>, size: u64, _flags: c_uint) -> Status {
    in_context("cuMemHostAlloc", |_| {
        require_bytes(size)?;
        address.write(memory::allocate_shared(Kind::Pinned, size)?.address);
        counters::PINNED_ALLOCATIONS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeHost(address: u64) -> Status {
    in_context("cuMemFreeHost", |gpu| {
        free(gpu, Kind::Pinned, address, &counters::PINNED_FREES)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemHostRegister_v2(address: u64, size: u64, _flags: c_uint) -> Status {
    in_context("cuMemHostRegister", |_| {
        SETTINGS.register_status.into_result()?;
        require_bytes(size)?;
        memory::register(address, size)?;
        counters::REGISTRATIONS.add(1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostUnregister(address: u64) -> Status {
    in_context("cuMemHostUnregister", |gpu| {
        free(gpu, Kind::Registered, address, &counters::UNREGISTRATIONS)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostGetDevicePointer_v2(device: Out<u64>, host: u64, _flags: c_uint) -> Status {
    in_context("cuMemHostGetDevicePointer", |_| {
        let pinned = memory::find(host).filter(|it| !matches!(it.kind, Kind::Device(_)));
        pinned.ok_or(Status::INVALID_VALUE)?;
        device.write(host);
        Ok(())
    })
}
