//! The two variants of a function, which differ in what they do when a guard fails on entry.

use super::{Emitter, Mask, Wide, Widener};
use crate::analysis::Schedule;
use crate::exchange::has_exchanges;
use crate::ir::{inputs, int64};
use gantry_llvm::{Function, IntPredicate::*, Result, Value};
use std::collections::HashSet;

impl<'c> Widener<'_, 'c> {
    /// A function with the same parameters, those of the first lane, that runs a full vector. It
    /// returns false, having done nothing, for a vector that fails a guard which it can test on entry.
    pub fn fast(&self, lanes: u32) -> Result<Function<'c>> {
        let flag = self.module.context().int_type(1);
        let signature = flag.function(&self.source.signature().parameter_types());
        let analysis = self.analyse(lanes, Schedule::Fast)?;
        let mut emitter = Emitter::new(self, &analysis, signature)?;
        let (body, refuse) = (emitter.new_block(), emitter.new_block());
        emitter.starts_full = true;
        emitter.plan_reading_ahead();
        let holds = emitter.emit_early(&emitter.early_instructions(), None);
        emitter.branch_likely(holds, body, refuse);
        emitter.builder.position_at_end(refuse);
        emitter.builder.ret(Some(flag.zero()));
        emitter.builder.position_at_end(body);
        emitter.emit_body(Mask::ALL);
        emitter.builder.ret(Some(flag.const_int(1)));
        Ok(emitter.function)
    }

    /// A function that runs any vector. It takes one more `i64`: how many work-items remain.
    /// If `is_whole`, those always fill the vector.
    pub fn masked(&self, lanes: u32, is_whole: bool) -> Result<Function<'c>> {
        let context = self.module.context();
        let mut types = self.source.signature().parameter_types();
        types.push(context.int_type(64));
        let schedule = if has_exchanges(self.source) {
            Schedule::Together
        } else {
            Schedule::Masked
        };
        let analysis = self.analyse(lanes, schedule)?;
        let mut emitter = Emitter::new(self, &analysis, context.void_type().function(&types))?;
        emitter.gathered.clone_from(&self.gathered);
        let remaining = emitter.function.parameters()[types.len() - 1];
        let most = int64(&emitter.builder, lanes.into());
        let count = if is_whole {
            most
        } else {
            emitter.call_intrinsic("llvm.umin", &[remaining, most])
        };

        let (once, in_turns) = emitter.split_at_guards(emitter.early_instructions());
        emitter.emit_early(&once, None);
        if in_turns.is_empty() && is_whole {
            emitter.emit_body(Mask::ALL);
        } else if in_turns.is_empty() {
            emitter.emit_body(emitter.lanes_between(count.ty().zero(), count));
        } else {
            emitter.emit_turns(&in_turns, count);
        }
        emitter.builder.ret(None);
        Ok(emitter.function)
    }
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn early_instructions(&self) -> Vec<Value<'c>> {
        let blocks = self.analysis.graph.blocks.iter();
        let instructions = blocks.flat_map(|block| block.instructions());
        instructions
            .filter(|each| self.analysis.early.contains(each))
            .collect()
    }

    /// Parts `early` into what depends on no guard, and the rest. The first part has the loads of
    /// what a whole vector keeps across a barrier, which the first turn may overwrite.
    fn split_at_guards(&self, early: Vec<Value<'c>>) -> (Vec<Value<'c>>, Vec<Value<'c>>) {
        let mut guarded = HashSet::new();
        early.into_iter().partition(|&instruction| {
            let is_guarded = self
                .analysis
                .rule(instruction)
                .is_some_and(|rule| rule.needs_test())
                || inputs(instruction)
                    .iter()
                    .any(|each| guarded.contains(each));
            guarded.extend(is_guarded.then_some(instruction));
            !is_guarded
        })
    }

    /// Emits early instructions, and returns whether all their guards hold. If those are guards of
    /// extensions, the values are right for `lane` even where they fail.
    pub(super) fn emit_early(
        &mut self,
        instructions: &[Value<'c>],
        lane: Option<Value<'c>>,
    ) -> Value<'c> {
        let mut guards = Vec::new();
        for &instruction in instructions {
            let (mut first, guard) = self.emit_linear(instruction);
            if let Some(lane) = lane.filter(|_| guard.is_some()) {
                first = self.extend_from(instruction, lane);
            }
            self.values.insert(instruction, Wide::linear(first));
            guards.extend(guard);
        }
        self.all_of(guards)
    }

    /// Runs the body for `count` lanes: all at once, or one at a time while an `int` wraps between
    /// them. That is too rare to deserve code of its own.
    fn emit_turns(&mut self, early: &[Value<'c>], count: Value<'c>) {
        let (before, turn, done) = (self.builder.block(), self.new_block(), self.new_block());
        self.builder.branch(turn);
        self.builder.position_at_end(turn);
        let start = self.builder.phi(count.ty());
        let holds = self.emit_early(early, Some(start));
        let after_start = self.builder.add(start, count.ty().const_int(1));
        let end = self.builder.select(holds, count, after_start);
        self.emit_body(self.lanes_between(start, end));

        start.add_incoming(count.ty().zero(), before);
        start.add_incoming(end, self.builder.block());
        self.branch_likely(self.builder.icmp(LLVMIntEQ, end, count), done, turn);
        self.builder.position_at_end(done);
    }

    fn lanes_between(&self, start: Value<'c>, end: Value<'c>) -> Mask<'c> {
        let (builder, int) = (&self.builder, self.module.context().int_type(32));
        let [start, end] = [start, end].map(|each| self.splat(builder.int_cast(each, int, false)));
        let lanes = self.ramp(int, 1);
        let has_started = builder.icmp(LLVMIntSGE, lanes, start);
        Mask::of(builder.and(has_started, builder.icmp(LLVMIntSLT, lanes, end)))
    }
}
