//! Sets of active lanes.

use super::Emitter;
use gantry_llvm::{IntPredicate::*, Type, Value};

/// The active lanes: a vector of `i1`, unless all are known to be active. It is never poison,
/// whereas any other vector may be poison in its inactive lanes.
#[derive(Clone, Copy)]
pub struct Mask<'c>(Option<Value<'c>>);

impl<'c> Mask<'c> {
    pub const ALL: Self = Self(None);

    pub fn of(vector: Value<'c>) -> Self {
        Self(Some(vector))
    }

    pub fn is_all(self) -> bool {
        self.0.is_none()
    }
}

impl<'c> Emitter<'_, 'c> {
    pub(super) fn mask_type(&self) -> Type<'c> {
        self.module.context().int_type(1).vector(self.lanes)
    }

    pub(super) fn mask_vector(&self, mask: Mask<'c>) -> Value<'c> {
        mask.0.unwrap_or_else(|| self.mask_type().const_int(1))
    }

    /// The mask as an integer, with the first lane in the lowest bit.
    pub(super) fn mask_bits(&self, mask: Mask<'c>) -> Value<'c> {
        self.builder.bitcast(
            self.mask_vector(mask),
            self.module.context().int_type(self.lanes),
        )
    }

    pub(super) fn any_active(&self, mask: Mask<'c>) -> Value<'c> {
        let bits = self.mask_bits(mask);
        self.builder.icmp(LLVMIntNE, bits, bits.ty().zero())
    }

    pub(super) fn all_active(&self, mask: Mask<'c>) -> Value<'c> {
        let bits = self.mask_bits(mask);
        self.builder.icmp(LLVMIntEQ, bits, bits.ty().const_int(-1))
    }

    /// The lanes of `mask` in which `condition` holds.
    pub(super) fn restrict(&self, mask: Mask<'c>, condition: Value<'c>) -> Mask<'c> {
        Mask::of(self.blend(mask, condition, condition.ty().zero()))
    }

    pub(super) fn blend(
        &self,
        mask: Mask<'c>,
        active: Value<'c>,
        inactive: Value<'c>,
    ) -> Value<'c> {
        let Some(mut mask) = mask.0 else {
            return active;
        };
        let packed = active.ty().element_count() as u32 / self.lanes;
        if packed > 1 {
            mask = self.repeat_lanes(mask, packed);
        }
        self.builder.select(mask, active, inactive)
    }
}
