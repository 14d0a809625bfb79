//! File descriptors, whose table the application owns.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd};

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::process::{Resource, getrlimit};

use crate::fork::PerProcess;
use crate::sync::Mutex;

/// What stands in for the closed standard streams, while any thread opens files.
#[derive(Default)]
struct Placeholders {
    users: usize,
    descriptors: Vec<OwnedFd>,
}

static PLACEHOLDERS: PerProcess<Mutex<Placeholders>> = PerProcess::new();

/// Runs `body` so that no descriptor that it opens gets the number 0, 1 or 2.
///
/// A program that was started with `2>&-` may still write to standard error, and must not reach a
/// file of ours. The placeholders are opened with `O_PATH`, so reading or writing one fails with
/// `EBADF` as if it were closed. They also cover what a vendor's driver opens inside `body`.
pub fn above_standard_streams<T>(body: impl FnOnce() -> T) -> T {
    let _user = PlaceholderUser::new();
    body()
}

struct PlaceholderUser(&'static Mutex<Placeholders>);

/// This is much cheaper than opening a file to see which descriptor it gets.
fn is_a_standard_stream_closed() -> bool {
    let mut streams = [0, 1, 2].map(|fd| libc::pollfd {
        fd,
        events: 0,
        revents: 0,
    });
    // SAFETY: the array has that many elements, and the call does not wait.
    let outcome = unsafe { libc::poll(streams.as_mut_ptr(), streams.len() as _, 0) };
    outcome < 0 || streams.iter().any(|it| it.revents & libc::POLLNVAL != 0)
}

impl PlaceholderUser {
    fn new() -> Self {
        let mut placeholders = PLACEHOLDERS.lock();
        placeholders.users += 1;
        while is_a_standard_stream_closed()
            && let Ok(lowest) = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            && lowest.as_raw_fd() <= libc::STDERR_FILENO
        {
            placeholders.descriptors.push(lowest);
        }
        Self(&PLACEHOLDERS)
    }
}

impl Drop for PlaceholderUser {
    fn drop(&mut self) {
        let mut placeholders = self.0.lock();
        placeholders.users -= 1;
        if placeholders.users > 0 {
            return;
        }
        for descriptor in placeholders.descriptors.drain(..) {
            let flags = rustix::fs::fcntl_getfl(&descriptor);
            if !flags.is_ok_and(|flags| flags.contains(OFlags::PATH)) {
                // The application has put a file of its own there with `dup2`.
                let _ = descriptor.into_raw_fd();
            }
        }
    }
}

/// A new file of `size` zero bytes that lies only in memory.
pub fn memory_file(name: &str, size: u64) -> io::Result<File> {
    // The limit holds for such a file too, and passing it would raise `SIGXFSZ`.
    if getrlimit(Resource::Fsize)
        .current
        .is_some_and(|limit| size > limit)
    {
        let cause = format!("a file of {size} bytes in memory would exceed ulimit -f");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    let create = || rustix::fs::memfd_create(name, MemfdFlags::CLOEXEC);
    let file = File::from(above_standard_streams(create)?);
    file.set_len(size)?;
    Ok(file)
}

/// A descriptor that stays open between the application's calls.
///
/// The application may close it with `closefrom`, and then open a file that gets its number. That
/// file is neither used nor closed.
pub struct KeptDescriptor<T: AsFd> {
    descriptor: ManuallyDrop<T>,
    inode: Option<(u64, u64)>,
}

impl<T: AsFd> KeptDescriptor<T> {
    pub fn new(descriptor: T) -> Self {
        Self {
            inode: inode_of(&descriptor),
            descriptor: ManuallyDrop::new(descriptor),
        }
    }

    /// The descriptor, unless the application has closed it.
    pub fn get(&self) -> Option<&T> {
        (inode_of(&*self.descriptor) == self.inode).then_some(&self.descriptor)
    }
}

impl<T: AsFd> Drop for KeptDescriptor<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: the descriptor is dropped only here, and not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.descriptor) };
        }
    }
}

fn inode_of(descriptor: impl AsFd) -> Option<(u64, u64)> {
    let status = rustix::fs::fstat(descriptor).ok()?;
    Some((status.st_dev, status.st_ino))
}
