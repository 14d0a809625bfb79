//! Uses the GPU's fast division and square root wherever OpenCL's error bounds allow them.

use gantry_llvm::{Builder, Function, Module, Opcode, Value};
use gantry_vectoriser::ir::intrinsic_name;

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
        builder.position_before(instruction);
        let result = call_for_each_lane(&builder, module.intrinsic(name, &[]), &operands);
        instruction.replace_all_uses_with(result);
        instruction.erase();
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

/// Clang and the library mark an instruction so wherever an error of 2.5 ulp or more is allowed.
fn is_tolerant(instruction: Value<'_>) -> bool {
    instruction.metadata("fpmath").is_some()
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

fn call_for_each_lane<'c>(
    builder: &Builder<'c>,
    function: Function<'c>,
    operands: &[Value<'c>],
) -> Value<'c> {
    let ty = operands[0].ty();
    if !ty.is_vector() {
        return builder.call(function, operands);
    }
    (0..ty.element_count()).fold(ty.poison(), |result, lane| {
        let lane = builder.context().int_type(32).const_int(lane as i64);
        let elements = operands
            .iter()
            .map(|&operand| builder.extract_element(operand, lane));
        builder.insert_element(
            result,
            builder.call(function, &elements.collect::<Vec<_>>()),
            lane,
        )
    })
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
