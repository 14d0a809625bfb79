//! Linear values, which need only their first lane, and the tests that guard them.

use super::Emitter;
use crate::analysis::{Guard, Rule};
use crate::ir::{advance, divide_safely, inputs, int64, is_arithmetic, is_division};
use gantry_llvm::{Function, IntPredicate::*, Opcode::*, Value};

impl<'c> Emitter<'_, 'c> {
    /// Emits the first lane of `instruction`, and its own guard if it has one.
    ///
    /// The other lanes are derived from the first. So it must not be poison even where the source's
    /// first lane is, which LLVM allows in any lane that does not go on to use the value.
    pub(super) fn emit_linear(&self, instruction: Value<'c>) -> (Value<'c>, Option<Value<'c>>) {
        let operands = inputs(instruction);
        let firsts: Vec<_> = operands
            .iter()
            .map(|&operand| self.first(operand))
            .collect();
        if operands
            .iter()
            .all(|&operand| self.analysis.is_uniform(operand))
        {
            let as_written = !self.analysis.early.contains(&instruction);
            return (self.apply(instruction, &firsts, as_written), None);
        }
        let rule = self
            .analysis
            .rule(instruction)
            .expect("a linear instruction has a rule");
        if rule.guard == Guard::FarFromWrap {
            let lowest = if rule.stride < 0 { self.lanes - 1 } else { 0 };
            let lowest = int64(&self.builder, lowest.into());
            return (self.extend_from(instruction, lowest), None);
        }
        let first = self.apply(instruction, &firsts, false);
        // Inactive lanes may hold anything, and a branch on poison would be undefined.
        (
            first,
            rule.needs_test()
                .then(|| self.builder.freeze(self.test(instruction, rule, first))),
        )
    }

    /// `instruction` on other operands. Unless `as_written`, they may be ones that it never sees.
    pub(super) fn apply(
        &self,
        instruction: Value<'c>,
        operands: &[Value<'c>],
        as_written: bool,
    ) -> Value<'c> {
        if !as_written && is_division(instruction) {
            return divide_safely(
                &self.builder,
                instruction.opcode().expect("an instruction"),
                operands[0],
                operands[1],
            );
        }
        if !as_written && instruction.is_disjoint() && instruction.ty().bits() != Some(1) {
            return self.builder.add(operands[0], operands[1]);
        }
        if !as_written && instruction.is(LLVMICmp) {
            // A copy would keep the `samesign` flag.
            return self
                .builder
                .icmp(instruction.int_predicate(), operands[0], operands[1]);
        }
        if let Some(intrinsic) = instruction.callee().filter(|_| is_arithmetic(instruction)) {
            return self.call_without_promises(instruction, intrinsic, operands);
        }
        let copy = self.builder.copy(instruction);
        for (index, &operand) in operands.iter().enumerate() {
            copy.set_operand(index, operand);
        }
        if !as_written {
            copy.drop_poison_flags();
        }
        copy
    }

    /// A copy of `call` would keep attributes such as `noundef`, and the flag by which `abs` is
    /// poison for the lowest integer.
    fn call_without_promises(
        &self,
        call: Value<'c>,
        intrinsic: Function<'c>,
        operands: &[Value<'c>],
    ) -> Value<'c> {
        let result = self.builder.call(intrinsic, operands);
        result.add_fast_math_flags(call.fast_math_flags());
        if intrinsic.intrinsic_name().as_deref() == Some("llvm.abs") {
            result.set_operand(1, self.boolean(false));
        }
        result
    }

    fn stride(&self, value: Value<'c>) -> i64 {
        self.analysis
            .shape(value)
            .stride()
            .expect("the value is linear")
    }

    fn span(&self, stride: i64) -> i64 {
        stride.wrapping_mul(i64::from(self.lanes) - 1)
    }

    fn last(&self, value: Value<'c>) -> Value<'c> {
        match self.stride(value) {
            0 => self.first(value),
            stride => advance(
                &self.builder,
                self.first(value),
                int64(&self.builder, self.span(stride)),
            ),
        }
    }

    /// The first lane of an extension, such that `lane` is right even if a lane between them wraps.
    pub(super) fn extend_from(&self, extension: Value<'c>, lane: Value<'c>) -> Value<'c> {
        let (builder, narrow) = (&self.builder, extension.operand(0));
        let steps = |stride: i64| builder.mul(lane, int64(builder, stride));
        let own = advance(builder, self.first(narrow), steps(self.stride(narrow)));
        let wide = if extension.is(LLVMAShr) {
            builder.ashr(own, extension.operand(1))
        } else {
            builder.int_cast(own, extension.ty(), true)
        };
        advance(builder, wide, steps(-self.stride(extension)))
    }

    fn none_wraps(&self, instruction: Value<'c>, signed: bool) -> Value<'c> {
        let stepping = inputs(instruction)
            .into_iter()
            .filter(|&operand| self.stride(operand) != 0);
        self.all_of(stepping.map(|operand| {
            let predicate = match (self.stride(operand) > 0, signed) {
                (true, true) => LLVMIntSLT,
                (true, false) => LLVMIntULT,
                (false, true) => LLVMIntSGT,
                (false, false) => LLVMIntUGT,
            };
            self.builder
                .icmp(predicate, self.first(operand), self.last(operand))
        }))
    }

    fn test(&self, instruction: Value<'c>, rule: Rule, first: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        match rule.guard {
            Guard::Always | Guard::FarFromWrap => self.boolean(true),
            Guard::NoWrap { signed } => self.none_wraps(instruction, signed),
            Guard::Ends { signed } => {
                let lasts: Vec<_> = inputs(instruction)
                    .into_iter()
                    .map(|operand| self.last(operand))
                    .collect();
                let expected = builder.add(first, first.ty().const_int(self.span(rule.stride)));
                let agrees =
                    builder.icmp(LLVMIntEQ, self.apply(instruction, &lasts, false), expected);
                builder.and(agrees, self.none_wraps(instruction, signed))
            }
            Guard::LowBits { stepping, ones } => {
                let (stepping, other) = (
                    instruction.operand(stepping),
                    self.first(instruction.operand(1 - stepping)),
                );
                let ty = other.ty();
                let fixed =
                    ty.const_int((1_i64 << self.stride(stepping).trailing_zeros()).wrapping_sub(1));
                let allowed = builder.or(if ones { other } else { builder.not(other) }, fixed);
                let low_run =
                    builder.and(allowed, builder.not(builder.add(allowed, ty.const_int(1))));
                builder.icmp(
                    LLVMIntULE,
                    builder.xor(self.first(stepping), self.last(stepping)),
                    low_run,
                )
            }
            Guard::NeverEqual => {
                let (left, right) = (instruction.operand(0), instruction.operand(1));
                let span = self.span(self.stride(left) - self.stride(right));
                let (behind, ahead) = if span > 0 {
                    (left, right)
                } else {
                    (right, left)
                };
                let gap = builder.sub(self.first(ahead), self.first(behind));
                builder.icmp(LLVMIntUGT, gap, gap.ty().const_int(span.abs()))
            }
            Guard::Picks(true) => self.first(instruction.operand(0)),
            Guard::Picks(false) => builder.not(self.first(instruction.operand(0))),
        }
    }
}
