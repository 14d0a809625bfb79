//! What the lanes of a sub-group do together: votes, shuffles, reductions and scans.

use super::{Emitter, Mask, Wide};
use crate::analysis::Shape;
use crate::exchange::{Exchange, Operation};
use crate::ir::int32;
use gantry_llvm::{IntPredicate::*, Opcode::*, Type, Value};

impl<'c> Emitter<'_, 'c> {
    pub(super) fn emit_exchange(
        &self,
        call: Value<'c>,
        exchange: Exchange,
        mask: Mask<'c>,
    ) -> Wide<'c> {
        let operand = || self.vector(call.operand(0));
        let result = match exchange {
            // One thread makes all the lanes' accesses, in the order of the program.
            Exchange::Barrier => return Wide::default(),
            Exchange::Ballot => self.ballot(operand(), mask),
            Exchange::Shuffle => self.shuffle(call),
            Exchange::Reduce(operation) => self.reduce(operation, operand(), mask),
            Exchange::ReduceClusters(operation) => {
                self.reduce_clusters(operation, operand(), self.vector(call.operand(1)), mask)
            }
            Exchange::InclusiveScan(operation) => self.scan(operation, operand(), mask),
            Exchange::ExclusiveScan(operation) => {
                self.shift_up(operation, self.scan(operation, operand(), mask))
            }
        };
        match self.analysis.shape(call) {
            Shape::UNIFORM => Wide::linear(result),
            _ => Wide::varying(vec![result]),
        }
    }

    fn ballot(&self, predicate: Value<'c>, mask: Mask<'c>) -> Value<'c> {
        let builder = &self.builder;
        // One lane's poison must not spoil the bits of the others.
        let holds = builder.freeze(builder.icmp(LLVMIntNE, predicate, predicate.ty().zero()));
        let bits = self.mask_bits(self.restrict(mask, holds));
        builder.int_cast(bits, builder.context().int_type(64), false)
    }

    /// A scalar if the result is uniform. A source beyond the last lane wraps round.
    fn shuffle(&self, call: Value<'c>) -> Value<'c> {
        let (builder, value, source) = (&self.builder, call.operand(0), call.operand(1));
        if self.analysis.is_uniform(value) {
            return self.first(value);
        }
        let wrap = |lane: Value<'c>| {
            let last = lane.ty().const_int(i64::from(self.lanes) - 1);
            builder.and(builder.freeze(lane), last)
        };
        // Idle lanes may hold poison, and a kernel may read one as long as it ignores the result.
        let values = builder.freeze(self.vector(value));
        if self.analysis.is_uniform(source) {
            return builder.extract_element(values, wrap(self.first(source)));
        }
        // LLVM makes one shuffle of this if the sources turn out to be constants, and otherwise
        // a permutation where the processor has one.
        let sources = wrap(self.vector(source));
        (0..self.lanes).fold(values.ty().poison(), |result, lane| {
            let lane = int32(builder, lane.into());
            let picked = builder.extract_element(values, builder.extract_element(sources, lane));
            builder.insert_element(result, picked, lane)
        })
    }

    fn reduce(&self, operation: Operation, values: Value<'c>, mask: Mask<'c>) -> Value<'c> {
        let mut values = self.without_idle_lanes(operation, values, mask);
        for half in (0..self.lanes.ilog2()).rev().map(|step| 1 << step) {
            let (low, high) = (
                self.pick(values, 0..half),
                self.pick(values, half..2 * half),
            );
            values = self.combine(operation, low, high);
        }
        self.builder
            .extract_element(values, int32(&self.builder, 0))
    }

    fn reduce_clusters(
        &self,
        operation: Operation,
        values: Value<'c>,
        sizes: Value<'c>,
        mask: Mask<'c>,
    ) -> Value<'c> {
        let builder = &self.builder;
        let mut values = self.without_idle_lanes(operation, values, mask);
        for gap in (0..self.lanes.ilog2()).map(|step| 1 << step) {
            let partners = self.pick(values, (0..self.lanes).map(|lane| lane ^ gap));
            let is_inside = builder.icmp(LLVMIntUGT, sizes, sizes.ty().const_int(gap.into()));
            values = builder.select(is_inside, self.combine(operation, values, partners), values);
        }
        values
    }

    /// Sklansky's inclusive scan, whose first steps stay inside the halves of an AVX2 register.
    pub(super) fn scan(
        &self,
        operation: Operation,
        values: Value<'c>,
        mask: Mask<'c>,
    ) -> Value<'c> {
        let mut values = self.without_idle_lanes(operation, values, mask);
        let neutral = self.neutral(operation, values.ty().element());
        for gap in (0..self.lanes.ilog2()).map(|step| 1 << step) {
            // The upper half of each block takes the last lane of the lower half.
            let source = |lane: u32| {
                Some(if lane & gap == 0 {
                    self.lanes + lane
                } else {
                    lane / gap * gap - 1
                })
            };
            let earlier = self
                .builder
                .shuffle(values, neutral, (0..self.lanes).map(source));
            values = self.combine(operation, earlier, values);
        }
        values
    }

    /// Makes an exclusive scan of an inclusive one.
    pub(super) fn shift_up(&self, operation: Operation, values: Value<'c>) -> Value<'c> {
        let neutral = self.neutral(operation, values.ty().element());
        let sources = (0..self.lanes).map(|lane| lane.checked_sub(1).or(Some(self.lanes)));
        self.builder.shuffle(values, neutral, sources)
    }

    fn without_idle_lanes(
        &self,
        operation: Operation,
        values: Value<'c>,
        mask: Mask<'c>,
    ) -> Value<'c> {
        self.blend(mask, values, self.neutral(operation, values.ty().element()))
    }

    /// A vector that leaves every operand as it is, even a negative zero or a NaN.
    fn neutral(&self, operation: Operation, ty: Type<'c>) -> Value<'c> {
        if ty.is_float() {
            return self.splat(ty.const_float(match operation {
                Operation::Add => -0.0,
                Operation::Multiply => 1.0,
                _ => f64::NAN,
            }));
        }
        let lowest = -1_i64 << (ty.bits().expect("an integer") - 1);
        ty.vector(self.lanes).const_int(match operation {
            Operation::Add | Operation::Or | Operation::Xor | Operation::Max { signed: false } => 0,
            Operation::Multiply => 1,
            Operation::And | Operation::Min { signed: false } => -1,
            Operation::Min { signed: true } => !lowest,
            Operation::Max { signed: true } => lowest,
        })
    }

    pub(super) fn combine(
        &self,
        operation: Operation,
        left: Value<'c>,
        right: Value<'c>,
    ) -> Value<'c> {
        let binary = |opcode| self.builder.binary(opcode, left, right);
        let extreme = |name| self.call_intrinsic(name, &[left, right]);
        let is_float = left.ty().scalar().is_float();
        match operation {
            Operation::Add if is_float => binary(LLVMFAdd),
            Operation::Multiply if is_float => binary(LLVMFMul),
            Operation::Min { .. } if is_float => extreme("llvm.minnum"),
            Operation::Max { .. } if is_float => extreme("llvm.maxnum"),
            Operation::Add => binary(LLVMAdd),
            Operation::Multiply => binary(LLVMMul),
            Operation::And => binary(LLVMAnd),
            Operation::Or => binary(LLVMOr),
            Operation::Xor => binary(LLVMXor),
            Operation::Min { signed: true } => extreme("llvm.smin"),
            Operation::Min { signed: false } => extreme("llvm.umin"),
            Operation::Max { signed: true } => extreme("llvm.smax"),
            Operation::Max { signed: false } => extreme("llvm.umax"),
        }
    }
}
