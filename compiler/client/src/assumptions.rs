//! What a specialisation takes for granted about a launch.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{ArgumentInfo, KernelInfo};

/// Facts about a launch. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumptions {
    /// The arguments whose [keys](ArgumentInfo::key) are known, in order.
    pub constants: Vec<KnownInteger>,
    /// Every global id, size and offset is below [`Self::SMALL_ID_LIMIT`].
    pub has_small_ids: bool,
    /// The address in every global or constant argument is a multiple of [`Self::ALIGNMENT`].
    pub has_aligned_pointers: bool,
    /// No argument reaches memory that the kernel may write through another.
    pub has_separate_buffers: bool,
    /// The dimensions along which a group has one work-item; for a kernel that cannot see its groups, the grid.
    pub flat_axes: [bool; 3],
    /// A power of two that divides the width of every group, or 0.
    pub row_multiple: u32,
    /// The grid has so few work-items that code without loops runs for less long than it compiles.
    pub has_few_items: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownInteger {
    /// The index of the argument.
    pub argument: usize,
    /// Its bits, extended with zeros.
    pub value: u64,
}

impl KnownInteger {
    /// The keys of the wanted arguments in an argument block.
    pub fn all_in(
        kernel: &KernelInfo,
        block: &[u8],
        is_wanted: impl Fn(&ArgumentInfo) -> bool,
    ) -> Vec<Self> {
        let arguments = kernel.arguments.iter().enumerate();
        let wanted = arguments.filter(|(_, info)| is_wanted(info));
        let known = wanted.filter_map(|(argument, info)| {
            let value = read(block, info.key()?)?;
            Some(Self { argument, value })
        });
        known.collect()
    }
}

fn read(block: &[u8], place: Range<usize>) -> Option<u64> {
    let (mut bytes, given) = ([0; 8], block.get(place)?);
    bytes.get_mut(..given.len())?.copy_from_slice(given);
    Some(u64::from_le_bytes(bytes))
}

impl Assumptions {
    /// The widest access of a GPU.
    pub const ALIGNMENT: u64 = 16;

    /// The ids below this fit an `int`.
    pub const SMALL_ID_LIMIT: u64 = 1 << 31;

    /// All that an argument block shows.
    pub fn of_block(kernel: &KernelInfo, block: &[u8]) -> Self {
        let is_aligned = |offset: u32| {
            let address = read(block, offset as usize..offset as usize + size_of::<u64>());
            address.is_some_and(|address| address.is_multiple_of(Self::ALIGNMENT))
        };
        Self {
            constants: KnownInteger::all_in(kernel, block, |_| true),
            has_aligned_pointers: kernel.pointer_offsets().all(is_aligned),
            ..Self::default()
        }
    }

    /// Whether all that this assumes is among `facts`.
    pub fn follow_from(&self, facts: &Self) -> bool {
        (self.constants.iter()).all(|constant| facts.constants.contains(constant))
            && (facts.has_small_ids || !self.has_small_ids)
            && (facts.has_aligned_pointers || !self.has_aligned_pointers)
            && (facts.has_separate_buffers || !self.has_separate_buffers)
            && (0..3).all(|axis| facts.flat_axes[axis] || !self.flat_axes[axis])
            && facts.row_multiple >= self.row_multiple
            && (facts.has_few_items || !self.has_few_items)
    }

    /// Drops what is not among `facts`.
    pub fn narrow_to(&mut self, facts: &Self) {
        (self.constants).retain(|constant| facts.constants.contains(constant));
        self.has_small_ids &= facts.has_small_ids;
        self.has_aligned_pointers &= facts.has_aligned_pointers;
        self.has_separate_buffers &= facts.has_separate_buffers;
        self.flat_axes = [0, 1, 2].map(|axis| self.flat_axes[axis] && facts.flat_axes[axis]);
        self.row_multiple = self.row_multiple.min(facts.row_multiple);
        self.has_few_items &= facts.has_few_items;
    }
}
