//! Random graphs of `goto`s, which mix uniform and divergent branches as no nesting of `if`s does.

use crate::generate::Random;
use crate::processor::native_builds;
use crate::run::{Fenced, Kernel, Launch, ORACLE};

const ITEMS: usize = 100;
pub const GROUP: [u32; 3] = [ITEMS as u32, 1, 1];
pub const LAUNCH: Launch = Launch {
    global: [ITEMS as u64, 1, 1],
    local: GROUP,
    offset: [0; 3],
};
const BLOCKS: usize = 9;
/// The bits of `n` that the uniform branches test.
const UNIFORM_BITS: usize = 4;

/// Most blocks only compute, so they run even for no lane.
fn block(random: &mut Random, number: usize) -> String {
    let factor = number + 3;
    let work = match random.below(5) {
        0 => format!("out[{} + i] += a + u;", ITEMS * (number + 1)),
        1 => format!("a = (a * {factor} ^ a >> 3) * (a + u) + (a >> 2);"),
        _ => format!("u = (u * {factor} ^ n >> 1) * (u + {number}) + (u >> 2);"),
    };
    let [far, near] = [4, 2].map(|reach| (number + 1 + random.below(reach)).min(BLOCKS));
    let branch = match random.below(12) {
        0..=4 => format!("if (n >> {} & 1) goto b{far};", random.below(UNIFORM_BITS)),
        5..=8 => format!("if (i >> {} & 1) goto b{far};", random.below(6)),
        9 => format!("if (laps++ < i % 3) goto b{};", random.below(number + 1)),
        _ => String::new(),
    };
    format!("b{number}: {work} {branch} goto b{near};\n")
}

pub fn results(kernel: &Kernel) -> Vec<Vec<u32>> {
    let run = |n| {
        let out = Fenced::new(&[0; 4 * ITEMS * (BLOCKS + 1)]);
        kernel.run(LAUNCH, &[&out], &[n]);
        out.words()
    };
    (0..1 << UNIFORM_BITS).map(run).collect()
}

fn source_of(blocks: &str) -> String {
    format!(
        "kernel void run(global uint *out, int n) {{
            uint i = get_global_id(0), a = i * 2654435761u >> 7, u = n, laps = 0;
            {blocks}
            b{BLOCKS}: out[i] = a + u;
        }}"
    )
}

pub fn random_source(seed: u64) -> String {
    let mut random = Random(seed);
    let blocks: String = (0..BLOCKS)
        .map(|number| block(&mut random, number))
        .collect();
    source_of(&blocks)
}

fn assert_source_matches_one_lane(source: &str) {
    let [widest, oracle] = [native_builds().pop().unwrap(), ORACLE]
        .map(|build| results(&Kernel::compile(source, build)));
    assert!(widest == oracle, "{source}");
}

fn assert_matches_one_lane(blocks: &str) {
    assert_source_matches_one_lane(&source_of(blocks));
}

#[test]
fn random_jumps_match_one_lane() {
    for seed in crate::seeds(32) {
        assert_source_matches_one_lane(&random_source(seed));
    }
}

#[test]
fn a_block_that_runs_for_no_lane_does_not_start_the_next() {
    assert_matches_one_lane(
        "if (n & 1) { out[100 + i] = 1; if (i & 1) goto cheap; goto join; }
        out[200 + i] = 2;
        if (n & 2) goto cheap;
        out[300 + i] = 3;
        if (i & 2) out[400 + i] = 4;
        goto b9;
        cheap: u = (u * 3 ^ n >> 1) * (u + 3) + (u >> 2);
        join: out[500 + i] = u + 5;",
    );
}

#[test]
fn a_block_that_runs_for_no_lane_passes_on_no_value() {
    assert_matches_one_lane(
        "if (n & 1) {
            out[100 + i] = 1;
            if (i & 1) goto b9;
            out[200 + i] = 2;
            if (n & 2) goto cheap;
            out[300 + i] = 3;
            goto meet;
        }
        out[400 + i] = 4;
        if (n & 4) goto b9;
        cheap: u = (u * 3 ^ n >> 1) * (u + 3) + (u >> 2);
        meet: out[500 + i] = u;",
    );
}

#[test]
fn one_branch_may_lead_to_both_entries_of_a_loop() {
    assert_matches_one_lane(
        "if (i & 1) goto second;
        first: u = (u * 5 ^ n >> 1) * (u + 2) + (u >> 2);
        if (i & 1) goto third;
        second: a = (a * 6 ^ a >> 3) * (a + u) + (a >> 2);
        if (i & 1) goto b9;
        third: u = (u * 7 ^ n >> 1) * (u + 4) + (u >> 2);
        if (laps++ >= (i & 3)) goto b9;
        out[100 + i] += a + u;
        if (n & 8) goto second;
        goto first;",
    );
}
