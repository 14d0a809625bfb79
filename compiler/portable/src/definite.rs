//! Gives one result to operations that LLVM would otherwise be free to compute differently in each
//! version of a kernel.

use gantry_llvm::{Builder, Function, Module, Opcode::*, Value};
use std::collections::{HashMap, HashSet};

/// Makes conversions to integers saturate, and turn a NaN into 0. OpenCL leaves their result out
/// of range to the implementation, but to LLVM it is poison.
pub fn saturate_conversions(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for conversion in module.instructions() {
        let name = match conversion.opcode() {
            _ if conversion.ty().scalar().bits() > Some(64) => continue,
            Some(LLVMFPToSI) => "llvm.fptosi.sat",
            Some(LLVMFPToUI) => "llvm.fptoui.sat",
            _ => continue,
        };
        builder.position_before(conversion);
        let mut real = conversion.operand(0);
        // The limits of an integer may be beyond a half's range.
        if real.ty().scalar().bits() == Some(16) {
            let mut float = module.context().float_type();
            if real.ty().is_vector() {
                float = float.vector(real.ty().element_count() as u32);
            }
            real = builder.cast(LLVMFPExt, real, float);
        }
        let saturating = module.intrinsic(name, &[conversion.ty(), real.ty()]);
        conversion.replace_all_uses_with(builder.call(saturating, &[real]));
        conversion.erase();
    }
}

/// Makes signed arithmetic wrap from here on, so that a hash which overflows is the same in every
/// version. Sums and products that become addresses, and their bounds, keep their promise not to
/// overflow: much speed rests on it.
pub fn wrap_signed_arithmetic(function: Function<'_>) {
    let instructions = function.instructions();
    let addresses = instructions
        .iter()
        .filter(|each| each.is(LLVMGetElementPtr));
    let mut pending: Vec<Value<'_>> = addresses.flat_map(|each| each.operands()).collect();
    let mut indices = HashSet::new();
    while let Some(value) = pending.pop() {
        let is_term = is_linear(value) || value.is_any(&[LLVMPHI, LLVMSelect]);
        if is_term && indices.insert(value) {
            let bounds = value.users().into_iter().filter(|user| user.is(LLVMICmp));
            pending.extend(bounds.chain([value]).flat_map(Value::operands));
        }
    }
    // In `if (i + 1 < n) p[i + 1]`, LLVM will merge both sums, and keep only what both promise.
    let first_equal = number_values(&instructions);
    let indices: HashSet<_> = indices
        .iter()
        .filter_map(|each| first_equal.get(each))
        .collect();
    for instruction in instructions {
        let is_index = (first_equal.get(&instruction)).is_some_and(|first| indices.contains(first));
        if instruction.has_no_signed_wrap() && !is_index {
            instruction.set_no_wrap(false, false);
        }
    }
}

fn is_linear(value: Value<'_>) -> bool {
    value.is_any(&[LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMSExt, LLVMZExt]) || value.is_disjoint()
}

/// For each linear instruction, the first one that computes the same expression.
fn number_values<'c>(instructions: &[Value<'c>]) -> HashMap<Value<'c>, Value<'c>> {
    let (mut first_equal, mut by_expression) = (HashMap::new(), HashMap::new());
    for &instruction in instructions.iter().filter(|&&each| is_linear(each)) {
        let number = |operand| *first_equal.get(&operand).unwrap_or(&operand);
        let operands: Vec<_> = instruction.operands().into_iter().map(number).collect();
        let opcode = instruction.opcode().map(|opcode| opcode as u32);
        let first = *by_expression
            .entry((opcode, operands))
            .or_insert(instruction);
        first_equal.insert(instruction, first);
    }
    first_equal
}
