//! Keeps a specialisation's new constants away from approximate instructions. The driver may work
//! out such a result itself, and more exactly than the GPU does for the original.

use gantry_llvm::{Builder, Function, Module, Opcode::*, Value};
use gantry_vectoriser::ir::{inputs, intrinsic_name};

/// No optimisation looks through this.
const FENCE: &str = "llvm.arithmetic.fence";
/// How far [`is_unknowable`] looks.
const MAX_DEPTH: u32 = 8;

/// Marks the operands that are not constants in the original.
pub fn mark_operands<'c>(module: &Module<'c>, entry: Function<'c>) {
    let builder = Builder::new(module.context());
    for call in entry.instructions().into_iter().filter(is_approximate) {
        let last = call.arguments().len() - 1;
        let operand = call.operand(last);
        if !operand.is_constant() {
            builder.position_before(call);
            let fence = module.intrinsic(FENCE, &[operand.ty()]);
            call.set_operand(last, builder.call(fence, &[operand]));
        }
    }
}

/// Removes the marks. An operand that the driver might work out is combined with `zero()`, an
/// `i32` that only a launch shows to be zero.
pub fn hide_operands<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    zero: impl Fn(&Builder<'c>) -> Value<'c>,
) {
    let builder = Builder::new(module.context());
    let mut fences = entry.instructions();
    fences.retain(|&each| intrinsic_name(each).as_deref() == Some(FENCE));
    for fence in fences {
        let mut operand = fence.operand(0);
        if !is_unknowable(operand, MAX_DEPTH) {
            builder.position_before(fence);
            let bits = operand.ty().bits().expect("a scalar");
            let pattern = builder.bitcast(operand, module.context().int_type(bits));
            let zero = builder.int_cast(zero(&builder), pattern.ty(), false);
            operand = builder.bitcast(builder.xor(pattern, zero), fence.ty());
        }
        fence.replace_all_uses_with(operand);
        fence.erase();
    }
}

fn is_approximate(call: &Value<'_>) -> bool {
    intrinsic_name(*call).is_some_and(|name| name.contains(".approx") || name.contains(".div.full"))
}

/// Whether `value` depends on a buffer, local memory or the thread, even if loops are unrolled.
fn is_unknowable(value: Value<'_>, depth: u32) -> bool {
    if !value.is_instruction() || depth == 0 {
        return false;
    }
    let is_input_unknowable = |input| is_unknowable(input, depth - 1);
    let name = intrinsic_name(value).unwrap_or_default();
    match value.opcode() {
        Some(LLVMLoad) => value.operand(0).ty().address_space() != Some(0),
        Some(LLVMPHI) => value.operands().into_iter().all(is_input_unknowable),
        Some(LLVMSelect) => (1..3).map(|at| value.operand(at)).all(is_input_unknowable),
        Some(LLVMCall) if name.starts_with("llvm.nvvm.read.") => true,
        Some(
            LLVMCall | LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFNeg | LLVMAdd | LLVMSub | LLVMSIToFP
            | LLVMUIToFP | LLVMFPTrunc | LLVMBitCast | LLVMExtractElement,
        ) => inputs(value).into_iter().any(is_input_unknowable),
        _ => false,
    }
}
