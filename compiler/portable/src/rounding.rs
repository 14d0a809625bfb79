//! Decides which multiplications fuse with additions, and then takes all such freedom away.
//!
//! Left to the back end, that would depend on the surrounding code, and so differ between a kernel
//! and its specialisations.

use std::collections::HashMap;

use gantry_llvm::sys::{
    LLVMFastMathAllowContract, LLVMFastMathAllowReassoc, LLVMFastMathAllowReciprocal,
};
use gantry_llvm::{Builder, Function, Module, Opcode::*, Result, Value};

/// Fuses within statements. The optimiser would first share their products with other statements,
/// or move them out of reach.
pub fn fuse_expressions(module: &Module<'_>) -> Result<()> {
    fuse(module, module.instructions(), |product| {
        product.users().len() == 1 && product.fast_math_flags() & LLVMFastMathAllowReassoc == 0
    });
    // The products that remain are shared now, before a negation moves into one of them.
    module.run_passes("function(simplifycfg,early-cse)", None)
}

/// Where the flags allow it, multiplies by a reciprocal that need not be computed each time: that of
/// a constant, a parameter, or a value that several divisions use.
pub fn share_reciprocals<'c>(module: &Module<'c>, function: Function<'c>) {
    let builder = Builder::new(module.context());
    let is_relaxed = |each: &Value<'c>| {
        each.is(LLVMFDiv) && each.fast_math_flags() & LLVMFastMathAllowReciprocal != 0
    };
    let mut divisions = function.instructions();
    divisions.retain(is_relaxed);
    let mut uses = HashMap::new();
    for division in &divisions {
        *uses.entry(division.operand(1)).or_insert(0) += 1;
    }
    divisions.retain(|each| !each.operand(1).is_instruction() || uses[&each.operand(1)] > 1);
    for division in divisions {
        let (ty, divisor) = (division.ty(), division.operand(1));
        builder.position_before(division);
        let reciprocal = builder.binary(LLVMFDiv, ty.const_float(1.0), divisor);
        let product = builder.binary(LLVMFMul, division.operand(0), reciprocal);
        product.add_fast_math_flags(division.fast_math_flags());
        division.replace_all_uses_with(product);
        division.erase();
    }
}

/// Fuses wherever the flags allow it. Afterwards, no optimisation can change a result.
pub fn decide<'c>(module: &Module<'c>, function: Function<'c>, has_fma: bool) {
    if has_fma {
        fuse(module, function.instructions(), |_| true);
    }
    let builder = Builder::new(module.context());
    for instruction in function.instructions() {
        let is_intrinsic = || {
            instruction
                .callee()
                .and_then(Function::intrinsic_name)
                .is_some()
        };
        if instruction.fast_math_flags() != 0 && (!instruction.is_call() || is_intrinsic()) {
            builder.position_before(instruction);
            instruction.replace_all_uses_with(without_flags(&builder, instruction));
            instruction.erase();
        }
    }
}

fn fuse<'c>(module: &Module<'c>, mut sums: Vec<Value<'c>>, is_wanted: impl Fn(Value<'_>) -> bool) {
    let builder = Builder::new(module.context());
    let may_fuse = |each: Value<'_>| each.fast_math_flags() & LLVMFastMathAllowContract != 0;
    sums.retain(|&each| each.is_any(&[LLVMFAdd, LLVMFSub]) && may_fuse(each));
    for sum in sums {
        let is_product = |side: &usize| {
            let term = sum.operand(*side);
            term.is(LLVMFMul) && may_fuse(term) && term.block() == sum.block() && is_wanted(term)
        };
        let users = |side: &usize| sum.operand(*side).users().len();
        let Some(side) = (0..2).filter(is_product).min_by_key(users) else {
            continue;
        };
        let product = sum.operand(side);
        let mut operands = [
            product.operand(0),
            product.operand(1),
            sum.operand(1 - side),
        ];
        builder.position_before(sum);
        if sum.is(LLVMFSub) {
            let subtracted = if side == 0 { 2 } else { 0 };
            operands[subtracted] = builder.fneg(operands[subtracted]);
        }
        let fused = builder.call(module.intrinsic("llvm.fma", &[sum.ty()]), &operands);
        sum.replace_all_uses_with(fused);
        sum.erase();
        if product.users().is_empty() {
            product.erase();
        }
    }
}

/// The C API can add flags to an instruction, but not remove them.
fn without_flags<'c>(builder: &Builder<'c>, old: Value<'c>) -> Value<'c> {
    let operand = |index| old.operand(index);
    match old.opcode().expect("an instruction") {
        LLVMFNeg => builder.fneg(operand(0)),
        LLVMFCmp => builder.fcmp(old.float_predicate(), operand(0), operand(1)),
        LLVMSelect => builder.select(operand(0), operand(1), operand(2)),
        LLVMPHI => {
            let phi = builder.phi(old.ty());
            for (value, from) in old.incoming() {
                phi.add_incoming(value, from);
            }
            phi
        }
        LLVMCall => builder.call(old.callee().expect("an intrinsic"), &old.arguments()),
        cast if old.operand_count() == 1 => builder.cast(cast, operand(0), old.ty()),
        binary => builder.binary(binary, operand(0), operand(1)),
    }
}
