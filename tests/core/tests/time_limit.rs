//! `GANTRY_TIME_LIMIT` is for one command. It is read once, so this test has a process to itself.

mod support;

use std::time::Duration;

use gantry_core::*;
use support::*;

/// Together they take twice the limit.
const NAPS: usize = 80;

extern "C" fn nap() {
    std::thread::sleep(Duration::from_millis(50));
}

#[test]
fn many_short_commands_do_not_add_up_to_a_long_one() {
    // SAFETY: this is the only test, and the runtime has no thread yet.
    unsafe {
        std::env::set_var("GANTRY_TIME_LIMIT", "2");
        std::env::set_var("GANTRY_FAULT", "mark:1:fail");
    }
    let device = all_devices()[0];
    let kernel = host_kernel(device, nap as *const u8);
    let (busy, waiting) = (queue(device, false), queue(device, false));
    let enqueue_nap = |_| {
        let launch = Launch::new(kernel.clone(), Grid::linear(1, 1), Arguments::default());
        let mut command = Command::of(Operation::Launch(launch));
        command.interest = Interest::Unobserved;
        busy.enqueue(command).unwrap()
    };

    // The fault shows that the plugin is asked to signal the end of unobserved commands too.
    let last = (0..NAPS)
        .map(enqueue_nap)
        .collect::<Vec<_>>()
        .pop()
        .unwrap();
    assert!(last.wait().is_err());

    let last = (0..NAPS)
        .map(enqueue_nap)
        .collect::<Vec<_>>()
        .pop()
        .unwrap();
    let behind = waiting.enqueue(marker_after(&[&last])).unwrap();
    assert_eq!(behind.wait(), Ok(()));
}
