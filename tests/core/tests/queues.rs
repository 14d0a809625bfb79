//! Ordering, failure and callbacks, on every kind of device.

mod support;

use std::sync::mpsc::channel;
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use gantry_core::*;
use support::*;

const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn a_failure_poisons_an_in_order_queue_until_it_is_told() {
    for device in all_devices() {
        let (queue, gate) = (queue(device, false), UserEvent::new());
        let first = queue.enqueue(marker_after(&[gate.event()])).unwrap();
        gate.set(cancelled()).unwrap();
        let later = queue.enqueue(Command::default()).unwrap();
        assert!(matches!(later.status(), Status::Failed(_)));

        let error = first.wait().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DependencyFailed);
        assert!(
            error.to_string().contains("cancelled by the test"),
            "{error}"
        );
        assert_eq!(queue.enqueue(Command::default()).unwrap().wait(), Ok(()));
        assert_eq!(queue.finish(), Ok(()));
    }
}

#[test]
fn markers_and_barriers_order_an_out_of_order_queue() {
    for device in all_devices() {
        let (queue, gate) = (queue(device, true), UserEvent::new());
        let ordered = |before_later| Command {
            order: Order {
                after_earlier: true,
                before_later,
            },
            ..Command::default()
        };
        let held = queue.enqueue(marker_after(&[gate.event()])).unwrap();
        let marker = queue.enqueue(ordered(false)).unwrap();
        assert_eq!(queue.enqueue(Command::default()).unwrap().wait(), Ok(()));
        let barrier = queue.enqueue(ordered(true)).unwrap();
        let behind = queue.enqueue(Command::default()).unwrap();
        let waiting = [held, marker, barrier, behind];
        assert!(waiting.iter().all(|event| event.status() == Status::Queued));

        gate.set(cancelled()).unwrap();
        assert!(queue.finish().is_err());
        assert!(waiting.iter().all(|event| event.wait().is_err()));
        assert_eq!(queue.enqueue(Command::default()).unwrap().wait(), Ok(()));
    }
}

#[test]
fn a_marker_that_fails_still_stands_for_the_commands_before_it() {
    let queue = queue(all_devices()[2], true);
    let (gate, doomed) = (UserEvent::new(), UserEvent::new());
    let marker = |events: &[&Event]| {
        let mut command = marker_after(events);
        command.order.after_earlier = true;
        queue.enqueue(command).unwrap()
    };
    let held = queue.enqueue(marker_after(&[gate.event()])).unwrap();
    let (failing, later) = (marker(&[doomed.event()]), marker(&[]));
    doomed.set(cancelled()).unwrap();
    assert_eq!(later.status(), Status::Queued);

    gate.set(Ok(())).unwrap();
    assert_eq!(held.wait(), Ok(()));
    assert!(later.wait().is_err() && failing.wait().is_err());
}

#[test]
fn a_user_event_that_is_dropped_undecided_fails_its_dependants() {
    let queue = queue(all_devices()[2], false);
    let held = queue
        .enqueue(marker_after(&[UserEvent::new().event()]))
        .unwrap();
    assert!(
        held.wait()
            .unwrap_err()
            .to_string()
            .contains("without being set")
    );
}

#[test]
fn work_completes_and_is_released_with_nobody_waiting() {
    for device in all_devices() {
        let (report, reports) = channel();
        let buffer = Buffer::with_contents(&[0; 8], None).unwrap();
        buffer.on_destroy(move || report.send(()).unwrap());
        let launch = mix_launch(device, buffer.whole(), buffer.whole(), 1);
        drop(buffer);
        let queue = queue(device, false);
        queue
            .enqueue(Command::of(Operation::Launch(launch)))
            .unwrap();
        reports.recv_timeout(PATIENCE).unwrap();
    }
}

#[test]
fn a_callback_that_blocks_holds_up_neither_its_waiter_nor_other_callbacks() {
    let queue = queue(all_devices()[2], false);
    let (gate, lock) = (UserEvent::new(), Arc::new(Mutex::new(())));
    let event = queue.enqueue(marker_after(&[gate.event()])).unwrap();
    let (needed, held) = (Arc::clone(&lock), lock.lock().unwrap());
    let (report, reports) = channel();
    event.on_finished(move |_| drop(needed.lock()));
    event.on_finished(move |outcome| report.send(outcome).unwrap());
    gate.set(Ok(())).unwrap();
    assert_eq!(queue.finish(), Ok(()));
    assert_eq!(reports.recv_timeout(PATIENCE), Ok(Ok(())));
    drop(held);
}

#[test]
fn a_callback_that_blocks_is_waited_for_only_once() {
    let queue = queue(all_devices()[2], false);
    let (release, released) = channel::<()>();
    let (report, reports) = channel();
    callbacks::post(move || report.send(released.recv_timeout(PATIENCE)).unwrap());
    // If each wait gave the callback its 100 ms, they would outlast it.
    for _ in 0..1000 {
        queue.finish().unwrap();
    }
    release.send(()).unwrap();
    assert_eq!(reports.recv(), Ok(Ok(())));
}

#[test]
fn what_cannot_work_is_refused_by_the_call() {
    let [first, second, _] = all_devices();
    let (queue, buffer) = (queue(first, false), Buffer::new(8).unwrap());
    let launch = |device, region| mix_launch(device, region, buffer.whole(), 0);
    let mut huge_group = launch(first, buffer.whole());
    huge_group.grid = Grid::linear(1, 1 << 20);
    let refusals = [
        (launch(second, buffer.whole()), "is loaded on fault:1"),
        (launch(first, buffer.region(4, 8)), "exceed a buffer of 8"),
        (huge_group, "exceed 1024 work-items"),
        (
            launch(first, Buffer::new(3 << 30).unwrap().whole()),
            "at most",
        ),
    ];
    for (launch, expected) in refusals {
        let refused = queue.enqueue(Command::of(Operation::Launch(launch)));
        let message = refused.err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(queue.finish(), Ok(()));
}

#[test]
fn a_rectangle_leaves_the_bytes_between_its_rows_wherever_they_were() {
    for device in all_devices() {
        let initial: Vec<u8> = (0..24).collect();
        let target = Buffer::with_contents(&initial, Some(all_devices()[0])).unwrap();
        let source =
            Buffer::with_contents(&[100, 101, 102, 103, 104, 105, 106, 107], None).unwrap();
        let copy = Operation::Copy {
            source: Place::buffer(&source, 0),
            destination: Place::buffer(&target, 1).with_pitches(4, 12),
            extent: Extent {
                row_bytes: 2,
                rows: 2,
                slices: 2,
            },
        };
        let (queue, mut seen) = (queue(device, false), vec![0; 24]);
        queue.enqueue(Command::of(copy)).unwrap();
        queue.read(&target, 0, &mut seen).unwrap();
        let mut expected = initial;
        for (value, offset) in (100..).zip([1, 2, 5, 6, 13, 14, 17, 18]) {
            expected[offset] = value;
        }
        assert_eq!(seen, expected, "{device}");
    }
}

#[test]
fn threads_that_want_one_kernel_ask_the_plugin_once() {
    extern "C" fn nothing() {}
    // The fault plugin aborts if it is asked twice.
    let module = host_module(all_devices()[0], nothing as *const u8);
    let start = Barrier::new(4);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for name in (0..500).map(|number| format!("k{number}")) {
                    start.wait();
                    assert_eq!(module.kernel(&name).unwrap().name(), name);
                }
            });
        }
    });
}
