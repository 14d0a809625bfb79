//! Asks for the unrolling of short loops that index a small private array.
//!
//! Such an array lives in registers only if every index is a constant, and otherwise in memory
//! that is far slower. LLVM's cost model does not know that.

use std::collections::HashSet;

use gantry_llvm::{DataLayout, Module, Opcode, Value};

const MAX_ARRAY_BYTES: u64 = 1024;
const MAX_BOUND: u64 = 256;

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
