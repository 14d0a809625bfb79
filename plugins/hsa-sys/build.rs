//! Generates the bindings from the system's headers.

/// Only these are looked up, so a runtime that lacks one is refused when it is opened.
const FUNCTIONS: &[&str] = &[
    "hsa_(init|status_string|system_get_info|iterate_agents)",
    "hsa_agent_(get_info|iterate_isas)",
    "hsa_isa_get_info_alt",
    "hsa_queue_(create|destroy|add_write_index_relaxed|load_(read|write)_index_scacquire)",
    "hsa_signal_(store_screlease|silent_store_screlease|load_scacquire|wait_scacquire)",
    "hsa_code_object_reader_(create_from_memory|destroy)",
    "hsa_executable_(create_alt|load_agent_code_object|freeze|destroy)",
    "hsa_executable_(get_symbol_by_name|symbol_get_info)",
    "hsa_amd_(agent_iterate_memory_pools|agents_allow_access|memory_async_copy)",
    "hsa_amd_memory_pool_(get_info|allocate|free)",
    "hsa_amd_(agent_memory_pool_get_info|memory_lock|memory_unlock|pointer_info|signal_create)",
    "hsa_amd_profiling_(set_profiler_enabled|get_dispatch_time)",
    "hsa_amd_profiling_(async_copy_enable|get_async_copy_time)",
    "hsa_amd_register_system_event_handler",
];

fn main() {
    let include = "#include <hsa/hsa.h>\n#include <hsa/hsa_ext_amd.h>\n";
    println!("cargo:rerun-if-env-changed=HSA_INCLUDE");
    let folder = std::env::var("HSA_INCLUDE").ok();
    let bindings = bindgen::builder()
        .clang_args(folder.map(|it| format!("-idirafter{it}")))
        // Older headers know only x86's byte order.
        .clang_arg("-DLITTLEENDIAN_CPU=")
        .header_contents("bindings.h", include)
        .allowlist_function(FUNCTIONS.join("|"))
        .allowlist_type("hsa_.*")
        .dynamic_library_name("Hsa")
        .dynamic_link_require_all(true)
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_comments(false)
        .formatter(bindgen::Formatter::None)
        .generate()
        .expect("the HSA headers can be read; install libhsa-runtime-dev, or set HSA_INCLUDE");
    let folder = std::env::var("OUT_DIR").expect("Cargo sets OUT_DIR");
    let written = bindings.write_to_file(format!("{folder}/bindings.rs"));
    written.expect("OUT_DIR is writable");
    println!("cargo:rerun-if-changed=build.rs");
}
