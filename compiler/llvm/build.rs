//! Links LLVM's static archives. A static compiler starts about 15 ms sooner than a dynamic one.

use std::process::Command;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";

fn llvm_config(arguments: &[&str]) -> String {
    let prefix = std::env::var(PREFIX_VARIABLE).unwrap_or_else(|_| "/usr/lib/llvm-22".into());
    let tool = format!("{prefix}/bin/llvm-config");
    let output = Command::new(&tool)
        .args(arguments)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {tool} (install llvm-22-dev): {error}"));
    assert!(
        output.status.success(),
        "{tool} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rerun-if-env-changed={PREFIX_VARIABLE}");
    let folder = llvm_config(&["--libdir"]);
    println!("cargo:rustc-link-search=native={folder}");

    let entries = std::fs::read_dir(&folder).expect("LLVM's library folder is readable");
    let mut archives: Vec<String> = entries
        .filter_map(|entry| {
            let file = entry.ok()?.file_name().into_string().ok()?;
            let component = file.strip_prefix("libLLVM")?.strip_suffix(".a")?;
            Some(format!("LLVM{component}"))
        })
        .collect();
    archives.sort();
    // lld resolves archives in any order, and takes only the members that are used.
    for archive in archives {
        println!("cargo:rustc-link-lib=static:-bundle={archive}");
    }
    for library in ["stdc++", "z", "zstd"] {
        println!("cargo:rustc-link-lib=static:-bundle={library}");
    }
}
