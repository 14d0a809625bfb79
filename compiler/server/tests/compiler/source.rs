//! Source that must build, and source that must be refused with a reason.

use gantry_compiler::{BinaryKind, ErrorKind, Header, Options, ProgramBinary, Stage};

use crate::support::{bitcode, build, executable, x86};

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let error = build(source, "", &x86()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Rejected, "{error}");
    assert!(error.log.contains(reason), "{error}");
}

fn compile(source: &str, headers: &[(&str, &str)]) -> ProgramBinary {
    let header = |&(name, text): &(&str, &str)| Header {
        name: name.into(),
        text: text.into(),
    };
    let headers: Vec<Header> = headers.iter().map(header).collect();
    let output = gantry_compiler::compile(source.as_bytes(), &headers, &Options::default(), &x86());
    output.unwrap().binary
}

#[test]
fn an_error_has_its_line_and_column() {
    assert_refused(
        "\n\nkernel void k() { oops; }",
        "<source>:3:19: error: use of undeclared identifier 'oops'",
    );
}

#[test]
fn what_is_undefined_is_named() {
    assert_refused(
        "int lost(int); kernel void k(global int *p) { *p = lost(1); }",
        "undefined function 'lost', called from 'k'",
    );
    assert_refused(
        "extern constant int t[2]; kernel void k(global int *p) { *p = t[*p]; }",
        "undefined variable 't'",
    );
}

#[test]
fn an_undefined_function_that_no_kernel_reaches_is_harmless() {
    let source = "int lost(int); int unused() { return lost(1); } kernel void k() {}";
    assert_eq!(executable(source, "", &x86()).kernels.len(), 1);
}

#[test]
fn recursion_and_assembly_are_refused() {
    let mutual = "int g(int); int f(int n) { return n ? g(n - 1) - g(n / 2) : 1; }
        int g(int n) { return f(n); }";
    assert_refused(
        &format!("{mutual} kernel void k(global int *p) {{ *p = f(*p); }}"),
        "is recursive",
    );
    for statement in [r#"__asm__("hlt");"#, r#"__asm__ goto("" :::: end); end:;"#] {
        let source = format!("kernel void k() {{ {statement} }}");
        assert_refused(&source, "'k' has inline assembly");
    }
}

#[test]
fn a_constructor_that_would_not_run_is_refused() {
    let source =
        "__attribute__((constructor)) void start(void) { printf(\"up\"); } kernel void k() {}";
    assert_refused(source, "has a constructor function");
}

#[test]
fn leaving_a_scope_is_no_stop() {
    let source = "int find(global int *p) {
        for (int i = 0; i < 9; i++) { int a[2] = {p[i], 0}; if (a[i & 1]) return i; if (*a > 1) break; }
        return 0;
    }
    kernel void k(global int *p) { *p = find(p); }";
    let keeps_function = |source: &str| {
        let image = executable(source, "", &bitcode()).image;
        image.windows(4).any(|word| word == b"find")
    };
    // A function that may stop is inlined.
    assert!(keeps_function(source));
    assert!(!keeps_function(
        &source.replace("return 0", "__builtin_unreachable()")
    ));
}

#[test]
fn only_an_extension_that_is_absent_warns_at_its_pragma() {
    let log = |name| {
        let source = format!("#pragma OPENCL EXTENSION {name} : enable\nkernel void k() {{}}");
        build(source, "", &x86()).unwrap().log
    };
    assert_eq!(log("cl_khr_subgroup_ballot"), "");
    assert!(log("cl_khr_gl_msaa_sharing").contains("unsupported OpenCL extension"));
}

#[test]
fn deep_nesting_does_not_exhaust_the_stack() {
    let source = format!(
        "kernel void k(global int *p) {{ *p = {}1; }}",
        "~".repeat(60_000)
    );
    assert_eq!(executable(source, "-w", &bitcode()).kernels.len(), 1);
}

#[test]
fn source_builds_as_editors_save_it() {
    let source = b"\xef\xbb\xbf// caf\xe9 \xff\r\n#define A \\\r\n 1\r\nkernel void k(global int *p) { *p = A; }\x00";
    assert_eq!(executable(source, "", &x86()).kernels[0].name, "k");
}

#[test]
fn joined_files_and_utf16_build_with_their_line_numbers() {
    let text =
        "\u{feff}// caf\u{e9}\r\n\u{feff}#if __LINE__ == 2\r\nkernel void k() {}\r\n#endif\r\n";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let from_dos = [text.as_bytes(), b"\x1a"].concat();
    for source in [&little[..], &little[..little.len() - 1], &big, &from_dos] {
        assert_eq!(executable(source, "-Werror", &x86()).kernels[0].name, "k");
    }
}

#[test]
fn sub_groups_exist_in_opencl_c_2() {
    let source =
        "kernel void k(global int *p) { *p = sub_group_reduce_add(*p) + get_sub_group_id(); }";
    assert_eq!(executable(source, "-cl-std=CL2.0", &x86()).kernels.len(), 1);
}

#[test]
fn source_for_older_compilers_builds_with_a_warning() {
    let source =
        "inline void set(global float *p) { *p = 1; } kernel void k(global int *p) { set(p); }";
    let output = build(source, "-cl-nv-verbose", &x86()).unwrap();
    assert!(
        output.log.contains("warning: incompatible pointer types"),
        "{}",
        output.log
    );
    assert!(
        output
            .log
            .contains("'-cl-nv-verbose' is for another compiler")
    );
    assert!(build(source, "-Werror", &x86()).is_err());
}

#[test]
fn only_the_targets_language_is_announced() {
    let mut target = x86();
    target.language = gantry_compiler::Language::supported(&target.properties, 0);
    let source = "#if defined cl_khr_fp64 || defined __opencl_c_pipes || defined __SPIR__\n#error\n#endif\n\
                  #if !defined cl_khr_fp16 || __OPENCL_VERSION__ != 310\n#error\n#endif\nkernel void k() {}";
    for standard in ["-cl-std=CL1.2", "-cl-std=CL3.0"] {
        assert_eq!(executable(source, standard, &target).kernels.len(), 1);
        assert!(build(source, standard, &x86()).is_err());
    }
}

#[test]
fn embedded_headers_nest_and_the_first_of_a_name_counts() {
    let headers = [
        (
            "lib/outer.h",
            "#pragma once\n#include \"../inner.h\"\nint once() { return 1; }",
        ),
        ("inner.h", "#define NAME first"),
        ("inner.h", "#define NAME second"),
    ];
    let object = compile(
        "#include <lib/outer.h>\n#include \"./lib/outer.h\"\nkernel void NAME() {}",
        &headers,
    );
    let output = gantry_compiler::lower(&object, &x86()).unwrap();
    assert_eq!(output.executable.unwrap().kernels[0].name, "first");
}

#[test]
fn libraries_link_and_clashes_are_named() {
    let helper = compile("int twice(int x) { return 2 * x; }", &[]);
    let user = compile(
        "int twice(int); kernel void k(global int *p) { *p = twice(*p); }",
        &[],
    );
    let link = |inputs: &[&ProgramBinary], options| {
        gantry_compiler::link(
            inputs,
            &Options::parse(options, Stage::Link).unwrap(),
            &x86(),
        )
    };
    let library = link(&[&helper], "-create-library").unwrap();
    assert_eq!(
        (library.binary.kind, library.executable),
        (BinaryKind::Library, None)
    );
    assert_eq!(
        link(&[&user, &library.binary], "")
            .unwrap()
            .executable
            .unwrap()
            .kernels
            .len(),
        1
    );
    assert!(
        link(&[&user], "")
            .unwrap_err()
            .log
            .contains("undefined function 'twice'")
    );
    assert!(
        link(&[&user, &helper, &helper], "")
            .unwrap_err()
            .log
            .contains("twice")
    );
}

#[test]
fn a_binary_for_one_target_lowers_for_another() {
    let binary = build(
        "kernel void k(global float *p) { *p = sin(*p); }",
        "",
        &x86(),
    )
    .unwrap()
    .binary;
    let binary = ProgramBinary::decode(&binary.encode()).unwrap();
    let lowered = gantry_compiler::lower(&binary, &crate::support::ptx("sm_80")).unwrap();
    let text = String::from_utf8(lowered.executable.unwrap().image).unwrap();
    assert!(text.contains(".entry gantry_kernel_k("));
}

#[test]
fn damaged_bitcode_fails_one_build() {
    let good = compile("kernel void k(global int *p) { p[1] = p[0] + 1; }", &[]);
    let mut refused = 0;
    for position in (0..good.bitcode.len()).step_by(61) {
        let mut bad = good.clone();
        bad.bitcode[position] ^= 0x55;
        if let Err(error) = gantry_compiler::lower(&bad, &x86()) {
            assert!(error.log.starts_with("error: "), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 5);
    assert!(gantry_compiler::lower(&good, &x86()).is_ok());
}
