//! Chooses how each load and store reaches memory, from the shape of its address.

use super::{Emitter, Mask};
use crate::analysis::Shape;
use crate::frame::IN_FRAME;
use crate::ir::{self, accessed_pointer};
use gantry_llvm::{Opcode::*, Type, Value};

/// A load may reach past the end of a buffer, but never into another page.
pub const PAGE_BYTES: i64 = 4096;

/// Each lane's access to `count` neighbouring elements.
#[derive(Clone, Copy)]
pub struct Access<'v, 'c> {
    /// The source's pointer, and where the elements start in bytes after it.
    pub pointer: Value<'c>,
    pub offset: i64,
    pub element: Type<'c>,
    pub element_size: u64,
    pub count: u32,
    /// For a store, one vector for each element.
    pub stored: Option<&'v [Value<'c>]>,
    pub mask: Mask<'c>,
    /// The memory of inactive lanes exists too, and no other thread uses it.
    pub in_frame: bool,
}

impl<'c> Access<'_, 'c> {
    /// The access to just one of the elements.
    fn single(self, index: u32) -> Self {
        Self {
            offset: self.offset + i64::from(index) * self.element_size as i64,
            count: 1,
            stored: self
                .stored
                .map(|parts| &parts[index as usize..=index as usize]),
            ..self
        }
    }

    /// The type that one lane loads or stores.
    pub fn lane_type(self) -> Type<'c> {
        if self.count == 1 {
            self.element
        } else {
            self.element.vector(self.count)
        }
    }
}

impl<'c> Emitter<'_, 'c> {
    /// Emits a load or store. `None` if its type has no vector form in memory.
    pub(super) fn emit_access(
        &self,
        instruction: Value<'c>,
        mask: Mask<'c>,
    ) -> Option<Vec<Value<'c>>> {
        let (builder, pointer) = (&self.builder, accessed_pointer(instruction)?);
        let value = instruction.is(LLVMStore).then(|| instruction.operand(0));
        let ty = value.unwrap_or(instruction).ty();
        if self.analysis.is_uniform(pointer)
            && value.is_none_or(|value| self.analysis.is_uniform(value))
        {
            let copy = builder.copy(instruction);
            for (index, operand) in instruction.operands().into_iter().enumerate() {
                copy.set_operand(index, self.first(operand));
            }
            let loaded = if value.is_none() {
                ir::take_apart(builder, copy)
            } else {
                Vec::new()
            };
            return Some(
                loaded
                    .into_iter()
                    .map(|scalar| self.splat(scalar))
                    .collect(),
            );
        }

        // A lone `i1` takes a byte.
        let is_flag = ty.bits() == Some(1);
        let in_memory = if is_flag {
            self.module.context().int_type(8)
        } else {
            ty
        };
        let leaves = ir::leaves(&self.analysis.layout, in_memory);
        if leaves.is_empty()
            || !leaves.iter().all(|leaf| {
                leaf.ty.is_pointer() || matches!(leaf.ty.bits(), Some(8 | 16 | 32 | 64))
            })
        {
            return None;
        }
        let resize = |parts: Vec<Value<'c>>, to: Type<'c>| {
            if is_flag {
                vec![builder.int_cast(parts[0], to.vector(self.lanes), false)]
            } else {
                parts
            }
        };
        let stored = value.map(|value| resize(self.parts(value), in_memory));
        let run = if ty.is_vector() { leaves.len() } else { 1 };
        let mut loaded = Vec::new();
        for (index, leaf) in leaves.iter().enumerate().step_by(run) {
            let access = Access {
                pointer,
                offset: leaf.offset as i64,
                element: leaf.ty,
                element_size: self.analysis.layout.size_of(leaf.ty),
                count: run as u32,
                stored: stored.as_ref().map(|parts| &parts[index..index + run]),
                mask,
                in_frame: instruction.metadata(IN_FRAME).is_some(),
            };
            loaded.extend(
                match self.readers.iter().find(|(load, _)| *load == instruction) {
                    Some((_, reader)) => self.read_ahead(reader, access),
                    None if self.gathered.contains(&instruction) => self.gather_or_scatter(access),
                    None => self.access(access),
                },
            );
        }
        Some(if value.is_none() {
            resize(loaded, ty)
        } else {
            loaded
        })
    }

    /// Moves small elements as whole words, which x86 can shuffle, mask and gather far better.
    fn access_in_words(&self, access: Access<'_, 'c>, word_size: u64) -> Vec<Value<'c>> {
        let (builder, context) = (&self.builder, self.module.context());
        let (word, small) = (
            context.int_type(8 * word_size as u32),
            context.int_type(8 * access.element_size as u32),
        );
        let (words, smalls) = (word.vector(self.lanes), small.vector(self.lanes));
        let per_word = (word_size / access.element_size) as usize;
        let shift = |index: usize| words.const_int(8 * access.element_size as i64 * index as i64);
        let pack = |parts: &[Value<'c>]| {
            let widen = |part| {
                builder.int_cast(builder.bitcast(builder.freeze(part), smalls), words, false)
            };
            (1..per_word).fold(widen(parts[0]), |low, index| {
                builder.or(low, builder.shl(widen(parts[index]), shift(index)))
            })
        };
        let unpack = |packed: Value<'c>| {
            let narrow =
                move |index| builder.int_cast(builder.lshr(packed, shift(index)), smalls, false);
            (0..per_word)
                .map(move |index| builder.bitcast(narrow(index), access.element.vector(self.lanes)))
        };
        let stored: Option<Vec<_>> = access
            .stored
            .map(|parts| parts.chunks(per_word).map(pack).collect());
        let count = access.count / per_word as u32;
        let loaded = self.access(Access {
            element: word,
            element_size: word_size,
            count,
            stored: stored.as_deref(),
            ..access
        });
        loaded.into_iter().flat_map(unpack).collect()
    }

    fn access(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let shape = self.analysis.shape(access.pointer);
        let divides = |word: &u64| {
            let is_in_step = shape
                .stride()
                .is_none_or(|stride| stride % *word as i64 == 0);
            *word > access.element_size
                && (access.element_size * u64::from(access.count)).is_multiple_of(*word)
                && is_in_step
        };
        if let Some(word_size) = [4, 2].into_iter().find(divides) {
            return self.access_in_words(access, word_size);
        }
        let Some(stride) = shape.stride() else {
            let pattern = self.analysis.pattern(access.pointer);
            return match pattern.filter(|_| self.starts_full) {
                Some(pattern) => self.patterned(access, &pattern),
                None => self.scattered(access),
            };
        };
        let overlaps =
            stride != 0 && stride.unsigned_abs() < access.element_size * u64::from(access.count);
        let linear = || match stride {
            0 => self.at_one_address(access),
            _ if overlaps => (0..access.count)
                .flat_map(|index| self.contiguous(access.single(index), stride))
                .collect(),
            _ => self.contiguous(access, stride),
        };
        let is_dense =
            stride == 0 || self.is_dense(if overlaps { access.single(0) } else { access }, stride);
        match (shape, self.guard(access.pointer)) {
            _ if !is_dense || (overlaps && access.stored.is_some()) => self.scattered(access),
            (Shape::Guarded(_), Some(guard)) => {
                self.either(guard, linear, || self.scattered_compactly(access))
            }
            _ => linear(),
        }
    }

    /// Every lane uses the same address. Of the stores, the last lane's remains.
    fn at_one_address(&self, access: Access<'_, 'c>) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let address = builder.const_offset(self.first(access.pointer), access.offset);
        let Some(parts) = access.stored else {
            let value = builder.load_aligned(access.lane_type(), address, 1);
            return ir::take_apart(builder, value)
                .into_iter()
                .map(|scalar| self.splat(scalar))
                .collect();
        };
        let bits = builder.int_cast(
            self.mask_bits(access.mask),
            self.module.context().int_type(64),
            false,
        );
        let last = builder.xor(
            self.call_intrinsic("llvm.ctlz", &[bits, self.boolean(true)]),
            bits.ty().const_int(63),
        );
        let mut scalars = parts
            .iter()
            .map(|&part| builder.extract_element(part, last));
        builder.store_aligned(
            ir::put_together(builder, access.lane_type(), &mut scalars),
            address,
            1,
        );
        Vec::new()
    }

    /// Joins vectors of one length end to end. The result may have undefined elements at its end.
    pub(super) fn concatenate(&self, vectors: &[Value<'c>]) -> Value<'c> {
        if let [only] = vectors {
            return *only;
        }
        let join = |pair: &[Value<'c>]| {
            let second = pair.get(1).copied().unwrap_or(pair[0].ty().poison());
            self.builder.shuffle(
                pair[0],
                second,
                (0..2 * pair[0].ty().element_count() as u32).map(Some),
            )
        };
        self.concatenate(&vectors.chunks(2).map(join).collect::<Vec<_>>())
    }

    /// Cuts a long vector into `count` of one element for each lane.
    pub(super) fn cut(&self, whole: Value<'c>, count: u32) -> Vec<Value<'c>> {
        (0..count)
            .map(|piece| self.pick(whole, piece * self.lanes..(piece + 1) * self.lanes))
            .collect()
    }

    /// The elements of `vector` at `positions`.
    pub(super) fn pick(
        &self,
        vector: Value<'c>,
        positions: impl IntoIterator<Item = u32>,
    ) -> Value<'c> {
        self.builder.shuffle(
            vector,
            vector.ty().poison(),
            positions.into_iter().map(Some),
        )
    }
}
