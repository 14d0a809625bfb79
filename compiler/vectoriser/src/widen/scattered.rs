//! Accesses whose lanes may be anywhere.

use super::Emitter;
use super::memory::Access;
use super::transpose::Blocks;
use crate::analysis::Shape;
use crate::ir::{int32, put_together, take_apart};
use gantry_llvm::Value;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn has_instruction_for(&self, access: Access<'_, 'c>) -> bool {
        let exists = if access.stored.is_some() {
            self.instruction_set.scatters
        } else {
            self.instruction_set.gathers
        };
        exists && access.count == 1 && access.element_size >= 4
    }

    pub(super) fn scattered(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        // Addresses at constant distances cost nothing, and then plain accesses are faster.
        let is_regular = matches!(self.analysis.shape(access.pointer), Shape::Linear(_));
        let prefers_plain = self.starts_full
            && access.mask.is_all()
            && (is_regular || self.instruction_set.gathers_slowly);
        if self.has_instruction_for(access) && !prefers_plain {
            self.gather_or_scatter(access)
        } else {
            self.unrolled(access)
        }
    }

    /// For the rare path, where little code matters more than speed.
    pub(super) fn scattered_compactly(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        if self.has_instruction_for(access) {
            self.gather_or_scatter(access)
        } else if access.count > 1 && !self.starts_full {
            // Every vector that fails a guard on entry comes here, which may be all of them.
            self.unrolled(access)
        } else {
            self.lane_by_lane(access)
        }
    }

    fn addresses(&self, access: Access<'_, 'c>) -> Value<'c> {
        self.builder
            .const_offset(self.vector(access.pointer), access.offset)
    }

    pub(super) fn gather_or_scatter(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let (addresses, mask) = (self.addresses(access), self.mask_vector(access.mask));
        let ty = access.element.vector(self.lanes);
        match access.stored {
            Some(parts) => {
                self.call_masked("llvm.masked.scatter", ty, &[parts[0], addresses, mask], 1);
                Vec::new()
            }
            None => {
                vec![self.call_masked("llvm.masked.gather", ty, &[addresses, mask, ty.zero()], 0)]
            }
        }
    }

    /// Each lane's address. An inactive lane gets a spare place on the stack, which saves a branch.
    pub(super) fn safe_addresses(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let builder = &self.builder;
        if access.mask.is_all() {
            let source = self.lane_source(access.pointer, false);
            let address = |lane: u32| {
                builder.const_offset(
                    self.read_lane(&source, int32(builder, lane.into())),
                    access.offset,
                )
            };
            return (0..self.lanes).map(address).collect();
        }
        let spare = builder.pointer_cast(self.variable(access.lane_type()), access.pointer.ty());
        take_apart(
            builder,
            self.blend(access.mask, self.addresses(access), self.splat(spare)),
        )
    }

    pub(super) fn unrolled(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        self.at_addresses(access, self.safe_addresses(access))
    }

    /// One plain access for each lane, active or not.
    pub(super) fn at_addresses(
        &self,
        access: Access<'_, 'c>,
        addresses: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let builder = &self.builder;
        if let Some(blocks) = Blocks::of(access).filter(|blocks| blocks.keep_lanes_apart()) {
            return self.move_blocks(access, blocks, |lane| addresses[lane as usize]);
        }
        let padded = access.count.next_power_of_two();
        if let Some(parts) = access.stored {
            let mut fields = parts.to_vec();
            fields.resize(padded as usize, parts[0].ty().poison());
            let records = self.concatenate(&self.merge_fields(&fields, self.lanes));
            for (address, lane) in addresses.into_iter().zip(0..) {
                let value = match access.count {
                    1 => builder.extract_element(records, int32(builder, lane.into())),
                    count => self.pick(records, lane * padded..lane * padded + count),
                };
                builder.store_aligned(value, address, 1);
            }
            return Vec::new();
        }
        let mut loaded = addresses
            .into_iter()
            .map(|address| builder.load_aligned(access.lane_type(), address, 1));
        if access.count == 1 {
            return vec![put_together(
                builder,
                access.element.vector(self.lanes),
                &mut loaded,
            )];
        }
        let pad = |record: Value<'c>| {
            builder.shuffle(
                record,
                record.ty().poison(),
                (0..padded).map(|at| (at < access.count).then_some(at)),
            )
        };
        let records: Vec<_> = loaded.map(pad).collect();
        let vectors: Vec<_> = if padded <= self.lanes {
            records
                .chunks((self.lanes / padded) as usize)
                .map(|some| self.concatenate(some))
                .collect()
        } else {
            records
                .into_iter()
                .flat_map(|record| self.cut(record, padded / self.lanes))
                .collect()
        };
        let mut fields = self.separate_fields(&vectors, self.lanes);
        fields.truncate(access.count as usize);
        fields
    }

    /// A loop over the active lanes.
    pub(super) fn lane_by_lane(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let pointer = self.lane_source(access.pointer, true);
        let stored = access
            .stored
            .map(|parts| self.spill(access.lane_type(), parts));
        let result = if stored.is_some() {
            self.module.context().void_type()
        } else {
            access.lane_type()
        };
        self.for_each_lane(access.mask, result, |lane| {
            let address = builder.const_offset(self.read_lane(&pointer, lane), access.offset);
            match &stored {
                Some(stored) => builder.store_aligned(self.read_lane(stored, lane), address, 1),
                None => builder.load_aligned(result, address, 1),
            }
        })
    }
}
