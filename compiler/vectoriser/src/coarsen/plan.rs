//! Decides what each item does for itself, and where items take turns.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use gantry_llvm::{Block, Error, Function, Opcode::*, Result, Value};

use crate::analysis::Graph;
use crate::ir::has_side_effects;

pub struct Plan<'c> {
    /// The instructions that are repeated for each item.
    pub own: HashSet<Value<'c>>,
    /// Stretches with one way in and one way out, which each item runs in turn. Of the first block,
    /// only the branch belongs to it.
    pub turns: Vec<Vec<Block<'c>>>,
    /// Branches such as `if (i < n)`, at which items nearly always agree. Nothing has been written
    /// before them, so items that disagree can start again, one at a time.
    pub guards: Vec<Value<'c>>,
}

type Stretch = RangeInclusive<usize>;

impl<'c> Plan<'c> {
    pub fn new(
        graph: &Graph<'c>,
        item_numbers: &[Value<'c>],
        barrier: Option<Function<'c>>,
    ) -> Result<Self> {
        let is_barrier = |each: &Value<'c>| barrier.is_some() && each.callee() == barrier;
        let all = instructions(graph, 0..=graph.blocks.len() - 1);
        let mut own = HashSet::new();
        spread(&mut own, item_numbers.iter().copied());
        let is_unshared = |each: &&Value<'c>| {
            let has_effect = each.is_atomic()
                || each.is_volatile()
                || (each.is_call() && has_side_effects(**each));
            each.is(LLVMAlloca) || (has_effect && !is_barrier(each))
        };
        spread(&mut own, all.iter().filter(is_unshared).copied());
        let mut guards = if all.iter().any(is_barrier) {
            Vec::new()
        } else {
            find_guards(graph, &own)
        };

        let mut turns: Vec<Stretch> = Vec::new();
        while let Some(parting) = (0..graph.blocks.len()).find(|block| {
            let branch = terminator(graph, *block);
            own.contains(&branch)
                && !guards.contains(&branch)
                && !turns.iter().any(|turn| turn.contains(block))
        }) {
            let (turn, exit) = enclose(graph, parting, &mut turns)?;
            let inside = instructions(graph, turn.start() + 1..=*turn.end());
            if inside.iter().any(is_barrier) {
                return Err(Error("a barrier depends on the work-item".into()));
            }
            spread(
                &mut own,
                inside.into_iter().chain(graph.blocks[exit].phis()),
            );
            guards.retain(|guard| !turn.contains(&graph.number[&guard.block()]));
            turns.push(turn);
        }
        let blocks = |turn: Stretch| graph.blocks[turn].to_vec();
        Ok(Self {
            own,
            turns: turns.into_iter().map(blocks).collect(),
            guards,
        })
    }
}

fn instructions<'c>(graph: &Graph<'c>, stretch: Stretch) -> Vec<Value<'c>> {
    stretch
        .flat_map(|block| graph.blocks[block].instructions())
        .collect()
}

fn terminator<'c>(graph: &Graph<'c>, block: usize) -> Value<'c> {
    graph.blocks[block]
        .terminator()
        .expect("a block has an end")
}

/// Adds `values`, and all that is computed from them.
fn spread<'c>(set: &mut HashSet<Value<'c>>, values: impl Iterator<Item = Value<'c>>) {
    let mut pending: Vec<_> = values.collect();
    while let Some(value) = pending.pop() {
        if set.insert(value) {
            pending.extend(value.users());
        }
    }
}

fn find_guards<'c>(graph: &Graph<'c>, own: &HashSet<Value<'c>>) -> Vec<Value<'c>> {
    let mut from_data = HashSet::new();
    spread(
        &mut from_data,
        own.iter().copied().filter(|each| each.is(LLVMLoad)),
    );
    let mut guards = Vec::new();
    let mut is_too_late = vec![false; graph.blocks.len()];
    for (number, block) in graph.blocks.iter().enumerate() {
        let branch = terminator(graph, number);
        let passed = is_too_late[number]
            || graph.loop_headed_by(number).is_some()
            || block.instructions().into_iter().any(has_side_effects)
            || from_data.contains(&branch);
        if !passed && own.contains(&branch) {
            guards.push(branch);
        }
        for &next in &graph.successors[number] {
            is_too_late[next] |= passed;
        }
    }
    guards
}

/// The least stretch around `block` that has one way in and one way out, and the block after it.
/// It takes over those of `others` that it touches.
fn enclose(graph: &Graph<'_>, block: usize, others: &mut Vec<Stretch>) -> Result<(Stretch, usize)> {
    let edges: Vec<(usize, usize)> = (graph.successors.iter().enumerate())
        .flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)))
        .collect();
    let (mut first, mut last) = (block, block);
    loop {
        let before = (first, last);
        for other in others.extract_if(.., |other| {
            *other.start() <= before.1 && before.0 <= *other.end()
        }) {
            (first, last) = (first.min(*other.start()), last.max(*other.end()));
        }
        let mut exits = HashSet::new();
        for &(from, to) in &edges {
            if !(first..=last).contains(&from) {
                if first < to && to <= last {
                    (first, last) = (first.min(from), last.max(from));
                }
            } else if to <= first {
                // It repeats a loop, so the whole loop must be inside.
                first = graph.parent[to];
            } else if to > last {
                exits.insert(to);
            }
        }
        if (first, last) != before {
            continue;
        }
        match Vec::from_iter(exits)[..] {
            [] => return Err(Error("a loop has no exit".into())),
            [exit] => return Ok((first..=last, exit)),
            _ => last += 1,
        }
    }
}
