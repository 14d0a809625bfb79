//! The core's modules import in one direction.

use std::path::{Path, PathBuf};

/// From the lowest to the highest.
const LAYERS: [&str; 8] = [
    "support", "plugin", "device", "platform", "memory", "module", "work", "queue",
];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_')
        .filter(|word| !word.is_empty())
}

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The names that follow `prefix` in the code: one name, or a list in braces.
fn names_after(prefix: &str, file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let code: String = text
        .lines()
        .filter(|line| !line.trim().starts_with("//"))
        .collect();
    let names = code
        .split(prefix)
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => words(list.split(';').next().unwrap()).collect(),
            None => Vec::from_iter(words(rest).next()),
        });
    names.map(str::to_owned).collect()
}

#[test]
fn no_layer_names_a_higher_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = source.join("lib.rs");
    let mut declared = names_after("mod ", &root);
    declared.sort_by_key(|name| LAYERS.iter().position(|layer| layer == name));
    assert_eq!(declared, LAYERS);

    for (index, higher) in LAYERS.iter().enumerate() {
        let exported = names_after(&format!("use {higher}::"), &root);
        for file in LAYERS[..index]
            .iter()
            .flat_map(|lower| files(&source.join(lower)))
        {
            for name in names_after("crate::", &file) {
                let is_higher = name == *higher || exported.contains(&name);
                assert!(!is_higher, "{} uses {name} from {higher}", file.display());
            }
        }
    }
}
