//! gcc's nvptx images, and its rules for launching them.

use std::ffi::{CStr, c_char, c_int, c_uint};

use gantry_core::abi::{GANTRY_IMAGE_PTX, GantryImageKind};
use gantry_core::{Arguments, Grid, Image, Kernel, Launch, Module, Result};

use crate::failure::refusal;
use crate::indirect;
use crate::offload_target::{
    Destructors, Function, LoadedImage, OffloadTarget, Prepared, RegisteredImage, Teams,
    optional_kernel, settings_pair,
};
use crate::target::Target;

const IMAGE_VERSION: c_uint = 1;
/// From GCC 15 on, an image with global objects has kernels that make and destroy them.
const CONSTRUCTORS: &str = "__do_global_ctors__entry";
const DESTRUCTORS: &str = "__do_global_dtors__entry";
/// An OpenMP thread is a whole warp, with a stack in global memory.
const WARP: u32 = 32;
const DEFAULT_THREADS: u32 = 8;
const STACK_BYTES: u64 = 128 << 10;
const REGISTERS_PER_UNIT: u32 = 64 << 10;
const THREADS_PER_UNIT: u32 = 2048;
/// Each worker of a wide vector needs one of a block's 16 barriers, and the block needs one.
const MAX_WIDE_WORKERS: u32 = 15;

#[repr(C)]
struct RawImage {
    objects: *const RawObject,
    object_count: c_uint,
    variables: *const *const c_char,
    variable_count: c_uint,
    functions: *const RawFunction,
    function_count: c_uint,
    /// Padding before GCC 14.
    indirect_count: c_uint,
}

#[repr(C)]
struct RawObject {
    text: *const c_char,
    size: usize,
}

#[repr(C)]
struct RawFunction {
    name: *const c_char,
    shape: [u16; 3],
}

pub(crate) struct Nvptx;

impl OffloadTarget for Nvptx {
    fn name(&self) -> &'static CStr {
        c"nvptx"
    }

    fn device_type(&self) -> c_int {
        5
    }

    fn image_kind(&self) -> GantryImageKind {
        GANTRY_IMAGE_PTX
    }

    fn image_mark(&self) -> Option<&'static [u8]> {
        Some(b"// BEGIN PREAMBLE")
    }

    unsafe fn load(&self, target: &Target, image: RegisteredImage) -> Result<LoadedImage> {
        let image_version = image.format_version();
        if image_version != IMAGE_VERSION {
            return Err(refusal(format_args!(
                "the nvptx image has version {image_version}, and Gantry reads version {IMAGE_VERSION}"
            )));
        }
        // SAFETY: the caller's promise; each array has its count, and each string ends in NUL.
        unsafe {
            let raw = &*image.data.cast::<RawImage>();
            let text = |name: *const c_char| CStr::from_ptr(name).to_string_lossy();
            let objects = (0..raw.object_count as usize).map(|index| &*raw.objects.add(index));
            let parts = objects.map(|object| CStr::from_ptr(object.text).to_bytes());
            let parts: Vec<&[u8]> = parts.collect();
            let module = Module::load(target.device, &Image::foreign(GANTRY_IMAGE_PTX, parts))?;

            let mut functions = Vec::new();
            for function in (0..raw.function_count as usize).map(|index| &*raw.functions.add(index))
            {
                functions.push(Function {
                    kernel: module.kernel(&text(function.name))?,
                    shape: function.shape.map(u32::from),
                });
            }
            let mut table: Vec<_> = functions.iter().map(Function::pair).collect();
            for name in
                (0..raw.variable_count as usize).map(|index| text(*raw.variables.add(index)))
            {
                let missing = || refusal(format_args!("the image has no variable {name}"));
                let global = module.global(&name)?.ok_or_else(missing)?;
                table.push([global.address, global.address + global.size]);
            }
            table.push(settings_pair(&module)?);
            let tick = || 1e-6 / f64::from(target.device.info().clock_mhz);
            let tick = gantry_core::with_default_float_mode(tick);
            module.set_global("__nvptx_clocktick", &tick.to_ne_bytes())?;
            let on_host = image.indirect_functions(raw.indirect_count);
            let indirect = indirect::connect(&module, "$offload_ind_func_table", on_host)?;
            if let Some(constructors) = single_thread(&module, CONSTRUCTORS)? {
                constructors(target)?;
            }
            let destructors = single_thread(&module, DESTRUCTORS)?;
            let _owner = Box::new((functions, indirect, module));
            Ok(LoadedImage {
                table,
                destructors,
                _owner,
            })
        }
    }

    unsafe fn openmp(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        asked: Teams,
    ) -> Result<Prepared> {
        // SAFETY: the caller's promise.
        let kernel = &unsafe { &*(function as *const Function) }.kernel;
        let threads = if asked.threads == 0 {
            DEFAULT_THREADS
        } else {
            asked.threads
        };
        let threads = threads.min(kernel.limits().max_group_size / WARP);
        // Every team needs stacks, so there are no more than can run at once.
        let resident = resident_groups(kernel, threads * WARP);
        let teams = if asked.teams == 0 {
            resident
        } else {
            asked.teams.min(resident)
        };
        let stacks = target.take_scratch(u64::from(teams * threads) * STACK_BYTES)?;
        let arguments = Arguments::from_words(&[variables, stacks.address(), STACK_BYTES]);
        Ok(Prepared {
            launch: Launch::new(kernel.clone(), grid(teams, [WARP, threads]), arguments),
            scratch: Some(stacks),
            listener: None,
        })
    }

    unsafe fn openacc(
        &self,
        _target: &Target,
        function: u64,
        variables: u64,
        asked: [u32; 3],
    ) -> Result<Prepared> {
        // SAFETY: the caller's promise.
        let function = unsafe { &*(function as *const Function) };
        let (kernel, [gangs, workers, vector]) = (&function.kernel, function.shape_for(asked));
        let vector = if vector == 0 { WARP } else { vector };
        let barrier_limit = if vector > WARP {
            MAX_WIDE_WORKERS
        } else {
            u32::MAX
        };
        let most = (kernel.limits().max_group_size / vector).clamp(1, barrier_limit);
        if workers > most {
            let name = kernel.name();
            return Err(refusal(format_args!(
                "{name} can have {most} workers of vector length {vector}, not {workers}"
            )));
        }
        let workers = if workers == 0 { most } else { workers };
        let gangs = if gangs == 0 {
            resident_groups(kernel, workers * vector)
        } else {
            gangs
        };
        let arguments = Arguments::from_words(&[variables]);
        Ok(Prepared {
            launch: Launch::new(kernel.clone(), grid(gangs, [vector, workers]), arguments),
            scratch: None,
            listener: None,
        })
    }
}

/// Runs the kernel with this name, if the image has it. That of an OpenMP image takes a stack.
fn single_thread(module: &Module, name: &str) -> Result<Option<Destructors>> {
    let with_stack = optional_kernel(module, &format!("{name}__mgomp"))?;
    let takes_stack = with_stack.is_some();
    let kernel = with_stack.or(optional_kernel(module, name)?);
    Ok(kernel.map(|kernel| {
        Box::new(move |target: &Target| {
            let stack = target.take_scratch(STACK_BYTES)?;
            let top = takes_stack.then_some(stack.address() + STACK_BYTES);
            target.run(Prepared {
                launch: Launch::new(
                    kernel,
                    grid(1, [1, 1]),
                    Arguments::from_words(top.as_slice()),
                ),
                scratch: Some(stack),
                listener: None,
            })
        }) as Destructors
    }))
}

fn resident_groups(kernel: &Kernel, group_size: u32) -> u32 {
    let by_registers = REGISTERS_PER_UNIT / kernel.limits().registers.max(1);
    let each = (by_registers.min(THREADS_PER_UNIT) / group_size).max(1);
    each * kernel.device().info().compute_units
}

fn grid(groups: u32, [width, height]: [u32; 2]) -> Grid {
    Grid {
        dimensions: 2,
        offset: [0; 3],
        size: [u64::from(groups) * u64::from(width), height.into(), 1],
        group: [width, height, 1],
    }
}
