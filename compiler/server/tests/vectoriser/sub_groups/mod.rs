//! Every version of a kernel gives its sub-groups the same work-items, and the results of a model.

mod model;

use gantry_compiler::register_lanes;

use crate::generate::Random;
use crate::processor::native_builds;
use crate::run::{Build, Fenced, Kernel, Launch};
use crate::seeds;
use model::{Program, VARIABLES, WORDS};

/// Rows of whole sub-groups, rows that sub-groups span, and partial groups of both kinds.
const LAUNCHES: [([u64; 3], [u32; 3]); 8] = [
    ([256, 1, 1], [128, 1, 1]),
    ([150, 2, 1], [100, 1, 1]),
    ([128, 4, 1], [64, 2, 1]),
    ([70, 3, 2], [64, 2, 2]),
    ([14, 6, 3], [7, 3, 3]),
    ([8, 8, 4], [4, 4, 4]),
    ([2, 40, 1], [1, 20, 1]),
    ([5, 1, 1], [1, 1, 1]),
];

fn requiring(size: u32) -> String {
    format!("__attribute__((intel_reqd_sub_group_size({size})))")
}

/// All points below `extent`, with the first coordinate running fastest.
fn points([width, height, depth]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    (0..width * height * depth)
        .map(move |at| [at % width, at / width % height, at / width / height])
}

/// The variables of each work-item, by its global linear id.
fn modelled(
    program: &Program,
    Launch { global, local, .. }: Launch,
    size: u32,
) -> Vec<[u32; VARIABLES]> {
    let mut all = vec![[0; VARIABLES]; points(global).count()];
    let local = local.map(u64::from);
    for group in points([0, 1, 2].map(|axis| global[axis].div_ceil(local[axis]))) {
        let origin = [0, 1, 2].map(|axis| group[axis] * local[axis]);
        let ids =
            points([0, 1, 2].map(|axis| local[axis].min(global[axis] - origin[axis]))).map(|id| {
                let [x, y, z] = [0, 1, 2].map(|axis| origin[axis] + id[axis]);
                (
                    ((z * global[1] + y) * global[0] + x) as u32,
                    id.map(|it| it as u32),
                )
            });
        let ids = Vec::from_iter(ids);
        for ((at, _), variables) in ids.iter().zip(program.run(&ids, size)) {
            all[*at as usize] = variables;
        }
    }
    all
}

fn output(kernel: &Kernel, launch: Launch) -> Vec<u32> {
    let out = Fenced::zeroed(points(launch.global).count() * WORDS * 4);
    kernel.run(launch, &[&out], &[]);
    out.words()
}

/// A version that serves `launch`, as the runtime or the autotuner might ask for it.
fn other_version(
    random: &mut Random,
    source: &str,
    build: Build,
    launch: Launch,
    size: u32,
) -> Kernel {
    let [x, y, z] = launch.local;
    let is_whole = |items: u64| items.is_multiple_of(size.into());
    let lies_in_rows = y * z == 1 || (is_whole(x.into()) && is_whole(launch.global[0]));
    let divides = (0..3).all(|axis| launch.global[axis].is_multiple_of(launch.local[axis].into()));
    let fixed = format!("{x},{y},{z},1x");
    let arguments: &[&str] = match random.below(4) {
        0 => {
            let options = "-cl-std=CL3.0 -cl-opt-disable";
            return Kernel::compile(source, Build { options, ..build });
        }
        1 | 2 if divides => &["--specialise", &fixed],
        _ if lies_in_rows => &["--specialise", "any", "--axis", "0"],
        _ if x == 1 => &["--specialise", "any", "--axis", "1"],
        _ => &["--specialise", "any"],
    };
    println!("{arguments:?}");
    Kernel::build(source, build, arguments).unwrap_or_else(|log| panic!("{source}\n{log}"))
}

#[test]
fn generated_kernels_match_the_model_in_every_version() {
    for seed in seeds(8) {
        let mut random = Random(seed);
        let build = Build {
            options: "-cl-std=CL3.0",
            ..random.pick(&native_builds())
        };
        let required = [
            None,
            Some(32),
            Some(8),
            None,
            Some(16),
            Some(1),
            Some(4),
            Some(64),
        ][seed as usize % 8];
        let size = required.unwrap_or(register_lanes(build.architecture));
        let exchanges = seed % 7 != 3;
        let program = Program::new(&mut random, size, exchanges);
        let source = program.source(&required.map(requiring).unwrap_or_default());
        println!("seed {seed}, {build:?}");

        let kernel = Kernel::compile(&source, build);
        assert!(
            !exchanges || size == 1 || kernel.description.lanes == size,
            "{}",
            kernel.remark
        );
        let launches = LAUNCHES.map(|(global, local)| Launch {
            global,
            local,
            offset: [random.pick(&[0, 3, (1 << 31) - 3]), 0, 0],
        });
        for launch in launches {
            let got = output(&kernel, launch);
            for (item, wanted) in modelled(&program, launch, size).iter().enumerate() {
                assert_eq!(
                    &got[item * WORDS..][..VARIABLES],
                    wanted,
                    "{source}\n{launch:?}, work-item {item}"
                );
            }
        }
        let launch = random.pick(&launches);
        let other = other_version(&mut random, &source, build, launch, size);
        assert!(
            output(&other, launch) == output(&kernel, launch),
            "{source}\n{launch:?}"
        );
    }
}

fn newest_build(options: &'static str) -> Build {
    Build {
        options,
        ..native_builds().pop().unwrap()
    }
}

#[test]
fn a_kernel_in_lockstep_takes_no_other_vectors() {
    let source = "kernel void run(global int *out) { *out = sub_group_reduce_add(1); }";
    for arguments in [
        &["--specialise", "8,8,1,4y"][..],
        &["--specialise", "any", "--lanes", "1"],
    ] {
        let log = Kernel::build(source, newest_build(""), arguments)
            .err()
            .unwrap();
        assert!(log.contains("its vectors are its sub-groups"), "{log}");
    }
}

/// Each of these would keep another kernel to one lane.
#[test]
fn nothing_keeps_a_kernel_from_lockstep() {
    let obstacles = [
        "uint large[10000]; for (int i = 0; i < 10000; i++) large[i] = i * x; x = large[out[99] + 1];",
        "if (out[99]) for (;;) out[98] += x;",
        "if (x == out[99] - 1) for (;;) {}",
        "atomic_cmpxchg(out + 99, 1, x);",
    ];
    for obstacle in obstacles {
        let source = format!(
            "{} kernel void run(global uint *out) {{
                uint x = get_global_id(0);
                {obstacle}
                out[get_global_id(0)] = sub_group_shuffle_xor(x, 3);
            }}",
            requiring(4)
        );
        let out = Fenced::zeroed(400);
        Kernel::compile(&source, newest_build("")).run([12, 1, 1].into(), &[&out], &[]);
        assert_eq!(
            out.words()[..12],
            Vec::from_iter((0..12).map(|x| x ^ 3)),
            "{obstacle}"
        );
    }
}

/// The sub-groups take their turns from the last to the first, against the order in which they start.
#[test]
fn a_sub_group_can_wait_for_a_later_one() {
    let waits = [
        "if (lane == 0) while (atomic_load(&turn) != mine) {} sub_group_barrier(CLK_LOCAL_MEM_FENCE);",
        "while (sub_group_any(atomic_load(&turn) != mine)) kept[out[99]]++; kept[0] = 0;",
        "if (lane % 2 == 0) await(&turn, mine); else kept[2] = sub_group_non_uniform_reduce_max(0);",
        // This one needs no lockstep.
        "if (lane == 0) await(&turn, mine);",
    ];
    for (wait, options) in waits.into_iter().zip([
        "-cl-std=CL3.0 -cl-opt-disable",
        "-cl-std=CL3.0",
        "-cl-std=CL3.0",
        "-cl-std=CL3.0",
    ]) {
        let source = format!(
            "__attribute__((noinline, cold)) void await(local atomic_uint *turn, uint mine) {{
                while (atomic_load(turn) != mine) {{}}
            }}
            {} kernel void run(global uint *out) {{
                local atomic_uint turn;
                uint item = get_local_linear_id(), lane = get_sub_group_local_id();
                uint mine = get_num_sub_groups() - 1 - get_sub_group_id(), kept[3] = {{0, out[item] + item}};
                if (item == 0) atomic_init(&turn, 0);
                barrier(CLK_LOCAL_MEM_FENCE);
                {wait}
                uint ticket = lane == 0 ? atomic_fetch_add(&turn, 1) : mine;
                barrier(CLK_LOCAL_MEM_FENCE);
                out[item] = 1000 * atomic_load(&turn) + 100 * ticket + kept[0] + kept[out[99] + 1];
            }}",
            requiring(8)
        );
        let kernel = Kernel::compile(&source, newest_build(options));
        for group in [[35, 1, 1], [5, 7, 1]] {
            let out = Fenced::zeroed(400);
            kernel.run(group.into(), &[&out], &[]);
            let wanted = (0..35).map(|item| 5000 + 100 * (4 - item / 8) + item);
            assert_eq!(out.words()[..35], Vec::from_iter(wanted), "{wait}");
        }
    }
}

/// Coarsened work-items each need a slot, and groups of one keep theirs in private memory.
#[test]
fn work_group_collectives_suit_every_grouping() {
    let source = "kernel void run(global uint *out) {
        ulong one = 1;
        out[get_global_linear_id()] = 1000 * work_group_reduce_add(1) + work_group_scan_exclusive_add(one);
    }";
    for (local, way) in [([16, 8, 1], "4y"), ([1, 8, 1], "1x"), ([1, 1, 1], "1x")] {
        let launch = Launch {
            global: [16, 8, 1],
            local,
            offset: [0; 3],
        };
        let kernel =
            Kernel::specialise(source, newest_build("-cl-std=CL3.0"), launch, way, &[]).unwrap();
        let [width, height, _] = local;
        let wanted =
            (0..128).map(|at| 1000 * width * height + at / 16 % height * width + at % width);
        assert_eq!(
            output(&kernel, launch)[..128],
            Vec::from_iter(wanted),
            "{local:?}"
        );
    }
}
