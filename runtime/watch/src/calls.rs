//! The libraries' functions that allocate, free, copy or print. Their own code is not checked.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::code::{self, Access, Base, Call, Hook, keeping_errno};
use crate::memory::{self, is_on_device};
use crate::with_memory;

/// Without sight of every release, a block might be taken for the host's after its reuse.
static SEES_RELEASES: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn __libc_free(block: *mut c_void);
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
}

/// # Safety
///
/// No other thread is entering `free` or `realloc`.
pub(crate) unsafe fn watch_heap() {
    let entries = [__libc_free as *const (), __libc_realloc as *const ()];
    let owner = |function: *const ()| gantry_os::object_base(function as usize);
    let uses_own_allocator = owner(libc::malloc_usable_size as _) != owner(entries[0]);
    // SAFETY: the caller's promise.
    let report = |entry: *const ()| unsafe { code::report_releases(entry as u64) }.is_ok();
    let sees_releases = !uses_own_allocator && entries.into_iter().all(report);
    SEES_RELEASES.store(sees_releases, Ordering::Relaxed);
}

pub(crate) fn hook(name: &str) -> Option<Hook> {
    Some(match name {
        "malloc" | "valloc" => |call| allocate(call, call.arguments[0]),
        // C++'s `new`.
        _ if name.starts_with("_Znwm") || name.starts_with("_Znam") => {
            |call| allocate(call, call.arguments[0])
        }
        "calloc" => |call| allocate(call, call.arguments[0].wrapping_mul(call.arguments[1])),
        "realloc" | "aligned_alloc" | "memalign" => |call| allocate(call, call.arguments[1]),
        "posix_memalign" => allocate_into_argument,
        "memcpy" | "memmove" | "__memcpy_chk" | "__memmove_chk" => copy,
        "memset" | "__memset_chk" => fill,
        "read" | "pread" | "pread64" => |call| touch(call, 1, call.arguments[2], true),
        "write" | "pwrite" | "pwrite64" => |call| touch(call, 1, call.arguments[2], false),
        "fread" => |call| {
            touch(
                call,
                0,
                call.arguments[1].wrapping_mul(call.arguments[2]),
                true,
            )
        },
        "fwrite" => |call| {
            touch(
                call,
                0,
                call.arguments[1].wrapping_mul(call.arguments[2]),
                false,
            )
        },
        // Fortran's `print`. The last argument is the number's size.
        "_gfortran_transfer_real_write" | "_gfortran_transfer_integer_write" => {
            |call| touch(call, 1, call.arguments[2] as u32 as usize, false)
        }
        _ => return None,
    })
}

fn allocate(call: &Call, size: usize) -> usize {
    let block = call.forward();
    note_block(call, block, size);
    block
}

fn allocate_into_argument(call: &Call) -> usize {
    let ([place, _, size, ..], status) = (call.arguments, call.forward());
    if status as libc::c_int == 0 {
        // SAFETY: the function has just written there.
        note_block(call, unsafe { *(place as *const usize) }, size);
    }
    status
}

fn note_block(call: &Call, block: usize, size: usize) {
    if block != 0 && SEES_RELEASES.load(Ordering::Relaxed) && !is_on_device(call.site) {
        let range = block as u64..(block + size) as u64;
        keeping_errno(|| _ = with_memory(|memory| memory.add_block(range, call.site)));
    }
}

fn copy(call: &Call) -> usize {
    check_argument(call, 1, call.arguments[2], false);
    fill(call)
}

fn fill(call: &Call) -> usize {
    touch(call, 0, call.arguments[2], true)
}

/// A call that reads or writes `size` bytes through the argument with this index.
fn touch(call: &Call, index: usize, size: usize, writes: bool) -> usize {
    check_argument(call, index, size, writes);
    call.forward()
}

fn check_argument(call: &Call, index: usize, size: usize, writes: bool) {
    let access = Access {
        size: size as u64,
        lane_size: None,
        reads: !writes,
        writes,
        base: Base::Pointer,
        is_repeated: true,
    };
    keeping_errno(|| memory::check(call.site, call.arguments[index] as u64, access, call.stack));
}
