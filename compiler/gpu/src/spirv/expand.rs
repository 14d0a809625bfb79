//! Replaces the intrinsics that have no counterpart in SPIR-V by ordinary instructions.

use gantry_llvm::IntPredicate::{self, *};
use gantry_llvm::{Builder, Function, Module, Opcode, Result, Type, Value};

pub fn intrinsics(module: &Module<'_>) -> Result<()> {
    module.run_passes(
        "function(lower-expect,lower-constant-intrinsics,expand-reductions)",
        None,
    )?;
    let builder = Builder::new(module.context());
    for function in module.functions() {
        let Some(name) = function.intrinsic_name() else {
            continue;
        };
        for call in function.users() {
            builder.position_before(call);
            let arguments = call.arguments();
            let result = match name.as_str() {
                "llvm.fshl" => funnel_shift(&builder, &arguments, true),
                "llvm.fshr" => funnel_shift(&builder, &arguments, false),
                // Intel's compiler keeps the sign of a zero that was widened from a float.
                "llvm.fabs" => without_sign(&builder, arguments[0]),
                // IGC 1.0.12504 saturates the sum of a number with itself the wrong way.
                "llvm.sadd.sat" if width(call) == 64 => saturated_sum(&builder, &arguments),
                "llvm.bswap" => reverse(&builder, arguments[0], 8),
                "llvm.bitreverse" => reverse(&builder, arguments[0], 1),
                "llvm.is.fpclass" => is_in_classes(&builder, arguments[0], arguments[1]),
                // LLVM expands these only where the length is a power of two.
                "llvm.vector.reduce.or" => reduce(&builder, arguments[0], Builder::or),
                "llvm.vector.reduce.and" => reduce(&builder, arguments[0], Builder::and),
                "llvm.vector.reduce.xor" => reduce(&builder, arguments[0], Builder::xor),
                "llvm.vector.reduce.add" => reduce(&builder, arguments[0], Builder::add),
                "llvm.vector.reduce.mul" => reduce(&builder, arguments[0], Builder::mul),
                "llvm.memset" | "llvm.memmove" => {
                    call_memory_loop(module, &builder, call, name == "llvm.memset");
                    call.erase();
                    continue;
                }
                _ => continue,
            };
            call.replace_all_uses_with(result);
            call.erase();
        }
    }
    Ok(())
}

fn width(value: Value<'_>) -> i64 {
    value.ty().scalar().bits().map_or(0, i64::from)
}

fn reduce<'c>(
    builder: &Builder<'c>,
    vector: Value<'c>,
    combine: fn(&Builder<'c>, Value<'c>, Value<'c>) -> Value<'c>,
) -> Value<'c> {
    let int = builder.context().int_type(32);
    let element = |index: u64| builder.extract_element(vector, int.const_int(index as i64));
    (1..vector.ty().element_count()).fold(element(0), |result, index| {
        combine(builder, result, element(index))
    })
}

fn funnel_shift<'c>(builder: &Builder<'c>, arguments: &[Value<'c>], is_left: bool) -> Value<'c> {
    let (high, low, ty) = (arguments[0], arguments[1], arguments[0].ty());
    let (one, last) = (ty.const_int(1), ty.const_int(width(high) - 1));
    let amount = if width(high).count_ones() == 1 {
        builder.and(arguments[2], last)
    } else {
        builder.binary(Opcode::LLVMURem, arguments[2], ty.const_int(width(high)))
    };
    // The other half moves in two steps, since a shift by the whole width is undefined.
    let rest = builder.sub(last, amount);
    if is_left {
        builder.or(
            builder.shl(high, amount),
            builder.lshr(builder.lshr(low, one), rest),
        )
    } else {
        builder.or(
            builder.lshr(low, amount),
            builder.shl(builder.shl(high, one), rest),
        )
    }
}

fn saturated_sum<'c>(builder: &Builder<'c>, terms: &[Value<'c>]) -> Value<'c> {
    let (sum, ty) = (builder.add(terms[0], terms[1]), terms[0].ty());
    let changed_signs = builder.and(builder.xor(terms[0], sum), builder.xor(terms[1], sum));
    let limit = builder.xor(
        builder.ashr(terms[0], ty.const_int(63)),
        ty.const_int(i64::MAX),
    );
    builder.select(
        builder.icmp(LLVMIntSLT, changed_signs, ty.zero()),
        limit,
        sum,
    )
}

/// Reverses the order of the groups of `unit` bits.
fn reverse<'c>(builder: &Builder<'c>, value: Value<'c>, unit: i64) -> Value<'c> {
    let (ty, bits) = (value.ty(), width(value));
    let mask = ty.const_int((1 << unit) - 1);
    (0..bits)
        .step_by(unit as usize)
        .fold(ty.zero(), |result, from| {
            let group = builder.and(builder.lshr(value, ty.const_int(from)), mask);
            builder.or(result, builder.shl(group, ty.const_int(bits - unit - from)))
        })
}

fn as_integer<'c>(builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    let mut ty = builder.context().int_type(width(value) as u32);
    if value.ty().is_vector() {
        ty = ty.vector(value.ty().element_count() as u32);
    }
    builder.bitcast(value, ty)
}

fn without_sign<'c>(builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    let bits = as_integer(builder, value);
    let largest = bits.ty().const_int(i64::MAX >> (64 - width(value)));
    builder.bitcast(builder.and(bits, largest), value.ty())
}

/// Each class of floating-point number is a range of bit patterns.
fn is_in_classes<'c>(builder: &Builder<'c>, value: Value<'c>, classes: Value<'c>) -> Value<'c> {
    let size = width(value);
    let bits = as_integer(builder, value);
    let ty = bits.ty();
    let normal: i64 = match size {
        16 => 1 << 10,
        32 => 1 << 23,
        _ => 1 << 52,
    };
    let largest = i64::MAX >> (64 - size);
    let infinite = largest & -normal;
    let quiet = infinite + normal / 2;
    let magnitude = builder.and(bits, ty.const_int(largest));

    // In the order of the mask's bits: how the bits compare with zero, then the magnitudes.
    let ranges: [(Option<IntPredicate>, i64, i64); 10] = [
        (None, infinite + 1, quiet - 1),
        (None, quiet, largest),
        (Some(LLVMIntSLT), infinite, infinite),
        (Some(LLVMIntSLT), normal, infinite - 1),
        (Some(LLVMIntSLT), 1, normal - 1),
        (Some(LLVMIntSLT), 0, 0),
        (Some(LLVMIntSGE), 0, 0),
        (Some(LLVMIntSGE), 1, normal - 1),
        (Some(LLVMIntSGE), normal, infinite - 1),
        (Some(LLVMIntSGE), infinite, infinite),
    ];
    let wanted = classes.as_unsigned().unwrap_or_default();
    let mut result = builder.icmp(LLVMIntNE, ty.zero(), ty.zero());
    for (class, (sign, first, last)) in ranges.into_iter().enumerate() {
        if wanted >> class & 1 == 0 {
            continue;
        }
        let distance = builder.sub(magnitude, ty.const_int(first));
        let mut is_inside = builder.icmp(LLVMIntULE, distance, ty.const_int(last - first));
        if let Some(sign) = sign {
            is_inside = builder.and(is_inside, builder.icmp(sign, bits, ty.zero()));
        }
        result = builder.or(result, is_inside);
    }
    result
}

/// Does a `memset` or a `memmove` in the widest units that its size and alignment allow.
fn call_memory_loop<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    call: Value<'c>,
    is_fill: bool,
) {
    let context = module.context();
    let (arguments, long) = (call.arguments(), context.int_type(64));
    let alignment = |index| call.parameter_alignment(index).unwrap_or(1);
    let source_alignment = if is_fill { 4 } else { alignment(1) };
    let size = arguments[2].as_unsigned().unwrap_or(1);
    let shift = (size | alignment(0) | source_alignment | 4).trailing_zeros();
    let unit = context.int_type(8 << shift);

    let source = if is_fill {
        builder.mul(
            builder.int_cast(arguments[1], unit, false),
            unit.const_int(0x0101_0101),
        )
    } else {
        arguments[1]
    };
    let count = builder.lshr(
        builder.int_cast(arguments[2], long, false),
        long.const_int(shift.into()),
    );
    let arguments = [arguments[0], source, count];
    let function = define_memory_loop(module, unit, arguments.map(Value::ty));
    builder.call(function, &arguments);
}

/// The parameters are the destination, a value or a source, and the number of units.
fn define_memory_loop<'c>(
    module: &Module<'c>,
    unit: Type<'c>,
    parameters: [Type<'c>; 3],
) -> Function<'c> {
    let context = module.context();
    let function = module.add_function("", context.void_type().function(&parameters));
    gantry_portable::inlining::force(module, function);
    let [destination, source, count] = [0, 1, 2].map(|index| function.parameters()[index]);
    let [start, test, step, end] = [(); 4].map(|()| function.append_block());
    let (builder, long) = (Builder::new(context), count.ty());

    builder.position_at_end(start);
    builder.branch(test);
    builder.position_at_end(test);
    let done = builder.phi(long);
    builder.branch_if(builder.icmp(LLVMIntULT, done, count), step, end);

    builder.position_at_end(step);
    let next = builder.add(done, long.const_int(1));
    let (mut index, mut value) = (done, source);
    if source.ty().is_pointer() {
        let address = |pointer| builder.pointer_cast(pointer, long);
        let goes_up = builder.icmp(LLVMIntULE, address(destination), address(source));
        index = builder.select(goes_up, done, builder.sub(count, next));
        value = builder.load(unit, builder.gep(unit, source, &[index]));
    }
    builder.store(value, builder.gep(unit, destination, &[index]));
    builder.branch(test);
    done.add_incoming(long.zero(), start);
    done.add_incoming(next, step);

    builder.position_at_end(end);
    builder.ret(None);
    function
}
