//! Finds how each value differs between lanes, and which blocks run with only some of them.

mod divergence;
mod graph;
mod pattern;
mod rows;
mod rules;

pub use divergence::Divergence;
pub use graph::{Graph, Loop};
pub use pattern::{Base, Pattern};
pub use rows::Row;
pub use rules::{Guard, Rule};

use crate::exchange::Exchange;
use crate::ir::{accessed_pointer, has_side_effects, inputs, is_arithmetic, is_division};
use crate::waiting::after_synchronising;
use gantry_llvm::{DataLayout, Function, Module, Opcode::*, Result, Value};
use std::collections::{HashMap, HashSet};

/// How a value differs between the active lanes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    /// Each lane holds the one before it plus this stride, in wrapping arithmetic.
    Linear(i64),
    /// Linear in those vectors that pass a test at run time.
    Guarded(i64),
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Linear(0);

    fn join(self, other: Self) -> Self {
        match (self.stride(), other.stride()) {
            _ if self == other => self,
            (Some(left), Some(right)) if left == right => Self::Guarded(left),
            _ => Self::Varying,
        }
    }
}

/// How the work-items that are compared run, which decides what may be taken for granted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Schedule<'c> {
    /// In lockstep, and every guard that can be tested on entry holds.
    Fast,
    /// In lockstep, and no `int` that can be tested on entry wraps between them.
    Masked,
    /// In lockstep, and nothing is assumed, since lanes that exchange values cannot take turns.
    Together,
    /// Each at its own pace from one call of `barrier` to the next. A linear value is then exact
    /// in all of them, even in those that never use it.
    Independent { barrier: Option<Function<'c>> },
}

pub struct Analysis<'c> {
    pub graph: Graph<'c>,
    pub divergence: Divergence,
    pub layout: DataLayout,
    pub lanes: u32,
    schedule: Schedule<'c>,
    shapes: HashMap<Value<'c>, Shape>,
    /// Instructions before which another work-item may have changed memory.
    after_synchronising: HashSet<Value<'c>>,
    /// Values worth a guard: those that lead to an address, or to a branch and can be assumed.
    worth_guarding: HashSet<Value<'c>>,
    /// Instructions that can run, guards and all, before the function has done anything.
    pub early: HashSet<Value<'c>>,
}

impl<'c> Analysis<'c> {
    /// Analyses a normalised function. Parameters beyond those given are uniform.
    pub fn new(
        module: &Module<'c>,
        function: Function<'c>,
        parameters: &[Shape],
        lanes: u32,
        schedule: Schedule<'c>,
    ) -> Result<Self> {
        let graph = Graph::new(function)?;
        let code: Vec<Vec<Value<'c>>> = graph
            .blocks
            .iter()
            .map(|block| block.instructions())
            .collect();
        let mut analysis = Self {
            divergence: Divergence::new(&graph),
            graph,
            layout: module.data_layout(),
            lanes,
            schedule,
            after_synchronising: HashSet::new(),
            shapes: function
                .parameters()
                .into_iter()
                .zip(parameters.iter().copied())
                .collect(),
            worth_guarding: HashSet::new(),
            early: HashSet::new(),
        };
        analysis.mark_sources(
            code.iter()
                .flatten()
                .filter_map(|&each| accessed_pointer(each))
                .collect(),
        );
        match schedule {
            Schedule::Fast | Schedule::Masked | Schedule::Together => analysis.find_early(&code),
            Schedule::Independent { barrier } => {
                analysis.after_synchronising = after_synchronising(function, barrier);
            }
        }
        while analysis.update(&code) {}
        Ok(analysis)
    }

    pub fn shape(&self, value: Value<'c>) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    pub fn is_uniform(&self, value: Value<'c>) -> bool {
        self.shape(value) == Shape::UNIFORM
    }

    /// Marks `pending` and the arithmetic that computes them as worth a guard.
    fn mark_sources(&mut self, mut pending: Vec<Value<'c>>) {
        while let Some(value) = pending.pop() {
            if value.is_instruction()
                && self.worth_guarding.insert(value)
                && (value.is(LLVMPHI) || is_arithmetic(value))
            {
                pending.extend(inputs(value));
            }
        }
    }

    /// Finds the early instructions and gives them their shapes.
    fn find_early(&mut self, code: &[Vec<Value<'c>>]) {
        let addresses = self.worth_guarding.clone();
        let instructions = || code.iter().flatten().copied();
        if self.schedule == Schedule::Fast {
            let conditions = instructions().filter_map(Value::branch_condition);
            let divisions = instructions().filter(|&each| is_division(each));
            self.mark_sources(conditions.chain(divisions).collect());
        }

        let mut untouched = true;
        for instruction in instructions() {
            untouched &= !has_side_effects(instruction) && !instruction.is_terminator();
            let ready =
                |operand: &Value<'c>| !operand.is_instruction() || self.early.contains(operand);
            let is_wanted = (untouched && instruction.is(LLVMLoad))
                || (is_arithmetic(instruction) && self.worth_guarding.contains(&instruction));
            if !is_wanted || !inputs(instruction).iter().all(ready) {
                continue;
            }
            let stride = match self.derive(instruction) {
                Shape::Linear(stride) => stride,
                Shape::Guarded(stride) if self.assumes_guard_of(instruction) => stride,
                _ => continue,
            };
            self.shapes.insert(instruction, Shape::Linear(stride));
            self.early.insert(instruction);
        }
        self.worth_guarding = addresses;
    }

    fn assumes_guard_of(&self, instruction: Value<'c>) -> bool {
        match self.schedule {
            Schedule::Fast => !self.parts_every_vector(instruction),
            Schedule::Masked => self.extends_an_int(instruction),
            _ => false,
        }
    }

    /// Whether `instruction` is like `lane == 0`, whose guard would fail in every vector.
    fn parts_every_vector(&self, instruction: Value<'c>) -> bool {
        !instruction.is_any(&[LLVMSExt, LLVMZExt])
            && inputs(instruction)
                .into_iter()
                .any(|each| self.is_lane_number(each))
    }

    /// Whether `value` is like `x % lanes`, or that plus a constant.
    fn is_lane_number(&self, value: Value<'c>) -> bool {
        let constant = || value.operand(1).as_unsigned();
        match value.opcode().filter(|_| value.is_instruction()) {
            Some(LLVMAnd) => {
                constant() == Some(u64::from(self.lanes) - 1)
                    && self.shape(value) == Shape::Linear(1)
            }
            Some(LLVMTrunc | LLVMSExt | LLVMZExt) => self.is_lane_number(value.operand(0)),
            Some(LLVMAdd) => constant().is_some() && self.is_lane_number(value.operand(0)),
            _ => false,
        }
    }

    /// One pass over the function, from optimistic shapes towards true ones. Says if any changed.
    fn update(&mut self, code: &[Vec<Value<'c>>]) -> bool {
        let mut changed = false;
        for (block, instructions) in code.iter().enumerate() {
            for &instruction in instructions {
                let old = self.shapes.get(&instruction).copied();
                if instruction.ty().is_void()
                    || old == Some(Shape::Varying)
                    || self.early.contains(&instruction)
                {
                    continue;
                }
                let new = if instruction.is(LLVMPHI) {
                    self.merge(block, instruction)
                } else {
                    self.derive(instruction)
                };
                let new = old.map_or(new, |old| old.join(new));
                changed |= old != Some(new);
                self.shapes.insert(instruction, new);
            }
            let condition = instructions.last().and_then(|end| end.branch_condition());
            if !self.divergence.divergent_branch[block]
                && condition.is_some_and(|each| !self.is_uniform(each))
            {
                self.divergence.split_at(&self.graph, block);
                changed = true;
            }
        }
        changed
    }

    fn merge(&self, block: usize, phi: Value<'c>) -> Shape {
        if self.divergence.joins[block] {
            return Shape::Varying;
        }
        let is_known =
            |value: &Value<'c>| !value.is_instruction() || self.shapes.contains_key(value);
        let known = phi.operands().into_iter().filter(is_known);
        known
            .map(|value| self.shape(value))
            .reduce(Shape::join)
            .unwrap_or(Shape::UNIFORM)
    }

    fn shape_of_exchange(&self, call: Value<'c>, exchange: Exchange) -> Shape {
        let is_uniform = match exchange {
            // Those work-items may be in different sub-groups.
            _ if matches!(self.schedule, Schedule::Independent { .. }) => false,
            Exchange::Ballot | Exchange::Reduce(_) => true,
            Exchange::Shuffle => inputs(call).into_iter().any(|each| self.is_uniform(each)),
            _ => false,
        };
        if is_uniform {
            Shape::UNIFORM
        } else {
            Shape::Varying
        }
    }

    fn derive(&self, instruction: Value<'c>) -> Shape {
        if let Some(exchange) = Exchange::of(instruction) {
            return self.shape_of_exchange(instruction, exchange);
        }
        let may_see_others = self.after_synchronising.contains(&instruction)
            && (instruction.is(LLVMLoad) || (instruction.is_call() && !is_arithmetic(instruction)));
        if instruction.is(LLVMAlloca) || has_side_effects(instruction) || may_see_others {
            return Shape::Varying;
        }
        let operands = inputs(instruction);
        if operands.iter().all(|&operand| self.is_uniform(operand)) {
            return Shape::UNIFORM;
        }
        let Some(rule) = self.rule(instruction) else {
            return Shape::Varying;
        };
        let is_guarded = |&operand: &Value<'c>| matches!(self.shape(operand), Shape::Guarded(_));
        if !rule.needs_test() && !operands.iter().any(is_guarded) {
            Shape::Linear(rule.stride)
        } else if self.worth_guarding.contains(&instruction) {
            Shape::Guarded(rule.stride)
        } else {
            Shape::Varying
        }
    }
}
