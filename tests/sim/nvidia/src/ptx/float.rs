//! Floating-point arithmetic, and conversions.
//!
//! It is done in double precision and then rounded, which gives the right result for a narrower
//! sum, product, quotient or root. The approximate instructions are more exact than a GPU's.

use std::cmp::Ordering;

use half::f16;

use super::instruction::{Class, Flag, Instruction, Opcode, Rounding, Type};

struct Format {
    /// With the leading one.
    digits: u32,
    least_normal: f64,
    largest: f64,
}

fn format(ty: Type) -> Format {
    let (digits, least_normal, largest) = match ty.bits {
        16 => (
            f16::MANTISSA_DIGITS,
            f16::MIN_POSITIVE.into(),
            f16::MAX.into(),
        ),
        32 => (
            f32::MANTISSA_DIGITS,
            f32::MIN_POSITIVE.into(),
            f32::MAX.into(),
        ),
        _ => (f64::MANTISSA_DIGITS, f64::MIN_POSITIVE, f64::MAX),
    };
    Format {
        digits,
        least_normal,
        largest,
    }
}

fn flush(instruction: &Instruction, ty: Type, value: f64) -> f64 {
    if instruction.has(Flag::Flushes) && value.abs() < format(ty).least_normal {
        return 0_f64.copysign(value);
    }
    value
}

fn decode(instruction: &Instruction, ty: Type, bits: u64) -> f64 {
    let value = match ty.bits {
        16 => f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    flush(instruction, ty, value)
}

/// Rounds `value` to the instruction's type.
fn encode(instruction: &Instruction, mut value: f64) -> u64 {
    let (ty, rounding) = (
        instruction.ty,
        instruction.rounding.unwrap_or(Rounding::Nearest),
    );
    if instruction.has(Flag::Saturates) {
        value = if value.is_nan() {
            0.0
        } else {
            value.clamp(0.0, 1.0)
        };
    }
    if ty.bits < 64 && value.is_finite() {
        value = narrow(value, &format(ty), rounding);
    }
    let value = flush(instruction, ty, value);
    match ty.bits {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn round_to_whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// A result beyond the format's range stands for infinity.
fn narrow(value: f64, format: &Format, rounding: Rounding) -> f64 {
    let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    let unit = power_of_two.max(format.least_normal) / f64::from(1 << (format.digits - 1));
    let rounded = round_to_whole(value / unit, rounding) * unit;
    match rounding {
        Rounding::Nearest => rounded,
        Rounding::Zero => rounded.clamp(-format.largest, format.largest),
        Rounding::Down => rounded.min(format.largest),
        Rounding::Up => rounded.max(-format.largest),
    }
}

/// The result of `opcode` for one element.
pub fn compute(instruction: &Instruction, opcode: Opcode, inputs: [u64; 4]) -> u64 {
    if !matches!(instruction.rounding, None | Some(Rounding::Nearest)) {
        instruction.unknown();
    }
    let ty = instruction.ty;
    let input = |index: usize| decode(instruction, ty, inputs[index]);
    let (a, b) = (input(0), input(1));
    let result = match opcode {
        Opcode::Add => a + b,
        Opcode::Subtract => a - b,
        Opcode::Multiply => a * b,
        Opcode::MultiplyAdd if ty.bits == 32 => {
            (a as f32).mul_add(b as f32, input(2) as f32).into()
        }
        Opcode::MultiplyAdd => a.mul_add(b, input(2)),
        Opcode::Divide => a / b,
        Opcode::Negate => -a,
        Opcode::Absolute => a.abs(),
        Opcode::CopySign => b.copysign(a),
        Opcode::Min | Opcode::Max if a.is_nan() || b.is_nan() => {
            let other = if a.is_nan() { b } else { a };
            if instruction.has(Flag::KeepsNan) {
                f64::NAN
            } else {
                other
            }
        }
        Opcode::Min => std::cmp::min_by(a, b, f64::total_cmp),
        Opcode::Max => std::cmp::max_by(a, b, f64::total_cmp),
        Opcode::Reciprocal => a.recip(),
        Opcode::Root => a.sqrt(),
        Opcode::InverseRoot => a.sqrt().recip(),
        Opcode::Exp2 => a.exp2(),
        Opcode::Log2 => a.log2(),
        Opcode::Sin => a.sin(),
        Opcode::Cos => a.cos(),
        _ => instruction.unknown(),
    };
    encode(instruction, result)
}

pub fn order(instruction: &Instruction, a: u64, b: u64) -> Option<Ordering> {
    let [a, b] = [a, b].map(|bits| decode(instruction, instruction.ty, bits));
    a.partial_cmp(&b)
}

/// `cvt`, between any two types.
pub fn convert(instruction: &Instruction, input: u64) -> u64 {
    let (from, to) = (instruction.source_ty, instruction.ty);
    let rounding = instruction.rounding.unwrap_or(Rounding::Nearest);
    if instruction.has(Flag::NotNegative) {
        instruction.unknown();
    }
    if from.class == Class::Float {
        let mut value = decode(instruction, from, input);
        if instruction.has(Flag::Integral) {
            value = round_to_whole(value, rounding);
        }
        return match to.class {
            Class::Float => encode(instruction, value),
            Class::Signed | Class::Unsigned => to.saturate(value as i128) as u64,
        };
    }
    let value = from.integer(input);
    match to.class {
        Class::Float => encode(instruction, keep_digits(value, format(to).digits, rounding)),
        _ if instruction.has(Flag::Saturates) => to.saturate(value) as u64,
        _ => to.extend(value as u64),
    }
}

/// Rounds an integer to that many binary digits. Going through a double would round it twice.
fn keep_digits(value: i128, digits: u32, rounding: Rounding) -> f64 {
    let length = i128::BITS - value.unsigned_abs().leading_zeros();
    let unit = 1 << length.saturating_sub(digits);
    // Only the last kept digit and the dropped ones decide, and a double holds those exactly.
    let tail = value % (2 * unit);
    let fraction = tail as f64 / unit as f64;
    (value - tail + round_to_whole(fraction, rounding) as i128 * unit) as f64
}
