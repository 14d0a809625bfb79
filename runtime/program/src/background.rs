//! The threads that wait for the compiler. They exist only while there is something to build.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gantry_core::exit_gate;
use gantry_os::fork::PerProcess;
use gantry_os::sync::Mutex;

type Job = Box<dyn FnOnce() + Send>;

/// For code that a launch is waiting for.
static NEEDED: Pool = Pool::new(16, 1);
/// For what the application can do without, so it keeps most of the cores.
static OPTIONAL: Pool = Pool::new(4, 4);

struct Pool {
    max_threads: usize,
    cores_per_thread: usize,
    state: PerProcess<Mutex<State>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

/// Runs `job` whatever happens: on this thread, if no other can be had.
pub(crate) fn run_needed(job: impl FnOnce() + Send + 'static) {
    if let Some(job) = NEEDED.add(Box::new(job)) {
        job();
    }
}

/// Runs `job`, unless the process has begun to exit by then. Without a thread, it waits for a later job's.
pub(crate) fn run_optional(job: impl FnOnce() + Send + 'static) {
    exit_gate::watch();
    let job = move || {
        if !exit_gate::is_closed() {
            job();
        }
    };
    let left = OPTIONAL.add(Box::new(job));
    OPTIONAL.state.lock().jobs.extend(left);
}

impl Pool {
    const fn new(max_threads: usize, cores_per_thread: usize) -> Self {
        Self {
            max_threads,
            cores_per_thread,
            state: PerProcess::new(),
        }
    }

    /// Gives the job back if there is no thread to run it.
    fn add(&'static self, job: Job) -> Option<Job> {
        let most =
            (gantry_os::limits::threads() / self.cores_per_thread).clamp(1, self.max_threads);
        let mut state = self.state.lock();
        if state.threads < most && gantry_os::spawn("gantry-build", || self.serve()).is_ok() {
            state.threads += 1;
        }
        if state.threads == 0 {
            return Some(job);
        }
        state.jobs.push_back(job);
        None
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        while let Some(job) = state.jobs.pop_front() {
            drop(state);
            // The panic hook has reported it, and dropping the job fails what waits for it.
            let _ = catch_unwind(AssertUnwindSafe(job));
            state = self.state.lock();
        }
        state.threads -= 1;
    }
}
