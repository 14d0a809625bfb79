//! Starts the compiler so that the application cannot tell.
//!
//! A child of ours would show in the application's `wait` and raise `SIGCHLD`. So a go-between
//! starts it. The go-between is cloned with no exit signal, which hides it from both, and shares
//! our memory, which keeps this fast in a large process.
//!
//! The go-between then exits, and leaves the compiler to init. If the application is init, as in a
//! container, the go-between stays as the compiler's parent instead, and a thread reaps it.

use std::ffi::{CString, c_int, c_void};
use std::io::{self, PipeWriter, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr;

use gantry_os::above_standard_streams;
use rustix::process::{Resource, child_subreaper, getpid, getrlimit};

const STACK_BYTES: usize = 256 << 10;
/// How many descriptors are closed one by one where Linux lacks `close_range`.
const MAX_CLOSED: u64 = 1 << 16;

/// What the go-between needs. It must not allocate, so all is prepared here.
struct Launch {
    program: CString,
    /// The time zone is for `__TIME__`. Nothing else, such as `LD_PRELOAD`, should reach it.
    zone: Option<CString>,
    socket: RawFd,
    /// Takes the error number of the launch, or zero.
    report: RawFd,
    stays: bool,
}

/// Starts `program --serve`. The other end of the returned socket is its standard input and error.
pub fn detached(program: &Path) -> io::Result<UnixStream> {
    let (ours, theirs) = above_standard_streams(UnixStream::pair)?;
    let (mut outcome, report) = above_standard_streams(io::pipe)?;
    let zone = std::env::var_os("TZ").map(|zone| [b"TZ=".to_vec(), zone.into_vec()].concat());
    let launch = Launch {
        program: CString::new(program.as_os_str().as_bytes())?,
        zone: zone.map(CString::new).transpose()?,
        socket: theirs.as_raw_fd(),
        report: report.as_raw_fd(),
        stays: inherits_orphans() && !is_under_valgrind(),
    };
    if launch.stays {
        gantry_os::spawn("gantry-reaper", move || run(&launch, theirs, report))?;
    } else {
        run(&launch, theirs, report);
    }
    let mut code = [0; _];
    outcome.read_exact(&mut code)?;
    match c_int::from_ne_bytes(code) {
        0 => Ok(ours),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

fn inherits_orphans() -> bool {
    getpid().is_init() || child_subreaper().is_ok_and(|flag| flag.is_some())
}

/// Valgrind ends a program that calls `clone` with `CLONE_VM` alone.
fn is_under_valgrind() -> bool {
    std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("vgpreload_core"))
}

/// Runs the go-between, and returns once it has exited.
fn run(launch: &Launch, socket: UnixStream, mut report: PipeWriter) {
    let mut stack: Vec<u128> = Vec::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    // `CLONE_VFORK` suspends this thread, and `setuid` in another would wait for it to wake.
    let flags = libc::CLONE_VM | if launch.stays { 0 } else { libc::CLONE_VFORK };
    let argument = ptr::from_ref(launch).cast_mut().cast();
    let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: this thread waits until the go-between exits, so the stack and `launch` outlive it,
    // and it has the thread's `errno` to itself. Signals are blocked, so none of the application's
    // handlers runs there.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
        let mut child = libc::clone(go_between, top, flags, argument);
        if child < 0 && *libc::__errno_location() == libc::EINVAL {
            // An emulator such as qemu can only fork.
            child = libc::clone(go_between, top, libc::SIGCHLD, argument);
        }
        if child < 0 {
            // If this fails, the reader sees the pipe close.
            let _ = report.write_all(&(*libc::__errno_location()).to_ne_bytes());
        }
        drop((socket, report));
        if child > 0 {
            libc::waitpid(child, ptr::null_mut(), libc::__WALL);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut());
    }
}

extern "C" fn go_between(launch: *mut c_void) -> c_int {
    // SAFETY: `run` passes a `Launch`, and the arrays are terminated. This process has its own copy
    // of the descriptor table and the current directory, so the application's are untouched.
    unsafe {
        let launch = &*launch.cast::<Launch>();
        libc::dup2(launch.socket, 0);
        libc::dup3(launch.report, 1, libc::O_CLOEXEC);
        libc::dup2(launch.socket, 2);
        close_from(3);

        let zone = launch.zone.as_deref().map_or(ptr::null(), |it| it.as_ptr());
        let arguments = [launch.program.as_ptr(), c"--serve".as_ptr(), ptr::null()];
        let mut compiler = 0;
        let code = libc::posix_spawn(
            &mut compiler,
            arguments[0],
            ptr::null(),
            &fresh_session(),
            arguments.as_ptr().cast(),
            [zone, ptr::null()].as_ptr().cast(),
        );
        libc::write(1, ptr::from_ref(&code).cast(), size_of_val(&code));
        if launch.stays && code == 0 {
            close_from(0);
            libc::chdir(c"/".as_ptr());
            libc::waitpid(compiler, ptr::null_mut(), 0);
        }
    }
    0
}

/// # Safety
///
/// Nothing in this process uses those descriptors again.
unsafe fn close_from(first: RawFd) {
    // SAFETY: the caller's promise.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) != 0 {
            let limit = getrlimit(Resource::Nofile).current.unwrap_or(MAX_CLOSED);
            for descriptor in first..limit.min(MAX_CLOSED) as RawFd {
                libc::close(descriptor);
            }
        }
    }
}

/// Attributes for a process out of reach of the terminal, with default signal handling.
fn fresh_session() -> libc::posix_spawnattr_t {
    let flags = c_int::from(libc::POSIX_SPAWN_SETSID)
        | libc::POSIX_SPAWN_SETSIGMASK
        | libc::POSIX_SPAWN_SETSIGDEF;
    let (mut attributes, mut signals) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each value is initialised by the first call that gets it. The attributes own no
    // memory, so they may move and need no destructor.
    unsafe {
        libc::posix_spawnattr_init(attributes.as_mut_ptr());
        libc::posix_spawnattr_setflags(attributes.as_mut_ptr(), flags as _);
        libc::sigemptyset(signals.as_mut_ptr());
        libc::posix_spawnattr_setsigmask(attributes.as_mut_ptr(), signals.as_ptr());
        libc::sigfillset(signals.as_mut_ptr());
        libc::posix_spawnattr_setsigdefault(attributes.as_mut_ptr(), signals.as_ptr());
        attributes.assume_init()
    }
}
