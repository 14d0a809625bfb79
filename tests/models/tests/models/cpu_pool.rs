//! The cpu pool's idle workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::idle::IdleWorkers;
use crate::sync::{AtomicBool, Mutex};
use crate::with;

fn take_one_job(idle: &IdleWorkers, take: impl Fn() -> bool, has_jobs: impl Fn() -> bool) {
    idle.begin_search();
    while !take() {
        idle.sleep(&has_jobs);
    }
    idle.end_search(has_jobs);
}

/// The flag stands for a deque, and orders nothing itself.
#[test]
fn a_worker_that_goes_to_sleep_sees_the_job_or_is_woken() {
    loom::model(|| {
        let pool = Arc::new((IdleWorkers::new(), AtomicBool::new(false)));
        let worker = with(&pool, |(idle, job)| {
            take_one_job(idle, || job.swap(false, Relaxed), || job.load(Relaxed));
        });
        assert!(!pool.1.swap(true, Relaxed));
        pool.0.wake_one();
        worker.join().unwrap();
    });
}

/// No worker comes back for a second job, as if each job waited for the other.
#[test]
fn a_searching_worker_passes_its_wake_up_on() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(1);
    model.check(|| {
        let pool = Arc::new((IdleWorkers::new(), Mutex::new(Vec::new())));
        let workers = [(); 2].map(|()| {
            with(&pool, |(idle, jobs)| {
                take_one_job(
                    idle,
                    || jobs.lock().pop().is_some(),
                    || !jobs.lock().is_empty(),
                );
            })
        });
        for job in 0..workers.len() {
            pool.1.lock().push(job);
            pool.0.wake_one();
        }
        for worker in workers {
            worker.join().unwrap();
        }
    });
}
