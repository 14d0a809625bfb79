//! Uses the GPU's fast division, square root and conversion wherever their results are allowed.

use gantry_llvm::sys::LLVMFastMathApproxFunc;
use gantry_llvm::{Builder, Function, Module, Opcode, Value};
use gantry_vectoriser::ir::{intrinsic_name, put_together, take_apart};

const INVERSE_ROOT: &str = "llvm.nvvm.rsqrt.approx.f";
/// How far [`is_not_negative`] looks.
const MAX_DEPTH: u32 = 6;

pub fn use_approximations(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    multiply_by_inverse_roots(module, &builder);
    for instruction in module.instructions() {
        if instruction.ty().scalar() != module.context().float_type() {
            continue;
        }
        let Some((name, operands)) = approximation(instruction) else {
            continue;
        };
        replace_for_each_lane(
            &builder,
            instruction,
            module.intrinsic(name, &[]),
            &operands,
        );
    }
}

/// `cvt` from float to a 32-bit integer saturates by itself, which LLVM's back end does not know.
pub fn convert_directly(module: &Module<'_>) {
    let (builder, context) = (Builder::new(module.context()), module.context());
    for call in module.instructions() {
        let name = match intrinsic_name(call).as_deref() {
            Some("llvm.fptosi.sat") => "llvm.nvvm.f2i.rz",
            Some("llvm.fptoui.sat") => "llvm.nvvm.f2ui.rz",
            _ => continue,
        };
        if call.ty().scalar() == context.int_type(32)
            && call.operand(0).ty().scalar() == context.float_type()
        {
            replace_for_each_lane(
                &builder,
                call,
                module.intrinsic(name, &[]),
                &call.arguments(),
            );
        }
    }
}

/// One instruction does `1 / sqrt(x)`, more exactly than the two that it replaces have to.
fn multiply_by_inverse_roots<'c>(module: &Module<'c>, builder: &Builder<'c>) {
    let mut divisions = module.instructions();
    divisions.retain(|&each| {
        each.is(Opcode::LLVMFDiv) && each.ty() == module.context().float_type() && is_tolerant(each)
    });
    for division in divisions {
        let (top, root) = (division.operand(0), division.operand(1));
        let name = intrinsic_name(root);
        if name.as_deref() != Some("llvm.sqrt") || !is_tolerant(root) || root.users().len() > 1 {
            continue;
        }
        builder.position_before(division);
        let mut result = builder.call(module.intrinsic(INVERSE_ROOT, &[]), &root.arguments());
        if top.as_float() != Some(1.0) {
            result = builder.binary(Opcode::LLVMFMul, top, result);
        }
        division.replace_all_uses_with(result);
        division.erase();
        root.erase();
    }
}

/// Clang and the library attach `fpmath` wherever an error of 2.5 ulp or more is allowed. LLVM drops that
/// when it moves an instruction out of a branch, so this turns it into a flag, which stays.
pub fn note_tolerances(module: &Module<'_>) {
    for instruction in module.instructions() {
        if instruction.metadata("fpmath").is_some() {
            instruction.add_fast_math_flags(LLVMFastMathApproxFunc);
        }
    }
}

fn is_tolerant(instruction: Value<'_>) -> bool {
    instruction.fast_math_flags() & LLVMFastMathApproxFunc != 0
}

fn approximation(instruction: Value<'_>) -> Option<(&'static str, Vec<Value<'_>>)> {
    let is_tolerant = is_tolerant(instruction);
    if instruction.is(Opcode::LLVMFDiv) {
        return is_tolerant.then(|| ("llvm.nvvm.div.full", instruction.operands()));
    }
    let callee = intrinsic_name(instruction)?;
    let operands = instruction.arguments();
    // The forms that handle denormals cost three more instructions.
    let is_normal = || is_at_least_normal(operands[0]);
    let name = match callee.as_str() {
        "llvm.sqrt" if is_tolerant && is_normal() => "llvm.nvvm.sqrt.approx.ftz.f",
        "llvm.sqrt" if is_tolerant => "llvm.nvvm.sqrt.approx.f",
        INVERSE_ROOT if is_normal() => "llvm.nvvm.rsqrt.approx.ftz.f",
        _ => return None,
    };
    Some((name, operands))
}

/// Replaces `old` by a call of `function` for each of its elements.
fn replace_for_each_lane<'c>(
    builder: &Builder<'c>,
    old: Value<'c>,
    function: Function<'c>,
    operands: &[Value<'c>],
) {
    builder.position_before(old);
    let elements: Vec<_> = operands
        .iter()
        .map(|&each| take_apart(builder, each))
        .collect();
    let mut results = (0..elements[0].len()).map(|lane| {
        let arguments: Vec<_> = elements.iter().map(|each| each[lane]).collect();
        builder.call(function, &arguments)
    });
    old.replace_all_uses_with(put_together(builder, old.ty(), &mut results));
    old.erase();
}

/// Whether `value` is a positive normal constant plus terms that are not negative.
fn is_at_least_normal(value: Value<'_>) -> bool {
    let mut least = 0.0;
    is_not_negative(value, MAX_DEPTH, &mut least) && least >= f64::from(f32::MIN_POSITIVE)
}

/// Whether `value` is a sum of squares and positive constants, which are added to `least`.
fn is_not_negative(value: Value<'_>, depth: u32, least: &mut f64) -> bool {
    if let Some(constant) = value.as_float() {
        *least += constant;
        return constant >= 0.0;
    }
    let intrinsic = intrinsic_name(value);
    let is_square = || value.operand(0) == value.operand(1);
    let mut term = |index| depth > 0 && is_not_negative(value.operand(index), depth - 1, least);
    match intrinsic.as_deref() {
        Some("llvm.fma" | "llvm.fmuladd") => is_square() && term(2),
        _ if value.is(Opcode::LLVMFAdd) => term(0) && term(1),
        _ => value.is(Opcode::LLVMFMul) && is_square(),
    }
}
