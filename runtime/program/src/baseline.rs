//! The code that a kernel runs until the autotuner finds better.
//!
//! Where the build has made none, it is generated for the first launch that needs it. It knows only
//! so much of that launch as most others will share, so a kernel seldom needs more than one.
//! Meanwhile the application goes on, so the kernels that it launches are generated side by side.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gantry_compiler::{
    ArgumentInfo, ArgumentKind, Assumptions, Effort, Generated, KernelInfo, KnownInteger, Lanes,
    Specialisation, Vectors,
};
use gantry_core::{DeviceInfo, Error, Event, Grid, Kernel, Result, UserEvent};
use gantry_os::sync::Mutex;

use crate::background;
use crate::generator::Generator;

/// A kernel that has this many baselines gets one that takes images of any format.
const MAX_FORMATS: usize = 8;
/// Programs that are written for CPUs give each core a few long tasks, as groups of one work-item.
const MAX_TASKS: u64 = 1024;
/// Running an instruction for this many work-items takes about a hundredth as long as vectorising it.
const FEW_ITEMS: u64 = 4096;

pub(crate) struct Baseline {
    pub(crate) kernel: Kernel,
    pub(crate) specialisation: Specialisation,
    /// Another number of lanes that the compiler finds worth a trial.
    pub(crate) promising_lanes: Option<u32>,
    pub(crate) remark: Option<String>,
    pub(crate) build_time: Duration,
    /// A list that only grows, so a launch reads it without a lock.
    next: OnceLock<Box<Baseline>>,
}

pub(crate) enum Baselines {
    /// The build has made code for every launch.
    Built(Baseline),
    OnDemand(Arc<OnDemand>),
}

pub(crate) struct OnDemand {
    generator: Arc<Generator>,
    info: KernelInfo,
    first: OnceLock<Box<Baseline>>,
    /// Also held while the list grows.
    coming: Mutex<Vec<(Specialisation, Coming)>>,
}

/// A baseline that is being generated.
#[derive(Clone)]
pub(crate) struct Coming {
    /// Completes when the attempt is over, whatever its outcome.
    pub(crate) event: Event,
    failure: Arc<OnceLock<Error>>,
}

pub(crate) enum Lookup<'a> {
    Ready(&'a Baseline),
    Coming(Coming),
}

impl Coming {
    /// The outcome, once the event has completed.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Baselines {
    pub(crate) fn built(kernel: Kernel) -> Self {
        Self::Built(Baseline {
            kernel,
            specialisation: Specialisation::default(),
            promising_lanes: None,
            remark: None,
            build_time: Duration::ZERO,
            next: OnceLock::new(),
        })
    }

    pub(crate) fn on_demand(generator: Arc<Generator>, info: KernelInfo) -> Self {
        Self::OnDemand(Arc::new(OnDemand {
            generator,
            info,
            first: OnceLock::new(),
            coming: Mutex::default(),
        }))
    }

    /// The code for a launch with this argument block. If there is none, the compiler is set to work.
    #[inline]
    pub(crate) fn for_launch(&self, grid: &Grid, block: &[u8]) -> Result<Lookup<'_>> {
        let list = match self {
            Self::Built(only) => return Ok(Lookup::Ready(only)),
            Self::OnDemand(list) => list,
        };
        let wanted = describe_launch(list.generator.device.info(), &list.info, grid, block);
        match list.find(&wanted) {
            Some(found) => Ok(Lookup::Ready(found)),
            None => list.obtain(wanted),
        }
    }
}

impl OnDemand {
    fn all(&self) -> impl Iterator<Item = &Baseline> {
        std::iter::successors(self.first.get(), |each| each.next.get()).map(Box::as_ref)
    }

    fn lanes(&self) -> u32 {
        self.generator.device.info().lanes
    }

    #[inline]
    fn find(&self, wanted: &Specialisation) -> Option<&Baseline> {
        (self.all()).find(|each| serves(&each.specialisation, wanted, self.lanes()))
    }

    #[cold]
    fn obtain(self: &Arc<Self>, mut wanted: Specialisation) -> Result<Lookup<'_>> {
        let mut coming = self.coming.lock();
        // Another thread may have been quicker.
        if let Some(found) = self.find(&wanted) {
            return Ok(Lookup::Ready(found));
        }
        if let Some((_, known)) = coming
            .iter()
            .find(|it| serves(&it.0, &wanted, self.lanes()))
        {
            return Ok(Lookup::Coming(known.clone()));
        }
        if self.all().count() + coming.len() >= MAX_FORMATS {
            wanted.assumptions.constants.clear();
        }
        if let Some(code) = self.generator.compiler.cached(&self.info, &wanted) {
            return self.add(wanted, code).map(Lookup::Ready);
        }

        let done = UserEvent::new();
        let new = Coming {
            event: done.event().clone(),
            failure: Arc::default(),
        };
        coming.push((wanted.clone(), new.clone()));
        drop(coming);
        let (list, failure) = (Arc::clone(self), Arc::clone(&new.failure));
        background::run_needed(move || {
            let code = list.generator.compile(&list.info, &wanted);
            let mut coming = list.coming.lock();
            coming.retain(|(_, each)| each.event != *done.event());
            if let Err(error) = code.and_then(|code| list.add(wanted, code)) {
                let _ = failure.set(error);
            }
            drop(coming);
            let _ = done.set(Ok(()));
        });
        Ok(Lookup::Coming(new))
    }

    /// The caller holds the lock.
    fn add(&self, mut specialisation: Specialisation, code: Generated) -> Result<&Baseline> {
        let kernel = self.generator.load(&self.info, &code, false)?;
        // Unless the compiler has put off vectorising, the code suits a large grid just as well.
        specialisation.assumptions.has_few_items &=
            kernel.limits().group_multiple == 1 && code.promising_lanes.is_some();
        let baseline = Baseline {
            kernel,
            specialisation,
            promising_lanes: code.promising_lanes,
            remark: code.remark,
            build_time: code.time,
            next: OnceLock::new(),
        };
        let end = self.all().last().map_or(&self.first, |last| &last.next);
        Ok(end.get_or_init(|| Box::new(baseline)))
    }
}

/// Whether the code for `built` is right for the launch that wants `wanted`, and not slow for it.
#[inline]
fn serves(built: &Specialisation, wanted: &Specialisation, register_lanes: u32) -> bool {
    let (Lanes::AtMost(lanes), Lanes::AtMost(wanted_lanes)) =
        (built.vectors.lanes, wanted.vectors.lanes)
    else {
        return false;
    };
    built.vectors.axis == wanted.vectors.axis
        && (lanes == 1) == (wanted_lanes == 1)
        && lanes >= wanted_lanes.min(register_lanes)
        && built.assumptions.follow_from(&wanted.assumptions)
}

#[inline]
fn describe_launch(
    device: &DeviceInfo,
    info: &KernelInfo,
    grid: &Grid,
    block: &[u8],
) -> Specialisation {
    let is_format =
        |each: &ArgumentInfo| matches!(each.kind, ArgumentKind::Image | ArgumentKind::Sampler);
    let items = grid.size.into_iter().fold(1, u64::saturating_mul);
    // A kernel that prints never gets another version.
    let is_final = info.uses_printf;
    let mut assumptions = Assumptions {
        has_few_items: items <= FEW_ITEMS && !is_final,
        ..facts_about_grid(device, info, grid)
    };
    if info.arguments.iter().any(is_format) {
        assumptions.constants = KnownInteger::all_in(info, block, is_format);
    }
    let vectors = if info.needs_lockstep {
        Vectors {
            axis: (info.has_sub_groups_in_rows(grid.group, grid.size[0])).then_some(0),
            ..Vectors::default()
        }
    } else if info.uses_groups {
        vectors_in_groups(grid.group)
    } else {
        vectors_in_grid(grid, device.compute_units)
    };
    Specialisation {
        assumptions,
        vectors,
        effort: if is_final {
            Effort::Full
        } else {
            Effort::Quick
        },
        ..Specialisation::default()
    }
}

/// What code for a CPU gains by knowing of a grid.
#[inline]
pub(crate) fn facts_about_grid(device: &DeviceInfo, info: &KernelInfo, grid: &Grid) -> Assumptions {
    let is_flat = |axis: usize| grid.size[axis] == 1 || (info.uses_groups && grid.group[axis] == 1);
    let lanes = Lanes::for_row(grid.group[0].into()).min(device.lanes);
    let widths = u64::from(grid.group[0]) | grid.size[0];
    let has_whole_vectors = info.uses_groups && widths.trailing_zeros() >= lanes.trailing_zeros();
    Assumptions {
        has_small_ids: has_small_ids(grid),
        flat_axes: [false, is_flat(1), is_flat(2)],
        row_multiple: if has_whole_vectors { lanes } else { 0 },
        ..Assumptions::default()
    }
}

fn has_small_ids(grid: &Grid) -> bool {
    (0..3)
        .all(|axis| grid.offset[axis].saturating_add(grid.size[axis]) < Assumptions::SMALL_ID_LIMIT)
}

const ONE_LANE: Vectors = Vectors {
    lanes: Lanes::AtMost(1),
    axis: None,
};

fn vectors_in_groups(group: [u32; 3]) -> Vectors {
    match group[..2].iter().position(|&extent| extent > 1) {
        Some(axis) => Vectors {
            lanes: Lanes::AtMost(Lanes::for_row(group[axis].into())),
            axis: Some(axis),
        },
        None => ONE_LANE,
    }
}

/// For a kernel that cannot see its groups, so that the plugin chooses them.
fn vectors_in_grid(grid: &Grid, cores: u32) -> Vectors {
    let [width, height, depth] = grid.size;
    let (items, fewest) = (
        width.saturating_mul(height).saturating_mul(depth),
        u64::from(Lanes::FEWEST),
    );
    let is_tasks =
        items < fewest * u64::from(cores) || (grid.group == [1; 3] && items <= MAX_TASKS);
    let axis = match (width >= fewest, height >= fewest) {
        _ if is_tasks => return ONE_LANE,
        (true, true) => None,
        (true, false) => Some(0),
        (false, true) => Some(1),
        (false, false) => return ONE_LANE,
    };
    Vectors {
        axis,
        ..Vectors::default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn grid(size: [u64; 3], group: [u32; 3]) -> Grid {
        Grid {
            dimensions: 3,
            offset: [0; 3],
            size,
            group,
        }
    }

    #[test]
    fn vectors_run_where_there_are_work_items() {
        let vectors = |size, group| vectors_in_grid(&grid(size, group), 16);
        assert_eq!(vectors([16, 1, 1], [16, 1, 1]), ONE_LANE);
        assert_eq!(vectors([512, 1, 1], [1, 1, 1]), ONE_LANE);
        assert_eq!(vectors([1, 1, 9000], [1, 1, 9]), ONE_LANE);
        assert_eq!(vectors([9000, 1, 1], [1, 1, 1]).axis, Some(0));
        assert_eq!(vectors([3, 900, 1], [3, 9, 1]).axis, Some(1));
        assert_eq!(vectors([90, 90, 1], [9, 9, 1]), Vectors::default());
    }

    #[test]
    fn ids_are_small_only_if_the_last_one_and_the_size_fit_an_int() {
        let at = |offset| Grid {
            offset: [0, offset, 0],
            ..grid([8, 8, 1], [1; 3])
        };
        assert!(has_small_ids(&at((1 << 31) - 9)));
        assert!(!has_small_ids(&at((1 << 31) - 8)));
        assert!(!has_small_ids(&at(u64::MAX)));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        /// Code whose vectors run down a column has no room for a group of several columns.
        #[test]
        fn a_baseline_serves_its_own_groups_and_a_column_only_columns(
            first in [1..4u32, 1..70u32], second in [1..4u32, 1..70u32],
        ) {
            let [built, wanted] = [first, second].map(|[x, y]| Specialisation {
                vectors: vectors_in_groups([x, y, 1]),
                ..Specialisation::default()
            });
            prop_assert!(serves(&built, &built, 16));
            if built.vectors.axis == Some(1) && serves(&built, &wanted, 16) {
                prop_assert_eq!(second[0], 1);
            }
        }
    }
}
