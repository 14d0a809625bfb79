//! gcc's gcn images, and its rules for launching them.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::Arc;

use gantry_core::abi::{
    GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST, GANTRY_IMAGE_AMDGPU, GantryImageKind,
};
use gantry_core::{Allocation, Arguments, Grid, Image, Kernel, Launch, MemoryKind, Module, Result};

use crate::console::Console;
use crate::failure::refusal;
use crate::indirect;
use crate::offload_target::{
    AddressPair, Destructors, Function, LoadedImage, OffloadTarget, Prepared, RegisteredImage,
    Teams, optional_kernel, settings_pair,
};
use crate::target::Target;

/// GCC 12's images keep their stacks in the GPU's scratch memory.
const VERSION_WITH_OWN_STACKS: c_uint = 2;
/// Those of GCC 13 to 16 take them among the arguments.
const VERSION_WITH_GIVEN_STACKS: c_uint = 3;
const STACK_BYTES: u64 = 32 << 10;
/// The image lists these among its kernels, but libgomp does not know them.
const CONSTRUCTORS: &str = "_init_array";
const DESTRUCTORS: &str = "_fini_array";
/// An OpenMP thread, or an OpenACC worker, is a whole wave.
const WAVE: u32 = 64;
const MAX_THREADS: u32 = 16;
/// A compute unit has four SIMDs, each with this many scalar and vector registers.
const SIMDS: u32 = 4;
const REGISTERS: [u32; 2] = [800, 256];
/// Each team has memory of its own for libgomp's small allocations.
const ARENA_BYTES: u64 = 64 << 10;
/// For `malloc`. It starts with its size.
const HEAP_BYTES: u64 = 100 << 20;

#[repr(C)]
struct RawImage {
    object: *const RawObject,
    kernel_count: c_uint,
    kernels: *const RawKernel,
    /// Variables. From GCC 14 on, indirect functions and then variables.
    counts: [c_uint; 2],
}

#[repr(C)]
struct RawObject {
    size: usize,
    bytes: *const u8,
}

#[repr(C)]
struct RawKernel {
    name: *const c_char,
    shape: [c_int; 3],
    /// Scalar and vector; -1 if not known.
    registers: [c_int; 2],
}

/// What the C library inside an image needs.
struct Services {
    console: Arc<Console>,
    heap: Allocation,
    /// For each thread.
    stack_bytes: u64,
}

/// It starts with its `Function`, so both have the address that libgomp knows.
#[repr(C)]
struct GcnFunction {
    function: Function,
    most_threads: u32,
    services: Arc<Services>,
}

pub(crate) struct Gcn;

impl OffloadTarget for Gcn {
    fn name(&self) -> &'static CStr {
        c"gcn"
    }

    fn device_type(&self) -> c_int {
        8
    }

    fn image_kind(&self) -> GantryImageKind {
        GANTRY_IMAGE_AMDGPU
    }

    fn image_mark(&self) -> Option<&'static [u8]> {
        // An ELF header whose operating system is AMD's HSA.
        Some(b"\x7fELF\x02\x01\x01\x40")
    }

    unsafe fn load(&self, target: &Target, image: RegisteredImage) -> Result<LoadedImage> {
        let stack_bytes = match image.format_version() {
            VERSION_WITH_OWN_STACKS => 0,
            VERSION_WITH_GIVEN_STACKS => STACK_BYTES,
            version => {
                return Err(refusal(format_args!(
                    "the gcn image has version {version}, and Gantry reads versions 2 and 3 (GCC 12 to 16)"
                )));
            }
        };
        // SAFETY: the caller's promise; each array has its count, and each string ends in NUL.
        unsafe {
            let raw = &*image.data.cast::<RawImage>();
            let bytes = std::slice::from_raw_parts((*raw.object).bytes, (*raw.object).size);
            let module = Module::load(
                target.device,
                &Image::foreign(GANTRY_IMAGE_AMDGPU, vec![bytes]),
            )?;
            let services = Arc::new(Services::new(target, stack_bytes)?);

            let mut functions = Vec::new();
            for kernel in (0..raw.kernel_count as usize).map(|index| &*raw.kernels.add(index)) {
                let name = CStr::from_ptr(kernel.name).to_string_lossy();
                if [CONSTRUCTORS, DESTRUCTORS].contains(&&*name) {
                    continue;
                }
                functions.push(GcnFunction {
                    function: Function {
                        kernel: module.kernel(&name)?,
                        shape: kernel.shape.map(|extent| extent.max(0) as u32),
                    },
                    most_threads: most_threads(kernel.registers),
                    services: Arc::clone(&services),
                });
            }
            let mut table: Vec<_> = functions.iter().map(|each| each.function.pair()).collect();
            let variable_count = raw.counts[usize::from(image.counts_indirect_functions())];
            table.extend(variables(target, &module, variable_count as usize)?);
            table.push(settings_pair(&module)?);
            let on_host = image.indirect_functions(raw.counts[0]);
            let indirect = indirect::connect(&module, ".offload_ind_func_table", on_host)?;
            if let Some(constructors) = optional_kernel(&module, CONSTRUCTORS)? {
                services.run_alone(target, &constructors)?;
            }
            let destructors = optional_kernel(&module, DESTRUCTORS)?.map(|kernel| {
                Box::new(move |target: &Target| {
                    // Exit must not wait for a region that is still running.
                    if !services.console.is_idle() {
                        return Ok(());
                    }
                    services.run_alone(target, &kernel)
                }) as Destructors
            });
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
        let function = unsafe { &*(function as *const GcnFunction) };
        let up_to = |asked: u32, most: u32| if asked == 0 { most } else { asked.min(most) };
        let threads = up_to(asked.threads, function.most_threads);
        // Every team needs an arena, so there are no more than can run at once.
        let resident = target.device.info().compute_units * (function.most_threads / threads);
        let shape = [up_to(asked.teams, resident), threads];
        function
            .services
            .prepare(target, &function.function.kernel, variables, shape)
    }

    unsafe fn openacc(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        asked: [u32; 3],
    ) -> Result<Prepared> {
        // SAFETY: the caller's promise.
        let GcnFunction {
            function,
            most_threads,
            services,
        } = unsafe { &*(function as *const GcnFunction) };
        let [gangs, workers, _] = function.shape_for(asked);
        if workers > *most_threads {
            let name = function.kernel.name();
            return Err(refusal(format_args!(
                "{name} can have {most_threads} workers, not {workers}"
            )));
        }
        let gangs = if gangs == 0 {
            target.device.info().compute_units
        } else {
            gangs
        };
        let workers = if workers == 0 { *most_threads } else { workers };
        services.prepare(target, &function.kernel, variables, [gangs, workers])
    }
}

/// How many waves fit into one compute unit.
fn most_threads(registers: [c_int; 2]) -> u32 {
    let fitting = |(available, used): (u32, c_int)| available / used.max(1) as u32 * SIMDS;
    REGISTERS
        .into_iter()
        .zip(registers)
        .map(fitting)
        .fold(MAX_THREADS, u32::min)
        .max(1)
}

/// The image lists each variable's address and size.
fn variables(target: &Target, module: &Module, count: usize) -> Result<Vec<AddressPair>> {
    let mut entries = vec![[0u64; 2]; count];
    if count > 0 {
        let list = module.global(".offload_var_table")?;
        let list = list.ok_or_else(|| refusal("the gcn image has no table of variables"))?;
        let (to, size) = (
            entries.as_mut_ptr() as u64,
            size_of_val(&entries[..]) as u64,
        );
        // SAFETY: the table has `count` entries, as has the vector.
        unsafe { target.copy(GANTRY_COPY_TO_HOST, list.address, to, size) }?;
    }
    Ok(entries
        .into_iter()
        .map(|[address, size]| [address, address + size])
        .collect())
}

impl Services {
    fn new(target: &Target, stack_bytes: u64) -> Result<Self> {
        let heap = Allocation::new(target.device, MemoryKind::Device, HEAP_BYTES)?;
        let room = HEAP_BYTES - size_of::<u64>() as u64;
        // SAFETY: both sides have eight bytes.
        unsafe {
            target.copy(
                GANTRY_COPY_TO_DEVICE,
                &raw const room as u64,
                heap.address(),
                8,
            )
        }?;
        let console = Console::open(target.device)?;
        Ok(Self {
            console,
            heap,
            stack_bytes,
        })
    }

    fn run_alone(&self, target: &Target, kernel: &Kernel) -> Result<()> {
        target.run(self.prepare(target, kernel, 0, [1, 1])?)
    }

    fn prepare(
        &self,
        target: &Target,
        kernel: &Kernel,
        variables: u64,
        [teams, threads]: [u32; 2],
    ) -> Result<Prepared> {
        let arena_bytes = u64::from(teams) * ARENA_BYTES;
        let stack_bytes = u64::from(teams) * u64::from(threads) * self.stack_bytes;
        let scratch = target.take_scratch(arena_bytes + stack_bytes)?;
        let arguments = [
            variables,
            0,
            self.console.address(),
            self.heap.address(),
            scratch.address(),
            scratch.address() + arena_bytes,
            ARENA_BYTES | self.stack_bytes << 32,
        ];
        let grid = Grid {
            dimensions: 3,
            offset: [0; 3],
            size: [teams, WAVE, threads].map(u64::from),
            group: [1, WAVE, threads],
        };
        Ok(Prepared {
            launch: Launch::new(kernel.clone(), grid, Arguments::from_words(&arguments)),
            scratch: Some(scratch),
            listener: Some(self.console.listen()),
        })
    }
}
