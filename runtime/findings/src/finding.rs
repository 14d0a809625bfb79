//! What the sanitizer has found at one place.

use serde::{Deserialize, Serialize};

/// The kinds of bug. `--json` has their names in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    ReadOnlyWrite,
    UseAfterRelease,
    DivergentBarrier,
    DataRace,
    /// A race between writes of one value.
    SameValueRace,
    UninitialisedRead,
    UseWhileMapped,
    Leak,
    /// A region touches host memory that was not mapped.
    MissingMap,
    /// The host reads data whose copy on a device is newer.
    StaleRead,
}

/// A line of source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    /// Counted from 1, as the column is. Zero if unknown.
    pub line: u32,
    pub column: u32,
    /// The line's text, if it is known.
    pub text: Option<String>,
}

/// One of the parties to a bug. A race has two.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    /// Such as "write" or "released".
    pub action: String,
    pub place: Option<Place>,
    /// The global id.
    pub work_item: Option<[u64; 3]>,
}

/// All occurrences of a bug at one place. The details are those of the first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// One sentence, without its full stop.
    pub message: String,
    /// The kernel, or the OpenMP construct.
    pub kernel: Option<String>,
    pub device: Option<String>,
    /// The name of the argument or the variable.
    pub object: Option<String>,
    pub object_size: Option<u64>,
    /// Of the access, in bytes from the object's start.
    pub offset: Option<i64>,
    pub size: Option<u64>,
    pub sides: Vec<Side>,
    pub count: u64,
}

/// What is equal for the findings that make one report.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    kind: Kind,
    names: [Option<String>; 2],
    places: Vec<Option<Place>>,
}

impl Finding {
    /// One occurrence, with no details.
    pub fn new(kind: Kind, message: String) -> Self {
        Self {
            kind,
            message,
            kernel: None,
            device: None,
            object: None,
            object_size: None,
            offset: None,
            size: None,
            sides: Vec::new(),
            count: 1,
        }
    }

    /// Either side of a race may come first, and `a[i] += 1` is one place for its read and its write.
    pub fn identity(&self) -> Identity {
        let line = |side: &Side| {
            let place = side.place.clone()?;
            Some(Place { column: 0, ..place })
        };
        let mut places: Vec<_> = self.sides.iter().map(line).collect();
        places.sort();
        Identity {
            kind: self.kind,
            names: [self.kernel.clone(), self.object.clone()],
            places,
        }
    }
}
