//! The threads that build specialisations. They exist only while there is something to build.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gantry_core::exit_gate;
use gantry_os::sync::Mutex;

const MAX_THREADS: usize = 4;
/// The application keeps this many cores for each thread.
const CORES_PER_THREAD: usize = 4;

struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

static STATE: Mutex<State> = Mutex::new(State {
    jobs: VecDeque::new(),
    threads: 0,
});

pub(super) fn run(job: impl FnOnce() + Send + 'static) {
    exit_gate::watch();
    let most = (gantry_os::limits::threads() / CORES_PER_THREAD).clamp(1, MAX_THREADS);
    let mut state = STATE.lock();
    state.jobs.push_back(Box::new(job));
    if state.threads < most && gantry_os::spawn("gantry-build", serve).is_ok() {
        state.threads += 1;
    }
}

fn serve() {
    let mut state = STATE.lock();
    while !exit_gate::is_closed()
        && let Some(job) = state.jobs.pop_front()
    {
        drop(state);
        // The panic hook has reported it, and the kernel runs on as it is.
        let _ = catch_unwind(AssertUnwindSafe(job));
        state = STATE.lock();
    }
    state.threads -= 1;
}
