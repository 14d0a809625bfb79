//! Migration is a command: enqueueing does not wait for it, and a failure of it loses no data. A
//! fault is injected, so this has a process to itself.

mod support;

use std::sync::atomic::{AtomicBool, Ordering};

use gantry_core::*;
use support::*;

static MAY_END: AtomicBool = AtomicBool::new(false);

extern "C" fn wait_for_test() {
    while !MAY_END.load(Ordering::Acquire) {
        std::thread::yield_now();
    }
}

fn mix_on(queue: &Queue, word: &Buffer, salt: u64) -> Event {
    let launch = mix_launch(queue.device(), word.whole(), word.whole(), salt);
    queue
        .enqueue(Command::of(Operation::Launch(launch)))
        .unwrap()
}

fn read(queue: &Queue, word: &Buffer) -> u64 {
    let mut bytes = [0; 8];
    queue.read(word, 0, &mut bytes).unwrap();
    u64::from_ne_bytes(bytes)
}

#[test]
fn transfers_fail_cleanly_and_pass_running_kernels() {
    // SAFETY: this is the only test, and the runtime has no thread yet.
    unsafe { std::env::set_var("GANTRY_FAULT", "copy:3:fail,copy:1:fail") };
    let [first, second, cpu] = all_devices().map(|device| queue(device, false));
    let word = Buffer::with_contents(&5u64.to_ne_bytes(), None).unwrap();

    // To the device, and then from it through the host.
    let error = mix_on(&first, &word, 1).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed, "{error}");
    mix_on(&first, &word, 2).wait().unwrap();
    let error = mix_on(&second, &word, 3).wait().unwrap_err();
    assert!(error.to_string().contains("an injected fault"), "{error}");
    mix_on(&second, &word, 4).wait().unwrap();
    let expected = mix(mix(5, 5, 2), mix(5, 5, 2), 4);
    assert_eq!(read(&cpu, &word), expected);

    // The first queue asks for the word behind a kernel that does not end. Another gets it anyway.
    let kernel = host_kernel(first.device(), wait_for_test as *const u8);
    let waiter = Launch::new(kernel, Grid::linear(1, 1), Arguments::default());
    first
        .enqueue(Command::of(Operation::Launch(waiter)))
        .unwrap();
    let other = Buffer::new(8).unwrap();
    let launch = mix_launch(first.device(), other.whole(), word.whole(), 0);
    let held = first
        .enqueue(Command::of(Operation::Launch(launch)))
        .unwrap();
    assert_eq!(read(&queue(first.device(), false), &word), expected);
    assert_eq!(held.status(), Status::Submitted);
    MAY_END.store(true, Ordering::Release);
    assert_eq!(read(&first, &other), expected);
}
