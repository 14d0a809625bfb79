//! The specialisations that are worth measuring for a launch, the most promising first.

use gantry_compiler::{Assumptions, KernelInfo, Specialisation};

use gantry_core::{DeviceInfo, DeviceKind, Grid};

/// Running items together leaves a GPU fewer threads. It needs this many for each lane to be busy.
const THREADS_PER_LANE: u64 = 16;
/// The threads of a GPU's group, where the kernel cannot see its groups.
const GROUP_THREADS: u32 = 128;

/// If `is_forced`, it also gives those that cannot be expected to gain.
pub(super) fn for_launch(
    device: &DeviceInfo,
    kernel: &KernelInfo,
    grid: &Grid,
    assumptions: &Assumptions,
    is_forced: bool,
) -> Vec<Specialisation> {
    let is_cpu = device.kind == DeviceKind::Cpu;
    let mut found = match (is_cpu, kernel.uses_groups) {
        (true, true) => for_groups_on_cpu(grid.group),
        (true, false) => Vec::from([4, 2, 1].map(|rows| together([1, rows, 1], 1, rows))),
        (false, true) => for_groups_on_gpu(grid.group, device.lanes),
        (false, false) => for_any_groups_on_gpu(grid.size, device.compute_units, device.lanes),
    };
    let items: u64 = grid.size.iter().product();
    let enough = u64::from(device.compute_units * device.lanes) * THREADS_PER_LANE;
    found.retain(|each| {
        let fills_device = each.items == 1 || items / u64::from(each.items) >= enough;
        each.group[each.axis].is_multiple_of(each.items)
            && each.divides(grid.size)
            && (fills_device || is_forced)
    });
    for each in &mut found {
        each.is_forced = is_forced;
        each.assumptions = assumptions.clone();
    }
    found
}

fn together(group: [u32; 3], axis: usize, items: u32) -> Specialisation {
    Specialisation {
        group,
        items,
        axis,
        swaps_axes: false,
        assumptions: Assumptions::default(),
        is_forced: false,
    }
}

fn swapped(specialisation: Specialisation) -> Specialisation {
    Specialisation {
        swaps_axes: true,
        ..specialisation
    }
}

/// Rows are what can be run together. Once a group is known to be a column, vectors run down it.
fn for_groups_on_cpu(group: [u32; 3]) -> Vec<Specialisation> {
    let fixed = together(group, 0, 1);
    match group {
        [1, _, _] | [_, 1, _] => vec![fixed],
        _ => vec![together(group, 1, 4), fixed],
    }
}

fn for_groups_on_gpu(group: [u32; 3], lanes: u32) -> Vec<Specialisation> {
    let (axis, size) = (usize::from(group[1] > 1), group.iter().product::<u32>());
    let keeps_a_warp = |items: &u32| *items == 1 || size / items >= lanes;
    let choices = [4, 8, 2, 1].into_iter().filter(keeps_a_warp);
    choices.map(|items| together(group, axis, items)).collect()
}

fn for_any_groups_on_gpu(size: [u64; 3], units: u32, lanes: u32) -> Vec<Specialisation> {
    let [width, height, depth] = size;
    // A small grid reaches more of the device in small groups.
    let is_small = width * height * depth < u64::from(units * GROUP_THREADS);
    let row = |items| {
        let ideal = if is_small { lanes } else { GROUP_THREADS };
        let threads = threads_along(width, items, ideal, lanes)?;
        Some(together([threads * items, 1, 1], 0, items))
    };
    // The threads across and down a tile, each with `items` below one another.
    let tile = |width, height, items| {
        let across = threads_along(width, 1, lanes, lanes)?;
        let down = threads_along(height, items, GROUP_THREADS / lanes, 1)?;
        Some((across, down * items))
    };
    let rows = |items| tile(width, height, items).map(|(x, y)| together([x, y, 1], 1, items));
    // The compiler refuses this at once, unless neighbours along y use neighbouring memory.
    let columns =
        |items| tile(height, width, items).map(|(y, x)| swapped(together([x, y, 1], 0, items)));
    let found = match height {
        1 => vec![row(4), row(1)],
        _ => vec![
            columns(4).or(columns(1)),
            rows(8),
            rows(4).or(rows(2)),
            row(4),
            rows(1),
        ],
    };
    found.into_iter().flatten().collect()
}

/// A number of threads near `ideal` that, with `items` each, divides `extent`. Whole warps are best.
fn threads_along(extent: u64, items: u32, ideal: u32, lanes: u32) -> Option<u32> {
    let least = if lanes == 1 { 1 } else { ideal / 2 };
    let divides = |threads: &u32| extent.is_multiple_of((threads * items).into());
    let idle_share = |threads: u32| threads.next_multiple_of(lanes) * 100 / threads;
    (least..=2 * ideal)
        .filter(divides)
        .min_by_key(|&threads| (idle_share(threads), threads.abs_diff(ideal)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn round_decimal_sizes_find_groups() {
        let groups = |size| {
            Vec::from_iter(
                for_any_groups_on_gpu(size, 132, 32)
                    .iter()
                    .map(|it| it.group),
            )
        };
        assert_eq!(groups([1 << 20, 1, 1]), [[512, 1, 1], [128, 1, 1]]);
        assert_eq!(groups([1_000_000, 1, 1]), [[500, 1, 1], [160, 1, 1]]);
        assert_eq!(
            groups([1920, 1080, 1])[1..],
            [[32, 24, 1], [32, 12, 1], [384, 1, 1], [32, 4, 1]]
        );
        assert_eq!(groups([4096, 1, 1]), [[128, 1, 1], [32, 1, 1]]);
        assert!(groups([1_000_003, 1, 1]).is_empty());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn chosen_groups_divide_the_grid_and_fit_a_gpu(width in 1..5000u64, height in 1..300u64) {
            for each in for_any_groups_on_gpu([width, height, 3], 132, 32) {
                prop_assert!(each.divides([width, height, 3]));
                prop_assert!(each.group.iter().all(|extent| *extent <= 1024));
                prop_assert!(each.launched_group().iter().product::<u32>() <= 512);
            }
        }
    }
}
