//! Lowers a prepared program to a code object, by the contract of `GANTRY_IMAGE_AMDGPU`.

mod elf;
mod link;
mod memory;

use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE};
use gantry_compiler::KernelInfo;
use gantry_llvm::AtomicOrdering::{LLVMAtomicOrderingAcquire, LLVMAtomicOrderingRelease};
use gantry_llvm::calling_convention::{AMDGPU_KERNEL, PTX_KERNEL};
use gantry_llvm::{
    AttributePlace, Backend, Builder, Error, FileKind, Metadata, Module, Opcode, OptimisationLevel,
    Result, TargetMachine, Value, Visibility,
};
use gantry_portable::space::LOCAL;

use crate::work_item::{self, Hardware, Register};
use crate::{division, entry, inlining, read_only, spaces};

/// Where kernel arguments and the dispatch packet are.
const CONSTANT_SPACE: u32 = 4;
const CONVENTION: entry::Convention = entry::Convention {
    number: AMDGPU_KERNEL,
    passing: "byref",
    space: CONSTANT_SPACE,
};

/// Offsets in an AQL dispatch packet.
const PACKET_GROUP_SIZE: i64 = 4;
const PACKET_ARGUMENTS: i64 = 40;

const MAX_GROUP_SIZE: u64 = 1024;
/// The newest that ROCr 5.2 loads.
const CODE_OBJECT_VERSION: i64 = 500;

const PROCESSORS: &[&str] = &[
    "gfx900", "gfx902", "gfx904", "gfx906", "gfx908", "gfx909", "gfx90a", "gfx90c", "gfx942",
    "gfx950", "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032",
    "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103",
    "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1200", "gfx1201",
];

/// The code runs with XNACK and SRAM ECC on or off. Unless `optimise`, calls stay calls.
pub fn compile(
    module: Module<'_>,
    kernels: &[KernelInfo],
    processor: &str,
    optimise: bool,
    as_assembly: bool,
) -> Result<Vec<u8>> {
    let machine = machine(processor)?;
    read_only::mark_constant_loads(&module);
    memory::freeze_layouts(&module);
    let module = spaces::renumber(module)?;
    spaces::keep_null_across_casts(&module);
    if optimise {
        division::add_guards(&module);
    }

    // Only a kernel can own local variables.
    let is_local = |global: &Value<'_>| global.ty().address_space() == Some(LOCAL);
    inlining::plan(
        &module,
        module.globals().into_iter().filter(is_local),
        optimise,
    );
    for info in kernels {
        define_entry(&module, info)?;
    }
    module.run_passes("always-inline,globaldce,function(sroa)", None)?;
    machine.adopt(&module);
    memory::move_variables_to_scratch(&module);
    work_item::lower(&module, kernels, &Amdgpu);
    rename_scopes(&module);
    set_code_object_version(&module);

    if optimise {
        crate::optimise(&module, &machine)?;
    }
    crate::loops::make_natural(&module)?;
    strengthen_fences(&module);
    memory::reserve_local_null(&module, kernels);
    module.verify()?;
    if as_assembly {
        return machine.emit(&module, FileKind::LLVMAssemblyFile);
    }
    link::link(&machine.emit(&module, FileKind::LLVMObjectFile)?)
}

/// Lowers a module that another compiler made for `amdgcn`, keeping its entry points.
pub fn compile_foreign(module: &Module<'_>, processor: &str) -> Result<Vec<u8>> {
    let triple = module.triple();
    if !triple.starts_with("amdgcn") {
        return Err(Error(format!(
            "the bitcode is for '{triple}', not for amdgcn"
        )));
    }
    let machine = machine(processor)?;
    machine.adopt(module);
    crate::link_text(module, include_str!("stdio.ll"), &machine)?;
    crate::foreign_math::supply(module, |library| {
        memory::freeze_layouts(&library);
        let library = spaces::renumber(library)?;
        machine.adopt(&library);
        memory::move_variables_to_scratch(&library);
        rename_scopes(&library);
        Ok(library)
    })?;
    // Clang 19 gives AMD's kernels NVIDIA's annotation too, which LLVM reads as their convention.
    for function in module.functions() {
        if function.calling_convention() == PTX_KERNEL {
            function.set_calling_convention(AMDGPU_KERNEL);
        }
    }
    module.run_passes("default<O3>", Some(&machine))?;
    crate::loops::make_natural(module)?;
    strengthen_fences(module);
    link::link(&machine.emit(module, FileKind::LLVMObjectFile)?)
}

fn machine(processor: &str) -> Result<TargetMachine> {
    if !PROCESSORS.contains(&processor) {
        return Err(Error(format!(
            "cannot generate code for the AMD processor '{processor}'"
        )));
    }
    TargetMachine::new(
        Backend::AMDGPU,
        processor,
        "",
        OptimisationLevel::LLVMCodeGenLevelDefault,
    )
}

fn define_entry(module: &Module<'_>, info: &KernelInfo) -> Result<()> {
    let entry = entry::define(module, info, &CONVENTION)?;
    entry.set_visibility(Visibility::LLVMProtectedVisibility);
    let product = |size: [u32; 3]| size.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    let most = info
        .required_group_size
        .map_or(MAX_GROUP_SIZE, product)
        .min(MAX_GROUP_SIZE);
    let attributes = [
        ("amdgpu-flat-work-group-size", format!("1,{most}")),
        // The plugin runs partial groups as launches of their own.
        ("uniform-work-group-size", "true".into()),
    ];
    for (key, value) in attributes {
        entry.add_attribute(
            AttributePlace::Function,
            module.context().string_attribute(key, &value),
        );
    }
    Ok(())
}

/// LLVM 22 sinks a load past fences and barriers, to a later block that uses it.
fn strengthen_fences(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for fence in module.instructions() {
        if fence.is(Opcode::LLVMFence) {
            builder.position_before(fence);
            builder.pin_memory_accesses();
        }
    }
}

/// AMDGPU names a work-group's scope as we do, and the device's "agent".
fn rename_scopes(module: &Module<'_>) {
    let (device, agent) = (
        module.context().sync_scope(DEVICE_SCOPE),
        module.context().sync_scope("agent"),
    );
    let instructions = module.instructions().into_iter();
    for atomic in instructions.filter(|each| each.is_atomic() && each.sync_scope() == device) {
        atomic.set_sync_scope(agent);
    }
}

fn set_code_object_version(module: &Module<'_>) {
    const ERROR_ON_CONFLICT: i64 = 1;
    let context = module.context();
    let number = |value| Metadata::from_constant(context.int_type(32).const_int(value));
    let name = context.metadata_string("amdhsa_code_object_version");
    let flag =
        context.metadata_node(&[number(ERROR_ON_CONFLICT), name, number(CODE_OBJECT_VERSION)]);
    module.add_named_metadata("llvm.module.flags", flag);
}

struct Amdgpu;

impl Amdgpu {
    fn packet_field<'c>(module: &Module<'c>, builder: &Builder<'c>, offset: i64) -> Value<'c> {
        let packet = builder.call(module.intrinsic("llvm.amdgcn.dispatch.ptr", &[]), &[]);
        builder.const_offset(packet, offset)
    }
}

impl Hardware for Amdgpu {
    fn read<'c>(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        register: Register,
        axis: usize,
    ) -> Value<'c> {
        let kind = match register {
            Register::LocalId => "workitem",
            Register::GroupId => "workgroup",
            Register::LocalSize => {
                let field =
                    Self::packet_field(module, builder, PACKET_GROUP_SIZE + 2 * axis as i64);
                return builder.load(module.context().int_type(16), field);
            }
        };
        let name = format!("llvm.amdgcn.{kind}.id.{}", ["x", "y", "z"][axis]);
        builder.call(module.intrinsic(&name, &[]), &[])
    }

    fn grid<'c>(&self, module: &Module<'c>, builder: &Builder<'c>) -> Value<'c> {
        let function = builder.block().function();
        if function.calling_convention() == AMDGPU_KERNEL {
            return function.parameters()[0];
        }
        let field = Self::packet_field(module, builder, PACKET_ARGUMENTS);
        builder.load(module.context().pointer_type(CONSTANT_SPACE), field)
    }

    fn barrier<'c>(&self, module: &Module<'c>, builder: &Builder<'c>, _fences: Value<'c>) {
        let group = module.context().sync_scope(GROUP_SCOPE);
        builder.fence(LLVMAtomicOrderingRelease, group);
        builder.call(module.intrinsic("llvm.amdgcn.s.barrier", &[]), &[]);
        builder.fence(LLVMAtomicOrderingAcquire, group);
    }
}
