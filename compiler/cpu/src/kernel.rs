//! Takes one kernel from its item function to its `GantryObjectKernel`.

use crate::Remark;
use crate::debug;
use crate::descriptor::Descriptor;
use crate::entry::{self, Plan, Stage, Workspace};
use crate::item::{Input, Item};
use crate::lanes::{self, Obstacle};
use crate::local;
use crate::masks;
use crate::processor::Processor;
use crate::specialise;
use crate::sub_groups::{self, Order};
use crate::variants::{self, Rows};
use gantry_abi::{
    GANTRY_KERNEL_HAS_NO_LOOPS, GANTRY_KERNEL_IGNORES_GROUPS, GANTRY_KERNEL_MAY_FLUSH_DENORMALS,
    GANTRY_KERNEL_VECTORS_ALONG_Y, GantryObjectKernel,
};
use gantry_builtins::BARRIER;
use gantry_compiler::Lanes;
use gantry_llvm::{Builder, Error, Linkage, Module, Result};
use gantry_portable::debug::forget_variables;
use gantry_vectoriser::frame::{self, Frame};
use gantry_vectoriser::regions::{self, Request};
use gantry_vectoriser::waiting::{synchronises, synchronises_in_a_loop};

/// Blocks are merged first, or `instcombine` would sink a loop's counter into its back edge.
const ENTRY_PASSES: &str = "always-inline,globaldce,function(sroa<modify-cfg>,early-cse,simplifycfg,\
    instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm<allowspeculation>))";
/// `indvars` widens `int` counters, which saves an extension for each address.
const COUNTER_PASSES: &str = "loop(indvars),adce";
/// The time that those take grows with the square of the number of loops.
const MAX_LOOPS_FOR_COUNTERS: usize = 100;

/// The search for pairs would slow a larger build.
const MAX_INSTRUCTIONS_FOR_PAIRS: usize = 1500;

/// More private memory than this, times the lanes, would crowd the cache.
const VECTOR_FRAME_LIMIT: u64 = 32 << 10;
/// The alignment that the caller gives the workspace.
const WORKSPACE_ALIGNMENT: u64 = 128;

pub fn build<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: Item<'c>,
) -> Result<(Descriptor<'c>, Remark)> {
    item.answer_queries(module.context());
    let (descriptor, remark) = match sub_groups::order(processor, &item)? {
        Some(order) => build_in_order(module, processor, &item, order)?,
        None => build_in_both_orders(module, processor, &item)?,
    };
    descriptor.write(module);
    Ok((descriptor, remark))
}

fn build_in_both_orders<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
) -> Result<(Descriptor<'c>, Remark)> {
    let (linear, _) = build_in_order(module, processor, &item.copy(module), Order::Linear)?;
    let (mut both, remark) = build_in_order(module, processor, item, Order::Rows)?;
    both.entry = entry::choose_order(module, &item.kernel, both.entry, linear.entry);
    let numbers = &mut both.numbers;
    numbers.group_bytes = numbers.group_bytes.max(linear.numbers.group_bytes);
    numbers.item_bytes = numbers.item_bytes.max(linear.numbers.item_bytes);
    Ok((both, remark))
}

fn build_in_order<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
    order: Order,
) -> Result<(Descriptor<'c>, Remark)> {
    let (function, kernel) = (item.function, &item.kernel);
    let sees_sub_groups = sub_groups::lower(module, item, order);
    // Lanes, and sub-groups that take turns, would all be shown with one work-item's variables.
    let takes_turns = sees_sub_groups || kernel.required_sub_group_size.is_some();
    if module.has_debug_info()
        && (kernel.needs_lockstep || (takes_turns && synchronises_in_a_loop(function)))
    {
        forget_variables(module, function);
    }
    specialise::apply(module, processor, item)?;
    debug::mark_in_every_region(module, function);
    let static_local =
        local::place_variables(module, function, item.parameter(Input::StaticLocal))?;
    let observes_groups = item.observes_groups();
    let (slot_padding, slot_bytes) = room_for_slots(processor, item);

    let mut obstacle =
        lanes::reason_for_one(processor, function).filter(|_| !kernel.needs_lockstep);
    let mut frame = Frame::default();
    frame::move_private_memory(
        module,
        function,
        item.frame_parameters(),
        &mut frame,
        obstacle.is_none(),
    );
    if frame.bytes_per_lane() > VECTOR_FRAME_LIMIT && !kernel.needs_lockstep {
        obstacle.get_or_insert(Obstacle::certain(format!(
            "a work-item has {} bytes of private memory",
            frame.bytes_per_lane()
        )));
    }
    let group_shapes: Vec<_> = item
        .inputs
        .iter()
        .map(|input| input.shape_in_group())
        .collect();
    let barrier = module.function(BARRIER);
    let waits = barrier.is_some_and(|barrier| {
        barrier
            .users()
            .iter()
            .any(|call| call.block().function() == function)
    });
    let ignores_groups = !observes_groups && !waits;
    // The plugin may give other groups to a kernel that ignores them.
    let known_group = (processor.wanted.grouping)
        .map(|grouping| grouping.launched_group())
        .filter(|_| !ignores_groups);
    let largest_group = known_group
        .or(kernel.required_group_size)
        .filter(|_| !ignores_groups);
    let along = match (largest_group, processor.wanted.vectors.axis) {
        _ if obstacle.is_some() || kernel.needs_lockstep => 0,
        // A work-item may wait for those with lower ids, so their order must stay.
        _ if ignores_groups && function.instructions().into_iter().any(synchronises) => 0,
        (Some([width, height, _]), _) => usize::from(width == 1 && height > 1),
        (None, Some(axis)) => axis,
        (None, None) if ignores_groups => lanes::best_dimension(module, processor, item)?,
        (None, None) => 0,
    };
    let row_lanes = largest_group.map_or(Lanes::MOST, |group| Lanes::for_row(group[along].into()));
    let mut most_lanes = row_lanes.min(processor.most_lanes());
    // In a wider vector, the ids of sub-groups would not step evenly.
    if sees_sub_groups && kernel.sub_group_size > 1 {
        most_lanes = most_lanes.min(kernel.sub_group_size);
    }
    let narrow_lanes = if kernel.needs_lockstep {
        kernel.sub_group_size
    } else {
        processor.lanes().min(most_lanes)
    };
    let vector_shapes = item.shapes_in_vector(along);
    let request = Request {
        function,
        barrier,
        frame: item.frame_parameters(),
        group_shapes: &group_shapes,
        vector_shapes: obstacle.is_none().then_some((&vector_shapes, narrow_lanes)),
    };
    let split = regions::split(module, &request, &mut frame)?;
    for region in &split.regions {
        region.function.set_linkage(Linkage::LLVMInternalLinkage);
    }
    processor.trace("regions", module);
    let regions = &split.regions;
    let vectorised = match obstacle {
        Some(obstacle) => Err(obstacle),
        None if kernel.needs_lockstep => {
            // Without a known size, the ids of a vector that spans rows fail their guards.
            let wants_fast = order == Order::Rows || known_group.is_some();
            Ok(variants::in_lockstep(
                module, processor, item, regions, &mut frame, wants_fast,
            )?)
        }
        None => {
            let row_multiple = match known_group {
                Some(group) => group[along],
                None if ignores_groups || along != 0 => 0,
                None => processor.wanted.assumptions.row_multiple,
            };
            let rows = Rows {
                most_lanes,
                multiple: row_multiple,
            };
            variants::vectorised(module, processor, regions, &vector_shapes, rows)
        }
    };
    let (variants, obstacle) = match vectorised {
        Ok(variants) => (variants, None),
        Err(obstacle) if matches!(processor.wanted.vectors.lanes, Lanes::Exactly(2..)) => {
            return Err(Error(obstacle.reason));
        }
        Err(obstacle) if takes_turns => {
            let at = item.frame_parameters();
            (
                variants::scalar_in_turns(module, processor, regions, at, &mut frame)?,
                Some(obstacle),
            )
        }
        Err(obstacle) => (
            variants::scalar(module, processor, regions)?,
            Some(obstacle),
        ),
    };
    let lanes = variants.main[0].code.lanes();

    let keeps_frames = variants.keeps_frames();
    let alignment = frame
        .alignment()
        .max(static_local.alignment)
        .max(WORKSPACE_ALIGNMENT);
    let workspace = Workspace {
        extra_alignment: (alignment > WORKSPACE_ALIGNMENT).then_some(alignment),
        frames_offset: static_local.bytes.next_multiple_of(alignment),
        item_bytes: if keeps_frames {
            frame.bytes_per_lane()
        } else {
            0
        },
        lanes,
    };
    let one_frame = if keeps_frames {
        0
    } else {
        frame.bytes_per_lane().saturating_mul(lanes.into())
    };
    let flags = [
        (GANTRY_KERNEL_IGNORES_GROUPS, ignores_groups),
        (GANTRY_KERNEL_VECTORS_ALONG_Y, along == 1),
        (
            GANTRY_KERNEL_MAY_FLUSH_DENORMALS,
            kernel.may_flush_denormals,
        ),
        (GANTRY_KERNEL_HAS_NO_LOOPS, variants.has_no_loops),
    ];
    let numbers = GantryObjectKernel {
        struct_size: size_of::<GantryObjectKernel>(),
        entry: None,
        group_bytes: (alignment - WORKSPACE_ALIGNMENT + workspace.frames_offset)
            .saturating_add(one_frame)
            .saturating_add(slot_padding),
        item_bytes: workspace.item_bytes.saturating_add(slot_bytes),
        static_local_bytes: static_local.declared_bytes,
        lanes,
        flags: flags
            .iter()
            .map(|&(flag, holds)| flag * u32::from(holds))
            .sum(),
        scalar_entry: None,
    };
    let build_entry = |regions: &[Stage<'c>]| {
        let plan = Plan {
            name: &kernel.name,
            inputs: &item.inputs,
            regions,
            shared_state: split.shared_state,
            workspace,
            along,
            order,
            known_group,
            flat_axes: flat_axes(processor, item, ignores_groups),
        };
        entry::build(module, &plan)
    };
    let descriptor = Descriptor {
        kernel: kernel.name.clone(),
        numbers,
        entry: build_entry(&variants.main),
        scalar_entry: variants.scalar.as_deref().map(build_entry),
    };
    let promising_lanes = match &obstacle {
        Some(obstacle) => obstacle.is_a_guess.then_some(narrow_lanes),
        None => variants.promising_lanes,
    };
    let remark = Remark {
        kernel: kernel.name.clone(),
        lanes,
        obstacle: obstacle.map(|obstacle| obstacle.reason),
        promising_lanes,
    };
    Ok((descriptor, remark))
}

/// The dimensions along which the groups that the plugin runs have one work-item.
fn flat_axes(processor: &Processor, item: &Item<'_>, ignores_groups: bool) -> [bool; 3] {
    let wanted = &processor.wanted;
    // What was assumed is then about the program's groups, which the plugin replaces.
    if ignores_groups && item.kernel.uses_groups {
        return [false; 3];
    }
    let source = |axis| wanted.grouping.map_or(axis, |it| it.launched_axis(axis));
    [0, 1, 2].map(|axis| wanted.assumptions.flat_axes[source(axis)])
}

/// The workspace that collectives need for a group, and for each work-item that is launched.
fn room_for_slots(processor: &Processor, item: &Item<'_>) -> (u64, u64) {
    if item.parameter(Input::Slots).users().is_empty() {
        return (0, 0);
    }
    let items = processor.wanted.grouping.map_or(1, |it| it.items);
    (
        2 * local::SLOT_HEADER_BYTES,
        local::SLOT_BYTES * u64::from(items),
    )
}

/// Inlines the regions into the entry functions, and tidies up.
pub fn finish(module: &Module<'_>, processor: &Processor) -> Result<()> {
    for global in module.globals() {
        if global.ty().address_space() == Some(local::LOCAL_SPACE) {
            global.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
    let passes = if processor.optimise {
        ENTRY_PASSES
    } else {
        "always-inline,globaldce,function(sroa<modify-cfg>)"
    };
    // A kernel with barriers has many loops, and always gets another version if it is hot.
    let is_hurried = processor.is_hurried() && module.function(BARRIER).is_some();
    module.verify()?;
    module.run_passes(passes, Some(&processor.machine))?;
    for function in module.functions() {
        let is_wanted = processor.optimise && !function.is_declaration();
        if is_wanted && !is_hurried && function.back_edges().len() <= MAX_LOOPS_FOR_COUNTERS {
            function.run_passes(COUNTER_PASSES, Some(&processor.machine))?;
        }
        if is_wanted && !processor.instruction_set.masks_freely {
            let lanes = processor.instruction_set.lanes;
            masks::widen_between_blocks(&Builder::new(module.context()), function, lanes);
        }
    }
    rename_internal_symbols(module);
    processor.trace("entries", module);
    Ok(())
}

/// In code of one lane, joins a work-item's like operations on neighbouring words.
pub fn pair_neighbours(processor: &Processor, descriptor: &Descriptor<'_>) -> Result<()> {
    let entry = descriptor.entry;
    if descriptor.numbers.lanes > 1
        || !processor.optimise
        || entry.instructions().len() > MAX_INSTRUCTIONS_FOR_PAIRS
    {
        return Ok(());
    }
    entry.run_passes("early-cse,slp-vectorizer", Some(&processor.machine))
}

/// The code generator calls the C library by names such as `floorf`, which the program may use too.
fn rename_internal_symbols(module: &Module<'_>) {
    let functions = module.functions().into_iter().map(|function| *function);
    for symbol in functions.chain(module.globals()) {
        let name = symbol.name();
        if symbol.linkage() == Linkage::LLVMInternalLinkage && !name.starts_with("__gantry_") {
            symbol.set_name(&format!("{name}.own"));
        }
    }
}
