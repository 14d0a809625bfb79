//! Finds where a work-item can see what another does between two barriers, and might wait for it.
//!
//! Lanes that leave a loop stop until all have left. So a lane that has taken a lock would never
//! release it while its neighbour spins.

use crate::analysis::{Analysis, Graph, Loop, Schedule};
use crate::ir::{PRIVATE_SPACE, accessed_pointer, inputs};
use gantry_llvm::{
    AtomicOperation, Block, Error, FloatPredicate::*, Function, IntPredicate::*, Module, Opcode::*,
    Result, Value,
};
use std::collections::HashSet;

/// Whether `instruction` lets a work-item see other work-items' writes without a data race.
pub fn synchronises(instruction: Value<'_>) -> bool {
    let mut callees = reachable(instruction.callee()).into_iter();
    reads_shared_state(instruction)
        || callees.any(|callee| callee.instructions().into_iter().any(reads_shared_state))
}

/// `roots`, and all that they call.
fn reachable<'c>(roots: impl IntoIterator<Item = Function<'c>>) -> HashSet<Function<'c>> {
    let (mut pending, mut found) = (Vec::from_iter(roots), HashSet::new());
    while let Some(function) = pending.pop() {
        if !function.is_declaration() && found.insert(function) {
            pending.extend(
                function
                    .instructions()
                    .iter()
                    .filter_map(|each| each.callee()),
            );
        }
    }
    found
}

fn reads_shared_state(instruction: Value<'_>) -> bool {
    let is_shared = |pointer: Value<'_>| pointer.ty().address_space() != Some(PRIVATE_SPACE);
    let reads = (instruction.is_atomic() || instruction.is_volatile())
        && accessed_pointer(instruction).is_some_and(is_shared)
        && !instruction.users().is_empty();
    reads || instruction.is(LLVMFence)
}

/// The instructions that can run after one that synchronises, with no `barrier` between.
pub fn after_synchronising<'c>(
    function: Function<'c>,
    barrier: Option<Function<'c>>,
) -> HashSet<Value<'c>> {
    let mut pending = function.instructions();
    pending.retain(|&each| synchronises(each));
    let mut found = HashSet::new();
    while let Some(instruction) = pending.pop() {
        let is_barrier = barrier.is_some() && instruction.callee() == barrier;
        if is_barrier || !found.insert(instruction) {
            continue;
        }
        match instruction.next_instruction() {
            Some(next) => pending.push(next),
            None => {
                let successors = instruction.block().successors().into_iter();
                pending.extend(successors.filter_map(Block::first_instruction));
            }
        }
    }
    found
}

/// Fails unless every loop of the normalised `function` ends without another work-item's help.
pub(crate) fn refuse_waits<'c>(module: &Module<'c>, function: Function<'c>) -> Result<()> {
    if (Graph::new(function)?.loops.iter()).any(|each| each.exits.is_empty()) {
        return Err(Error("a loop never ends".into()));
    }
    let callees = function
        .instructions()
        .into_iter()
        .filter_map(Value::callee);
    if !waiting_latches(module, function)?.is_empty()
        || reachable(callees).into_iter().any(synchronises_in_a_loop)
    {
        return Err(Error("a loop may wait for another work-item".into()));
    }
    Ok(())
}

/// The block with the back edge of each loop that may wait, in a normalised function.
pub(crate) fn waiting_latches<'c>(
    module: &Module<'c>,
    function: Function<'c>,
) -> Result<Vec<Block<'c>>> {
    if !function.instructions().into_iter().any(synchronises) {
        return Ok(Vec::new());
    }
    // With uniform parameters, only what a work-item sees of the others can make a loop divergent.
    let schedule = Schedule::Independent { barrier: None };
    let analysis = Analysis::new(module, function, &[], 2, schedule)?;
    let may_wait = |each: &&Loop| {
        (analysis.divergence.divergent_loop[each.header] || each.exits.is_empty())
            && !Polling::of(&analysis, each).ends_by_itself()
    };
    let loops = analysis.graph.loops.iter().filter(may_wait);
    Ok(loops
        .map(|each| analysis.graph.blocks[each.latch])
        .collect())
}

pub fn synchronises_in_a_loop(function: Function<'_>) -> bool {
    let mut polls = function.instructions();
    polls.retain(|&each| synchronises(each));
    let repeats = |poll: Value<'_>| {
        let (mut pending, mut seen) = (poll.block().successors(), HashSet::new());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                pending.extend(block.successors());
            }
        }
        seen.contains(&poll.block())
    };
    polls.into_iter().any(repeats)
}

/// A loop, seen as a possible wait.
struct Polling<'c> {
    header: Block<'c>,
    latch: Block<'c>,
    code: HashSet<Value<'c>>,
    /// Conditions with the value that each has whenever the loop goes round again.
    on_repeat: Vec<(Value<'c>, bool)>,
}

impl<'c> Polling<'c> {
    fn of(analysis: &Analysis<'c>, candidate: &Loop) -> Self {
        let graph = &analysis.graph;
        let blocks = candidate.header..=candidate.last;
        let mut on_repeat = Vec::new();
        for block in (blocks.clone()).filter(|&block| graph.is_ancestor(block, candidate.latch)) {
            let end = graph.blocks[block].terminator();
            if let Some(condition) = end.and_then(Value::branch_condition) {
                let stays = [0, 1].map(|side| candidate.contains(graph.successors[block][side]));
                if stays[0] != stays[1] {
                    note_implied(condition, stays[0], &mut on_repeat);
                }
            }
        }
        Self {
            header: graph.blocks[candidate.header],
            latch: graph.blocks[candidate.latch],
            code: (blocks.flat_map(|block| graph.blocks[block].instructions())).collect(),
            on_repeat,
        }
    }

    fn ends_by_itself(&self) -> bool {
        let polls = self.code.iter().copied().filter(|&each| synchronises(each));
        let (reads, others): (Vec<_>, Vec<_>) = polls.partition(|each| each.is(LLVMLoad));
        match others[..] {
            [] => reads.is_empty(),
            [only] if accessed_pointer(only).is_none_or(|at| self.code.contains(&at)) => false,
            [only] if only.is(LLVMAtomicCmpXchg) => self.retries_until_it_swaps(only),
            [only] if only.is(LLVMAtomicRMW) => self.takes_tickets_up_to_a_limit(only),
            _ => false,
        }
    }

    /// Such a loop is lock-free: the swap fails only because another has just succeeded.
    fn retries_until_it_swaps(&self, swap: Value<'c>) -> bool {
        let expected = same_bits(swap.operand(1));
        let is_field = |value: Value<'c>, index| {
            value.is(LLVMExtractValue) && value.operand(0) == swap && value.indices() == [index]
        };
        let is_current = |value: Value<'c>| {
            let reads_it = value.is(LLVMLoad) && value.operand(0) == swap.operand(0);
            is_field(value, 0) || (reads_it && self.code.contains(&value))
        };
        let is_from_last_round = expected.is(LLVMPHI)
            && expected.block() == self.header
            && (expected.incoming().into_iter())
                .any(|(value, from)| from == self.latch && is_current(same_bits(value)));

        let means_failure = |&(condition, holds): &(Value<'c>, bool)| {
            if is_field(condition, 1) {
                return !holds;
            }
            tests_equality(condition) == Some(!holds) && {
                let [left, right] = [0, 1].map(|side| same_bits(condition.operand(side)));
                (is_field(left, 0) && right == expected) || (is_field(right, 0) && left == expected)
            }
        };
        (is_current(expected) || is_from_last_round) && self.on_repeat.iter().any(means_failure)
    }

    /// The loop raises a counter, and goes on only while that is below a fixed limit.
    fn takes_tickets_up_to_a_limit(&self, ticket: Value<'c>) -> bool {
        let rises = ticket.atomic_operation() == AtomicOperation::LLVMAtomicRMWBinOpAdd
            && ticket.operand(1).as_int().is_some_and(|step| step > 0);
        let is_only_atomic = (self.code.iter()).all(|&each| each == ticket || !each.is_atomic());
        let is_below_limit = |&(condition, holds): &(Value<'c>, bool)| {
            if !condition.is(LLVMICmp) {
                return false;
            }
            let lower = match condition.int_predicate() {
                LLVMIntSLT | LLVMIntSLE | LLVMIntULT | LLVMIntULE => usize::from(!holds),
                LLVMIntSGT | LLVMIntSGE | LLVMIntUGT | LLVMIntUGE => usize::from(holds),
                _ => return false,
            };
            condition.operand(lower) == ticket && !self.code.contains(&condition.operand(1 - lower))
        };
        rises && is_only_atomic && self.on_repeat.iter().any(is_below_limit)
    }
}

/// Notes that `condition` has the value `holds`, and what follows for its terms.
fn note_implied<'c>(condition: Value<'c>, holds: bool, facts: &mut Vec<(Value<'c>, bool)>) {
    facts.push((condition, holds));
    let is =
        |index: usize, value: bool| condition.operand(index).as_unsigned() == Some(value.into());
    let (terms, value) = match condition.opcode() {
        Some(LLVMAnd) if holds => (inputs(condition), true),
        Some(LLVMOr) if !holds => (inputs(condition), false),
        Some(LLVMXor) if is(1, true) => (vec![condition.operand(0)], !holds),
        Some(LLVMSelect) if holds && is(2, false) => (inputs(condition)[..2].to_vec(), true),
        Some(LLVMSelect) if !holds && is(1, true) => {
            (vec![condition.operand(0), condition.operand(2)], false)
        }
        _ => return,
    };
    for term in terms {
        note_implied(term, value, facts);
    }
}

/// True for a test that its operands are equal, and false for a test that they differ.
fn tests_equality(condition: Value<'_>) -> Option<bool> {
    match condition.opcode()? {
        LLVMICmp if condition.int_predicate() == LLVMIntEQ => Some(true),
        LLVMICmp if condition.int_predicate() == LLVMIntNE => Some(false),
        LLVMFCmp if condition.float_predicate() == LLVMRealOEQ => Some(true),
        LLVMFCmp if condition.float_predicate() == LLVMRealUNE => Some(false),
        _ => None,
    }
}

fn same_bits(value: Value<'_>) -> Value<'_> {
    if value.is_any(&[LLVMBitCast, LLVMFreeze]) {
        same_bits(value.operand(0))
    } else {
        value
    }
}
