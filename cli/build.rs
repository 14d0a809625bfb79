//! Builds the shared object that `gantry check` loads, since a user may have no C compiler.

const SOURCE: &str = "src/check/region.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let folder = std::env::var("OUT_DIR").expect("cargo sets it");
    let mut compiler = cc::Build::new().get_compiler().to_command();
    compiler.args(["-shared", "-nostdlib", "-Wl,-Bsymbolic", SOURCE, "-o"]);
    let status = compiler.arg(format!("{folder}/region.so")).status();
    assert!(
        status.is_ok_and(|it| it.success()),
        "{SOURCE} does not build"
    );
}
