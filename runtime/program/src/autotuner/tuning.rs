//! The tuning of one shape of launch, and when each of its steps is due.
//!
//! A build takes a core from a CPU's kernels. So a step waits until the kernel has run for long
//! enough to pay for it.

use std::time::Duration;

use gantry_compiler::{Assumptions, KernelInfo, Specialisation};
use gantry_core::{DeviceInfo, DeviceKind, Grid};
use serde::Serialize;

use super::candidates::FURTHER_ATTEMPTS;
use super::search::{Search, Side};
use super::{FEW_ITEMS, POLICY, Policy, Version};
use crate::baseline::Baseline;

const MAX_TUNINGS: usize = 12;
/// So many launches are timed at first, and then one in so many.
const FIRST_SAMPLES: u64 = 32;
const HOT_ON_CPU: Duration = Duration::from_millis(40);
const HOT_ELSEWHERE: Duration = Duration::from_millis(2);
/// What is not promising waits this many times as long.
const PATIENCE: u32 = 8;
/// An earlier run's winner is checked after it has run this long, since trials of losers cost time too.
const TRUST: Duration = Duration::from_secs(5);
/// A trial may take ten times as long as a launch does, so this many launches come between two.
const LAUNCHES_BETWEEN_ATTEMPTS: u32 = 48;

/// What launches must share for their times to be compared.
#[derive(Clone, PartialEq, Eq, Serialize)]
pub(super) struct Shape {
    /// `None` if the kernel cannot see it.
    group: Option<[u32; 3]>,
    dimensions: u32,
    magnitude: u32,
    baseline: Specialisation,
}

impl Shape {
    pub(super) fn of(kernel: &KernelInfo, grid: &Grid, baseline: &Baseline) -> Self {
        let items = grid.size.into_iter().fold(1, u64::saturating_mul);
        Self {
            group: kernel.uses_groups.then_some(grid.group),
            dimensions: grid.dimensions,
            magnitude: items.ilog(8),
            baseline: baseline.specialisation.clone(),
        }
    }

    /// Whether the baseline runs one lane only because that was quicker to build.
    pub(super) fn has_put_off_vectors(&self) -> bool {
        self.baseline.assumptions.has_few_items
    }
}

/// What the autotuner should do for a tuning, with no lock held.
pub(super) enum Step {
    /// Take the winner of an earlier run, if there is one.
    Recall,
    /// Build the promising candidates.
    Start(Assumptions),
    /// Keep the winner so far for later runs, with the next further attempt if there is one.
    Remember(Option<usize>),
    /// Build one further candidate.
    Explore {
        best: Option<Version>,
        assumptions: Assumptions,
        attempt: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    New,
    /// Launches are timed, and the assumptions may still be narrowed.
    Warming,
    /// The winner of an earlier run is in use.
    Recalled,
    /// Candidates are being built or measured, after this many further attempts.
    Searching(usize),
    /// The next further attempt has this number.
    Resting(usize),
}

pub(super) struct Tuning {
    pub(super) shape: Shape,
    /// What has held for all its launches. Once the kernel is hot, others get a tuning of their own.
    pub(super) assumptions: Assumptions,
    /// The baseline is `None`.
    pub(super) search: Search<Option<Version>>,
    pub(super) unfinished_builds: usize,
    phase: Phase,
    launches: u64,
    /// How long the launches have taken since the last search.
    run_time: Duration,
    /// The work-items and the time of the best version's latest timed launch.
    sample: Option<(u64, Duration)>,
}

impl Tuning {
    fn new(shape: Shape, assumptions: Assumptions) -> Self {
        Self {
            shape,
            assumptions,
            search: Search::new(None),
            unfinished_builds: 0,
            phase: Phase::New,
            launches: 0,
            run_time: Duration::ZERO,
            sample: None,
        }
    }

    /// Counts a launch that is no part of a trial, and says whether to time it. Otherwise its time
    /// is estimated.
    pub(super) fn count_launch(&mut self, items: u64) -> bool {
        self.launches += 1;
        let is_sampled =
            self.launches < FIRST_SAMPLES || self.launches.is_multiple_of(FIRST_SAMPLES);
        let is_timed = match self.phase {
            Phase::Warming => is_sampled,
            _ => self.launches == 1,
        };
        if let Some((timed_items, time)) = self.sample.filter(|_| !is_timed) {
            let nanoseconds = time.as_nanos() * u128::from(items) / u128::from(timed_items);
            self.run_time += Duration::from_nanos(nanoseconds as u64);
        }
        is_timed
    }

    /// Uses the winner of an earlier run, unless the assumptions have changed since it was asked for.
    pub(super) fn resume(&mut self, asked: &Assumptions, next_attempt: Option<usize>) -> bool {
        let is_current = self.phase == Phase::Warming && self.assumptions == *asked;
        if is_current {
            self.phase = next_attempt.map_or(Phase::Recalled, Phase::Resting);
        }
        is_current
    }

    /// Notes a timed launch. If that ends a trial, returns the loser, and the winner's cost over its.
    pub(super) fn record(
        &mut self,
        items: u64,
        side: Option<Side>,
        time: Duration,
    ) -> Option<(Option<Version>, f64)> {
        self.run_time += time;
        if side != Some(Side::Candidate) {
            self.sample = Some((items, time));
        }
        self.search.record(side?, time.as_secs_f64() / items as f64)
    }

    /// Moves on if a step is due before a launch of this many work-items, and returns that.
    #[inline]
    pub(super) fn next_step(
        &mut self,
        device: &DeviceInfo,
        baseline: &Baseline,
        items: u64,
    ) -> Option<Step> {
        let is_cpu = device.kind == DeviceKind::Cpu;
        let hot = || match *POLICY {
            Policy::Always => Duration::ZERO,
            _ if is_cpu => HOT_ON_CPU.max(baseline.build_time / device.compute_units),
            _ => HOT_ELSEWHERE,
        };
        let is_measured = *POLICY == Policy::WhenFaster;
        let is_idle = self.unfinished_builds == 0 && self.search.is_idle();
        let (phase, step) = match self.phase {
            Phase::New if is_measured && items > FEW_ITEMS => (Phase::Warming, Step::Recall),
            Phase::New => {
                self.phase = Phase::Warming;
                return self.next_step(device, baseline, items);
            }
            Phase::Warming if self.run_time >= hot() => (Phase::Searching(0), self.start()),
            Phase::Recalled if is_idle && self.run_time >= TRUST.max(PATIENCE * hot()) => {
                if self.search.best().is_some() {
                    self.search.enter(None);
                }
                (Phase::Searching(0), self.start())
            }
            Phase::Searching(attempts) if is_idle && is_measured => {
                self.run_time = Duration::ZERO;
                let next = (is_cpu && attempts < FURTHER_ATTEMPTS).then_some(attempts);
                (Phase::Resting(attempts), Step::Remember(next))
            }
            Phase::Resting(attempt) if is_cpu && attempt < FURTHER_ATTEMPTS => {
                let launch_time = self.sample.map_or(Duration::ZERO, |(_, time)| time);
                if self.run_time < (PATIENCE * hot()).max(LAUNCHES_BETWEEN_ATTEMPTS * launch_time) {
                    return None;
                }
                self.unfinished_builds += 1;
                let (best, assumptions) = (self.search.best().clone(), self.assumptions.clone());
                (
                    Phase::Searching(attempt + 1),
                    Step::Explore {
                        best,
                        assumptions,
                        attempt,
                    },
                )
            }
            _ => return None,
        };
        self.phase = phase;
        Some(step)
    }

    /// Whether the best version will stay. On a GPU, the check of a recalled winner gains less than a
    /// graph does, so it does not count.
    pub(super) fn is_over(&self, device: &DeviceInfo) -> bool {
        let is_cpu = device.kind == DeviceKind::Cpu;
        let has_no_step = match self.phase {
            Phase::Resting(attempt) => !is_cpu || attempt >= FURTHER_ATTEMPTS,
            Phase::Recalled => !is_cpu,
            _ => false,
        };
        has_no_step && self.unfinished_builds == 0 && self.search.is_idle()
    }

    /// Notes which further attempt is being made, or that none is left.
    pub(super) fn note_attempt(&mut self, attempt: Option<usize>) {
        self.phase = Phase::Searching(attempt.map_or(FURTHER_ATTEMPTS, |it| it + 1));
    }

    /// Handing out the builds counts as one, so that the search does not seem over meanwhile.
    fn start(&mut self) -> Step {
        self.unfinished_builds += 1;
        Step::Start(self.assumptions.clone())
    }
}

/// The index of a tuning whose assumptions hold for a launch. Each that is added for a shape assumes
/// less than the one before, so an argument that keeps changing is soon left alone.
pub(super) fn place(tunings: &mut Vec<Tuning>, shape: Shape, facts: Assumptions) -> Option<usize> {
    let fits = |each: &Tuning| each.shape == shape && each.assumptions.follow_from(&facts);
    if let Some(index) = tunings.iter().position(fits) {
        return Some(index);
    }
    let mut assumptions = facts;
    if let Some(index) = tunings.iter().rposition(|each| each.shape == shape) {
        let latest = &mut tunings[index];
        assumptions.narrow_to(&latest.assumptions);
        if latest.phase == Phase::Warming {
            (latest.assumptions, latest.phase) = (assumptions, Phase::New);
            return Some(index);
        }
    }
    (tunings.len() < MAX_TUNINGS).then(|| {
        tunings.push(Tuning::new(shape, assumptions));
        tunings.len() - 1
    })
}
