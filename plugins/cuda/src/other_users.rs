//! Whether anything else in the process may use CUDA.
//!
//! The driver does not say who holds a context. But a user has to name the driver's library, to link
//! with it or to open it. That includes a CUDA runtime which is linked statically.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::os::{self, MappedObject};
use libc::{Elf64_Phdr, PF_R, PF_W, PT_LOAD};

use crate::context::Context;

static DRIVER_NAME: [u8; 10] = *b"libcuda.so";
/// In the paths of the libraries that come with the driver. None of them uses the primary context.
const DRIVER_PARTS: &str = "libnvidia-";

/// How many objects the process had ever loaded when a search last found nothing.
static CLEAR_AT_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
/// What a search has found. That user's work may outlast its library.
static FOUND: OnceLock<String> = OnceLock::new();

/// What shows that there is another user, if anything does.
pub(crate) fn evidence(context: Context) -> Option<&'static str> {
    if context.was_active {
        return Some("the GPU's context was active before Gantry started");
    }
    if let Some(found) = FOUND.get() {
        return Some(found);
    }
    let load_count = os::load_count();
    if load_count == CLEAR_AT_LOAD_COUNT.load(Ordering::Relaxed) {
        return None;
    }
    let in_driver = context.driver.init as usize;
    let in_plugin = &raw const DRIVER_NAME as usize;
    let user = os::find_in_loaded_objects(|object| {
        let path = object.name.to_string_lossy();
        let is_exempt =
            path.contains(DRIVER_PARTS) || object.holds(in_driver) || object.holds(in_plugin);
        (!is_exempt && names_driver(object)).then(|| path.into_owned())
    });
    match user.as_deref() {
        None => {
            CLEAR_AT_LOAD_COUNT.store(load_count, Ordering::Relaxed);
            None
        }
        Some("") => Some(FOUND.get_or_init(|| "the executable names libcuda".into())),
        Some(path) => Some(FOUND.get_or_init(|| format!("{path} names libcuda"))),
    }
}

fn names_driver(object: &MappedObject<'_>) -> bool {
    constant_segments(object.segments).any(|segment| {
        let start = object.base.wrapping_add(segment.p_vaddr) as *const u8;
        // SAFETY: the segment is readable, and stays loaded while `object` is borrowed.
        let bytes = unsafe { std::slice::from_raw_parts(start, segment.p_filesz as usize) };
        memchr::memmem::find(bytes, &DRIVER_NAME).is_some()
    })
}

/// Where an object's strings lie. That is beside its code only if it has no segment for constants.
fn constant_segments(segments: &[Elf64_Phdr]) -> impl Iterator<Item = &Elf64_Phdr> {
    let loaded = segments.iter().filter(|it| it.p_type == PT_LOAD);
    let has_constants_apart = loaded.clone().any(|it| it.p_flags == PF_R);
    loaded.filter(move |it| {
        it.p_flags == PF_R || (!has_constants_apart && it.p_flags & (PF_R | PF_W) == PF_R)
    })
}
