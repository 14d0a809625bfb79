//! Prepares `int` loop counters for `indvars`, which widens them to 64 bits.

use gantry_llvm::{Builder, Function, IntPredicate::*, Opcode::*, Value};

/// `indvars` widens a counter as its users extend it, and `instcombine` makes a zero extension of one
/// that cannot be negative. A signed test would then truncate the counter again in every iteration.
pub fn extend_as_compared<'c>(builder: &Builder<'c>, function: Function<'c>) {
    for extension in function.instructions() {
        if extension.is(LLVMZExt)
            && extension.is_non_negative()
            && is_signed_counter(extension.operand(0))
        {
            builder.position_before(extension);
            let signed = builder.cast(LLVMSExt, extension.operand(0), extension.ty());
            extension.replace_all_uses_with(signed);
            extension.erase();
        }
    }
}

fn is_signed_counter<'c>(value: Value<'c>) -> bool {
    let is_signed_test = |user: Value<'_>| {
        user.is(LLVMICmp)
            && matches!(
                user.int_predicate(),
                LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE
            )
    };
    let is_tested_step = |(step, _): (Value<'c>, _)| {
        step.is(LLVMAdd)
            && step.has_no_signed_wrap()
            && step.operand(0) == value
            && step.users().into_iter().any(is_signed_test)
    };
    value.is(LLVMPHI) && value.incoming().into_iter().any(is_tested_step)
}
