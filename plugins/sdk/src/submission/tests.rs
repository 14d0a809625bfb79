use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::thread::ThreadId;
use std::time::Duration;

use gantry_abi::{GANTRY_COPY_AWAITED, GANTRY_DEVICE_HUNG, GantryGrid, Growable};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{Error, lock};

const LONG: Duration = Duration::from_secs(60);
/// A launch with this tag is refused by `check`, and a copy with it fails in the driver.
const BAD: u64 = u64::MAX;
/// A launch with this tag has [`PARTS`] parts. Each after the first waits for [`unblock`].
const LARGE: u64 = u64::MAX - 1;
const PARTS: u64 = 3;

/// A driver whose copies wait for the queue. It panics where a real one would block.
#[derive(Default)]
struct Driver {
    /// The tag of each operation, whether a mark came before it, and the thread that issued it.
    issued: Mutex<Vec<(u64, bool, ThreadId)>>,
    has_mark: AtomicBool,
    /// Operations beyond this many do not complete.
    limit: AtomicU64,
    parts: AtomicU64,
}

impl Driver {
    fn issue(&self, tag: u64) -> Result<()> {
        let is_marked = self.has_mark.swap(false, Ordering::SeqCst);
        lock(&self.issued).push((tag, is_marked, std::thread::current().id()));
        Ok(())
    }

    fn count(&self) -> u64 {
        lock(&self.issued).len() as u64
    }

    fn completed(&self) -> u64 {
        self.count().min(self.limit.load(Ordering::SeqCst))
    }
}

impl Queue for Driver {
    type Kernel = ();

    unsafe fn run(&self, _: &(), launch: &Launch<'_>) -> Result<()> {
        self.issue(u64::from_ne_bytes(launch.arguments.try_into().unwrap()))
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        assert_eq!(self.completed(), self.count());
        match copy.source.address {
            BAD => Err(Error::failed("a bad copy")),
            tag => self.issue(tag),
        }
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        assert!(other.count() >= target);
        self.issue(0)
    }

    fn mark(&self) -> Result<()> {
        self.has_mark.store(true, Ordering::SeqCst);
        Ok(())
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        assert!(wait.target <= self.count());
        let start = std::time::Instant::now();
        while self.completed() < wait.target && start.elapsed() < wait.timeout {
            std::thread::yield_now();
        }
        Ok(self.completed())
    }
}

impl DriverQueue for Driver {
    const OFFLOADS_BURSTS: bool = true;

    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness> {
        Ok(match operation {
            Operation::Copy(_) => Readiness::Synchronous,
            Operation::Run(_, launch) if launch.arguments == LARGE.to_ne_bytes() => {
                Readiness::InParts
            }
            _ => Readiness::Ready,
        })
    }

    unsafe fn issue_part(&self, _: &Operation<'_, Self>, _: Duration) -> Result<Issued> {
        if self.parts.load(Ordering::SeqCst) > 0 && self.limit.load(Ordering::SeqCst) == 0 {
            std::thread::yield_now();
            return Ok(Issued::Nothing);
        }
        if self.parts.fetch_add(1, Ordering::SeqCst) + 1 < PARTS {
            return Ok(Issued::Part);
        }
        self.issue(LARGE).map(|()| Issued::Rest)
    }

    fn check(&self, operation: &Operation<'_, Self>) -> Result<()> {
        match operation {
            Operation::Run(_, launch) if launch.arguments == BAD.to_ne_bytes() => {
                Err(Error::failed("a bad launch"))
            }
            _ => Ok(()),
        }
    }
}

type Tested = Submitter<Driver>;

/// A queue on which nothing completes until [`unblock`].
fn blocked_queue() -> Tested {
    Submitter::new(Driver::default(), WorkGate::ALWAYS_OPEN)
}

fn unblock(queue: &Tested) {
    queue.inner().limit.store(u64::MAX, Ordering::SeqCst);
}

fn launch(queue: &Tested, tag: u64) -> Result<()> {
    let launch = Launch {
        grid: &GantryGrid::default(),
        arguments: &tag.to_ne_bytes(),
        pointer_offsets: &[],
        dynamic_local_bytes: 0,
        is_timed: false,
        may_wait: false,
        is_independent: false,
        is_for_any_thread: false,
    };
    // SAFETY: the driver touches no memory.
    unsafe { queue.run(&(), &launch) }
}

fn copy(queue: &Tested, tag: u64, flags: u64) -> Result<()> {
    let mut copy = GantryCopy::empty();
    (copy.source.address, copy.flags) = (tag, flags);
    // SAFETY: the driver touches no memory.
    unsafe { queue.copy(&copy) }
}

fn finish(queue: &Tested, target: u64, may_work: bool) -> Result<u64> {
    queue.wait(Wait {
        target,
        timeout: LONG,
        may_work,
    })
}

#[test]
fn an_awaited_copy_is_performed_by_the_thread_that_waits() {
    let queue = blocked_queue();
    launch(&queue, 1).unwrap();
    copy(&queue, 2, GANTRY_COPY_AWAITED).unwrap();
    assert_eq!(queue.inner().count(), 1);
    unblock(&queue);
    assert_eq!(finish(&queue, 2, true).unwrap(), 2);
    assert_eq!(
        lock(&queue.inner().issued)[1].2,
        std::thread::current().id()
    );
}

#[test]
fn a_held_operation_is_refused_at_once_or_fails_the_device() {
    let queue = blocked_queue();
    launch(&queue, 1).unwrap();
    copy(&queue, BAD, 0).unwrap();
    assert_eq!(launch(&queue, BAD).unwrap_err().to_string(), "a bad launch");
    launch(&queue, 3).unwrap();
    unblock(&queue);
    let error = finish(&queue, 3, false).unwrap_err();
    assert_eq!(error.status(), GANTRY_DEVICE_HUNG);
    assert_eq!(error.to_string(), "a bad copy");
    assert_eq!(queue.inner().count(), 1);
}

#[test]
fn a_wait_for_another_queue_is_held_as_long_as_its_target() {
    let (first, second) = (blocked_queue(), blocked_queue());
    unblock(&second);
    launch(&first, 1).unwrap();
    copy(&first, 2, GANTRY_COPY_AWAITED).unwrap();
    second.wait_for(&first, 2).unwrap();
    assert_eq!(second.wait(Wait::poll(1)).unwrap(), 0);
    unblock(&first);
    assert_eq!(finish(&second, 1, false).unwrap(), 1);
}

#[test]
fn a_launch_in_parts_starts_in_its_hook_and_keeps_its_place() {
    let queue = blocked_queue();
    let parts = || queue.inner().parts.load(Ordering::SeqCst);
    launch(&queue, LARGE).unwrap();
    launch(&queue, 2).unwrap();
    assert_eq!((parts(), queue.inner().count()), (1, 0));
    unblock(&queue);
    assert_eq!(finish(&queue, 2, false).unwrap(), 2);
    let tags = Vec::from_iter(lock(&queue.inner().issued).iter().map(|issued| issued.0));
    assert_eq!((parts(), tags), (PARTS, vec![LARGE, 2]));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, ..Config::default() })]

    #[test]
    fn operations_and_marks_reach_the_driver_in_order(
        steps in prop::collection::vec((0..6u8, any::<bool>()), 1..60)
    ) {
        let queue = blocked_queue();
        let mut expected = Vec::new();
        for (step, flag) in steps {
            let count = expected.len() as u64;
            match step {
                0 => {
                    queue.inner().limit.store(count, Ordering::SeqCst);
                    prop_assert_eq!(finish(&queue, count, flag).unwrap(), count);
                }
                1 => for tag in count..count + 100 {
                    launch(&queue, tag).unwrap();
                    expected.push((tag, false));
                },
                _ => {
                    if flag {
                        queue.mark().unwrap();
                    }
                    match step {
                        2 => copy(&queue, count, 0),
                        3 => copy(&queue, count, GANTRY_COPY_AWAITED),
                        _ => launch(&queue, count),
                    }.unwrap();
                    expected.push((count, flag));
                }
            }
        }
        unblock(&queue);
        finish(&queue, expected.len() as u64, false).unwrap();
        let issued = lock(&queue.inner().issued);
        let issued = Vec::from_iter(issued.iter().map(|&(tag, is_marked, _)| (tag, is_marked)));
        prop_assert_eq!(issued, expected);
    }
}
