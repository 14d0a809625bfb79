//! Gives atomic instructions the scopes and fences that PTX needs.

use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE};
use gantry_llvm::AtomicOperation::*;
use gantry_llvm::AtomicOrdering::*;
use gantry_llvm::{Builder, Module, Opcode, Value};
use gantry_portable::space;

/// NVPTX's name for a work-group's scope. Its other scopes are named like ours.
pub const BLOCK_SCOPE: &str = "block";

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

/// Uses `red` for global updates whose result is unused, so that no thread waits for them. A fence
/// would not order it as it does `atom`.
pub fn drop_unused_results(module: &Module<'_>) {
    let instructions = module.instructions();
    if (instructions.iter()).any(|each| each.is(Opcode::LLVMFence) || each.is_assembly_call()) {
        return;
    }
    let (builder, device) = (
        Builder::new(module.context()),
        module.context().sync_scope(DEVICE_SCOPE),
    );
    for update in instructions {
        let is_unused = update.is(Opcode::LLVMAtomicRMW) && update.users().is_empty();
        let is_wanted = is_unused
            && update.sync_scope() == device
            && update.operand(0).ty().address_space() == Some(space::GLOBAL);
        if let Some((operation, register)) = is_wanted.then(|| reduction(update)).flatten() {
            builder.position_before(update);
            let text = format!("red.global.{operation} [$0], $1;");
            builder.assembly(
                &text,
                &format!("l,{register},~{{memory}}"),
                &update.operands(),
            );
            update.erase();
        }
    }
}

/// The suffix of `red` for an update, and the constraint of its value.
fn reduction(update: Value<'_>) -> Option<(String, char)> {
    let operation = match update.atomic_operation() {
        LLVMAtomicRMWBinOpFAdd if update.ty().bits() == Some(32) => {
            return Some(("add.f32".into(), 'f'));
        }
        LLVMAtomicRMWBinOpAdd => "add.u",
        LLVMAtomicRMWBinOpAnd => "and.b",
        LLVMAtomicRMWBinOpOr => "or.b",
        LLVMAtomicRMWBinOpXor => "xor.b",
        LLVMAtomicRMWBinOpMax => "max.s",
        LLVMAtomicRMWBinOpMin => "min.s",
        LLVMAtomicRMWBinOpUMax => "max.u",
        LLVMAtomicRMWBinOpUMin => "min.u",
        _ => return None,
    };
    match update.ty().bits()? {
        32 => Some((format!("{operation}32"), 'r')),
        64 => Some((format!("{operation}64"), 'l')),
        _ => None,
    }
}
