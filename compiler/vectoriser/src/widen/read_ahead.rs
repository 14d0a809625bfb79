//! Loads that walk along rows read a block of each row at once, and transpose it. That costs about
//! as much as two gathers, and serves at least four iterations.

use super::Emitter;
use super::memory::{Access, PAGE_BYTES};
use crate::analysis::{Row, Shape};
use crate::ir::int32;
use gantry_llvm::{IntPredicate::*, Opcode::*, Value};

const BLOCK_BYTES: i64 = 32;
const SHORT_ROW_BYTES: i64 = 512;

pub struct Reader<'c> {
    row: Row<'c>,
    /// The variable for the next byte of the block.
    position: Value<'c>,
}

impl<'c> Emitter<'_, 'c> {
    /// Finds the loads to read ahead for.
    pub(super) fn plan_reading_ahead(&mut self) {
        for load in self
            .analysis
            .graph
            .blocks
            .iter()
            .flat_map(|block| block.instructions())
        {
            if let Some(row) = self.analysis.readable_row(load) {
                let position = self.variable(self.module.context().int_type(32));
                self.readers.push((load, Reader { row, position }));
            }
        }
    }

    /// Empties the blocks of the loop that is about to start.
    pub(super) fn start_rows(&self, header: usize) {
        for (_, reader) in self
            .readers
            .iter()
            .filter(|(_, reader)| reader.row.header == header)
        {
            self.builder
                .store(int32(&self.builder, BLOCK_BYTES), reader.position);
        }
    }

    pub(super) fn read_ahead(&self, reader: &Reader<'c>, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let word_bytes = access.element_size.max(4);
        let word = self.module.context().int_type(8 * word_bytes as u32);
        let words = Access {
            element: word,
            element_size: word_bytes,
            count: (BLOCK_BYTES as u64 / word_bytes) as u32,
            ..access
        };
        let column = word.vector(self.lanes);
        let block = self.variable(column.array(words.count.into()));
        let column_at = |index| builder.gep(column, block, &[index]);
        let position = || builder.load(int32(builder, 0).ty(), reader.position);

        let refill = || {
            self.prefetch_next_rows(access);
            for (values, index) in self.unrolled(words).into_iter().zip(0..) {
                builder.store_aligned(values, column_at(int32(builder, index)), block.alignment());
            }
            builder.store(int32(builder, 0), reader.position);
            vec![self.boolean(true)]
        };
        let try_refill = || {
            self.either(self.can_read_block(reader, access), refill, || {
                vec![self.boolean(false)]
            })
        };
        let is_filled = builder.icmp(LLVMIntULT, position(), int32(builder, BLOCK_BYTES));
        let is_ready = self.either(is_filled, || vec![self.boolean(true)], try_refill)[0];

        let take = || {
            let at = position();
            builder.store(
                builder.add(at, int32(builder, access.element_size as i64)),
                reader.position,
            );
            let index = builder.lshr(at, int32(builder, word_bytes.ilog2().into()));
            let mut values = builder.load_aligned(column, column_at(index), block.alignment());
            if access.element_size < word_bytes {
                let shift = builder.shl(builder.and(at, int32(builder, 3)), int32(builder, 3));
                let narrow = self
                    .module
                    .context()
                    .int_type(8 * access.element_size as u32);
                values = builder.int_cast(
                    builder.lshr(values, self.splat(shift)),
                    narrow.vector(self.lanes),
                    false,
                );
            }
            vec![builder.bitcast(values, access.element.vector(self.lanes))]
        };
        self.either(is_ready, take, || self.scattered_compactly(access))
    }

    /// Short rows that lie end to end defeat the processor's own prefetching, because the lanes
    /// visit them out of order. This asks for the same place in the next vector's rows.
    fn prefetch_next_rows(&self, access: Access<'_, 'c>) {
        let Shape::Linear(stride @ ..=SHORT_ROW_BYTES) = self.analysis.shape(access.pointer) else {
            return;
        };
        let builder = &self.builder;
        for lane in self.lanes..2 * self.lanes {
            let address =
                builder.const_offset(self.first(access.pointer), stride.wrapping_mul(lane.into()));
            let [read, keep, data] = [0, 3, 1].map(|flag| int32(builder, flag));
            self.call_intrinsic("llvm.prefetch", &[address, read, keep, data]);
        }
    }

    /// Whether every active lane's block stays within its page, with no index wrapping.
    fn can_read_block(&self, reader: &Reader<'c>, access: Access<'_, 'c>) -> Value<'c> {
        let (builder, ty) = (
            &self.builder,
            self.module.context().int_type(32).vector(self.lanes),
        );
        let address = builder.cast(LLVMPtrToInt, self.vector(access.pointer), ty);
        let in_page = builder.and(address, ty.const_int(PAGE_BYTES - 1));
        let mut unsafe_lanes =
            builder.icmp(LLVMIntUGT, in_page, ty.const_int(PAGE_BYTES - BLOCK_BYTES));
        for &(extension, step) in &reader.row.extensions {
            let (predicate, highest) = if extension.is(LLVMSExt) {
                (LLVMIntSGT, i32::MAX.into())
            } else {
                (LLVMIntUGT, i64::from(u32::MAX))
            };
            let wraps = builder.icmp(
                predicate,
                self.vector(extension.operand(0)),
                ty.const_int(highest - step * BLOCK_BYTES),
            );
            unsafe_lanes = builder.or(unsafe_lanes, wraps);
        }
        builder.not(self.any_active(self.restrict(access.mask, unsafe_lanes)))
    }
}
