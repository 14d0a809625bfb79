//! Keeps a group's barriers working after some of its work-items have stopped.
//!
//! An Intel GPU's barrier waits for every hardware thread of the group, even one that has ended. So
//! a thread whose work-items are all done goes on joining barriers until the whole group is done.
//! Each barrier becomes a pair, between which the count of finished work-items cannot change.

use gantry_builtins::GROUP_SCOPE;
use gantry_llvm::AtomicOperation::LLVMAtomicRMWBinOpAdd;
use gantry_llvm::AtomicOrdering::LLVMAtomicOrderingMonotonic;
use gantry_llvm::{Builder, Function, IntPredicate, Linkage, Module, Opcode};
use gantry_portable::space::LOCAL;

use super::{BARRIER, Spirv};
use crate::work_item::{Hardware, Register};

const LOCAL_MEMORY_FENCE: i64 = 1;

/// `entry` has one return, and everything inlined.
pub fn wait_for_group<'c>(module: &Module<'c>, entry: Function<'c>) {
    let (context, instructions) = (module.context(), entry.instructions());
    let (builder, int) = (Builder::new(context), context.int_type(32));
    let Some(&exit) = instructions.iter().find(|it| it.is(Opcode::LLVMRet)) else {
        return;
    };
    let barrier = || Spirv.barrier(module, &builder, int.const_int(LOCAL_MEMORY_FENCE));
    for call in &instructions {
        if call.callee().is_some_and(|it| it.name() == BARRIER) {
            builder.position_before(*call);
            barrier();
        }
    }

    let finished = module.add_global("gantry.finished", int, LOCAL);
    finished.set_initialiser(int.poison());
    finished.set_linkage(Linkage::LLVMInternalLinkage);
    builder.position_before(instructions[0]);
    builder.store(int.zero(), finished);
    barrier();

    let [waiting, end] = [(); 2].map(|()| entry.append_block());
    builder.position_before(exit);
    let (add, relaxed) = (LLVMAtomicRMWBinOpAdd, LLVMAtomicOrderingMonotonic);
    let increment = builder.atomic_update(add, finished, int.const_int(1), relaxed);
    increment.set_sync_scope(context.sync_scope(GROUP_SCOPE));
    let [x, y, z] = [0, 1, 2].map(|axis| Spirv.read(module, &builder, Register::LocalSize, axis));
    let items = builder.int_cast(builder.mul(builder.mul(x, y), z), int, false);
    builder.branch(waiting);
    exit.erase();

    builder.position_at_end(waiting);
    barrier();
    let count = builder.load(int, finished);
    barrier();
    builder.branch_if(
        builder.icmp(IntPredicate::LLVMIntEQ, count, items),
        end,
        waiting,
    );

    builder.position_at_end(end);
    builder.ret(None);
}
