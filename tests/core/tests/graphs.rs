//! Random command graphs over three devices, against a model that runs one command at a time.

mod support;

use gantry_core::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use support::*;

const BUFFERS: usize = 2;
const WORDS: usize = 3;
const CELLS: usize = BUFFERS * WORDS;
const USER_EVENTS: usize = 3;
/// The device of each queue, and whether the queue is out of order.
const QUEUES: [(usize, bool); 6] = [
    (0, false),
    (0, false),
    (0, true),
    (1, false),
    (2, false),
    (2, true),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Mix,
    /// Mixes from a buffer that is released at once.
    MixFromTemporary,
    Copy,
    Fill,
    Marker,
    /// A launch that the fault devices refuse after it was accepted.
    Refused,
}

#[derive(Clone, Debug)]
struct Step {
    action: Action,
    queue: usize,
    target: usize,
    source: usize,
    user_event: Option<usize>,
    /// A user event to set after this step.
    sets: Option<usize>,
}

fn step() -> impl Strategy<Value = Step> {
    let action = prop_oneof![
        12 => Just(Action::Mix),
        4 => Just(Action::MixFromTemporary),
        6 => Just(Action::Copy),
        3 => Just(Action::Fill),
        4 => Just(Action::Marker),
        1 => Just(Action::Refused),
    ];
    let user_event = || prop::option::weighted(0.12, 0..USER_EVENTS);
    (
        action,
        0..QUEUES.len(),
        0..CELLS,
        0..CELLS,
        user_event(),
        user_event(),
    )
        .prop_map(|(action, queue, target, source, user_event, sets)| Step {
            action,
            queue,
            target,
            source,
            user_event,
            sets,
        })
}

impl Step {
    fn is_refused(&self) -> bool {
        self.action == Action::Refused && QUEUES[self.queue].0 != 2
    }
}

/// Whether each step fails, and the final value of each cell.
fn model(steps: &[Step], user_fails: [bool; USER_EVENTS]) -> (Vec<bool>, [u64; CELLS]) {
    let mut cells = [0; CELLS];
    let (mut cell_failed, mut queue_failed) = ([false; CELLS], [false; QUEUES.len()]);
    let mut failures = Vec::new();
    for (salt, step) in (0..).zip(steps) {
        let fails = step.is_refused()
            || step.user_event.is_some_and(|index| user_fails[index])
            || cell_failed[step.target]
            || cell_failed[step.source]
            || (queue_failed[step.queue] && !QUEUES[step.queue].1);
        failures.push(fails);
        (cell_failed[step.target], cell_failed[step.source]) = (fails, fails);
        queue_failed[step.queue] |= fails;
        let (target, source) = (cells[step.target], cells[step.source]);
        cells[step.target] = match step.action {
            _ if fails => target,
            Action::Mix | Action::Refused => mix(target, source, salt),
            Action::MixFromTemporary => mix(target, !salt, salt),
            Action::Copy => source,
            Action::Fill => salt,
            Action::Marker => target,
        };
    }
    (failures, cells)
}

fn operation(step: &Step, salt: u64, buffers: &[Buffer], device: Device) -> Option<Operation> {
    let region = |cell: usize| buffers[cell / WORDS].region(cell as u64 % WORDS as u64 * 8, 8);
    let place = |cell| Place::buffer(&region(cell).buffer, region(cell).offset);
    let launch = |source| mix_launch(device, region(step.target), source, salt);
    Some(match step.action {
        Action::Mix | Action::Refused => {
            let mut launch = launch(region(step.source));
            launch.dynamic_local_bytes = if step.is_refused() { 13 } else { 0 };
            Operation::Launch(launch)
        }
        Action::MixFromTemporary => {
            let temporary = Buffer::with_contents(&(!salt).to_ne_bytes(), None).unwrap();
            Operation::Launch(launch(temporary.whole()))
        }
        Action::Copy => Operation::Copy {
            source: place(step.source),
            destination: place(step.target),
            extent: Extent::bytes(8),
        },
        Action::Fill => Operation::Fill {
            destination: place(step.target),
            size: 8,
            pattern: salt.to_ne_bytes().into(),
        },
        Action::Marker => return None,
    })
}

fn check(steps: &[Step], user_fails: [bool; USER_EVENTS], drop_queues: bool) {
    let devices = all_devices();
    let mut queues = Vec::from(QUEUES.map(|(device, order)| queue(devices[device], order)));
    let buffers = [(); BUFFERS].map(|()| Buffer::with_contents(&[0; WORDS * 8], None).unwrap());
    let user_events = [(); USER_EVENTS].map(|()| UserEvent::new());
    let set = |index: usize| {
        // Setting one twice is refused, and changes nothing.
        let _ = user_events[index].set(if user_fails[index] {
            cancelled()
        } else {
            Ok(())
        });
    };

    let mut last_use: [Option<Event>; CELLS] = Default::default();
    let mut events = Vec::new();
    for (salt, step) in (0..).zip(steps) {
        let queue = &queues[step.queue];
        let user_event = step
            .user_event
            .map(|index| user_events[index].event().clone());
        let earlier = [
            last_use[step.target].clone(),
            last_use[step.source].clone(),
            user_event,
        ];
        let command = Command {
            wait_for: earlier.into_iter().flatten().collect(),
            operations: Vec::from_iter(operation(step, salt, &buffers, queue.device())),
            ..Command::default()
        };
        let event = queue.enqueue(command).unwrap();
        last_use[step.target] = Some(event.clone());
        last_use[step.source] = Some(event.clone());
        events.push(event);
        step.sets.map(set);
    }
    if drop_queues {
        queues.clear();
    }
    (0..USER_EVENTS).for_each(set);

    let (failures, cells) = model(steps, user_fails);
    for (index, queue) in queues.iter().enumerate() {
        let mut own = steps
            .iter()
            .zip(&failures)
            .filter(|(step, _)| step.queue == index);
        assert_eq!(
            queue.finish().is_err(),
            own.any(|(_, fails)| *fails),
            "queue {index}"
        );
        assert_eq!(queue.finish(), Ok(()), "queue {index} did not recover");
    }
    let seen: Vec<bool> = events.iter().map(|event| event.wait().is_err()).collect();
    assert_eq!(seen, failures);

    let reader = queue(devices[steps.len() % 3], false);
    for (cell, expected) in cells.into_iter().enumerate() {
        let (mut bytes, offset) = ([0; 8], (cell % WORDS * 8) as u64);
        reader
            .read(&buffers[cell / WORDS], offset, &mut bytes)
            .unwrap();
        assert_eq!(u64::from_ne_bytes(bytes), expected, "cell {cell}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn random_graphs_agree_with_the_model(
        steps in prop::collection::vec(step(), 1..40),
        user_fails in prop::array::uniform3(prop::bool::weighted(0.2)),
        drop_queues in prop::bool::weighted(0.3),
    ) {
        check(&steps, user_fails, drop_queues);
    }
}
