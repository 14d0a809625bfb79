//! Proves, for most barriers, that all work-items of a group reach them together.
//!
//! The proof takes the kernel to have no data race. It works on code of any shape, before any
//! optimisation, which the vectoriser's analysis does not.

use std::collections::{HashMap, HashSet};

use gantry_llvm::{Block, Function, Opcode::*, Value};

use super::bounds::{is_untraced, origins};
use crate::{reach, space};

/// The undefined functions whose results are the same for a whole group.
const GROUP_FACTS: [&str; 7] = [
    "get_group_id",
    "get_local_size",
    "get_enqueued_local_size",
    "get_num_groups",
    "get_global_size",
    "get_global_offset",
    "get_work_dim",
];

/// The blocks that may run for only some work-items of a group.
pub fn divergent_blocks(kernel: Function<'_>) -> HashSet<Block<'_>> {
    let joins = post_dominators(kernel);
    let mut callees = HashMap::new();
    let mut pending = kernel.instructions();
    pending.retain(|&each| match each.callee() {
        Some(callee) => *callees.entry(callee).or_insert_with(|| may_differ(callee)),
        None => is_own_to_item(each),
    });
    let (mut varying, mut divergent) = (HashSet::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        if !varying.insert(value) {
            continue;
        }
        pending.extend(value.users());
        // All that is computed until the ways meet again may differ, as may the phis there.
        if value.is_terminator() {
            let join = joins.get(&value.block()).copied();
            for block in blocks_until(value.block(), join) {
                if divergent.insert(block) {
                    pending.extend(block.instructions());
                }
            }
            pending.extend(join.into_iter().flat_map(Block::phis));
        }
    }
    divergent
}

/// Whether an instruction may give work-items different results for the same operands.
fn is_own_to_item(instruction: Value<'_>) -> bool {
    let may_be_private = |origin: Value<'_>| {
        is_untraced(origin) || origin.ty().address_space() == Some(space::PRIVATE)
    };
    instruction.is_atomic()
        || instruction.is_assembly_call()
        || instruction.is(LLVMLoad)
            && (instruction.is_volatile()
                || origins(instruction.operand(0))
                    .into_iter()
                    .any(may_be_private))
}

fn may_differ(callee: Function<'_>) -> bool {
    let has_pointer = callee.parameters().iter().any(|it| it.ty().is_pointer());
    let differs = |function: Function<'_>| match function.intrinsic_name() {
        // A vendor's intrinsic may give a lane's number.
        Some(name) => name.matches('.').count() > 1,
        None if function.is_declaration() => !GROUP_FACTS
            .iter()
            .any(|fact| function.name().contains(fact)),
        None => function.instructions().into_iter().any(is_own_to_item),
    };
    has_pointer
        || reach::symbols(callee)
            .into_iter()
            .filter_map(Value::as_function)
            .any(differs)
}

/// The blocks that can run after `start` and before `end`.
fn blocks_until<'c>(start: Block<'c>, end: Option<Block<'c>>) -> HashSet<Block<'c>> {
    let (mut pending, mut found) = (start.successors(), HashSet::new());
    while let Some(block) = pending.pop() {
        if Some(block) != end && found.insert(block) {
            pending.extend(block.successors());
        }
    }
    found
}

/// For each block, the first other one that every way from it to an exit passes, if there is one.
fn post_dominators(function: Function<'_>) -> HashMap<Block<'_>, Block<'_>> {
    const EXIT: usize = 0;
    const UNKNOWN: usize = usize::MAX;
    // Numbered from 1 in the order of a search from the exits, so a post-dominator has a lower number.
    let mut blocks = function.blocks();
    blocks.retain(|block| block.successors().is_empty());
    let mut numbers: HashMap<_, _> = blocks.iter().copied().zip(1..).collect();
    let mut next = 0;
    while let Some(block) = blocks.get(next) {
        for earlier in block.predecessors() {
            numbers.entry(earlier).or_insert_with(|| {
                blocks.push(earlier);
                blocks.len()
            });
        }
        next += 1;
    }

    let mut parents = vec![UNKNOWN; blocks.len() + 1];
    parents[EXIT] = EXIT;
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (block, number) in blocks.iter().zip(1..) {
            let common = |mut a: usize, mut b: usize| {
                while a != b {
                    (a, b) = (parents[a.max(b)], a.min(b));
                }
                a
            };
            let later = block
                .successors()
                .into_iter()
                .filter_map(|it| numbers.get(&it).copied());
            let parent = later
                .filter(|&it| parents[it] != UNKNOWN)
                .reduce(common)
                .unwrap_or(EXIT);
            has_changed |= std::mem::replace(&mut parents[number], parent) != parent;
        }
    }
    let join = |(&block, &parent): (_, &usize)| Some((block, blocks[parent.checked_sub(1)?]));
    blocks.iter().zip(&parents[1..]).filter_map(join).collect()
}
