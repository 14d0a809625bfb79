//! The cpu pool's idle workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::idle::IdleWorkers;
use crate::sync::AtomicUsize;
use crate::with;

/// The number of jobs stands for the deques.
fn take_one_job((idle, jobs): &(IdleWorkers, AtomicUsize)) {
    let has_jobs = || jobs.load(Relaxed) > 0;
    idle.begin_search();
    while jobs
        .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
        .is_err()
    {
        idle.sleep(has_jobs);
    }
    idle.end_search(has_jobs);
}

/// No worker comes back for a second job, as if each job waited for the other.
#[test]
fn no_job_is_left_while_a_worker_sleeps() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(|| {
        let pool = Arc::new((IdleWorkers::new(), AtomicUsize::new(0)));
        let workers = [(); 2].map(|()| with(&pool, take_one_job));
        for _ in &workers {
            pool.1.fetch_add(1, Relaxed);
            pool.0.wake_one();
        }
        for worker in workers {
            worker.join().unwrap();
        }
        assert_eq!(pool.1.load(Relaxed), 0);
    });
}
