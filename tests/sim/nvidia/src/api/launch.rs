//! Launching a kernel.

use std::ffi::{c_uint, c_void};
use std::sync::atomic::Ordering;

use super::Handle;
use super::module::FUNCTIONS;
use super::stream::in_stream;
use crate::counters;
use crate::gpu::{MAX_BLOCK, MAX_GRID, MAX_STACK_BYTES, SHARED_BYTES};
use crate::ptx::{Grid, Kernel, Launch};
use crate::settings::SETTINGS;
use crate::status::{Result, Status};
use crate::stream::Stream;

const WIDEST_LOAD: usize = 16;

/// The start of a `CUlaunchConfig`. Its attributes are ignored, so no kernel starts early.
#[repr(C)]
struct Config {
    grid: Grid,
    shared_bytes: c_uint,
    stream: Handle,
}

/// A kernel with its grid and its arguments.
#[derive(Clone)]
pub struct Call {
    pub function: Handle,
    grid: Grid,
    shared_bytes: c_uint,
    parameters: Vec<u8>,
}

impl Call {
    /// # Safety
    ///
    /// `arguments` has one pointer for each parameter, to a value of its size.
    pub unsafe fn new(
        handle: Handle,
        grid: Grid,
        shared_bytes: c_uint,
        arguments: *const *const u8,
        extra: *const c_void,
    ) -> Result<Self> {
        if !extra.is_null() {
            stop!("arguments in one buffer are not simulated");
        }
        let function = FUNCTIONS.get(handle);
        if !fits(&function.kernel, grid, shared_bytes) {
            return Err(Status::INVALID_VALUE);
        }
        let mut parameters = Vec::new();
        let slots = &function.module.program.functions[function.kernel.entry].parameters;
        for (index, slot) in slots.iter().enumerate() {
            // SAFETY: the caller's promise.
            let value = unsafe { std::slice::from_raw_parts(*arguments.add(index), slot.size) };
            parameters.resize(slot.offset, 0);
            parameters.extend(value);
        }
        // LLVM may widen the last load to its alignment.
        parameters.resize(parameters.len().next_multiple_of(WIDEST_LOAD), 0);
        Ok(Self {
            function: handle,
            grid,
            shared_bytes,
            parameters,
        })
    }

    pub fn add_to(&self, stream: &Stream) -> Result {
        let (gpu, function) = (stream.gpu, FUNCTIONS.get(self.function));
        gpu.require_own("function", function.module.gpu);
        let stack_bytes = function.kernel.stack_bytes;
        if stack_bytes > gpu.stack_bytes.load(Ordering::Relaxed) {
            gpu.stall()?;
            (gpu.stack_bytes).fetch_max(stack_bytes, Ordering::Relaxed);
        }
        let launch = Launch::new(function, self.grid, self.shared_bytes, &self.parameters);
        counters::LAUNCHES.add(1);
        stream.add_task(move || launch.run());
        Ok(())
    }
}

fn fits(kernel: &Kernel, grid: Grid, shared_bytes: c_uint) -> bool {
    let is_within = |extent: [u32; 3], limit: [u32; 3]| {
        (0..3).all(|axis| (1..=limit[axis]).contains(&extent[axis]))
    };
    is_within(grid.blocks, MAX_GRID)
        && is_within(grid.threads, MAX_BLOCK)
        && grid.block_size() <= kernel.max_threads
        && kernel.shared_bytes + u64::from(shared_bytes) <= SHARED_BYTES
        && kernel.stack_bytes <= MAX_STACK_BYTES
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    function: Handle,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Status {
    in_stream("cuLaunchKernelEx", config.stream, |stream| {
        SETTINGS.launch_status.into_result()?;
        // SAFETY: the caller's promise.
        unsafe { Call::new(function, config.grid, config.shared_bytes, arguments, extra) }?
            .add_to(stream)
    })
}
