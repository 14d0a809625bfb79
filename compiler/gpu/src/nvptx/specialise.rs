//! Makes a specialisation of a kernel from its optimised form.

use std::collections::HashSet;
use std::mem::offset_of;

use gantry_abi::GantryGrid;
use gantry_compiler::{KernelInfo, Specialisation};
use gantry_llvm::{
    AttributePlace, Builder, Error, Function, Metadata, Module, Opcode, Result, TargetMachine,
    Value,
};
use gantry_vectoriser::coarsen::{coarsen, item_number};
use gantry_vectoriser::cost_of_varying;

use super::{BARRIER, THREAD_LIMIT, register_name};
use crate::entry;
use crate::work_item::Register;

const WARP: u32 = 32;
const FIELDS_BY_AXIS: [usize; 4] = [
    offset_of!(GantryGrid, global_offset),
    offset_of!(GantryGrid, global_size),
    offset_of!(GantryGrid, group_count),
    offset_of!(GantryGrid, first_group),
];

/// With the group's size known, loops over it can be unrolled.
const BEFORE: &str = "sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop(loop-unroll-full),early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const AFTER: &str = "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,adce,simplifycfg,infer-alignment";

pub fn apply(
    module: &Module<'_>,
    machine: &TargetMachine,
    kernel: &KernelInfo,
    wanted: &Specialisation,
) -> Result<()> {
    let entry = keep_only(module, &entry::name(kernel))?;
    if wanted.swaps_axes && !is_contiguous_along_y(module, entry)? {
        return Err(Error("its memory is not contiguous along y".into()));
    }
    let approximated = approximated_constants(module);
    replace_grid(module, entry, wanted);
    replace_registers(module, entry, kernel, wanted);
    // With a limit, the driver spends registers so freely that few groups fit.
    entry.remove_attribute(AttributePlace::Function, THREAD_LIMIT);
    mark_aligned_pointers(module, entry, kernel, wanted.pointer_alignment);
    entry.run_passes(BEFORE, Some(machine))?;
    coarsen(module, entry, wanted.items, module.function(BARRIER))?;
    module.run_passes("always-inline,globaldce", None)?;
    entry.run_passes(AFTER, Some(machine))?;
    match approximated_constants(module).is_subset(&approximated) {
        true => Ok(()),
        false => Err(Error("the driver might round a constant otherwise".into())),
    }
}

fn keep_only<'c>(module: &Module<'c>, name: &str) -> Result<Function<'c>> {
    for function in module.functions() {
        if !function.is_declaration() && function.users().is_empty() && function.name() != name {
            function.erase();
        }
    }
    module.run_passes("globaldce", None)?;
    let missing = || Error(format!("there is no entry '{name}'"));
    module.function(name).ok_or_else(missing)
}

/// The constants that approximate instructions are applied to, with each instruction. The driver
/// may work out such a result itself, and more exactly than the GPU does.
fn approximated_constants<'c>(module: &Module<'c>) -> HashSet<(String, Value<'c>)> {
    let found = |call: Value<'c>| {
        let name = call.callee()?.intrinsic_name()?;
        let operand = call.arguments().pop()?;
        let approximates = name.contains(".approx") || name.contains(".div.full");
        (approximates && operand.is_constant()).then_some((name, operand))
    };
    module
        .instructions()
        .into_iter()
        .filter_map(found)
        .collect()
}

/// Whether neighbours along the second dimension use neighbouring memory more than those along the first.
fn is_contiguous_along_y<'c>(module: &Module<'c>, entry: Function<'c>) -> Result<bool> {
    let cost = |axis| {
        let id = module.intrinsic(&register_name(Register::LocalId, axis), &[]);
        cost_of_varying(module, entry, &id.users(), WARP)
    };
    Ok(2 * cost(1)? < cost(0)?)
}

/// Lets the back end move neighbouring words with one instruction.
fn mark_aligned_pointers<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
    alignment: u64,
) {
    let Some(&block) = entry.parameters().get(1) else {
        return;
    };
    let context = module.context();
    let offset_of = |address: Value<'c>| {
        let is_in_bytes = address.is(Opcode::LLVMGetElementPtr)
            && address.operand(0) == block
            && address.indexed_type() == context.int_type(8);
        match is_in_bytes {
            true => address.operand(1).as_unsigned(),
            false => (address == block).then_some(0),
        }
    };
    let bytes = Metadata::from_constant(context.int_type(64).const_int(alignment as i64));
    let mut loads = entry.instructions();
    loads.retain(|each| each.is(Opcode::LLVMLoad) && each.ty().is_pointer());
    for load in loads {
        let offset = offset_of(load.operand(0));
        if kernel
            .pointer_offsets()
            .any(|known| Some(known.into()) == offset)
        {
            load.set_metadata("align", context.metadata_node(&[bytes]));
        }
    }
}

/// Has the kernel read a copy of the grid that describes its work-items, not the threads.
fn replace_grid<'c>(module: &Module<'c>, entry: Function<'c>, wanted: &Specialisation) {
    let context = module.context();
    let (builder, word) = (Builder::new(context), context.int_type(64));
    builder.position_at_start(entry.entry().expect("an entry has a body"));
    let (given, size) = (entry.parameters()[0], size_of::<GantryGrid>());
    let grid = builder.alloca(word.array(size as u64 / 8));
    given.replace_all_uses_with(grid);
    let load = |offset: usize| builder.load(word, builder.const_offset(given, offset as i64));
    let store =
        |value, offset: usize| builder.store(value, builder.const_offset(grid, offset as i64));
    for offset in (0..size).step_by(8) {
        store(load(offset), offset);
    }
    for axis in 0..3 {
        for field in FIELDS_BY_AXIS {
            let mut value = load(field + 8 * wanted.launched_axis(axis));
            if field == offset_of!(GantryGrid, global_size) && axis == wanted.axis {
                value = builder.mul(value, word.const_int(wanted.items.into()));
            }
            store(value, field + 8 * axis);
        }
        let extent = context.int_type(32).const_int(wanted.group[axis].into());
        store(extent, offset_of!(GantryGrid, local_size) + 4 * axis);
    }
}

fn replace_registers<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
    wanted: &Specialisation,
) {
    let context = module.context();
    let builder = Builder::new(context);
    builder.position_at_start(entry.entry().expect("an entry has a body"));
    let int = |value: u32| context.int_type(32).const_int(value.into());
    let register = |register, axis| module.intrinsic(&register_name(register, axis), &[]);
    let registers = || [Register::LocalId, Register::LocalSize, Register::GroupId];
    let old_calls = [0, 1, 2].map(|axis| registers().map(|each| register(each, axis).users()));
    let mut changes = Vec::new();
    for (axis, calls) in old_calls.into_iter().enumerate() {
        let launched = wanted.launched_axis(axis);
        let threads = wanted.launched_group()[launched];
        let thread = builder.call(register(Register::LocalId, launched), &[]);
        let range = context.range_attribute(32, 0..threads.into());
        thread.add_attribute(AttributePlace::Return, range);
        let item = || item_number(module, &builder, wanted.items);
        let local_id = if axis != wanted.axis {
            thread
        } else if launched == 0 || kernel.uses_groups {
            // Each warp keeps its work-items, and so its pattern of addresses and banks.
            builder.add(thread, builder.mul(item(), int(threads)))
        } else {
            // Neighbouring rows often read the same data.
            builder.add(builder.mul(thread, int(wanted.items)), item())
        };
        let group_id = builder.call(register(Register::GroupId, launched), &[]);
        changes.extend(
            calls
                .into_iter()
                .zip([local_id, int(wanted.group[axis]), group_id]),
        );
    }
    for (calls, value) in changes {
        for call in calls {
            call.replace_all_uses_with(value);
            call.erase();
        }
    }
}
