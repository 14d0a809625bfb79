fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Lets workers start during `dlopen`; `runtime/library/build.rs` says how.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--wrap=__cxa_thread_atexit_impl");
}
