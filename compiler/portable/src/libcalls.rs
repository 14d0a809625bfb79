//! Replaces the operations for which a back end would call compiler-rt or the C math library, which
//! no GPU has, by calls of the built-in library.
//!
//! They come from `long long`, which has 128 bits, and from functions such as `__builtin_sinf`.

use gantry_builtins::signature::{Parameter, Scalar, Signature};
use gantry_llvm::{Builder, Function, Module, Opcode::*, Type, Value};

use crate::{call_named, space};

const WIDE_BITS: u32 = 128;

/// The intrinsics that have the name of their OpenCL C function.
const SAME_NAME: [&str; 18] = [
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp10", "exp2", "ldexp", "log",
    "log10", "log2", "pow", "sin", "sinh", "tan", "tanh",
];

pub fn replace(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    // The first may leave a conversion for the last.
    for replacement in [math_function, function_of_two_results, wide_operation] {
        for instruction in module.instructions() {
            builder.position_before(instruction);
            if let Some(result) = replacement(module, &builder, instruction) {
                instruction.replace_all_uses_with(result);
                instruction.erase();
            }
        }
    }
}

fn math_function<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    operation: Value<'c>,
) -> Option<Value<'c>> {
    let call = |name: &str, arguments: Vec<Value<'c>>| {
        let parameters = arguments.iter().map(|argument| parameter(argument.ty()));
        let signature = Signature {
            name: name.to_owned(),
            parameters: parameters.collect::<Option<_>>()?,
        };
        let (symbol, result) = (signature.mangle(), arguments[0].ty());
        Some(call_named(module, builder, &symbol, result, &arguments))
    };
    if operation.is(LLVMFRem) {
        return call("fmod", operation.operands());
    }
    let intrinsic = operation.callee().and_then(Function::intrinsic_name)?;
    let to_integer = |whole| builder.cast(LLVMFPToSI, whole, operation.ty());
    match intrinsic.strip_prefix("llvm.")? {
        "powi" => call("pown", operation.arguments()),
        "lround" | "llround" => call("round", operation.arguments()).map(to_integer),
        "lrint" | "llrint" => call("rint", operation.arguments()).map(to_integer),
        name if SAME_NAME.contains(&name) => call(name, operation.arguments()),
        _ => None,
    }
}

/// The intrinsic returns a pair, whose second part OpenCL C's function stores through a pointer.
fn function_of_two_results<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    operation: Value<'c>,
) -> Option<Value<'c>> {
    let intrinsic = operation.callee().and_then(Function::intrinsic_name)?;
    let name = intrinsic.strip_prefix("llvm.");
    let name = name.filter(|name| ["frexp", "modf", "sincos"].contains(name))?;
    let (pair, x) = (operation.ty(), operation.operand(0));
    let second = pair.fields()[1];
    let pointer = Parameter::pointer(space::PRIVATE, parameter(second)?);
    let signature = Signature {
        name: name.to_owned(),
        parameters: vec![parameter(x.ty())?, pointer],
    };
    builder.position_at_start(operation.block().function().entry()?);
    let slot = builder.alloca(second);
    builder.position_before(operation);
    let first = call_named(module, builder, &signature.mangle(), x.ty(), &[x, slot]);
    let result = builder.insert_value(pair.poison(), first, 0);
    Some(builder.insert_value(result, builder.load(second, slot), 1))
}

fn parameter(ty: Type<'_>) -> Option<Parameter> {
    let scalar = match (ty.scalar().is_float(), ty.scalar().bits()?) {
        (true, 16) => Scalar::Half,
        (true, 32) => Scalar::Float,
        (true, 64) => Scalar::Double,
        (false, 32) => Scalar::Int,
        _ => return None,
    };
    Some(if ty.is_vector() {
        Parameter::Vector(scalar, ty.element_count() as u32)
    } else {
        Parameter::Scalar(scalar)
    })
}

/// Divisions and conversions, which `library/wide.cl` defines.
fn wide_operation<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    operation: Value<'c>,
) -> Option<Value<'c>> {
    let (context, result) = (module.context(), operation.ty());
    let wide = context.int_type(WIDE_BITS);
    let is_signed = operation.is_any(&[LLVMSDiv, LLVMSRem, LLVMSIToFP, LLVMFPToSI]);
    let widened = |index| builder.int_cast(operation.operand(index), wide, is_signed);
    let call = |name: &str, result, arguments: &[Value<'c>]| {
        let sign = if is_signed { "signed" } else { "unsigned" };
        let symbol = format!("__gantry_{sign}_wide_{name}");
        call_named(module, builder, &symbol, result, arguments)
    };
    // A `half` goes through `float`, which holds every integer that it can.
    let carrier = |real: Type<'c>| match real.bits() {
        Some(64) => (context.double_type(), "double"),
        _ => (context.float_type(), "float"),
    };
    let integer = match operation.opcode()? {
        LLVMSDiv | LLVMUDiv if is_wide(result) => call("quotient", wide, &[0, 1].map(widened)),
        LLVMSRem | LLVMURem if is_wide(result) => call("remainder", wide, &[0, 1].map(widened)),
        LLVMFPToSI | LLVMFPToUI if is_wide(result) => {
            let (ty, name) = carrier(operation.operand(0).ty());
            let real = builder.cast(LLVMFPExt, operation.operand(0), ty);
            call(&format!("from_{name}"), wide, &[real])
        }
        LLVMSIToFP | LLVMUIToFP if is_wide(operation.operand(0).ty()) => {
            let (ty, name) = carrier(result);
            let real = call(&format!("to_{name}"), ty, &[widened(0)]);
            return Some(builder.cast(LLVMFPTrunc, real, result));
        }
        _ => return None,
    };
    Some(builder.int_cast(integer, result, is_signed))
}

/// LLVM expands still wider operations itself.
fn is_wide(ty: Type<'_>) -> bool {
    ty.is_int() && matches!(ty.bits(), Some(65..=WIDE_BITS))
}
