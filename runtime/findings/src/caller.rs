//! Where in the application something was done.

use std::ffi::c_void;

use gantry_os::find_in_loaded_objects;
use gantry_os::fork::HoldOff;

use crate::{Place, Side};

const MAX_FRAMES: usize = 32;

/// The innermost calls of a thread at one moment. Taking them is quick, and naming them is slow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller(Vec<usize>);

impl Caller {
    /// Empty unless the sanitizer is on.
    pub fn current() -> Self {
        let mut addresses = Vec::new();
        if !crate::is_on() {
            return Self(addresses);
        }
        // The unwinder takes locks that a forked child would find held.
        let _no_fork = HoldOff::begin();
        backtrace::trace(|frame| {
            addresses.push(frame.ip().addr());
            addresses.len() < MAX_FRAMES
        });
        Self(addresses)
    }

    /// The side of a finding at which this caller did `action`.
    pub fn side(&self, action: &str) -> Side {
        Side {
            action: action.to_owned(),
            place: self.place(),
            work_item: None,
        }
    }

    /// The innermost call that lies outside Gantry and the loaders in front of it.
    fn place(&self) -> Option<Place> {
        let is_in_runtime = |file: &str| {
            let name = file.rsplit('/').next().unwrap_or_default();
            RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
        };
        let mut calls = self
            .0
            .iter()
            .filter_map(|&next| Some((next, object_at(next)?)));
        calls
            .find(|(_, (file, _))| !is_in_runtime(file))
            .and_then(|(next, _)| place_before(next))
    }
}

const RUNTIMES: [&str; 4] = ["libgantry", "libOpenCL", "libomp", "libgomp"];

/// The file that holds an address, and the address in it.
fn object_at(address: usize) -> Option<(String, u64)> {
    let (name, base) = find_in_loaded_objects(|object| {
        object
            .holds(address)
            .then(|| (object.name.to_owned(), object.base))
    })?;
    let is_program = name.as_os_str().is_empty();
    let path = if is_program {
        std::env::current_exe().ok()?
    } else {
        name
    };
    Some((path.to_string_lossy().into_owned(), address as u64 - base))
}

/// The line of the instruction that ends at `next`. Without debug information, the file is the
/// program or library, followed by the offset in it.
pub fn place_before(next: usize) -> Option<Place> {
    let mut found = None;
    let _no_fork = HoldOff::begin();
    backtrace::resolve(next as *mut c_void, |symbol| {
        if let (None, Some(path), Some(line)) = (&found, symbol.filename(), symbol.lineno()) {
            found = Some(Place {
                file: path.to_string_lossy().into_owned(),
                line,
                column: symbol.colno().unwrap_or(0),
                text: None,
            });
        }
    });
    found.or_else(|| {
        let (file, offset) = object_at(next - 1)?;
        Some(Place {
            file: format!("{file}+{offset:#x}"),
            ..Place::default()
        })
    })
}
