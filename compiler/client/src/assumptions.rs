//! What a specialisation takes for granted about a launch's arguments.

use serde::{Deserialize, Serialize};

use crate::KernelInfo;

/// Facts about a launch's arguments. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assumptions {
    /// The integer arguments whose values are known, in order.
    pub constants: Vec<KnownInteger>,
    /// The address in every global or constant argument is a multiple of [`Self::ALIGNMENT`].
    pub has_aligned_pointers: bool,
    /// No argument reaches memory that the kernel may write through another.
    pub has_separate_buffers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownInteger {
    /// The index of the argument.
    pub argument: usize,
    /// Its bits, extended with zeros.
    pub value: u64,
}

impl Assumptions {
    /// The widest access of a GPU.
    pub const ALIGNMENT: u64 = 16;

    /// All that an argument block shows.
    pub fn of_block(kernel: &KernelInfo, block: &[u8]) -> Self {
        let read = |offset: u32, size: u32| {
            let mut bytes = [0; 8];
            let given = block.get(offset as usize..)?.get(..size as usize)?;
            bytes.get_mut(..given.len())?.copy_from_slice(given);
            Some(u64::from_le_bytes(bytes))
        };
        let arguments = kernel.arguments.iter().enumerate();
        let integers = arguments.filter(|(_, info)| info.is_integer);
        let constants = integers.filter_map(|(argument, info)| {
            let value = read(info.offset, info.size)?;
            Some(KnownInteger { argument, value })
        });
        let is_aligned =
            |offset| read(offset, 8).is_some_and(|address| address.is_multiple_of(Self::ALIGNMENT));
        Self {
            constants: constants.collect(),
            has_aligned_pointers: kernel.pointer_offsets().all(is_aligned),
            has_separate_buffers: false,
        }
    }

    /// Whether all that this assumes is among `facts`.
    pub fn follow_from(&self, facts: &Self) -> bool {
        (self.constants.iter()).all(|constant| facts.constants.contains(constant))
            && (facts.has_aligned_pointers || !self.has_aligned_pointers)
            && (facts.has_separate_buffers || !self.has_separate_buffers)
    }

    /// Drops what is not among `facts`.
    pub fn narrow_to(&mut self, facts: &Self) {
        (self.constants).retain(|constant| facts.constants.contains(constant));
        self.has_aligned_pointers &= facts.has_aligned_pointers;
        self.has_separate_buffers &= facts.has_separate_buffers;
    }
}
