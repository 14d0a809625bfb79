//! Threads that exist only while they have jobs.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::fork::PerProcess;
use crate::sync::Mutex;

pub type Job = Box<dyn FnOnce() + Send>;

pub struct Pool {
    thread_name: &'static str,
    state: PerProcess<Mutex<State>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

impl Pool {
    pub const fn new(thread_name: &'static str) -> Self {
        Self {
            thread_name,
            state: PerProcess::new(),
        }
    }

    /// Starts a thread unless there are `max_threads`. Gives the job back if there is none to run it.
    #[must_use]
    pub fn add(&'static self, max_threads: usize, job: Job) -> Option<Job> {
        let mut state = self.state.lock();
        if state.threads < max_threads && crate::spawn(self.thread_name, || self.serve()).is_ok() {
            state.threads += 1;
        }
        if state.threads == 0 {
            return Some(job);
        }
        state.jobs.push_back(job);
        None
    }

    /// Leaves a job for the thread that a later one may get.
    pub fn postpone(&self, job: Job) {
        self.state.lock().jobs.push_back(job);
    }

    /// Whether this process has ever added a job.
    pub fn is_in_use(&self) -> bool {
        self.state.get().is_some()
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
