//! Finds the job that can run next, when queues wait for one another.

use std::sync::Arc;

use crate::job::Job;

/// Of jobs that are first in their queues, finds one that has work to do now, and hands any others
/// to the pool. The caller must run or announce the one that this returns.
///
/// A wait that is over is completed here. One that is not stands for the job that it waits behind,
/// so a chain that goes back and forth between queues stays on one thread.
pub(crate) fn first_of(mut next: Option<Arc<Job>>, mut pending: Vec<Arc<Job>>) -> Option<Arc<Job>> {
    let mut found: Option<Arc<Job>> = None;
    while let Some(job) = next.take().or_else(|| pending.pop()) {
        match (job.awaited(), &found) {
            (Some((other, target)), _) => match other.notify_at(target, &job) {
                Some(ahead) => next = Some(ahead),
                None if job.take_slot().is_some() => next = job.stream.retire(&job, &mut pending),
                None => {}
            },
            (None, Some(first)) if Arc::ptr_eq(first, &job) => {}
            (None, Some(_)) => job.announce(job.stream.pool),
            (None, None) => found = Some(job),
        }
    }
    found
}
