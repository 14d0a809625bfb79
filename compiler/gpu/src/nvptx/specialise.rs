//! Makes a specialisation of a kernel from its optimised form.

use std::mem::offset_of;

use gantry_abi::GantryGrid;
use gantry_compiler::{ArgumentKind, Grouping, KernelInfo, Specialisation};
use gantry_llvm::{
    AttributePlace, Builder, Error, Function, IntPredicate, Module, Result, TargetMachine, Value,
};
use gantry_vectoriser::coarsen::{Company, coarsen, item_number};
use gantry_vectoriser::cost_of_varying;
use gantry_vectoriser::ir::is_division;

use super::{BARRIER, THREAD_LIMIT, approximations, assumptions, register_name};
use crate::work_item::Register;
use crate::{entry, unroll};

const WARP: u32 = 32;
const FIELDS_BY_AXIS: [usize; 4] = [
    offset_of!(GantryGrid, global_offset),
    offset_of!(GantryGrid, global_size),
    offset_of!(GantryGrid, group_count),
    offset_of!(GantryGrid, first_group),
];

/// Loops up to a known size can be unrolled, and sums in a buffer of their own kept in registers.
const BEFORE: &str = "sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(licm<allowspeculation>),loop(loop-unroll-full),early-cse,\
    instcombine<no-verify-fixpoint>,simplifycfg";
/// A read of an image is far shorter once its format is known and its unused channels are gone. The loops
/// of a filter can then be unrolled, so that work-items which run together share their pixels.
const FOR_IMAGES: &str = "scalarizer,instcombine<no-verify-fixpoint>,adce,simplifycfg,\
    loop-unroll<O3;no-partial;no-runtime>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg";
const AFTER: &str = "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,adce,simplifycfg,infer-alignment";

pub fn apply<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    kernel: &KernelInfo,
    wanted: &Specialisation,
) -> Result<()> {
    let Some(grouping) = &wanted.grouping else {
        return Err(Error("a GPU's version needs a group size".into()));
    };
    let entry = keep_only(module, &entry::name(kernel))?;
    if grouping.swaps_axes && !is_contiguous_along_y(module, entry)? {
        return Err(Error("its memory is not contiguous along y".into()));
    }
    approximations::mark_operands(module, entry);
    replace_grid(module, entry, grouping);
    replace_registers(module, entry, kernel, grouping);
    // With a limit, the driver spends registers so freely that few groups fit.
    entry.remove_attribute(AttributePlace::Function, THREAD_LIMIT);
    let zero = |builder: &Builder<'c>| hidden_zero(builder, entry, grouping);
    hide_zero_divisors(module, entry, zero);
    assumptions::apply(module, entry, kernel, &wanted.assumptions);
    if !wanted.assumptions.constants.is_empty() {
        // The original's loops are marked as unrolled enough, but their lengths were unknown then.
        (entry.instructions().iter()).for_each(|each| each.remove_metadata("llvm.loop"));
    }
    entry.run_passes(BEFORE, Some(machine))?;
    if kernel.has_argument(ArgumentKind::Image) {
        // The inner loops go first, and what they shrink to decides about the outer ones.
        entry.run_passes(&[FOR_IMAGES; 2].join(","), Some(machine))?;
    }
    if grouping.joins_groups() {
        return Err(Error("only a CPU runs several groups in one thread".into()));
    }
    let company = Company::InGroups(module.function(BARRIER));
    coarsen(module, entry, grouping.items, company)?;
    module.run_passes("always-inline,globaldce", None)?;
    unroll::loops_that_wait(module, machine, entry)?;
    entry.run_passes(AFTER, Some(machine))?;
    approximations::hide_operands(module, entry, zero);
    Ok(())
}

/// An `i32` that is zero in every launch of the specialisation, as no compiler can know.
fn hidden_zero<'c>(builder: &Builder<'c>, entry: Function<'c>, grouping: &Grouping) -> Value<'c> {
    let int = builder.context().int_type(32);
    let field = offset_of!(GantryGrid, local_size) as i64;
    let width = builder.load(int, builder.const_offset(entry.parameters()[0], field));
    builder.sub(width, int.const_int(grouping.launched_group()[0].into()))
}

/// LLVM would delete the code around a division by a known zero, which the original survives.
fn hide_zero_divisors<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    zero: impl Fn(&Builder<'c>) -> Value<'c>,
) {
    let builder = Builder::new(module.context());
    let mut divisions = entry.instructions();
    divisions.retain(|&each| is_division(each) && !each.operand(1).is_constant());
    for division in divisions {
        let (divisor, ty) = (division.operand(1), division.ty());
        builder.position_before(division);
        let mut hidden = builder.int_cast(zero(&builder), ty.scalar(), false);
        if ty.is_vector() {
            hidden = builder.splat(hidden, ty.element_count() as u32);
        }
        let is_zero = builder.icmp(IntPredicate::LLVMIntEQ, divisor, ty.zero());
        division.set_operand(1, builder.select(is_zero, hidden, divisor));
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

/// Whether neighbours along the second dimension use neighbouring memory more than those along the first.
fn is_contiguous_along_y<'c>(module: &Module<'c>, entry: Function<'c>) -> Result<bool> {
    let cost = |axis| {
        let id = module.intrinsic(&register_name(Register::LocalId, axis), &[]);
        cost_of_varying(module, entry, &id.users(), WARP)
    };
    Ok(2 * cost(1)? < cost(0)?)
}

/// Has the kernel read a copy of the grid that describes its work-items, not the threads.
fn replace_grid<'c>(module: &Module<'c>, entry: Function<'c>, grouping: &Grouping) {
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
            let mut value = load(field + 8 * grouping.launched_axis(axis));
            if field == offset_of!(GantryGrid, global_size) && axis == grouping.axis {
                value = builder.mul(value, word.const_int(grouping.items.into()));
            }
            store(value, field + 8 * axis);
        }
        let extent = context.int_type(32).const_int(grouping.group[axis].into());
        store(extent, offset_of!(GantryGrid, local_size) + 4 * axis);
    }
}

fn replace_registers<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelInfo,
    grouping: &Grouping,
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
        let launched = grouping.launched_axis(axis);
        let threads = grouping.launched_group()[launched];
        let thread = builder.call(register(Register::LocalId, launched), &[]);
        let range = context.range_attribute(32, 0..threads.into());
        thread.add_attribute(AttributePlace::Return, range);
        let item = || item_number(module, &builder, grouping.items);
        let local_id = if axis != grouping.axis {
            thread
        } else if launched == 0 || kernel.uses_groups {
            // Each warp keeps its work-items, and so its pattern of addresses and banks.
            builder.add(thread, builder.mul(item(), int(threads)))
        } else {
            // Neighbouring rows often read the same data.
            builder.add(builder.mul(thread, int(grouping.items)), item())
        };
        let group_id = builder.call(register(Register::GroupId, launched), &[]);
        changes.extend(
            calls
                .into_iter()
                .zip([local_id, int(grouping.group[axis]), group_id]),
        );
    }
    for (calls, value) in changes {
        for call in calls {
            call.replace_all_uses_with(value);
            call.erase();
        }
    }
}
