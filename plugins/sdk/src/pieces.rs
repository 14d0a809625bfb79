//! Cuts a grid into launches, for hardware that has no partial groups or limits their number.

use gantry_abi::GantryGrid;

/// Groups of one size along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Span {
    pub first_group: u64,
    pub groups: u32,
    pub group_size: u32,
}

/// Launches that cover the grid exactly, each with at most `most_groups` along each dimension.
pub fn pieces(grid: &GantryGrid, most_groups: [u32; 3]) -> impl Iterator<Item = [Span; 3]> {
    let along = move |axis: usize| spans(grid, axis, most_groups[axis].into());
    along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])))
}

/// The grid as one launch, if it can be. That is the usual case, and far quicker to find.
pub fn single_piece(grid: &GantryGrid, most_groups: [u32; 3]) -> Option<[Span; 3]> {
    let whole = |axis: usize| {
        let (groups, group_size) = (grid.group_count[axis], grid.local_size[axis]);
        let fits = groups <= most_groups[axis].into()
            && groups * u64::from(group_size) == grid.global_size[axis];
        fits.then_some(Span {
            first_group: 0,
            groups: groups as u32,
            group_size,
        })
    };
    Some([whole(0)?, whole(1)?, whole(2)?])
}

/// The full groups in runs of at most `most`, then the partial one if there is one.
fn spans(grid: &GantryGrid, axis: usize, most: u64) -> impl Iterator<Item = Span> + use<> {
    let (size, group_size) = (grid.global_size[axis], grid.local_size[axis]);
    let (full, rest) = (size / u64::from(group_size), size % u64::from(group_size));
    let runs = (0..full)
        .step_by(most as usize)
        .map(move |first_group| Span {
            first_group,
            groups: (full - first_group).min(most) as u32,
            group_size,
        });
    runs.chain((rest > 0).then_some(Span {
        first_group: full,
        groups: 1,
        group_size: rest as u32,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_piece_is_found_exactly_where_one_covers_the_grid() {
        for size in 1..20_u64 {
            let grid = GantryGrid {
                global_size: [6, size, 1],
                group_count: [2, size.div_ceil(4), 1],
                local_size: [3, 4, 1],
                ..GantryGrid::default()
            };
            let all: Vec<_> = pieces(&grid, [3; 3]).collect();
            let expected = [4, 8, 12].contains(&size).then_some(all[0]);
            assert_eq!(single_piece(&grid, [3; 3]), expected);
        }
    }

    #[test]
    fn a_long_dimension_with_a_partial_group_is_covered_exactly() {
        let grid = GantryGrid {
            global_size: [1, 4 * 70_000 + 3, 1],
            local_size: [1, 4, 1],
            ..GantryGrid::default()
        };
        let found =
            spans(&grid, 1, 65535).map(|span| (span.first_group, span.groups, span.group_size));
        let expected = [(0, 65535, 4), (65535, 4465, 4), (70_000, 1, 3)];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
