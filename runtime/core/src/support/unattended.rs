//! Work for which no thread could be started, as under `ulimit -u` or with no memory for a stack.
//!
//! The application's threads do it while they wait or poll, so that they do not wait for ever.

use std::sync::atomic::{AtomicBool, Ordering};

use gantry_os::fork::PerProcess;

use crate::sync::Mutex;

type Task = Box<dyn FnOnce() + Send>;

static TASKS: PerProcess<Mutex<Vec<Task>>> = PerProcess::new();
/// It changes only under the lock of [`TASKS`].
static HAS_TASKS: AtomicBool = AtomicBool::new(false);

/// Leaves a task that does what it can without waiting, and leaves itself again if more remains.
pub(crate) fn leave(task: impl FnOnce() + Send + 'static) {
    let mut tasks = TASKS.lock();
    tasks.push(Box::new(task));
    HAS_TASKS.store(true, Ordering::Relaxed);
}

/// Runs the tasks that were left, and returns whether there were any. The caller holds no lock.
pub(crate) fn attend() -> bool {
    if !HAS_TASKS.load(Ordering::Relaxed) {
        return false;
    }
    let mut tasks = TASKS.lock();
    HAS_TASKS.store(false, Ordering::Relaxed);
    let taken = std::mem::take(&mut *tasks);
    drop(tasks);
    taken.into_iter().for_each(|task| task());
    true
}
