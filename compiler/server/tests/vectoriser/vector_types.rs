//! Random kernels that work on whole vector types, which the vectoriser may keep packed.

use crate::generate::{ITEMS, Program, Random};
use crate::processor::native_builds;
use crate::run::{Build, Kernel, ORACLE};
use crate::versions::assert_same;

/// Each type with a second of the same length, to convert through.
const TYPES: [(&str, &str); 9] = [
    ("uint4", "float4"),
    ("uint4", "uchar4"),
    ("uint2", "double2"),
    ("uint3", "ushort3"),
    ("uint8", "ulong8"),
    ("ulong2", "uint2"),
    ("ushort8", "float8"),
    ("uchar4", "uint4"),
    ("uchar16", "ushort16"),
];

fn value(random: &mut Random, depth: u32) -> String {
    if depth == 0 {
        let leaves = [
            "a",
            "b",
            "LOAD(id)",
            "LOAD(x + m)",
            "LOAD(id * 3)",
            "LOAD(n)",
            "LOAD(in[id])",
            "(T)id",
            "(T)m",
        ];
        return random.pick(&leaves).into();
    }
    let (left, right) = (value(random, depth - 1), value(random, depth - 1));
    match random.below(10) {
        0..=3 => format!(
            "({left} {} {right})",
            random.pick(&["+", "*", "^", "-", ">>"])
        ),
        4 => format!("({left} {} ({right} | (T)1))", random.pick(&["/", "%"])),
        5 => format!("({left} < {right} ? {left} : b)"),
        6 => format!("(id % 3 ? {left} : {right})"),
        7 => format!("THROUGH({left} & (T)63)"),
        8 => format!("max({left}, popcount({right}))"),
        _ => format!("({left} + ({right}).s1)"),
    }
}

fn statement(random: &mut Random, stores: &mut usize, depth: u32) -> String {
    match random.below(if depth < 2 { 8 } else { 5 }) {
        0..=2 => format!("{} = {};\n", random.pick(&["a", "b"]), value(random, 2)),
        3 | 4 => {
            *stores += 1;
            let place = random.pick(&["id", "id", "(uint)id", "id ^ (m & 63)", "id * 2"]);
            format!("AREA({})[{place}] = {};\n", *stores - 1, value(random, 1))
        }
        _ => {
            let header = random.pick(&[
                "if (x < n)",
                "if (in[id] & 1)",
                "for (int k = 0; k < m % 7; k++)",
                "for (int k = 0; k < id % 4; k++)",
            ]);
            let body = [(); 2].map(|()| statement(random, stores, depth + 1));
            format!("{header} {{\n{}}}\n", body.concat())
        }
    }
}

fn program(seed: u64) -> Program {
    let (mut random, mut stores) = (Random(seed), 1);
    let (ty, other) = random.pick(&TYPES);
    let body = [(); 4].map(|()| statement(&mut random, &mut stores, 0));
    let source = format!(
        "typedef {ty} T;
        #define LOAD(index) ((global const T *)in)[(uint)(index) % (4096 / sizeof(T))]
        #define AREA(number) ((global T *)(out + number * {ITEMS} * 16))
        #define THROUGH(value) convert_{ty}(convert_{other}(value) * ({other})3)
        kernel void run(global const uint *in, global uint *out, global uint *totals, int n, int m) {{
            int x = get_global_id(0) - get_global_offset(0);
            int id = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
            T a = LOAD(id), b = LOAD(x);
            {}
            AREA(0)[id] = a + b;
        }}",
        body.concat()
    );
    Program { source, stores }
}

#[test]
fn whole_vector_types_are_not_taken_apart() {
    let shuffles = |body: &str| {
        let source =
            format!("kernel void run(global float4 *p) {{ p += get_global_id(0); {body} }}");
        let build = Build {
            architecture: gantry_os::processor::ARCHITECTURE,
            features: "print-ir",
            options: "",
        };
        let trace = Kernel::compile(&source, build).remark;
        trace
            .split_once("---- entries")
            .unwrap()
            .1
            .matches("<4 x i32> <i32 0, i32 2, i32 4, i32 6>")
            .count()
    };
    assert_eq!(shuffles("*p = *p * *p + 1;"), 0);
    assert_ne!(shuffles("*p = p->x * p->y + p->z * p->w;"), 0);
}

#[test]
fn kernels_on_vector_types_match_one_lane() {
    let builds = native_builds();
    for seed in crate::seeds(32) {
        let (program, build) = (program(seed), builds[seed as usize % builds.len()]);
        // The fourth element of a three-element type is padding.
        let is_padding = |at: usize| program.source.starts_with("typedef uint3") && at % 4 == 3;
        let results =
            |build| crate::results(&Kernel::compile(&program.source, build), &program, seed);
        for ((launch, got), (_, wanted)) in results(build).iter().zip(results(ORACLE)) {
            let wrong = (0..got.len()).find(|&at| got[at] != wanted[at] && !is_padding(at));
            assert_eq!(
                wrong, None,
                "{}\nseed {seed}, {build:?}, {launch:?}",
                program.source
            );
        }
    }
}

#[test]
fn tests_of_single_elements_keep_their_results_in_one_lane() {
    for seed in crate::seeds(12) {
        let mut random = Random(seed << 4);
        let (element, count) = (
            random.pick(&["int", "uchar", "float"]),
            random.pick(&[4, 8, 16]),
        );
        let (test, other) = (
            random.pick(&["==", "!=", "<", ">="]),
            random.pick(&["b.s#", "c", "2"]),
        );
        let mut condition = String::from("id < n");
        for _ in 0..12 {
            let comparison = format!("a.s# {test} {other}");
            condition += random.pick(&[" || ", " || ", " && ", " && !"]);
            condition += &format!(
                "({})",
                comparison.replace('#', &format!("{:x}", random.below(count)))
            );
        }
        let source = format!(
            "kernel void run(global const uint *in, global uint *out, global uint *totals, int n, int m) {{
                int x = get_global_id(0) - get_global_offset(0);
                int id = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
                {element}{count} a = convert_{element}{count}(vload{count}(0, in + id % 512) % 5);
                {element}{count} b = convert_{element}{count}(vload{count}(1, in + x % 512) % 5);
                {element} c = m & 3;
                if ({condition}) out[id] = 7;
            }}"
        );
        let program = Program { source, stores: 1 };
        let results =
            |build| crate::results(&Kernel::compile(&program.source, build), &program, seed);
        let one_lane = Build {
            features: "lanes=1",
            ..random.pick(&native_builds())
        };
        assert_same(&results(one_lane), &results(ORACLE), &program.source);
    }
}
