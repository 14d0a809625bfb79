//! Values of vector types that stay as they are in memory: lane after lane, in one long vector.
//!
//! That saves the shuffles of every load and store, but costs them wherever single elements are used.

use super::memory::Access;
use super::{Emitter, Mask, Wide};
use crate::analysis::{Analysis, Shape};
use crate::ir::{accessed_pointer, accessed_type, inputs};
use crate::survey::weighted_count;
use gantry_llvm::{Opcode::*, Value};

/// Narrower records are better moved by a gather than one by one.
const SMALLEST_RECORD_BYTES: u64 = 8;

/// Whether a function whose vector types are whole takes fewer shuffles if they stay packed.
pub fn saves_shuffles<'c>(analysis: &Analysis<'c>) -> bool {
    let is_varying_vector =
        |value: Value<'c>| value.ty().is_vector() && !analysis.is_uniform(value);
    let moves_vectors = |each: Value<'c>| {
        each.is_any(&[LLVMLoad, LLVMStore])
            && accessed_type(each).is_vector()
            && accessed_pointer(each).is_some_and(|pointer| !analysis.is_uniform(pointer))
    };
    let uses_elements = |each: Value<'c>| {
        (is_varying_vector(each) || inputs(each).into_iter().any(is_varying_vector))
            && !each.is_any(&[LLVMLoad, LLVMStore, LLVMPHI])
            && !super::arithmetic::is_elementwise(each)
            && !is_splat(each)
    };
    weighted_count(&analysis.graph, uses_elements) < weighted_count(&analysis.graph, moves_vectors)
}

/// Whether it is either of the two instructions that copy a scalar to all elements.
fn is_splat(instruction: Value<'_>) -> bool {
    let spreads = |each: Value<'_>| {
        each.is(LLVMShuffleVector) && each.shuffle_mask().iter().all(|&from| from == Some(0))
    };
    if instruction.is(LLVMInsertElement) {
        instruction.users().into_iter().all(spreads)
    } else {
        spreads(instruction) && instruction.operand(0).is(LLVMInsertElement)
    }
}

impl<'c> Emitter<'_, 'c> {
    /// Whether `value` is worked out in packed form.
    pub(super) fn packs(&self, value: Value<'c>) -> bool {
        self.packs_vectors && value.ty().is_vector()
    }

    /// The packed form of a source value of vector type.
    pub(super) fn packed(&self, value: Value<'c>) -> Value<'c> {
        let count = value.ty().element_count() as u32;
        if self.analysis.is_uniform(value) {
            let positions = (0..count * self.lanes).map(|at| at % count);
            return self.pick(self.first(value), positions);
        }
        let wide = &self.values[&value];
        wide.packed.unwrap_or_else(|| self.pack(&wide.parts))
    }

    fn pack(&self, parts: &[Value<'c>]) -> Value<'c> {
        let count = parts.len() as u32;
        if parts.iter().all(|&part| part == parts[0]) {
            return self.repeat_lanes(parts[0], count);
        }
        if count.is_power_of_two() {
            return self.concatenate(&self.merge_fields(parts, self.lanes));
        }
        let positions = (0..count * self.lanes).map(|at| at % count * self.lanes + at / count);
        self.pick(self.concatenate(parts), positions)
    }

    pub(super) fn unpack(&self, packed: Value<'c>) -> Vec<Value<'c>> {
        let count = packed.ty().element_count() as u32 / self.lanes;
        if count.is_power_of_two() {
            return self.separate_fields(&self.cut(packed, count), self.lanes);
        }
        let part = |index| self.pick(packed, (0..self.lanes).map(|lane| lane * count + index));
        (0..count).map(part).collect()
    }

    /// Each lane of `vector`, `count` times over.
    pub(super) fn repeat_lanes(&self, vector: Value<'c>, count: u32) -> Value<'c> {
        self.pick(vector, (0..count * self.lanes).map(|at| at / count))
    }

    /// Emits a load or store of a vector type. `None` if that is better done element by element.
    pub(super) fn emit_packed_access(
        &self,
        instruction: Value<'c>,
        mask: Mask<'c>,
    ) -> Option<Wide<'c>> {
        let (pointer, ty) = (accessed_pointer(instruction)?, accessed_type(instruction));
        let element_size = u64::from(ty.scalar().bits().filter(|bits| bits % 8 == 0)? / 8);
        let shape = self.analysis.shape(pointer);
        if !ty.is_vector() || instruction.is_atomic() || shape.stride() == Some(0) {
            return None;
        }
        let (count, stored) = (ty.element_count() as u32, instruction.is(LLVMStore));
        let access = Access {
            pointer,
            offset: 0,
            element: ty.element(),
            element_size,
            count,
            stored: None,
            mask,
            in_frame: false,
        };
        let stored = stored.then(|| self.packed(instruction.operand(0)));
        let record_size = element_size * u64::from(count);
        let is_contiguous = shape.stride() == Some(record_size as i64);
        let one_by_one = || self.move_records(access, stored);
        let at_once = || {
            if mask.is_all() {
                self.move_span(access, stored)
            } else {
                self.either(
                    self.all_active(mask),
                    || self.move_span(access, stored),
                    one_by_one,
                )
            }
        };
        let loaded = match (shape, self.guard(pointer)) {
            (Shape::Guarded(_), Some(guard)) if is_contiguous => {
                self.either(guard, at_once, one_by_one)
            }
            _ if is_contiguous => at_once(),
            _ if record_size >= SMALLEST_RECORD_BYTES => one_by_one(),
            _ => return None,
        };
        Some(
            loaded
                .first()
                .copied()
                .map(Wide::packed)
                .unwrap_or_default(),
        )
    }

    /// Moves the records of all lanes, which lie end to end. Returns what it loads.
    fn move_span(&self, access: Access<'_, 'c>, stored: Option<Value<'c>>) -> Vec<Value<'c>> {
        let start = self.first(access.pointer);
        if let Some(packed) = stored {
            self.builder.store_aligned(packed, start, 1);
            return Vec::new();
        }
        let ty = access.element.vector(access.count * self.lanes);
        vec![self.builder.load_aligned(ty, start, 1)]
    }

    /// Moves each active lane's record by itself. Returns what it loads.
    fn move_records(&self, access: Access<'_, 'c>, stored: Option<Value<'c>>) -> Vec<Value<'c>> {
        let (builder, count) = (&self.builder, access.count);
        let addresses = self.safe_addresses(access).into_iter();
        if let Some(packed) = stored {
            for (address, lane) in addresses.zip(0..) {
                let record = self.pick(packed, lane * count..(lane + 1) * count);
                builder.store_aligned(record, address, 1);
            }
            return Vec::new();
        }
        let ty = access.element.vector(count);
        let records = addresses.map(|address| builder.load_aligned(ty, address, 1));
        vec![self.concatenate(&records.collect::<Vec<_>>())]
    }
}
