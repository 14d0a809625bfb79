//! Running compiler processes. Each does one build at a time, so concurrent builds get one each.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use gantry_os::KeptDescriptor;
use rustix::process::{Pid, Resource, Uid, geteuid, getpid, getrlimit};

use crate::protocol::{self, FRAME_MAGIC, Reply, Setting};
use crate::{Error, ErrorKind, spawn};

const MAX_IDLE: usize = 4;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);
/// How much of a dead compiler's standard error goes into the log.
const MAX_LAST_WORDS: usize = 2000;

/// Only ever tried, never waited for: in a forked child it may stay locked for ever.
static IDLE: Mutex<Vec<Connection>> = Mutex::new(Vec::new());

/// Dropping it closes the socket, which ends the compiler even in the middle of a build.
struct Connection {
    socket: KeptDescriptor<UnixStream>,
    /// A forked child must leave its parent's compilers alone, and a program that has given up its
    /// privileges must not use one that has kept them.
    owner: (Pid, Uid),
    program: PathBuf,
}

/// A request that got no reply.
struct Failure {
    error: io::Error,
    /// Whether the compiler had taken the request.
    was_taken: bool,
    /// What the compiler wrote to its standard error.
    messages: Vec<u8>,
}

/// Has the compiler at `program` answer an encoded request.
pub fn exchange(program: &Path, request: &[u8]) -> Result<Reply, Error> {
    let limit = time_limit();
    while let Some(connection) = take_idle(program) {
        match connection.ask(request, limit) {
            // An idle compiler may have exited since, which is no fault of this build.
            Err(failure) if !failure.was_taken => {}
            outcome => return outcome.map_err(|failure| failure.explain(program, limit)),
        }
    }
    let connection = Connection::start(program).map_err(|error| {
        let (program, limits) = (program.display(), inherited_limits());
        let log = format!("error: cannot start {program}: {error}\n{limits}");
        Error::new(ErrorKind::Unavailable, log)
    })?;
    let outcome = connection.ask(request, limit);
    outcome.map_err(|failure| failure.explain(program, limit))
}

fn take_idle(program: &Path) -> Option<Connection> {
    let mut idle = IDLE.try_lock().ok()?;
    idle.retain(|connection| connection.owner == owner() && connection.program == program);
    idle.pop()
}

fn owner() -> (Pid, Uid) {
    (getpid(), geteuid())
}

fn time_limit() -> Duration {
    let setting = std::env::var("GANTRY_BUILD_SECONDS").unwrap_or_default();
    gantry_os::parse_seconds(&setting).unwrap_or(DEFAULT_TIME_LIMIT)
}

impl Connection {
    fn start(program: &Path) -> io::Result<Self> {
        Ok(Self {
            socket: KeptDescriptor::new(spawn::detached(program)?),
            owner: owner(),
            program: program.to_owned(),
        })
    }

    /// A compiler that has replied becomes idle.
    fn ask(self, request: &[u8], limit: Duration) -> Result<Reply, Failure> {
        let (mut was_taken, mut messages) = (false, Vec::new());
        let mut converse = || {
            let socket = self.socket.get().ok_or(io::ErrorKind::NotConnected)?;
            // A compiler that has died cannot be written to, but its messages can still be read.
            let sent = send(socket, request, limit);
            sent.or_else(|error| match error.kind() {
                io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset => Ok(()),
                _ => Err(error),
            })?;
            let mut incoming = BufReader::new(socket);
            receive(&mut incoming, &mut messages)?;
            was_taken = true;
            protocol::decode(&receive(&mut incoming, &mut messages)?)
        };
        let reply = converse().map_err(|error| Failure {
            error,
            was_taken,
            messages,
        })?;
        if let Ok(mut idle) = IDLE.try_lock()
            && idle.len() < MAX_IDLE
        {
            idle.push(self);
        }
        Ok(reply)
    }
}

fn send(socket: &UnixStream, request: &[u8], limit: Duration) -> io::Result<()> {
    let directory = std::env::current_dir().unwrap_or_default();
    let directory = directory.into_os_string().into_vec();
    socket.set_read_timeout(Some(limit))?;
    socket.set_write_timeout(Some(limit))?;
    protocol::send_frame(socket, &protocol::encode(&Setting { directory }))?;
    protocol::send_frame(socket, request)
}

/// Receives the next frame. The socket is also the compiler's standard error, so whatever comes
/// before the frame is added to `messages`.
fn receive(incoming: &mut impl BufRead, messages: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let [.., last] = FRAME_MAGIC;
    while !messages.ends_with(&FRAME_MAGIC) {
        if incoming.read_until(last, messages)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    messages.truncate(messages.len() - FRAME_MAGIC.len());
    protocol::receive_frame(FRAME_MAGIC.chain(incoming))
}

impl Failure {
    fn explain(&self, program: &Path, limit: Duration) -> Error {
        match self.error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Error::new(
                ErrorKind::Limit,
                format!(
                    "error: the build took over {limit:?}; GANTRY_BUILD_SECONDS sets this limit\n"
                ),
            ),
            io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => {
                Error::new(ErrorKind::Crashed, self.describe_death(program))
            }
            _ => Error::new(
                ErrorKind::Crashed,
                format!(
                    "error: the compiler's answer cannot be read: {}\n",
                    self.error
                ),
            ),
        }
    }

    fn describe_death(&self, program: &Path) -> String {
        let last_words = &self.messages[self.messages.len().saturating_sub(MAX_LAST_WORDS)..];
        let last_words = String::from_utf8_lossy(last_words);
        let when = if self.was_taken {
            "during this build".to_owned()
        } else {
            format!("as {} started", program.display())
        };
        let cause = match last_words.trim() {
            // Once it has started, the compiler names every signal that can be caught.
            "" if self.was_taken => "it got SIGKILL, which Linux sends when memory runs out",
            "" => "it left no message",
            words => words,
        };
        let limits = inherited_limits();
        format!("error: the compiler process crashed or was killed {when}: {cause}\n{limits}")
    }
}

/// A line for each limit of the application's that may be too low for the compiler.
fn inherited_limits() -> String {
    let limits = [
        (Resource::Data, "KiB of data (ulimit -d)", 1024),
        (Resource::As, "KiB of address space (ulimit -v)", 1024),
        (Resource::Cpu, "s of processor time (ulimit -t)", 1),
    ];
    let notes = limits.into_iter().filter_map(|(resource, what, unit)| {
        let most = getrlimit(resource).current? / unit;
        Some(format!(
            "note: the compiler inherits a limit of {most} {what}\n"
        ))
    });
    notes.collect()
}
