//! How an instruction's result steps from lane to lane, given how its operands do.

use super::{Analysis, Schedule, Shape};
use crate::ir::{LOCAL_SPACE, PRIVATE_SPACE, inputs, intrinsic_name, is_arithmetic};
use gantry_llvm::{IntPredicate::*, Opcode::*, Value};

/// What must hold of a vector's first and last lanes for a result to be linear.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// Nothing: the result is linear whenever the operands are.
    Always,
    /// Nothing either, for an extension whose operand cannot be near -2^31 in a lane that uses the
    /// result. Extending the lowest lane is then right for all of those.
    FarFromWrap,
    /// No operand wraps between the first lane and the last.
    NoWrap { signed: bool },
    /// As `NoWrap`, and the ends of the result are the right distance apart. For monotonic
    /// operations whose slope is either 0 or the result's stride.
    Ends { signed: bool },
    /// The lanes of operand `stepping` differ only in low bits that are all ones (or all zeros)
    /// in the other operand.
    LowBits { stepping: usize, ones: bool },
    /// The two sides of an equality stay apart in all lanes.
    NeverEqual,
    /// The selection's condition has this value.
    Picks(bool),
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub stride: i64,
    pub guard: Guard,
}

impl Rule {
    pub fn needs_test(self) -> bool {
        !matches!(self.guard, Guard::Always | Guard::FarFromWrap)
    }
}

fn rule(stride: i64, guard: Guard) -> Option<Rule> {
    Some(Rule { stride, guard })
}

/// Whether `value` is only ever an index that must stay inside a private or local object. None
/// of those has 2^30 bytes.
fn only_indexes_small_objects(value: Value<'_>) -> bool {
    value.users().into_iter().all(|user| {
        user.is(LLVMGetElementPtr)
            && user.is_in_bounds()
            && matches!(user.ty().address_space(), Some(PRIVATE_SPACE | LOCAL_SPACE))
    })
}

/// Whether `mask` is written like `-n`, `-1 << k` or `~(n - 1)`. A wrong guess only fails a guard.
fn looks_like_high_mask(mask: Value<'_>) -> bool {
    let has = |index: usize, constant: i64| mask.operand(index).as_int() == Some(constant);
    match mask.opcode().filter(|_| mask.is_instruction()) {
        Some(LLVMSub) => has(0, 0),
        Some(LLVMShl) => has(0, -1),
        Some(LLVMXor) => has(1, -1) && !looks_like_high_mask(mask.operand(0)),
        Some(LLVMSExt | LLVMTrunc) => looks_like_high_mask(mask.operand(0)),
        _ => false,
    }
}

impl<'c> Analysis<'c> {
    /// The rule for an integer or pointer instruction whose operands are all linear.
    pub fn rule(&self, instruction: Value<'c>) -> Option<Rule> {
        let ty = instruction.ty();
        let bits = if ty.is_pointer() { 64 } else { ty.bits()? };
        if ty.is_float() || bits > 64 || !is_arithmetic(instruction) {
            return None;
        }
        let operands = inputs(instruction);
        let strides: Vec<i64> = operands
            .iter()
            .map(|&each| self.shape(each).stride())
            .collect::<Option<_>>()?;
        if strides.iter().all(|&stride| stride == 0) {
            return rule(0, Guard::Always);
        }
        let found = self
            .linear_rule(instruction, &strides)
            .or_else(|| self.guarded_rule(instruction, &strides))?;
        let unused = 64 - bits;
        let stride = (found.stride << unused) >> unused;
        // The guards take the distance between the end lanes to be small for its type.
        let fits = |(operand, &stride): (&Value<'c>, &i64)| {
            let room = 1_i128 << (operand.ty().bits().unwrap_or(64).max(2) - 2);
            self.span(stride) < room
        };
        let is_sound = found.guard == Guard::Always || operands.iter().zip(&strides).all(fits);
        (is_sound && (bits > 1 || stride == 0)).then_some(Rule { stride, ..found })
    }

    fn span(&self, stride: i64) -> i128 {
        i128::from(stride).abs() * i128::from(self.lanes - 1)
    }

    fn linear_rule(&self, instruction: Value<'c>, strides: &[i64]) -> Option<Rule> {
        let constant = |index: usize| instruction.operand(index).as_int();
        let is_64_bits =
            |value: Value<'c>| value.ty().is_pointer() || value.ty().bits() == Some(64);
        let stride = match instruction.opcode()? {
            LLVMAdd => strides[0].wrapping_add(strides[1]),
            LLVMOr if instruction.is_disjoint() => strides[0].wrapping_add(strides[1]),
            LLVMSub => strides[0].wrapping_sub(strides[1]),
            LLVMMul => match constant(1) {
                Some(factor) => strides[0].wrapping_mul(factor),
                None => strides[1].wrapping_mul(constant(0)?),
            },
            LLVMShl => strides[0].checked_shl(u32::try_from(constant(1)?).ok()?)?,
            LLVMXor if constant(1) == Some(-1) => strides[0].wrapping_neg(),
            LLVMTrunc | LLVMFreeze | LLVMAddrSpaceCast | LLVMPtrToInt => strides[0],
            LLVMIntToPtr if is_64_bits(instruction.operand(0)) => strides[0],
            LLVMSelect if strides[1] == strides[2] => strides[1],
            LLVMGetElementPtr => {
                let mut total = strides[0];
                for (index, scale) in self.layout.address_terms(instruction).1 {
                    let stride = self.shape(index).stride()?;
                    if stride != 0 && !is_64_bits(index) {
                        return None;
                    }
                    total = total.wrapping_add(stride.wrapping_mul(scale));
                }
                total
            }
            _ => return None,
        };
        rule(stride, Guard::Always)
    }

    fn guarded_rule(&self, instruction: Value<'c>, strides: &[i64]) -> Option<Rule> {
        let opcode = instruction.opcode()?;
        match opcode {
            LLVMSExt | LLVMZExt => {
                let signed = opcode == LLVMSExt;
                let is_far = instruction.is_non_negative()
                    || (self.extends_an_int(instruction)
                        && only_indexes_small_objects(instruction));
                rule(strides[0], self.guard_of_extension(is_far, signed))
            }
            LLVMAShr | LLVMLShr if strides[1] == 0 => self.shift_rule(instruction, strides[0]),
            LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem if strides[1] == 0 => {
                let divisor = instruction.operand(1).as_int();
                if divisor.is_some_and(|divisor| i128::from(divisor).abs() <= self.span(strides[0]))
                {
                    return None;
                }
                let stride = if matches!(opcode, LLVMSRem | LLVMURem) {
                    strides[0]
                } else {
                    0
                };
                rule(
                    stride,
                    Guard::Ends {
                        signed: matches!(opcode, LLVMSDiv | LLVMSRem),
                    },
                )
            }
            LLVMAnd | LLVMOr | LLVMXor if strides.contains(&0) => {
                self.bitwise_rule(instruction, strides)
            }
            LLVMICmp if instruction.operand(0).ty().is_int() => match instruction.int_predicate() {
                LLVMIntEQ | LLVMIntNE if strides[0] == strides[1] => rule(0, Guard::Always),
                LLVMIntEQ | LLVMIntNE => rule(0, Guard::NeverEqual),
                LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE => {
                    rule(0, Guard::Ends { signed: true })
                }
                _ => rule(0, Guard::Ends { signed: false }),
            },
            LLVMSelect => {
                // Away from an edge, an index follows the work-item forwards.
                let first = strides[2] == 0 || (strides[1] != 0 && strides[1] > strides[2]);
                rule(strides[if first { 1 } else { 2 }], Guard::Picks(first))
            }
            LLVMCall if strides.len() == 2 && strides.contains(&0) => {
                let stride = strides[0] + strides[1];
                match intrinsic_name(instruction)?.as_str() {
                    "llvm.smin" | "llvm.smax" | "llvm.abs" => {
                        rule(stride, Guard::Ends { signed: true })
                    }
                    "llvm.umin" | "llvm.umax" | "llvm.usub.sat" => {
                        rule(stride, Guard::Ends { signed: false })
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether `instruction` is the sign extension of a linear `int`, or a multiple of that.
    pub fn extends_an_int(&self, instruction: Value<'c>) -> bool {
        if instruction.is(LLVMSExt) {
            return instruction.operand(0).ty().bits() == Some(32);
        }
        // LLVM writes `(long)(int)x` as two shifts by 32.
        instruction.is(LLVMAShr)
            && instruction.ty().bits() == Some(64)
            && (instruction.operand(1).as_unsigned()).is_some_and(|amount| amount <= 32)
            && (self.shape(instruction.operand(0)).stride())
                .is_some_and(|stride| stride.trailing_zeros() >= 32)
    }

    fn guard_of_extension(&self, is_far_from_wrap: bool, signed: bool) -> Guard {
        if is_far_from_wrap && !matches!(self.schedule, Schedule::Independent { .. }) {
            Guard::FarFromWrap
        } else {
            Guard::NoWrap { signed }
        }
    }

    fn shift_rule(&self, shift: Value<'c>, stride: i64) -> Option<Rule> {
        let signed = shift.is(LLVMAShr);
        let Some(amount) = shift.operand(1).as_unsigned() else {
            return rule(0, Guard::Ends { signed });
        };
        if amount <= u64::from(stride.trailing_zeros()) {
            let is_far = self.extends_an_int(shift) && only_indexes_small_objects(shift);
            return rule(stride >> amount, self.guard_of_extension(is_far, signed));
        }
        (amount < 64 && self.span(stride) < 1 << amount).then_some(Rule {
            stride: 0,
            guard: Guard::Ends { signed },
        })
    }

    fn bitwise_rule(&self, instruction: Value<'c>, strides: &[i64]) -> Option<Rule> {
        let stepping = usize::from(strides[0] == 0);
        let stride = strides[stepping];
        // Ones pass a lane's bits through `and`; zeros pass them through `or` and `xor`.
        let passes = instruction.is(LLVMAnd);
        let other = instruction.operand(1 - stepping);
        let Some(constant) = other.as_int() else {
            let clears = passes && looks_like_high_mask(other);
            let ones = passes && !clears;
            return rule(
                if clears { 0 } else { stride },
                Guard::LowBits { stepping, ones },
            );
        };
        let fixed = stride.trailing_zeros();
        let covers = |run: u32| self.span(stride) < 1 << (fixed + run).min(64);
        let ones = covers((constant >> fixed).trailing_ones());
        if !ones && !covers((constant >> fixed).trailing_zeros()) {
            return None;
        }
        let stride = match (ones == passes, instruction.is(LLVMXor)) {
            (true, _) => stride,
            (false, true) => stride.wrapping_neg(),
            (false, false) => 0,
        };
        rule(stride, Guard::LowBits { stepping, ones })
    }
}

impl Shape {
    /// The step between lanes, if there is one at least under a guard.
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Linear(stride) | Self::Guarded(stride) => Some(stride),
            Self::Varying => None,
        }
    }
}
