//! Addresses such as that of `in[x / 2]` or `tile[x >> 3][x & 7]`: uneven between lanes, but with
//! the same distances in every vector that starts at a round number.

use super::{Analysis, Shape};
use crate::ir::inputs;
use gantry_llvm::{Opcode::*, Value};

const MAX_DEPTH: u32 = 10;
/// Keeps the arithmetic on offsets from overflowing.
const LARGEST_OFFSET: i64 = 1 << 28;

/// Each lane holds the base plus its offset, if all conditions hold.
pub struct Pattern<'c> {
    pub base: Base<'c>,
    pub offsets: Vec<i64>,
    /// What the user of this value needs of the base.
    pub condition: Option<Condition>,
}

pub enum Base<'c> {
    /// The first lane of a linear or guarded value.
    First(Value<'c>),
    /// An instruction, applied to the bases of its operands.
    Applied(Value<'c>, Vec<Pattern<'c>>),
}

/// A base is a multiple of `alignment`, at least `least`, and in the lowest quarter of its type.
#[derive(Clone, Copy)]
pub struct Condition {
    pub alignment: i64,
    pub least: i64,
}

impl<'c> Analysis<'c> {
    pub fn pattern(&self, pointer: Value<'c>) -> Option<Pattern<'c>> {
        (self.shape(pointer) == Shape::Varying).then(|| self.follow(pointer, MAX_DEPTH))?
    }

    fn follow(&self, value: Value<'c>, depth: u32) -> Option<Pattern<'c>> {
        let pattern = self.follow_freely(value, depth)?;
        let is_small = |offset: &i64| (-LARGEST_OFFSET..LARGEST_OFFSET).contains(offset);
        pattern.offsets.iter().all(is_small).then_some(pattern)
    }

    fn follow_freely(&self, value: Value<'c>, depth: u32) -> Option<Pattern<'c>> {
        let stride = self.shape(value).stride();
        let is_sum = value.is(LLVMAdd) || value.is_disjoint();
        let step = is_sum.then(|| value.operand(1).as_int()).flatten();
        // In `(x + 1) / 2`, it is `x` that starts at a round number.
        if let Some(step @ -64..64) = step.filter(|_| stride != Some(0) && depth > 0) {
            let mut pattern = self.follow(value.operand(0), depth - 1)?;
            pattern.offsets.iter_mut().for_each(|each| *each += step);
            return Some(pattern);
        }
        if let Some(stride) = stride {
            let offsets = (0..self.lanes).map(|lane| stride.saturating_mul(lane.into()));
            return Some(Pattern {
                base: Base::First(value),
                offsets: offsets.collect(),
                condition: None,
            });
        }
        let is_scalar = value.ty().is_int() || value.ty().is_pointer();
        if !is_scalar || !value.is_instruction() || value.is_any(&[LLVMPHI, LLVMLoad, LLVMCall]) {
            return None;
        }
        let depth = depth.checked_sub(1)?;
        let operands = inputs(value).into_iter();
        let mut operands: Vec<_> = operands
            .map(|operand| self.follow(operand, depth))
            .collect::<Option<_>>()?;
        let offsets = match self.weights(value) {
            Some(weights) => weighted_sum(&operands, &weights)?,
            None => bend(value, operands.first_mut()?)?,
        };
        Some(Pattern {
            base: Base::Applied(value, operands),
            offsets,
            condition: None,
        })
    }

    /// For a linear instruction, how much each operand counts.
    fn weights(&self, instruction: Value<'c>) -> Option<Vec<i64>> {
        let constant = || instruction.operand(1).as_int();
        Some(match instruction.opcode()? {
            LLVMAdd => vec![1, 1],
            LLVMOr if instruction.is_disjoint() => vec![1, 1],
            LLVMSub => vec![1, -1],
            LLVMMul => vec![constant()?, 0],
            LLVMShl => vec![1 << constant().filter(|by| (0..31).contains(by))?, 0],
            LLVMTrunc | LLVMFreeze | LLVMAddrSpaceCast => vec![1],
            LLVMGetElementPtr => {
                let mut terms = self.layout.address_terms(instruction).1.into_iter();
                let mut weights = vec![1];
                for index in instruction.operands().split_off(1) {
                    weights.push(match index.as_int() {
                        Some(_) => 0,
                        None => terms.next().filter(|_| index.ty().bits() == Some(64))?.1,
                    });
                }
                weights
            }
            _ => return None,
        })
    }
}

fn weighted_sum(operands: &[Pattern<'_>], weights: &[i64]) -> Option<Vec<i64>> {
    let in_lane = |lane: usize| {
        let mut terms = operands.iter().zip(weights);
        terms.try_fold(0_i64, |sum, (operand, &weight)| {
            sum.checked_add(operand.offsets[lane].checked_mul(weight)?)
        })
    };
    (0..operands[0].offsets.len()).map(in_lane).collect()
}

/// The offsets after an extension, or an operation with a constant that works on bits. That sets a
/// condition on `input`.
fn bend(instruction: Value<'_>, input: &mut Pattern<'_>) -> Option<Vec<i64>> {
    let (lowest, highest) = (*input.offsets.iter().min()?, *input.offsets.iter().max()?);
    let bits = instruction.operand(0).ty().bits()?;
    if bits < 8 || highest.max(-lowest) >> (bits - 2).min(62) != 0 {
        return None;
    }
    let constant = || instruction.operand(1).as_int();
    let power = || constant().filter(|&each| each > 0 && each.count_ones() == 1);
    let above = |mask: i64| ((mask as u64) + 1).checked_next_power_of_two();
    let (period, apply): (u64, Box<dyn Fn(i64) -> i64>) = match instruction.opcode()? {
        LLVMSExt | LLVMZExt => (1, Box::new(|offset| offset)),
        LLVMLShr | LLVMAShr => {
            let by = constant().filter(|by| (0..31).contains(by))?;
            (1 << by, Box::new(move |offset| offset >> by))
        }
        LLVMUDiv | LLVMSDiv => {
            let divisor = power()?;
            (divisor as u64, Box::new(move |at| at.div_euclid(divisor)))
        }
        LLVMURem | LLVMSRem => {
            let divisor = power()?;
            (divisor as u64, Box::new(move |at| at.rem_euclid(divisor)))
        }
        LLVMAnd => {
            let mask = constant()?;
            (above(mask.max(!mask))?, Box::new(move |at| at & mask))
        }
        LLVMXor => {
            let mask = constant()?;
            let flip = move |at: i64| (at ^ mask).wrapping_sub(mask);
            (above(mask.max(!mask))?, Box::new(flip))
        }
        _ => return None,
    };
    // With a base that is a multiple of either, no carry passes between it and an offset unseen.
    let cover = above(highest.max(0))?;
    let alignment = if period <= cover {
        period
    } else if lowest >= 0 {
        cover
    } else {
        return None;
    };
    input.condition = Some(Condition {
        alignment: alignment as i64,
        least: (-lowest).max(0),
    });
    Some(input.offsets.iter().map(|&offset| apply(offset)).collect())
}
