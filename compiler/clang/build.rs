//! Compiles the C++ shim and links Clang's static archives.

use std::path::PathBuf;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
/// Set only in a build for another processor.
const TARGET_PREFIX_VARIABLE: &str = "TARGET_LLVM_PREFIX";

fn main() {
    for file in ["shim.cpp", "leniency.h", "target.h"] {
        println!("cargo:rerun-if-changed=src/{file}");
    }
    println!("cargo:rerun-if-env-changed={PREFIX_VARIABLE}");
    let prefix = std::env::var_os(PREFIX_VARIABLE).unwrap_or_else(|| "/usr/lib/llvm-22".into());
    let compiler = PathBuf::from(&prefix).join("bin/clang++");
    println!("cargo:rerun-if-env-changed={TARGET_PREFIX_VARIABLE}");
    let prefix = PathBuf::from(std::env::var_os(TARGET_PREFIX_VARIABLE).unwrap_or(prefix));

    let header = prefix.join("lib/clang/22/include/opencl-c-base.h");
    assert!(header.is_file(), "{header:?} is missing; install clang-22");
    println!("cargo:rustc-env=OPENCL_BASE_HEADER={}", header.display());

    cc::Build::new()
        .compiler(compiler)
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .define("NDEBUG", None)
        .flag("-fno-exceptions")
        .flag(format!("-isystem{}", prefix.join("include").display()))
        .cpp_link_stdlib(None)
        .file("src/shim.cpp")
        .compile("gantry_clang_shim");

    let entries = std::fs::read_dir(prefix.join("lib")).expect("LLVM's library folder is readable");
    let mut archives: Vec<String> = entries
        .filter_map(|entry| {
            let file = entry.ok()?.file_name().into_string().ok()?;
            let component = file.strip_prefix("libclang")?.strip_suffix(".a")?;
            Some(format!("clang{component}"))
        })
        .collect();
    assert!(!archives.is_empty(), "install libclang-22-dev");
    archives.sort();
    println!("cargo:rustc-link-search=native={}/lib", prefix.display());
    for archive in archives {
        println!("cargo:rustc-link-lib=static:-bundle={archive}");
    }
}
