//! A queue. Kernels run in rings and copies on the runtime's engines; signals keep them in order.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gantry_sdk::abi::*;
use gantry_sdk::staging::Direction;
use gantry_sdk::submission::{self, DriverQueue, Readiness};
use gantry_sdk::{Launch, Queue, Result, Wait, lock, os};

use crate::context::Context;
use crate::device::HsaDevice;
use crate::image::Kernel;
use crate::memory::{pinning, scratch};
use crate::progress::{Completion, Engine, Operation, Progress};
use crate::ring::{Ring, SharedRing};
use crate::signal::Signal;
use crate::{launch, transfer};

/// A wait spins for this long before it asks for an interrupt.
const SPIN: Duration = Duration::from_micros(100);

pub(crate) struct HsaQueue {
    device: &'static HsaDevice,
    context: &'static Context,
    progress: Mutex<Progress>,
}

/// Where the next operation's packets go.
struct Place {
    ring: SharedRing,
    may_wait: bool,
    /// The queue's last operation, if that runs elsewhere.
    after: Option<Arc<Signal>>,
}

impl HsaQueue {
    pub(crate) fn new(device: &'static HsaDevice, is_timed: bool) -> Result<Self> {
        let context = device.context;
        if is_timed {
            let driver = context.driver;
            // SAFETY: it takes a plain flag.
            driver.call(|hsa| unsafe { hsa.hsa_amd_profiling_async_copy_enable(true) })?;
        }
        Ok(Self {
            device,
            context,
            progress: Mutex::new(Progress::new(context, is_timed)),
        })
    }

    /// What the next operation must wait for.
    fn last(&self) -> Option<Completion> {
        self.completion_of(u64::MAX)
    }

    fn completion_of(&self, count: u64) -> Option<Completion> {
        let mut progress = lock(&self.progress);
        progress.refresh();
        progress.completion_of(count)
    }

    /// A queue stays in its ring while it has unfinished work there, unless it begins to wait.
    fn place(&self, may_wait: bool) -> Result<Place> {
        let last = self.last();
        let was_waiting = last.as_ref().is_some_and(|last| last.may_wait);
        let current = last.as_ref().and_then(|last| last.ring.clone());
        let may_wait = may_wait || was_waiting;
        Ok(match current.filter(|_| may_wait == was_waiting) {
            Some(ring) => Place {
                ring,
                may_wait,
                after: None,
            },
            None => Place {
                ring: self.device.rings.take(self.context, may_wait)?,
                may_wait,
                after: last.map(|last| last.signal),
            },
        })
    }

    /// Adds an operation whose packets `publish` writes.
    fn add_packets(
        &self,
        place: Place,
        mut operation: Operation,
        publish: impl FnOnce(&mut Ring) -> Result<()>,
    ) -> Result<()> {
        self.context.check()?;
        let ring = &mut *lock(&place.ring);
        let published = place.after.map_or(Ok(()), |earlier| {
            operation.dependencies.push(Arc::clone(&earlier));
            // SAFETY: the operation keeps the signal, and completes after the barrier.
            unsafe { ring.barrier(Some(&earlier), None) }
        });
        let published = published.and_then(|()| publish(ring));
        (operation.ring, operation.may_wait) = (Some(Arc::clone(&place.ring)), place.may_wait);
        // Only a loss stops the packets, and even then the GPU may hold what they refer to.
        lock(&self.progress).push(operation);
        published
    }

    /// Whether the GPU reaches both sides, and is the best one to copy.
    fn is_for_gpu(&self, copy: &GantryCopy) -> bool {
        copy.direction == GANTRY_COPY_ON_DEVICE
            || (copy.flags & GANTRY_COPY_PINNED != 0 && !self.context.gpu.pools.is_device_on_host)
    }

    /// All queues share the copy engines, and a copy that waits there holds up those behind it.
    fn readiness_of(&self, copy: &GantryCopy) -> Readiness {
        let holds_up_others = |last: Completion| match engine_for(copy) {
            // Hooks wait for this engine, when they stage a small copy.
            Engine::PinnedCopy => last.engine != Engine::PinnedCopy,
            _ => last.may_wait,
        };
        if self.last().is_some_and(holds_up_others) {
            Readiness::After(lock(&self.progress).added())
        } else {
            Readiness::Ready
        }
    }

    unsafe fn copy_on_gpu(&self, copy: &GantryCopy) -> Result<()> {
        let gpu = self.context.gpu;
        if copy.direction == GANTRY_COPY_ON_DEVICE {
            (self.device.peers).reach(self.context.driver, copy.source.address)?;
        }
        let side = |side: GantryCopySide, is_on_host| {
            if is_on_host {
                (pinning::gpu_address(side.address), gpu.pools.cpu)
            } else {
                (side.address, gpu.agent)
            }
        };
        let to = side(copy.destination, copy.direction == GANTRY_COPY_TO_HOST);
        let from = side(copy.source, copy.direction == GANTRY_COPY_TO_DEVICE);
        let done = Arc::new(Signal::interrupting(self.context)?);
        let (before, size) = (self.last().map(|last| last.signal), copy.row_bytes as usize);
        // SAFETY: the host's promise, and the operation keeps both signals.
        unsafe { transfer::start(self.context, to, from, size, before.as_deref(), &done) }?;
        lock(&self.progress).push(Operation {
            dependencies: Vec::from_iter(before),
            ..Operation::new(engine_for(copy), vec![done])
        });
        Ok(())
    }
}

fn engine_for(copy: &GantryCopy) -> Engine {
    if copy.direction == GANTRY_COPY_ON_DEVICE {
        Engine::DeviceCopy
    } else {
        Engine::PinnedCopy
    }
}

impl DriverQueue for HsaQueue {
    fn readiness(&self, operation: &submission::Operation<'_, Self>) -> Result<Readiness> {
        self.context.check()?;
        let may_wait = match operation {
            submission::Operation::Copy(copy) if !self.is_for_gpu(copy) => {
                return Ok(Readiness::Synchronous);
            }
            submission::Operation::Copy(copy) => return Ok(self.readiness_of(copy)),
            submission::Operation::Run(_, launch) => launch.may_wait,
            _ => false,
        };
        let has_room = lock(&self.place(may_wait)?.ring).has_room();
        Ok(if has_room {
            Readiness::Ready
        } else {
            Readiness::NotYet
        })
    }

    fn check(&self, operation: &submission::Operation<'_, Self>) -> Result<()> {
        match operation {
            submission::Operation::Copy(_) => Ok(()),
            submission::Operation::Run(kernel, launch) => {
                let kept = lock(&self.place(launch.may_wait)?.ring).scratch;
                let entry = kernel.entry_for(self.context, launch);
                scratch::check(self.context, entry, launch, kept).map(drop)
            }
            _ => self.place(false).map(drop),
        }
    }
}

impl Queue for HsaQueue {
    type Kernel = Kernel;

    const CAN_WAIT_FOR: bool = true;
    const CAN_TIME: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // All that can fail without a loss comes before the first packet.
        let (entry, place) = (
            kernel.entry_for(self.context, launch),
            self.place(launch.may_wait)?,
        );
        let kept = lock(&place.ring).scratch;
        let kept = scratch::check(self.context, entry, launch, kept)?;
        let (mut packets, arguments) = launch::prepare(self.context, entry, launch)?;
        let mut signals = Vec::new();
        for packet in &mut packets {
            let signal = Arc::new(Signal::new(self.context)?);
            packet.completion_signal = signal.handle;
            signals.push(signal);
        }
        let operation = Operation {
            _arguments: arguments,
            ..Operation::new(Engine::Dispatch, signals)
        };
        self.add_packets(place, operation, |ring| {
            ring.scratch = kept;
            // SAFETY: the operation keeps the signals and the arguments, and the host all else.
            (packets.into_iter()).try_for_each(|packet| unsafe { ring.dispatch(packet) })
        })
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        self.context.check()?;
        if self.is_for_gpu(copy) {
            // SAFETY: the host's promise.
            return unsafe { self.copy_on_gpu(copy) };
        }
        // This thread moves the bytes. The queue is idle by now.
        let (from, to) = (copy.source.address, copy.destination.address);
        let (staging, size) = (&self.device.staging, copy.row_bytes as usize);
        let is_upload = copy.direction == GANTRY_COPY_TO_DEVICE;
        let on_device = if is_upload { to } else { from };
        let start = os::now_ns();
        // SAFETY: the host's promise.
        unsafe {
            if self.context.memory.is_open_to_host(on_device) {
                (to as *mut u8).copy_from_nonoverlapping(from as *const u8, size);
            } else if is_upload {
                staging.copy(Direction::ToDevice, from as *mut u8, to, size)?;
            } else {
                staging.copy(Direction::ToHost, to as *mut u8, from, size)?;
            }
        }
        let engine = Engine::Host(start, os::now_ns());
        lock(&self.progress).push(Operation::new(engine, Vec::new()));
        Ok(())
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let theirs = other.completion_of(target);
        let place = self.place(theirs.as_ref().is_some_and(|theirs| theirs.may_wait))?;
        let theirs = theirs.map(|theirs| theirs.signal);
        let done = Arc::new(Signal::new(self.context)?);
        let operation = Operation {
            dependencies: Vec::from_iter(theirs.clone()),
            ..Operation::new(Engine::Barrier, vec![Arc::clone(&done)])
        };
        // SAFETY: the operation keeps both signals.
        self.add_packets(place, operation, |ring| unsafe {
            ring.barrier(theirs.as_deref(), Some(&done))
        })
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        if let Some(Completion { signal, ring, .. }) = self.completion_of(wait.target)
            && !signal.spin_for(wait.timeout.min(SPIN))
            && wait.timeout > SPIN
        {
            // A thread that holds the ring is adding packets, so this signal is not its last.
            let interrupt = ring.and_then(|ring| ring.try_lock().ok()?.interrupt_after(&signal));
            interrupt.unwrap_or(signal).wait_for(wait.timeout - SPIN)?;
        }
        let completed = lock(&self.progress).refresh();
        self.context.check().map(|()| completed)
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        lock(&self.progress).times(operation)
    }
}
