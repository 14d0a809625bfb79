//! The code that a kernel runs until the autotuner finds better.
//!
//! Where the build has made none, it is generated for the first launch that needs it. It knows only
//! so much of that launch as most others will share, so a kernel seldom needs more than one.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use gantry_compiler::{
    ArgumentInfo, ArgumentKind, Assumptions, KernelInfo, KnownInteger, Lanes, Specialisation,
    Vectors,
};
use gantry_core::{DeviceInfo, Grid, Kernel, Result};
use gantry_os::sync::Mutex;

use crate::generator::Generator;

/// A kernel that has this many baselines gets one that takes images of any format.
const MAX_FORMATS: usize = 8;
/// Programs that are written for CPUs give each core a few long tasks, as groups of one work-item.
const MAX_TASKS: u64 = 1024;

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
    OnDemand {
        generator: Arc<Generator>,
        first: OnceLock<Box<Baseline>>,
        /// Held while one is generated, so that threads do not each generate the same.
        adding: Mutex<()>,
    },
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

    pub(crate) fn on_demand(generator: Arc<Generator>) -> Self {
        Self::OnDemand {
            generator,
            first: OnceLock::new(),
            adding: Mutex::new(()),
        }
    }

    /// The code for a launch with this argument block. That may run the compiler.
    #[inline]
    pub(crate) fn for_launch(
        &self,
        info: &KernelInfo,
        grid: &Grid,
        block: &[u8],
    ) -> Result<&Baseline> {
        let (generator, first, adding) = match self {
            Self::Built(only) => return Ok(only),
            Self::OnDemand {
                generator,
                first,
                adding,
            } => (generator, first, adding),
        };
        let device = generator.device.info();
        let wanted = describe_launch(device, info, grid, block);
        let find =
            || all_from(first).find(|each| serves(&each.specialisation, &wanted, device.lanes));
        if let Some(found) = find() {
            return Ok(found);
        }
        let _adding = adding.lock();
        // Another thread may have been quicker.
        find().map_or_else(|| add(generator, first, info, wanted.clone()), Ok)
    }
}

fn all_from(first: &OnceLock<Box<Baseline>>) -> impl Iterator<Item = &Baseline> {
    std::iter::successors(first.get(), |each| each.next.get()).map(Box::as_ref)
}

#[cold]
fn add<'a>(
    generator: &Generator,
    first: &'a OnceLock<Box<Baseline>>,
    info: &KernelInfo,
    mut specialisation: Specialisation,
) -> Result<&'a Baseline> {
    if all_from(first).count() >= MAX_FORMATS {
        specialisation.assumptions.constants.clear();
    }
    let code = generator.compile(info, &specialisation)?;
    let baseline = Baseline {
        kernel: generator.load(info, &code, false)?,
        specialisation,
        promising_lanes: code.promising_lanes,
        remark: code.remark,
        build_time: code.time,
        next: OnceLock::new(),
    };
    let end = all_from(first).last().map_or(first, |last| &last.next);
    Ok(end.get_or_init(|| Box::new(baseline)))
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
    let mut assumptions = Assumptions {
        has_small_ids: has_small_ids(grid),
        ..Assumptions::default()
    };
    if info.arguments.iter().any(is_format) {
        assumptions.constants = KnownInteger::all_in(info, block, is_format);
    }
    let vectors = if info.uses_groups {
        vectors_in_groups(grid.group)
    } else {
        vectors_in_grid(grid, device.compute_units)
    };
    Specialisation {
        assumptions,
        vectors,
        ..Specialisation::default()
    }
}

pub(crate) fn has_small_ids(grid: &Grid) -> bool {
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
