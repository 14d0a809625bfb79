//! The specialisations that are worth measuring for a launch, the most promising first.

use gantry_compiler::{
    ArgumentKind, Assumptions, Effort, Grouping, KernelInfo, Lanes, Specialisation,
};
use gantry_core::{DeviceInfo, DeviceKind, Grid};

use super::Version;
use crate::baseline::Baseline;

/// Running items together leaves a GPU fewer threads. It needs this many for each lane to be busy.
const THREADS_PER_LANE: u64 = 16;
/// The threads of a GPU's group, where the kernel cannot see its groups.
const GROUP_THREADS: u32 = 128;

/// A change to a CPU's best version so far.
#[derive(Clone, Copy)]
enum Attempt {
    /// The compiler does its best with the baseline.
    FullEffort,
    /// One lane runs this many tasks side by side, so that each fills the others' waits.
    Tasks(u32),
    /// Each value fills this many registers.
    Registers(u32),
    OneLane,
}

const ATTEMPTS: [Attempt; 7] = [
    Attempt::FullEffort,
    Attempt::Tasks(4),
    Attempt::Tasks(2),
    Attempt::Registers(2),
    Attempt::Registers(4),
    Attempt::Registers(1),
    Attempt::OneLane,
];
pub(super) const FURTHER_ATTEMPTS: usize = ATTEMPTS.len();

/// A hot kernel, and one of its launches.
pub(super) struct Situation<'a> {
    pub(super) device: &'a DeviceInfo,
    pub(super) kernel: &'a KernelInfo,
    pub(super) grid: &'a Grid,
    pub(super) baseline: &'a Baseline,
}

impl Situation<'_> {
    /// Lists of alternatives, of which the first that the compiler accepts is enough. If `is_forced`,
    /// they include those that cannot be expected to gain.
    pub(super) fn promising(
        &self,
        assumptions: &Assumptions,
        is_forced: bool,
    ) -> Vec<Vec<Specialisation>> {
        let version = |grouping| Specialisation {
            effort: if is_forced {
                Effort::Full
            } else {
                Effort::IfPromising
            },
            ..self.version(grouping, assumptions)
        };
        let mut groupings = self.groupings();
        groupings.retain(|each| self.fits(each, is_forced));
        let regrouped = Vec::from_iter(groupings.into_iter().map(|it| version(Some(it))));
        if self.device.kind != DeviceKind::Cpu {
            return regrouped.into_iter().map(|only| vec![only]).collect();
        }
        // Each build takes a core from a CPU's kernel, so there are at most two.
        let mut lists = Vec::new();
        if let Some(lanes) = self.promising_lanes().filter(|_| !is_forced) {
            let plain = self.version(self.own_grouping(), assumptions);
            let alternatives = regrouped.iter().cloned().chain([plain]);
            let vectors = alternatives.map(|each| with_lanes(each, lanes));
            // Where the kernel's own vector types fill the registers, the compiler refuses those.
            lists.push(vectors.chain(self.tasks(2, assumptions)).collect());
        }
        lists.push([regrouped, vec![version(self.own_grouping())]].concat());
        lists
    }

    /// Whether the launch has few work-items, or groups of one.
    fn runs_tasks(&self) -> bool {
        self.baseline.specialisation.vectors.lanes == Lanes::AtMost(1)
    }

    /// A version with one lane that runs `count` tasks at once, if every core would still have work.
    fn tasks(&self, count: u32, assumptions: &Assumptions) -> Option<Specialisation> {
        let grouping = together([1; 3], 0, count);
        let items: u64 = self.grid.size.iter().product();
        let is_possible = self.runs_tasks()
            && self.can_join_groups()
            && !self.kernel.needs_lockstep
            && grouping.divides(self.grid.size)
            && items >= u64::from(count * self.device.compute_units);
        is_possible.then(|| with_lanes(self.version(Some(grouping), assumptions), 1))
    }

    /// Groups of one work-item can share a thread, unless the launch gives those local memory.
    fn can_join_groups(&self) -> bool {
        !self.kernel.uses_groups
            || (self.grid.group == [1; 3] && !self.kernel.has_argument(ArgumentKind::Local))
    }

    fn promising_lanes(&self) -> Option<u32> {
        // Tasks are often alike, so vectors may gain even if there are few for each core.
        if self.runs_tasks() && self.longest_row() >= Lanes::FEWEST.into() {
            return Some(Lanes::for_row(self.longest_row()).min(self.device.lanes));
        }
        self.baseline.promising_lanes
    }

    /// A CPU's next candidate that no rule of thumb speaks for, and the number of its attempt.
    pub(super) fn further(
        &self,
        best: Option<&Version>,
        assumptions: &Assumptions,
        first_attempt: usize,
    ) -> Option<(usize, Specialisation)> {
        (first_attempt..FURTHER_ATTEMPTS)
            .find_map(|number| Some((number, self.attempt(best, assumptions, ATTEMPTS[number])?)))
    }

    /// An attempt changes the `best` version so far.
    fn attempt(
        &self,
        best: Option<&Version>,
        assumptions: &Assumptions,
        attempt: Attempt,
    ) -> Option<Specialisation> {
        let current = best
            .map_or(&self.baseline.kernel, |best| &best.kernel)
            .limits()
            .group_multiple;
        let best = best.map(|best| &best.specialisation);
        let plain = self.version(self.own_grouping(), assumptions);
        let lanes = match attempt {
            Attempt::FullEffort => return best.is_none().then_some(plain),
            Attempt::Tasks(count) => {
                let tasks = self.tasks(count, assumptions);
                return tasks.filter(|tasks| current == 1 && Some(tasks) != best);
            }
            Attempt::Registers(count) => count * self.device.lanes,
            Attempt::OneLane => 1,
        };
        // Vectors had their trial before tasks were joined.
        let joins_tasks = best
            .and_then(|it| it.grouping)
            .is_some_and(|it| it.joins_tasks());
        let is_possible = lanes <= Lanes::for_row(self.longest_row())
            && lanes != current
            && !joins_tasks
            && !self.kernel.needs_lockstep;
        let start = Specialisation {
            effort: Effort::Full,
            ..best.cloned().unwrap_or(plain)
        };
        is_possible.then(|| with_lanes(start, lanes))
    }

    fn version(&self, grouping: Option<Grouping>, assumptions: &Assumptions) -> Specialisation {
        Specialisation {
            grouping,
            assumptions: assumptions.clone(),
            vectors: self.baseline.specialisation.vectors,
            effort: Effort::Full,
        }
    }

    /// The most work-items that a CPU's vector could hold.
    fn longest_row(&self) -> u64 {
        let [width, height, _] = self.grid.group.map(u64::from);
        if !self.can_join_groups() {
            return if width > 1 { width } else { height };
        }
        // Each core needs a vector of its own.
        (self.grid.size[0].max(self.grid.size[1]) / u64::from(self.device.compute_units)).max(1)
    }

    /// The launch's group size, if that matters to the kernel and can be fixed.
    fn own_grouping(&self) -> Option<Grouping> {
        let own = Grouping::fixed(self.grid.group);
        (self.kernel.uses_groups && own.divides(self.grid.size)).then_some(own)
    }

    fn groupings(&self) -> Vec<Grouping> {
        let (device, grid) = (self.device, self.grid);
        match (device.kind == DeviceKind::Cpu, self.kernel.uses_groups) {
            _ if self.kernel.needs_lockstep => Vec::new(),
            // Neighbouring columns share their cache lines.
            (true, true) if grid.group[0] == 1 && grid.group[1] > 1 => {
                Vec::from([8, 4].map(|columns| together(grid.group, 0, columns)))
            }
            // Otherwise rows are what a CPU can run together.
            (true, true) if grid.group[..2].contains(&1) => Vec::new(),
            (true, true) => vec![together(grid.group, 1, 4)],
            (true, false) => Vec::from([4, 2].map(|rows| together([1, rows, 1], 1, rows))),
            (false, true) => for_groups_on_gpu(grid.group, device.lanes),
            (false, false) => {
                let mut all = for_any_groups_on_gpu(grid.size, device.compute_units, device.lanes);
                // Samples at any angle lie closest together in a warp that is nearly square.
                if self.kernel.has_argument(ArgumentKind::Image) {
                    all.push(together([8, 64, 1], 1, 4));
                }
                all
            }
        }
    }

    fn fits(&self, grouping: &Grouping, is_forced: bool) -> bool {
        let items: u64 = self.grid.size.iter().product();
        let enough = u64::from(self.device.compute_units * self.device.lanes) * THREADS_PER_LANE;
        let fills_device = grouping.items == 1 || items / u64::from(grouping.items) >= enough;
        let can_join =
            self.device.kind == DeviceKind::Cpu && !self.kernel.has_argument(ArgumentKind::Local);
        (grouping.group[grouping.axis].is_multiple_of(grouping.items)
            || (grouping.joins_groups() && can_join))
            && grouping.divides(self.grid.size)
            && (fills_device || is_forced)
    }
}

fn with_lanes(mut specialisation: Specialisation, lanes: u32) -> Specialisation {
    specialisation.vectors.lanes = Lanes::Exactly(lanes);
    specialisation
}

fn together(group: [u32; 3], axis: usize, items: u32) -> Grouping {
    Grouping {
        items,
        axis,
        ..Grouping::fixed(group)
    }
}

fn swapped(grouping: Grouping) -> Grouping {
    Grouping {
        swaps_axes: true,
        ..grouping
    }
}

fn for_groups_on_gpu(group: [u32; 3], lanes: u32) -> Vec<Grouping> {
    let (axis, size) = (usize::from(group[1] > 1), group.iter().product::<u32>());
    let keeps_a_warp = |items: &u32| *items == 1 || size / items >= lanes;
    let choices = [4, 8, 2, 1].into_iter().filter(keeps_a_warp);
    choices.map(|items| together(group, axis, items)).collect()
}

fn for_any_groups_on_gpu(size: [u64; 3], units: u32, lanes: u32) -> Vec<Grouping> {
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
