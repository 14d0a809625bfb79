//! Long kernels, whose baselines share vector forms and gather their loads to shorten the build.

use crate::generate::{Program, Random};
use crate::processor::native_builds;
use crate::run::{Build, Kernel, Launch, ORACLE};
use crate::versions::assert_same;
use crate::{random_launch, random_numbers, results_of};

const START: &str = "
kernel void run(global const uint *in, global ulong *out, global uint *totals, int n, int m) {
    int x = get_global_id(0) - get_global_offset(0);
    int id = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + x;
";

/// Each would trap, hang or read a wild address if idle lanes ran it without a mask.
const HELPERS: &str = "
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF
constant float table[5] = {0.5f, -2, 3.25f, 7, -0.125f};
typedef struct { T low; float high; } Pair;
T series(T x, int terms) {
    T sum = 0, term = 1;
    for (int k = 1; k != terms + 1; k++) {
        sum += term;
        term = term * x / k;
        if (fabs(term) < (T)0.01f) return cbrt(sum);
    }
    return sum;
}
T looked_up(T x, long index, int divisor) { return (T)table[index] * tanh(x) + (T)(60 / divisor); }
T either(bool which, T x, char scale) { return which ? series(x, 3) * scale : erf(x); }
float3 turned(float3 v, float angle) { return normalize(v.yzx * cos(angle) + v * sin(angle) + 3); }
Pair split(T x) { return (Pair){atan(x), exp2((float)x / 8)}; }
#define ROUND x = (x ^ x >> 7) * 2654435761u + key / (x % 5 + 1);
#define FOUR(code) code code code code
uint scrambled(uint x, uint key) { FOUR(FOUR(ROUND)) return x; }
T counted(T x, global uint *total) { atomic_inc(total); return asinh(x); }
T sorted(T x, uint at) {
    T parts[4] = {x, sinh(x / 8), 2, -x};
    parts[at & 3] = 5;
    return parts[at >> 2 & 3];
}
";

const STEPS: [&str; 15] = [
    "a = sin(a) + cos(b);",
    "b = pow(fabs(a) + 1, (T)0.3f) - log(b * b + 2);",
    "a = atan2(a, b) + exp(-fabs(b));",
    "a = sin((T)n) * tanh(a);",
    "b = fmod(a * 9, (T)2.5f) + tan(b) / 64;",
    "if (word % 8 > 1) a = series(b / 4, word % 8 - 2);",
    "if (word % 7 < 5 && id % 4) b = looked_up(a, word % 7 < 5 ? word % 7 : 1L << 40, id % 4);",
    "a = either(word & 1, b / 4, (char)id % 3);",
    "{ float3 v = turned((float3)(a, b, 1), id); a = v.x; b = v.y + v.z; }",
    "{ Pair pair = split(b); a += pair.low; b = pair.high; }",
    "a = pow(b, (T)2) - either(false, a, 2) + series(b, 0) + looked_up(a, 3, 7);",
    "word = scrambled(word, id);",
    "switch ((char)(word & 0x83)) { case -128: a = exp(b); case 3: b = sin(a); break; case -126: a = cos(b); }",
    "a = counted(b, totals);",
    "b = sorted(a, word);",
];

fn many_calls(random: &mut Random) -> Program {
    let (ty, bits) = random.pick(&[
        ("float", "uint"),
        ("float", "uint"),
        ("double", "ulong"),
        ("half", "ushort"),
    ]);
    let mut source = format!("#define T {ty}\n{HELPERS}{START}");
    source += "uint word = in[id]; T a = (short)word / 9999.0f, b = (char)id / 30.0f;\n";
    let steps = [(); 4].map(|()| random.pick(&STEPS));
    for _ in 0..80 {
        let step = random.pick(&[&steps[..], &STEPS[..2]].concat());
        let place = random.pick(&[
            "",
            "",
            "if (word & 4)",
            "if (m & 1)",
            "if (id < n)",
            "for (uint k = 0; k < word % 3; k++)",
        ]);
        source += &format!("{place} {{ {step} }} word = word * 69069 + 1 >> 3 ^ id;\n");
        source += "a = clamp(a, (T)-9, (T)9); b = clamp(b, (T)-9, (T)9);\n";
    }
    source += &format!("out[2 * id] = as_{bits}(a); out[2 * id + 1] = as_{bits}(b); }}");
    Program { source, stores: 1 }
}

/// Every index is in the buffer only where its test holds.
fn many_loads(random: &mut Random, count: usize) -> Program {
    let mut source = format!("{START} ulong sum = in[id];\n");
    for _ in 0..count {
        let (ty, length) = random.pick(&[("uint", 1024), ("uint", 1024), ("ulong", 512)]);
        let (offset, stride) = (random.below(700), 4 + random.below(9));
        let index = match random.below(4) {
            0 => format!("min(x + {offset}, {length} - 1)"),
            1 => format!("x - {offset} + n & {length} - 1"),
            2 => format!("x * {stride} + {offset}"),
            _ => format!("{length} - x * {stride}"),
        };
        let also = random.pick(&["", "", "&& sum % 5", "&& m & 4"]);
        source += &format!("if ((uint)({index}) < {length} {also})");
        source += &format!(" sum = sum * 3 + ((global const {ty} *)in)[{index}];\n");
    }
    source += "out[id] = sum; }";
    Program { source, stores: 1 }
}

/// Returns the baseline, once it has given the results of `reference`.
fn checked_baseline(program: &Program, seed: u64, build: Build, reference: Build) -> Kernel {
    let (source, launch) = (&program.source, random_launch(&mut Random(seed)));
    println!("seed {seed}, {build:?}");
    let results = |kernel: &Kernel| results_of(kernel, program, seed, |_| launch, random_numbers);
    let baseline = Kernel::baseline(source, build, launch, false);
    assert!(baseline.description.lanes > 1, "{}", baseline.remark);
    let wanted = results(&Kernel::compile(source, reference));
    assert_same(&results(&baseline), &wanted, source);
    baseline
}

#[test]
fn vector_forms_give_the_results_of_one_lane() {
    for seed in crate::seeds(8) {
        let mut random = Random(seed << 5);
        let (program, build) = (many_calls(&mut random), random.pick(&native_builds()));
        let one_lane = Build {
            features: "lanes=1",
            ..build
        };
        let baseline = checked_baseline(&program, seed, build, one_lane);
        assert!(baseline.has_vector_forms(), "{}", program.source);
    }
}

#[test]
fn many_loads_give_the_results_of_one_lane() {
    for seed in crate::seeds(8) {
        let mut random = Random(seed << 6);
        let (program, build) = (many_loads(&mut random, 120), random.pick(&native_builds()));
        checked_baseline(&program, seed, build, ORACLE);
    }
}

fn repeated(ty: &str, step: &str) -> String {
    let steps = step.repeat(40);
    format!(
        "kernel void run(global {ty} *p) {{ {ty} x = p[get_global_id(0)]; {steps} p[get_global_id(0)] = x; }}"
    )
}

#[test]
fn only_baselines_give_up_inlining() {
    let source = repeated("float", "x = sin(x) + log(x * x + 2);");
    let (build, launch) = (native_builds().pop().unwrap(), Launch::from([64, 1, 1]));
    assert!(Kernel::baseline(&source, build, launch, false).has_vector_forms());
    assert!(!Kernel::with_lanes(&source, build, 8, launch).has_vector_forms());
}

#[test]
fn baselines_share_the_calls_that_stay_long() {
    let shares = |ty, step| {
        let (source, build) = (repeated(ty, step), native_builds().pop().unwrap());
        Kernel::baseline(&source, build, [64, 1, 1].into(), false).has_vector_forms()
    };
    assert!(!shares("float", "x = pow(x, 2.0f) - 1;"));
    assert!(shares("float", "x = pow(x, 0.3f) + 1;"));
    assert!(shares("float16", "x = sin(x) + 1;"));
    assert!(shares("float16", "x = sin(x) + exp(-x * x) + sin(x * 3);"));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_baseline_with_many_guarded_loads_is_short() {
    let size = |count: usize| {
        let load = |at| format!("sum = sum * 3 + in[min(x + {at}, n)];");
        let loads = String::from_iter((0..count).map(load));
        let source = format!("{START} uint sum = 0; {loads} out[id] = sum; }}");
        let build = Build {
            architecture: "x86-64-v3",
            ..native_builds()[0]
        };
        let baseline = Kernel::baseline(&source, build, [64, 1, 1].into(), false);
        baseline.image.len()
    };
    // The first is past the number from which loads are gathered.
    assert!(size(70) < size(60));
}
