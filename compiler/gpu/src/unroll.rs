//! Asks for unrolling where LLVM's cost model does not know what a GPU gains.

use std::collections::HashSet;

use gantry_llvm::{Block, DataLayout, Function, Module, Opcode, Result, TargetMachine, Value};
use gantry_portable::space;

const MAX_ARRAY_BYTES: u64 = 1024;
const MAX_BOUND: u64 = 256;

const SMALL_BODY: usize = 32;
const LOADS_IN_FLIGHT: u32 = 4;

/// This unrolls only the loops that are marked.
const MARKED_LOOPS: &str =
    "loop-unroll<no-partial;no-runtime;no-peeling;no-upperbound;full-unroll-max=0>";

/// A small loop that counts in ones and has a single load waits for that in every iteration. LLVM
/// leaves it alone if its length depends on the work-item. A load that all work-items share hits the
/// cache, and the driver unrolls its loop better.
pub fn loops_that_wait<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    function: Function<'c>,
) -> Result<()> {
    let mut unrolled = Vec::new();
    for body in function.blocks() {
        let code = body.instructions();
        let is_global_load = |each: &&Value<'c>| {
            each.is(Opcode::LLVMLoad) && each.operand(0).ty().address_space() == Some(space::GLOBAL)
        };
        let counts = |each: &Value<'c>| {
            each.is(Opcode::LLVMAdd)
                && each.operand(1).as_int() == Some(1)
                && body.phis().contains(&each.operand(0))
        };
        let loads: Vec<_> = code.iter().filter(is_global_load).collect();
        let waits = body.successors().contains(&body)
            && code.len() <= SMALL_BODY
            && matches!(loads[..], [load] if may_differ_by_item(load.operand(0)))
            && code.iter().any(counts);
        if let Some(latch) = body
            .terminator()
            .filter(|end| waits && !end.has_unroll_hint())
        {
            latch.set_metadata("llvm.loop", module.context().unroll_hint(LOADS_IN_FLIGHT));
            unrolled.push(body);
        }
    }
    if unrolled.is_empty() {
        return Ok(());
    }
    function.run_passes(MARKED_LOOPS, Some(machine))?;
    // LLVM has marked them as unrolled enough, but the driver may go further.
    let latches = function
        .blocks()
        .into_iter()
        .filter(|it| unrolled.contains(it));
    latches
        .filter_map(Block::terminator)
        .for_each(|latch| latch.remove_metadata("llvm.loop"));
    Ok(())
}

/// Whether `value` comes from a call, such as that for an id, or from memory other than the arguments.
fn may_differ_by_item(value: Value<'_>) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![value]);
    while let Some(value) = pending.pop() {
        if !value.is_instruction() || !seen.insert(value) {
            continue;
        }
        let reads_memory = value.is(Opcode::LLVMLoad)
            && value.operand(0).ty().address_space() != Some(space::PRIVATE);
        if reads_memory || value.is_call() || value.is(Opcode::LLVMAlloca) {
            return true;
        }
        pending.extend(value.operands());
    }
    false
}

/// A small private array lives in registers only if every index is a constant, and otherwise in
/// memory that is far slower.
pub fn mark_loops_over_private_arrays(module: &Module<'_>) {
    let (context, layout) = (module.context(), module.data_layout());
    let mut seen = HashSet::new();
    let mut pending: Vec<Value<'_>> = module
        .instructions()
        .into_iter()
        .filter(|&each| each.is(Opcode::LLVMGetElementPtr) && is_in_small_array(each, &layout))
        .flat_map(|address| address.operands().split_off(1))
        .collect();
    while let Some(index) = pending.pop() {
        if !index.is_instruction() || index.is(Opcode::LLVMLoad) || !seen.insert(index) {
            continue;
        }
        pending.extend(index.operands());
        // The source's own pragma has the last word.
        if let Some(latch) = latch_of_short_loop(index).filter(|&latch| !latch.has_unroll_hint()) {
            latch.set_metadata("llvm.loop", context.loop_hint("llvm.loop.unroll.enable"));
        }
    }
}

fn is_in_small_array(mut pointer: Value<'_>, layout: &DataLayout) -> bool {
    while pointer.is_any(&[Opcode::LLVMGetElementPtr, Opcode::LLVMAddrSpaceCast]) {
        pointer = pointer.operand(0);
    }
    pointer.is(Opcode::LLVMAlloca) && layout.size_of(pointer.allocated_type()) <= MAX_ARRAY_BYTES
}

/// The branch that repeats the loop, if `counter` steps from a small constant to a small constant.
fn latch_of_short_loop(counter: Value<'_>) -> Option<Value<'_>> {
    let is_small = |value: Value<'_>| {
        value
            .as_int()
            .is_some_and(|n| n.unsigned_abs() <= MAX_BOUND)
    };
    let incoming = counter.is(Opcode::LLVMPHI).then(|| counter.incoming())?;
    let steps = |next: Value<'_>| {
        next.is_instruction() && next.operand_count() == 2 && next.operand(0) == counter
    };
    let &(next, latch) = incoming.iter().find(|&&(next, _)| steps(next))?;
    let starts_small = incoming.iter().any(|&(start, _)| is_small(start));
    let mut users = counter.users().into_iter().chain(next.users());
    let ends_small = users.any(|user| user.is(Opcode::LLVMICmp) && is_small(user.operand(1)));
    latch.terminator().filter(|_| starts_small && ends_small)
}
