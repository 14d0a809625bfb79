//! Builds what is assumed of a launch's arguments into an entry.

use gantry_compiler::{Assumptions, KernelInfo};
use gantry_llvm::{Function, Metadata, Module, Opcode, Value};
use gantry_portable::space;
use gantry_vectoriser::buffers;
use gantry_vectoriser::ir::{accessed_pointer, has_side_effects, intrinsic_name};

use super::BARRIER;
use crate::{loops, read_only};

pub fn apply<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
    assumed: &Assumptions,
) {
    let context = module.context();
    let loads = argument_loads(module, entry, kernel);
    let mut pointers = loads.clone();
    pointers.retain(|&(_, index)| kernel.arguments[index].is_buffer());
    if assumed.has_aligned_pointers {
        // The back end can then move neighbouring words with one instruction.
        let bytes = context
            .int_type(64)
            .const_int(Assumptions::ALIGNMENT as i64);
        let alignment = context.metadata_node(&[Metadata::from_constant(bytes)]);
        for (load, _) in &pointers {
            load.set_metadata("align", alignment);
        }
    }
    if assumed.has_separate_buffers {
        separate_buffers(module, entry, kernel, &pointers);
    }
    for (load, index) in loads {
        let known = assumed.constants.iter().find(|it| it.argument == index);
        if let Some(known) = known.filter(|_| load.ty().is_int()) {
            load.replace_all_uses_with(load.ty().const_int(known.value as i64));
        }
    }
}

/// The loads of whole arguments from the argument block, each with the argument's index.
fn argument_loads<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
) -> Vec<(Value<'c>, usize)> {
    let Some(&block) = entry.parameters().get(1) else {
        return Vec::new();
    };
    let (byte, layout) = (module.context().int_type(8), module.data_layout());
    let offset_of = |address: Value<'c>| {
        let is_in_bytes = address.is(Opcode::LLVMGetElementPtr)
            && address.operand(0) == block
            && address.indexed_type() == byte;
        if is_in_bytes {
            address.operand(1).as_unsigned()
        } else {
            (address == block).then_some(0)
        }
    };
    let with_index = |load: Value<'c>| {
        let place = (offset_of(load.operand(0))?, layout.size_of(load.ty()));
        let mut arguments = kernel.arguments.iter();
        let index = arguments.position(|each| (each.offset.into(), each.size.into()) == place)?;
        let is_as_declared = load.ty().is_pointer() || !kernel.arguments[index].is_buffer();
        is_as_declared.then_some((load, index))
    };
    let instructions = entry.instructions().into_iter();
    let loads = instructions.filter(|each| each.is(Opcode::LLVMLoad));
    loads.filter_map(with_index).collect()
}

fn separate_buffers<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
    pointers: &[(Value<'c>, usize)],
) {
    // An argument that is loaded twice must not count as two buffers.
    let is_loaded_once = |index| pointers.iter().filter(|each| each.1 == index).count() == 1;
    let (starts, indices): (Vec<Value<'c>>, Vec<usize>) = (pointers
        .iter()
        .filter(|each| is_loaded_once(each.1))
        .copied())
    .unzip();
    let marked = buffers::mark_separate(module.context(), entry, &starts);

    // A pointer that comes from memory might lead into any buffer.
    let barrier = module.function(BARRIER);
    let is_accounted_for = |write: Value<'c>| match accessed_pointer(write) {
        Some(pointer) => {
            marked.iter().any(|each| each.0 == write)
                || pointer.ty().address_space() == Some(space::LOCAL)
                || buffers::origin(pointer).is_some_and(|start| start.is(Opcode::LLVMAlloca))
        }
        None => barrier.is_some() && write.callee() == barrier || is_hint(write),
    };
    let instructions = entry.instructions().into_iter();
    let mut writes = instructions.filter(|&each| has_side_effects(each));
    // Such loads rule out an early start, which is worth more to straight code.
    if loops::has_any(entry) && writes.all(is_accounted_for) {
        for &(access, buffer) in &marked {
            if !kernel.arguments[indices[buffer]].may_write {
                read_only::mark_if_plain_load(module.context(), access);
            }
        }
    }
}

fn is_hint(call: Value<'_>) -> bool {
    intrinsic_name(call).is_some_and(|name| {
        [
            "llvm.lifetime.",
            "llvm.assume",
            "llvm.experimental.noalias.",
        ]
        .iter()
        .any(|start| name.starts_with(start))
    })
}
