//! How much of the machine this process may use. Each limit is read once.

use std::path::Path;
use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

use crate::{above_standard_streams, cgroup, thread};

/// The stacks of a pool's threads may take this fraction of a limited address space.
const ADDRESS_SPACE_PER_STACK: u64 = 4;

/// The memory that is installed, or less if a cgroup, `ulimit -v` or `ulimit -d` says so.
pub fn memory_bytes() -> u64 {
    static BYTES: LazyLock<u64> = LazyLock::new(|| {
        // SAFETY: `sysconf` has no preconditions.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }.max(0) as u64;
        let installed = pages * rustix::param::page_size() as u64;
        let allowed = above_standard_streams(|| cgroup::memory_bytes(Path::new("/")));
        let limits = [allowed, address_space_bytes()];
        limits.into_iter().flatten().fold(installed, u64::min)
    });
    *BYTES
}

/// The lower of `ulimit -v` and `ulimit -d`, which count untouched memory such as stacks too.
pub fn address_space_bytes() -> Option<u64> {
    let limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    limits.into_iter().flatten().min()
}

/// How many threads are worth running at once: those of the affinity mask, or fewer if a cgroup's
/// quota or the room for their stacks says so.
pub fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| {
        let in_mask = match rustix::thread::sched_getaffinity(None) {
            Ok(mask) => u64::from(mask.count()),
            // SAFETY: `sysconf` has no preconditions. The mask has over 1024 bits.
            Err(_) => unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as u64,
        };
        let quota = above_standard_streams(|| cgroup::cores(Path::new("/")));
        let stacks = address_space_bytes()
            .map(|bytes| bytes / ADDRESS_SPACE_PER_STACK / thread::stack_bytes() as u64);
        let limits = [quota, stacks].into_iter().flatten();
        limits.fold(in_mask, u64::min).max(1) as usize
    });
    *THREADS
}
