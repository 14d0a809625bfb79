//! What the compiler says about kernels.

use gantry_compiler::printf::Argument;
use gantry_compiler::{AccessQualifier, ArgumentKind, KernelInfo};

use crate::support::{bitcode, executable};

fn kernel(source: &str, options: &str) -> KernelInfo {
    executable(source, options, &bitcode()).kernels.remove(0)
}

#[test]
fn arguments_lie_at_their_natural_alignment() {
    let info = kernel(
        "typedef struct { char c; int4 v; } S;
         kernel void k(char a, S s, short3 t, constant int *c, local float *l, sampler_t m,
                       write_only image2d_t i, global const volatile uint *restrict g) {}",
        "",
    );
    let found: Vec<_> = info
        .arguments
        .iter()
        .map(|each| (each.kind, each.offset, each.size))
        .collect();
    use ArgumentKind::*;
    let expected = [
        (Value, 0, 1),
        (Value, 16, 32),
        (Value, 48, 8),
        (Constant, 56, 8),
        (Local, 64, 8),
        (Sampler, 72, 4),
        (Image, 80, 48),
        (Global, 128, 8),
    ];
    assert_eq!(found, expected);
    assert_eq!(info.argument_block_size, 136);
    assert_eq!(info.arguments[6].access, AccessQualifier::WriteOnly);
    let last = &info.arguments[7];
    assert_eq!(
        (last.name.as_str(), last.type_name.as_str()),
        ("g", "uint*")
    );
    assert!(last.qualifiers.is_const && last.qualifiers.is_volatile && last.qualifiers.is_restrict);
}

#[test]
fn writes_are_seen_through_casts_calls_and_escapes() {
    let info = kernel(
        "void put(global int *p, int x) { p[1] = x; }
         kernel void k(global int *read, global const int *cast, global int *called,
                       global int *atomic, global int *escapes, global ulong *out) {
             *(global int *)cast = vload4(0, read).x;
             put(called, read[9]);
             atomic_inc(atomic);
             *out = (ulong)escapes;
         }",
        "",
    );
    let written: Vec<bool> = info.arguments.iter().map(|each| each.may_write).collect();
    assert_eq!(written, [false, true, true, true, true, true]);
}

#[test]
fn uses_are_found_through_calls() {
    let source = "void meet() { barrier(CLK_LOCAL_MEM_FENCE); }
                  kernel __attribute__((reqd_work_group_size(2, 3, 4), vec_type_hint(uint4)))
                  void grouped(global int *p) { local int t[10]; t[*p] = 1; meet(); *p = t[0]; }
                  kernel void flat(global int *p) { p[get_global_id(0)] = 0; }";
    let kernels = executable(source, "", &bitcode()).kernels;
    let summary = |info: &KernelInfo| {
        (
            info.uses_barriers,
            info.uses_groups,
            info.static_local_bytes,
        )
    };
    assert_eq!(summary(&kernels[0]), (true, true, 40));
    assert_eq!(summary(&kernels[1]), (false, false, 0));
    assert_eq!(kernels[0].required_group_size, Some([2, 3, 4]));
    assert_eq!(
        kernels[0].attributes,
        "reqd_work_group_size(2,3,4) vec_type_hint(uint4)"
    );
}

#[test]
fn partial_groups_need_a_later_language() {
    let uniform = |options| kernel("kernel void k() {}", options).requires_uniform_groups;
    assert!(uniform(""));
    assert!(!uniform("-cl-std=CL3.0"));
    assert!(uniform("-cl-std=CL3.0 -cl-uniform-work-group-size"));
}

#[test]
fn printf_calls_are_tabled() {
    let source = r#"kernel void k(int n) {
        printf("%d%% %s %s %v2hlf", n, "a", n ? "b" : "cc", (float2)1);
    }"#;
    let built = executable(source, "", &bitcode());
    assert!(built.kernels[0].uses_printf);
    let text = built.printf_formats[0].text.as_ref();
    assert_eq!(text.unwrap(), b"%d%% %s %s %v2hlf");
    let expected = [
        Argument::Integer { bytes: 4, lanes: 1 },
        Argument::Literal(b"a".to_vec()),
        Argument::Pointer,
        Argument::Float { bytes: 4, lanes: 2 },
    ];
    assert_eq!(built.printf_formats[0].arguments, expected);
}

#[test]
fn a_struct_argument_keeps_its_stated_alignment() {
    let info = kernel(
        "typedef struct __attribute__((aligned(32))) { int a; } S;
         kernel void k(char a, S s, char b) {}",
        "",
    );
    let offsets: Vec<u32> = info.arguments.iter().map(|each| each.offset).collect();
    assert_eq!(offsets, [0, 32, 64]);
}

#[test]
fn a_kernel_that_could_see_a_flag_change_may_wait() {
    for (body, may_wait) in [
        ("while (!*(volatile global int *)p) {}", true),
        ("while (!atomic_or(p, 0)) {}", true),
        ("while (!*p) mem_fence(CLK_GLOBAL_MEM_FENCE);", true),
        ("for (int i = 0; i < p[1]; i++) atomic_inc(p);", false),
    ] {
        let source = format!("kernel void k(global int *p) {{ {body} }}");
        assert_eq!(kernel(&source, "").may_wait, may_wait, "{body}");
    }
}
