//! Links the compiler to start fast, on a machine with no C++ or LLVM libraries.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // Relocating LLVM's tables would take several milliseconds at every start.
    println!("cargo:rustc-link-arg-bins=-no-pie");
    println!("cargo:rustc-link-arg-bins=-Wl,--icf=all");
}
