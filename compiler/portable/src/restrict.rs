//! Takes `restrict` from the functions in which work-items wait for one another.
//!
//! To LLVM it would mean that a barrier leaves that memory unchanged, so a value that was loaded
//! before the barrier would be used after it.

use gantry_builtins::{BARRIER, SUB_GROUP_BARRIER};
use gantry_llvm::{AttributePlace, Module, Value};

use crate::inlining::transitive_users;

pub fn forget_around_barriers(module: &Module<'_>) {
    // Inline assembly may hold a barrier too.
    let mut assembly = module.instructions();
    assembly.retain(|each| each.is_assembly_call());
    let holders = assembly.iter().map(|call| call.block().function());
    let barriers = [BARRIER, SUB_GROUP_BARRIER].map(|name| module.function(name));
    let waiting: Vec<_> = holders.chain(barriers.into_iter().flatten()).collect();
    let symbols: Vec<Value<'_>> = waiting.iter().map(|function| **function).collect();
    for function in transitive_users(symbols).into_iter().chain(waiting) {
        let calls = function.users().into_iter().filter(|user| user.is_call());
        for holder in calls.chain([*function]) {
            for index in 0..function.parameters().len() {
                holder.remove_attribute(AttributePlace::Parameter(index), "noalias");
            }
        }
    }
}
