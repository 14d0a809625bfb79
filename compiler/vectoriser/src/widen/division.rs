//! x86 has no vector division of integers, but a wider floating-point one is exact.

use super::{Emitter, Mask};
use crate::ir::{int32, vector_like};
use gantry_llvm::{IntPredicate, Opcode::*, Value};

/// Adding this rounds a small double to a whole number, and leaves that in its low bits.
const SHIFTER: f64 = (3_u64 << 51) as f64;

impl<'c> Emitter<'_, 'c> {
    /// One part of the source's `division`, which may be a remainder.
    pub(super) fn divide(
        &self,
        division: Value<'c>,
        dividend: Value<'c>,
        divisor: Value<'c>,
        mask: Mask<'c>,
    ) -> Value<'c> {
        let (builder, ty) = (&self.builder, dividend.ty());
        let opcode = division.opcode().expect("an instruction");
        let is_harmless = |index| {
            let element = divisor.const_element(index).and_then(Value::as_int);
            element.is_some_and(|each| each != 0 && each != -1)
        };
        if (0..ty.element_count() as usize).all(is_harmless) {
            return builder.binary(opcode, dividend, divisor);
        }
        if ty.element().bits() > Some(32) {
            return self.divide_longs(division, dividend, divisor, mask);
        }
        self.divide_words(division, dividend, divisor)
    }

    /// Most longs are indices that fit in a word. The others are divided one lane at a time.
    fn divide_longs(
        &self,
        division: Value<'c>,
        dividend: Value<'c>,
        divisor: Value<'c>,
        mask: Mask<'c>,
    ) -> Value<'c> {
        let (builder, ty) = (&self.builder, dividend.ty());
        let bits = self.blend(mask, builder.or(dividend, divisor), ty.zero());
        let limit = ty.const_int(i32::MAX.into());
        let is_large = builder.icmp(IntPredicate::LLVMIntUGT, builder.freeze(bits), limit);
        let any_large = self.call_intrinsic("llvm.vector.reduce.or", &[is_large]);
        let as_words = || {
            let words = vector_like(dividend, self.module.context().int_type(32));
            let [top, bottom] = [dividend, divisor].map(|it| builder.int_cast(it, words, false));
            vec![builder.int_cast(self.divide_words(division, top, bottom), ty, false)]
        };
        let in_turn = || {
            let opcode = division.opcode().expect("an instruction");
            vec![builder.binary(opcode, dividend, self.blend(mask, divisor, ty.const_int(1)))]
        };
        self.either(builder.not(any_large), as_words, in_turn)[0]
    }

    fn divide_words(&self, division: Value<'c>, top: Value<'c>, bottom: Value<'c>) -> Value<'c> {
        let quotient = self.real_quotient(division, top, bottom);
        if division.is_any(&[LLVMSDiv, LLVMUDiv]) {
            quotient
        } else {
            (self.builder).sub(top, self.builder.mul(quotient, bottom))
        }
    }

    fn real_quotient(&self, division: Value<'c>, top: Value<'c>, bottom: Value<'c>) -> Value<'c> {
        let (builder, context, ty) = (&self.builder, self.module.context(), top.ty());
        let is_narrow = ty.element().bits() <= Some(16);
        let real = if is_narrow {
            context.float_type()
        } else {
            context.double_type()
        };
        let is_signed = division.is_any(&[LLVMSDiv, LLVMSRem]);
        let widen = if is_signed { LLVMSIToFP } else { LLVMUIToFP };
        let [top, bottom] = [top, bottom].map(|it| builder.cast(widen, it, vector_like(it, real)));
        let spread = |scalar| builder.splat(scalar, ty.element_count() as u32);

        // With a half added, no quotient is near a whole number, so small errors do no harm.
        let half = spread(real.const_float(0.5));
        let outwards = if is_signed {
            self.call_intrinsic("llvm.copysign", &[half, top])
        } else {
            half
        };
        let top = builder.binary(LLVMFAdd, top, outwards);
        let quotient = if division.ty().is_int() && self.analysis.is_uniform(division.operand(1)) {
            let shared = builder.extract_element(bottom, int32(builder, 0));
            let inverse = builder.binary(LLVMFDiv, real.const_float(1.0), shared);
            builder.binary(LLVMFMul, top, spread(inverse))
        } else {
            builder.binary(LLVMFDiv, top, bottom)
        };

        if is_signed || is_narrow {
            let words = builder.cast(LLVMFPToSI, quotient, vector_like(top, context.int_type(32)));
            return builder.int_cast(words, ty, true);
        }
        // Before AVX-512, a conversion to unsigned words takes six instructions.
        let lowered = builder.binary(LLVMFSub, quotient, half);
        let shifted = builder.binary(LLVMFAdd, lowered, spread(real.const_float(SHIFTER)));
        let bits = builder.bitcast(shifted, vector_like(top, context.int_type(64)));
        builder.int_cast(bits, ty, false)
    }
}
