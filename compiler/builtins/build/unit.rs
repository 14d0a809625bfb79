//! Cuts a module's assembly into fragments that can be pasted together in any combination.

use std::collections::HashMap;

use crate::text;

/// Each symbol's or type's text, by its name with its sigil.
pub type Fragments = HashMap<String, String>;

/// `unit` makes the module's internal names unique. Every definition becomes `linkonce_odr`.
pub fn split(assembly: &str, unit: &str) -> Fragments {
    let groups = attribute_groups(assembly);
    let accuracies = accuracy_nodes(assembly);
    let mut fragments = Vec::new();
    let mut in_body = false;
    for line in assembly.lines() {
        let starts = !in_body
            && ["define ", "declare ", "@", "%"]
                .iter()
                .any(|start| line.starts_with(start));
        if starts {
            fragments.push(String::new());
            in_body = line.starts_with("define ");
        } else if !in_body {
            continue;
        }
        in_body &= line != "}";
        let fragment = fragments.last_mut().expect("a fragment has started");
        if line.starts_with('@') {
            fragment.push_str(line);
        } else {
            fragment.push_str(&stand_alone(line, &groups, &accuracies));
        }
        fragment.push('\n');
    }

    let is_internal = |fragment: &&String| {
        let mut words = fragment.split(' ').take(3);
        words.any(|word| ["internal", "private", "type"].contains(&word))
    };
    let unique: HashMap<String, String> = (fragments.iter().filter(is_internal))
        .map(|fragment| {
            (
                name(fragment).to_owned(),
                format!("{}.{unit}", name(fragment)),
            )
        })
        .collect();
    let finish = |fragment: &String| {
        let fragment = shareable(&rename(fragment, &unique));
        (name(&fragment).to_owned(), fragment)
    };
    fragments.iter().map(finish).collect()
}

/// The symbol or type that a fragment defines or declares.
fn name(fragment: &str) -> &str {
    let sigil = if fragment.starts_with('%') { '%' } else { '@' };
    let mut names = text::references(fragment).map(|range| &fragment[range]);
    let name = names.find(|name| name.starts_with(sigil));
    name.unwrap_or_else(|| panic!("this fragment has no name: {fragment}"))
}

pub fn rename(fragment: &str, names: &HashMap<String, String>) -> String {
    let (mut renamed, mut copied) = (String::new(), 0);
    for range in text::references(fragment) {
        if let Some(name) = names.get(&fragment[range.clone()]) {
            renamed += &fragment[copied..range.start];
            renamed += name;
            copied = range.end;
        }
    }
    renamed + &fragment[copied..]
}

/// The declaration of the function that `definition` defines.
pub fn declaration(definition: &str) -> String {
    let head = definition.lines().next().unwrap_or_default();
    let head = head
        .trim_end_matches('{')
        .replace("define linkonce_odr", "declare");
    head + "\n"
}

fn shareable(fragment: &str) -> String {
    let (head, rest) = match fragment.split_once(' ') {
        Some(("define", rest)) => ("define".to_owned(), rest),
        Some((name, rest)) if name.starts_with('@') => (format!("{name} ="), &rest[2..]),
        _ => return fragment.to_owned(),
    };
    let linkages = ["internal ", "private ", "dso_local ", "hidden "];
    let rest = linkages
        .iter()
        .fold(rest, |rest, word| rest.trim_start_matches(word));
    format!("{head} linkonce_odr {rest}")
}

/// Spells out a line's attribute group and accuracy, and drops its other metadata.
fn stand_alone(
    line: &str,
    groups: &HashMap<&str, String>,
    accuracies: &HashMap<&str, &str>,
) -> String {
    let line = line.split(';').next().unwrap_or(line).trim_end();
    let mut parts = line.split(", !");
    let mut words: Vec<&str> = Vec::new();
    for word in parts.next().unwrap_or_default().split(' ') {
        match groups.get(word) {
            Some(group) => words.push(group),
            None if word.starts_with('!') => {}
            // One module's functions call another's, so all use the default convention.
            None if ["spir_func", "fastcc"].contains(&word) => {}
            None => words.push(word),
        }
    }
    let mut line = words.join(" ");
    if let Some(node) = parts.find_map(|part| part.strip_prefix("fpmath ")) {
        line += &format!(", !fpmath {}", accuracies[node]);
    }
    while let Some(start) = line.find("target(\"") {
        let (length, plain) = text::plain_type(&line[start..]).expect("an OpenCL type");
        line.replace_range(start..start + length, plain);
    }
    line
}

/// Each group's attributes, without the quoted ones, which concern one target.
fn attribute_groups(assembly: &str) -> HashMap<&str, String> {
    let lines = assembly.lines();
    lines
        .filter_map(|line| {
            let (number, list) = line.strip_prefix("attributes ")?.split_once(" = { ")?;
            let list = list.split(['"', '}']).next()?;
            Some((number, list.trim().to_owned()))
        })
        .collect()
}

fn accuracy_nodes(assembly: &str) -> HashMap<&str, &str> {
    let nodes = assembly.lines().filter(|line| line.starts_with('!'));
    nodes
        .filter_map(|line| line.split_once(" = "))
        .filter(|(_, node)| node.starts_with("!{float "))
        .collect()
}
