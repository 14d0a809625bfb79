//! Whether anything else in the process may use CUDA.
//!
//! The driver does not say who holds a context. But a user has to name the driver's library, to link
//! with it or to open it. That includes a CUDA runtime which is linked statically.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use libc::{Elf64_Phdr, PF_R, PF_W, PT_LOAD, dl_phdr_info};

use crate::context::Context;

static DRIVER_NAME: [u8; 10] = *b"libcuda.so";
/// In the paths of the libraries that come with the driver. None of them uses the primary context.
const DRIVER_PARTS: &str = "libnvidia-";

/// How many objects the process had ever loaded when a search last found nothing.
static CLEAR_AT_LOAD_COUNT: AtomicU64 = AtomicU64::new(0);

struct Search {
    /// An address in the driver, and one in this plugin.
    exempt: [u64; 2],
    load_count: u64,
    found: Option<String>,
}

/// What shows that there is another user, if anything does.
pub(crate) fn evidence(context: Context) -> Option<String> {
    if context.was_active {
        return Some("the GPU's context was active before Gantry started".into());
    }
    let mut search = Search {
        exempt: [
            context.driver.init as usize,
            &raw const DRIVER_NAME as usize,
        ]
        .map(|it| it as u64),
        load_count: 0,
        found: None,
    };
    // SAFETY: `visit` is given a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    if search.found.is_none() {
        CLEAR_AT_LOAD_COUNT.store(search.load_count, Ordering::Relaxed);
    }
    search.found.map(|object| format!("{object} names libcuda"))
}

/// Returns nonzero to end the search.
unsafe extern "C" fn visit(info: *mut dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
    // SAFETY: both are valid during the iteration, the name is a C string, and the headers are loaded.
    let (info, search, path, segments) = unsafe {
        let (info, search) = (&*info, &mut *search.cast::<Search>());
        let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let path = CStr::from_ptr(info.dlpi_name).to_string_lossy();
        (info, search, path, segments)
    };
    search.load_count = info.dlpi_adds;
    if search.load_count == CLEAR_AT_LOAD_COUNT.load(Ordering::Relaxed) {
        return 1;
    }
    let range = |segment: &Elf64_Phdr| {
        let start = info.dlpi_addr.wrapping_add(segment.p_vaddr);
        start..start + segment.p_filesz
    };
    let is_exempt = |it: &Elf64_Phdr| search.exempt.iter().any(|at| range(it).contains(at));
    if path.contains(DRIVER_PARTS) || segments.iter().any(is_exempt) {
        return 0;
    }
    let names_driver = |segment: &Elf64_Phdr| {
        let (start, size) = (range(segment).start as *const u8, segment.p_filesz as usize);
        // SAFETY: the segment is readable, and stays loaded during the iteration.
        let bytes = unsafe { std::slice::from_raw_parts(start, size) };
        memchr::memmem::find(bytes, &DRIVER_NAME).is_some()
    };
    if constant_segments(segments).any(names_driver) {
        let name = if path.is_empty() {
            "the executable"
        } else {
            &path
        };
        search.found = Some(name.into());
    }
    search.found.is_some().into()
}

/// Where an object's strings lie. That is beside its code only if it has no segment for constants.
fn constant_segments(segments: &[Elf64_Phdr]) -> impl Iterator<Item = &Elf64_Phdr> {
    let loaded = segments.iter().filter(|it| it.p_type == PT_LOAD);
    let has_constants_apart = loaded.clone().any(|it| it.p_flags == PF_R);
    loaded.filter(move |it| {
        it.p_flags == PF_R || (!has_constants_apart && it.p_flags & (PF_R | PF_W) == PF_R)
    })
}
