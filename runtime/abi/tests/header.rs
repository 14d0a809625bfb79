//! The committed C header is the one that this crate generates. `make header` rewrites it.

use std::process::Command;

const HEADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../include/gantry_plugin.h");

const PREAMBLE: &str = "\
/* The ABI between Gantry and its device plugins. Start reading at GantryPlugin.
 *
 * A struct that starts with struct_size travels only by pointer and may gain fields at its end,
 * which raises GANTRY_ABI_MINOR. Treat fields beyond struct_size as zero, and do not write them.
 *
 * Generated from runtime/abi by `make header`. */";

fn generate() -> String {
    let mut config = cbindgen::Config {
        language: cbindgen::Language::C,
        header: Some(PREAMBLE.into()),
        include_guard: Some("GANTRY_PLUGIN_H".into()),
        no_includes: true,
        sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
        cpp_compat: true,
        usize_is_size_t: true,
        documentation_style: cbindgen::DocumentationStyle::C99,
        ..Default::default()
    };
    // No function's signature leads to these.
    let unreached = [
        "GantryObjectKernel",
        "GantryMemoryExtension",
        "GantryTargetExtension",
        "GantryIdentityExtension",
        "GantryLanguageExtension",
        "GantryNativeImageExtension",
        "GantryTextureExtension",
        "GantryInteropExtension",
        "GantryGraphExtension",
    ];
    config.export.include = unreached.map(String::from).into();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs"))
        .generate()
        .unwrap();
    let mut text = Vec::new();
    bindings.write(&mut text);
    String::from_utf8(text).unwrap()
}

#[test]
fn header_matches_the_crate_and_has_no_implicit_padding() {
    let generated = generate();
    if std::env::var_os("UPDATE_HEADER").is_some() {
        std::fs::write(HEADER, &generated).unwrap();
    }
    let committed = std::fs::read_to_string(HEADER).unwrap();
    assert!(
        committed == generated,
        "the header is stale: run `make header`"
    );

    for language in ["c", "c++"] {
        let flags = [
            "-fsyntax-only",
            "-Wall",
            "-Wpadded",
            "-Werror",
            "-x",
            language,
            HEADER,
        ];
        assert!(Command::new("cc").args(flags).status().unwrap().success());
    }
}
