//! Sections of a `target update` that are not contiguous.
//!
//! Clang 18 to 23 pass an array of [`Dimension`]s, outermost first, and then one for the element.
//! Before 23, that description lacks some facts, so this reads it only where one section alone fits it. The
//! item's source text, which a program has with `-g`, settles most of the rest. The manual lists
//! the sections that clang describes as other valid ones.

use gantry_core::Result;

use super::items::{Item, flag};
use super::notation::{self, Subscript};
use crate::abi::{Dimension, slice};
use crate::failure::refusal;

/// With the element's.
const MAX_DIMENSIONS: usize = 16;
const MAX_ARRAY_BYTES: u64 = 1 << 47;
const DAMAGED: &str = "clang's description of this strided section is damaged; update it in a \
    directive of its own, and through a pointer if it is a member of a struct";

fn written_subscripts(item: &Item) -> Vec<Subscript> {
    (item.source_text()).map_or_else(Vec::new, |text| notation::subscripts(&text))
}

/// Refuses an item whose source text shows that clang has described another section.
pub(super) fn check_description(item: &Item) -> Result<()> {
    let subscripts = written_subscripts(item);
    if !item.has(flag::STRIDED) {
        let has_gaps = |it: &Subscript| matches!(*it, Subscript::Section { length, step } if step != Some(1) && length != Some(1));
        if subscripts.iter().any(has_gaps) {
            return Err(refusal(
                "clang has left out its stride; update the whole range, or each part in a loop",
            ));
        }
        return Ok(());
    }
    let mut leading = (subscripts.iter()).take_while(|it| matches!(it, Subscript::Index(_)));
    // A member's place is known from its struct's item.
    if !item.is_member() && leading.any(|it| *it != Subscript::Index(Some(0))) {
        return Err(refusal(
            "clang leaves out the subscripts before a strided section; write a[i:1] for a[i], or \
             name the section through a pointer to a[i]",
        ));
    }
    Ok(())
}

/// The contiguous pieces of a strided section. `is_exact` says that it is described in bytes.
///
/// # Safety
///
/// `item` is what clang passed, with [`flag::STRIDED`].
pub(super) unsafe fn pieces(
    item: &Item,
    parent: Option<&Item>,
    is_exact: bool,
) -> Result<Vec<Item>> {
    if item.size == 0 && parent.is_none() {
        return Ok(Vec::new());
    }
    let steps = written_steps(item);
    // SAFETY: the caller's promise.
    let (dimensions, element_bytes) = unsafe {
        if is_exact {
            read_exact_dimensions(item)
        } else {
            read_dimensions(item, steps.len())
        }
    }?;
    if dimensions.iter().any(|it| it.count == 0) {
        return Ok(Vec::new());
    }
    let first = match parent {
        None if is_exact => item.base + dimensions.iter().map(|it| it.offset).sum::<u64>(),
        None => item.base + first_offset(&dimensions, element_bytes, &steps)?,
        // A member's base is that of its struct, and not of its array. The struct's own item tells
        // where the section starts, but only if it stands for that first element alone.
        Some(parent) if parent.size == element_bytes => parent.begin,
        Some(_) => {
            return Err(refusal(
                "clang does not say where a strided section lies among other members of its \
                 struct; update it in a directive of its own",
            ));
        }
    };

    let (mut outer, mut size) = (&dimensions[..], element_bytes);
    while let [rest @ .., inner] = outer
        && inner.stride == size
    {
        (outer, size) = (rest, size * inner.count);
    }
    let mut starts = vec![first];
    for dimension in outer {
        let rows = |start: u64| (0..dimension.count).map(move |row| start + row * dimension.stride);
        starts = starts.into_iter().flat_map(rows).collect();
    }
    let flags = item.flags & !flag::STRIDED;
    let piece = |begin| Item {
        begin,
        size,
        flags,
        ..*item
    };
    Ok(starts.into_iter().map(piece).collect())
}

/// The step of each dimension that clang describes, where it is a literal. Empty without `-g`.
fn written_steps(item: &Item) -> Vec<Option<u64>> {
    let subscripts = written_subscripts(item).into_iter();
    let described = subscripts.skip_while(|it| matches!(it, Subscript::Index(_)));
    let step = |subscript| match subscript {
        Subscript::Index(_) => Some(1),
        Subscript::Section { step, .. } => step.filter(|step| *step > 0),
    };
    described.map(step).collect()
}

/// The section's dimensions, and the size of an element, which is the count of a last one.
///
/// # Safety
///
/// As for [`pieces`].
unsafe fn read_exact_dimensions(item: &Item) -> Result<(Vec<Dimension>, u64)> {
    let count = if item.size <= MAX_DIMENSIONS as u64 {
        item.size
    } else {
        0
    };
    // SAFETY: the caller's promise; the item's size is the length of the array.
    match unsafe { slice(item.begin as *const Dimension, count) } {
        [outer @ .., element] if element.stride == 1 => Ok((outer.to_vec(), element.count)),
        _ => Err(refusal(DAMAGED)),
    }
}

/// The section's dimensions, and the size of an element. `rank` is zero if it is not known.
///
/// The item's size should be the length of the array. Where the last length is not a constant,
/// clang passes that many elements' bytes instead. So each place where the array may end is tried.
///
/// # Safety
///
/// As for [`pieces`]. This may read a little past the array, in the frame of clang's caller.
unsafe fn read_dimensions(item: &Item, rank: usize) -> Result<(Vec<Dimension>, u64)> {
    let (mut read, mut ranks) = (Vec::<Dimension>::new(), Vec::new());
    let limit = if rank > 0 { rank + 1 } else { MAX_DIMENSIONS };
    // Clang 19 passes no description for a member of a struct, and a size of zero.
    while read.len() < limit && item.size > 0 {
        // SAFETY: the caller's promise.
        let next = unsafe {
            (item.begin as *const Dimension)
                .add(read.len())
                .read_unaligned()
        };
        let reach = (next.offset.saturating_add(next.count)).saturating_mul(next.stride);
        if next.stride == 0 || next.stride.max(reach) > MAX_ARRAY_BYTES {
            break;
        }
        if let Some(last) = read.last()
            && (next.offset, next.count) == (0, 1)
            && read.iter().all(|it| it.stride % next.stride == 0)
            && [read.len() as u64 + 1, last.count * next.stride].contains(&item.size)
            && (rank == 0 || rank == read.len())
        {
            ranks.push(read.len());
        }
        read.push(next);
    }
    match ranks[..] {
        [rank] => Ok((read[..rank].to_vec(), read[rank].stride)),
        [] => Err(refusal(DAMAGED)),
        _ => Err(refusal(
            "clang's description of this strided section is ambiguous: it does not give the \
             number of dimensions. Build with -g, which adds the source text",
        )),
    }
}

/// Bytes from the array's start to the section's first element.
///
/// An offset counts rows, but clang passes only the step times a row's size. That size is known if
/// the step is, or if no step above one leaves a row large enough for the dimensions within it.
fn first_offset(
    dimensions: &[Dimension],
    element_bytes: u64,
    steps: &[Option<u64>],
) -> Result<u64> {
    let mut offset = 0;
    // A row of the current dimension is a multiple of `unit`, and has at least `least` bytes.
    let (mut unit, mut least) = (element_bytes, element_bytes);
    for (depth, dimension) in dimensions.iter().enumerate().rev() {
        let row = match steps.get(depth).copied().flatten() {
            _ if depth + 1 == dimensions.len() => Some(element_bytes),
            Some(step) => Some(dimension.stride / step),
            None if has_factor_up_to(dimension.stride / unit, dimension.stride / least) => None,
            None => Some(dimension.stride),
        };
        match row {
            Some(row) => (unit, least) = (row.max(1), row.max(1)),
            None if dimension.offset == 0 => {}
            None => {
                return Err(refusal(
                    "clang's description of this strided section is ambiguous: an outer dimension \
                     has an offset, and its stride is not given apart from the size of a row. \
                     Build with -g and write that stride as a number, or name the section through \
                     a pointer to its first row",
                ));
            }
        }
        offset += dimension.offset * least;
        least += dimension.offset * least + (dimension.count - 1) * dimension.stride;
    }
    Ok(offset)
}

/// Whether some number from 2 to `limit` divides `number`.
fn has_factor_up_to(number: u64, limit: u64) -> bool {
    (2..=limit).contains(&number)
        || (2..=limit.min(number.isqrt())).any(|it| number.is_multiple_of(it))
}
