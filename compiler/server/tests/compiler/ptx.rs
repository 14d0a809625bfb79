//! The PTX target, as far as it can be checked with no GPU.

use gantry_abi::{GantryTargetExtension, Growable};
use gantry_compiler::{SMALL_PTX_ARGUMENT_BYTES, Target};

use crate::support::{build, executable, ptx, repository};

fn text(source: &str, options: &str) -> String {
    String::from_utf8(executable(source, options, &ptx("sm_90")).image).unwrap()
}

#[test]
fn every_benchmark_kernel_compiles_and_keeps_to_registers() {
    let files = std::fs::read_dir(repository().join("tests/bench/kernels")).unwrap();
    let mut count = 0;
    for file in files.map(|entry| entry.unwrap().path()) {
        let source = std::fs::read(&file).unwrap();
        for architecture in ["sm_50", "sm_75", "sm_90", "sm_120"] {
            let text =
                String::from_utf8(executable(&source, "", &ptx(architecture)).image).unwrap();
            assert!(text.contains(".entry gantry_kernel_run("), "{file:?}");
            assert!(
                !text.contains(".extern .func") && !text.contains(".local"),
                "{file:?}:\n{text}"
            );
        }
        count += 1;
    }
    assert!(count >= 13);
}

#[test]
fn vectors_use_the_same_math_instructions_as_scalars() {
    let text = text(
        "kernel void k(global float2 *p) { p[0] = rsqrt(p[1]); }",
        "",
    );
    assert_eq!(text.matches("rsqrt.approx.f32").count(), 2, "{text}");
}

#[test]
fn a_local_null_is_a_generic_null() {
    let source = "kernel void k(global int *out) {
        local int *narrow = NULL;
        int *wide = narrow, *direct = (local int *)NULL;
        *out = !wide + 2 * (narrow == wide) + 4 * !direct;
    }";
    let text = text(source, "-cl-std=CL3.0");
    assert!(text.contains("], 7;"), "{text}");
}

#[test]
fn too_old_a_gpu_is_named() {
    assert!(
        build("kernel void k() {}", "", &ptx("sm_35"))
            .unwrap_err()
            .log
            .contains("'sm_35'")
    );
}

#[test]
fn only_a_recent_driver_gets_recent_ptx() {
    let kernel = |count, target: &Target| {
        let images: Vec<_> = (0..count).map(|n| format!("image2d_t image{n}")).collect();
        let output = build(
            format!("kernel void k({}) {{}}", images.join(", ")),
            "",
            target,
        );
        String::from_utf8(output.unwrap().executable.unwrap().image).unwrap()
    };
    let mut old_driver = ptx("sm_90");
    old_driver.properties.max_argument_bytes = SMALL_PTX_ARGUMENT_BYTES;
    assert!(kernel(64, &old_driver).contains(".version 7.8"));
    assert!(kernel(64, &ptx("sm_80")).contains(".version 7.0"));
    assert!(kernel(128, &ptx("sm_80")).contains(".version 8.1"));
}

#[test]
fn pairs_of_shorts_are_added_at_once() {
    let code = text(
        "kernel void k(global short4 *p) { p[0] = max(p[1] + p[2], p[3]); }",
        "",
    );
    assert!(
        code.contains("add.s16x2") && code.contains("max.s16x2"),
        "{code}"
    );
}

#[test]
fn a_root_or_a_quotient_stays_approximate_when_it_leaves_its_branch() {
    let body = "float x = p[1], y = p[2]; *p = (x < 0 ? y : sqrt(x)) + (y == 0 ? x : x / y);";
    let code = text(&format!("kernel void k(global float *p) {{ {body} }}"), "");
    assert!(
        !code.contains("sqrt.rn") && !code.contains("div.rn"),
        "{code}"
    );
}

#[test]
fn a_small_array_with_a_varying_index_stays_in_registers() {
    let body = "float w[5];
        for (int k = 0; k < 5; k++) {
            int at = k;
            for (; at > 0 && w[at - 1] > p[k]; at--) w[at] = w[at - 1];
            w[at] = p[k];
        }
        *p = w[n];";
    let code = text(
        &format!("kernel void k(global float *p, int n) {{ {body} }}"),
        "",
    );
    assert!(!code.contains(".local"), "{code}");
}

#[test]
fn parameters_that_the_gpu_or_its_driver_cannot_take_are_refused() {
    let mut old_driver = ptx("sm_86");
    old_driver.refine(&GantryTargetExtension {
        max_argument_bytes: 3968,
        ..Growable::empty()
    });
    for (target, limit) in [
        (ptx("sm_61"), 3968),
        (old_driver, 3968),
        (ptx("sm_70"), 32636),
    ] {
        let kernel = |bytes| {
            let source = format!("struct S {{ char c[{bytes}]; }}; kernel void k(struct S s) {{}}");
            build(source, "", &target)
        };
        assert!(kernel(limit).is_ok());
        let log = kernel(limit + 1).unwrap_err().log;
        assert!(log.contains(&format!("its driver take {limit}")), "{log}");
    }
}

#[test]
fn division_is_fast_unless_it_must_be_exact() {
    let source = "kernel void k(global float *p) { p[0] = sqrt(p[1]) / p[2]; }";
    let fast = text(source, "");
    assert!(
        fast.contains("div.full.f32") && fast.contains("sqrt.approx.f32"),
        "{fast}"
    );
    let exact = text(source, "-cl-fp32-correctly-rounded-divide-sqrt");
    assert!(
        exact.contains("div.rn.f32") && exact.contains("sqrt.rn.f32"),
        "{exact}"
    );
}

#[test]
fn dividing_by_a_root_is_one_instruction_unless_it_must_be_exact() {
    let source = "kernel void k(global float *p) { p[0] = p[1] / sqrt(p[2]); }";
    let fast = text(source, "");
    assert!(
        fast.contains("rsqrt.approx") && !fast.contains("div."),
        "{fast}"
    );
    let exact = text(source, "-cl-fp32-correctly-rounded-divide-sqrt");
    assert!(!exact.contains("rsqrt"), "{exact}");
}

#[test]
fn only_an_update_that_nothing_waits_for_is_a_reduction() {
    let reduces = |body| {
        let source = format!("kernel void k(global int *p, global ulong *q) {{ {body} }}");
        let text = text(&source, "");
        let line = text.lines().find(|line| line.contains("red.global"));
        line.map(|line| line.split_whitespace().next().unwrap().to_owned())
    };
    assert_eq!(
        reduces("atomic_min(p, p[1]);").unwrap(),
        "red.global.min.s32"
    );
    assert_eq!(reduces("atom_max(q, 7);").unwrap(), "red.global.max.u64");
    assert_eq!(reduces("*q = atomic_inc(p);"), None);
    assert_eq!(
        reduces("atomic_inc(p); mem_fence(CLK_GLOBAL_MEM_FENCE); *q = 1;"),
        None
    );
}

#[test]
fn asm_is_a_keyword() {
    let source =
        r#"kernel void k(global int *p) { asm volatile("mov.u32 %0, %%smid;" : "=r"(*p)); }"#;
    assert!(text(source, "").contains("%smid"));
}

#[test]
fn every_register_constraint_works_for_outputs() {
    for (ty, suffix, letter) in [
        ("ushort", "b16", 'h'),
        ("uint", "b32", 'r'),
        ("ulong", "b64", 'l'),
        ("float", "f32", 'f'),
        ("double", "f64", 'd'),
        ("bool", "pred", 'b'),
    ] {
        let source = format!(
            r#"kernel void k(global int *p) {{
                {ty} copy, both = p[1];
                asm("{{ mov.{suffix} %0, %2; mov.{suffix} %1, %2; }} // %3"
                    : "=&{letter}"(copy), "+{letter}"(both) : "{letter}"(({ty})p[2]), "n"(77));
                *p = copy + both;
            }}"#
        );
        let text = text(&source, "");
        assert!(text.contains(&format!("{{ mov.{suffix} %")), "{text}");
        assert!(text.contains("} // 77"), "{text}");
    }
}

#[test]
fn another_vendors_constraint_or_intrinsic_is_refused_if_reached() {
    let refusal = |source| build(source, "", &ptx("sm_90")).unwrap_err().log;
    let assembly =
        refusal(r#"kernel void k(global int *p) { asm("v_mov_b32 %0, 1" : "=v"(*p)); }"#);
    assert!(assembly.contains("constraint 'v'"), "{assembly}");
    let intrinsic = refusal(
        r#"int id(void) __asm("llvm.amdgcn.workitem.id.x"); kernel void k(global int *p) { *p = id(); }"#,
    );
    assert!(
        intrinsic.contains("undefined function 'llvm.amdgcn."),
        "{intrinsic}"
    );
}

#[test]
fn only_a_kernel_that_could_see_address_zero_gives_up_local_memory() {
    let declares = |body, architecture| {
        let source = format!("kernel void k(global int *out, local int *cells) {{ {body} }}");
        let image = executable(source, "-cl-std=CL3.0", &ptx(architecture)).image;
        String::from_utf8(image).unwrap().contains("gantry_local")
    };
    let count =
        "*out = atomic_fetch_add_explicit((local atomic_int *)cells, 1, memory_order_relaxed);";
    let test = "local int *all[] = {cells, NULL}; *out = all[*out] == NULL;";
    assert!(!declares(count, "sm_80"));
    assert!(declares(test, "sm_80"));
    assert!(!declares(test, "sm_90"));
}

#[test]
fn restricted_memory_is_read_again_after_any_barrier() {
    for barrier in [
        "barrier(CLK_LOCAL_MEM_FENCE)",
        "sub_group_barrier(CLK_LOCAL_MEM_FENCE)",
        r#"asm volatile("bar.sync 0;" ::: "memory")"#,
    ] {
        let source = format!(
            "kernel void k(global int *out, local int *restrict p) {{
                int before = *p; {barrier}; *out = before + 3 * *p;
            }}"
        );
        assert_eq!(
            text(&source, "").matches("ld.shared").count(),
            2,
            "{barrier}"
        );
    }
}

#[test]
fn only_a_barrier_after_a_wait_gets_a_fence() {
    let is_fenced = |first: &str| {
        let source = format!(
            "kernel void k(volatile global int *p) {{
                {first}; *p = 0; barrier(CLK_LOCAL_MEM_FENCE); p[1] = 1;
            }}"
        );
        text(&source, "").contains("fence.acq_rel.cta")
    };
    assert!(is_fenced("while (atomic_xchg(p, 1))"));
    assert!(is_fenced("while (*p != get_local_id(0))"));
    assert!(!is_fenced("p[2] = atomic_inc(p) + p[3]"));
}

#[test]
fn a_large_struct_is_passed_in_little_code() {
    let source = "typedef struct { int a[3000]; } Big;
        __attribute__((noinline)) int pick(Big big, int i) { big.a[i & 7]++; return big.a[i]; }
        kernel void k(global Big *big, global int *out) { *out = pick(*big, *out); }";
    assert!(text(source, "").lines().count() < 500);
}

#[test]
fn a_trap_does_not_lose_the_gpu() {
    let text = text(
        "kernel void k(global int *p) { if (*p) __builtin_trap(); *p = 7; }",
        "",
    );
    assert!(!text.contains("trap") && text.contains("bra"), "{text}");
}

#[test]
fn any_and_all_pack_no_bits() {
    let source =
        "kernel void k(global float4 *p) { if (any(p[0] > 1) && !all(p[1] > 2)) p[2] = 0; }";
    let text = text(source, "");
    assert!(
        text.contains("and.pred") && !text.contains("selp"),
        "{text}"
    );
}

#[test]
fn denormals_are_flushed_only_where_there_are_none() {
    let kernel = |value| format!("kernel void k(global float *p) {{ *p = rsqrt({value}); }}");
    assert!(text(&kernel("p[0] * p[0] + 0.5f"), "").contains("rsqrt.approx.ftz"));
    assert!(!text(&kernel("p[0] * p[1] + 0.5f"), "").contains(".ftz"));
}

#[test]
fn only_unchanging_memory_is_read_non_coherently() {
    let kernel =
        |input| format!("kernel void k({input} in, global int *out) {{ *out = in[*out]; }}");
    assert!(text(&kernel("constant int *"), "").contains("ld.global.nc"));
    assert!(text(&kernel("global const int *restrict"), "").contains("ld.global.nc"));
    assert!(!text(&kernel("global const int *"), "").contains("ld.global.nc"));
}

#[test]
fn ordered_atomics_are_fenced_at_their_scope() {
    let kernel = |order, scope| {
        let call =
            format!("atomic_fetch_add_explicit(a, 1, memory_order_{order}, memory_scope_{scope})");
        text(
            &format!("kernel void k(global atomic_int *a) {{ {call}; }}"),
            "-cl-std=CL3.0",
        )
    };
    assert!(!kernel("relaxed", "device").contains("fence"));
    assert!(kernel("release", "work_group").contains("fence.acq_rel.cta"));
    let strongest = kernel("seq_cst", "device");
    let position = |instruction| strongest.find(instruction).expect(instruction);
    assert!(position("fence.sc.gpu") < position("atom."));
    assert!(position("atom.") < position("fence.acq_rel.gpu"));
}

#[test]
fn strings_survive_the_renumbering_of_address_spaces() {
    let source =
        r#"constant char s[] = "addrspace(4)"; kernel void k(global char *p) { *p = s[*p]; }"#;
    let bytes = b"addrspace(4)".map(|byte| byte.to_string()).join(", ");
    assert!(text(source, "").contains(&bytes));
}

#[test]
fn foreign_bitcode_keeps_its_entries() {
    let assemble = |triple: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("module.ll");
        let function =
            "define ptx_kernel void @region(ptr %p) {\n store i32 7, ptr %p\n ret void\n}";
        std::fs::write(&path, format!("target triple = \"{triple}\"\n{function}")).unwrap();
        let mut assembler =
            std::process::Command::new(concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/llvm-as"));
        assembler
            .arg(path)
            .args(["-o", "-"])
            .output()
            .unwrap()
            .stdout
    };
    let image =
        gantry_compiler::lower_foreign(&assemble("nvptx64-nvidia-cuda"), &ptx("sm_90")).unwrap();
    assert!(String::from_utf8(image).unwrap().contains(".entry region("));
    let error =
        gantry_compiler::lower_foreign(&assemble("amdgcn-amd-amdhsa"), &ptx("sm_90")).unwrap_err();
    assert!(error.log.contains("amdgcn"), "{error}");
}

#[test]
fn a_kernel_name_that_ptx_cannot_spell_is_refused() {
    let error = build("kernel void caf\u{e9}() {}", "", &ptx("sm_90")).unwrap_err();
    assert!(error.log.contains("'caf\u{e9}' needs a name"), "{error}");
}

#[test]
fn the_driver_is_left_no_choice_in_rounding() {
    let source = "kernel void k(global float *p) { float t = p[0] * p[1]; p[2] = t + p[3]; p[4] += p[5]; p[6] *= p[7]; }";
    for options in ["", "-cl-fast-relaxed-math"] {
        let text = text(source, options);
        let counts =
            ["fma.rn.f32", "add.rn.f32", "mul.rn.f32"].map(|each| text.matches(each).count());
        assert_eq!(counts, [1; 3], "{text}");
    }
    let strict = text(&format!("#pragma OPENCL FP_CONTRACT OFF\n{source}"), "");
    assert!(!strict.contains("fma."), "{strict}");
}

#[test]
fn a_kernel_starts_early_only_if_it_waits_before_every_load() {
    let kernel = |input| format!("kernel void k({input} in, global int *out) {{ *out = *in; }}");
    let early = text(&kernel("global const int *"), "");
    assert!(early.contains("gantry_waits_k"));
    assert!(early.find("griddepcontrol.wait").unwrap() < early.find("ld.global").unwrap());
    assert!(!text(&kernel("constant int *"), "").contains("gantry_waits_k"));
    let older = executable(kernel("global const int *"), "", &ptx("sm_80")).image;
    assert!(!String::from_utf8(older).unwrap().contains("gantry_waits_k"));
}

#[test]
fn blocks_are_called() {
    let source = "kernel void k(global int *out) {
        int factor = 3;
        int (^scale)(int) = ^(int x) { return x * factor; };
        int (^next)(int) = ^(int x) { return x + 1; };
        *out = scale(next(4));
    }";
    let text = text(source, "-cl-std=CL2.0");
    assert!(text.contains("], 15;"), "{text}");
}

#[test]
fn dot_products_and_their_sums_are_single_instructions() {
    let source = "kernel void k(global int *p) {
        p[0] = p[1] + dot(as_char4(p[2]), as_uchar4(p[3])) + dot_4x8packed_ss_int(p[4], p[5]);
    }";
    let on = |architecture| String::from_utf8(executable(source, "", &ptx(architecture)).image);
    let text = on("sm_61").unwrap();
    assert_eq!(text.matches("dp4a.").count(), 2, "{text}");
    assert!(!text.contains("add.s32"), "{text}");
    assert!(!on("sm_60").unwrap().contains("dp4a"));
}

#[test]
fn atomic_sums_of_ordinary_numbers_need_no_loop() {
    let source = "kernel void k(global atomic_float *f, global atomic_double *d, double x) {
        atomic_fetch_sub_explicit(f, 1.5f, memory_order_relaxed);
        atomic_fetch_sub_explicit(d, x, memory_order_relaxed);
    }";
    let text = text(source, "-cl-std=CL3.0");
    assert!(text.contains("red.global.add.f32"), "{text}");
    assert!(
        text.contains("add.f64") && !text.contains(".cas."),
        "{text}"
    );
}

#[test]
fn float_sums_by_compare_and_swap_become_atomic_additions() {
    let adds_directly = |body: &str| {
        let source = format!(
            "#define SWAP(old, new) atomic_cmpxchg((volatile global uint *)p, as_uint(old), as_uint(new))
            kernel void k(volatile global float *p, float x) {{ float old, seen = *p; {body} }}"
        );
        text(&source, "").contains(".global.add.f32")
    };
    assert!(adds_directly(
        "do old = *p; while (SWAP(old, old + x) != as_uint(old));"
    ));
    assert!(adds_directly(
        "do old = seen, seen = as_float(SWAP(old, old - x)); while (as_uint(seen) != as_uint(old));"
    ));
    // A single try from an older value may fail, and the other two are no sums of a fixed amount.
    assert!(!adds_directly("p[1] = 0; SWAP(seen, seen + x);"));
    assert!(!adds_directly(
        "do old = *p; while (SWAP(old, old + old) != as_uint(old));"
    ));
    assert!(!adds_directly(
        "do old = *p; while (SWAP(old, x - old) != as_uint(old));"
    ));
}
