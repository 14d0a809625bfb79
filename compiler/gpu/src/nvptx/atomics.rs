//! Gives atomic instructions the scopes and fences that PTX needs.

use gantry_builtins::GROUP_SCOPE;
use gantry_llvm::AtomicOrdering::*;
use gantry_llvm::{Builder, Module, Opcode, Value};

/// NVPTX's name for a work-group's scope. Its other scopes are named like ours.
const BLOCK_SCOPE: &str = "block";

pub fn lower(module: &Module<'_>) {
    let context = module.context();
    let builder = Builder::new(context);
    let (group, block) = (
        context.sync_scope(GROUP_SCOPE),
        context.sync_scope(BLOCK_SCOPE),
    );
    let instructions = module.instructions().into_iter();
    for atomic in instructions.filter(|instruction| instruction.is_atomic()) {
        if atomic.sync_scope() == group {
            atomic.set_sync_scope(block);
        }
        if atomic.is_any(&[Opcode::LLVMAtomicRMW, Opcode::LLVMLoad, Opcode::LLVMStore]) {
            move_order_to_fences(&builder, atomic);
        }
    }
}

/// The back end drops the order of an `atomicrmw`, and refuses ordered loads and stores for GPUs
/// before sm_70. A relaxed access between fences works everywhere.
fn move_order_to_fences<'c>(builder: &Builder<'c>, atomic: Value<'c>) {
    let (order, scope) = (atomic.ordering(), atomic.sync_scope());
    let (before, after) = match order {
        LLVMAtomicOrderingAcquire => (None, true),
        LLVMAtomicOrderingRelease => (Some(LLVMAtomicOrderingAcquireRelease), false),
        LLVMAtomicOrderingAcquireRelease => (Some(order), true),
        LLVMAtomicOrderingSequentiallyConsistent => (Some(order), !atomic.is(Opcode::LLVMStore)),
        _ => return,
    };
    atomic.set_ordering(LLVMAtomicOrderingMonotonic);
    if let Some(order) = before {
        builder.position_before(atomic);
        builder.fence(order, scope);
    }
    if let Some(next) = atomic.next_instruction().filter(|_| after) {
        builder.position_before(next);
        builder.fence(LLVMAtomicOrderingAcquireRelease, scope);
    }
}
