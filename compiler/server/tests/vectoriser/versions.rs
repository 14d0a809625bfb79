//! Compares every version of a generated kernel with one unoptimised lane.

use crate::generate::{Program, Random};
use crate::processor::native_builds;
use crate::run::{Build, Kernel, Launch, ORACLE};
use crate::{random_numbers, results_of};

/// Only these may keep a generated kernel from being specialised.
pub const OBSTACLES: [&str; 2] = ["it is too large", "a barrier depends on the work-item"];

fn random_build(random: &mut Random) -> Build {
    let builds = native_builds();
    let widest = &builds[builds.len().saturating_sub(2)..];
    Build {
        features: random.pick(&["", "", "", "slow-gathers", crate::processor::MANY_LANES]),
        ..random.pick(&[&builds, widest].concat())
    }
}

pub fn assert_same(got: &[(Launch, Vec<u32>)], wanted: &[(Launch, Vec<u32>)], source: &str) {
    for ((launch, got), (_, wanted)) in got.iter().zip(wanted) {
        if let Some(at) = (0..got.len()).find(|&at| got[at] != wanted[at]) {
            let (got, wanted) = (got[at], wanted[at]);
            panic!("{source}\n{launch:?}: word {at} is {got:#x}, not {wanted:#x}");
        }
    }
}

/// Tries the vector entry, the scalar entry, and three specialisations for one of the launches.
pub fn assert_agree(program: &Program, seed: u64, choose: fn(&mut Random) -> Launch) {
    let (source, mut random) = (&program.source, Random(seed << 10));
    let oracle = Kernel::compile(source, ORACLE);

    let build = random_build(&mut random);
    println!("seed {seed}, {build:?}");
    let results = |kernel: &Kernel| results_of(kernel, program, seed, choose, random_numbers);
    let (wanted, mut kernel) = (results(&oracle), Kernel::compile(source, build));
    assert!(kernel.description.lanes > 1, "{source}\n{}", kernel.remark);
    assert_same(&results(&kernel), &wanted, source);
    if kernel.take_scalar_entry() {
        assert_same(&results(&kernel), &wanted, source);
    }

    let (build, launch) = (random_build(&mut random), choose(&mut random));
    let numbers = random_numbers(&mut random);
    let mut ways = vec!["1x", "1x", "2x", "4x"];
    ways.extend((launch.local[1] % 2 == 0).then_some("2y"));
    let way = random.pick(&ways);
    println!("seed {seed}, {build:?}, {way}, {launch:?}, {numbers:?}");
    let results = |kernel: &Kernel| results_of(kernel, program, seed, |_| launch, |_| numbers);
    let (wanted, lanes) = (results(&oracle), random.pick(&[1, 1, 4, 8, 16, 32, 64]));
    let kernel = Kernel::with_lanes(source, build, lanes, launch);
    assert_same(&results(&kernel), &wanted, source);
    let kernel = Kernel::baseline(source, build, launch, random.below(3) == 0);
    assert_same(&results(&kernel), &wanted, source);
    match Kernel::specialise(source, build, launch, way, &numbers) {
        Ok(kernel) => assert_same(&results(&kernel), &wanted, source),
        Err(log) => assert!(OBSTACLES.iter().any(|each| log.contains(each)), "{log}"),
    }
}
