//! The functions of libc through which the runtime reaches the kernel.
//!
//! `open` and `ioctl` are variadic, but on x86-64 their last argument arrives as a plain one would.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{DOORBELL_OFFSET, ioctl, memory};
use crate::settings::{FAULT, Fault, TOPOLOGY};

const REAL_TOPOLOGY: &[u8] = b"/sys/devices/virtual/kfd/kfd/topology";
/// The runtime reads each socket's caches, and this machine may have only one socket.
const FIRST_NUMA_NODE: &[u8] = b"/sys/devices/system/node/node0";
const SECOND_NUMA_NODE: &[u8] = b"/sys/devices/system/node/node1";
const STAND_IN_NAME: &CStr = c"simulated-gpu";
/// A device file is an empty memory file with this mode, by which any duplicate of it is known.
const STAND_IN_MODE: u32 = libc::S_IFREG | 0o1606;

static HAS_OPENED_DXG: AtomicBool = AtomicBool::new(false);

fn fail(code: c_int) -> c_int {
    // SAFETY: the pointer is this thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
}

fn open_stand_in() -> c_int {
    // SAFETY: the name is a C string, and `fchmod` takes any descriptor.
    unsafe {
        let descriptor = libc::memfd_create(STAND_IN_NAME.as_ptr(), libc::MFD_CLOEXEC);
        libc::fchmod(descriptor, STAND_IN_MODE & !libc::S_IFMT);
        descriptor
    }
}

fn is_stand_in(descriptor: c_int) -> bool {
    // SAFETY: all zeros is a valid `stat`, and `fstat` takes any descriptor.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        descriptor >= 0
            && libc::fstat(descriptor, &mut status) == 0
            && status.st_mode == STAND_IN_MODE
    }
}

/// Calls `call` with the path, moved into the simulated topology if it is in the real one.
unsafe fn redirected<T>(path: *const c_char, call: impl FnOnce(*const c_char) -> T) -> T {
    // SAFETY: the caller passes a C string or null.
    let given = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
    let moves = [
        (REAL_TOPOLOGY, TOPOLOGY.as_bytes()),
        (SECOND_NUMA_NODE, FIRST_NUMA_NODE),
    ];
    let moved =
        (moves.iter()).find_map(|(old, new)| Some([new, given?.strip_prefix(*old)?].concat()));
    match moved {
        Some(moved) => call(CString::new(moved).unwrap_or_default().as_ptr()),
        None => call(path),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the arguments are those of `open`.
    unsafe {
        match (!path.is_null()).then(|| CStr::from_ptr(path).to_bytes()) {
            Some(b"/dev/kfd") if *FAULT == Fault::NoDriver => fail(libc::ENOENT),
            Some(b"/dev/kfd") if *FAULT == Fault::NoPermission => fail(libc::EACCES),
            Some(b"/dev/kfd")
                if *FAULT == Fault::Wsl && !HAS_OPENED_DXG.load(Ordering::Relaxed) =>
            {
                fail(libc::ENOENT)
            }
            Some(b"/dev/dxg") if *FAULT == Fault::Wsl => {
                HAS_OPENED_DXG.store(true, Ordering::Relaxed);
                open_stand_in()
            }
            Some(b"/dev/dxg") => fail(libc::ENOENT),
            Some(b"/dev/kfd" | b"/dev/dri/renderD128" | b"/dev/dri/renderD129") => open_stand_in(),
            _ => redirected(path, |path| {
                libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int
            }),
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the same function under another name.
    unsafe { open(path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void;
    // SAFETY: libc's function has this type, and the arguments are its own.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, Fopen>(libc::dlsym(
            libc::RTLD_NEXT,
            c"fopen".as_ptr(),
        ));
        redirected(path, |path| real(path, mode))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen64(path: *const c_char, mode: *const c_char) -> *mut c_void {
    // SAFETY: the same function under another name.
    unsafe { fopen(path, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    type Opendir = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    // SAFETY: libc's function has this type, and the argument is its own.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, Opendir>(libc::dlsym(
            libc::RTLD_NEXT,
            c"opendir".as_ptr(),
        ));
        redirected(path, |path| real(path))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, arguments: *mut c_void) -> c_int {
    // SAFETY: the arguments are those of `ioctl`.
    unsafe {
        if !is_stand_in(descriptor) {
            return libc::syscall(libc::SYS_ioctl, descriptor, request, arguments) as c_int;
        }
        ioctl::handle(request, arguments).map_or_else(fail, |()| 0)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    start: *mut c_void,
    size: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the arguments are those of `mmap`, and only the pages that it returns are written.
    unsafe {
        let real = |access: c_int, flags: c_int, descriptor: c_int, offset: i64| {
            libc::syscall(
                libc::SYS_mmap,
                start,
                size,
                access as i64,
                flags as i64,
                descriptor as i64,
                offset,
            ) as *mut c_void
        };
        if !is_stand_in(descriptor) {
            return real(access, flags, descriptor, offset);
        }
        if memory::is_on_device(offset as u64) && access != libc::PROT_NONE {
            fail(libc::EPERM);
            return libc::MAP_FAILED;
        }
        let pages = real(
            access,
            flags & libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            -1,
            0,
        );
        if offset as u64 & DOORBELL_OFFSET == DOORBELL_OFFSET && pages != libc::MAP_FAILED {
            // -1: no doorbell has rung.
            pages.write_bytes(0xff, size);
        }
        pages
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    start: *mut c_void,
    size: usize,
    access: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the same function under another name.
    unsafe { mmap(start, size, access, flags, descriptor, offset) }
}
