//! Random floating-point kernels. Every version of one must round alike.

use crate::generate::{Program, Random};
use crate::processor::native_builds;
use crate::run::{Build, Kernel, Launch};
use crate::{random_numbers, results_of};

const UNARY: [&str; 14] = [
    "sqrt",
    "rsqrt",
    "exp",
    "log",
    "sin",
    "tanh",
    "cbrt",
    "floor",
    "round",
    "fabs",
    "-",
    "half_log",
    "native_cos",
    "half_exp2",
];
const BINARY: [&str; 7] = ["fmax", "fmin", "pow", "fmod", "atan2", "hypot", "fdim"];

fn value(random: &mut Random, depth: u32) -> String {
    if depth == 0 {
        let leaves = [
            "a",
            "b",
            "(T)n",
            "(T)m",
            "(T)id",
            "(T)get_local_size(0)",
            "(T)0.1f",
            "(T)-0.0f",
        ];
        return random.pick(&leaves).into();
    }
    let [left, right] = [(); 2].map(|()| value(random, depth - 1));
    match random.below(12) {
        0..=3 => format!("({left} {} {right})", random.pick(&["+", "-", "*", "/"])),
        4 | 5 => format!("({left} * {right} - {})", value(random, 0)),
        6 => format!("mad({left}, {right}, b)"),
        7 | 8 => format!("(T){}((float)({left}))", random.pick(&UNARY)),
        9 => format!("{}({left}, {right})", random.pick(&BINARY)),
        10 => format!("({left} < {right} ? {left} : a)"),
        _ => format!("(T)(short)({left} * 1000)"),
    }
}

fn program(random: &mut Random) -> Program {
    let (ty, bits) = random.pick(&[
        ("float", "uint"),
        ("float", "uint"),
        ("double", "ulong"),
        ("half", "ushort"),
    ]);
    let [first, second, third] = [2, 2, 1].map(|depth| value(random, depth));
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        typedef {ty} T;
        kernel void run(global const uint *in, global ulong *out, global uint *totals, int n, int m) {{
            int id = get_global_id(0);
            T a = (short)in[id] / 999.0f, b = (char)in[id * 7 % 1024] / 3.0f;
            a = {first};
            for (int k = 0; k < m % 3; k++) b = {second};
            if (id % 3) a += {third};
            // Which NaN an operation gives is not specified.
            out[2 * id] = isnan(a) ? 1 : as_{bits}(a);
            out[2 * id + 1] = isnan(b) ? 1 : as_{bits}(b);
        }}"
    );
    Program { source, stores: 1 }
}

#[test]
fn every_version_rounds_alike() {
    let launch = Launch {
        global: [300, 1, 1],
        local: [100, 1, 1],
        offset: [0; 3],
    };
    for seed in crate::seeds(24) {
        let mut random = Random(seed);
        let (program, build) = (program(&mut random), random.pick(&native_builds()));
        let options = random.pick(&["", "-cl-fast-relaxed-math"]);
        let build = Build { options, ..build };
        let (source, numbers) = (&program.source, random_numbers(&mut random));
        let results = |kernel: Kernel| results_of(&kernel, &program, seed, |_| launch, |_| numbers);
        let one_lane = Build {
            features: "lanes=1",
            ..build
        };
        let wanted = results(Kernel::compile(source, one_lane));
        let way = random.pick(&["1x", "2x"]);
        let specialised = Kernel::specialise(source, build, launch, way, &numbers).unwrap();
        for kernel in [Kernel::compile(source, build), specialised] {
            assert!(
                results(kernel) == wanted,
                "{source}\nseed {seed}, {build:?}, {numbers:?}"
            );
        }
    }
}
