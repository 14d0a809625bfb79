//! The places in the source at which checks can fail.

use std::collections::HashMap;

use gantry_compiler::checks::{Action, Place, Site};
use gantry_llvm::{Location, Module, SourceFile, Value};
use gantry_vectoriser::ir::accessed_pointer;

/// Of a longer line, only this much is kept after the column.
const MAX_TAIL_BYTES: usize = 200;
/// Further along a line, a place has no text. Otherwise the texts would grow as the line's square.
const MAX_COLUMN: usize = 2000;

pub type Places<'c> = HashMap<Value<'c>, Place>;

/// Those of all accesses and calls.
pub fn places_in<'c>(module: &Module<'c>) -> Places<'c> {
    let mut files: HashMap<SourceFile<'c>, (String, Vec<String>)> = HashMap::new();
    let mut place_of = |Location { file, line, column }| {
        let (name, lines) = files.entry(file).or_insert_with(|| {
            let text = String::from_utf8_lossy(&file.contents()).replace("\r\n", "\n");
            let lines = text
                .trim_start_matches('\u{feff}')
                .split_terminator(['\n', '\r']);
            (file.name(), lines.map(str::to_owned).collect())
        });
        let text = lines
            .get(line as usize - 1)
            .filter(|_| column as usize <= MAX_COLUMN);
        let end = |text: &str| text.floor_char_boundary(column as usize + MAX_TAIL_BYTES);
        Place {
            file: name.clone(),
            line,
            column,
            text: text.map(|text| text[..end(text)].to_owned()),
        }
    };
    let mut instructions = module.instructions();
    instructions.retain(|&each| each.is_call() || accessed_pointer(each).is_some());
    let located = instructions
        .into_iter()
        .filter_map(|each| Some((each, each.location()?)));
    located
        .map(|(each, location)| (each, place_of(location)))
        .collect()
}

/// The sites of one kernel.
pub struct Sites<'a, 'c> {
    places: &'a Places<'c>,
    pub list: Vec<Site>,
    numbers: HashMap<Site, u32>,
}

impl<'a, 'c> Sites<'a, 'c> {
    pub fn new(places: &'a Places<'c>) -> Self {
        Self {
            places,
            list: Vec::new(),
            numbers: HashMap::new(),
        }
    }

    /// A site that orders nothing.
    pub fn plain(&self, instruction: Value<'c>, action: Action) -> Site {
        Site {
            place: self.places.get(&instruction).cloned(),
            action,
            is_atomic: false,
            acquires: false,
            releases: false,
        }
    }

    pub fn number(&mut self, site: Site) -> u32 {
        *self.numbers.entry(site).or_insert_with_key(|site| {
            self.list.push(site.clone());
            self.list.len() as u32 - 1
        })
    }
}
