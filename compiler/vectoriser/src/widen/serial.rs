//! What has no vector form, such as an atomic or most calls, runs for each active lane in turn.

use super::{Emitter, Mask};
use crate::analysis::Shape;
use crate::exchange::Operation;
use crate::ir::{self, advance, inputs, int32, int64, leaf_types};
use gantry_llvm::{AtomicOperation::*, IntPredicate::*, Opcode::*, Type, Value};

/// A way to get one lane's value.
pub enum LaneSource<'c> {
    Linear {
        first: Value<'c>,
        stride: i64,
    },
    /// Arrays on the stack, one for each scalar of the type.
    Spilled {
        ty: Type<'c>,
        arrays: Vec<Value<'c>>,
    },
    /// Vectors, for a lane that is a constant.
    Registers {
        ty: Type<'c>,
        parts: Vec<Value<'c>>,
    },
    /// Address arithmetic, which is free in a scalar access and wide in a vector.
    Derived {
        instruction: Value<'c>,
        operands: Vec<LaneSource<'c>>,
    },
}

impl<'c> Emitter<'_, 'c> {
    /// Prepares to read single lanes of a source value, in a loop or at constant positions.
    pub(super) fn lane_source(&self, value: Value<'c>, in_loop: bool) -> LaneSource<'c> {
        if let Shape::Linear(stride) = self.analysis.shape(value) {
            return LaneSource::Linear {
                first: self.first(value),
                stride,
            };
        }
        let is_narrower = value.is_any(&[LLVMSExt, LLVMZExt])
            && value.operand(0).ty().bits().is_some_and(|bits| bits >= 8);
        if is_narrower || value.is_any(&[LLVMGetElementPtr, LLVMAddrSpaceCast]) {
            let operands = value
                .operands()
                .into_iter()
                .map(|operand| self.lane_source(operand, in_loop));
            return LaneSource::Derived {
                instruction: value,
                operands: operands.collect(),
            };
        }
        let (ty, parts) = (value.ty(), self.parts(value));
        if in_loop {
            self.spill(ty, &parts)
        } else {
            LaneSource::Registers { ty, parts }
        }
    }

    /// The type of an array element that holds a scalar, since vectors pack odd sizes into bits.
    fn padded(&self, scalar: Type<'c>) -> Type<'c> {
        match scalar.bits() {
            Some(bits) if scalar.is_int() => self
                .module
                .context()
                .int_type(bits.next_power_of_two().max(8)),
            _ => scalar,
        }
    }

    fn resize(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        if value.ty() == to {
            value
        } else {
            self.builder.int_cast(value, to, false)
        }
    }

    pub(super) fn spill(&self, ty: Type<'c>, parts: &[Value<'c>]) -> LaneSource<'c> {
        let spill = |&part: &Value<'c>| {
            let padded = self.padded(part.ty().element()).vector(self.lanes);
            let array = self.variable(padded);
            self.builder
                .store_aligned(self.resize(part, padded), array, array.alignment());
            array
        };
        LaneSource::Spilled {
            ty,
            arrays: parts.iter().map(spill).collect(),
        }
    }

    pub(super) fn read_lane(&self, source: &LaneSource<'c>, lane: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        match source {
            &LaneSource::Linear { first, stride: 0 } => first,
            &LaneSource::Linear { first, stride } => {
                let stride = int64(builder, stride);
                advance(
                    builder,
                    first,
                    builder.mul(builder.int_cast(lane, stride.ty(), false), stride),
                )
            }
            LaneSource::Spilled { ty, arrays } => {
                let mut scalars =
                    leaf_types(*ty)
                        .into_iter()
                        .zip(arrays)
                        .map(|(scalar, &array)| {
                            let padded = self.padded(scalar);
                            self.resize(
                                builder.load(padded, builder.gep(padded, array, &[lane])),
                                scalar,
                            )
                        });
                ir::put_together(builder, *ty, &mut scalars)
            }
            LaneSource::Registers { ty, parts } => ir::put_together(
                builder,
                *ty,
                &mut parts
                    .iter()
                    .map(|&part| builder.extract_element(part, lane)),
            ),
            LaneSource::Derived {
                instruction,
                operands,
            } => self.copy_for_lane(*instruction, operands, lane),
        }
    }

    fn copy_for_lane(
        &self,
        instruction: Value<'c>,
        operands: &[LaneSource<'c>],
        lane: Value<'c>,
    ) -> Value<'c> {
        let operands: Vec<_> = operands
            .iter()
            .map(|operand| self.read_lane(operand, lane))
            .collect();
        let copy = self.builder.copy(instruction);
        for (index, operand) in operands.into_iter().enumerate() {
            copy.set_operand(index, operand);
        }
        copy
    }

    /// Runs `body` for each active lane in order, and collects the values of type `result`.
    pub(super) fn for_each_lane(
        &self,
        mask: Mask<'c>,
        result: Type<'c>,
        body: impl FnOnce(Value<'c>) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let scalars = if result.is_void() {
            Vec::new()
        } else {
            leaf_types(result)
        };
        let arrays: Vec<_> = scalars
            .iter()
            .map(|&ty| self.variable(self.padded(ty).vector(self.lanes)))
            .collect();
        let all = builder.int_cast(
            self.mask_bits(mask),
            self.module.context().int_type(64),
            false,
        );
        let (before, each, done) = (builder.block(), self.new_block(), self.new_block());
        self.branch_likely(builder.icmp(LLVMIntNE, all, all.ty().zero()), each, done);

        builder.position_at_end(each);
        let pending = builder.phi(all.ty());
        let lane = self.call_intrinsic("llvm.cttz", &[pending, self.boolean(true)]);
        let value = body(lane);
        if !arrays.is_empty() {
            for (scalar, &array) in ir::take_apart(builder, value).into_iter().zip(&arrays) {
                let padded = self.padded(scalar.ty());
                builder.store(
                    self.resize(scalar, padded),
                    builder.gep(padded, array, &[lane]),
                );
            }
        }
        let rest = builder.and(pending, builder.sub(pending, int64(builder, 1)));
        pending.add_incoming(all, before);
        pending.add_incoming(rest, builder.block());
        builder.branch_if(builder.icmp(LLVMIntNE, rest, rest.ty().zero()), each, done);

        builder.position_at_end(done);
        let collect = |(ty, array): (Type<'c>, Value<'c>)| {
            self.resize(
                builder.load_aligned(array.allocated_type(), array, array.alignment()),
                ty.vector(self.lanes),
            )
        };
        scalars.into_iter().zip(arrays).map(collect).collect()
    }

    pub(super) fn emit_serially(&self, instruction: Value<'c>, mask: Mask<'c>) -> Vec<Value<'c>> {
        let operands: Vec<_> = inputs(instruction)
            .into_iter()
            .map(|operand| self.lane_source(operand, true))
            .collect();
        let is_used = !instruction.users().is_empty();
        let result = if is_used {
            instruction.ty()
        } else {
            self.module.context().void_type()
        };
        let run = |lane| self.copy_for_lane(instruction, &operands, lane);
        let in_loop = || self.for_each_lane(mask, result, run);
        if is_used || !instruction.is(LLVMAtomicRMW) || !self.starts_full {
            return in_loop();
        }
        // A loop would take longer than the updates of a histogram do.
        let unrolled = || {
            (0..self.lanes).for_each(|lane| _ = run(int64(&self.builder, lane.into())));
            Vec::new()
        };
        self.either(self.all_active(mask), unrolled, in_loop)
    }

    /// Makes one atomic update of all lanes' updates to one address. Each lane gets the old value
    /// that it would have seen in its turn.
    pub(super) fn emit_combined_atomic(
        &self,
        atomic: Value<'c>,
        mask: Mask<'c>,
    ) -> Option<Vec<Value<'c>>> {
        let (builder, ty) = (&self.builder, atomic.ty());
        if !self.analysis.is_uniform(atomic.operand(0)) || !ty.is_int() {
            return None;
        }
        let operation = match atomic.atomic_operation() {
            LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpSub => Operation::Add,
            LLVMAtomicRMWBinOpAnd => Operation::And,
            LLVMAtomicRMWBinOpOr => Operation::Or,
            LLVMAtomicRMWBinOpXor => Operation::Xor,
            LLVMAtomicRMWBinOpMax => Operation::Max { signed: true },
            LLVMAtomicRMWBinOpMin => Operation::Min { signed: true },
            LLVMAtomicRMWBinOpUMax => Operation::Max { signed: false },
            LLVMAtomicRMWBinOpUMin => Operation::Min { signed: false },
            _ => return None,
        };
        let running = self.scan(operation, self.vector(atomic.operand(1)), mask);
        let total = builder.extract_element(running, int32(builder, i64::from(self.lanes) - 1));
        let update = builder.copy(atomic);
        update.set_operand(0, self.first(atomic.operand(0)));
        update.set_operand(1, total);
        let (old, earlier) = (self.splat(update), self.shift_up(operation, running));
        Some(vec![
            if atomic.atomic_operation() == LLVMAtomicRMWBinOpSub {
                builder.sub(old, earlier)
            } else {
                self.combine(operation, old, earlier)
            },
        ])
    }
}
