//! The copy workers: threads that help with large copies.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use super::task::Task;
use crate::{lock, os};

/// More threads than this only compete for memory bandwidth.
const MAX_WORKERS: usize = 11;
/// With less to copy, a thread would come too late.
const BYTES_PER_WORKER: usize = 1 << 20;

/// A task, and the threads that the receiver is to pass it on to.
struct Assignment {
    task: Arc<Task>,
    others: Vec<Sender<Assignment>>,
}

pub(super) struct Workers {
    most: usize,
    workers: Mutex<Vec<Sender<Assignment>>>,
}

impl Workers {
    pub(super) fn new() -> Self {
        let cores = os::limits::threads();
        Self {
            most: (cores - 1).min(MAX_WORKERS),
            workers: Mutex::default(),
        }
    }

    /// Asks threads to join in. The task does not depend on their coming.
    pub(super) fn assign(&self, task: &Arc<Task>) {
        let wanted = self.most.min(task.size() / BYTES_PER_WORKER);
        let mut workers = lock(&self.workers);
        while workers.len() < wanted
            && let Ok(worker) = start_worker()
        {
            workers.push(worker);
        }
        let chosen = workers.iter().take(wanted).cloned().collect();
        drop(workers);
        pass_on(task, chosen);
    }
}

/// Wakes the first of `workers`, which wakes the rest. Each wake-up takes the waker's time.
fn pass_on(task: &Arc<Task>, mut workers: Vec<Sender<Assignment>>) {
    if let Some(first) = workers.pop() {
        let assignment = Assignment {
            task: Arc::clone(task),
            others: workers,
        };
        // A worker never ends, so this cannot fail.
        let _ = first.send(assignment);
    }
}

fn start_worker() -> std::io::Result<Sender<Assignment>> {
    let (worker, assignments) = channel::<Assignment>();
    os::spawn("gantry-copy", move || {
        for Assignment { task, mut others } in assignments {
            while !others.is_empty() {
                pass_on(&task, others.split_off(others.len() / 2));
            }
            task.work_until_claimed();
        }
    })?;
    Ok(worker)
}
