//! Asks LLVM to unroll the loops that keep a private array out of registers.

use crate::analysis::{Graph, Loop};
use crate::ir::{inputs, is_arithmetic};
use gantry_llvm::{Function, Module, Opcode::*, Value};
use std::collections::{BTreeSet, HashSet};

/// The most instructions that this adds to a function.
const BUDGET: u64 = 2000;
/// A larger array would not stay in registers anyway.
const LARGEST_ARRAY: u64 = 256;

/// Marks loops for full unrolling where that makes every index into some array a constant.
/// The function's loops are rotated and have one latch.
pub fn mark_loops_over_private_arrays<'c>(module: &Module<'c>, function: Function<'c>) {
    let layout = module.data_layout();
    let is_array = |each: &Value<'c>| {
        each.is(LLVMAlloca) && layout.size_of(each.allocated_type()) <= LARGEST_ARRAY
    };
    let arrays: Vec<_> = function
        .instructions()
        .into_iter()
        .filter(is_array)
        .collect();
    let Some(graph) = (!arrays.is_empty())
        .then(|| Graph::new(function).ok())
        .flatten()
    else {
        return;
    };
    let mut chosen = BTreeSet::new();
    for array in arrays {
        let mut wanted = chosen.clone();
        if find_counters(&graph, array, &mut wanted).is_some() && growth(&graph, &wanted) <= BUDGET
        {
            chosen = wanted;
        }
    }
    for header in chosen {
        let end = latch_branch(&graph, graph.loop_headed_by(header).expect("a header"));
        if !end.has_unroll_hint() {
            end.set_metadata(
                "llvm.loop",
                module.context().loop_hint("llvm.loop.unroll.full"),
            );
        }
    }
}

fn latch_branch<'c>(graph: &Graph<'c>, repeated: &Loop) -> Value<'c> {
    graph.blocks[repeated.latch]
        .terminator()
        .expect("a latch ends in a branch")
}

/// Adds the headers of the loops whose counters index `pointer`. `None` if anything else does.
fn find_counters<'c>(
    graph: &Graph<'c>,
    pointer: Value<'c>,
    headers: &mut BTreeSet<usize>,
) -> Option<()> {
    for user in pointer.users() {
        if user.is_any(&[LLVMPHI, LLVMSelect]) {
            return None;
        }
        if !user.is_any(&[LLVMGetElementPtr, LLVMAddrSpaceCast]) {
            continue;
        }
        let (mut pending, mut seen) = (user.operands().split_off(1), HashSet::new());
        while let Some(value) = pending.pop() {
            if value.is_constant() || !seen.insert(value) {
                continue;
            }
            if value.is(LLVMPHI) {
                let counted = graph.loop_headed_by(*graph.number.get(&value.block())?)?;
                trip_count(graph, counted)?;
                headers.insert(counted.header);
            } else if !value.is_instruction() || !is_arithmetic(value) {
                return None;
            }
            pending.extend(inputs(value));
        }
        find_counters(graph, user, headers)?;
    }
    Some(())
}

/// Roughly how often a loop runs, if it steps a counter between two constants.
fn trip_count(graph: &Graph<'_>, counted: &Loop) -> Option<u64> {
    let test = latch_branch(graph, counted)
        .branch_condition()
        .filter(|each| each.is(LLVMICmp))?;
    let (tested, bound) = (test.operand(0), test.operand(1).as_int()?);
    let counter = if tested.is(LLVMAdd) {
        tested.operand(0)
    } else {
        tested
    };
    let edges = counter.is(LLVMPHI).then(|| counter.operands())?;
    let start = edges.iter().find_map(|value| value.as_int())?;
    let next = edges
        .iter()
        .find(|value| value.is(LLVMAdd) && value.operand(0) == counter)?;
    Some(
        bound
            .abs_diff(start)
            .checked_div(next.operand(1).as_int()?.unsigned_abs())?
            .saturating_add(1),
    )
}

fn growth(graph: &Graph<'_>, headers: &BTreeSet<usize>) -> u64 {
    let added = |block: usize| {
        let around = graph
            .loops
            .iter()
            .filter(|each| each.contains(block) && headers.contains(&each.header));
        let copies = around
            .filter_map(|each| trip_count(graph, each))
            .fold(1, u64::saturating_mul);
        (copies - 1).saturating_mul(graph.blocks[block].instructions().len() as u64)
    };
    (0..graph.blocks.len())
        .map(added)
        .fold(0, u64::saturating_add)
}
