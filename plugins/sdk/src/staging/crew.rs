//! The threads that help with large copies.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use super::task::Task;
use crate::{lock, os};

/// More threads than this only compete for memory bandwidth.
const MAX_HELPERS: usize = 11;
/// With less to copy, a thread would come too late.
const BYTES_PER_HELPER: usize = 1 << 20;

/// A task, and the threads that the receiver is to pass it on to.
struct Invitation {
    task: Arc<Task>,
    others: Vec<Sender<Invitation>>,
}

pub(super) struct Crew {
    most: usize,
    helpers: Mutex<Vec<Sender<Invitation>>>,
}

impl Crew {
    pub(super) fn new() -> Self {
        let cores = os::limits::threads();
        Self {
            most: (cores - 1).min(MAX_HELPERS),
            helpers: Mutex::default(),
        }
    }

    /// Asks threads to join in. The task does not depend on their coming.
    pub(super) fn invite(&self, task: &Arc<Task>) {
        let wanted = self.most.min(task.size() / BYTES_PER_HELPER);
        let mut helpers = lock(&self.helpers);
        while helpers.len() < wanted
            && let Ok(helper) = start_helper()
        {
            helpers.push(helper);
        }
        let invited = helpers.iter().take(wanted).cloned().collect();
        drop(helpers);
        pass_on(task, invited);
    }
}

/// Wakes the first of `helpers`, which wakes the rest. Each wake-up takes the waker's time.
fn pass_on(task: &Arc<Task>, mut helpers: Vec<Sender<Invitation>>) {
    if let Some(first) = helpers.pop() {
        let invitation = Invitation {
            task: Arc::clone(task),
            others: helpers,
        };
        // A helper never ends, so this cannot fail.
        let _ = first.send(invitation);
    }
}

fn start_helper() -> std::io::Result<Sender<Invitation>> {
    let (helper, invitations) = channel::<Invitation>();
    os::spawn("gantry-copy", move || {
        for Invitation { task, mut others } in invitations {
            while !others.is_empty() {
                pass_on(&task, others.split_off(others.len() / 2));
            }
            task.work_until_claimed();
        }
    })?;
    Ok(helper)
}
