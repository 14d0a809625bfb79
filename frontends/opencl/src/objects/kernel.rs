//! Kernels and their arguments.

use std::sync::{Mutex, Weak};

use gantry_compiler::ArgumentKind;
use gantry_compiler::image::TEXTURE_OFFSET;
use gantry_compiler::{ArgumentInfo, KernelInfo};
use gantry_core::{Arguments, Command, Grid, Users, WeakAllocation};
use gantry_program::{Resources, Step, reserve_local};
use opencl_sys::*;
use smallvec::SmallVec;

use super::indirect::Pointees;
use super::{Device, Indirect, Memory, Program};
use crate::boundary::{Object, Ref};
use crate::error::{Result, error, refuse, require};
use crate::lock;

/// A kernel as it was built for one device.
#[derive(Clone)]
pub(crate) struct Variant {
    pub device: Ref<Device>,
    pub kernel: gantry_program::Kernel,
}

impl Variant {
    pub fn info(&self) -> &KernelInfo {
        self.kernel.info()
    }

    pub fn max_group_size(&self) -> usize {
        let limit = self.kernel.limits().max_group_size;
        let required = self.info().required_group_size;
        required.map_or(limit, |size| {
            size.into_iter().fold(1, u32::saturating_mul).min(limit)
        }) as usize
    }

    /// `None` if the device has no sub-groups.
    pub fn sub_group_size(&self) -> Option<usize> {
        let (usual, required) = (
            self.device.sub_group_size()?,
            self.info().required_sub_group_size,
        );
        Some(required.map_or(usual, |size| size.max(1) as usize))
    }

    /// A group size with the extents or the number of sub-groups that the kernel requires, if any.
    pub fn group_for_requirements(&self) -> Option<[u64; 3]> {
        let by_count = || {
            let count = self.info().required_sub_group_count?;
            Some([u64::from(count) * self.sub_group_size()? as u64, 1, 1])
        };
        let extents = self.info().required_group_size;
        extents.map(|size| size.map(u64::from)).or_else(by_count)
    }
}

/// What an argument needs beyond its bytes in the block. The references are weak because OpenCL
/// forbids a kernel to keep its arguments alive; a launch takes strong ones.
#[derive(Clone)]
pub(crate) enum Binding {
    Unset,
    Bytes,
    Memory(Weak<Object<Memory>>),
    Shared(WeakAllocation),
    /// An address in no shared allocation, which only a device that uses host memory can follow.
    HostPointer,
    /// Any address, which may lie in unified shared memory by the time of a launch.
    Pointer(u64),
    /// Any address, which may lie in a buffer on the device of a launch.
    DeviceAddress(u64),
    Local(u64),
}

#[derive(Clone)]
struct Settings {
    block: Vec<u8>,
    bindings: Vec<Binding>,
    indirect: Indirect,
}

/// The objects that a launch keeps, so that their destructor callbacks wait for it.
pub(crate) type Owned = SmallVec<[std::sync::Arc<Object<Memory>>; 4]>;

/// A kernel's arguments at one moment.
struct Captured {
    arguments: Arguments,
    local_bytes: u64,
    owned: Owned,
    users: Vec<Users>,
}

pub(crate) struct Kernel {
    pub program: Ref<Program>,
    /// At least one. They all take the same arguments.
    variants: Vec<Variant>,
    settings: Mutex<Settings>,
}

impl Kernel {
    pub fn create(program: &Object<Program>, name: &str) -> Result<Ref<Self>> {
        let mut variants: Vec<Variant> = Vec::new();
        for (device, executable) in program.executables()? {
            if !executable.core.kernel_names().any(|known| known == name) {
                continue;
            }
            let variant = Variant {
                device: device.share(),
                kernel: executable.core.kernel(name)?,
            };
            require!(
                variants
                    .iter()
                    .all(|other| same_arguments(other.info(), variant.info())),
                CL_INVALID_KERNEL_DEFINITION,
                "kernel {name} takes other arguments on {} than on the devices before it",
                device.core
            );
            variants.push(variant);
        }
        let Some(info) = variants.first().map(Variant::info) else {
            refuse!(
                CL_INVALID_KERNEL_NAME,
                "program has no kernel named {name:?}"
            );
        };
        let settings = Settings {
            block: vec![0; info.argument_block_size as usize],
            bindings: vec![Binding::Unset; info.arguments.len()],
            indirect: Indirect::default(),
        };
        Ok(Self::attach(program, variants, settings))
    }

    pub fn duplicate(&self) -> Ref<Self> {
        let settings = lock(&self.settings).clone();
        Self::attach(&self.program, self.variants.clone(), settings)
    }

    fn attach(program: &Object<Program>, variants: Vec<Variant>, settings: Settings) -> Ref<Self> {
        program.attach_kernel();
        Object::new(Self {
            program: program.share(),
            variants,
            settings: Mutex::new(settings),
        })
    }

    /// What is the same on every device: the name and the arguments.
    pub fn info(&self) -> &KernelInfo {
        self.variants[0].info()
    }

    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    pub fn variant_for(&self, device: &Object<Device>) -> Result<&Variant> {
        let built_for = |device: &Object<Device>| {
            self.variants
                .iter()
                .find(|variant| variant.device.is(device))
        };
        let found = device.lineage().find_map(built_for);
        found.ok_or_else(|| {
            let (name, device) = (&self.info().name, device.core);
            error!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "kernel {name} has not been built for {device}"
            )
        })
    }

    pub fn argument(&self, index: cl_uint) -> Result<&ArgumentInfo> {
        let KernelInfo {
            name, arguments, ..
        } = self.info();
        arguments.get(index as usize).ok_or_else(|| {
            let count = arguments.len();
            error!(
                CL_INVALID_ARG_INDEX,
                "arg_index is {index}, but kernel {name} has {count} argument(s)"
            )
        })
    }

    /// Sets a checked argument. `bytes` are at most its size.
    pub fn set_argument(&self, index: cl_uint, bytes: &[u8], binding: Binding) {
        let offset = self.info().arguments[index as usize].offset as usize;
        let mut settings = lock(&self.settings);
        settings.block[offset..offset + bytes.len()].copy_from_slice(bytes);
        settings.bindings[index as usize] = binding;
    }

    pub fn change_indirect(&self, change: impl FnOnce(&mut Indirect)) {
        change(&mut lock(&self.settings).indirect);
    }

    /// The local memory of the arguments as they are now.
    pub fn dynamic_local_bytes(&self) -> u64 {
        let mut total = 0;
        for binding in &lock(&self.settings).bindings {
            if let Binding::Local(size) = binding {
                reserve_local(&mut total, *size);
            }
        }
        total
    }

    pub fn has_all_arguments(&self) -> bool {
        let is_unset = |binding: &Binding| matches!(binding, Binding::Unset);
        !lock(&self.settings).bindings.iter().any(is_unset)
    }

    /// A launch with the arguments as they are now.
    pub fn launch(&self, variant: &Variant, grid: Grid) -> Result<(Command, Owned)> {
        let captured = self.capture(variant)?;
        let mut command =
            (variant.kernel).command(grid, captured.arguments, captured.local_bytes)?;
        command.counted_in = captured.users;
        Ok((command, captured.owned))
    }

    /// As [`Self::launch`], for a command buffer.
    pub fn record(&self, variant: &Variant, grid: Grid) -> Result<Step> {
        let Captured {
            arguments,
            local_bytes,
            owned,
            users,
        } = self.capture(variant)?;
        let resources = Resources {
            keep_alive: Some(Box::new(owned)),
            counted_in: users,
        };
        Ok(Step::launch(
            &variant.kernel,
            grid,
            arguments,
            local_bytes,
            resources,
        )?)
    }

    #[inline(always)]
    fn capture(&self, variant: &Variant) -> Result<Captured> {
        let info = variant.info();
        // Declared before the lock is taken: dropping the last reference runs a callback.
        let mut owned = Owned::new();
        let settings = lock(&self.settings);
        let mut arguments = Arguments::new(&settings.block);
        let mut local_bytes = 0;
        let context = &self.program.context;
        let mut pointees = Pointees::new(context, variant.device.core);
        // The images that could use a texture: their places in `owned` and in the block.
        let mut filtered = Vec::new();
        for (index, (argument, binding)) in
            info.arguments.iter().zip(&settings.bindings).enumerate()
        {
            let unusable = |why: &str| {
                let (kernel, name) = (&info.name, &argument.name);
                error!(
                    CL_INVALID_KERNEL_ARGS,
                    "argument {index} ({name}) of kernel {kernel} {why}"
                )
            };
            match binding {
                Binding::Unset => return Err(unusable("has not been set")),
                Binding::Memory(memory) => {
                    crate::sanitizer::memory::check_argument(memory, &info.name, argument);
                    let memory = memory
                        .upgrade()
                        .ok_or_else(|| unusable("has been released"))?;
                    if let Some(region) = memory.region() {
                        let is_written = argument.may_write && !memory.flags.has(CL_MEM_READ_ONLY);
                        arguments.bind(argument.offset, region, is_written);
                    }
                    if info.may_filter
                        && argument.kind == ArgumentKind::Image
                        && !argument.may_write
                    {
                        filtered.push((owned.len(), argument.offset));
                    }
                    owned.push(memory);
                }
                Binding::Shared(memory) => {
                    let memory = memory.upgrade().ok_or_else(|| unusable("has been freed"))?;
                    pointees.add_allocation(memory, &mut arguments);
                }
                Binding::Pointer(address) => {
                    if let Some(memory) = context.find_pointee(*address) {
                        pointees.add_allocation(memory, &mut arguments);
                    }
                }
                Binding::DeviceAddress(address) => {
                    pointees.add_device_address(*address, &mut arguments, &mut owned);
                }
                Binding::HostPointer if !variant.device.uses_host_memory() => {
                    return Err(unusable(
                        "points outside every allocation of shared virtual memory",
                    ));
                }
                Binding::Local(size) => {
                    let place = reserve_local(&mut local_bytes, *size);
                    arguments.set_local(argument.offset, place, *size);
                }
                Binding::Bytes | Binding::HostPointer => {}
            }
        }
        pointees.add_indirect(&settings.indirect, &mut arguments, &mut owned);
        drop(settings);
        for (index, offset) in filtered {
            if let Some(texture) = owned[index].texture_on(variant.device.core)? {
                let place = &mut arguments.bytes_mut()[offset as usize + TEXTURE_OFFSET..][..8];
                place.copy_from_slice(&texture.to_ne_bytes());
            }
        }
        Ok(Captured {
            arguments,
            local_bytes,
            owned,
            users: pointees.users,
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.detach_kernel();
    }
}

fn same_arguments(a: &KernelInfo, b: &KernelInfo) -> bool {
    let layout = |argument: &ArgumentInfo| (argument.kind, argument.offset, argument.size);
    a.arguments
        .iter()
        .map(layout)
        .eq(b.arguments.iter().map(layout))
}
