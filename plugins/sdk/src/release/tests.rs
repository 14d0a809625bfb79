use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use super::*;

const LONG: Duration = Duration::from_secs(60);

struct Rig {
    activity: Arc<Mutex<Activity>>,
    releases: DeferredRelease,
    note: Sender<Activity>,
    notes: Receiver<Activity>,
}

impl Rig {
    fn new(activity: Activity) -> Self {
        let activity = Arc::new(Mutex::new(activity));
        let seen = Arc::clone(&activity);
        let idle = IdleGate::new(move || *lock(&seen));
        let (note, notes) = channel();
        Self {
            activity,
            releases: DeferredRelease::new(idle, WorkGate::ALWAYS_OPEN),
            note,
            notes,
        }
    }

    /// A release that notes what the device was doing.
    fn release(&self) -> impl FnOnce() + Send + 'static {
        let (note, activity) = (self.note.clone(), Arc::clone(&self.activity));
        move || note.send(*lock(&activity)).unwrap()
    }

    fn set(&self, activity: Activity) {
        *lock(&self.activity) = activity;
    }

    fn await_admission(&self, may_wait: bool, is_admitted: bool, mut meanwhile: impl FnMut()) {
        let start = Instant::now();
        while self.releases.idle().admits(may_wait) != is_admitted {
            assert!(start.elapsed() < LONG);
            meanwhile();
        }
    }
}

#[test]
fn a_release_waits_for_an_idle_device_and_holds_nothing_up() {
    let rig = Rig::new(Activity::Busy);
    rig.releases.defer(1, rig.release());
    assert!(rig.notes.recv_timeout(4 * PERIOD).is_err());
    assert!(rig.releases.idle().admits(true));
    rig.set(Activity::Idle);
    assert_eq!(rig.notes.recv_timeout(LONG), Ok(Activity::Idle));
}

#[test]
fn much_pending_memory_drains_a_busy_device_but_not_one_that_may_wait() {
    let rig = Rig::new(Activity::MayWait);
    rig.releases.defer(MAX_PENDING_BYTES + 1, rig.release());
    assert!(rig.notes.recv_timeout(4 * PERIOD).is_err());
    assert!(rig.releases.idle().admits(true));
    rig.set(Activity::Busy);
    rig.await_admission(false, false, std::thread::yield_now);
    rig.set(Activity::Idle);
    assert_eq!(rig.notes.recv_timeout(LONG), Ok(Activity::Idle));
    assert!(rig.releases.idle().admits(false));
}

#[test]
fn hurrying_and_flushing_release_before_they_return() {
    let rig = Rig::new(Activity::Idle);
    rig.releases.hurry(rig.release());
    assert_eq!(rig.notes.try_recv(), Ok(Activity::Idle));

    rig.set(Activity::Busy);
    rig.releases.defer(1, rig.release());
    let activity = Arc::clone(&rig.activity);
    let device = std::thread::spawn(move || {
        std::thread::sleep(PERIOD);
        *lock(&activity) = Activity::Idle;
    });
    rig.releases.flush();
    assert_eq!(rig.notes.try_recv(), Ok(Activity::Idle));
    device.join().unwrap();
}

#[test]
fn a_needed_call_takes_turns_with_launches_that_may_wait() {
    let rig = Rig::new(Activity::MayWait);
    let idle = rig.releases.idle();
    let ask = || {
        assert_eq!(idle.try_run(Urgency::Needed, || ()), Err(Activity::MayWait));
        assert!(idle.admits(false));
    };
    for is_admitted in [false, true, false] {
        rig.await_admission(true, is_admitted, ask);
    }
}
