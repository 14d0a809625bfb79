//! Integer arithmetic. It is done in 128 bits, where no operand loses its sign.

use super::instruction::{Flag, Instruction, Opcode, Type};

/// The result of `opcode` for one element. `carry` is the thread's carry flag.
pub fn compute(
    instruction: &Instruction,
    opcode: Opcode,
    inputs: [u64; 4],
    carry: &mut bool,
) -> u64 {
    let ty = instruction.ty;
    let (a, b) = (ty.integer(inputs[0]), ty.integer(inputs[1]));
    let unsigned = Type::unsigned(ty.bits).extend(inputs[0]);
    let shift = (inputs[1] as u32).min(ty.bits);
    let result = match opcode {
        Opcode::Add | Opcode::AddCarry | Opcode::Subtract | Opcode::SubtractBorrow => {
            add(instruction, opcode, inputs, carry)
        }
        Opcode::Multiply | Opcode::MultiplyAdd => return multiply(instruction, inputs),
        // PTX leaves the result of a division by zero open.
        Opcode::Divide => a.checked_div(b).unwrap_or(-1),
        Opcode::Remainder => a.checked_rem(b).unwrap_or(-1),
        Opcode::Negate => -a,
        Opcode::Absolute => a.abs(),
        Opcode::Min if instruction.has(Flag::NotNegative) => a.min(b).max(0),
        Opcode::Max if instruction.has(Flag::NotNegative) => a.max(b).max(0),
        Opcode::Min => a.min(b),
        Opcode::Max => a.max(b),
        Opcode::And => a & b,
        Opcode::Or => a | b,
        Opcode::Xor => a ^ b,
        Opcode::Not => !a,
        Opcode::ShiftLeft => a << shift,
        Opcode::ShiftRight => a >> shift,
        Opcode::FunnelShift => funnel_shift(instruction, b << 32 | a, inputs[2] as u32),
        Opcode::CountOnes => unsigned.count_ones().into(),
        Opcode::LeadingZeros => (unsigned.leading_zeros() - (64 - ty.bits)).into(),
        Opcode::Reverse => (unsigned.reverse_bits() >> (64 - ty.bits)).into(),
        Opcode::ExtractBits => extract_bits(ty, a, inputs[1] as u8, inputs[2] as u8),
        Opcode::InsertBits => {
            let (start, length) = ((inputs[2] as u8).min(64), (inputs[3] as u8).min(64));
            let field = ((1 << length) - 1) << start;
            (b & !field) | (a << start & field)
        }
        Opcode::Permute => permute((b << 32 | a) as u64, inputs[2]).into(),
        Opcode::DotProduct => {
            let byte =
                |ty: Type, word: u64, at: u32| Type { bits: 8, ..ty }.integer(word >> (8 * at));
            let product = |at| byte(ty, inputs[0], at) * byte(instruction.source_ty, inputs[1], at);
            (0..4).map(product).sum::<i128>() + ty.integer(inputs[2])
        }
        _ => instruction.unknown(),
    };
    ty.extend(result as u64)
}

fn add(instruction: &Instruction, opcode: Opcode, inputs: [u64; 4], carry: &mut bool) -> i128 {
    let sum = |ty: Type| {
        let (a, b, carry) = (
            ty.integer(inputs[0]),
            ty.integer(inputs[1]),
            i128::from(*carry),
        );
        match opcode {
            Opcode::Add => a + b,
            Opcode::AddCarry => a + b + carry,
            Opcode::Subtract => a - b,
            _ => a - b - carry,
        }
    };
    let ty = instruction.ty;
    let result = sum(ty);
    if instruction.has(Flag::SetsCarry) {
        *carry = sum(Type::unsigned(ty.bits)) >> ty.bits != 0;
    }
    if instruction.has(Flag::Saturates) {
        ty.saturate(result)
    } else {
        result
    }
}

/// For `mul`, the third input is zero.
fn multiply(instruction: &Instruction, [a, b, addend, _]: [u64; 4]) -> u64 {
    if instruction.has(Flag::SetsCarry) || instruction.has(Flag::Saturates) {
        instruction.unknown();
    }
    let mut ty = instruction.ty;
    let mut product = ty.integer(a).wrapping_mul(ty.integer(b));
    if instruction.has(Flag::High) {
        product >>= ty.bits;
    } else if instruction.has(Flag::Wide) {
        ty.bits *= 2;
    }
    ty.extend((product as u64).wrapping_add(addend))
}

fn funnel_shift(instruction: &Instruction, both: i128, amount: u32) -> i128 {
    let amount = if instruction.has(Flag::Clamps) {
        amount.min(32)
    } else {
        amount % 32
    };
    if instruction.has(Flag::Left) {
        both << amount >> 32
    } else {
        both >> amount
    }
}

fn extract_bits(ty: Type, value: i128, start: u8, length: u8) -> i128 {
    if length == 0 {
        return 0;
    }
    let field = Type {
        bits: length.min(64).into(),
        ..ty
    };
    field.integer((value >> start.min(64)) as u64)
}

/// Each nibble of `selectors` picks one of eight bytes, and its top bit asks for that byte's sign.
fn permute(bytes: u64, selectors: u64) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| {
        let selector = selectors >> (4 * index);
        let byte = bytes.to_le_bytes()[selector as usize & 7];
        if selector & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        }
    }))
}
