//! Kernels that the generator cannot make, each with its known result.

use crate::run::{Build, Fenced, Kernel, Launch, native_builds};
use gantry_abi::{
    GANTRY_KERNEL_HAS_NO_LOOPS, GANTRY_KERNEL_IGNORES_GROUPS, GANTRY_KERNEL_VECTORS_ALONG_Y,
};

fn linear(items: u64, group: u32) -> Launch {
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
fn a_retried_compare_and_swap_is_vectorised() {
    let body = "uint seen = *out, old; do { old = seen; seen = atomic_cmpxchg(out, old, old + i); } while (seen != old);";
    check_vectorised(body, linear(100, 50), 0, &[4950]);
}

#[test]
fn a_lock_keeps_the_kernel_to_one_lane() {
    let body = "while (atomic_cmpxchg(out, 0, 1)) {} out[1] += i; atomic_xchg(out, 0);";
    check(body, linear(100, 50), 2, 0, |kernel, out| {
        assert!(
            kernel.remark.contains("may wait for another work-item"),
            "{}",
            kernel.remark
        );
        assert_eq!(out, [0, 4950]);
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
