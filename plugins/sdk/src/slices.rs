//! Cuts a launch into slices, each of which is one batch.
//!
//! Linux's i915 cancels a batch that has not ended 20 s after its submission. So a launch starts with a
//! small slice, and the time that each slice took decides the size of the next. Nothing is carried
//! over from an earlier launch, whose arguments or data may have been different.
//!
//! Sizes are in waves. A wave is as many groups as the GPU runs at once.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gantry_abi::GantryGrid;

use crate::pieces::{Span, pieces};
use crate::{Error, Result};

/// A grid that needs more would never end.
const MAX_BLOCKS: usize = 1024;
/// Two such batches may be queued, which leaves each group 1.25 s.
const FIRST_WAVES: u64 = 8;
const MAX_GROWTH: u64 = 16;
/// Groups that take under 10 ms are then safe, however quick the ones before them were.
const MAX_WAVES: u64 = 1024;
/// A hundredth of the driver's limit, since later groups may have more to do.
const SLICE_TIME: Duration = Duration::from_millis(200);

/// Groups of one size, along each dimension.
pub type Block = [Span; 3];

/// What is left of a grid.
pub struct Slicer {
    blocks: VecDeque<Block>,
    /// The first group of the first block that no slice has taken.
    next: [u32; 3],
    wave_groups: u64,
    /// Of the next slice.
    waves: u64,
    /// The serial number of the last slice's batch and the time of its submission, until it has ended.
    running: Option<(u64, Instant)>,
}

impl Slicer {
    /// No block has more than `most_groups` along a dimension.
    pub fn new(grid: &GantryGrid, most_groups: [u32; 3], wave_groups: u64) -> Result<Self> {
        let blocks: VecDeque<_> = pieces(grid, most_groups).take(MAX_BLOCKS + 1).collect();
        if blocks.len() > MAX_BLOCKS {
            return Err(Error::failed("the grid has too many groups"));
        }
        Ok(Self {
            blocks,
            next: [0; 3],
            wave_groups,
            waves: FIRST_WAVES,
            running: None,
        })
    }

    /// Whether every group has been in a slice.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Whether the slice before has ended. `wait` takes its serial number, and returns that of the
    /// last batch that has succeeded.
    pub fn is_ready(&mut self, wait: impl FnOnce(u64) -> Result<u64>) -> Result<bool> {
        if let Some((serial, submitted_at)) = self.running {
            if wait(serial)? < serial {
                return Ok(false);
            }
            // This includes any wait behind other work, as the driver's limit does.
            self.adapt(submitted_at.elapsed());
            self.running = None;
        }
        Ok(true)
    }

    /// Gives the next slice to `submit`, which returns the serial number of its batch.
    pub fn submit(&mut self, submit: impl FnOnce(&[Block]) -> Result<u64>) -> Result<u64> {
        // The GPU may start, and this thread may be preempted, before the call returns.
        let submitted_at = Instant::now();
        let serial = submit(&self.next_slice())?;
        self.running = Some((serial, submitted_at));
        Ok(serial)
    }

    /// Sizes the next slice by the time that the last one took.
    fn adapt(&mut self, took: Duration) {
        let in_time = self.waves as f64 * SLICE_TIME.div_duration_f64(took);
        self.waves = (in_time as u64).clamp(1, MAX_WAVES.min(self.waves * MAX_GROWTH));
    }

    /// The next groups, in the order in which one walker would start them.
    pub fn next_slice(&mut self) -> Vec<Block> {
        let (mut slice, mut room) = (Vec::new(), self.waves * self.wave_groups);
        while room > 0
            && let Some(&whole) = self.blocks.front()
        {
            let block = self.cut(whole, room);
            room -= group_count(&block);
            slice.push(block);
        }
        slice
    }

    /// Takes whole planes if it can, or else whole rows, or else a part of one row.
    fn cut(&mut self, whole: Block, room: u64) -> Block {
        let (mut block, mut room) = (whole, room);
        // Only a block that spans one dimension fully may have several groups along the next.
        let mut is_full = true;
        for (span, next) in block.iter_mut().zip(self.next) {
            let left = span.groups - next;
            let groups = if is_full { room.min(left.into()) } else { 1 };
            is_full &= groups == u64::from(span.groups);
            room /= groups;
            (span.first_group, span.groups) = (span.first_group + u64::from(next), groups as u32);
        }
        for (axis, next) in self.next.iter_mut().enumerate() {
            *next += block[axis].groups;
            if *next < whole[axis].groups {
                return block;
            }
            *next = 0;
        }
        self.blocks.pop_front();
        block
    }
}

fn group_count(block: &Block) -> u64 {
    block.iter().map(|span| u64::from(span.groups)).product()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const LIMIT: Duration = Duration::from_secs(20);

    fn slicer(global_size: [u64; 3], local_size: [u32; 3], wave_groups: u64) -> Slicer {
        let grid = GantryGrid {
            global_size,
            local_size,
            ..GantryGrid::default()
        };
        Slicer::new(&grid, [u32::MAX; 3], wave_groups).unwrap()
    }

    /// The id and the size of each group, in the order of a walker.
    fn groups(block: &Block) -> Vec<[(u64, u32); 3]> {
        let [xs, ys, zs] = block.map(|span| {
            let ids = span.first_group..span.first_group + u64::from(span.groups);
            ids.map(move |id| (id, span.group_size))
        });
        let rows = zs.flat_map(|z| ys.clone().map(move |y| (y, z)));
        rows.flat_map(|(y, z)| xs.clone().map(move |x| [x, y, z]))
            .collect()
    }

    /// The time of each slice of a grid in which a wave is one group.
    fn slice_times(waves: u64, wave_time: impl Fn(u64) -> Duration) -> Vec<Duration> {
        let (mut slicer, mut times) = (slicer([waves, 1, 1], [1; 3], 1), Vec::new());
        while !slicer.is_empty() {
            let slice = slicer.next_slice();
            let ids = slice.iter().flat_map(groups).map(|[(id, _), ..]| id);
            slicer.adapt(*times.push_mut(ids.map(&wave_time).sum()));
        }
        times
    }

    #[test]
    fn a_quick_launch_takes_few_slices() {
        for (waves, slices) in [(8, 1), (136, 2), (1160, 3), (11_400, 13)] {
            let times = slice_times(waves, |_| Duration::from_micros(2));
            assert_eq!(times.len(), slices);
        }
    }

    #[test]
    fn two_slices_stay_within_the_limit_when_groups_slow_down() {
        for (before_us, after_us) in [(0, 9_700), (12_000, 600_000), (1_200_000, 1_200_000)] {
            for change in (0..30).chain([136, 1160]) {
                let time =
                    |id| Duration::from_micros(if id < change { before_us } else { after_us });
                let longest = slice_times(2500, time).into_iter().max().unwrap();
                assert!(2 * longest < LIMIT, "{longest:?}");
            }
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 200, ..Config::default() })]

        #[test]
        fn slices_start_every_group_once_and_in_order(
            global_size in prop::array::uniform3(1..24_u64),
            local_size in prop::array::uniform3(1..4_u32),
            wave_groups in 1..9_u64,
            times_ms in prop::collection::vec(0..900_u64, 1..8),
        ) {
            let mut slicer = slicer(global_size, local_size, wave_groups);
            let expected: Vec<_> = slicer.blocks.iter().flat_map(groups).collect();
            let mut started = Vec::new();
            for &took in times_ms.iter().cycle() {
                let slice: Vec<_> = slicer.next_slice().iter().flat_map(groups).collect();
                let room = (slicer.waves * wave_groups) as usize;
                prop_assert_eq!(slice.len(), room.min(expected.len() - started.len()));
                started.extend(slice);
                if slicer.is_empty() {
                    break;
                }
                slicer.adapt(Duration::from_millis(took));
            }
            prop_assert_eq!(started, expected);
        }
    }
}
