use std::io::Write;
use std::process::{Command, Stdio};

use super::validate;

const GPU: &str = "gfx90a:sramecc+:xnack-";
const TABLE: &str = "constant int a[2] = {1, 2}; constant int *constant rows[2] = {a, a + 1};
                     kernel void k(global int *p) { *p = *rows[*p]; }";

/// A code object from Clang and lld, so that none of it is Gantry's work.
fn compile(source: &str, processor: &str) -> Vec<u8> {
    let bin = concat!(env!("LLVM_SYS_221_PREFIX"), "/bin");
    let version = if processor.ends_with("-generic") {
        6
    } else {
        5
    };
    let pipeline = format!(
        "f=$(mktemp) && {bin}/clang -target amdgcn-amd-amdhsa -mcpu={processor} -nogpulib -O1 \
         -mcode-object-version={version} -x cl -c - -o $f && {bin}/ld.lld -shared $f -o -; rm $f"
    );
    let mut shell = Command::new("sh");
    let child = shell
        .args(["-c", &pipeline])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = child.spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(source.as_bytes())
        .unwrap();
    let object = child.wait_with_output().unwrap().stdout;
    assert!(!object.is_empty());
    object
}

fn refusal(object: &[u8]) -> String {
    validate(object, GPU, None).unwrap_err().to_string()
}

#[test]
fn stated_settings_must_agree() {
    assert!(
        validate(&compile(TABLE, "gfx90a:xnack-"), GPU, None)
            .unwrap()
            .contains_key("k.kd")
    );
    assert!(refusal(&compile(TABLE, "gfx90a:xnack+")).contains("is for gfx90a:xnack+"));
    assert!(refusal(&compile(TABLE, "gfx1100")).contains("is for gfx1100"));
}

#[test]
fn generic_code_suits_only_its_family() {
    let object = compile(TABLE, "gfx11-generic");
    assert!(validate(&object, "gfx1103", Some("gfx11-generic")).is_ok());
    let error = validate(&object, "gfx1030", Some("gfx10-3-generic")).unwrap_err();
    assert!(error.to_string().contains("is for gfx11-generic"));
}

#[test]
fn an_undefined_symbol_is_named() {
    let source = "extern __attribute__((visibility(\"default\"))) constant int lost;
                  kernel void k(global int *p) { *p = lost; }";
    assert!(refusal(&compile(source, "gfx90a")).contains("undefined symbol 'lost'"));
}

#[test]
fn an_unknown_relocation_is_named() {
    use object::{Object, ObjectSection};
    let mut bytes = compile(TABLE, "gfx90a");
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&bytes[..]).unwrap();
    let (start, _) = file
        .section_by_name(".rela.dyn")
        .unwrap()
        .file_range()
        .unwrap();
    bytes[start as usize + 8] = 99;
    assert!(refusal(&bytes).contains("unknown type 99"));
}

#[test]
fn every_truncation_is_refused_and_no_damage_panics() {
    let good = compile(TABLE, "gfx90a");
    let mut refused = 0;
    for place in 0..good.len() {
        assert!(refusal(&good[..place]).contains("truncated"));
        let mut bad = good.clone();
        bad[place] ^= 0xa5;
        refused += usize::from(validate(&bad, GPU, None).is_err());
    }
    assert!(refused > 200);
}

/// Gantry's code for one of the simulated GPU's kernels. `make test` builds the compiler first.
fn compile_with_gantry(file: &str, processor: &str, options: &str) -> Vec<u8> {
    let this_test = std::env::current_exe().unwrap();
    let compiler = this_test
        .parent()
        .unwrap()
        .with_file_name("gantry-compiler");
    let path = format!(
        "{}/../../tests/sim/kernels/{file}",
        env!("CARGO_MANIFEST_DIR")
    );
    let options = format!("-cl-std=CL3.0 {options}");
    let arguments = ["--target", processor, "--options", &options, &path];
    let output = Command::new(compiler).args(arguments).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{file} for {processor}: {log}");
    output.stdout
}

#[test]
fn code_for_every_generation_compiles_and_validates() {
    let generations = [
        ("gfx900", 64),
        ("gfx942", 64),
        ("gfx1010", 32),
        ("gfx1030", 32),
        ("gfx1100", 32),
        ("gfx1201", 32),
    ];
    let builds = [
        ("calls.cl", ""),
        ("calls.cl", "-cl-opt-disable"),
        ("generic.cl", ""),
        ("floats.cl", ""),
    ];
    for (processor, lanes) in generations {
        for (file, options) in builds {
            let object = compile_with_gantry(file, processor, options);
            let kernels = validate(&object, processor, None).unwrap();
            assert_eq!(kernels["gantry_kernel_k.kd"].lanes, lanes);
            assert!(refusal(&object).contains(&format!("is for {processor}")));
        }
    }
}
