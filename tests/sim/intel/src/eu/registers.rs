//! A thread's registers, and the regions by which operands address them.

use super::decode::{ADDRESSES, CONTROL, Operand, Place, REGISTER_FILE_BYTES, STATE};
use super::number::{Number, Rounding, Type};

pub const REGISTER_BYTES: usize = 32;
pub const GENERAL_BYTES: usize = 128 * REGISTER_BYTES;

pub struct Registers(pub Box<[u8; REGISTER_FILE_BYTES]>);

impl Registers {
    /// What the payload does not fill is poisoned.
    pub fn new(payload: &[u8], mask: u32, slot: u32) -> Self {
        let mut registers = Self(Box::new([0; _]));
        registers.0[..GENERAL_BYTES].fill(0xCD);
        registers.0[..payload.len()].copy_from_slice(payload);
        let (thread, unit, subslice) = (slot % 7, slot / 7 % 8, slot / 56);
        registers.set(STATE, 4, (thread | unit << 8 | subslice << 12).into());
        registers.set(STATE + 8, 4, mask.into());
        registers
    }

    pub fn get(&self, at: usize, size: usize) -> u64 {
        let window = self.0[at..]
            .first_chunk()
            .expect("the address is inside the register file");
        u64::from_le_bytes(*window) & (u64::MAX >> (64 - 8 * size))
    }

    pub fn set(&mut self, at: usize, size: usize, bits: u64) {
        let kept = self.get(at, 8) & !(u64::MAX >> (64 - 8 * size));
        let merged = kept | bits & (u64::MAX >> (64 - 8 * size));
        self.0[at..at + 8].copy_from_slice(&merged.to_le_bytes());
    }

    pub fn set_flag(&mut self, flag: usize, channel: usize, value: bool) {
        let byte = &mut self.0[flag + channel / 8];
        *byte = *byte & !(1 << (channel % 8)) | u8::from(value) << (channel % 8);
    }

    pub fn rounding(&self) -> Rounding {
        [
            Rounding::Nearest,
            Rounding::Up,
            Rounding::Down,
            Rounding::TowardsZero,
        ][usize::from(self.0[CONTROL] >> 4 & 3)]
    }

    /// Denormals are zero in arithmetic, unless the kernel has asked to keep those of the type.
    pub fn flushed(&self, value: f64, ty: Type) -> f64 {
        let (keeping_bit, smallest) = match ty {
            Type::Real(2) => (10, half::f16::MIN_POSITIVE.into()),
            Type::Real(4) => (7, f32::MIN_POSITIVE.into()),
            _ => (6, f64::MIN_POSITIVE),
        };
        let is_flushed = value.abs() < smallest && self.get(CONTROL, 4) >> keeping_bit & 1 == 0;
        if is_flushed {
            0.0_f64.copysign(value)
        } else {
            value
        }
    }

    /// Where a register operand has the element for `channel`.
    pub fn locate(&self, operand: &Operand, channel: usize) -> Option<usize> {
        let within = operand.offset(channel);
        match operand.place {
            Place::Direct(start) => Some(start + within),
            Place::Indirect {
                register,
                offset,
                each_row,
            } => {
                let start = self.get(
                    ADDRESSES
                        + 2 * (register
                            + if each_row {
                                channel / operand.region[1]
                            } else {
                                0
                            }),
                    2,
                );
                Some((start as usize + within).wrapping_add_signed(offset) % GENERAL_BYTES)
            }
            _ => None,
        }
    }

    pub fn bits(&self, operand: &Operand, channel: usize) -> u64 {
        match operand.place {
            Place::Immediate(bits) => bits,
            Place::Packed(elements) => elements[channel % 8],
            _ => self
                .locate(operand, channel)
                .map_or(0, |at| self.get(at, operand.ty.size())),
        }
    }

    pub fn value(&self, operand: &Operand, channel: usize) -> Number {
        match operand.ty.decode(self.bits(operand, channel)) {
            Number::Int(value) => {
                let value = if operand.absolute { value.abs() } else { value };
                Number::Int(if operand.inverted {
                    !value
                } else if operand.negated {
                    -value
                } else {
                    value
                })
            }
            Number::Real(value) => {
                let value = if operand.absolute { value.abs() } else { value };
                Number::Real(if operand.negated { -value } else { value })
            }
        }
    }
}
