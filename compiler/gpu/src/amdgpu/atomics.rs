//! Lets atomic updates of device memory be single instructions.
//!
//! PCIe carries only integer addition, exchange and compare-and-swap. Before gfx942 a GPU drops any
//! other update of the host's coherent memory, so LLVM makes it a loop unless it is told better.

use std::collections::HashSet;

use gantry_llvm::AtomicOperation::{LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpXchg};
use gantry_llvm::{Function, Module, Opcode, Value};
use gantry_portable::inlining::transitive_users;
use gantry_portable::space::{GLOBAL, LOCAL};

/// Marks the load of a pointer from the argument block.
const ARGUMENT: &str = "gantry.argument";
const PROMISES: [&str; 2] = ["amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory"];

fn may_become_loop(instruction: Value<'_>) -> bool {
    instruction.is(Opcode::LLVMAtomicRMW)
        && instruction.operand(0).ty().address_space() != Some(LOCAL)
        && ![LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpXchg]
            .contains(&instruction.atomic_operation())
}

/// The functions that have such an update, or call one that has.
pub fn functions_with_loops<'c>(module: &Module<'c>) -> HashSet<Function<'c>> {
    let mut direct = module.functions();
    direct.retain(|function| function.instructions().into_iter().any(may_become_loop));
    let mut all = transitive_users(direct.iter().map(|function| **function).collect());
    all.extend(direct);
    all
}

/// Runs before the kernel is inlined, while the entry loads nothing but its arguments.
pub fn mark_arguments<'c>(module: &Module<'c>, entry: Function<'c>) {
    for load in entry.instructions() {
        if load.is(Opcode::LLVMLoad) && load.ty().address_space() == Some(GLOBAL) {
            load.set_metadata(ARGUMENT, module.context().metadata_node(&[]));
        }
    }
}

/// Takes the entry's arguments to be device memory. Returns whether that helps any update.
pub fn assume_device_memory<'c>(module: &Module<'c>, entry: Function<'c>) -> bool {
    let mut updates = entry.instructions();
    updates.retain(|&each| may_become_loop(each) && is_argument_or_variable(each.operand(0)));
    for update in &updates {
        for promise in PROMISES {
            update.set_metadata(promise, module.context().metadata_node(&[]));
        }
    }
    !updates.is_empty()
}

/// A pointer that comes from memory, a struct or an integer could lead anywhere.
fn is_argument_or_variable(pointer: Value<'_>) -> bool {
    let (mut pending, mut seen) = (vec![pointer], HashSet::new());
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) || pointer.is_global_variable() {
            continue;
        }
        let is_derived = pointer.is_constant_expression() && pointer.operand(0).ty().is_pointer()
            || pointer.is_any(&[Opcode::LLVMGetElementPtr, Opcode::LLVMAddrSpaceCast]);
        if is_derived {
            pending.push(pointer.operand(0));
        } else if pointer.is(Opcode::LLVMPHI) {
            pending.extend(pointer.operands());
        } else if pointer.is(Opcode::LLVMSelect) {
            pending.extend(&pointer.operands()[1..]);
        } else if !pointer.is(Opcode::LLVMLoad) || pointer.metadata(ARGUMENT).is_none() {
            return false;
        }
    }
    true
}
