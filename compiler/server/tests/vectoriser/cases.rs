//! Kernels that the generator cannot make, each with its known result.

use crate::processor::native_builds;
use crate::run::{Build, Fenced, Kernel, Launch, ORACLE};
use gantry_abi::{
    GANTRY_KERNEL_HAS_NO_LOOPS, GANTRY_KERNEL_IGNORES_GROUPS, GANTRY_KERNEL_VECTORS_ALONG_Y,
    GANTRY_OBJECT_STACK_BYTES,
};

pub fn linear(items: u64, group: u32) -> Launch {
    Launch {
        global: [items, 1, 1],
        local: [group, 1, 1],
        offset: [0; 3],
    }
}

/// Runs `body` on each instruction set with a zeroed `out` of `words`, and hands on the results.
fn check(body: &str, launch: Launch, words: usize, n: i32, verify: impl Fn(&Kernel, &[u32])) {
    let source =
        format!("kernel void run(global uint *out, int n) {{ int i = get_global_id(0); {body} }}");
    for build in native_builds() {
        println!("{build:?}");
        let (kernel, out) = (
            Kernel::compile(&source, build),
            Fenced::new(&vec![0; 4 * words]),
        );
        kernel.run(launch, &[&out], &[n]);
        verify(&kernel, &out.words());
    }
}

fn check_vectorised(body: &str, launch: Launch, n: i32, expected: &[u32]) {
    check(body, launch, expected.len(), n, |kernel, out| {
        assert!(kernel.description.lanes > 1, "{}", kernel.remark);
        assert_eq!(out, expected);
    });
}

#[test]
fn division_never_traps() {
    let body = "int top = i & 1 ? INT_MIN : 7, bottom = i % 3 - 1;
                ((volatile global uint *)out)[100] = top / bottom + top % n + (long)top * (1L << 32) / bottom + (uint)i / (uint)n;
                if (bottom) out[i] = top / bottom;
                out[100] = 0;";
    let quotient = |i: i32| match i % 3 - 1 {
        0 => 0,
        bottom => (if i & 1 == 1 { i32::MIN } else { 7 }).wrapping_div(bottom) as u32,
    };
    let expected: Vec<u32> = (0..100).map(quotient).chain([0]).collect();
    check_vectorised(body, linear(100, 100), 0, &expected);
}

#[test]
fn division_of_longs_is_exact_on_both_sides_of_a_word() {
    // Runs of 64 stay below 2^31, end at it, cross it, are far above it, and are negative.
    let starts = [0, (1 << 31) - 64, (1 << 31) - 9, 1 << 45, -30_i64];
    let body = "const long starts[] = {0, (1L << 31) - 64, (1L << 31) - 9, 1L << 45, -30};
                long top = starts[i / 64] + (i * 37 & 63), own = i % 11 + 1;
                if (i % 5) out[i] = top / n + 3 * (top % n) + 5 * (top / own) + 7 * ((ulong)top % own);";
    for n in [1, 7, 1000, i32::MAX, -3] {
        let result = |i: i64| {
            let (top, own, n) = (
                starts[i as usize / 64] + ((i * 37) & 63),
                i % 11 + 1,
                i64::from(n),
            );
            let unsigned = (top as u64 % own as u64) as i64;
            let sum = top / n + 3 * (top % n) + 5 * (top / own) + 7 * unsigned;
            if i % 5 == 0 { 0 } else { sum as u32 }
        };
        check_vectorised(
            body,
            linear(320, 64),
            n,
            &Vec::from_iter((0..320).map(result)),
        );
    }
}

#[test]
fn division_is_exact_at_the_limits() {
    let mut random = crate::generate::Random(1);
    let edges = [
        0,
        1,
        2,
        3,
        49,
        0x7fff,
        0x8000,
        0xffff,
        0x7fff_ffff,
        0x8000_0000,
        u32::MAX - 1,
        u32::MAX,
    ];
    let source = "kernel void run(global uint *in, global uint8 *out, uint n) {
        uint a = in[get_global_id(0)], own = in[get_global_id(0) ^ 1] | 1;
        out[get_global_id(0)] = (uint8)(a / n, a % n, (int)a / (int)n, (int)a % (int)n, a / own,
            (int)a / (int)own, (ushort)a / (ushort)(n | 1), (ushort)a % (ushort)own);
    }";
    for build in native_builds() {
        let kernel = Kernel::compile(source, build);
        for n in edges[1..]
            .iter()
            .copied()
            .chain([7, 1000, 65521, 0x1234_5677])
        {
            let near_multiple = |at: u32| (random.next() as u32 / n * n).wrapping_sub(at % 2);
            let words = Vec::from_iter(edges.into_iter().chain((12..256).map(near_multiple)));
            let input = Fenced::new(&Vec::from_iter(
                words.iter().flat_map(|it| it.to_le_bytes()),
            ));
            let out = Fenced::new(&[0; 256 * 32]);
            kernel.run(linear(256, 256), &[&input, &out], &[n as i32]);
            for (at, got) in out.words().chunks(8).enumerate() {
                let (a, own) = (words[at], words[at ^ 1] | 1);
                let signed = |by: u32| (a as i32).wrapping_div(by as i32) as u32;
                let rest = (a as i32).wrapping_rem(n as i32) as u32;
                let narrow = [
                    (a & 0xffff) / ((n | 1) & 0xffff),
                    (a & 0xffff) % (own & 0xffff),
                ];
                let wide = [a / n, a % n, signed(n), rest, a / own, signed(own)];
                assert_eq!(
                    got,
                    [&wide[..], &narrow].concat(),
                    "{a}, {n}, {own}, {build:?}"
                );
            }
        }
    }
}

#[test]
fn an_unsigned_index_may_wrap_inside_a_vector() {
    let body = "uint at = (uint)get_global_id(0) + n; if (at < 90) out[at] = i;";
    check_vectorised(body, linear(128, 128), -5, &(5..95).collect::<Vec<_>>());
}

#[test]
fn indices_that_step_unevenly_reach_the_right_places() {
    type Index = (&'static str, fn(i32) -> i32);
    let indices: [Index; 9] = [
        ("x / 2", |x| x / 2),
        ("(x + 1) / 2 * 2", |x| (x + 1) / 2 * 2),
        ("(x - 1) >> 2", |x| (x - 1) >> 2),
        ("x % 4 - x / 4", |x| x % 4 - x / 4),
        ("(x ^ 5) + (x & 0x2c)", |x| (x ^ 5) + (x & 0x2c)),
        ("(x ^ -3) & ~2", |x| (x ^ -3) & !2),
        ("(x >> 3) * 9 + (x & 7)", |x| (x >> 3) * 9 + (x & 7)),
        ("(uchar)(x / 2 + 120)", |x| (x / 2 + 120) & 255),
        ("(char)(3 - x) / 4", |x| i32::from((3 - x) as i8) / 4),
    ];
    let table: Vec<u8> = (0..2048_u16).flat_map(u16::to_le_bytes).collect();
    let store = |(row, (text, _)): (usize, &Index)| format!("out[{row} * 256 + i] = in[{text}];");
    let source = format!(
        "kernel void run(global ushort *in, global uint *out, int n) {{
            int i = get_global_id(0), x = i + n; in += 1024; {} }}",
        String::from_iter(indices.iter().enumerate().map(store))
    );
    for build in native_builds() {
        let kernel = Kernel::compile(&source, build);
        for start in [0, 64, 1, 6, -128, -3] {
            let out = Fenced::new(&vec![0; 1024 * indices.len()]);
            kernel.run(linear(256, 256), &[&Fenced::new(&table), &out], &[start]);
            for (row, (text, index)) in out.words().chunks(256).zip(indices) {
                let expected = Vec::from_iter((0..256).map(|i| (1024 + index(i + start)) as u32));
                assert_eq!(row, expected, "{text} from {start}, {build:?}");
            }
        }
    }
}

#[test]
fn ids_may_cross_the_limits_of_an_int() {
    let body = "out[get_global_id(0) - get_global_offset(0)] = (i < n) + 2 * ((long)i == get_global_id(0));";
    let launch = Launch {
        offset: [(1 << 31) - 21, 0, 0],
        ..linear(128, 128)
    };
    let expected: Vec<u32> = (0..128).map(|item| if item < 21 { 2 } else { 1 }).collect();
    check_vectorised(body, launch, 0, &expected);
}

#[test]
fn one_atomic_for_a_vector_gives_each_lane_its_own_ticket() {
    let body = "if (i % 3) out[1 + atomic_add(out, 2) / 2] = i;";
    let takers: Vec<u32> = (0..150).filter(|i| i % 3 != 0).collect();
    check(body, linear(150, 150), 101, 0, |kernel, out| {
        let mut served = out[1..].to_vec();
        served.sort_unstable();
        assert!(kernel.description.lanes > 1, "{}", kernel.remark);
        assert_eq!((out[0], served), (200, takers.clone()));
    });
}

#[test]
fn private_data_may_be_larger_than_the_stack() {
    let body = "uint big[4 << 20]; for (int k = 0; k < 4; k++) big[k * n] = i + k;
                barrier(CLK_LOCAL_MEM_FENCE); out[i] = big[3 * n];";
    check(body, linear(2, 2), 2, 1 << 20, |_, out| {
        assert_eq!(out, [3, 4])
    });
}

#[test]
fn vectors_follow_the_contiguous_dimension() {
    let body = "int j = get_global_id(1); out[i * n + j] = 100 * i + j;";
    let launch = Launch {
        global: [3, 70, 1],
        local: [2, 70, 1],
        offset: [0; 3],
    };
    let expected: Vec<u32> = (0..210).map(|at| at / 70 * 100 + at % 70).collect();
    check(body, launch, 210, 70, |kernel, out| {
        assert_eq!(
            kernel.description.flags,
            GANTRY_KERNEL_IGNORES_GROUPS
                | GANTRY_KERNEL_VECTORS_ALONG_Y
                | GANTRY_KERNEL_HAS_NO_LOOPS
        );
        assert_eq!(out, expected);
    });
}

#[test]
fn a_work_item_that_streams_through_its_own_memory_is_left_alone() {
    let body = "for (int k = 0; k < n; k++) out[i * n + k] += i * n + k;";
    check(body, linear(20, 20), 20 * 77, 77, |kernel, out| {
        assert!(
            kernel.remark.contains("streams through memory"),
            "{}",
            kernel.remark
        );
        assert_eq!(out, (0..20 * 77).collect::<Vec<_>>());
    });
}

#[test]
fn work_items_at_different_barriers_all_finish() {
    let body = "if (i % 3 == 1) { out[i] += 1; barrier(CLK_LOCAL_MEM_FENCE); out[i] += 2; }
        barrier(CLK_LOCAL_MEM_FENCE); out[i] += 4;";
    let expected: Vec<u32> = (0..100).map(|i| if i % 3 == 1 { 7 } else { 4 }).collect();
    check_vectorised(body, linear(100, 100), 0, &expected);
}

/// Runs one work-item of a whole program on each instruction set.
fn check_program(source: &str, options: &'static str, numbers: &[i32], expected: &[u32]) {
    for build in native_builds() {
        let kernel = Kernel::compile(source, Build { options, ..build });
        let out = Fenced::new(&vec![0; 4 * expected.len()]);
        kernel.run(linear(1, 1), &[&out], numbers);
        assert_eq!(out.words(), expected, "{build:?}");
    }
}

#[test]
fn conversions_out_of_range_saturate() {
    let reals = [
        300.5,
        -1.5,
        -200.0,
        7e4,
        3e9,
        -3e9,
        1e30,
        f32::NEG_INFINITY,
        f32::NAN,
        99.9,
    ];
    let source = "kernel void run(global float *in, global long8 *out) {
        float x = in[get_global_id(0)];
        out[get_global_id(0)] = (long8)((char)x, convert_uchar(x), (short)(double)x, (ushort)x,
            convert_int2((float2)x).y, (uint)x, (long)x, (ulong)(double)x);
    }";
    let expected = reals.map(|x| {
        let narrow = [
            x as i8 as i64,
            x as u8 as i64,
            x as i16 as i64,
            x as u16 as i64,
        ];
        let wide = [x as i32 as i64, x as u32 as i64, x as i64, x as u64 as i64];
        [narrow, wide].concat()
    });
    let halves = |&each: &i64| [each as u32, (each >> 32) as u32];
    let expected = Vec::from_iter(expected.concat().iter().flat_map(halves));
    for build in native_builds().into_iter().chain([ORACLE]) {
        let input = Fenced::new(&reals.map(f32::to_le_bytes).concat());
        let out = Fenced::new(&[0; 640]);
        Kernel::compile(source, build).run(linear(10, 10), &[&input, &out], &[]);
        assert_eq!(out.words(), expected, "{build:?}");
    }
}

#[test]
fn a_hash_that_overflows_is_the_same_in_a_specialisation() {
    let source = "kernel void run(global uint *a, global uint *b, global uint *out, int n) {
        int i = get_global_id(0), hash = i * 0x4000001 + 9;
        out[i] = (hash + n > hash) + 2 * (hash * (n >> 28) < 0);
    }";
    let n = 0x7000_0000;
    let expected = Vec::from_iter((0..100_i32).map(|i| {
        let hash = i.wrapping_mul(0x400_0001).wrapping_add(9);
        u32::from(hash.wrapping_add(n) > hash) + 2 * u32::from(hash.wrapping_mul(7) < 0)
    }));
    let build = native_builds()[0];
    let specialised = Kernel::specialise(source, build, [100, 1, 1], "1x", &[n]).unwrap();
    for kernel in [Kernel::compile(source, build), specialised] {
        let out = Fenced::new(&[0; 400]);
        kernel.run(linear(100, 100), &[&out; 3], &[n]);
        assert_eq!(out.words(), expected);
    }
}

#[test]
fn an_int_index_may_wrap_inside_a_vector_that_uses_both_ends() {
    // The two ends of the table are 4 GiB apart. Only the pages that are written come to exist.
    let source = "kernel void run(global uchar *table, int n) {
        int key = as_int((uint)get_global_id(0) + n);
        table[key + 0x80000000L] = get_global_id(0) + 1;
    }";
    for build in native_builds() {
        let table = Fenced::zeroed(1 << 32);
        Kernel::compile(source, build).run(linear(64, 64), &[&table], &[i32::MAX - 4]);
        let (bytes, expected) = (table.bytes(), Vec::from_iter(1..=64));
        assert_eq!(
            [&bytes[bytes.len() - 5..], &bytes[..59]].concat(),
            expected,
            "{build:?}"
        );
    }
}

#[test]
fn a_masked_load_of_a_short_variable_sees_the_stores_to_it() {
    let source = "global uint small[3];
        kernel void run(global uint *out, int n) {
            uint i = get_global_id(0), sum = 0;
            for (int k = 0; k < n; k++) if (i < 3) { sum += small[i]; small[(i + n) % n] += i + 1; }
            out[i] = sum;
        }";
    for build in native_builds() {
        let (options, out) = ("-cl-std=CL3.0", Fenced::new(&[0; 256]));
        Kernel::compile(source, Build { options, ..build }).run(linear(64, 64), &[&out], &[5]);
        assert_eq!(out.words()[..4], [10, 20, 30, 0], "{build:?}");
    }
}

#[test]
fn calls_may_need_more_than_the_callers_stack() {
    let link = |n: u32| {
        format!(
            "RARE uint f{n}(uint x) {{ volatile uint a[1000]; a[x] = x; return f{}(x) + a[x]; }}\n",
            n - 1
        )
    };
    let source = format!(
        "#define RARE __attribute__((noinline, cold))
        typedef struct {{ uint a[3000000]; }} Big;
        RARE uint pick(Big big, uint i) {{ big.a[i & 7] += 5; return big.a[i]; }}
        RARE uint f0(uint x) {{ return 0; }}
        {}
        kernel void run(global uint *out, int n) {{
            Big big;
            for (int j = 0; j < 8; j++) big.a[j] = j;
            out[0] = pick(big, n);
            out[1] = f600(n);
        }}",
        String::from_iter((1..=600).map(link))
    );
    let (source, build) = (&source, native_builds()[0]);
    let run = move || {
        let out = Fenced::new(&[0; 8]);
        Kernel::compile(source, build).run(linear(1, 1), &[&out], &[2]);
        assert_eq!(out.words(), [7, 1200]);
    };
    let small_stack = std::thread::Builder::new().stack_size(GANTRY_OBJECT_STACK_BYTES);
    std::thread::scope(|scope| drop(small_stack.spawn_scoped(scope, run).unwrap()));
}

#[test]
fn a_swap_that_succeeds_leaves_the_expected_value_alone() {
    let source = "kernel void run(global uint *out) {
        global atomic_uint *object = (global atomic_uint *)out;
        out[1] = atomic_compare_exchange_strong(object, out, 5u);
        out[3] = atomic_compare_exchange_strong(object, out + 2, 9u);
    }";
    check_program(source, "-cl-std=CL3.0", &[], &[5, 1, 5, 0]);
}

#[test]
fn a_program_may_use_the_names_of_the_c_library() {
    let source = "constant float floorf[] = {1.5f, 7.5f};
        kernel void run(global uint *out, int n) { *out = floor(floorf[n]) * 2; }";
    check_program(source, "", &[1], &[14]);
}

#[test]
fn an_alias_is_its_function() {
    let source = "uint next(uint x) { return x + 1; }
        uint other(uint x) __attribute__((alias(\"next\")));
        kernel void run(global uint *out, int n) { *out = other(n); }";
    check_program(source, "", &[4], &[5]);
}
