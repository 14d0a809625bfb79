//! The memory of the work-items in one vector: their private arrays, and what outlives a barrier.
//!
//! A slot that one work-item would find at `offset` starts at `offset * lanes`. Within it, lanes
//! alternate every *granule* where they can, so that one index used by all is one contiguous access.

use crate::ir::{
    accessed_type, int32, int64, intrinsic_name, leaves, put_together, split_before, take_apart,
};
use gantry_llvm::{Builder, DataLayout, Function, IntPredicate, Module, Opcode::*, Type, Value};

/// The parameters through which a function finds its frame.
#[derive(Clone, Copy)]
pub struct FrameParameters {
    /// A pointer to the frame.
    pub base: usize,
    /// The work-item's lane, as an `i64`.
    pub lane: usize,
    /// The number of lanes, as an `i64`.
    pub lanes: usize,
}

/// The metadata of an access whose inactive lanes may be read, and written back unchanged.
pub(crate) const IN_FRAME: &str = "gantry.in_frame";

/// The layout of a frame.
#[derive(Default)]
pub struct Frame {
    size: u64,
    alignment: u64,
}

impl Frame {
    pub(crate) fn reserve(&mut self, size: u64, alignment: u64) -> u64 {
        let offset = self.size.next_multiple_of(alignment);
        self.size = offset.saturating_add(size.next_multiple_of(alignment));
        self.alignment = self.alignment.max(alignment);
        offset
    }

    pub fn bytes_per_lane(&self) -> u64 {
        self.size.next_multiple_of(self.alignment())
    }

    pub fn alignment(&self) -> u64 {
        self.alignment.max(1)
    }
}

/// Emits addresses in the frame of one function.
#[derive(Clone, Copy)]
pub(crate) struct FrameAccess<'b, 'c> {
    builder: &'b Builder<'c>,
    base: Value<'c>,
    pub lane: Value<'c>,
    lanes: Value<'c>,
}

impl<'b, 'c> FrameAccess<'b, 'c> {
    pub fn new(builder: &'b Builder<'c>, function: Function<'c>, at: FrameParameters) -> Self {
        let parameters = function.parameters();
        Self {
            builder,
            base: parameters[at.base],
            lane: parameters[at.lane],
            lanes: parameters[at.lanes],
        }
    }

    /// Loads from a place that has room for every lane.
    pub fn load(self, ty: Type<'c>, address: Value<'c>) -> Value<'c> {
        self.mark(self.builder.load_aligned(ty, address, 1))
    }

    /// Stores to a place that has room for every lane.
    pub fn store(self, value: Value<'c>, address: Value<'c>) {
        self.mark(self.builder.store_aligned(value, address, 1));
    }

    fn mark(self, access: Value<'c>) -> Value<'c> {
        access.set_metadata(IN_FRAME, self.builder.context().metadata_node(&[]));
        access
    }

    pub fn slot(self, offset: u64) -> Value<'c> {
        let builder = self.builder;
        builder.offset(
            self.base,
            builder.mul(self.lanes, int64(builder, offset as i64)),
        )
    }

    /// This lane's part of a slot that gives each lane `size` bytes.
    pub fn own(self, offset: u64, size: u64) -> Value<'c> {
        let builder = self.builder;
        builder.offset(
            self.slot(offset),
            builder.mul(self.lane, int64(builder, size as i64)),
        )
    }

    /// Where this lane keeps byte `position` of an interleaved slot, for an access of `size` bytes.
    fn interleaved(self, offset: u64, granule: u64, position: Value<'c>, size: u64) -> Value<'c> {
        let builder = self.builder;
        // 32-bit arithmetic keeps a gather to one instruction.
        let narrow = |value| builder.int_cast(value, position.ty(), false);
        let within = if size == granule {
            int32(builder, 0)
        } else {
            builder.and(position, int32(builder, granule as i64 - 1))
        };
        let row = builder.mul(builder.sub(position, within), narrow(self.lanes));
        let column = builder.add(
            builder.mul(narrow(self.lane), int32(builder, granule as i64)),
            within,
        );
        let index = builder.int_cast(builder.add(row, column), self.lane.ty(), true);
        builder.gep_in_bounds(builder.context().int_type(8), self.slot(offset), &[index])
    }
}

/// Larger arrays would overflow the 32-bit offsets.
const LARGEST_INTERLEAVED: u64 = 1 << 20;

/// Moves every `alloca` of `function` into `frame`.
pub fn move_private_memory<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    at: FrameParameters,
    frame: &mut Frame,
    interleave: bool,
) {
    let (builder, layout) = (Builder::new(module.context()), module.data_layout());
    let access = FrameAccess::new(&builder, function, at);
    let allocas: Vec<_> = function
        .instructions()
        .into_iter()
        .filter(|each| each.is(LLVMAlloca))
        .collect();
    for alloca in allocas {
        let count = alloca
            .operand(0)
            .as_unsigned()
            .expect("a private array has a constant size");
        let size = layout
            .size_of(alloca.allocated_type())
            .saturating_mul(count);
        let alignment = u64::from(alloca.alignment());
        let can_interleave = interleave && size <= LARGEST_INTERLEAVED;
        match can_interleave
            .then(|| granule_of(&layout, alloca))
            .flatten()
        {
            Some(granule) => {
                let offset = frame.reserve(size, granule);
                let array = Interleaved {
                    access,
                    layout: &layout,
                    offset,
                    granule,
                };
                array.expand_block_operations(alloca);
                array.rewrite_users(alloca, int32(&builder, 0));
            }
            None => {
                let offset = frame.reserve(size, alignment);
                builder.position_before(alloca);
                alloca.replace_all_uses_with(access.own(offset, size.next_multiple_of(alignment)));
            }
        }
        alloca.erase();
    }
}

/// Each use of `pointer`, or of an address derived from it, with the address that it uses.
fn final_uses(pointer: Value<'_>) -> Vec<(Value<'_>, Value<'_>)> {
    let mut found = Vec::new();
    for user in pointer.users() {
        if user.is_any(&[LLVMGetElementPtr, LLVMAddrSpaceCast]) {
            found.extend(final_uses(user));
        } else {
            found.push((user, pointer));
        }
    }
    found
}

/// The alignment that a `memset` or `memcpy` of constant length keeps to on `pointer`.
fn block_alignment<'c>(call: Value<'c>, pointer: Value<'c>) -> Option<u64> {
    if !matches!(
        intrinsic_name(call)?.as_str(),
        "llvm.memset" | "llvm.memcpy"
    ) {
        return None;
    }
    let side = usize::from(call.operand(0) != pointer);
    let alignment = call.parameter_alignment(side).unwrap_or(1);
    let length = call.operand(2).as_unsigned().filter(|&length| length > 0)?;
    Some(alignment.min(1 << length.trailing_zeros()))
}

/// The size at which lanes can alternate: that of the largest scalar accessed. There is none if
/// the address escapes, or an access might straddle two granules.
fn granule_of(layout: &DataLayout, alloca: Value<'_>) -> Option<u64> {
    let mut granule = None;
    for (user, pointer) in final_uses(alloca) {
        if user.is_call() {
            block_alignment(user, pointer)?;
            continue;
        }
        let is_access = user.is(LLVMLoad) || (user.is(LLVMStore) && user.operand(0) != pointer);
        if !is_access || user.is_atomic() {
            return None;
        }
        for leaf in leaves(layout, accessed_type(user)) {
            let size = layout.store_size_of(leaf.ty);
            let is_whole = size.is_power_of_two()
                && leaf
                    .ty
                    .bits()
                    .is_none_or(|bits| u64::from(bits) == size * 8);
            if !is_whole || u64::from(user.alignment()) < size || leaf.offset % size != 0 {
                return None;
            }
            granule = granule.max(Some(size));
        }
    }
    Some(granule.unwrap_or(4))
}

struct Interleaved<'b, 'c> {
    access: FrameAccess<'b, 'c>,
    layout: &'b DataLayout,
    offset: u64,
    granule: u64,
}

impl<'c> Interleaved<'_, 'c> {
    /// Turns each `memset` and `memcpy` of the array into a loop of plain accesses.
    fn expand_block_operations(&self, alloca: Value<'c>) {
        while let Some((call, _)) = final_uses(alloca)
            .into_iter()
            .find(|(user, _)| user.is_call())
        {
            let pointers = call
                .arguments()
                .into_iter()
                .filter(|each| each.ty().is_pointer());
            // The other side may be an array that is interleaved later, so its alignment counts too.
            let step = pointers
                .filter_map(|pointer| block_alignment(call, pointer))
                .fold(self.granule.min(8), u64::min);
            self.expand(call, step);
        }
    }

    fn expand(&self, call: Value<'c>, step: u64) {
        let builder = self.access.builder;
        let (rest, unit) = (call.block(), builder.context().int_type(step as u32 * 8));
        let before = split_before(builder, call);
        let body = rest.function().append_block();
        builder.branch(body);
        builder.position_at_end(body);
        let position = builder.phi(call.operand(2).ty());
        let source = call.operand(1);
        let value = if source.ty().is_pointer() {
            builder.load_aligned(unit, builder.offset(source, position), step as u32)
        } else {
            builder.mul(
                builder.int_cast(source, unit, false),
                unit.const_int(0x0101_0101_0101_0101),
            )
        };
        builder.store_aligned(
            value,
            builder.offset(call.operand(0), position),
            step as u32,
        );
        let next = builder.add(position, position.ty().const_int(step as i64));
        position.add_incoming(position.ty().zero(), before);
        position.add_incoming(next, body);
        builder.branch_if(
            builder.icmp(IntPredicate::LLVMIntULT, next, call.operand(2)),
            body,
            rest,
        );
        call.erase();
    }

    /// Rewrites the users of `pointer`, which is `position` bytes into the array.
    fn rewrite_users(&self, pointer: Value<'c>, position: Value<'c>) {
        let builder = self.access.builder;
        for user in pointer.users() {
            builder.position_before(user);
            if user.is(LLVMGetElementPtr) {
                let (constant, terms) = self.layout.address_terms(user);
                let mut sum = builder.add(position, int32(builder, constant));
                for (index, scale) in terms {
                    let index = builder.int_cast(index, position.ty(), true);
                    sum = builder.add(sum, builder.mul(index, int32(builder, scale)));
                }
                self.rewrite_users(user, sum);
            } else if user.is(LLVMAddrSpaceCast) {
                self.rewrite_users(user, position);
            } else {
                self.rewrite_access(user, position);
            }
            user.erase();
        }
    }

    fn rewrite_access(&self, access: Value<'c>, position: Value<'c>) {
        let builder = self.access.builder;
        let ty = accessed_type(access);
        let places = leaves(self.layout, ty).into_iter().map(|leaf| {
            let position = builder.add(position, int32(builder, leaf.offset as i64));
            let size = self.layout.store_size_of(leaf.ty);
            (
                leaf.ty,
                self.access
                    .interleaved(self.offset, self.granule, position, size),
            )
        });
        if access.is(LLVMLoad) {
            let mut scalars = places.map(|(ty, address)| self.access.load(ty, address));
            access.replace_all_uses_with(put_together(builder, ty, &mut scalars));
        } else {
            for (scalar, (_, address)) in take_apart(builder, access.operand(0))
                .into_iter()
                .zip(places)
            {
                self.access.store(scalar, address);
            }
        }
    }
}
