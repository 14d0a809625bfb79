//! Turns an item function into that of a specialisation.

use gantry_builtins::BARRIER;
use gantry_compiler::Specialisation;
use gantry_llvm::{AttributePlace, Builder, Error, Module, Result, Value};
use gantry_vectoriser::coarsen::{coarsen, item_number};
use gantry_vectoriser::ir::copy_function;
use gantry_vectoriser::{Burden, buffers, weighted_size};

use crate::item::{Input, Item, Query};
use crate::kernel::best_dimension;
use crate::optimise::optimise;
use crate::processor::Processor;

/// Items that run together must get by with less than this share of their instructions.
const WORK_PERCENT: u64 = 75;
/// This many instructions take about a tenth of a second to compile.
const SIZE_LIMIT: usize = 640;
const AFTER_COARSENING: &str = "early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
    early-cse<memssa>,instcombine<no-verify-fixpoint>,adce";

/// Specialises and optimises the item function, or says why that is impossible or not worth a build.
pub fn apply<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
    wanted: &Specialisation,
) -> Result<()> {
    let is_relaxed = |each: Value<'_>| each.fast_math_flags() != 0;
    if module.instructions().into_iter().any(is_relaxed) {
        return Err(Error("with relaxed math it might round otherwise".into()));
    }
    let burden = |function| {
        let shapes = item.shapes_in_vector(0);
        Burden::of(module, function, &shapes, processor.lanes())
    };
    let gains_only_by_arguments = wanted.items == 1 && wanted.group[..2] == [1, 1];
    let mut original_burden = None;
    if gains_only_by_arguments && !wanted.is_forced {
        let original = copy_function(module, item.function);
        optimise(module, processor, original)?;
        original_burden = Some(burden(original)?);
        original.erase();
    }

    translate_ids(module, item, wanted);
    for known in &wanted.assumptions.constants {
        let parameter = item.function.parameters()[known.argument];
        parameter.replace_all_uses_with(parameter.ty().const_int(known.value as i64));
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
    run_items_together(module, processor, item, wanted)
}

fn mark_separate_buffers<'c>(module: &Module<'c>, item: &Item<'c>, wanted: &Specialisation) {
    if wanted.assumptions.has_separate_buffers {
        buffers::mark_separate(module.context(), item.function, &item.buffers());
    }
}

/// Gives the kernel its own ids and sizes in place of those of the launch.
fn translate_ids<'c>(module: &Module<'c>, item: &Item<'c>, wanted: &Specialisation) {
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
        let value = answer(module, &builder, item, wanted, query, axis);
        for user in users {
            let places = (0..user.operand_count()).filter(|&at| user.operand(at) == parameter);
            changes.extend(places.map(|at| (user, at, value)));
        }
    }
    for (user, at, value) in changes {
        user.set_operand(at, value);
    }
    for (axis, extent) in wanted.launched_group().into_iter().enumerate() {
        let place = AttributePlace::Parameter(item.position(Input::Answer(Query::LocalId, axis)));
        (item.function).add_attribute(place, context.range_attribute(64, 0..extent.into()));
    }
}

fn answer<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    item: &Item<'c>,
    wanted: &Specialisation,
    query: Query,
    axis: usize,
) -> Value<'c> {
    let launched = |query| item.parameter(Input::Answer(query, wanted.launched_axis(axis)));
    let (given, ty) = (launched(query), launched(query).ty());
    let items = ty.const_int(wanted.items.into());
    let among_neighbours = |id| {
        let number = builder.int_cast(item_number(module, builder, wanted.items), ty, false);
        builder.add(builder.mul(id, items), number)
    };
    match query {
        Query::LocalSize | Query::EnqueuedLocalSize => ty.const_int(wanted.group[axis].into()),
        _ if axis != wanted.axis || wanted.items == 1 => given,
        Query::GlobalSize => builder.mul(given, items),
        Query::LocalId => among_neighbours(given),
        Query::GlobalId => {
            let offset = launched(Query::GlobalOffset);
            builder.add(among_neighbours(builder.sub(given, offset)), offset)
        }
        Query::GroupId | Query::GroupCount | Query::GlobalOffset => given,
    }
}

fn run_items_together<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
    wanted: &Specialisation,
) -> Result<()> {
    if wanted.items == 1 {
        return Ok(());
    }
    // Generating code is most of a build, and takes a core from the kernel.
    let size = item.function.instructions().len() * wanted.items as usize;
    if !wanted.is_forced && size > SIZE_LIMIT {
        return Err(Error(format!("it would have {size} instructions")));
    }
    let must_pay = !wanted.is_forced && !item.observes_groups();
    if must_pay && best_dimension(module, processor, item)? == wanted.axis {
        return Err(Error("its vectors run along that dimension".into()));
    }
    let size_of_one = (must_pay.then(|| weighted_size(module, item.function))).transpose()?;
    coarsen(
        module,
        item.function,
        wanted.items,
        module.function(BARRIER),
    )?;
    (item.function).run_passes(AFTER_COARSENING, Some(&processor.machine))?;
    if let Some(size_apart) = size_of_one.map(|size| size * u64::from(wanted.items))
        && 100 * weighted_size(module, item.function)? >= WORK_PERCENT * size_apart
    {
        return Err(Error("its work-items share too little work".into()));
    }
    module.run_passes("always-inline,globaldce", None)
}
