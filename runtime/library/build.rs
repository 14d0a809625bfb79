fn main() {
    let versions = concat!(env!("CARGO_MANIFEST_DIR"), "/versions.map");
    println!("cargo::rerun-if-changed=versions.map");
    for argument in [
        "-soname,libgantry.so.1",
        &format!("--version-script={versions}"),
        // Our own references must not bind to the ICD loader's functions of the same name.
        "-Bsymbolic-functions",
        // Threads and exit handlers outlive a dlclose.
        "-z,nodelete",
        // Each Rust thread calls this as it starts, and it takes the lock that `dlopen` holds while
        // a constructor runs. With the symbol absent, Rust uses `pthread_key_create` instead.
        "--wrap=__cxa_thread_atexit_impl",
    ] {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{argument}");
    }
}
