fn main() {
    let versions = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-link-arg-cdylib=-Wl,--version-script={versions}");
    // It may start the program again, which no other constructor should see.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,initfirst");
}
