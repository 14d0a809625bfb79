//! Holds libgomp's lock of each device over a fork, which libgomp does not do itself.
//!
//! A child would otherwise find the lock taken by a thread that it does not have. No interface names
//! the lock. It lies in libgomp's record of the device, beside the addresses of our hooks.

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

use gantry_core::log::{self, Level};
use gantry_os::fork::{self, HoldOff};

use crate::lock;

/// More than `gomp_device_descr` has before its OpenACC hooks.
const RECORD_WORDS: usize = 64;
const WORD_BYTES: usize = size_of::<usize>();
/// The values of a `gomp_mutex_t`.
const FREE: c_int = 0;
const TAKEN: c_int = 1;
const AWAITED: c_int = -1;

#[derive(Clone, Copy)]
struct DeviceLocks {
    mappings: &'static AtomicI32,
    /// That of the list of `async` queues. It is held for long only by waits, which change nothing.
    queues: &'static AtomicI32,
}

static DEVICES: Mutex<Vec<DeviceLocks>> = Mutex::new(Vec::new());

thread_local! {
    /// The locks of the fork in progress, and whether this thread has taken each.
    static HELD: RefCell<Vec<(DeviceLocks, bool)>> = const { RefCell::new(Vec::new()) };
}

/// For `init_device`. libgomp has the lock then, and the record in one of the `saved_registers`.
/// The record starts with the plugin's `name`, and has `first_openacc_hook` after the lock.
pub(crate) fn watch(saved_registers: &[usize], name: &CStr, first_openacc_hook: usize) {
    let found = (saved_registers.iter()).find_map(|it| locks_in(*it, name, first_openacc_hook));
    let Some(locks) = found else {
        let message = "this libgomp's lock was not found, so a fork must not meet a construct";
        return log::write(Level::Warning, format_args!("{message}"));
    };
    let _no_fork = HoldOff::begin();
    let mut devices = lock(&DEVICES);
    if !devices
        .iter()
        .any(|it| std::ptr::eq(it.mappings, locks.mappings))
    {
        devices.push(locks);
    }
}

fn locks_in(record: usize, name: &CStr, first_openacc_hook: usize) -> Option<DeviceLocks> {
    let mut words = [0usize; RECORD_WORDS];
    let length = gantry_os::read_memory(record, bytemuck::bytes_of_mut(&mut words));
    let words = &words[..length / WORD_BYTES];
    if words.first() != Some(&(name.as_ptr() as usize)) {
        return None;
    }
    let hooks = record + WORD_BYTES * words.iter().position(|it| *it == first_openacc_hook)?;
    // SAFETY: libgomp keeps the record for good. The lock and the device's state come before the
    // OpenACC hooks, and the lock of the queues after the third.
    let [mappings, queues] = [hooks - WORD_BYTES, hooks + 3 * WORD_BYTES]
        .map(|address| unsafe { AtomicI32::from_ptr(address as *mut i32) });
    let is_taken = [TAKEN, AWAITED].contains(&mappings.load(Ordering::Relaxed));
    is_taken.then_some(DeviceLocks { mappings, queues })
}

fn try_take(mutex: &AtomicI32, deadline: Instant) -> bool {
    while (mutex.compare_exchange(FREE, TAKEN, Ordering::Acquire, Ordering::Relaxed)).is_err() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_micros(10));
    }
    true
}

/// The locks come first, while their holders can still finish a hook.
pub(crate) extern "C" fn before_fork() {
    let devices = {
        let _no_fork = HoldOff::begin();
        lock(&DEVICES).clone()
    };
    let deadline = Instant::now() + fork::PATIENCE;
    let take = |locks: DeviceLocks| (locks, try_take(locks.mappings, deadline));
    let held = devices.into_iter().map(take).collect();
    let _ = HELD.try_with(|it| it.replace(held));
    fork::prepare();
}

fn take_held() -> Vec<(DeviceLocks, bool)> {
    HELD.try_with(RefCell::take).unwrap_or_default()
}

pub(crate) extern "C" fn in_parent() {
    fork::in_parent();
    for (locks, is_held) in take_held() {
        if is_held && locks.mappings.swap(FREE, Ordering::Release) == AWAITED {
            let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
            // SAFETY: this only wakes a thread that sleeps on that word.
            unsafe { libc::syscall(libc::SYS_futex, locks.mappings.as_ptr(), wake, 1) };
        }
    }
}

pub(crate) extern "C" fn in_child() {
    fork::in_child();
    for (locks, is_held) in take_held() {
        if !is_held {
            fork::declare_torn();
        }
        locks.mappings.store(FREE, Ordering::Relaxed);
        locks.queues.store(FREE, Ordering::Relaxed);
    }
}
