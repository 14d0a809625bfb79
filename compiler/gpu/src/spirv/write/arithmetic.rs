//! Arithmetic, comparisons and conversions, which work on one element at a time.

use gantry_llvm::Opcode::{self, *};
use gantry_llvm::sys::{LLVMFastMathAllowReciprocal, LLVMFastMathNoSignedZeros};
use gantry_llvm::{FloatPredicate, IntPredicate, Result, Value};
use gantry_portable::space::{CONSTANT, GENERIC};
use rspirv::spirv::{Decoration, FPFastMathMode, Op};

use super::part::{Part, Scalar};
use super::{Writer, unsupported};
use crate::spirv::wide::is_wide;

/// The instruction for an opcode of two operands, and whether it reads their signs.
fn binary_op(opcode: Opcode) -> Option<(Op, bool)> {
    Some(match opcode {
        LLVMAdd => (Op::IAdd, false),
        LLVMSub => (Op::ISub, false),
        LLVMMul => (Op::IMul, false),
        LLVMUDiv => (Op::UDiv, false),
        LLVMURem => (Op::UMod, false),
        LLVMSDiv => (Op::SDiv, true),
        LLVMSRem => (Op::SRem, true),
        LLVMShl => (Op::ShiftLeftLogical, false),
        LLVMLShr => (Op::ShiftRightLogical, false),
        LLVMAShr => (Op::ShiftRightArithmetic, true),
        LLVMAnd => (Op::BitwiseAnd, false),
        LLVMOr => (Op::BitwiseOr, false),
        LLVMXor => (Op::BitwiseXor, false),
        LLVMFAdd => (Op::FAdd, false),
        LLVMFSub => (Op::FSub, false),
        LLVMFMul => (Op::FMul, false),
        LLVMFDiv => (Op::FDiv, false),
        LLVMFRem => (Op::FRem, false),
        _ => return None,
    })
}

fn integer_comparison(predicate: IntPredicate) -> (Op, bool) {
    use IntPredicate::*;
    match predicate {
        LLVMIntEQ => (Op::IEqual, false),
        LLVMIntNE => (Op::INotEqual, false),
        LLVMIntUGT => (Op::UGreaterThan, false),
        LLVMIntUGE => (Op::UGreaterThanEqual, false),
        LLVMIntULT => (Op::ULessThan, false),
        LLVMIntULE => (Op::ULessThanEqual, false),
        LLVMIntSGT => (Op::SGreaterThan, true),
        LLVMIntSGE => (Op::SGreaterThanEqual, true),
        LLVMIntSLT => (Op::SLessThan, true),
        LLVMIntSLE => (Op::SLessThanEqual, true),
    }
}

fn float_comparison(predicate: FloatPredicate) -> Option<Op> {
    use FloatPredicate::*;
    Some(match predicate {
        LLVMRealOEQ => Op::FOrdEqual,
        LLVMRealOGT => Op::FOrdGreaterThan,
        LLVMRealOGE => Op::FOrdGreaterThanEqual,
        LLVMRealOLT => Op::FOrdLessThan,
        LLVMRealOLE => Op::FOrdLessThanEqual,
        LLVMRealONE => Op::FOrdNotEqual,
        LLVMRealORD => Op::Ordered,
        LLVMRealUNO => Op::Unordered,
        LLVMRealUEQ => Op::FUnordEqual,
        LLVMRealUGT => Op::FUnordGreaterThan,
        LLVMRealUGE => Op::FUnordGreaterThanEqual,
        LLVMRealULT => Op::FUnordLessThan,
        LLVMRealULE => Op::FUnordLessThanEqual,
        LLVMRealUNE => Op::FUnordNotEqual,
        LLVMRealPredicateFalse | LLVMRealPredicateTrue => return None,
    })
}

impl<'c> Writer<'_, 'c> {
    pub fn arithmetic(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        let scalars = self.scalars(value.ty())?.into_iter();
        let scalars: Vec<Scalar> = scalars.map(|(_, scalar)| scalar).collect();
        if value.opcode() == Some(LLVMBitCast) {
            let parts = self.parts(value.operand(0))?;
            return Ok(self.regroup(&parts, &scalars));
        }
        if matches!(value.opcode(), Some(LLVMTrunc | LLVMZExt | LLVMSExt))
            && (is_wide(value.ty()) || is_wide(value.operand(0).ty()))
        {
            let parts = self.parts(value.operand(0))?;
            return Ok(self.resize_wide(&parts, &scalars, value.opcode() == Some(LLVMSExt)));
        }
        if value.is(LLVMFDiv) {
            self.note_accuracy(value);
        }
        self.each_element(value, &value.operands(), |writer, scalar, operands| {
            writer.compute(value, scalar, operands)
        })
    }

    /// Makes each part of `result` from the matching parts of the operands. A scalar matches all.
    pub fn each_element(
        &mut self,
        result: Value<'c>,
        operands: &[Value<'c>],
        compute: impl Fn(&mut Self, Scalar, &[Part]) -> Result<Part>,
    ) -> Result<Vec<Part>> {
        let operands = operands.iter().map(|&operand| self.parts(operand));
        let operands: Vec<Vec<Part>> = operands.collect::<Result<_>>()?;
        let mut parts = Vec::new();
        for (index, (_, scalar)) in self.scalars(result.ty())?.into_iter().enumerate() {
            let matching: Vec<Part> = operands.iter().map(|all| all[index % all.len()]).collect();
            parts.push(compute(self, scalar, &matching)?);
        }
        Ok(parts)
    }

    /// For a division or a square root.
    pub fn note_accuracy(&mut self, value: Value<'c>) {
        let is_single = Scalar::of(value.ty()) == Ok(Scalar::Float(32));
        self.needs_exact_division |= is_single && value.metadata("fpmath").is_none();
    }

    fn compute(&mut self, value: Value<'c>, scalar: Scalar, operands: &[Part]) -> Result<Part> {
        let opcode = value.opcode().ok_or_else(|| unsupported(value))?;
        let first = operands[0];
        if let Some((op, is_signed)) = binary_op(opcode) {
            let [left, right] = [first, operands[1]].map(|part| self.extended(part, is_signed));
            let result = if op == Op::SRem && scalar.bits() <= 32 {
                self.signed_remainder(left, right)
            } else {
                self.combine(op, left, right)
            };
            if matches!(scalar, Scalar::Float(_)) {
                self.relax(result, value.fast_math_flags());
            }
            return Ok(self.trim(result));
        }
        Ok(match opcode {
            LLVMICmp => {
                let (op, is_signed) = integer_comparison(value.int_predicate());
                let integers = [first, operands[1]].map(|part| self.integer_of(part));
                let [left, right] = integers.map(|part| self.extended(part, is_signed));
                self.compare(op, left, right)
            }
            LLVMFCmp => match float_comparison(value.float_predicate()) {
                Some(op) => self.compare(op, first, operands[1]),
                None => {
                    let holds = value.float_predicate() == FloatPredicate::LLVMRealPredicateTrue;
                    self.number(scalar, holds.into())
                }
            },
            LLVMSelect => self.select(first, operands[1], operands[2]),
            LLVMFNeg => self.emit(Op::FNegate, scalar, &[first.id]),
            // Nothing that is written is undefined.
            LLVMFreeze => first,
            _ => self
                .convert(opcode, first, scalar)
                .ok_or_else(|| unsupported(value))?,
        })
    }

    /// IGC 1.0.12504 may narrow `OpSRem` to bytes, and then take those as unsigned.
    fn signed_remainder(&mut self, dividend: Part, divisor: Part) -> Part {
        let last_bit = u64::from(dividend.scalar.held_bits() - 1);
        let [sign, divisor_sign] =
            [dividend, divisor].map(|it| self.apply(Op::ShiftRightArithmetic, it, last_bit));
        let (left, right) = (
            self.negate_if(sign, dividend),
            self.negate_if(divisor_sign, divisor),
        );
        let magnitude = self.combine(Op::UMod, left, right);
        self.negate_if(sign, magnitude)
    }

    /// `mask` has all bits set, or none.
    fn negate_if(&mut self, mask: Part, value: Part) -> Part {
        let flipped = self.combine(Op::BitwiseXor, value, mask);
        self.combine(Op::ISub, flipped, mask)
    }

    /// SPIR-V's `Fast` is left out: it would also take their meaning from infinities and NaNs.
    fn relax(&mut self, result: Part, flags: u32) {
        let mut mode = FPFastMathMode::empty();
        mode.set(FPFastMathMode::NSZ, flags & LLVMFastMathNoSignedZeros != 0);
        mode.set(
            FPFastMathMode::ALLOW_RECIP,
            flags & LLVMFastMathAllowReciprocal != 0,
        );
        if !mode.is_empty() {
            self.binary
                .decorate(result.id, Decoration::FPFastMathMode, &[mode.bits()]);
        }
    }

    pub fn extended(&mut self, part: Part, is_signed: bool) -> Part {
        if is_signed {
            self.spread_sign(part)
        } else {
            part
        }
    }

    fn convert(&mut self, opcode: Opcode, part: Part, to: Scalar) -> Option<Part> {
        let (op, source) = match opcode {
            LLVMTrunc | LLVMZExt => return Some(self.resize(part, to, false)),
            LLVMSExt => return Some(self.resize(part, to, true)),
            LLVMPtrToInt => {
                let address = self.integer_of(part);
                return Some(self.resize(address, to, false));
            }
            LLVMIntToPtr => (Op::ConvertUToPtr, self.resize(part, Scalar::LONG, false)),
            LLVMFPTrunc if to == Scalar::Float(16) => return Some(self.round_to_half(part)),
            LLVMFPTrunc | LLVMFPExt => (Op::FConvert, part),
            LLVMFPToUI => (Op::ConvertFToU, part),
            LLVMFPToSI => (Op::ConvertFToS, part),
            LLVMUIToFP => (Op::ConvertUToF, part),
            LLVMSIToFP => (Op::ConvertSToF, self.spread_sign(part)),
            LLVMAddrSpaceCast => match (part.scalar, to) {
                (Scalar::Pointer(from), Scalar::Pointer(GENERIC)) if from != CONSTANT => {
                    (Op::PtrCastToGeneric, part)
                }
                (Scalar::Pointer(GENERIC), Scalar::Pointer(into)) if into != CONSTANT => {
                    (Op::GenericCastToPtr, part)
                }
                _ => (Op::ConvertUToPtr, self.integer_of(part)),
            },
            _ => return None,
        };
        let result = self.emit(op, to, &[source.id]);
        Some(self.trim(result))
    }

    /// Intel's compiler drops a conversion to `half` that a conversion back follows, and with it the
    /// rounding. Copying the sign across as an integer changes no value, and keeps the two apart.
    fn round_to_half(&mut self, wide: Part) -> Part {
        const SIGN: u64 = 0x8000;
        let (half, short, width) = (Scalar::Float(16), Scalar::Int(16), wide.scalar.bits());
        let rounded = self.emit(Op::FConvert, half, &[wide.id]);
        let rounded = self.reinterpret(rounded, short);
        let magnitude = self.apply(Op::BitwiseAnd, rounded, SIGN - 1);
        let bits = self.reinterpret(wide, Scalar::Int(width));
        let top = self.apply(Op::ShiftRightLogical, bits, u64::from(width - 16));
        let top = self.resize(top, short, false);
        let sign = self.apply(Op::BitwiseAnd, top, SIGN);
        let signed = self.combine(Op::BitwiseOr, magnitude, sign);
        self.reinterpret(signed, half)
    }
}
