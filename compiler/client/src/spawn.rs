//! Starts the compiler so that the application cannot tell.
//!
//! A child of ours would show in the application's `wait` and raise `SIGCHLD`. So a go-between
//! starts it and exits, leaving it to init. The go-between is cloned with no exit signal, which
//! hides it from both, and shares our memory, which keeps this fast in a large process.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::ptr;

const STACK_BYTES: usize = 256 << 10;

/// What the go-between needs. It must not allocate, so all is prepared here.
struct Launch {
    arguments: [*const c_char; 3],
    environment: [*const c_char; 2],
    socket: c_int,
    attributes: libc::posix_spawnattr_t,
}

/// Starts `program --serve` with the other end of the returned socket as its standard input.
pub fn detached(program: &Path) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let program = CString::new(program.as_os_str().as_bytes())?;
    // The time zone is for `__TIME__`. Nothing else, such as `LD_PRELOAD`, should reach it.
    let zone = std::env::var_os("TZ")
        .map(|zone| CString::new([b"TZ=".to_vec(), zone.into_vec()].concat()))
        .transpose()?;
    let zone = zone.as_ref().map_or(ptr::null(), |zone| zone.as_ptr());
    let launch = Launch {
        arguments: [program.as_ptr(), c"--serve".as_ptr(), ptr::null()],
        environment: [zone, ptr::null()],
        socket: theirs.as_raw_fd(),
        attributes: fresh_session(),
    };
    run_go_between(&launch)?;
    Ok(ours)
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

fn run_go_between(launch: &Launch) -> io::Result<()> {
    let mut stack: Vec<u128> = Vec::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let launch = ptr::from_ref(launch).cast_mut().cast();
    let (mut all, mut previous) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let mut status = 0;
    // SAFETY: `CLONE_VFORK` suspends this thread until the go-between exits, so the stack and
    // `launch` outlive it. Signals are blocked, so none of the application's handlers runs there.
    let error = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
        let child = libc::clone(go_between, top, libc::CLONE_VM | libc::CLONE_VFORK, launch);
        let error = (child < 0).then(io::Error::last_os_error);
        if child > 0 {
            libc::waitpid(child, &mut status, libc::__WALL);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), ptr::null_mut());
        error
    };
    match (error, libc::WEXITSTATUS(status)) {
        (Some(error), _) => Err(error),
        (None, 0) => Ok(()),
        (None, code) => Err(io::Error::from_raw_os_error(code)),
    }
}

/// Exits with the error number of the launch.
extern "C" fn go_between(launch: *mut c_void) -> c_int {
    // SAFETY: `run_go_between` passes a `Launch` whose strings and arrays are terminated. This
    // process has its own copy of the descriptor table, so the application's is untouched.
    unsafe {
        let launch = &*launch.cast::<Launch>();
        libc::dup2(launch.socket, 0);
        libc::fcntl(0, libc::F_SETFD, 0);
        // Where the kernel lacks this call, the compiler closes what is left.
        libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
        libc::posix_spawn(
            &mut 0,
            launch.arguments[0],
            ptr::null(),
            &launch.attributes,
            launch.arguments.as_ptr().cast(),
            launch.environment.as_ptr().cast(),
        )
    }
}
