//! Answers one client's requests on the socket that is standard input and standard error.

use std::ffi::{CStr, OsStr, c_char};
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use gantry_compiler::protocol::{self, Reply, Request, Setting};
use gantry_compiler::{Error, ErrorKind};
use gantry_llvm::Context;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::job;

const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// LLVM never gives back some of its memory, so a compiler retires and a new one takes over.
const MAX_REQUESTS: usize = 500;
/// Stops a macro that expands without end before it takes the machine's memory.
const MAX_MEMORY_BYTES: u64 = 12 << 30;

// SAFETY: standard input is open for as long as the process lives, and a static is never dropped.
static SOCKET: LazyLock<UnixStream> = LazyLock::new(|| unsafe { UnixStream::from_raw_fd(0) });

pub fn run() -> ExitCode {
    isolate();
    let outcome = SOCKET
        .set_read_timeout(Some(IDLE_LIMIT))
        .and_then(|()| (0..MAX_REQUESTS).try_for_each(|_| answer()));
    // Any other error means that the client has gone or has been silent for too long.
    if let Err(error) = outcome
        && error.kind() == io::ErrorKind::InvalidData
    {
        eprintln!("{error}");
    }
    leave()
}

/// Ends the process once the client has closed the socket or died, even during a build.
pub fn exit_with_client() -> ! {
    let mut watched = [PollFd::new(&*SOCKET, PollFlags::RDHUP)];
    while poll(&mut watched, None).is_err() {}
    leave()
}

fn answer() -> io::Result<()> {
    let setting: Setting = protocol::decode(&protocol::receive_frame(&*SOCKET)?)?;
    let request: Request = protocol::decode(&protocol::receive_frame(&*SOCKET)?)?;
    protocol::send_frame(&SOCKET, &[])?;

    let entered = std::env::set_current_dir(OsStr::from_bytes(&setting.directory));
    let context = Context::new();
    let mut reply = job::run(&context, &request);
    if entered.is_err() {
        // Relative paths were not the application's.
        reply.dependencies = None;
    }
    protocol::send_frame(&SOCKET, &protocol::encode(&reply))?;
    // An idle compiler must not keep a file system busy.
    std::env::set_current_dir("/")
}

/// Lets go of what came from the application, and makes every failure end in an answer.
fn isolate() {
    let inherited = std::fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let inherited: Vec<i32> = inherited
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect();
    for descriptor in inherited.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor above the standard three.
        unsafe { libc::close(descriptor) };
    }
    for (resource, most) in [(Resource::Core, 0), (Resource::Data, MAX_MEMORY_BYTES)] {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // The call fails, as it should, if the limit is lower already.
        let _ = setrlimit(resource, limit);
    }
    std::panic::set_hook(Box::new(|panic| give_up(&panic.to_string())));
    // SAFETY: the handler has the signature that LLVM expects.
    unsafe { gantry_llvm::sys::error_handling::LLVMInstallFatalErrorHandler(Some(on_fatal_error)) };
}

extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    give_up(&unsafe { CStr::from_ptr(reason) }.to_string_lossy());
}

fn give_up(reason: &str) -> ! {
    let log = format!("error: the compiler failed on this program: {reason}\n");
    let reply = Reply {
        result: Err(Error::new(ErrorKind::Crashed, log)),
        dependencies: None,
    };
    // If this fails too, the client sees the socket close.
    let _ = protocol::send_frame(&SOCKET, &protocol::encode(&reply));
    leave()
}

/// Exits without LLVM's destructors, which a running build may still need.
fn leave() -> ! {
    // SAFETY: `_exit` is always safe to call.
    unsafe { libc::_exit(0) }
}
