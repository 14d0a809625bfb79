//! The core's device states, exit path and event completion.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::completion::{Completion, Milestone, Stage};
use crate::error::{Error, ErrorKind};
use crate::lifecycle::{Lifecycle, Phase};
use crate::with;
use loom::cell::UnsafeCell;

fn failure(kind: ErrorKind) -> Error {
    Error::new(kind, "modelled")
}

fn ready() -> Lifecycle {
    let lifecycle = Lifecycle::new();
    lifecycle.start(|| Ok(())).unwrap();
    lifecycle
}

#[test]
fn init_runs_once_and_every_caller_sees_its_outcome() {
    for outcome in [Ok(()), Err(failure(ErrorKind::DeviceUnavailable))] {
        loom::model(move || {
            let shared = Arc::new((Lifecycle::new(), AtomicUsize::new(0), outcome.clone()));
            let callers = [(); 2].map(|()| {
                with(&shared, |(lifecycle, inits, outcome)| {
                    lifecycle.start(|| {
                        inits.fetch_add(1, SeqCst);
                        outcome.clone()
                    })
                })
            });
            for caller in callers {
                assert_eq!(caller.join().unwrap(), outcome);
            }
            assert_eq!(shared.1.load(SeqCst), 1);
        });
    }
}

/// The failure that started this project: an init hook ends the process, and exit needs the device.
#[test]
fn exit_from_inside_init_neither_deadlocks_nor_strands_other_callers() {
    loom::model(|| {
        let lifecycle = Arc::new(Lifecycle::new());
        let start = |lifecycle: &Lifecycle| {
            lifecycle.start(|| {
                lifecycle.lose(failure(ErrorKind::DeviceLost));
                assert!(lifecycle.start(|| unreachable!()).is_err());
                assert!(
                    !lifecycle.close(),
                    "a device that never started got its fini"
                );
                Ok(())
            })
        };
        let other = with(&lifecycle, start);
        assert!(start(&lifecycle).is_err());
        assert!(other.join().unwrap().is_err());
    });
}

#[test]
fn fini_never_overlaps_or_precedes_a_hook() {
    loom::model(|| {
        // loom reports any access to the cell that is not ordered with the others.
        #[allow(clippy::arc_with_non_send_sync)]
        let shared = Arc::new((ready(), UnsafeCell::new(false)));
        let user = with(&shared, |(lifecycle, is_finalised)| {
            if let Ok(_in_hook) = lifecycle.enter() {
                // SAFETY: loom checks this access.
                assert!(!is_finalised.with(|flag| unsafe { *flag }));
            }
        });
        assert!(shared.0.close());
        if shared.0.is_idle() {
            // SAFETY: loom checks this access.
            shared.1.with_mut(|flag| unsafe { *flag = true });
        }
        user.join().unwrap();
        assert!(shared.0.is_idle());
    });
}

#[test]
fn a_device_is_lost_or_finalised_exactly_once() {
    loom::model(|| {
        let lifecycle = Arc::new(ready());
        let loser = with(&lifecycle, |it| it.lose(failure(ErrorKind::DeviceLost)));
        let closer = with(&lifecycle, Lifecycle::close);
        let closed = usize::from(lifecycle.close()) + usize::from(closer.join().unwrap());
        let was_lost = loser.join().unwrap();
        assert_eq!(closed + usize::from(was_lost), 1);
        assert_eq!(lifecycle.phase() == Phase::Lost, was_lost);
        assert!(lifecycle.enter().is_err());
    });
}

#[test]
fn one_outcome_wins_and_reaches_every_waiter_and_listener_once() {
    type Shared = (Completion<()>, AtomicUsize);
    fn advance((completion, told): &Shared, stage: Stage) -> bool {
        completion.advance(&stage, |()| {
            told.fetch_add(1, SeqCst);
        })
    }
    loom::model(|| {
        let shared = Arc::new((Completion::new(), AtomicUsize::new(0)));
        let device = with(&shared, |shared| {
            let (value, outcome) = (1, Ok(()));
            advance(shared, Stage::Submitted { value, outcome });
            advance(shared, Stage::Finished(Ok(())))
        });
        let loss = with(&shared, |shared| {
            advance(shared, Stage::Finished(Err(failure(ErrorKind::DeviceLost))))
        });
        if shared.0.listen(Milestone::Finished, ()).is_some() {
            shared.1.fetch_add(1, SeqCst);
        }
        let seen = shared.0.sleep_until(Milestone::Finished);
        assert_eq!(shared.1.load(SeqCst), 1, "a waiter overtook a listener");
        let (completed, failed) = (device.join().unwrap(), loss.join().unwrap());
        assert_ne!(completed, failed);
        assert_eq!(seen.outcome().is_ok(), completed);
        assert_eq!((shared.0.stage(), shared.1.load(SeqCst)), (seen, 1));
    });
}
