//! Three-dimensional regions of linear memory.

use std::ops::Range;

use gantry_core::{Operation, Place};
use opencl_sys::*;

use crate::error::{Result, error, require};

/// The bytes in a row, the rows in a slice, and the slices. Only the first may be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent(pub [usize; 3]);

impl Extent {
    pub fn new(region: [usize; 3]) -> Result<Self> {
        require!(
            !region.contains(&0),
            CL_INVALID_VALUE,
            "region {region:?} has a zero in it"
        );
        Ok(Self(region))
    }

    pub fn bytes(size: usize) -> Self {
        Self([size, 1, 1])
    }

    pub fn copy(self, source: Place, destination: Place) -> Operation {
        let [row_bytes, rows, slices] = self.0.map(|count| count as u64);
        let extent = gantry_core::Extent {
            row_bytes,
            rows,
            slices,
        };
        Operation::Copy {
            source,
            destination,
            extent,
        }
    }
}

/// Where an [`Extent`] lies in some memory. Its last byte's offset does not overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rectangle {
    pub offset: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub extent: Extent,
}

impl Rectangle {
    /// Rows and slices with nothing between them. The caller has checked that they fit.
    pub fn packed(offset: usize, extent: Extent) -> Self {
        let [row_bytes, rows, _] = extent.0;
        Self {
            offset,
            row_pitch: row_bytes,
            slice_pitch: row_bytes * rows,
            extent,
        }
    }

    /// From the arguments of a `*Rect` call, which start with `side`. A zero pitch means packed.
    pub fn from_arguments(
        side: &str,
        origin: [usize; 3],
        pitches: [usize; 2],
        extent: Extent,
    ) -> Result<Self> {
        let rectangle = Self::with_any_slice_pitch(side, origin, pitches, extent)?;
        let Self {
            row_pitch,
            slice_pitch,
            ..
        } = rectangle;
        require!(
            slice_pitch.is_multiple_of(row_pitch),
            CL_INVALID_VALUE,
            "{side}slice_pitch ({slice_pitch}) is not a multiple of {side}row_pitch ({row_pitch})"
        );
        Ok(rectangle)
    }

    /// As [`Self::from_arguments`], but slices need not start a whole number of rows apart.
    pub fn with_any_slice_pitch(
        side: &str,
        origin: [usize; 3],
        [row_pitch, slice_pitch]: [usize; 2],
        extent: Extent,
    ) -> Result<Self> {
        let [row_bytes, rows, slices] = extent.0;
        let overflow = || {
            error!(
                CL_INVALID_VALUE,
                "{side}origin {origin:?}, region {:?} and the pitches reach past the address space",
                extent.0
            )
        };
        let row_pitch = if row_pitch == 0 { row_bytes } else { row_pitch };
        require!(
            row_pitch >= row_bytes,
            CL_INVALID_VALUE,
            "{side}row_pitch ({row_pitch}) is less than the {row_bytes} bytes of a row"
        );
        let slice_bytes = row_pitch.checked_mul(rows).ok_or_else(overflow)?;
        let slice_pitch = if slice_pitch == 0 {
            slice_bytes
        } else {
            slice_pitch
        };
        require!(
            slice_pitch >= slice_bytes,
            CL_INVALID_VALUE,
            "{side}slice_pitch ({slice_pitch}) is less than the {slice_bytes} bytes of a slice"
        );
        let offset_of = |[x, y, z]: [usize; 3]| {
            x.checked_add(y.checked_mul(row_pitch)?)?
                .checked_add(z.checked_mul(slice_pitch)?)
        };
        let offset = offset_of(origin).ok_or_else(overflow)?;
        offset_of([row_bytes, rows - 1, slices - 1])
            .and_then(|length| offset.checked_add(length))
            .ok_or_else(overflow)?;
        Ok(Self {
            offset,
            row_pitch,
            slice_pitch,
            extent,
        })
    }

    /// From the first byte to the last, gaps included.
    pub fn span(&self) -> Range<usize> {
        let [row_bytes, rows, slices] = self.extent.0;
        let last_row = (rows - 1) * self.row_pitch + (slices - 1) * self.slice_pitch;
        self.offset..self.offset + last_row + row_bytes
    }

    /// Whether there is nothing between its rows.
    pub fn is_packed(&self) -> bool {
        self.span().len() == self.extent.0.iter().product()
    }

    /// `size` consecutive bytes, which the caller has checked.
    pub fn bytes(offset: usize, size: usize) -> Self {
        Self::packed(offset, Extent::bytes(size))
    }

    pub fn give_pitches(&self, place: Place) -> Place {
        place.with_pitches(self.row_pitch as u64, self.slice_pitch as u64)
    }

    pub fn shifted(self, distance: usize) -> Self {
        Self {
            offset: self.offset + distance,
            ..self
        }
    }

    /// The rows, in ascending order.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self {
            offset,
            row_pitch,
            slice_pitch,
            extent,
        } = *self;
        let [row_bytes, rows, slices] = extent.0;
        (0..slices)
            .flat_map(move |z| (0..rows).map(move |y| offset + z * slice_pitch + y * row_pitch))
            .map(move |start| start..start + row_bytes)
    }

    /// Whether two rectangles of the same memory share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        if !ranges_overlap(&self.span(), &other.span()) {
            return false;
        }
        let (mut ours, mut theirs) = (self.rows().peekable(), other.rows().peekable());
        while let (Some(our_row), Some(their_row)) = (ours.peek(), theirs.peek()) {
            if ranges_overlap(our_row, their_row) {
                return true;
            }
            if our_row.start < their_row.start {
                ours.next();
            } else {
                theirs.next();
            }
        }
        false
    }
}

pub(crate) fn ranges_overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rectangles() -> impl Strategy<Value = (Rectangle, BTreeSet<usize>)> {
        let triple = |range: Range<usize>| [range.clone(), range.clone(), range];
        (triple(0..3), triple(1..4), 0..5usize, 0..3usize).prop_map(|(origin, region, a, b)| {
            let row_pitch = region[0] + a;
            let slice_pitch = row_pitch * (region[1] + b);
            let mut bytes = BTreeSet::new();
            for z in origin[2]..origin[2] + region[2] {
                for y in origin[1]..origin[1] + region[1] {
                    let start = z * slice_pitch + y * row_pitch + origin[0];
                    bytes.extend(start..start + region[0]);
                }
            }
            let pitches = [row_pitch, slice_pitch];
            (
                Rectangle::from_arguments("", origin, pitches, Extent(region)).unwrap(),
                bytes,
            )
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn span_and_overlap_match_the_bytes((a, a_bytes) in rectangles(), (b, b_bytes) in rectangles()) {
            prop_assert_eq!(a.span(), *a_bytes.first().unwrap()..a_bytes.last().unwrap() + 1);
            prop_assert_eq!(a.overlaps(&b), !a_bytes.is_disjoint(&b_bytes));
        }
    }

    #[test]
    fn overflow_is_refused() {
        let huge = usize::MAX / 2;
        for (origin, region) in [
            ([0, huge, 0], [4, 1, 1]),
            ([0; 3], [4, huge, 1]),
            ([0; 3], [4, 1, huge]),
        ] {
            let error = Rectangle::from_arguments("", origin, [0, 0], Extent(region)).unwrap_err();
            assert!(error.sentence().contains("past the address space"));
        }
    }
}
