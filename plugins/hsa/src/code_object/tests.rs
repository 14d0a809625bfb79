use std::io::Write;
use std::process::{Command, Stdio};

use super::validate;

const GPU: &str = "gfx90a:sramecc+:xnack-";
const TABLE: &str = "constant int a[2] = {1, 2}; constant int *constant rows[2] = {a, a + 1};
                     kernel void k(global int *p) { *p = *rows[*p]; }";

/// A code object from Clang and lld, so that none of it is Gantry's work.
fn compile(source: &str, processor: &str) -> Vec<u8> {
    let bin = concat!(env!("LLVM_SYS_221_PREFIX"), "/bin");
    let pipeline = format!(
        "f=$(mktemp) && {bin}/clang -target amdgcn-amd-amdhsa -mcpu={processor} -nogpulib -O1 \
         -mcode-object-version=5 -x cl -c - -o $f && {bin}/ld.lld -shared $f -o -; rm $f"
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
    validate(object, GPU).unwrap_err().to_string()
}

#[test]
fn stated_settings_must_agree() {
    assert!(
        validate(&compile(TABLE, "gfx90a:xnack-"), GPU)
            .unwrap()
            .contains_key("k.kd")
    );
    assert!(refusal(&compile(TABLE, "gfx90a:xnack+")).contains("is for gfx90a:xnack+"));
    assert!(refusal(&compile(TABLE, "gfx1100")).contains("is for gfx1100"));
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
        refused += usize::from(validate(&bad, GPU).is_err());
    }
    assert!(refused > 200);
}
