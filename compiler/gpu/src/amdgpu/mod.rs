//! Lowers a prepared program to a code object, by the contract of `GANTRY_IMAGE_AMDGPU`.

mod atomics;
mod elf;
mod entries;
mod link;
mod memory;
mod processor;

use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE, MIXED_DOT, SIGNED_DOT, UNSIGNED_DOT};
use gantry_compiler::{DotInstructions, KernelInfo, Target};
use gantry_llvm::AtomicOrdering::{LLVMAtomicOrderingAcquire, LLVMAtomicOrderingRelease};
use gantry_llvm::calling_convention::{AMDGPU_KERNEL, PTX_KERNEL};
use gantry_llvm::{Builder, Error, FileKind, Module, Opcode, Result, Value};
use gantry_portable::space::LOCAL;

use crate::work_item::{self, Hardware, Register};
use crate::{division, dot_product, entry, float_atomics, inlining, read_only, spaces};
use entries::Entry;
use processor::Processor;

/// Where kernel arguments and the dispatch packet are.
const CONSTANT_SPACE: u32 = 4;

/// Offsets in an AQL dispatch packet.
const PACKET_GROUP_SIZE: i64 = 4;
const PACKET_ARGUMENTS: i64 = 40;

/// The processors whose atomic sum of floats flushes denormals.
const WITH_FLUSHING_SUMS: [&str; 2] = ["gfx908", "gfx90a"];

/// The code runs with XNACK and SRAM ECC on or off. Unless `optimise`, calls stay calls.
pub fn compile(
    module: Module<'_>,
    kernels: &[KernelInfo],
    target: &Target,
    optimise: bool,
) -> Result<Vec<u8>> {
    let processor = Processor::of(target)?;
    read_only::mark_constant_loads(&module);
    memory::freeze_layouts(&module);
    let module = spaces::renumber(module)?;
    spaces::keep_null_across_casts(&module);
    if optimise {
        division::add_guards(&module);
    }
    if WITH_FLUSHING_SUMS.contains(&target.architecture.as_str()) {
        float_atomics::keep_denormals(&module)?;
    }
    use_dot_instructions(&module, DotInstructions::of(target));

    // Only a kernel can own local variables.
    let is_local = |global: &Value<'_>| global.ty().address_space() == Some(LOCAL);
    inlining::plan(
        &module,
        module.globals().into_iter().filter(is_local),
        optimise,
    );
    let generate = |entries: &[Entry<'_>], kind| {
        let module = module.clone();
        lower(&module, entries, &processor, optimise)?;
        processor.machine.emit(&module, kind)
    };

    // Only the back end can tell which kernels spill, so a program with one is compiled again.
    let mut entries = entries::plan(&module, kernels, optimise);
    let mut object = generate(&entries, FileKind::LLVMObjectFile)?;
    let planned = entries.len();
    if optimise {
        entries.extend(entries::against_spills(&entries, &object)?);
    }
    if target.as_assembly {
        return generate(&entries, FileKind::LLVMAssemblyFile);
    }
    if entries.len() > planned {
        object = generate(&entries, FileKind::LLVMObjectFile)?;
    }
    link::link(&object, &processor)
}

fn lower(
    module: &Module<'_>,
    entries: &[Entry<'_>],
    processor: &Processor,
    optimise: bool,
) -> Result<()> {
    let mut for_device_memory = Vec::new();
    for entry in entries {
        let function = entry.define(module)?;
        if entry.is_for_device_memory {
            atomics::mark_arguments(module, function);
            for_device_memory.push(function);
        }
    }
    for each in entries {
        entry::leave_copies_to_entries(module, each.kernel);
    }
    module.run_passes("always-inline,globaldce,function(sroa)", None)?;
    for function in for_device_memory {
        if !atomics::assume_device_memory(module, function) {
            function.erase();
        }
    }
    let kernels: Vec<KernelInfo> = entries.iter().map(Entry::info).collect();
    processor.machine.adopt(module);
    memory::move_variables_to_scratch(module);
    work_item::lower(module, &kernels, &Amdgpu);
    rename_scopes(module);
    processor.set_code_object_version(module);

    if optimise {
        crate::optimise(module, &processor.machine)?;
        dot_product::absorb_sums(module);
    }
    crate::loops::make_natural(module)?;
    strengthen_fences(module);
    memory::reserve_local_null(module, &kernels);
    module.verify()
}

fn use_dot_instructions(module: &Module<'_>, instructions: DotInstructions) {
    let context = module.context();
    let zero = context.int_type(32).zero();
    let [no, yes] = [0, 1].map(|bit| context.int_type(1).const_int(bit));
    if instructions >= DotInstructions::LikeSigns {
        let arguments = |a, b| vec![a, b, zero, no];
        dot_product::replace(module, SIGNED_DOT, "llvm.amdgcn.sdot4", arguments);
        dot_product::replace(module, UNSIGNED_DOT, "llvm.amdgcn.udot4", arguments);
    }
    if instructions == DotInstructions::AnySigns {
        let arguments = |a, b| vec![yes, a, no, b, zero, no];
        dot_product::replace(module, MIXED_DOT, "llvm.amdgcn.sudot4", arguments);
    }
}

/// Lowers a module that another compiler made for `amdgcn`, keeping its entry points.
pub fn compile_foreign(module: &Module<'_>, target: &Target) -> Result<Vec<u8>> {
    let triple = module.triple();
    if !triple.starts_with("amdgcn") {
        return Err(Error(format!(
            "the bitcode is for '{triple}', not for amdgcn"
        )));
    }
    let processor = Processor::of(target)?;
    let machine = &processor.machine;
    machine.adopt(module);
    crate::link_text(module, include_str!("stdio.ll"), machine)?;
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
    module.run_passes("default<O3>", Some(machine))?;
    crate::loops::make_natural(module)?;
    strengthen_fences(module);
    link::link(&machine.emit(module, FileKind::LLVMObjectFile)?, &processor)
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
