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
use crate::status::Status;

const WIDEST_LOAD: usize = 16;

/// The start of a `CUlaunchConfig`. Its attributes are ignored, so no kernel starts early.
#[repr(C)]
struct Config {
    grid: Grid,
    shared_bytes: c_uint,
    stream: Handle,
}

impl Config {
    fn suits(&self, kernel: &Kernel) -> bool {
        let fits = |extent: [u32; 3], limit: [u32; 3]| {
            (0..3).all(|axis| (1..=limit[axis]).contains(&extent[axis]))
        };
        fits(self.grid.blocks, MAX_GRID)
            && fits(self.grid.threads, MAX_BLOCK)
            && self.grid.block_size() <= kernel.max_threads
            && kernel.shared_bytes + u64::from(self.shared_bytes) <= SHARED_BYTES
            && kernel.stack_bytes <= MAX_STACK_BYTES
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    function: Handle,
    arguments: *const *const u8,
    extra: *const c_void,
) -> Status {
    in_stream("cuLaunchKernelEx", config.stream, |stream| {
        let (gpu, function) = (stream.gpu, FUNCTIONS.get(function));
        gpu.require_own("function", function.module.gpu);
        if !extra.is_null() {
            stop!("arguments in one buffer are not simulated");
        }
        SETTINGS.launch_status.into_result()?;
        let kernel = &function.kernel;
        if !config.suits(kernel) {
            return Err(Status::INVALID_VALUE);
        }
        if kernel.stack_bytes > gpu.stack_bytes.load(Ordering::Relaxed) {
            gpu.stall()?;
            (gpu.stack_bytes).fetch_max(kernel.stack_bytes, Ordering::Relaxed);
        }

        let mut parameters = Vec::new();
        let slots = &function.module.program.functions[kernel.entry].parameters;
        for (index, slot) in slots.iter().enumerate() {
            // SAFETY: the caller gives one pointer for each parameter, to a value of its size.
            let value = unsafe { std::slice::from_raw_parts(*arguments.add(index), slot.size) };
            parameters.resize(slot.offset, 0);
            parameters.extend(value);
        }
        // LLVM may widen the last load to its alignment.
        parameters.resize(parameters.len().next_multiple_of(WIDEST_LOAD), 0);
        let launch = Launch::new(function, config.grid, config.shared_bytes, &parameters);
        counters::LAUNCHES.add(1);
        stream.add_task(move || launch.run());
        Ok(())
    })
}
