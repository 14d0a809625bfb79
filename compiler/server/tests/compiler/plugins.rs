//! What a plugin can change about a target, and what one with a compiler of its own is given.

use std::io::Write;
use std::process::Command;

use gantry_abi::*;
use gantry_compiler::{Options, OptionsError, Stage};

use crate::support::{bitcode, build, executable, output_of, spirv, x86};

/// The output of a tool that reads one file.
fn tool(program: &str, arguments: &[&str], input: &[u8]) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input).unwrap();
    let output = output_of(Command::new(program).args(arguments).arg(file.path()));
    String::from_utf8(output).unwrap()
}

fn valid_spirv(source: &str, options: &str) -> String {
    let mut target = spirv();
    target.properties.max_group_size = 256;
    let image = executable(source, options, &target).image;
    tool("spirv-val", &["--target-env", "opencl2.0"], &image);
    tool("spirv-dis", &[], &image)
}

#[test]
fn spirv_keeps_restrict_unless_the_kernel_waits() {
    let promised = |parameters: &str, between: &str| {
        let source =
            format!("kernel void k(int n, {parameters}) {{ *a = *b; {between}; a[n] = *b; }}");
        valid_spirv(&source, "")
            .matches("FuncParamAttr NoAlias")
            .count()
    };
    let both = "global int *restrict a, global int *restrict b";
    assert_eq!(promised(both, ""), 2);
    assert_eq!(promised("global int *a, global int *restrict b", ""), 1);
    assert_eq!(promised("global int *a, global int *b", ""), 0);
    assert_eq!(promised(both, "barrier(CLK_GLOBAL_MEM_FENCE)"), 0);
    assert_eq!(promised(both, "while (atomic_or(a, 0))"), 0);
}

#[test]
fn spirv_requires_a_group_size_only_where_every_group_has_it() {
    for (attribute, options, mode) in [
        ("reqd_work_group_size(8, 4, 2)", "", "LocalSize 8 4 2"),
        (
            "reqd_work_group_size(8, 4, 2)",
            "-cl-std=CL2.0",
            "LocalSizeHint 8 4 2",
        ),
        (
            "reqd_work_group_size(512, 1, 1)",
            "",
            "LocalSizeHint 512 1 1",
        ),
        ("work_group_size_hint(16, 1, 1)", "", "LocalSizeHint 16 1 1"),
    ] {
        let text = valid_spirv(
            &format!("kernel __attribute__(({attribute})) void k() {{}}"),
            options,
        );
        assert!(
            text.contains(mode) && text.matches("LocalSize").count() == 1,
            "{text}"
        );
    }
}

#[test]
fn spirv_is_relaxed_only_on_request_and_keeps_infinities() {
    let source =
        "kernel void k(global float *x) { float p = x[0] * x[1]; x[2] = p + x[3] / x[4]; }";
    let strict = valid_spirv(source, "");
    assert!(strict.contains("ContractionOff") && !strict.contains("FPFastMathMode"));
    let relaxed = valid_spirv(source, "-cl-fast-relaxed-math");
    assert!(!relaxed.contains("ContractionOff"), "{relaxed}");
    let modes = relaxed
        .lines()
        .filter_map(|line| line.split_once("FPFastMathMode "));
    assert_eq!(
        Vec::from_iter(modes.map(|(_, mode)| mode)),
        ["NSZ|AllowRecip"; 3]
    );
}

#[test]
fn a_devices_options_reach_its_compiler_and_no_other() {
    let mut target = spirv();
    target.language.option_prefixes.push("-cl-acme-".into());
    let source = "kernel void k(global float *x) { x[0] /= x[1]; }";
    let exact = "-cl-fp32-correctly-rounded-divide-sqrt";
    assert_eq!(
        executable(source, "-DN=1 -cl-mad-enable", &target).device_options,
        ""
    );
    assert_eq!(executable(source, exact, &target).device_options, exact);

    let options = "-cl-opt-disable -cl-acme-banks=4";
    let built = build(source, options, &target).unwrap();
    assert_eq!(built.executable.unwrap().device_options, options);
    let lowered = |target| {
        gantry_compiler::lower(&built.binary, target)
            .unwrap()
            .executable
            .unwrap()
    };
    let other = x86();
    assert_eq!(lowered(&target).device_options, options);
    assert_eq!(lowered(&other).device_options, "-cl-opt-disable");
    let unknown = OptionsError::Unknown("-cl-acme-banks=4".into());
    assert_eq!(Options::parse(options, Stage::Build), Err(unknown));
}

#[test]
fn a_devices_built_ins_are_known_and_raise_no_warning() {
    let mut target = bitcode();
    target.language.built_ins = "static int acme_twice(int x) { int idle; return 2 * x; }".into();
    let source = "kernel void k(global int *x) { *x = acme_twice(*x); }";
    assert_eq!(build(source, "-Wall -Werror", &target).unwrap().log, "");
    assert!(build(source, "", &bitcode()).is_err());
}

#[test]
fn a_declined_feature_is_refused_and_the_others_stay() {
    let uses = [
        (
            GANTRY_DECLINE_IMAGES,
            "kernel void k(read_only image2d_t image) {}",
        ),
        (
            GANTRY_DECLINE_FP16,
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k() { half h = 1; }",
        ),
        (
            GANTRY_DECLINE_GENERIC_ADDRESS_SPACE,
            "kernel void k(global int *x) { int *any = x; }",
        ),
        (
            GANTRY_DECLINE_SUB_GROUPS,
            "kernel void k() { get_sub_group_size(); }",
        ),
        (
            GANTRY_DECLINE_WORK_GROUP_COLLECTIVES,
            "kernel void k() { work_group_reduce_add(1); }",
        ),
        (
            GANTRY_DECLINE_GLOBAL_VARIABLES,
            "global int kept; kernel void k() { kept++; }",
        ),
    ];
    for (declined, _) in uses {
        let mut target = bitcode();
        target.language.decline(declined);
        for (used, source) in uses {
            let built = build(source, "-cl-std=CL3.0", &target);
            assert_eq!(
                built.is_ok(),
                used != declined,
                "without {declined}: {source}"
            );
        }
    }
}

#[test]
fn wide_sub_groups_in_bitcode_are_left_to_the_plugin() {
    let source = "kernel __attribute__((intel_reqd_sub_group_size(8))) void k(global int *x) {\
                  sub_group_barrier(0); x[1] = sub_group_shuffle(*x, 3) + sub_group_elect() + sub_group_any(*x); }";
    let mut target = bitcode();
    assert!(
        build(source, "", &target)
            .unwrap_err()
            .log
            .contains("this device's have 1")
    );
    target.refine(&GantryTargetExtension {
        sub_group_size: 8,
        ..Growable::empty()
    });
    let disassembler = concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/llvm-dis");
    let text = tool(
        disassembler,
        &["-o", "-"],
        &executable(source, "", &target).image,
    );
    for name in ["active_lanes", "ballot", "shuffle", "sync_lanes"] {
        let name = format!("@__gantry_{name}(");
        assert!(
            text.lines()
                .any(|line| line.starts_with("declare") && line.contains(&name)),
            "{name}"
        );
    }
}
