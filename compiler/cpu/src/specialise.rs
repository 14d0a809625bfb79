//! Turns an item function into that of a specialisation.

use gantry_builtins::BARRIER;
use gantry_compiler::{ArgumentKind, Effort, Grouping, Specialisation};
use gantry_llvm::{AttributePlace, Builder, Error, Module, Result, Value};
use gantry_vectoriser::coarsen::{Company, coarsen, item_number};
use gantry_vectoriser::ir::copy_function;
use gantry_vectoriser::{Burden, buffers, weighted_size};

use crate::item::{Input, Item, Query};
use crate::lanes::best_dimension;
use crate::local;
use crate::optimise::{forget_single_thread_facts, optimise};
use crate::processor::Processor;

/// Items that run together must get by with less than this share of their instructions.
const WORK_PERCENT: u64 = 75;
/// This many instructions take about a tenth of a second to compile.
const SIZE_LIMIT: usize = 640;
const AFTER_COARSENING: &str = "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
    early-cse<memssa>,instcombine<no-verify-fixpoint>,adce";

/// Specialises and optimises the item function, or says why that is impossible or not worth a build.
pub fn apply<'c>(module: &Module<'c>, processor: &Processor, item: &Item<'c>) -> Result<()> {
    let wanted = &processor.wanted;
    if wanted.assumptions.has_small_ids {
        item.assume_small_ids(module.context());
    }
    let burden = |function| {
        let shapes = item.shapes_in_vector(wanted.vectors.axis.unwrap_or(0));
        Burden::of(module, function, &shapes, processor.lanes())
    };
    let mut original_burden = None;
    if wanted.grouping.is_none() && wanted.effort == Effort::IfPromising {
        let original = copy_function(module, item.function);
        optimise(module, processor, original)?;
        original_burden = Some(burden(original)?);
        original.erase();
    }

    if let Some(grouping) = &wanted.grouping {
        translate_ids(module, item, grouping);
        let shares_thread = grouping.items > 1 || processor.most_lanes() > 1;
        if grouping.group == [1; 3] && shares_thread && !item.kernel.needs_lockstep {
            local::make_private(module, item.function, item.parameter(Input::Slots))?;
        } else if grouping.joins_groups() {
            if !item.parameter(Input::Slots).users().is_empty() {
                return Err(Error("it has work-group collectives".into()));
            }
            local::repeat_for_groups(module, item.function, grouping.items)?;
        }
    }
    for known in &wanted.assumptions.constants {
        let parameter = item.function.parameters()[known.argument];
        if parameter.ty().is_int() {
            parameter.replace_all_uses_with(parameter.ty().const_int(known.value as i64));
        }
    }
    // Optimising uses the marks, and then forgets them along with those of `restrict`.
    mark_separate_buffers(module, item, wanted);
    optimise(module, processor, item.function)?;
    mark_separate_buffers(module, item, wanted);

    if let Some(original) = original_burden
        && !burden(item.function)?.is_lighter_than(&original)
    {
        return Err(Error("knowing its arguments saves too little".into()));
    }
    match &wanted.grouping {
        Some(grouping) if grouping.items > 1 => {
            run_items_together(module, processor, item, grouping)
        }
        _ => Ok(()),
    }
}

fn mark_separate_buffers<'c>(module: &Module<'c>, item: &Item<'c>, wanted: &Specialisation) {
    if wanted.assumptions.has_separate_buffers {
        buffers::mark_separate(module.context(), item.function, &item.buffers());
    }
}

/// Gives the kernel its own ids and sizes in place of those of the launch.
fn translate_ids<'c>(module: &Module<'c>, item: &Item<'c>, grouping: &Grouping) {
    let context = module.context();
    let mut uses = Vec::new();
    for &input in &item.inputs {
        if let Input::Answer(query, axis) = input {
            let parameter = item.parameter(input);
            uses.push((query, axis, parameter, parameter.users()));
        }
    }
    let builder = Builder::new(context);
    builder.position_at_start(item.function.entry().expect("an item has a body"));
    // All places are found first, since one query's answer may be another's parameter.
    let mut changes = Vec::new();
    for (query, axis, parameter, users) in uses {
        let value = answer(module, &builder, item, grouping, query, axis);
        for user in users {
            let places = (0..user.operand_count()).filter(|&at| user.operand(at) == parameter);
            changes.extend(places.map(|at| (user, at, value)));
        }
    }
    for (user, at, value) in changes {
        user.set_operand(at, value);
    }
    for (axis, extent) in grouping.launched_group().into_iter().enumerate() {
        let place = AttributePlace::Parameter(item.position(Input::Answer(Query::LocalId, axis)));
        (item.function).add_attribute(place, context.range_attribute(64, 0..extent.into()));
    }
}

fn answer<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    item: &Item<'c>,
    grouping: &Grouping,
    query: Query,
    axis: usize,
) -> Value<'c> {
    let launched = |query| item.parameter(Input::Answer(query, grouping.launched_axis(axis)));
    let (given, ty) = (launched(query), launched(query).ty());
    let items = ty.const_int(grouping.items.into());
    let among_neighbours = |id| {
        let number = builder.int_cast(item_number(module, builder, grouping.items), ty, false);
        builder.add(builder.mul(id, items), number)
    };
    let is_stretched = axis == grouping.axis && grouping.items > 1;
    let has_one_each = grouping.group == [1; 3] || (is_stretched && grouping.joins_groups());
    let size = || match launched(Query::GlobalSize) {
        size if is_stretched => builder.mul(size, items),
        size => size,
    };
    let from_offset = || match builder.sub(launched(Query::GlobalId), launched(Query::GlobalOffset))
    {
        id if is_stretched => among_neighbours(id),
        id => id,
    };
    match query {
        Query::LocalSize | Query::EnqueuedLocalSize => ty.const_int(grouping.group[axis].into()),
        // Answered from the grid, these let vectors run across groups of one work-item.
        Query::LocalId if grouping.group[axis] == 1 => ty.zero(),
        Query::GroupId if has_one_each => from_offset(),
        Query::GroupCount if has_one_each => size(),
        _ if !is_stretched => given,
        Query::GlobalSize => size(),
        Query::LocalId => among_neighbours(given),
        Query::GlobalId => builder.add(from_offset(), launched(Query::GlobalOffset)),
        Query::GroupId | Query::GroupCount | Query::GlobalOffset => given,
    }
}

fn run_items_together<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
    grouping: &Grouping,
) -> Result<()> {
    let is_optional = processor.wanted.effort == Effort::IfPromising;
    // Generating code is most of a build, and takes a core from the kernel.
    let size = item.function.instructions().len() * grouping.items as usize;
    if is_optional && size > SIZE_LIMIT {
        return Err(Error(format!("it would have {size} instructions")));
    }
    let must_pay = is_optional && !item.observes_groups();
    if must_pay && best_dimension(module, processor, item)? == grouping.axis {
        return Err(Error("its vectors run along that dimension".into()));
    }
    let size_of_one = (must_pay.then(|| weighted_size(module, item.function))).transpose()?;
    if grouping.joins_groups() && item.kernel.has_argument(ArgumentKind::Local) {
        return Err(Error("each group needs local memory of its own".into()));
    }
    let company = if grouping.joins_tasks() {
        Company::Tasks
    } else {
        Company::InGroups(module.function(BARRIER))
    };
    coarsen(module, item.function, grouping.items, company)?;
    (item.function).run_passes(AFTER_COARSENING, Some(&processor.machine))?;
    if let Some(size_apart) = size_of_one.map(|size| size * u64::from(grouping.items))
        && 100 * weighted_size(module, item.function)? >= WORK_PERCENT * size_apart
    {
        return Err(Error("its work-items share too little work".into()));
    }
    module.run_passes("always-inline,globaldce", None)?;
    // Inlining marks the lifetimes of private arrays again.
    forget_single_thread_facts(item.function);
    mark_separate_buffers(module, item, &processor.wanted);
    Ok(())
}
