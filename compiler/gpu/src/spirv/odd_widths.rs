//! Does in a wider integer what the writer cannot do in one of an odd width, such as 24 or 65 bits.
//!
//! The writer has plain arithmetic for every width up to 64 bits, but no intrinsics. Above that,
//! [`super::wide`] has both only for 128 bits.

use gantry_llvm::IntPredicate::*;
use gantry_llvm::{Builder, Function, Module, Opcode::*, Type, Value};

pub fn widen(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for instruction in module.instructions() {
        builder.position_before(instruction);
        let result = match instruction.callee().and_then(Function::intrinsic_name) {
            Some(name) => intrinsic(module, &builder, instruction, &name),
            None => wide_arithmetic(&builder, instruction),
        };
        if let Some(result) = result {
            instruction.replace_all_uses_with(builder.int_cast(result, instruction.ty(), false));
            instruction.erase();
        }
    }
}

/// The width of an odd integer or of a vector's, and the type that it is widened to.
fn widening<'c>(builder: &Builder<'c>, ty: Type<'c>) -> Option<(i64, Type<'c>)> {
    let bits = ty.scalar().bits().filter(|_| ty.scalar().is_int())?;
    if matches!(bits, 8 | 16 | 32 | 64 | 128..) {
        return None;
    }
    let mut wide = builder.context().int_type(if bits < 64 { 64 } else { 128 });
    if ty.is_vector() {
        wide = wide.vector(ty.element_count() as u32);
    }
    Some((bits.into(), wide))
}

fn wide_arithmetic<'c>(builder: &Builder<'c>, operation: Value<'c>) -> Option<Value<'c>> {
    if !operation.is_any(&[
        LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMLShr, LLVMAShr, LLVMICmp,
    ]) {
        return None;
    }
    let (_, wide) = widening(builder, operation.operand(0).ty()).filter(|&(bits, _)| bits > 64)?;
    // Extending the sign keeps the unsigned order too.
    let is_signed = operation.is_any(&[LLVMAShr, LLVMICmp]);
    let [left, right] = [0, 1].map(|it| builder.int_cast(operation.operand(it), wide, is_signed));
    Some(match operation.opcode()? {
        LLVMICmp => builder.icmp(operation.int_predicate(), left, right),
        opcode => builder.binary(opcode, left, right),
    })
}

fn intrinsic<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    call: Value<'c>,
    name: &str,
) -> Option<Value<'c>> {
    let (bits, wide) = widening(builder, call.ty())?;
    let wide_bits = i64::from(wide.scalar().bits()?);
    let number = |value| wide.const_int(value);
    let operand = |index, is_signed| builder.int_cast(call.operand(index), wide, is_signed);
    let apply = |name: &str, operands: &[Value<'c>]| {
        let function = module.intrinsic(name, &[wide]);
        // A further argument says whether the result may be poison.
        let arguments = [operands, &[builder.context().int_type(1).zero()]].concat();
        builder.call(function, &arguments[..function.parameters().len()])
    };
    let saturate = |value, is_signed: bool| {
        let limit = builder.shl(number(1), number(bits - i64::from(is_signed)));
        let most = builder.sub(limit, number(1));
        if is_signed {
            // IGC 1.0.12504 turns a clamped sum back into an intrinsic of this width, and crashes.
            let sign = builder.ashr(value, number(wide_bits - 1));
            let fits = builder.icmp(LLVMIntEQ, builder.ashr(value, number(bits - 1)), sign);
            builder.select(fits, value, builder.xor(sign, most))
        } else {
            apply("llvm.umin", &[value, most])
        }
    };
    let converted = || {
        let real = call.operand(0);
        builder.call(module.intrinsic(name, &[wide, real.ty()]), &[real])
    };
    Some(match name.trim_start_matches("llvm.") {
        "smin" | "smax" => apply(name, &[operand(0, true), operand(1, true)]),
        "umin" | "umax" => apply(name, &[operand(0, false), operand(1, false)]),
        "abs" => apply(name, &[operand(0, true)]),
        "ctpop" => apply(name, &[operand(0, false)]),
        "ctlz" => builder.sub(apply(name, &[operand(0, false)]), number(wide_bits - bits)),
        "cttz" => apply(
            "llvm.umin",
            &[apply(name, &[operand(0, false)]), number(bits)],
        ),
        "sadd.sat" => saturate(builder.add(operand(0, true), operand(1, true)), true),
        "ssub.sat" => saturate(builder.sub(operand(0, true), operand(1, true)), true),
        "uadd.sat" => saturate(builder.add(operand(0, false), operand(1, false)), false),
        "usub.sat" => {
            let (left, right) = (operand(0, false), operand(1, false));
            let is_less = builder.icmp(LLVMIntULT, left, right);
            builder.select(is_less, number(0), builder.sub(left, right))
        }
        "fptosi.sat" => saturate(converted(), true),
        "fptoui.sat" => saturate(converted(), false),
        _ => return None,
    })
}
