//! Primary contexts, and each thread's stack of them.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_uint};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::atomic::Ordering;

use super::device::gpu_at;
use super::{Handle, Out, call, in_context};
use crate::gpu::{GPUS, Gpu, MAX_STACK_BYTES};
use crate::status::Status;

/// `CU_LIMIT_STACK_SIZE`, the only limit that is simulated.
const STACK_LIMIT: c_int = 0;

/// A context's handle is its GPU's index above this.
const FIRST_HANDLE: Handle = 0x100;

thread_local! {
    /// It is never dropped, because exit handlers still make calls.
    static STACK: RefCell<ManuallyDrop<Vec<&'static Gpu>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    static CAPTURE_MODE: Cell<c_int> = const { Cell::new(0) };
}

pub fn current() -> Option<&'static Gpu> {
    STACK.with_borrow(|stack| stack.last().copied())
}

fn handle_of(gpu: &Gpu) -> Handle {
    FIRST_HANDLE + gpu.index
}

fn gpu_of(context: Handle) -> &'static Gpu {
    let found = GPUS.get(context.wrapping_sub(FIRST_HANDLE));
    found.unwrap_or_else(|| stop!("{context:#x} is no context"))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> Status {
    call("cuDevicePrimaryCtxRetain", || {
        let gpu = gpu_at(device);
        gpu.is_retained.store(true, Ordering::Relaxed);
        context.write(handle_of(gpu));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(
    device: c_int,
    flags: Out<c_uint>,
    active: Out<c_int>,
) -> Status {
    call("cuDevicePrimaryCtxGetState", || {
        flags.write(0);
        active.write(gpu_at(device).is_retained.load(Ordering::Relaxed).into());
        Ok(())
    })
}

/// The mode has no effect, since no graph can be captured.
#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: &mut c_int) -> Status {
    call("cuThreadExchangeStreamCaptureMode", || {
        *mode = CAPTURE_MODE.replace(*mode);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    call("cuCtxGetCurrent", || {
        context.write(current().map_or(0, handle_of));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    call("cuCtxPushCurrent", || {
        STACK.with_borrow_mut(|stack| stack.push(gpu_of(context)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call("cuCtxSetCurrent", || {
        STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.push(gpu_of(context));
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Option<&mut MaybeUninit<Handle>>) -> Status {
    call("cuCtxPopCurrent", || {
        let Some(popped) = STACK.with_borrow_mut(|stack| stack.pop()) else {
            stop!("the thread has no current context")
        };
        if let Some(context) = context {
            context.write(handle_of(popped));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxEnablePeerAccess(peer: Handle, _flags: c_uint) -> Status {
    in_context("cuCtxEnablePeerAccess", |gpu| gpu.enable_peer(gpu_of(peer)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<u64>, limit: c_int) -> Status {
    in_context("cuCtxGetLimit", |gpu| {
        require_stack_limit(limit);
        value.write(gpu.stack_bytes.load(Ordering::Relaxed));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(limit: c_int, value: u64) -> Status {
    in_context("cuCtxSetLimit", |gpu| {
        require_stack_limit(limit);
        if value > MAX_STACK_BYTES {
            return Err(Status::INVALID_VALUE);
        }
        gpu.stall()?;
        gpu.stack_bytes.store(value, Ordering::Relaxed);
        Ok(())
    })
}

fn require_stack_limit(limit: c_int) {
    if limit != STACK_LIMIT {
        stop!("limit {limit} is not simulated");
    }
}
