//! Accesses whose lanes lie close together: whole-vector loads and stores, with shuffles.

use super::memory::{Access, PAGE_BYTES};
use super::transpose::Blocks;
use super::{Emitter, Mask};
use crate::ir::LOCAL_SPACE;
use gantry_llvm::{IntPredicate, Type, Value};

/// The most elements from one lane to the next at which loading the gaps too beats a gather.
pub const SPARSEST_LOAD: u64 = 8;
const SPARSEST_STORE: u64 = 4;
/// A load whose lanes lie this many elements apart takes as many masked loads, and their shuffles.
pub const SPARSE: u64 = 4;

/// The elements that all lanes span, from the lowest address up.
#[derive(Clone, Copy)]
struct Span<'c> {
    start: Value<'c>,
    /// Elements from one lane to the next.
    pitch: u32,
    lanes: u32,
    backwards: bool,
}

impl Span<'_> {
    fn length(self) -> u32 {
        self.pitch * self.lanes
    }

    /// Whether it is a sequence of whole records whose fields can be sorted by halving.
    fn is_plain(self, count: u32) -> bool {
        !self.backwards && self.pitch == count && count.is_power_of_two()
    }

    /// Turns a lane into its place in the span, and back.
    fn turn(self, lane: u32) -> u32 {
        if self.backwards {
            self.lanes - 1 - lane
        } else {
            lane
        }
    }

    /// For each position, the lane and which of its `count` elements, unless it is a gap.
    fn owners(self, count: u32) -> impl Iterator<Item = Option<(u32, u32)>> {
        (0..self.length()).map(move |at| {
            (at % self.pitch < count).then(|| (self.turn(at / self.pitch), at % self.pitch))
        })
    }
}

impl<'c> Emitter<'_, 'c> {
    fn can_mask(&self, access: Access<'_, 'c>) -> bool {
        self.instruction_set
            .smallest_masked
            .is_some_and(|smallest| access.element_size >= smallest)
    }

    /// Whether [`contiguous`](Self::contiguous) suits lanes that are `stride` bytes apart.
    pub(super) fn is_dense(&self, access: Access<'_, 'c>, stride: i64) -> bool {
        let pitch = stride.unsigned_abs() / access.element_size;
        let sparsest = match access.stored {
            None => SPARSEST_LOAD,
            Some(_) if self.instruction_set.masks_freely => SPARSEST_STORE,
            Some(_) => 1,
        };
        stride.unsigned_abs().is_multiple_of(access.element_size)
            && pitch <= sparsest.max(access.count.into())
    }

    pub(super) fn contiguous(&self, access: Access<'_, 'c>, stride: i64) -> Vec<Value<'c>> {
        if !access.mask.is_all() && access.in_frame && stride == access.element_size as i64 {
            // Blending is quicker than a masked store, from which no load can be forwarded.
            let whole = Access {
                mask: Mask::ALL,
                ..access
            };
            let old = self.contiguous(
                Access {
                    stored: None,
                    ..whole
                },
                stride,
            );
            let Some(parts) = access.stored else {
                return old;
            };
            let address = (self.builder).const_offset(self.first(access.pointer), access.offset);
            let merged = self.blend(access.mask, parts[0], old[0]);
            // Unless it is volatile, the code generator makes it a masked store again.
            self.builder
                .store_aligned(merged, address, 1)
                .set_volatile(true);
            return Vec::new();
        }
        let masked = || match self.can_mask(access) {
            true if self.is_mostly_gaps(access, stride) => self.gather_or_scatter(access),
            true => self.over_span(access, stride),
            false => self.lane_by_lane(access),
        };
        // Where masks are slow, a test pays for every store, and for loads outside the rare variant.
        let is_slow =
            !self.instruction_set.masks_freely && (access.stored.is_some() || self.starts_full);
        if access.mask.is_all() {
            return self.over_span(access, stride);
        }
        if is_slow || !self.can_mask(access) {
            let unmasked = || {
                self.contiguous(
                    Access {
                        mask: Mask::ALL,
                        ..access
                    },
                    stride,
                )
            };
            let needs_no_mask = match access.stored {
                Some(_) => self.all_active(access.mask),
                None if !self.may_read_past_ends() => self.all_active(access.mask),
                None => self.is_in_one_page(self.span_of(access, stride), access.element_size),
            };
            return self.either(needs_no_mask, unmasked, masked);
        }
        masked()
    }

    /// Whether one gather beats spreading a mask over the gaps, for as many slow masked loads.
    fn is_mostly_gaps(&self, access: Access<'_, 'c>, stride: i64) -> bool {
        !self.instruction_set.masks_freely
            && self.has_instruction_for(access)
            && stride.unsigned_abs() >= SPARSE * access.element_size
    }

    /// LLVM knows the size of a program's variables. It would take a longer load for one of other
    /// memory, and move it past stores to the variable.
    fn may_read_past_ends(&self) -> bool {
        let is_local = |variable: Value<'c>| variable.ty().address_space() == Some(LOCAL_SPACE);
        (self.module.globals().into_iter()).all(|each| each.is_read_only() || is_local(each))
    }

    /// If so, all of it can be read, since some lane is active.
    fn is_in_one_page(&self, span: Span<'c>, element_size: u64) -> Value<'c> {
        let (builder, ty) = (&self.builder, self.module.context().int_type(32));
        let start = builder.pointer_cast(span.start, ty);
        let in_page = builder.and(start, ty.const_int(PAGE_BYTES - 1));
        let last_start = PAGE_BYTES - i64::from(span.length()) * element_size as i64;
        builder.icmp(IntPredicate::LLVMIntSLE, in_page, ty.const_int(last_start))
    }

    fn span_of(&self, access: Access<'_, 'c>, stride: i64) -> Span<'c> {
        let lowest = access.offset + stride.min(0) * i64::from(self.lanes - 1);
        Span {
            start: self
                .builder
                .const_offset(self.first(access.pointer), lowest),
            pitch: (stride.unsigned_abs() / access.element_size) as u32,
            lanes: self.lanes,
            backwards: stride < 0,
        }
    }

    fn over_span(&self, access: Access<'_, 'c>, stride: i64) -> Vec<Value<'c>> {
        let span = self.span_of(access, stride);
        let is_whole = access.mask.is_all() && !span.backwards && span.pitch == access.count;
        if is_whole
            && !self.instruction_set.shuffles_freely
            && let Some(blocks) = Blocks::of(access)
        {
            let record = |lane| (self.builder).const_offset(span.start, i64::from(lane) * stride);
            return self.move_blocks(access, blocks, record);
        }
        match access.stored {
            Some(parts) => {
                self.store_span(access, span, parts);
                Vec::new()
            }
            None => self.load_span(access, span),
        }
    }

    fn span_mask(&self, access: Access<'_, 'c>, span: Span<'c>) -> Value<'c> {
        let picks = span
            .owners(access.count)
            .map(|owner| Some(owner.map_or(self.lanes, |(lane, _)| lane)));
        self.builder.shuffle(
            self.mask_vector(access.mask),
            self.mask_type().zero(),
            picks,
        )
    }

    /// Calls one of the masked memory intrinsics, whose argument `address` is a pointer or pointers.
    pub(super) fn call_masked(
        &self,
        name: &str,
        data: Type<'c>,
        arguments: &[Value<'c>],
        address: usize,
    ) -> Value<'c> {
        self.builder.call(
            self.module
                .intrinsic(name, &[data, arguments[address].ty()]),
            arguments,
        )
    }

    fn load_span(&self, access: Access<'_, 'c>, span: Span<'c>) -> Vec<Value<'c>> {
        let (builder, ty) = (&self.builder, access.element.vector(span.length()));
        // The gap after the last lane may be past the end of the buffer.
        let overhang = if access.mask.is_all() {
            span.pitch - access.count
        } else {
            0
        };
        let last_piece = span.length() - self.lanes;
        let whole = if !access.mask.is_all() {
            self.call_masked(
                "llvm.masked.load",
                ty,
                &[span.start, self.span_mask(access, span), ty.zero()],
                0,
            )
        } else if overhang == 0 {
            builder.load_aligned(ty, span.start, 1)
        } else {
            let piece = |at: u32| {
                let at = at.min(last_piece - overhang);
                let address =
                    builder.const_offset(span.start, i64::from(at) * access.element_size as i64);
                builder.load_aligned(access.element.vector(self.lanes), address, 1)
            };
            self.concatenate(
                &(0..span.pitch)
                    .map(|index| piece(index * self.lanes))
                    .collect::<Vec<_>>(),
            )
        };
        if span.is_plain(access.count) {
            return self.separate_fields(&self.cut(whole, span.pitch), self.lanes);
        }
        let position = |lane: u32, element: u32| {
            let at = span.turn(lane) * span.pitch + element;
            if overhang > 0 && at >= last_piece - overhang {
                at + overhang
            } else {
                at
            }
        };
        (0..access.count)
            .map(|element| self.pick(whole, (0..self.lanes).map(|lane| position(lane, element))))
            .collect()
    }

    fn store_span(&self, access: Access<'_, 'c>, span: Span<'c>, parts: &[Value<'c>]) {
        let whole = if span.is_plain(access.count) {
            self.concatenate(&self.merge_fields(parts, self.lanes))
        } else {
            let joined = self.concatenate(parts);
            let picks = span
                .owners(access.count)
                .map(|owner| owner.map(|(lane, element)| element * self.lanes + lane));
            self.builder.shuffle(joined, joined.ty().poison(), picks)
        };
        if access.mask.is_all() && span.pitch == access.count {
            self.builder.store_aligned(whole, span.start, 1);
        } else {
            self.call_masked(
                "llvm.masked.store",
                whole.ty(),
                &[whole, span.start, self.span_mask(access, span)],
                1,
            );
        }
    }
}
