//! Builds what is assumed of a launch's arguments into an entry.

use gantry_compiler::{ArgumentInfo, Assumptions, KernelInfo};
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
    let loads = argument_loads(module, entry);
    let buffer_at = |(load, offset): &(Value<'c>, usize)| {
        let starts_here = |each: &ArgumentInfo| each.is_buffer() && each.offset as usize == *offset;
        let index = kernel.arguments.iter().position(starts_here)?;
        load.ty().is_pointer().then_some((*load, index))
    };
    let pointers: Vec<_> = loads.iter().filter_map(buffer_at).collect();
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
    for known in &assumed.constants {
        let key = kernel.arguments[known.argument].key().unwrap_or_default();
        for &(load, offset) in loads.iter().filter(|(load, _)| load.ty().is_int()) {
            let end = offset + module.data_layout().size_of(load.ty()) as usize;
            if key.start <= offset && end <= key.end {
                let bits = known.value >> (8 * (offset - key.start));
                load.replace_all_uses_with(load.ty().const_int(bits as i64));
            }
        }
    }
}

/// The loads from the argument block, each with its offset.
fn argument_loads<'c>(module: &Module<'c>, entry: Function<'c>) -> Vec<(Value<'c>, usize)> {
    let Some(&block) = entry.parameters().get(1) else {
        return Vec::new();
    };
    let byte = module.context().int_type(8);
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
    let with_offset = |load: Value<'c>| Some((load, offset_of(load.operand(0))? as usize));
    let instructions = entry.instructions().into_iter();
    let loads = instructions.filter(|each| each.is(Opcode::LLVMLoad));
    loads.filter_map(with_offset).collect()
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
