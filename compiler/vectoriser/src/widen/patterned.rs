//! Accesses whose lanes lie at uneven but constant distances.

use super::Emitter;
use super::memory::Access;
use crate::analysis::{Base, Pattern};
use gantry_llvm::{IntPredicate::*, Value};

/// A load takes all that lies between its lanes if that is no more than this many times what it needs.
const SPARSEST_LOAD: i64 = 2;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn patterned(
        &self,
        access: Access<'_, 'c>,
        pattern: &Pattern<'c>,
    ) -> Vec<Value<'c>> {
        let mut conditions = vec![self.all_active(access.mask)];
        let base = self.base_of(pattern, &mut conditions);
        // An inactive first lane may hold poison, which must not spoil the other conditions.
        let holds = self.all_of(conditions.into_iter().map(|each| self.builder.freeze(each)));
        let at_distances = || self.at_distances(access, base, &pattern.offsets);
        self.either(holds, at_distances, || self.scattered_compactly(access))
    }

    fn base_of(&self, pattern: &Pattern<'c>, conditions: &mut Vec<Value<'c>>) -> Value<'c> {
        let builder = &self.builder;
        let base = match &pattern.base {
            &Base::First(value) => {
                conditions.extend(self.guard(value));
                self.first(value)
            }
            Base::Applied(instruction, operands) => {
                let bases = operands.iter().map(|each| self.base_of(each, conditions));
                self.apply(*instruction, &bases.collect::<Vec<_>>(), false)
            }
        };
        if let Some(condition) = pattern.condition {
            let ty = base.ty();
            let upper_bits = -1 << (ty.bits().expect("an integer").min(64) - 2);
            let stray = builder.and(base, ty.const_int(upper_bits | (condition.alignment - 1)));
            conditions.push(builder.icmp(LLVMIntEQ, stray, ty.zero()));
            conditions.push(builder.icmp(LLVMIntUGE, base, ty.const_int(condition.least)));
        }
        base
    }

    fn at_distances(
        &self,
        access: Access<'_, 'c>,
        base: Value<'c>,
        offsets: &[i64],
    ) -> Vec<Value<'c>> {
        let (builder, size) = (&self.builder, access.element_size as i64);
        let address = |offset: i64| builder.const_offset(base, offset + access.offset);
        let lowest = offsets.iter().copied().min().unwrap_or(0);
        let position = |offset: &i64| (offset - lowest) / size;
        let length = offsets.iter().map(position).max().unwrap_or(0) + i64::from(access.count);
        let is_dense = length <= SPARSEST_LOAD * i64::from(self.lanes * access.count)
            && offsets.iter().all(|offset| (offset - lowest) % size == 0);
        if access.stored.is_some() || !is_dense {
            return self.at_addresses(access, offsets.iter().copied().map(address).collect());
        }
        let span = builder.load_aligned(access.element.vector(length as u32), address(lowest), 1);
        let element =
            |index: u32| self.pick(span, offsets.iter().map(|at| position(at) as u32 + index));
        (0..access.count).map(element).collect()
    }
}
