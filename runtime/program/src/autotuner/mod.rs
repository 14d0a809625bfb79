//! Replaces a hot kernel by its fastest specialisation.
//!
//! Launches are timed until they add up to about the cost of a build. Specialisations are then built
//! in the background, and each is measured against the best so far. The cache keeps the winner for
//! later runs.

mod build;
mod candidates;
mod search;
mod separation;
mod tuning;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gantry_compiler::{Assumptions, Grouping, KernelInfo, Specialisation};
use gantry_core::abi::GANTRY_CAN_TIME_LAUNCHES;
use gantry_core::log::{self, Level};
use gantry_core::{DeviceInfo, DeviceKind, Grid, Kernel, Launch, Result};
use gantry_os::sync::Mutex;

use self::search::Side;
use self::tuning::{Shape, Step, Tuning};
use crate::baseline::{self, Baseline};
use crate::generator::{self, Generator};

/// A launch is large if it has this many work-items for each lane of the device.
const ITEMS_PER_LANE: u64 = 2;
/// A launch that is not large, and takes less than this, is not worth tuning.
const SHORT_LAUNCH: Duration = Duration::from_micros(50);
/// A GPU gains nothing with fewer work-items, and a CPU seldom enough that the cache is not asked.
const FEW_ITEMS: u64 = 511;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Never,
    WhenFaster,
    /// For tests: every launch waits for the first specialisation that can be built, and takes it.
    Always,
}

static POLICY: LazyLock<Policy> =
    LazyLock::new(|| match std::env::var("GANTRY_SPECIALISE").as_deref() {
        Ok("never") => Policy::Never,
        Ok("always") => Policy::Always,
        Ok("") | Err(_) => Policy::WhenFaster,
        Ok(other) => {
            let message = format_args!("GANTRY_SPECIALISE={other} is neither never nor always");
            log::write(Level::Warning, message);
            Policy::WhenFaster
        }
    });

pub(crate) struct Autotuner {
    generator: Arc<Generator>,
    info: KernelInfo,
    /// Launches of up to this many work-items are left alone.
    negligible_items: AtomicU64,
    tunings: Mutex<Vec<Tuning>>,
}

#[derive(Clone)]
struct Version {
    specialisation: Specialisation,
    kernel: Kernel,
    remark: Option<String>,
}

impl Autotuner {
    pub(crate) fn new(generator: &Arc<Generator>, info: &KernelInfo) -> Option<Arc<Self>> {
        let device = generator.device.info();
        let negligible_items = match (*POLICY, device.kind) {
            (Policy::Never, _) => return None,
            (Policy::Always, _) | (_, DeviceKind::Cpu) => 0,
            _ => FEW_ITEMS.min(large_launch(device) - 1),
        };
        (device.can(GANTRY_CAN_TIME_LAUNCHES) && !info.uses_printf).then(|| {
            Arc::new(Self {
                generator: Arc::clone(generator),
                info: info.clone(),
                negligible_items: AtomicU64::new(negligible_items),
                tunings: Mutex::default(),
            })
        })
    }

    /// Puts the version that is due in the place of a launch's baseline, and has it timed if need be.
    /// Returns true if the choice is final, so that the same launch need not come here again.
    #[inline]
    pub(crate) fn tune(self: &Arc<Self>, launch: &mut Launch, baseline: &Baseline) -> Result<bool> {
        let items = launch.grid.size.into_iter().fold(1, u64::saturating_mul);
        if items <= self.negligible_items.load(Ordering::Relaxed) {
            return Ok(true);
        }
        // The limits are the baseline's, and the facts about the arguments need their addresses.
        launch.prepare(self.generator.device)?;
        let shape = Shape::of(&self.info, &launch.grid, baseline);
        let facts = self.facts_about(launch);
        let mut tunings = self.tunings.lock();
        let Some(index) = tuning::place(&mut tunings, shape, facts) else {
            return Ok(true);
        };
        while let Some(step) = tunings[index].next_step(self.device(), baseline, items) {
            drop(tunings);
            self.take(step, index, &launch.grid, baseline);
            tunings = self.tunings.lock();
        }
        self.choose_version(launch, &mut tunings[index], index, items);
        Ok(launch.on_timed.is_none() && tunings[index].is_over(self.device()))
    }

    #[cold]
    fn take(self: &Arc<Self>, step: Step, index: usize, grid: &Grid, baseline: &Baseline) {
        let situation = candidates::Situation {
            device: self.device(),
            kernel: &self.info,
            grid,
            baseline,
        };
        match step {
            Step::Recall => self.recall(index, baseline),
            Step::Remember(next_attempt) => self.remember(index, next_attempt),
            Step::Start(assumptions) => {
                let is_forced = *POLICY == Policy::Always;
                self.build(
                    index,
                    baseline,
                    situation.promising(&assumptions, is_forced),
                );
            }
            Step::Explore {
                best,
                assumptions,
                attempt,
            } => {
                let found = situation.further(best.as_ref(), &assumptions, attempt);
                self.tunings.lock()[index].note_attempt(found.as_ref().map(|it| it.0));
                let lists = Vec::from_iter(found.map(|(_, only)| vec![only]));
                self.build(index, baseline, lists);
            }
        }
    }

    fn choose_version(
        self: &Arc<Self>,
        launch: &mut Launch,
        tuning: &mut Tuning,
        index: usize,
        items: u64,
    ) {
        let (version, side) = tuning.search.peek();
        if let Some(version) = version {
            let grouping = version.specialisation.grouping.as_ref();
            if grouping.is_some_and(|it| !it.divides(launch.grid.size)) {
                return;
            }
            generator::describe(launch, &version.specialisation, version.remark.as_deref());
            if let Some(grouping) = grouping {
                launch.grid = launched_grid(grouping, &launch.grid);
            }
            launch.kernel = version.kernel.clone();
        }
        if side.is_some() {
            tuning.search.note_launch();
        }
        if side.is_some() || tuning.count_launch(items) {
            let autotuner = Arc::clone(self);
            let report = move |time| autotuner.report(index, items, side, time);
            launch.on_timed = Some(Arc::new(report));
        }
    }

    /// Notes how long a launch took. It had a `side` if it was part of a trial.
    fn report(&self, index: usize, items: u64, side: Option<Side>, time: Duration) {
        let mut tunings = self.tunings.lock();
        let tuning = &mut tunings[index];
        let is_short = items < large_launch(self.device()) && time < SHORT_LAUNCH;
        if is_short && side.is_none() && !tuning.shape.has_put_off_vectors() {
            self.negligible_items.fetch_max(items, Ordering::Relaxed);
        }
        let Some((loser, ratio)) = tuning.record(items, side, time) else {
            return;
        };
        let [winner, loser_name] = [tuning.search.best(), &loser]
            .map(|version| name_of(version.as_ref().map(|it| &it.specialisation)));
        drop(tunings);
        let percent = 100.0 * ratio;
        self.log(format_args!(
            "keeps {winner}: {percent:.0}% of the time of {loser_name}"
        ));
    }

    fn facts_about(&self, launch: &Launch) -> Assumptions {
        let of_block = Assumptions::of_block(&self.info, launch.arguments.bytes());
        // Code for a CPU gains nothing by alignment, and code for a GPU nothing by the grid.
        let mut facts = match self.device().kind {
            DeviceKind::Cpu => Assumptions {
                constants: of_block.constants,
                ..baseline::facts_about_grid(self.device(), &self.info, &launch.grid)
            },
            _ => of_block,
        };
        // Many a lock guards another buffer without a fence, and works only while they may overlap.
        facts.has_separate_buffers =
            !self.info.may_wait && separation::are_separate(&launch.arguments, &self.info);
        facts
    }

    fn device(&self) -> &'static DeviceInfo {
        self.generator.device.info()
    }

    fn log(&self, message: std::fmt::Arguments<'_>) {
        log::write(
            Level::Info,
            format_args!("kernel {} {message}", self.info.name),
        );
    }
}

fn name_of(version: Option<&Specialisation>) -> String {
    version.map_or("the baseline".to_owned(), ToString::to_string)
}

fn large_launch(device: &DeviceInfo) -> u64 {
    (u64::from(device.compute_units * device.lanes) * ITEMS_PER_LANE).max(1)
}

fn launched_grid(grouping: &Grouping, grid: &Grid) -> Grid {
    Grid {
        dimensions: grid.dimensions,
        offset: [0, 1, 2].map(|axis| grid.offset[grouping.launched_axis(axis)]),
        size: grouping.launched(grid.size),
        group: grouping.launched_group(),
    }
}
