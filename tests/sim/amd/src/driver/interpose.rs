//! The functions of libc and libdrm through which the runtime reaches the kernel.
//!
//! `open` and `ioctl` are variadic, but on x86-64 their last argument arrives as a plain one would.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{DOORBELL_OFFSET, ioctl, memory};
use crate::settings::{FAULT, Fault, TOPOLOGY};

const REAL_TOPOLOGY: &[u8] = b"/sys/devices/virtual/kfd/kfd/topology";
const STAND_IN_NAME: &CStr = c"simulated-gpu";
/// A device file is an empty memory file with this mode, by which any duplicate of it is known.
const STAND_IN_MODE: u32 = libc::S_IFREG | 0o1606;

/// The render node that libdrm was given.
static RENDER_NODE: AtomicU64 = AtomicU64::new(0);

fn fail(code: c_int) -> c_int {
    // SAFETY: the pointer is this thread's `errno`.
    unsafe { *libc::__errno_location() = code };
    -1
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
    match given.and_then(|given| given.strip_prefix(REAL_TOPOLOGY)) {
        Some(rest) => call(
            CString::new([TOPOLOGY.as_bytes(), rest].concat())
                .unwrap_or_default()
                .as_ptr(),
        ),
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
            Some(b"/dev/kfd" | b"/dev/dri/renderD128") => {
                let descriptor = libc::memfd_create(STAND_IN_NAME.as_ptr(), libc::MFD_CLOEXEC);
                libc::fchmod(descriptor, STAND_IN_MODE & !libc::S_IFMT);
                descriptor
            }
            _ => libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int,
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

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut *const AtomicU64,
) -> c_int {
    // SAFETY: `fcntl` takes any descriptor. libdrm keeps a duplicate too.
    let own = unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 0) };
    RENDER_NODE.store(own as u64, Ordering::Relaxed);
    (*major, *minor, *device) = (3, 57, &RENDER_NODE);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_: *const c_void) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(_: *const c_void) -> c_int {
    RENDER_NODE.load(Ordering::Relaxed) as c_int
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_: *const c_void) -> *const c_char {
    c"Simulated AMD GPU".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_: *const c_void, _: *mut c_void) -> c_int {
    0
}
