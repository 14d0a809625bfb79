fn main() {
    // `dlopen` looks among the loaded libraries first, so preloading this one replaces the driver.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
}
