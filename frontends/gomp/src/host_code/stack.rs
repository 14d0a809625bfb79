//! A region gets as much stack as it would have on the host, whatever thread of a device runs it.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use gantry_os::fork::PerProcess;
use memmap2::{MmapMut, MmapOptions};
use rustix::process::{Resource, getrlimit};

use crate::lock;

/// A stack that is short by no more than this will do, as the caller's own is partly used too.
const SLACK_BYTES: usize = 128 << 10;
/// Larger than a page, since a frame with a large array may jump over one.
const GUARD_BYTES: usize = 1 << 20;

/// Stacks that no region runs on, each with the size that was asked for.
static SPARE: PerProcess<Mutex<Vec<(usize, MmapMut)>>> = PerProcess::new();

/// The stack for a region that the current thread launches.
pub(super) fn wanted_bytes(device_memory: u64) -> usize {
    static LIMITS: OnceLock<[usize; 2]> = OnceLock::new();
    let [configured, address_space] = *LIMITS.get_or_init(|| {
        let setting = std::env::var("OMP_STACKSIZE").or_else(|_| std::env::var("GOMP_STACKSIZE"));
        let setting = setting.ok().and_then(|text| parse_size(&text));
        let configured = stack_limit().max(setting.unwrap_or(0));
        let address_space = gantry_os::limits::address_space_bytes().unwrap_or(u64::MAX);
        [configured, address_space as usize]
    });
    // With no limit on the stack, it must still leave room for the program's data.
    let most = (device_memory as usize).min(address_space / 8);
    configured.max(own_stack().len()).min(most)
}

fn stack_limit() -> usize {
    getrlimit(Resource::Stack).current.unwrap_or(u64::MAX) as usize
}

/// A number of KiB, unless it ends in B, K, M or G.
fn parse_size(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_uppercase();
    let mut units = [("B", 0), ("K", 10), ("M", 20), ("G", 30), ("", 10)].into_iter();
    let (number, shift) =
        units.find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    number.trim().parse::<usize>().ok()?.checked_mul(1 << shift)
}

fn own_stack() -> Range<usize> {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (low, high) = BOUNDS.get().unwrap_or_else(gantry_os::stack_bounds);
    BOUNDS.set(Some((low, high)));
    low..high
}

/// Runs `body` with `bytes` of stack, or as much as the system grants.
pub(super) fn run_with(bytes: usize, body: impl FnOnce()) {
    // Nothing is known of a coroutine's stack.
    let (own, here) = (own_stack(), psm::stack_pointer() as usize);
    let left = if own.contains(&here) {
        here - own.start
    } else {
        0
    };
    if left + SLACK_BYTES >= bytes {
        return body();
    }
    let spare = lock(&SPARE)
        .extract_if(.., |(size, _)| *size >= bytes)
        .next();
    let halves = std::iter::successors(Some(bytes), |size| Some(size / 2));
    let mut sizes = halves.take_while(|size| *size > left);
    let Some((size, mut stack)) = spare.or_else(|| Some((bytes, sizes.find_map(map_stack)?)))
    else {
        return body();
    };
    let usable = &mut stack[GUARD_BYTES..];
    // SAFETY: the memory is aligned to pages and ours alone, and `body` does not unwind.
    unsafe { psm::on_stack(usable.as_mut_ptr(), usable.len(), body) };
    lock(&SPARE).push((size, stack));
}

fn map_stack(bytes: usize) -> Option<MmapMut> {
    let size = bytes.next_multiple_of(GUARD_BYTES) + GUARD_BYTES;
    let mut stack = MmapOptions::new()
        .len(size)
        .stack()
        .no_reserve_swap()
        .map_anon()
        .ok()?;
    // SAFETY: nothing uses the start of the new mapping.
    unsafe { libc::mprotect(stack.as_mut_ptr().cast(), GUARD_BYTES, libc::PROT_NONE) };
    Some(stack)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn reads_sizes_as_openmp_writes_them() {
        assert_eq!(parse_size("2000"), Some(2000 << 10));
        assert_eq!(parse_size(" 10 m "), Some(10 << 20));
        assert_eq!(parse_size("1G"), Some(1 << 30));
        assert_eq!(parse_size("70000B"), Some(70_000));
        assert_eq!(parse_size("large"), None);
    }
}
