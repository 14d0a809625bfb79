//! A specialisation must give the results of the kernel that it was made from.

use gantry_abi::GANTRY_KERNEL_IGNORES_GROUPS;

use crate::generate::{self, Random};
use crate::processor::native_builds;
use crate::run::{Build, Fenced, Kernel, Launch, ORACLE};
use crate::versions::{OBSTACLES, assert_same};
use crate::{jumps, random_launch, random_numbers, results_of};

/// A grid, and the ways to specialise for it.
const SHAPES: [([u64; 3], [u32; 3], &[&str]); 7] = [
    ([70, 3, 2], [1, 1, 1], &["1x"]),
    ([512, 1, 1], [256, 1, 1], &["1x", "2x", "4x"]),
    ([48, 16, 1], [16, 8, 1], &["4y", "2y", "8y", "4x", "swap"]),
    ([30, 12, 2], [10, 6, 1], &["3y", "2y", "5x"]),
    ([16, 8, 8], [4, 4, 4], &["4z", "2z", "4y", "1x"]),
    ([5, 40, 1], [1, 20, 1], &["swap", "4y", "1x", "1x"]),
    ([8, 40, 1], [1, 20, 1], &["2x", "4x"]),
];

#[test]
fn generated_kernels_keep_their_results() {
    let widest = native_builds().pop().unwrap();
    let mut refused = 0;
    for seed in crate::seeds(32) {
        let (program, mut random) = (generate::program(seed), Random(seed << 8));
        let (global, local, ways) = random.pick(&SHAPES);
        let (way, offset) = (random.pick(ways), random.pick(&[0, 3]));
        let launch = Launch {
            global,
            local,
            offset: [offset, 0, 0],
        };
        let results =
            |kernel: &Kernel| results_of(kernel, &program, seed, |_| launch, random_numbers);
        match Kernel::specialise(&program.source, widest, local, way, &[]) {
            Ok(kernel) => {
                let (got, wanted) = (
                    results(&kernel),
                    results(&Kernel::compile(&program.source, ORACLE)),
                );
                assert!(
                    got == wanted,
                    "{}\nseed {seed}, {way}, {launch:?}",
                    program.source
                );
            }
            Err(log) => {
                assert!(
                    OBSTACLES.iter().any(|each| log.contains(each)),
                    "seed {seed}: {log}"
                );
                refused += 1;
            }
        }
    }
    assert!(4 * refused <= crate::seeds(32).count(), "{refused} refused");
}

#[test]
fn known_arguments_keep_the_results() {
    let builds = native_builds();
    for seed in crate::seeds(32) {
        let (program, mut random) = (generate::program(seed), Random(seed << 9));
        let (global, local, _) = random.pick(&SHAPES);
        let (numbers, build) = (random_numbers(&mut random), random.pick(&builds));
        let launch = Launch {
            global,
            local,
            offset: [0; 3],
        };
        let results = |kernel| results_of(&kernel, &program, seed, |_| launch, |_| numbers);
        let kernel = Kernel::specialise(&program.source, build, launch, "1x", &numbers).unwrap();
        assert!(
            results(kernel) == results(Kernel::compile(&program.source, ORACLE)),
            "{}\nseed {seed}, {build:?}, {launch:?}, {numbers:?}",
            program.source
        );
    }
}

#[test]
fn any_lanes_keep_the_results() {
    let builds = native_builds();
    for seed in crate::seeds(12) {
        let (program, mut random) = (generate::program(seed), Random(seed << 11));
        let (launch, build) = (random_launch(&mut random), random.pick(&builds));
        let lanes = random.pick(&[1, 4, 8, 16]);
        let results = |kernel| results_of(&kernel, &program, seed, |_| launch, random_numbers);
        let got = results(Kernel::with_lanes(&program.source, build, lanes, launch));
        let wanted = results(Kernel::compile(&program.source, ORACLE));
        assert_same(&got, &wanted, &program.source);
    }
}

#[test]
fn random_jumps_keep_their_results() {
    let build = Build {
        features: "lanes=1",
        ..native_builds()[0]
    };
    for seed in crate::seeds(32) {
        let source = jumps::random_source(seed);
        let way = ["2x", "4x", "5x"][seed as usize % 3];
        let kernel = Kernel::specialise(&source, build, jumps::GROUP, way, &[]).unwrap();
        let wanted = jumps::results(&Kernel::compile(&source, ORACLE));
        assert!(jumps::results(&kernel) == wanted, "{way}\n{source}");
    }
}

#[test]
fn kernels_that_could_tell_are_refused() {
    let build = native_builds()[0];
    let refusal = |body: &str| {
        let source = format!("kernel void run(global int *p, global float *f) {{ {body} }}");
        Kernel::specialise(&source, build, [8, 1, 1], "2x", &[]).err()
    };
    assert_eq!(refusal("atomic_inc(p);"), None);
    assert_eq!(refusal("f[get_global_id(0)] = rsqrt(acosh(*f));"), None);
    for (body, cause) in [
        ("p[1] = *(volatile global int *)p;", "volatile"),
        ("while (atomic_xchg(p, 1)) {}", "atomic"),
        (
            "*p = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); p[1] = 1;",
            "fence",
        ),
        (
            "if (p[get_local_id(0)]) return; barrier(CLK_GLOBAL_MEM_FENCE); *f = 1;",
            "barrier",
        ),
    ] {
        let log = refusal(body).expect(body);
        assert!(log.contains(cause), "{body}: {log}");
    }
}

#[test]
fn a_known_group_size_does_not_change_rounding() {
    let source = "kernel void run(global float *out) {
        out[get_global_id(0)] = get_local_size(0) * 0.1f - 10.0f * (get_global_id(0) > 9);
    }";
    for build in native_builds() {
        let results = |kernel: Kernel| {
            let out = crate::run::Fenced::new(&[0; 400]);
            kernel.run(jumps::LAUNCH, &[&out], &[]);
            out.words()
        };
        let specialised = Kernel::specialise(source, build, jumps::GROUP, "1x", &[]).unwrap();
        assert_eq!(
            results(specialised),
            results(Kernel::compile(source, build))
        );
    }
}

#[test]
fn vectors_run_across_groups_of_one_that_have_local_memory() {
    let source = "kernel void run(global uint *out, global uint *a, global uint *b, int n) {
        local uint table[8], count;
        uint group = get_group_id(0);
        for (int i = 0; i < 8; i++) table[i] = group * i + get_local_id(0);
        count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < group % 5; i++) atomic_add(&count, table[(group + i * n) % 8]);
        out[group] = count + get_num_groups(0);
    }";
    let sum = |group: u32| {
        (0..group % 5)
            .map(|i| group * ((group + 3 * i) % 8))
            .sum::<u32>()
    };
    let expected = Vec::from_iter((0..50).map(|group| sum(group) + 50));
    for build in native_builds() {
        let kernel = Kernel::specialise(source, build, [1, 1, 1], "1x", &[3]).unwrap();
        let ignores_groups = kernel.description.flags & GANTRY_KERNEL_IGNORES_GROUPS != 0;
        assert!(
            ignores_groups && kernel.description.lanes > 1,
            "{}",
            kernel.remark
        );
        let out = Fenced::zeroed(4 * expected.len());
        kernel.run(crate::cases::linear(50, 25), &[&out; 3], &[3]);
        assert_eq!(out.words(), expected);
    }
}

#[test]
fn joined_groups_of_one_keep_their_results() {
    let builds = native_builds();
    for seed in crate::seeds(16) {
        let (program, mut random) = (generate::program(seed), Random(seed << 12));
        let (way, build) = (random.pick(&["2x", "4x", "3y"]), random.pick(&builds));
        let launch = Launch {
            global: [20, 3, 2],
            local: [1; 3],
            offset: [random.pick(&[0, 3]), 0, 0],
        };
        let results = |kernel| results_of(&kernel, &program, seed, |_| launch, random_numbers);
        match Kernel::specialise(&program.source, build, launch, way, &[]) {
            Ok(kernel) => {
                let wanted = results(Kernel::compile(&program.source, ORACLE));
                assert_same(&results(kernel), &wanted, &program.source);
            }
            Err(log) => assert!(log.contains("it is too large"), "seed {seed}: {log}"),
        }
    }
}

#[test]
fn joined_groups_take_tickets_but_no_locks() {
    let joined = |parameter: &str, body: &str| {
        let source = format!("kernel void run(global uint *p {parameter}) {{ {body} }}");
        Kernel::specialise(&source, native_builds()[0], [1; 3], "4x", &[])
    };
    let tickets = "local uint own[4];
        for (uint i = 0; i < 4; i++) own[i] = get_group_id(0) * i;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < get_num_groups(0); i++)
            if (own[i % 4] == 9) p[1 + atomic_inc(p)] = 100 * get_group_id(0) + i;";
    let out = Fenced::zeroed(4 * 7);
    let launch = crate::cases::linear(12, 1);
    joined("", tickets).unwrap().run(launch, &[&out], &[]);
    let mut got = out.words();
    got.sort_unstable();
    // Group 3 finds a 9 in steps 3, 7 and 11, and group 9 in steps 1, 5 and 9.
    assert_eq!(got, [6, 303, 307, 311, 901, 905, 909]);

    let lock = "while (atomic_xchg(p, 1)) {} p[1]++; atomic_xchg(p, 0);";
    assert!(joined("", lock).err().unwrap().contains("may wait"));
    let given = joined(", local uint *q", "*q = 1; p[0] = *q;");
    assert!(given.err().unwrap().contains("local memory"));
}

#[test]
fn only_long_kernels_without_loops_put_off_their_vectors() {
    let lanes = |steps: usize, header: &str, is_few: bool| {
        let body = "x = sin(x) + log(x * x + 2);".repeat(steps);
        let source = format!(
            "kernel void run(global float *p, int n) {{
                float x = p[get_global_id(0)]; {header} {{ {body} }} p[get_global_id(0)] = x;
            }}"
        );
        let kernel = Kernel::baseline(&source, native_builds()[0], [64, 1, 1].into(), is_few);
        kernel.description.lanes
    };
    assert_eq!(lanes(20, "", true), 1);
    assert_ne!(lanes(20, "", false), 1);
    assert_ne!(lanes(1, "", true), 1);
    assert_ne!(lanes(20, "for (int i = 0; i < n; i++)", true), 1);
}
