//! Keeps the release of a lock ahead of the barrier that follows it.
//!
//! `ptxas` makes a warp converge before `bar.sync`, and moves that point above earlier stores. If one
//! of those releases a lock that another thread of the warp is waiting for, the warp hangs. A fence
//! stops that move.

use std::collections::HashSet;

use gantry_llvm::AtomicOrdering::LLVMAtomicOrderingAcquireRelease;
use gantry_llvm::calling_convention::PTX_KERNEL;
use gantry_llvm::{Builder, Function, Module, Opcode, Value};

use super::BARRIER;
use super::atomics::BLOCK_SCOPE;

pub fn fence_barriers(module: &Module<'_>) {
    let Some(barrier) = module.function(BARRIER) else {
        return;
    };
    let mut waiting = module.functions();
    waiting.retain(|function| may_wait(*function));
    let is_kernel = |function: Function<'_>| function.calling_convention() == PTX_KERNEL;
    let has_waiting_callee = waiting.iter().any(|function| !is_kernel(*function));
    let builder = Builder::new(module.context());
    for call in barrier.users() {
        let function = call.block().function();
        let follows_wait = has_waiting_callee
            || waiting.contains(&function)
            || !(is_kernel(function) || waiting.is_empty());
        if follows_wait {
            builder.position_before(call);
            builder.fence(
                LLVMAtomicOrderingAcquireRelease,
                module.context().sync_scope(BLOCK_SCOPE),
            );
        }
    }
}

/// Whether a branch or the result depends on an atomic or volatile read.
fn may_wait(function: Function<'_>) -> bool {
    let is_shared_read =
        |it: &Value<'_>| it.is_atomic() || (it.is(Opcode::LLVMLoad) && it.is_volatile());
    let mut dependants = function.instructions();
    dependants.retain(is_shared_read);
    let mut seen = HashSet::new();
    while let Some(value) = dependants.pop() {
        if value.is_terminator() {
            return true;
        }
        if seen.insert(value) {
            dependants.extend(value.users());
        }
    }
    false
}
