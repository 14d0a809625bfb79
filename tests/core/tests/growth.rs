//! A million queued commands: no recursion, and memory in proportion.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use gantry_core::*;
use support::*;

struct Counting;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Holds a chain back behind one user event, releases it, and returns the bytes that it took.
fn run_chain(length: usize, out_of_order: bool, outcome: &Result<()>) -> usize {
    let [first, _, cpu] = all_devices();
    let queues = [first, cpu].map(|device| queue(device, out_of_order));
    let (before, start, gate) = (LIVE_BYTES.load(Relaxed), Instant::now(), UserEvent::new());
    let mut last = gate.event().clone();
    for index in 0..length {
        let mut command = marker_after(&[&last]);
        command.order.after_earlier = index % 8 < 2;
        last = queues[index % 2].enqueue(command).unwrap();
    }
    let held = LIVE_BYTES.load(Relaxed) - before;
    gate.set(outcome.clone()).unwrap();
    assert_eq!(last.wait().is_ok(), outcome.is_ok());
    let elapsed = start.elapsed();
    println!("{length} commands, out of order {out_of_order}, {outcome:?}: {held} B, {elapsed:?}");
    let left = LIVE_BYTES.load(Relaxed).saturating_sub(before);
    assert!(left < 1 << 20, "{left} bytes are left");
    held
}

#[test]
fn a_chain_of_a_million_completes_or_fails_in_linear_space() {
    for (out_of_order, outcome) in [
        (false, Ok(())),
        (false, cancelled()),
        (true, Ok(())),
        (true, cancelled()),
    ] {
        let quarter = run_chain(250_000, out_of_order, &outcome);
        let whole = run_chain(1_000_000, out_of_order, &outcome);
        assert!(whole < 5 * quarter, "{quarter} bytes, then {whole}");
    }
}
