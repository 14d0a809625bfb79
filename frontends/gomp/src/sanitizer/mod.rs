//! Shows `gantry sanitize` what a gcc program maps, and when its regions run.
//!
//! libgomp tells its plugins neither, so hooks on the program's calls keep a [table](table) of their
//! own. It is in the host's addresses, and so the device shares the host's memory where it may.

mod directives;
mod table;

use std::sync::atomic::{AtomicBool, Ordering};

use gantry_watch::HostRegions;

use crate::attachment::DEVICE_MARKER;
use crate::libgomp;
use crate::loaded_objects::{self, ObjectFile};

/// How the names of the routines start that map or copy without a hook.
const UNSEEN: [&str; 3] = ["acc_map_data", "acc_memcpy_", "omp_target_associate_ptr"];
/// And of those whose answers would show that memory is shared.
const QUESTIONS: [&str; 5] = [
    "acc_is_present",
    "acc_deviceptr",
    "acc_hostptr",
    "omp_target_is_present",
    "omp_get_mapped_ptr",
];

static SEES_ALL_MAPS: AtomicBool = AtomicBool::new(false);
static WANTS_SHARED_MEMORY: AtomicBool = AtomicBool::new(false);

/// Runs before the program does.
pub fn prepare() -> HostRegions {
    let (mut has_unseen, mut has_questions) = (false, false);
    for object in loaded_objects::of_program() {
        let bytes = object.map_file();
        let Some(file) = bytes.as_ref().and_then(|it| ObjectFile::parse(&object, it)) else {
            continue;
        };
        has_unseen |= file.imports(is_unseen);
        has_questions |= file.imports(|name| QUESTIONS.iter().any(|it| name.starts_with(it)));
        table::declare_variables(&file);
    }
    SEES_ALL_MAPS.store(!has_unseen, Ordering::Relaxed);
    WANTS_SHARED_MEMORY.store(!has_unseen && !has_questions, Ordering::Relaxed);
    HostRegions {
        hook: directives::hook,
        is_inside: || libgomp::served().is_some_and(|it| (it.default_device)() >= DEVICE_MARKER),
    }
}

fn is_unseen(name: &str) -> bool {
    // Fortran's routines have the names of C's with a suffix.
    let mut stems = name.match_indices('_').map(|(index, _)| &name[..index]);
    let is_fortran = name.starts_with("acc_")
        && directives::hook(name).is_none()
        && stems.any(|stem| directives::hook(stem).is_some());
    is_fortran || UNSEEN.iter().any(|it| name.starts_with(it))
}

pub(crate) fn wants_shared_memory() -> bool {
    gantry_watch::has_started() && WANTS_SHARED_MEMORY.load(Ordering::Relaxed)
}

/// Takes the choice that has been made for the devices that run host code.
pub(crate) fn note_memory(is_shared: bool, has_regions: impl FnOnce() -> bool) {
    if !gantry_watch::is_on() || !has_regions() {
        return;
    }
    if !gantry_watch::has_started() {
        gantry_watch::give_up("its directives are in a library that it has loaded later");
    } else if is_shared && !SEES_ALL_MAPS.load(Ordering::Relaxed) {
        gantry_watch::give_up("it maps or copies with routines that the checks do not follow");
    }
}
