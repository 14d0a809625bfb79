//! A queue with a thread of its own.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use gantry_sdk::abi::*;
use gantry_sdk::native::{self, Function};
use gantry_sdk::submission::{self, DriverQueue, Readiness};
use gantry_sdk::{Error, Fill, Launch, Queue, Result, Wait, lock, os};

use crate::device::{FaultDevice, Kernel};
use crate::faults::{ignores, violation};
use crate::memory::Lease;

/// A launch with this much dynamic local memory fails recoverably, so a test can pick its victim.
const REFUSED_LOCAL_BYTES: u64 = 13;

struct Operation {
    /// Another queue's count to wait for first.
    after: Option<(Arc<Counter>, u64)>,
    body: Box<dyn FnOnce() + Send>,
    leases: Vec<Lease>,
}

#[derive(Default)]
struct Counter {
    completed: Mutex<u64>,
    advanced: Condvar,
    /// The number, start and end of completed operations.
    times: Mutex<VecDeque<(u64, u64, u64)>>,
}

impl Counter {
    fn wait(&self, target: u64, timeout: Duration) -> u64 {
        let is_early = |completed: &mut u64| *completed < target;
        let waited = (self.advanced).wait_timeout_while(lock(&self.completed), timeout, is_early);
        *waited.unwrap().0
    }
}

pub(crate) struct FaultQueue {
    device: &'static FaultDevice,
    operations: Sender<Operation>,
    submitted: AtomicU64,
    counter: Arc<Counter>,
}

impl FaultQueue {
    pub(crate) fn new(device: &'static FaultDevice, is_timed: bool) -> Result<Self> {
        let (operations, incoming) = channel::<Operation>();
        let counter = Arc::new(Counter::default());
        let own = Arc::clone(&counter);
        let serve = move || {
            for (number, operation) in (1..).zip(incoming) {
                if let Some((other, target)) = operation.after {
                    other.wait(target, Duration::MAX);
                }
                let is_stopped = device.health.is_stopped.read().unwrap();
                if *is_stopped || device.is_abandoned.load(Ordering::SeqCst) {
                    return;
                }
                let start = os::now_ns();
                (operation.body)();
                drop(operation.leases);
                if is_timed {
                    lock(&own.times).push_back((number, start, os::now_ns()));
                }
                *lock(&own.completed) = number;
                own.advanced.notify_all();
            }
        };
        os::spawn("fault-queue", serve).map_err(Error::failed)?;
        Ok(Self {
            device,
            operations,
            submitted: AtomicU64::new(0),
            counter,
        })
    }

    pub(crate) fn is_idle(&self) -> bool {
        *lock(&self.counter.completed) == self.submitted.load(Ordering::SeqCst)
    }

    fn send(&self, operation: Operation) -> Result<()> {
        self.submitted.fetch_add(1, Ordering::SeqCst);
        // A stopped device accepts work and never runs it, as a hung GPU would.
        let _ = self.operations.send(operation);
        Ok(())
    }

    fn add(&self, leases: Vec<Lease>, body: impl FnOnce() + Send + 'static) -> Result<()> {
        let (after, body) = (None, Box::new(body));
        self.send(Operation {
            after,
            body,
            leases,
        })
    }
}

fn check_launch(launch: &Launch<'_>) -> Result<()> {
    if launch.dynamic_local_bytes == REFUSED_LOCAL_BYTES {
        return Err(Error::failed("this launch was marked to fail"));
    }
    Ok(())
}

impl DriverQueue for FaultQueue {
    const OFFLOADS_BURSTS: bool = true;

    fn readiness(&self, operation: &submission::Operation<'_, Self>) -> Result<Readiness> {
        let is_host_copy = matches!(
            operation,
            submission::Operation::Copy(copy) if copy.direction != GANTRY_COPY_ON_DEVICE
        );
        Ok(if is_host_copy && self.device.index == 1 {
            Readiness::Synchronous
        } else {
            Readiness::Ready
        })
    }

    fn check(&self, operation: &submission::Operation<'_, Self>) -> Result<()> {
        match operation {
            submission::Operation::Run(_, launch) => check_launch(launch),
            _ => Ok(()),
        }
    }
}

impl Queue for FaultQueue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_WAIT_FOR: bool = true;
    const CAN_TIME: bool = true;
    const CAN_MARK: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        self.device.enter("run")?;
        if ignores("run") {
            return self.add(Vec::new(), || {});
        }
        check_launch(launch)?;
        let mut leases = vec![Arc::clone(&kernel.lease)];
        for offset in launch.pointer_offsets {
            let bytes = launch.arguments[*offset as usize..].first_chunk().unwrap();
            let lease = self.device.memory.lease(u64::from_ne_bytes(*bytes));
            leases.push(lease.unwrap_or_else(|| violation("an argument is not device memory")));
        }
        // SAFETY: the host keeps what the launch uses, and the leases check that it does.
        unsafe {
            match kernel.function {
                Function::Compiled(description) => {
                    let groups = native::GroupLaunch::new(&description, launch)?;
                    self.add(leases, move || groups.run(0..groups.groups()).unwrap())
                }
                Function::Foreign { address, .. } => {
                    let words = native::words(launch);
                    self.add(leases, move || native::call_with_words(address, &words))
                }
            }
        }
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        self.device.enter("copy")?;
        if ignores("copy") {
            return self.add(Vec::new(), || {});
        }
        let sides = [
            (copy.source, copy.direction == GANTRY_COPY_TO_DEVICE),
            (copy.destination, copy.direction == GANTRY_COPY_TO_HOST),
        ];
        let mut leases = Vec::new();
        for (side, is_host) in sides {
            // A variable of an image is device memory without a lease.
            leases.extend(self.device.memory.lease(side.address).filter(|_| !is_host));
        }
        let copy = *copy;
        // SAFETY: the host keeps both sides, and the leases check that it does.
        self.add(leases, move || unsafe {
            native::copy_rows(&copy, 0..copy.total_bytes());
        })
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        self.device.enter("fill")?;
        if ignores("fill") {
            return self.add(Vec::new(), || {});
        }
        let (address, size, pattern) = (fill.address, fill.size, fill.pattern.to_vec());
        self.add(
            Vec::from_iter(self.device.memory.lease(address)),
            move || {
                // SAFETY: the host keeps the range, and the lease checks that it does.
                let target = unsafe { std::slice::from_raw_parts_mut(address as _, size as usize) };
                for piece in target.chunks_mut(pattern.len()) {
                    piece.copy_from_slice(&pattern);
                }
            },
        )
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        self.device.enter("queue_wait")?;
        if target > other.submitted.load(Ordering::SeqCst) {
            violation("queue_wait names an operation that has not been added");
        }
        self.send(Operation {
            after: Some((Arc::clone(&other.counter), target)),
            body: Box::new(|| {}),
            leases: Vec::new(),
        })
    }

    fn mark(&self) -> Result<()> {
        self.device.enter("mark")
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        self.device.enter("wait")?;
        if wait.target > self.submitted.load(Ordering::SeqCst) {
            violation("wait names an operation that has not been added");
        }
        // A stopped device reports no progress, even for work that it had done by then.
        if *self.device.health.is_stopped.read().unwrap() {
            std::thread::sleep(wait.timeout);
            return Ok(0);
        }
        Ok(self.counter.wait(wait.target, wait.timeout))
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        self.device.enter("timing")?;
        let mut times = lock(&self.counter.times);
        while times.pop_front_if(|record| record.0 < operation).is_some() {}
        match times.front() {
            Some(&(number, start, end)) if number == operation => Ok((start, end)),
            _ => violation("timing was asked out of order"),
        }
    }
}
