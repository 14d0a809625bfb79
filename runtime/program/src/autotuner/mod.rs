//! Replaces a hot kernel by its fastest specialisation.
//!
//! Large launches are timed until they add up to about the cost of a build. Specialisations are then
//! built in the background, and each is measured against the best so far.

mod background;
mod build;
mod candidates;
mod search;
mod separation;

use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gantry_compiler::{Assumptions, KernelInfo, Specialisation};
use gantry_core::abi::GANTRY_CAN_TIME_LAUNCHES;

use self::search::{Search, Side};
use crate::generator::Generator;
use gantry_core::log::{self, Level};
use gantry_core::{Arguments, DeviceKind, Grid, Kernel, Launch, Result};
use gantry_os::sync::Mutex;

/// A build takes a core from a CPU's kernels, but nothing from a GPU's.
const HOT_ON_CPU: Duration = Duration::from_millis(40);
const HOT_ELSEWHERE: Duration = Duration::from_millis(2);
/// A launch is large if it has this many work-items for each lane of the device.
const ITEMS_PER_LANE: u64 = 2;
/// Smaller launches are timed from this size on, until one turns out to be short.
const FEWEST_ITEMS: u64 = 512;
const SHORT_LAUNCH: Duration = Duration::from_micros(50);
const MAX_TUNINGS: usize = 12;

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
    /// The work-items of a large launch.
    large: u64,
    tunings: Mutex<Vec<Tuning>>,
}

/// What launches must share for their times to be compared.
#[derive(PartialEq, Eq)]
struct Shape {
    /// `None` if the kernel cannot see it.
    group: Option<[u32; 3]>,
    dimensions: u32,
    magnitude: u32,
}

struct Tuning {
    shape: Shape,
    /// What has held for all its launches. Once the kernel is hot, others get a tuning of their own.
    assumptions: Assumptions,
    /// How long the launches have taken so far; `None` once the kernel is hot, or not worth timing.
    warming: Option<Duration>,
    /// The original is `None`.
    search: Search<Option<Version>>,
}

#[derive(Clone)]
struct Version {
    specialisation: Specialisation,
    kernel: Kernel,
}

/// The wish to know how long one launch takes.
struct Measurement {
    autotuner: Arc<Autotuner>,
    index: usize,
    items: u64,
    /// `None` while the kernel warms up.
    side: Option<Side>,
}

impl Autotuner {
    pub(crate) fn new(generator: &Arc<Generator>, info: &KernelInfo) -> Option<Arc<Self>> {
        let device = generator.device.info();
        let is_possible = generator.is_usable() && device.can(GANTRY_CAN_TIME_LAUNCHES);
        let large = match *POLICY {
            Policy::Never => return None,
            Policy::WhenFaster => u64::from(device.compute_units * device.lanes) * ITEMS_PER_LANE,
            Policy::Always => 1,
        };
        (is_possible && !info.uses_printf).then(|| {
            Arc::new(Self {
                generator: Arc::clone(generator),
                info: info.clone(),
                large: large.max(1),
                tunings: Mutex::default(),
            })
        })
    }

    /// Puts the version that is due in the place of a launch's kernel, and has it timed if need be.
    #[inline]
    pub(crate) fn tune(self: &Arc<Self>, launch: &mut Launch) -> Result<()> {
        let items = launch.grid.size.into_iter().fold(1, u64::saturating_mul);
        if items < self.large.min(FEWEST_ITEMS) {
            return Ok(());
        }
        // The limits are the original's, and the facts about the arguments need their addresses.
        launch.prepare(self.generator.device)?;
        if let Some(index) = self.warm_up(&launch.kernel, &launch.grid, items, &launch.arguments) {
            self.choose_version(launch, index, items);
        }
        Ok(())
    }

    fn choose_version(self: &Arc<Self>, launch: &mut Launch, index: usize, items: u64) {
        let mut tunings = self.tunings.lock();
        let tuning = &mut tunings[index];
        let (version, side) = tuning.search.peek();
        if let Some(version) = version {
            if !version.specialisation.divides(launch.grid.size) {
                return;
            }
            launch.grid = launched_grid(&version.specialisation, &launch.grid);
            launch.kernel = version.kernel.clone();
        }
        if side.is_some() {
            tuning.search.note_launch();
        }
        if side.is_some() || tuning.warming.is_some() {
            let measurement = Measurement {
                autotuner: Arc::clone(self),
                index,
                items,
                side,
            };
            launch.on_timed = Some(Arc::new(move |time| measurement.report(time)));
        }
    }

    fn facts_about(&self, arguments: &Arguments) -> Assumptions {
        let mut facts = Assumptions::of_block(&self.info, arguments.bytes());
        // Many a lock guards another buffer without a fence, and works only while they may overlap.
        facts.has_separate_buffers =
            !self.info.may_wait && separation::are_separate(arguments, &self.info);
        // Code for a CPU gains nothing by it.
        facts.has_aligned_pointers &= self.generator.device.info().kind != DeviceKind::Cpu;
        facts
    }

    /// Starts the builds if this launch finds the kernel hot. Returns the index of its tuning.
    fn warm_up(
        self: &Arc<Self>,
        kernel: &Kernel,
        grid: &Grid,
        items: u64,
        arguments: &Arguments,
    ) -> Option<usize> {
        let shape = Shape {
            group: self.info.uses_groups.then_some(grid.group),
            dimensions: grid.dimensions,
            magnitude: items.ilog(8),
        };
        let mut tunings = self.tunings.lock();
        let index = place_launch(&mut tunings, shape, || self.facts_about(arguments))?;
        let (device, tuning) = (self.generator.device.info(), &mut tunings[index]);
        if (tuning.warming.take_if(|time| is_hot(*time, device.kind))).is_some() {
            let is_forced = *POLICY == Policy::Always;
            let candidates =
                candidates::for_launch(device, &self.info, grid, &tuning.assumptions, is_forced);
            drop(tunings);
            self.build(index, kernel, candidates);
        }
        Some(index)
    }

    fn log(&self, message: std::fmt::Arguments<'_>) {
        log::write(
            Level::Info,
            format_args!("kernel {} {message}", self.info.name),
        );
    }
}

/// The index of a tuning whose assumptions hold for a launch. Each that is added for a shape assumes
/// less than the one before, so an argument that keeps changing is soon left alone.
fn place_launch(
    tunings: &mut Vec<Tuning>,
    shape: Shape,
    find_facts: impl FnOnce() -> Assumptions,
) -> Option<usize> {
    // Short launches end up in a tuning that assumes nothing, and then need not pay for the facts.
    let facts = LazyCell::new(find_facts);
    let holds =
        |assumed: &Assumptions| *assumed == Assumptions::default() || assumed.follow_from(&facts);
    let fits = |each: &Tuning| each.shape == shape && holds(&each.assumptions);
    if let Some(index) = tunings.iter().position(fits) {
        return Some(index);
    }
    let mut assumptions = facts.clone();
    if let Some(latest) = tunings.iter().rposition(|each| each.shape == shape) {
        assumptions.narrow_to(&tunings[latest].assumptions);
        if tunings[latest].warming.is_some() {
            tunings[latest].assumptions = assumptions;
            return Some(latest);
        }
    }
    (tunings.len() < MAX_TUNINGS).then(|| {
        tunings.push(Tuning {
            shape,
            assumptions,
            warming: Some(Duration::ZERO),
            search: Search::new(None),
        });
        tunings.len() - 1
    })
}

fn launched_grid(specialisation: &Specialisation, grid: &Grid) -> Grid {
    Grid {
        dimensions: grid.dimensions,
        offset: [0, 1, 2].map(|axis| grid.offset[specialisation.launched_axis(axis)]),
        size: specialisation.launched(grid.size),
        group: specialisation.launched_group(),
    }
}

fn is_hot(time: Duration, kind: DeviceKind) -> bool {
    let enough = match kind {
        DeviceKind::Cpu => HOT_ON_CPU,
        _ => HOT_ELSEWHERE,
    };
    time >= enough || *POLICY == Policy::Always
}

impl Measurement {
    fn report(&self, time: Duration) {
        let mut tunings = self.autotuner.tunings.lock();
        let tuning = &mut tunings[self.index];
        let Some(side) = self.side else {
            let is_negligible = self.items < self.autotuner.large && time < SHORT_LAUNCH;
            if tuning.warming.take_if(|_| is_negligible).is_some() {
                // It then takes every launch of its shape, and no other tuning is added for those.
                tuning.assumptions = Assumptions::default();
            }
            tuning.warming = tuning.warming.map(|earlier| earlier + time);
            return;
        };
        let cost = time.as_secs_f64() / self.items as f64;
        let Some((loser, ratio)) = tuning.search.record(side, cost) else {
            return;
        };
        let [winner, loser_name] = [tuning.search.best(), &loser].map(|version| match version {
            Some(version) => version.specialisation.to_string(),
            None => "the original".to_owned(),
        });
        drop(tunings);
        let percent = 100.0 * ratio;
        (self.autotuner).log(format_args!(
            "keeps {winner}: {percent:.0}% of the time of {loser_name}"
        ));
    }
}
