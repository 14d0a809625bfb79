//! Running compiler processes. Each does one build at a time, so concurrent builds get one each.

use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use crate::protocol::{self, Reply, Setting};
use crate::{Error, ErrorKind, spawn};

const MAX_IDLE: usize = 4;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);

/// Only ever tried, never waited for: in a forked child it may stay locked for ever.
static IDLE: Mutex<Vec<Connection>> = Mutex::new(Vec::new());

struct Connection {
    socket: ManuallyDrop<UnixStream>,
    /// Tells our socket from another file that got its number after the application closed it.
    inode: Option<u64>,
    /// A forked child must leave its parent's compilers alone.
    owner: u32,
    program: PathBuf,
}

/// Has the compiler at `program` answer an encoded request.
pub fn exchange(program: &Path, request: &[u8]) -> Result<Reply, Error> {
    let limit = time_limit();
    let connection = submit(program, request, limit)?;
    let reply = protocol::receive_frame(&*connection.socket)
        .and_then(|frame| protocol::decode(&frame))
        .map_err(|error| lost(&error, limit))?;
    if let Ok(mut idle) = IDLE.try_lock()
        && idle.len() < MAX_IDLE
    {
        idle.push(connection);
    }
    Ok(reply)
}

/// Returns the compiler that took the request.
fn submit(program: &Path, request: &[u8], limit: Duration) -> Result<Connection, Error> {
    // An idle compiler may have exited since, which is no fault of this build.
    while let Some(connection) = IDLE.try_lock().ok().and_then(|mut idle| idle.pop()) {
        if connection.is_usable_for(program) && connection.offer(request, limit).is_ok() {
            return Ok(connection);
        }
    }
    let connection = Connection::start(program).map_err(|error| {
        let log = format!("error: cannot start {}: {error}\n", program.display());
        Error::new(ErrorKind::Unavailable, log)
    })?;
    let taken = connection.offer(request, limit);
    taken.map_err(|error| lost(&error, limit))?;
    Ok(connection)
}

fn time_limit() -> Duration {
    std::env::var("GANTRY_BUILD_SECONDS")
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
        .filter(|limit| !limit.is_zero())
        .unwrap_or(DEFAULT_TIME_LIMIT)
}

fn lost(error: &io::Error, limit: Duration) -> Error {
    match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::new(
            ErrorKind::Limit,
            format!("error: the build took over {limit:?}; GANTRY_BUILD_SECONDS sets this limit\n"),
        ),
        io::ErrorKind::InvalidData => Error::new(
            ErrorKind::Crashed,
            format!("error: the compiler's answer cannot be read: {error}\n"),
        ),
        _ => Error::new(
            ErrorKind::Crashed,
            "error: the compiler process crashed or was killed during this build\n",
        ),
    }
}

impl Connection {
    fn start(program: &Path) -> io::Result<Self> {
        let socket = spawn::detached(program)?;
        Ok(Self {
            inode: inode(&socket),
            socket: ManuallyDrop::new(socket),
            owner: std::process::id(),
            program: program.to_owned(),
        })
    }

    fn is_usable_for(&self, program: &Path) -> bool {
        self.owner == std::process::id() && self.program == program && self.is_still_ours()
    }

    fn is_still_ours(&self) -> bool {
        inode(&self.socket) == self.inode
    }

    /// Sends the request and waits until the compiler has taken it.
    fn offer(&self, request: &[u8], limit: Duration) -> io::Result<()> {
        let directory = std::env::current_dir().unwrap_or_default();
        let directory = directory.into_os_string().into_vec();
        self.socket.set_read_timeout(Some(limit))?;
        self.socket.set_write_timeout(Some(limit))?;
        protocol::send_frame(&self.socket, &protocol::encode(&Setting { directory }))?;
        protocol::send_frame(&self.socket, request)?;
        protocol::receive_frame(&*self.socket).map(drop)
    }
}

impl Drop for Connection {
    /// Closing the socket ends the compiler, even in the middle of a build.
    fn drop(&mut self) {
        if self.is_still_ours() {
            // SAFETY: the socket is dropped only here, and not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.socket) };
        }
    }
}

fn inode(socket: &UnixStream) -> Option<u64> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` takes any descriptor, and fills `status` when it returns zero.
    unsafe {
        let known = libc::fstat(socket.as_raw_fd(), status.as_mut_ptr()) == 0;
        known.then(|| status.assume_init().st_ino)
    }
}
