//! Vectorised kernels must give the results of one unoptimised lane, on every instruction set.
//!
//! `VECTORISER_SEEDS=FIRST..END` tries other generated kernels than the usual ones.

mod boundaries;
mod cases;
mod floats;
mod generate;
mod jumps;
mod long_kernels;
#[cfg_attr(target_arch = "x86_64", path = "processor/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "processor/aarch64.rs")]
mod processor;
mod run;
mod specialised;
mod sub_groups;
mod vector_types;
mod versions;
mod waiting;

use generate::{INPUT_BYTES, ITEMS, Program, Random, WORDS_PER_STORE};
use processor::native_builds;
use run::{Build, Fenced, Kernel, Launch, ORACLE};

fn random_launch(random: &mut Random) -> Launch {
    let (global, local) = random.pick(&[
        ([512, 1, 1], [256, 1, 1]),
        ([256, 3, 1], [128, 1, 1]),
        ([333, 2, 1], [100, 2, 1]),
        ([64, 8, 2], [16, 4, 2]),
        ([75, 5, 2], [24, 3, 1]),
        ([32, 16, 2], [8, 8, 1]),
        ([16, 12, 4], [4, 4, 4]),
        ([21, 4, 3], [7, 2, 3]),
        ([5, 40, 1], [1, 20, 1]),
    ]);
    Launch {
        global,
        local,
        offset: [random.pick(&[0, 0, 0, 3, 64]), 0, 0],
    }
}

fn random_numbers(random: &mut Random) -> [i32; 2] {
    [
        random.pick(&[7, 64, 100, 256, 1000]),
        random.pick(&[0, 1, 5, 16, 32, 64]),
    ]
}

fn results(kernel: &Kernel, program: &Program, seed: u64) -> Vec<(Launch, Vec<u32>)> {
    results_of(kernel, program, seed, random_launch, random_numbers)
}

/// The output and the atomic totals of a few launches.
fn results_of(
    kernel: &Kernel,
    program: &Program,
    seed: u64,
    choose: impl Fn(&mut Random) -> Launch,
    choose_numbers: impl Fn(&mut Random) -> [i32; 2],
) -> Vec<(Launch, Vec<u32>)> {
    let mut random = Random(!seed);
    let input: Vec<u8> = (0..INPUT_BYTES).map(|_| random.next() as u8).collect();
    let input = Fenced::new(&input);
    let launch = |_| {
        let output = Fenced::new(&vec![0x11; program.stores * ITEMS * WORDS_PER_STORE * 4]);
        let totals = Fenced::new(&[0; 48]);
        let numbers = choose_numbers(&mut random);
        let launch = choose(&mut random);
        kernel.run(launch, &[&input, &output, &totals], &numbers);
        (launch, [output.words(), totals.words()].concat())
    };
    (0..6).map(launch).collect()
}

/// The first `usual` seeds, unless others are asked for.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("VECTORISER_SEEDS") else {
        return 0..usual;
    };
    let (first, end) = text
        .split_once("..")
        .expect("VECTORISER_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn generated_kernels_match_one_lane() {
    let builds = native_builds();
    for seed in seeds(32) {
        let program = generate::program(seed);
        let expected = results(&Kernel::compile(&program.source, ORACLE), &program, seed);
        let widest = builds[builds.len() - 1];
        let other = match seed % 8 {
            0 => Build {
                features: processor::MANY_LANES,
                ..widest
            },
            2 | 3 => Build {
                features: "slow-gathers",
                ..widest
            },
            1 => Build {
                features: "lanes=1",
                ..widest
            },
            _ => builds[(seed / 8 + seed) as usize % (builds.len() - 1).max(1)],
        };
        for build in [widest, other] {
            println!("seed {seed}, {build:?}");
            let mut kernel = Kernel::compile(&program.source, build);
            let expects_vectors = build.features != "lanes=1";
            assert_eq!(
                kernel.description.lanes > 1,
                expects_vectors,
                "{}\n{}",
                program.source,
                kernel.remark
            );
            let mut all = results(&kernel, &program, seed);
            if kernel.take_scalar_entry() {
                all.extend(results(&kernel, &program, seed));
            }
            for ((launch, got), (_, wanted)) in all.iter().zip(expected.iter().cycle()) {
                let wrong = got
                    .iter()
                    .zip(wanted)
                    .position(|(got, wanted)| got != wanted);
                assert_eq!(
                    wrong, None,
                    "{}\nseed {seed}, {build:?}, {launch:?}",
                    program.source
                );
            }
        }
    }
}
