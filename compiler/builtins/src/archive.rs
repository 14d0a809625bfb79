//! The embedded library: one fragment of LLVM assembly for each symbol and type.
//!
//! A build parses just the fragments that it needs, which takes well under a millisecond. Opening
//! the same library as bitcode, even lazily, takes 25 ms.

use std::collections::HashSet;

use crate::{CPU_PREFIX, GROUP_SLOTS, LANE_COUNT, text};

/// Records of `name NUL text`, sorted by name.
static RECORDS: &str = include_str!(concat!(env!("OUT_DIR"), "/library.records"));
/// The start and the end of each record, as two little-endian `u32`s.
static INDEX: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.index"));

/// Which definitions to prefer where a target has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryVariant {
    Portable,
    Cpu,
    Nvptx,
    Amdgpu {
        is_wave64: bool,
    },
    /// What sub-groups are built on is left to the plugin, by the contract of `GANTRY_IMAGE_BITCODE`.
    PluginLanes,
}

impl LibraryVariant {
    /// Whether a function stays undefined, because the back end or the plugin supplies it.
    pub fn leaves_undefined(self, symbol: &str) -> bool {
        match self {
            Self::Cpu => {
                [LANE_COUNT, GROUP_SLOTS].contains(&symbol) || symbol.starts_with(CPU_PREFIX)
            }
            Self::PluginLanes => lane_declaration(&format!("@{symbol}")).is_some(),
            _ => false,
        }
    }
}

/// A function of `library/group/lanes.h`.
fn lane_declaration(reference: &str) -> Option<&'static str> {
    Some(match reference {
        "@__gantry_lane_count" => "declare i32 @__gantry_lane_count() convergent\n",
        "@__gantry_active_lanes" => "declare i32 @__gantry_active_lanes() convergent\n",
        "@__gantry_ballot" => "declare i32 @__gantry_ballot(i32, i32) convergent\n",
        "@__gantry_shuffle" => "declare i32 @__gantry_shuffle(i32, i32, i32) convergent\n",
        "@__gantry_sync_lanes" => "declare void @__gantry_sync_lanes(i32) convergent\n",
        _ => return None,
    })
}

/// A constant, since programs choose by it among code that only some devices can build.
fn wave_size(is_wave64: bool) -> &'static str {
    if is_wave64 {
        "define linkonce_odr i32 @__gantry_lane_count() memory(none) {\n ret i32 64\n}\n"
    } else {
        "define linkonce_odr i32 @__gantry_lane_count() memory(none) {\n ret i32 32\n}\n"
    }
}

fn record(entry: &[u8; 8]) -> (&'static str, &'static str) {
    let bounds = u64::from_le_bytes(*entry);
    let record = &RECORDS[bounds as u32 as usize..(bounds >> 32) as usize];
    record.split_once('\0').unwrap_or_default()
}

fn find(key: &str) -> Option<&'static str> {
    let (entries, _) = INDEX.as_chunks();
    let position = entries.binary_search_by(|entry| record(entry).0.cmp(key));
    Some(record(&entries[position.ok()?]).1)
}

/// The fragment for a reference, sigil included.
fn fragment(reference: &str, variant: LibraryVariant) -> Option<&'static str> {
    let special = match variant {
        LibraryVariant::Portable => None,
        LibraryVariant::Cpu if reference == "@__gantry_lane_count" => lane_declaration(reference),
        LibraryVariant::Cpu => find(&format!("cpu{reference}")),
        LibraryVariant::Nvptx => find(&format!("nvptx{reference}")),
        LibraryVariant::Amdgpu { is_wave64 } if reference == "@__gantry_lane_count" => {
            Some(wave_size(is_wave64))
        }
        LibraryVariant::Amdgpu { .. } => find(&format!("amdgpu{reference}")),
        LibraryVariant::PluginLanes => lane_declaration(reference),
    };
    special.or_else(|| find(reference))
}

pub fn defines(symbol: &str, variant: LibraryVariant) -> bool {
    fragment(&format!("@{symbol}"), variant).is_some_and(|text| text.starts_with("define"))
}

/// Assembly that defines `symbols` and all that they need.
pub fn extract(symbols: &[String], variant: LibraryVariant) -> String {
    let roots: Vec<String> = symbols.iter().map(|symbol| format!("@{symbol}")).collect();
    let mut pending: Vec<&str> = roots.iter().map(String::as_str).collect();
    let mut seen = HashSet::new();
    let (mut types, mut rest) = (String::new(), String::new());
    while let Some(reference) = pending.pop() {
        if !seen.insert(reference) {
            continue;
        }
        let Some(fragment) = fragment(reference, variant) else {
            continue;
        };
        pending.extend(text::references(fragment).map(|range| &fragment[range]));
        // The parser must know a type's size where it is used.
        let section = if reference.starts_with('%') {
            &mut types
        } else {
            &mut rest
        };
        section.push_str(fragment);
    }
    types + &rest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signature::Signature;

    /// Intel's GPUs from Gen11 on have no `double`, and their compiler refuses any use of it.
    #[test]
    fn only_overloads_for_double_compute_in_it() {
        let mut checked = 0;
        for (name, text) in INDEX.as_chunks().0.iter().map(record) {
            let Some(signature) = name.strip_prefix('@').and_then(Signature::demangle) else {
                continue;
            };
            let (head, body) = text.split_once('\n').unwrap_or_default();
            if !head.contains("double") && !format!("{signature:?}").contains("Double") {
                assert!(!body.contains("double"), "{name}");
                checked += 1;
            }
        }
        assert!(checked > 1000);
    }
}
