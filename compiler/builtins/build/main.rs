//! Makes the archive that `src/archive.rs` embeds, from `library/` and the system's libclc.

mod libclc;
#[path = "../src/signature.rs"]
mod signature;
#[path = "../src/text.rs"]
mod text;
mod unit;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use signature::Signature;
use unit::Fragments;

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";
const LIBCLC_VARIABLE: &str = "LIBCLC";
/// The folders under `library/` whose definitions replace the others for one target.
const TARGETS: [&str; 3] = ["amdgpu", "cpu", "nvptx"];

const CLANG_ARGUMENTS: &[&str] = &[
    "-cc1",
    "-triple",
    "spir64",
    "-cl-std=CL3.0",
    "-finclude-default-header",
    // Declares the overloads for named address spaces beside the generic ones.
    "-D__opencl_c_named_address_space_builtins=1",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-O2",
    "-relaxed-aliasing",
    "-fno-builtin",
    "-discard-value-names",
    "-Wall",
    "-Werror",
    "-Ilibrary",
    "-emit-llvm",
    "-o",
    "-",
];

fn main() {
    println!("cargo:rerun-if-changed=library");
    for variable in [PREFIX_VARIABLE, LIBCLC_VARIABLE] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let libclc =
        std::env::var(LIBCLC_VARIABLE).unwrap_or_else(|_| "/usr/lib/clc/nvptx64--.bc".into());
    println!("cargo:rerun-if-changed={libclc}");
    assert!(
        Path::new(&libclc).is_file(),
        "{libclc} is missing; install libclc 22, or set {LIBCLC_VARIABLE} to its nvptx64--.bc"
    );

    let mut ours = Fragments::new();
    let mut by_target = TARGETS.map(|target| (target, Fragments::new()));
    for source in sources(Path::new("library")) {
        let own = (by_target.iter_mut())
            .find(|(target, _)| source.starts_with(Path::new("library").join(target)));
        merge(own.map_or(&mut ours, |(_, own)| own), compile(&source));
    }
    let from_libclc = libclc::fragments(&run("llvm-dis", &[&libclc, "-o", "-"]), &ours);
    merge(&mut ours, from_libclc);

    let mut archive = BTreeMap::new();
    for (target, own) in by_target {
        for (name, declaration) in replaced_vector_overloads(&ours, &own) {
            archive.insert(format!("{target}{name}"), declaration);
        }
        for (name, fragment) in own {
            if is_declaration(&fragment) {
                archive.entry(name).or_insert(fragment);
            } else {
                archive.insert(format!("{target}{name}"), fragment);
            }
        }
    }
    archive.extend(ours);
    write(&archive);
}

/// Declarations for the vector overloads of a target's own scalars, so that they are built from those.
fn replaced_vector_overloads(portable: &Fragments, target: &Fragments) -> Fragments {
    let is_replaced = |name: &str| {
        let scalar = Signature::demangle(&name[1..]).and_then(|it| it.scalar_form());
        let own = scalar.and_then(|scalar| target.get(&format!("@{}", scalar.mangle())));
        own.is_some_and(|fragment| !is_declaration(fragment))
    };
    portable
        .iter()
        .filter(|(name, fragment)| !is_declaration(fragment) && is_replaced(name))
        .map(|(name, fragment)| (name.clone(), unit::declaration(fragment)))
        .collect()
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the library's folder is readable");
    let mut found: Vec<PathBuf> = entries
        .map(|entry| entry.expect("the library's folder is readable").path())
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| {
            path.extension()
                .is_some_and(|end| end == "cl" || end == "ll")
        })
        .collect();
    found.sort();
    found
}

fn compile(source: &Path) -> Fragments {
    let path = source.to_str().expect("the library's names are UTF-8");
    let assembly = if path.ends_with(".ll") {
        fs::read_to_string(source).expect("the library's source is readable")
    } else {
        let headers = format!("-isystem{}/lib/clang/22/include", llvm_prefix());
        run("clang", &[CLANG_ARGUMENTS, &[&headers, path]].concat())
    };
    unit::split(&assembly, &path.replace(['/', '.'], "_"))
}

fn llvm_prefix() -> String {
    std::env::var(PREFIX_VARIABLE).unwrap_or_else(|_| "/usr/lib/llvm-22".into())
}

fn run(tool: &str, arguments: &[&str]) -> String {
    let tool = format!("{}/bin/{tool}", llvm_prefix());
    let output = Command::new(&tool).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {tool}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{tool} failed:\n{errors}");
    String::from_utf8(output.stdout).expect("LLVM assembly is ASCII")
}

fn is_declaration(fragment: &str) -> bool {
    fragment.starts_with("declare")
}

fn merge(into: &mut Fragments, from: Fragments) {
    for (name, fragment) in from {
        match into.get(&name) {
            Some(_) if is_declaration(&fragment) => {}
            Some(known) if !is_declaration(known) => panic!("{name} is defined twice"),
            _ => drop(into.insert(name, fragment)),
        }
    }
}

fn write(archive: &BTreeMap<String, String>) {
    let (mut records, mut index) = (String::new(), Vec::new());
    for (name, fragment) in archive {
        index.extend((records.len() as u32).to_le_bytes());
        records += &format!("{name}\0{fragment}");
        index.extend((records.len() as u32).to_le_bytes());
    }
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(folder.join("library.records"), records).expect("OUT_DIR is writable");
    fs::write(folder.join("library.index"), index).expect("OUT_DIR is writable");
}
