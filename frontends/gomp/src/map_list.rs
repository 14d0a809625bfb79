//! The items of a construct's `map` clauses, as gcc passes them to libgomp.

#![allow(
    dead_code,
    reason = "the preloaded library has this module too, and uses other parts"
)]

use std::ops::Range;

/// gcc's `GOMP_MAP_*`.
pub(crate) mod kind {
    pub(crate) const ALLOC: u8 = 0x00;
    pub(crate) const FROM: u8 = 0x02;
    pub(crate) const POINTER: u8 = 0x04;
    pub(crate) const TO_PSET: u8 = 0x05;
    pub(crate) const DELETE: u8 = 0x07;
    pub(crate) const FORCE_DEVICEPTR: u8 = 0x08;
    pub(crate) const FIRSTPRIVATE: u8 = 0x0c;
    pub(crate) const INTEGER: u8 = 0x0d;
    pub(crate) const USE_DEVICE_PTR: u8 = 0x0e;
    pub(crate) const EMPTY_SECTION: u8 = 0x0f;
    pub(crate) const RELEASE: u8 = 0x17;
    pub(crate) const STRUCTS: [u8; 2] = [0x1c, 0x1f];
    pub(crate) const ALWAYS_POINTER: u8 = 0x1d;
    pub(crate) const POINTER_TO_EMPTY_SECTION: u8 = 0x1e;
    pub(crate) const ATTACH: u8 = 0x50;
    pub(crate) const IMPLICIT_TO: u8 = 0x61;
    pub(crate) const FORCE_FROM: u8 = 0x82;
}

#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub(crate) address: usize,
    /// For a pointer this is a bias, and for a struct the number of members that follow.
    pub(crate) size: usize,
    /// The high byte is the logarithm of the alignment.
    pub(crate) kind_and_alignment: u16,
}

impl Item {
    pub(crate) fn kind(self) -> u8 {
        self.kind_and_alignment as u8
    }

    pub(crate) fn alignment(self) -> usize {
        1 << (self.kind_and_alignment >> 8)
    }

    pub(crate) fn aligned_to(self, bytes: usize) -> Self {
        let kind_and_alignment = u16::from(self.kind()) | (bytes.ilog2() as u16) << 8;
        Self {
            kind_and_alignment,
            ..self
        }
    }

    pub(crate) fn is_pointer(self) -> bool {
        use kind::{ALWAYS_POINTER, POINTER, POINTER_TO_EMPTY_SECTION};
        [POINTER, ALWAYS_POINTER, POINTER_TO_EMPTY_SECTION].contains(&self.kind())
    }

    /// Whether it is `alloc`, `to`, `from` or `tofrom`: plain, `always`, implicit or forced.
    pub(crate) fn is_data(self) -> bool {
        [0x00, 0x10, 0x60, 0x70, 0x80].contains(&(self.kind() & !0x03))
    }

    pub(crate) fn is_copied_in(self) -> bool {
        self.is_data() && self.kind() & 0x01 != 0
    }

    pub(crate) fn is_copied_out(self) -> bool {
        (self.is_data() && self.kind() & 0x02 != 0) || [0x96, 0x97].contains(&self.kind())
    }

    pub(crate) fn is_always(self) -> bool {
        [0x10, 0x70, 0x94].contains(&(self.kind() & !0x03))
    }

    /// Whether it has OpenACC's `present` or `no_create`, or OpenMP's `present`.
    pub(crate) fn needs_presence(self) -> bool {
        [0x06, 0x0b, 0x95, 0x96, 0x97].contains(&self.kind())
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        // An absent optional argument comes with any size.
        let size = if self.address == 0 {
            0
        } else if self.is_pointer() {
            size_of::<usize>()
        } else {
            self.size
        };
        self.address..self.address.saturating_add(size)
    }
}

/// # Safety
///
/// `map` holds a construct's count, and its arrays of addresses, sizes and kinds, which outlive the
/// iterator.
pub(crate) unsafe fn items(map: [usize; 4]) -> impl Iterator<Item = Item> {
    let [count, addresses, sizes, kinds] = map;
    // SAFETY: the caller's promise.
    (0..count).map(move |index| unsafe {
        Item {
            address: *(addresses as *const usize).add(index),
            size: *(sizes as *const usize).add(index),
            kind_and_alignment: *(kinds as *const u16).add(index),
        }
    })
}

/// Calls `construct` with the items in the form that [`items`] reads.
pub(crate) fn with_arrays(items: &[Item], construct: impl FnOnce([usize; 4])) {
    let mut addresses: Vec<_> = items.iter().map(|it| it.address).collect();
    let sizes: Vec<_> = items.iter().map(|it| it.size).collect();
    let kinds: Vec<_> = items.iter().map(|it| it.kind_and_alignment).collect();
    construct([
        items.len(),
        addresses.as_mut_ptr() as usize,
        sizes.as_ptr() as usize,
        kinds.as_ptr() as usize,
    ]);
}
