//! Which of a GPU's slices, subslices and execution units are enabled, and what follows from that.

use crate::product::{Design, Generation};

/// In each subslice, and so for one group.
pub(crate) const LOCAL_MEMORY_BYTES: u64 = 64 << 10;
const MAX_GROUP_SIZE: u32 = 256;
/// The compiler may choose this SIMD width for any kernel.
const FEWEST_LANES: u32 = 8;

pub(crate) struct Topology {
    /// The execution units of each subslice that has any. It is never empty.
    subslices: Vec<u32>,
    /// Counting any that are disabled below the last one.
    pub(crate) slices: u32,
    design: Design,
}

impl Topology {
    /// Reads a `drm_i915_query_topology_info`: eight 16-bit fields, and then bit masks.
    pub(crate) fn read(answer: &[u8], design: Design) -> Option<Self> {
        let (header, masks) = answer.split_first_chunk::<16>()?;
        let fields: [usize; 8] = std::array::from_fn(|index| {
            u16::from_ne_bytes([header[2 * index], header[2 * index + 1]]).into()
        });
        let [_, slices, per_slice, _, _, _, units_offset, units_stride] = fields;
        let (mut subslices, mut last_slice) = (Vec::new(), None);
        for index in 0..slices * per_slice {
            let mask = masks.get(units_offset + index * units_stride..)?;
            let bytes = mask.get(..units_stride)?.iter();
            let units: u32 = bytes.map(|byte| byte.count_ones()).sum();
            if units > 0 {
                subslices.push(units);
                last_slice = Some(index / per_slice);
            }
        }
        Some(Self {
            subslices,
            slices: last_slice? as u32 + 1,
            design,
        })
    }

    pub(crate) fn execution_units(&self) -> u32 {
        self.subslices.iter().sum()
    }

    pub(crate) fn subslices_per_slice(&self) -> u32 {
        (self.subslices.len() as u32).div_ceil(self.slices)
    }

    /// In the largest.
    pub(crate) fn units_per_subslice(&self) -> u32 {
        self.subslices.iter().copied().fold(0, u32::max)
    }

    /// A group runs in one subslice, which may be the smallest.
    pub(crate) fn max_group_size(&self) -> u32 {
        let units = self.subslices.iter().copied().fold(u32::MAX, u32::min);
        let items = units * self.design.threads_per_unit * FEWEST_LANES;
        MAX_GROUP_SIZE.min(1 << items.ilog2())
    }

    /// About how many groups run at once.
    pub(crate) fn wave_groups(&self, group_threads: u32, group_local_bytes: u64) -> u64 {
        let by_memory = LOCAL_MEMORY_BYTES / group_local_bytes.max(1);
        let in_subslice = |&units: &u32| {
            let by_threads = units * self.design.threads_per_unit / group_threads;
            by_memory.min(by_threads.into()).max(1)
        };
        self.subslices.iter().map(in_subslice).sum()
    }

    /// What the front end is told. From Gen11 on it counts eight for a unit that has seven.
    pub(crate) fn front_end_threads(&self) -> u32 {
        let extra = u32::from(self.design.generation >= Generation::Eleven);
        self.execution_units() * (self.design.threads_per_unit + extra)
    }

    /// A thread's share of scratch and private memory follows from its place on the chip, so places
    /// that are disabled count too.
    pub(crate) fn thread_slots(&self) -> u64 {
        const SLOTS_PER_UNIT: u32 = 8;
        let units = match self.design.generation {
            Generation::Nine => self.slices * 4 * 8,
            Generation::Eleven => 8 * 8,
            Generation::Twelve => 6 * 16,
        };
        (units.max(self.execution_units()) * SLOTS_PER_UNIT).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::product::Product;

    /// Skylake has room for three slices of four subslices.
    fn skylake(unit_masks: [u8; 12]) -> Option<Topology> {
        let header = [0, 3, 4, 8, 1, 1, 4, 1].map(u16::to_ne_bytes);
        let answer = [header.as_flattened(), &[0; 4], &unit_masks].concat();
        Topology::read(&answer, Product::of(0x1912).design.unwrap())
    }

    #[test]
    fn disabled_parts_take_slots_but_run_nothing() {
        let topology = skylake([0, 0, 0, 0, 0xff, 0, 0xfe, 0x0f, 0, 0, 0, 0]).unwrap();
        assert_eq!(topology.execution_units(), 19);
        assert_eq!(topology.thread_slots(), 2 * 4 * 8 * 8);
        assert_eq!(topology.max_group_size(), 128);
        assert_eq!(topology.wave_groups(8, 0), 7 + 6 + 3);
        assert_eq!(topology.wave_groups(1, 32 << 10), 6);
        assert!(skylake([0; 12]).is_none());
    }
}
