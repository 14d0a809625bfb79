//! Two `map` clauses for which gcc before 14 gives a region a pointer that leads nowhere.

use std::ops::RangeInclusive;

use crate::map_list::{Item, kind};

const WORD_BYTES: usize = size_of::<usize>();
/// How far into a struct a member is looked for.
const SEARCHED_BYTES: usize = 4096;
/// How far into an array of pointers a row is looked for.
const SEARCHED_ROWS: usize = 1 << 16;

/// For `map(rows[i][k:n])`, gcc passes the distance from `rows` to the section, as if one lay in the
/// other. So this looks for an integer that leads from a section back to a pointer to it.
pub(super) fn has_row_as_section(items: &[Item]) -> bool {
    let integers = items.iter().filter(|it| it.kind() == kind::INTEGER);
    let mut distances = integers.map(|it| it.address as isize);
    distances.any(|distance| {
        let mut sections = items.iter().filter(|it| it.is_data());
        sections.any(|it| is_row_of(it.address.wrapping_sub_signed(distance), it.address))
    })
}

fn is_row_of(array: usize, section: usize) -> bool {
    let distance = section.abs_diff(array);
    let starts: RangeInclusive<usize> = section.saturating_sub(distance) + 1..=section;
    let count = if array <= section {
        SEARCHED_ROWS.min(distance / WORD_BYTES)
    } else {
        SEARCHED_ROWS
    };
    let mut words = vec![0usize; count];
    gantry_os::read_memory(array, bytemuck::cast_slice_mut(&mut words));
    array.is_multiple_of(WORD_BYTES)
        && words
            .iter()
            .any(|it| starts.contains(it) && is_address(*it))
}

fn is_address(value: usize) -> bool {
    value >= 1 << 22 && gantry_os::read_memory(value, &mut [0]) == 1
}

/// For `map(s->values[0:n])` or `map(s.length, s.values[0:n])`, gcc gives the region `s`, but maps no
/// pointer `values` in it.
pub(super) fn lacks_member(items: &[Item], is_on_device: impl Fn(usize) -> bool) -> bool {
    let is_struct = |it: &&Item| {
        kind::STRUCTS.contains(&it.kind())
            || (it.kind() == kind::EMPTY_SECTION && !is_on_device(it.address))
    };
    let mut pointers = items.iter().filter(|it| it.kind() == kind::ATTACH);
    pointers.any(|pointer| {
        let mut structs = items.iter().filter(is_struct);
        structs.any(|it| pointer.address.wrapping_sub(it.address) < SEARCHED_BYTES)
            && !is_on_device(pointer.address)
    })
}
