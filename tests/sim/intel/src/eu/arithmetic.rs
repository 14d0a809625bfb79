//! Instructions that compute.

use std::cmp::Ordering;

use super::Thread;
use super::decode::{ACCUMULATOR, Instruction, Operand, Place};
use super::number::Number::{self, Int, Real};
use super::number::{Rounding, Type};
use super::opcode::Condition::{self, *};
use super::opcode::Opcode::{self, *};

/// What one channel produces.
#[derive(Clone, Copy, Default)]
struct Outcome {
    bits: u64,
    flag: Option<bool>,
    accumulator: Option<u64>,
}

fn holds(condition: Condition, left: Number, right: Number) -> bool {
    let order = left.compare(right);
    match condition {
        Equal => order == Some(Ordering::Equal),
        NotEqual => order != Some(Ordering::Equal),
        Less => order == Some(Ordering::Less),
        Greater => order == Some(Ordering::Greater),
        LessOrEqual => order.is_some_and(Ordering::is_le),
        GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        Unordered => order.is_none(),
        // `StartDivision` and `StartRoot` give the exact result, so no refinement is needed.
        EarlyOut => true,
    }
}

fn integer_operation(opcode: Opcode, [a, b, c]: [i128; 3], width: usize) -> Option<i128> {
    let (amount, low) = (b as u32 & (width as u32 - 1), a as u32);
    Some(match opcode {
        Add | AddWithCarry => a + b,
        SubtractWithBorrow => a - b,
        Multiply => a.wrapping_mul(b),
        MultiplyHigh => (a * b) >> 32,
        MultiplyAdd => a + b * c,
        Average => (a + b + 1) >> 1,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Not => !a,
        ShiftLeft => a << amount,
        ShiftRight => (a & ((1 << width) - 1)) >> amount,
        ShiftRightSigned => a >> amount,
        LeadingZeros => low.leading_zeros().into(),
        CountBits => low.count_ones().into(),
        ReverseBits => low.reverse_bits().into(),
        FirstBitFromLow => {
            if low == 0 {
                -1
            } else {
                low.trailing_zeros().into()
            }
        }
        FirstBitFromHigh => match if a < 0 { !low } else { low } {
            0 => -1,
            bits => bits.leading_zeros().into(),
        },
        FieldMask => ((1 << (a & 31)) - 1) << amount,
        InsertField => (b << low.trailing_zeros()) & a | c & !a,
        Quotient => a.checked_div(b).unwrap_or(-1),
        Remainder => a.checked_rem(b).unwrap_or(-1),
        _ => return None,
    })
}

fn real_operation(opcode: Opcode, [a, b, c]: [f64; 3], is_single: bool) -> Option<f64> {
    Some(match opcode {
        Add => a + b,
        Multiply => a * b,
        MultiplyAdd if is_single => (b as f32).mul_add(c as f32, a as f32).into(),
        MultiplyAdd => b.mul_add(c, a),
        Fraction => a - a.floor(),
        RoundDown => a.floor(),
        RoundUp => a.ceil(),
        RoundToZero => a.trunc(),
        RoundToEven => a.round_ties_even(),
        Divide | StartDivision => a / b,
        Root | StartRoot => a.sqrt(),
        Inverse => a.recip(),
        InverseRoot => a.sqrt().recip(),
        Exp2 => a.exp2(),
        Log2 => a.log2(),
        Power => a.abs().powf(b),
        Sine => a.sin(),
        Cosine => a.cos(),
        _ => return None,
    })
}

impl Thread {
    pub(super) fn compute(&mut self, instruction: &Instruction) {
        let predicated = self.predicated(instruction);
        let allowed = match instruction.opcode {
            Select => u32::MAX,
            MoveScattered => {
                predicated
                    & (self.registers.bits(&instruction.operands[2], 0) as u32)
                        << instruction.first_channel
            }
            _ => predicated,
        };
        // Every source is read before any result is written.
        let (channels, mut outcomes) = (
            self.channels(instruction, allowed),
            [Outcome::default(); 32],
        );
        for channel in channels.clone() {
            outcomes[channel] = self.evaluate(
                instruction,
                channel,
                predicated >> (instruction.first_channel + channel) & 1 != 0,
            );
        }
        let destination = &instruction.operands[0];
        for channel in channels {
            let outcome = outcomes[channel];
            if let Some(bits) = outcome.accumulator {
                let size = destination.ty.size();
                self.registers.set(ACCUMULATOR + channel * size, size, bits);
            }
            if let Some(at) = self.registers.locate(destination, channel) {
                self.registers.set(at, destination.ty.size(), outcome.bits);
            }
            if let Some((value, (_, flag))) = outcome.flag.zip(instruction.condition.as_ref()) {
                self.registers
                    .set_flag(*flag, instruction.first_channel + channel, value);
            }
        }
    }

    fn source(&self, instruction: &Instruction, index: usize, channel: usize) -> Number {
        let destination = &instruction.operands[0];
        match instruction.operands.get(index) {
            None => Int(0),
            // A packed immediate is a row of words, which a wider destination takes every other of.
            Some(
                packed @ Operand {
                    place: Place::Packed(_),
                    ty: Type::Unsigned(_) | Type::Signed(_),
                    ..
                },
            ) => self.registers.value(
                packed,
                channel * (destination.region[0] * destination.ty.size() / 2).max(1),
            ),
            Some(operand) => self.registers.value(operand, channel),
        }
    }

    /// A plain copy keeps every bit, since compiled code moves integers as floats.
    fn copy(&self, instruction: &Instruction, index: usize, channel: usize) -> u64 {
        let (to, from) = (&instruction.operands[0], &instruction.operands[index]);
        let is_changed = to.saturated || from.negated || from.absolute || from.inverted;
        match from.place {
            Place::Packed(_) => to.ty.encode(
                self.source(instruction, index, channel),
                to.saturated,
                Rounding::Nearest,
            ),
            _ if to.ty == from.ty && !is_changed => self.registers.bits(from, channel),
            _ => to.ty.encode(
                self.registers.value(from, channel),
                to.saturated,
                self.registers.rounding(),
            ),
        }
    }

    fn evaluate(&self, instruction: &Instruction, channel: usize, is_predicated: bool) -> Outcome {
        let (opcode, to) = (instruction.opcode, &instruction.operands[0]);
        let condition = instruction.condition.map(|(condition, _)| condition);
        let source = |index| self.source(instruction, index, channel);
        let choose = |first: bool| Outcome {
            bits: self.copy(instruction, if first { 1 } else { 2 }, channel),
            ..Outcome::default()
        };
        let (bits, accumulator) = match (opcode, condition) {
            (Compare, Some(condition)) => {
                let flag = holds(condition, source(1), source(2));
                return Outcome {
                    bits: if flag { u64::MAX } else { 0 },
                    flag: Some(flag),
                    accumulator: None,
                };
            }
            (Select, Some(condition)) => {
                return choose(source(2).real().is_nan() || holds(condition, source(1), source(2)));
            }
            (Select, None) => return choose(is_predicated),
            (CompareAndSelect, Some(condition)) => {
                return choose(holds(condition, source(3), Int(0)));
            }
            (Move | MoveIndexed | MoveScattered, _) => (self.copy(instruction, 1, channel), None),
            _ => {
                let (result, accumulator) = self.operate(instruction, channel);
                (
                    to.ty
                        .encode(result, to.saturated, self.registers.rounding()),
                    accumulator,
                )
            }
        };
        let flag = condition.map(|condition| holds(condition, to.ty.decode(bits), Int(0)));
        Outcome {
            bits,
            flag,
            accumulator: accumulator.or(instruction.writes_accumulator.then_some(bits)),
        }
    }

    /// The result, and what goes to the accumulator if that is something else.
    fn operate(&self, instruction: &Instruction, channel: usize) -> (Number, Option<u64>) {
        let (mut opcode, to) = (instruction.opcode, &instruction.operands[0]);
        let mut sources = [1, 2, 3].map(|index| self.source(instruction, index, channel));
        if opcode == MultiplyAccumulate {
            let sum = to.ty.decode(
                self.registers
                    .get(ACCUMULATOR + channel * to.ty.size(), to.ty.size()),
            );
            (opcode, sources) = (MultiplyAdd, [sum, sources[0], sources[1]]);
        }
        let unknown = || -> ! { fatal!("{} is not simulated", instruction.text) };
        if sources.iter().any(|source| matches!(source, Real(_))) {
            let is_single =
                to.ty == Type::Real(4) && self.registers.rounding() == Rounding::Nearest;
            let sources = sources.map(|source| {
                self.registers
                    .flushed(source.real(), instruction.operands[1].ty)
            });
            let result = real_operation(opcode, sources, is_single).unwrap_or_else(|| unknown());
            return (Real(self.registers.flushed(result, to.ty)), None);
        }
        let [a, b, c] = sources.map(Number::int);
        let width = 8 * to.ty.size().max(instruction.operands[1].ty.size()).max(4);
        let result = match opcode {
            ExtractField => {
                let (field, unused) = (c >> (b & 31), 128 - (a & 31).max(1));
                if matches!(to.ty, Type::Signed(_)) && a & 31 != 0 {
                    field << unused >> unused
                } else {
                    field & ((1 << (a & 31)) - 1)
                }
            }
            DotProduct => {
                let byte =
                    |word: i128, operand: usize, at: u32| match instruction.operands[operand].ty {
                        Type::Signed(_) => i128::from((word >> (8 * at)) as i8),
                        _ => i128::from((word >> (8 * at)) as u8),
                    };
                a + (0..4)
                    .map(|at| byte(b, 2, at) * byte(c, 3, at))
                    .sum::<i128>()
            }
            RotateLeft | RotateRight => {
                let width = 8 * instruction.operands[1].ty.size() as i128;
                let (bits, left) = (
                    a & ((1 << width) - 1),
                    if opcode == RotateLeft { b } else { -b } & (width - 1),
                );
                (bits << left | bits >> (width - left)) & ((1 << width) - 1)
            }
            _ => integer_operation(opcode, [a, b, c], width).unwrap_or_else(|| unknown()),
        };
        let accumulator = match opcode {
            AddWithCarry | SubtractWithBorrow => Some((result >> 32 & 1) as u64),
            MultiplyHigh => Some((a * b) as u64),
            _ => None,
        };
        (Int(result), accumulator)
    }
}
