//! Replaces a hot kernel by its fastest specialisation.
//!
//! Large launches are timed until they add up to about the cost of a build. Specialisations are then
//! built in the background, and each is measured against the best so far.

mod build;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use gantry_abi::GANTRY_CAN_TIME_LAUNCHES;
use gantry_compiler::{KernelInfo, Specialisation};

use super::candidates;
use super::contest::{Contest, Side};
use super::generator::Generator;
use crate::log::{self, Level};
use crate::sync::Mutex;
use crate::{DeviceKind, Grid, Kernel, Module};

/// A build takes a core from a CPU's kernels, but nothing from a GPU's.
const HOT_ON_CPU: Duration = Duration::from_millis(40);
const HOT_ELSEWHERE: Duration = Duration::from_millis(2);
/// A launch is large if it has this many work-items for each lane of the device.
const ITEMS_PER_LANE: u64 = 2;
const MAX_SHAPES: usize = 8;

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

pub(crate) struct Tuner {
    generator: Arc<Generator>,
    info: KernelInfo,
    least_items: u64,
    shapes: Mutex<Vec<Tuning>>,
    /// Versions that have lost stay loaded, since a driver waits for every kernel to unload one.
    modules: Mutex<Vec<Module>>,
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
    /// How long the launches have taken so far; `None` once the kernel is hot.
    warming: Option<Duration>,
    /// The original is `None`.
    contest: Contest<Option<Version>>,
}

#[derive(Clone)]
struct Version {
    specialisation: Specialisation,
    kernel: Kernel,
}

/// What to launch in place of a kernel and its grid.
#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) kernel: Kernel,
    pub(crate) grid: Grid,
    pub(crate) trial: Option<Trial>,
}

/// The wish to know how long one launch takes.
#[derive(Clone)]
pub(crate) struct Trial {
    tuner: Arc<Tuner>,
    shape: usize,
    items: u64,
    /// `None` while the kernel warms up.
    side: Option<Side>,
}

impl Tuner {
    pub(super) fn new(generator: &Arc<Generator>, info: &KernelInfo) -> Option<Arc<Self>> {
        let device = generator.device.info();
        let is_possible = generator.is_usable() && device.can(GANTRY_CAN_TIME_LAUNCHES);
        let least_items = match *POLICY {
            Policy::Never => return None,
            Policy::WhenFaster => u64::from(device.compute_units * device.lanes) * ITEMS_PER_LANE,
            Policy::Always => 1,
        };
        (is_possible && !info.uses_printf).then(|| {
            Arc::new(Self {
                generator: Arc::clone(generator),
                info: info.clone(),
                least_items: least_items.max(1),
                shapes: Mutex::default(),
                modules: Mutex::default(),
            })
        })
    }

    /// How to run a launch of `kernel`, unless it is to run as it is.
    pub(crate) fn choose(kernel: &Kernel, grid: &Grid, arguments: &[u8]) -> Option<Choice> {
        let items: u64 = grid.size.iter().product();
        let tuner = kernel.tuner().filter(|tuner| items >= tuner.least_items)?;
        let shape = tuner.warm_up(kernel, grid, items)?;
        let mut shapes = tuner.shapes.lock();
        let tuning = &mut shapes[shape];
        let (version, side) = tuning.contest.peek();
        let (kernel, grid) = match version {
            None => (kernel.clone(), *grid),
            Some(version)
                if version.specialisation.divides(grid.size)
                    && version.specialisation.accepts(&tuner.info, arguments) =>
            {
                let grid = launched_grid(&version.specialisation, grid);
                (version.kernel.clone(), grid)
            }
            Some(_) => return None,
        };
        if side.is_some() {
            tuning.contest.note_launch();
        }
        let trial = (side.is_some() || tuning.warming.is_some()).then(|| Trial {
            tuner: Arc::clone(tuner),
            shape,
            items,
            side,
        });
        Some(Choice {
            kernel,
            grid,
            trial,
        })
    }

    /// Starts the builds if this launch finds the kernel hot. Returns the index of its shape.
    fn warm_up(self: &Arc<Self>, kernel: &Kernel, grid: &Grid, items: u64) -> Option<usize> {
        let shape = Shape {
            group: self.info.uses_groups.then_some(grid.group),
            dimensions: grid.dimensions,
            magnitude: items.ilog(8),
        };
        let mut shapes = self.shapes.lock();
        let index = shapes.iter().position(|known| known.shape == shape);
        let index = index.unwrap_or(shapes.len());
        if index == shapes.len() && index < MAX_SHAPES {
            shapes.push(Tuning {
                shape,
                warming: Some(Duration::ZERO),
                contest: Contest::new(None),
            });
        }
        let device = self.generator.device.info();
        let warming = &mut shapes.get_mut(index)?.warming;
        let has_turned_hot = warming.take_if(|time| is_hot(*time, device.kind)).is_some();
        drop(shapes);
        if has_turned_hot {
            let candidates =
                candidates::for_launch(device, &self.info, grid, *POLICY == Policy::Always);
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

impl Trial {
    pub(crate) fn report(&self, time: Duration) {
        let mut shapes = self.tuner.shapes.lock();
        let tuning = &mut shapes[self.shape];
        let Some(side) = self.side else {
            tuning.warming = tuning.warming.map(|earlier| earlier + time);
            return;
        };
        let cost = time.as_secs_f64() / self.items as f64;
        let Some((loser, ratio)) = tuning.contest.record(side, cost) else {
            return;
        };
        let [winner, loser_name] =
            [tuning.contest.champion(), &loser].map(|version| match version {
                Some(version) => version.specialisation.to_string(),
                None => "the original".to_owned(),
            });
        drop(shapes);
        let percent = 100.0 * ratio;
        (self.tuner).log(format_args!(
            "keeps {winner}: {percent:.0}% of the time of {loser_name}"
        ));
    }
}
