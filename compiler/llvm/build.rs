//! Links LLVM's static archives. A static compiler starts about 15 ms sooner than a dynamic one.

/// The first is set only in a build for another processor.
const PREFIX_VARIABLES: [&str; 2] = ["TARGET_LLVM_PREFIX", "LLVM_SYS_221_PREFIX"];

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    for variable in PREFIX_VARIABLES {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let prefix = PREFIX_VARIABLES
        .iter()
        .find_map(|it| std::env::var(it).ok());
    let prefix = prefix.unwrap_or_else(|| "/usr/lib/llvm-22".into());
    let folder = format!("{prefix}/lib");
    println!("cargo:rustc-link-search=native={folder}");

    let entries = std::fs::read_dir(&folder).expect("LLVM's library folder is readable");
    let mut archives: Vec<String> = entries
        .filter_map(|entry| {
            let file = entry.ok()?.file_name().into_string().ok()?;
            let component = file.strip_prefix("libLLVM")?.strip_suffix(".a")?;
            Some(format!("LLVM{component}"))
        })
        .collect();
    assert!(
        !archives.is_empty(),
        "{folder} lacks the static libraries of LLVM 22"
    );
    archives.sort();
    // lld resolves archives in any order, and takes only the members that are used.
    for archive in archives {
        println!("cargo:rustc-link-lib=static:-bundle={archive}");
    }
    for library in ["stdc++", "z", "zstd"] {
        println!("cargo:rustc-link-lib=static:-bundle={library}");
    }
}
