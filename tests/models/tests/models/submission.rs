//! The SDK's submission thread.

use std::sync::Arc;
use std::time::Duration;

use crate::backlog::{Backlog, Thread, Turn};
use crate::sync::Mutex;
use crate::with;

/// The list stands for the driver.
type Queue = (Backlog<u64>, Mutex<Vec<u64>>);

fn issue_all(mut turn: Turn<'_, u64>, driver: &Mutex<Vec<u64>>) {
    while let Some(operation) = turn.front() {
        driver.lock().push(*operation);
        turn.pop();
    }
}

fn serve((backlog, driver): &Queue) {
    while backlog.rest(Duration::MAX) {
        issue_all(backlog.take_turn(), driver);
    }
}

/// Adds operations 1 and 2, and waits for both. The first is always held.
fn model(waiter_helps: bool) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        let queue = Arc::new((Backlog::new(), Mutex::new(Vec::new())));
        let (backlog, driver) = &*queue;
        let mut thread = None;
        for operation in [1, 2] {
            if operation > 1 && backlog.is_empty() {
                driver.lock().push(operation);
                backlog.count_issued_at_once();
            } else if backlog.push(operation).unwrap() != Thread::Awake {
                backlog.call_thread(|| thread.replace(with(&queue, serve)).is_none());
            }
        }
        if let Some(turn) = waiter_helps.then(|| backlog.try_take_turn()).flatten() {
            issue_all(turn, driver);
        }
        while backlog.issued() < 2 {
            backlog.sleep_until_issued(2, Duration::MAX);
        }
        assert_eq!(*driver.lock(), [1, 2]);
        backlog.dismiss_thread();
        thread.unwrap().join().unwrap();
    });
}

#[test]
fn every_operation_is_issued_once_and_in_order() {
    model(false);
}

#[test]
fn a_waiter_may_issue_in_the_threads_place() {
    model(true);
}
