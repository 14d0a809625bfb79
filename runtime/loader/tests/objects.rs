//! Objects from the system's C compiler, whole and damaged.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use gantry_loader::Object;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PROGRAM: &str = "
    #include <math.h>
    #include <string.h>
    int counter = 5, zeroed[100];
    static const int squares[] = {0, 1, 4, 9};
    static int twice(int x) { return 2 * x; }
    static int square(int x) { return squares[x]; }
    int (*table[])(int) = {twice, square};
    int entry(int x) {
        memset(zeroed, 1, x);
        return table[0](x) + table[1](x) + counter++ + zeroed[0] + zeroed[99] + fmodf(x, 2);
    }";

static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| compile("program", PROGRAM));

fn compile(name: &str, source: &str) -> Vec<u8> {
    let path = format!(
        "{}/{name}-{}.o",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    let mut cc = Command::new("cc")
        .args(["-x", "c", "-c", "-fPIC", "-fno-builtin", "-o", &path, "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    cc.stdin
        .take()
        .unwrap()
        .write_all(source.as_bytes())
        .unwrap();
    assert!(cc.wait().unwrap().success());
    let bytes = std::fs::read(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    bytes
}

#[test]
fn runs_calls_tables_variables_and_library_functions() {
    let object = Object::load(&OBJECT).unwrap();
    let address = object.symbol("entry").unwrap().address;
    // SAFETY: that is the function's type, and the object stays loaded.
    let entry = unsafe { std::mem::transmute::<usize, extern "C" fn(i32) -> i32>(address) };
    assert_eq!(entry(3), 6 + 9 + 5 + 0x010101 + 1);
    assert_eq!(entry(3), 6 + 9 + 6 + 0x010101 + 1);
    assert_eq!(object.symbol("zeroed").unwrap().size, 400);
    assert!(object.symbol("twice").is_none());
}

#[test]
fn names_an_undefined_symbol_although_the_process_has_it() {
    let bytes = compile(
        "undefined",
        "int getpid(void); int entry(void) { return getpid(); }",
    );
    let error = Object::load(&bytes).err().unwrap();
    assert_eq!(
        error.to_string(),
        "it refers to getpid, which is not defined"
    );
}

#[test]
fn refuses_every_truncation() {
    assert!((0..OBJECT.len()).all(|length| Object::load(&OBJECT[..length]).is_err()));
}

proptest! {
    #![proptest_config(Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damage_gives_an_error_or_symbols_inside_the_mapping(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6)
    ) {
        let mut bytes = OBJECT.clone();
        for (index, value) in changes {
            *index.get_mut(&mut bytes) = value;
        }
        match Object::load(&bytes) {
            Err(error) => prop_assert!(error.to_string().starts_with("it")),
            Ok(object) => {
                if let Some(symbol) = object.symbol("table").filter(|symbol| symbol.size > 0) {
                    let last = (symbol.address + symbol.size as usize - 1) as *const u8;
                    // SAFETY: this is the claim under test.
                    unsafe { last.read_volatile() };
                }
            }
        }
    }
}
