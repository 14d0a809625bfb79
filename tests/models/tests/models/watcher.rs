//! A queue's watcher thread.

use std::sync::Arc;
use std::time::Duration;

use crate::signals::Signals;
use crate::sync::Mutex;
use crate::with;

/// The flag stands for the queue's backlog.
type Queue = (Signals, Mutex<bool>);

#[test]
fn work_that_meets_an_ending_watcher_gets_exactly_one() {
    loom::model(|| {
        let queue = Arc::new(Queue::default());
        assert!(queue.0.note_work());
        let watcher = with(&queue, |(signals, has_work)| {
            signals.may_end(|| *has_work.lock())
        });
        *queue.1.lock() = true;
        let starts_another = queue.0.note_work();
        assert_eq!(watcher.join().unwrap(), starts_another);
    });
}

#[test]
fn a_demand_is_not_lost_while_the_watcher_goes_to_sleep() {
    loom::model(|| {
        let queue = Arc::new(Queue::default());
        let watcher = with(&queue, |(signals, _)| {
            loop {
                match signals.take_requests() {
                    (true, is_closed) => return is_closed,
                    _ => signals.rest(Duration::MAX, true),
                }
            }
        });
        queue.0.demand();
        assert!(!watcher.join().unwrap());
    });
}
