//! What clang's GPU runtime, which is linked into each image, expects of the host.

use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, cast_slice};
use gantry_core::{
    Allocation, Arguments, Device, ErrorKind, Grid, Kernel, Launch, MemoryKind, Module, Operation,
    Result,
};

use crate::failure::refusal;
use crate::image::identifiers;
use crate::launch_abi::{ENVIRONMENT_BYTES, LaunchAbi};
use crate::loaded_image::pointer_in;

const MODE_GENERIC: u8 = 1;
const MODE_SPMD: u8 = 2;
const MODE_GENERIC_MADE_SPMD: u8 = 3;
/// Each thread runs one iteration, and no more.
const MODE_NO_LOOP: u8 = 6;
const MAX_TEAMS: u64 = i32::MAX as u64;
const DEFAULT_WARPS: u32 = 4;
/// Enough teams to fill the GPU. Each loops over what is left.
const TEAMS_PER_UNIT: u64 = 16;
/// The launch environment of a kernel that needs none.
pub(crate) const NO_LAUNCH_ENVIRONMENT: u64 = u64::MAX;
/// The most that `malloc` gives on an AMD GPU, unless `LIBOMPTARGET_HEAP_SIZE` is set.
const HEAP_BYTES: u64 = 64 << 20;
const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

/// The start of clang's `KernelEnvironmentTy`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Configuration {
    _uses_state_machine: u8,
    _may_nest_parallelism: u8,
    mode: u8,
    _padding: u8,
    min_threads: i32,
    max_threads: i32,
    _min_teams: i32,
    _max_teams: i32,
    reduction_data_bytes: i32,
    /// Clang 23 has no such field.
    reduction_buffer_length: i32,
}

/// Clang's `DeviceEnvironmentTy`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct DeviceEnvironment {
    debug_kind: u32,
    device_count: u32,
    device_number: u32,
    dynamic_shared_bytes: u32,
    clock_frequency: u64,
    indirect_table: u64,
    indirect_count: u64,
    hardware_parallelism: u64,
}

/// What the compiler has worked out about a kernel.
pub(crate) struct KernelEnvironment {
    mode: u8,
    min_threads: u32,
    max_threads: u32,
    reduction_data_bytes: u32,
    reduction_buffer_length: u32,
}

/// What a construct asks for. Zero leaves the choice open.
pub(crate) struct Request {
    pub(crate) teams: u32,
    pub(crate) threads: u32,
    pub(crate) trip_count: u64,
    pub(crate) dynamic_group_bytes: u32,
}

impl KernelEnvironment {
    pub(crate) fn read(module: &Module, kernel: &str) -> Result<Self> {
        let mut configuration = Configuration::zeroed();
        let bytes = bytes_of_mut(&mut configuration);
        let global = module.global(&format!("{kernel}_kernel_environment"))?;
        let global = global.filter(|global| global.size >= bytes.len() as u64);
        let missing = || {
            refusal(format_args!(
                "{kernel} has no environment that Gantry can read"
            ))
        };
        // SAFETY: the variable is large enough, and the module keeps it.
        unsafe {
            module
                .device()
                .read(global.ok_or_else(missing)?.address, bytes)
        }?;
        let mode = configuration.mode;
        // Other modes have other rules for their grid.
        if ![
            MODE_GENERIC,
            MODE_SPMD,
            MODE_GENERIC_MADE_SPMD,
            MODE_NO_LOOP,
        ]
        .contains(&mode)
        {
            return Err(refusal(format_args!(
                "{kernel} has execution mode {mode}, and Gantry launches modes 1, 2, 3 and 6"
            )));
        }
        // A negative number means that the compiler does not know.
        let known = |number: i32| number.max(0) as u32;
        Ok(Self {
            mode,
            min_threads: known(configuration.min_threads),
            max_threads: known(configuration.max_threads),
            reduction_data_bytes: known(configuration.reduction_data_bytes),
            reduction_buffer_length: known(configuration.reduction_buffer_length),
        })
    }

    /// The number of teams, and of threads in each.
    pub(crate) fn grid(&self, kernel: &Kernel, request: &Request) -> Result<(u64, u32)> {
        static FROM_ENVIRONMENT: OnceLock<[u32; 2]> = OnceLock::new();
        let [default_teams, default_threads] = *FROM_ENVIRONMENT.get_or_init(|| {
            let number = |name| std::env::var(name).ok()?.trim().parse().ok();
            ["OMP_NUM_TEAMS", "OMP_TEAMS_THREAD_LIMIT"].map(|name| number(name).unwrap_or(0))
        });
        let info = kernel.device().info();
        let first_set = |choices: [u32; 2]| choices.into_iter().find(|choice| *choice > 0);

        // In generic mode, one more warp runs the sequential part.
        let extra = if self.mode == MODE_GENERIC {
            info.lanes
        } else {
            0
        };
        let wanted = first_set([request.threads, default_threads]).map_or_else(
            || self.min_threads.max(DEFAULT_WARPS * info.lanes),
            |limit| limit.saturating_add(extra),
        );
        let compiled_limit = if self.max_threads > 0 {
            self.max_threads
        } else {
            u32::MAX
        };
        let threads = wanted
            .min(compiled_limit)
            .min(kernel.limits().max_group_size);

        let enough = u64::from(info.compute_units) * TEAMS_PER_UNIT;
        let teams = match (
            first_set([request.teams, default_teams]),
            request.trip_count,
        ) {
            (_, trips) if self.mode == MODE_NO_LOOP => trips.div_ceil(threads.into()).max(1),
            (Some(teams), _) => MAX_TEAMS.min(teams.into()),
            (None, 0) => info.compute_units.into(),
            (None, trips) if self.mode == MODE_SPMD => trips.div_ceil(threads.into()).min(enough),
            (None, trips) => trips.min(enough),
        };
        if teams > MAX_TEAMS {
            return Err(refusal(format_args!(
                "the kernel needs a thread for each of {} iterations, which is more than a grid has",
                request.trip_count
            )));
        }
        Ok((teams, threads))
    }

    /// The launch's own data, followed by the memory through which teams combine a reduction.
    pub(crate) fn launch_environment(
        &self,
        device: Device,
        abi: LaunchAbi,
        teams: u64,
        request: &Request,
    ) -> Result<Option<Allocation>> {
        if self.reduction_data_bytes == 0 && request.dynamic_group_bytes == 0 {
            return Ok(None);
        }
        let slots = abi.reduction_slots(self.reduction_buffer_length, teams);
        let size = ENVIRONMENT_BYTES + u64::from(self.reduction_data_bytes) * slots;
        let memory = Allocation::new(device, MemoryKind::Device, size)?;
        let buffer = memory.address() + ENVIRONMENT_BYTES;
        let environment = abi.environment(buffer, request.dynamic_group_bytes);
        // SAFETY: the allocation is larger than the environment.
        unsafe { device.write(memory.address(), bytes_of(&environment)) }?;
        Ok(Some(memory))
    }
}

/// Gives an AMD image the memory that its `malloc` hands out. NVIDIA's driver has a heap of its own.
pub(crate) fn add_heap(module: &Module) -> Result<Option<Allocation>> {
    const POOL: &str = "__omp_rtl_device_memory_pool";
    if module.global(POOL)?.is_none() {
        return Ok(None);
    }
    let size = match std::env::var("LIBOMPTARGET_HEAP_SIZE") {
        Ok(text) => (text.trim().parse()).map_err(|_| {
            refusal(format_args!(
                "LIBOMPTARGET_HEAP_SIZE is {text}, not a number of bytes"
            ))
        })?,
        Err(_) => HEAP_BYTES,
    };
    let heap = Allocation::new(module.device(), MemoryKind::Device, size.max(1))?;
    module.set_global(POOL, bytes_of(&[heap.address(), size]))?;
    Ok(Some(heap))
}

fn upload(device: Device, words: &[u64]) -> Result<Allocation> {
    let memory = Allocation::new(device, MemoryKind::Device, size_of_val(words) as u64)?;
    // SAFETY: the allocation is that large.
    unsafe { device.write(memory.address(), cast_slice(words)) }?;
    Ok(memory)
}

/// Fills in a new image's device environment. `indirect` has the host's and the device's address
/// of all that it may call through. Returns the memory that must live as long as the image.
pub(crate) fn initialise(
    module: &Module,
    mut indirect: Vec<[u64; 2]>,
    device_number: usize,
) -> Result<Option<Allocation>> {
    let device = module.device();
    // The device searches it by host address.
    indirect.sort_unstable();
    let table = (!indirect.is_empty()).then(|| upload(device, indirect.as_flattened()));
    let table = table.transpose()?;

    let info = device.info();
    let environment = DeviceEnvironment {
        debug_kind: 0,
        device_count: crate::devices::count() as u32,
        device_number: device_number as u32,
        dynamic_shared_bytes: 0,
        clock_frequency: NANOSECONDS_PER_SECOND,
        indirect_table: table.as_ref().map_or(0, Allocation::address),
        indirect_count: indirect.len() as u64,
        hardware_parallelism: u64::from(info.compute_units)
            * TEAMS_PER_UNIT
            * u64::from(DEFAULT_WARPS),
    };
    module.set_global("__omp_rtl_device_environment", bytes_of(&environment))?;
    Ok(table)
}

/// The kernel that runs the constructors, or the destructors, of an image's global objects.
pub(crate) struct InitKernel {
    kernel: Kernel,
    _functions: Option<Allocation>,
}

impl InitKernel {
    /// `stage` is `init` or `fini`.
    pub(crate) fn find(module: &Module, image: &[u8], stage: &str) -> Result<Option<Self>> {
        // NVIDIA's linker makes no init array, so the compiler leaves one variable for each entry.
        let mut names = identifiers(image, &format!("__{stage}_array_object_"));
        names.sort_by_key(|name| name.rsplit('_').next()?.parse::<u32>().ok());
        let functions = names
            .iter()
            .filter_map(|name| pointer_in(module, name).transpose());
        let functions = functions.collect::<Result<Vec<u64>>>()?;
        let array = (!functions.is_empty()).then(|| upload(module.device(), &functions));
        let array = array.transpose()?;
        let mut name = format!("amdgcn.device.{stage}");
        if let Some(start) = array.as_ref().map(Allocation::address) {
            let end = start + size_of_val(&functions[..]) as u64;
            module.set_global(&format!("__{stage}_array_start"), &start.to_ne_bytes())?;
            module.set_global(&format!("__{stage}_array_end"), &end.to_ne_bytes())?;
            name = format!("nvptx$device${stage}");
        }
        match module.kernel(&name) {
            Ok(kernel) => Ok(Some(Self {
                kernel,
                _functions: array,
            })),
            Err(error) if error.kind() == ErrorKind::NotFound && array.is_none() => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn run(self) -> Result<()> {
        let device = self.kernel.device();
        let launch = Launch::new(self.kernel, Grid::linear(1, 1), Arguments::default());
        device.execute(&mut [Operation::Launch(launch)])
    }
}
