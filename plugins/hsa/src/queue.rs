//! A queue. Kernels run in its ring and copies on the runtime's engines; signals keep them in order.

use std::sync::{Arc, Mutex, OnceLock};

use gantry_sdk::abi::*;
use gantry_sdk::staging::Direction;
use gantry_sdk::submission::{self, DriverQueue, Readiness};
use gantry_sdk::{Launch, Queue, Result, Wait, lock, os};

use crate::context::Context;
use crate::device::HsaDevice;
use crate::image::Kernel;
use crate::progress::{Engine, Operation, Progress};
use crate::ring::{Ring, SharedRing};
use crate::signal::Signal;
use crate::{launch, transfer};

pub(crate) struct HsaQueue {
    device: &'static HsaDevice,
    context: &'static Context,
    is_timed: bool,
    /// Taken for the first packet, since some queues only copy.
    ring: OnceLock<SharedRing>,
    progress: Mutex<Progress>,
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
            is_timed,
            ring: OnceLock::new(),
            progress: Mutex::new(Progress::new(context, is_timed)),
        })
    }

    fn ring(&self) -> Result<&SharedRing> {
        if let Some(ring) = self.ring.get() {
            return Ok(ring);
        }
        let ring = self.device.rings.take(self.context, self.is_timed)?;
        Ok(self.ring.get_or_init(|| ring))
    }

    /// What the next operation must wait for.
    fn last_signal(&self) -> Option<(Arc<Signal>, Engine)> {
        lock(&self.progress).signal_for(u64::MAX)
    }

    /// Adds an operation whose packets `publish` writes, after a barrier if a copy is pending.
    fn add_packets(
        &self,
        mut operation: Operation,
        publish: impl FnOnce(&mut Ring) -> Result<()>,
    ) -> Result<()> {
        self.context.check()?;
        let ring = &mut *lock(self.ring()?);
        let copy = self
            .last_signal()
            .filter(|(_, engine)| *engine == Engine::Copy);
        let published = copy.map_or(Ok(()), |(copy, _)| {
            operation.dependencies.push(Arc::clone(&copy));
            // SAFETY: the operation keeps the signal, and completes after the barrier.
            unsafe { ring.barrier(Some(&copy), None) }
        });
        let published = published.and_then(|()| publish(ring));
        // Only a loss stops the packets, and even then the GPU may hold what they refer to.
        lock(&self.progress).push(operation);
        published
    }

    fn new_signal(&self) -> Result<Arc<Signal>> {
        Signal::new(self.context).map(Arc::new)
    }

    unsafe fn copy_on_device(&self, copy: &GantryCopy) -> Result<()> {
        let (done, before) = (
            self.new_signal()?,
            self.last_signal().map(|(signal, _)| signal),
        );
        let (gpu, size) = (self.context.gpu, copy.row_bytes as usize);
        let (to, from) = ((copy.destination.address, gpu), (copy.source.address, gpu));
        // SAFETY: the host's promise, and the operation keeps both signals.
        unsafe { transfer::start(self.context, to, from, size, before.as_deref(), &done) }?;
        lock(&self.progress).push(Operation {
            engine: Engine::Copy,
            signals: vec![done],
            dependencies: Vec::from_iter(before),
            _arguments: Vec::new(),
        });
        Ok(())
    }
}

impl DriverQueue for HsaQueue {
    fn readiness(&self, operation: &submission::Operation<'_, Self>) -> Result<Readiness> {
        self.context.check()?;
        Ok(match operation {
            submission::Operation::Copy(copy) if copy.direction == GANTRY_COPY_ON_DEVICE => {
                Readiness::Ready
            }
            submission::Operation::Copy(_) => Readiness::Synchronous,
            _ if lock(self.ring()?).has_room() => Readiness::Ready,
            _ => Readiness::NotYet,
        })
    }

    fn check(&self, operation: &submission::Operation<'_, Self>) -> Result<()> {
        match operation {
            submission::Operation::Copy(_) => Ok(()),
            _ => self.ring().map(drop),
        }
    }
}

impl Queue for HsaQueue {
    type Kernel = Kernel;

    const CAN_WAIT_FOR: bool = true;
    const CAN_TIME: bool = true;

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        // All that can fail without a loss comes before the first packet.
        let (mut packets, arguments) = launch::prepare(self.context, kernel, launch)?;
        let mut signals = Vec::new();
        for packet in &mut packets {
            let signal = self.new_signal()?;
            packet.completion_signal = signal.handle;
            signals.push(signal);
        }
        let operation = Operation {
            engine: Engine::Dispatch,
            signals,
            dependencies: Vec::new(),
            _arguments: arguments,
        };
        self.add_packets(operation, |ring| {
            // SAFETY: the operation keeps the signals and the arguments, and the host all else.
            (packets.into_iter()).try_for_each(|packet| unsafe { ring.dispatch(packet) })
        })
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        self.context.check()?;
        let (from, to) = (copy.source.address, copy.destination.address);
        let (direction, host, device) = match copy.direction {
            GANTRY_COPY_TO_DEVICE => (Direction::ToDevice, from, to),
            GANTRY_COPY_TO_HOST => (Direction::ToHost, to, from),
            // SAFETY: the host's promise.
            _ => return unsafe { self.copy_on_device(copy) },
        };
        // The GPU cannot reach ordinary memory, so this thread moves it. The queue is idle by now.
        let start = os::now_ns();
        // SAFETY: the host's promise.
        unsafe {
            self.device
                .staging
                .copy(direction, host as *mut u8, device, copy.row_bytes as usize)
        }?;
        lock(&self.progress).push(Operation {
            engine: Engine::Host(start, os::now_ns()),
            signals: Vec::new(),
            dependencies: Vec::new(),
            _arguments: Vec::new(),
        });
        Ok(())
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        let theirs = lock(&other.progress)
            .signal_for(target)
            .map(|(signal, _)| signal);
        let done = self.new_signal()?;
        let operation = Operation {
            engine: Engine::Barrier,
            signals: vec![Arc::clone(&done)],
            dependencies: Vec::from_iter(theirs.clone()),
            _arguments: Vec::new(),
        };
        // SAFETY: the operation keeps both signals.
        self.add_packets(operation, |ring| unsafe {
            ring.barrier(theirs.as_deref(), Some(&done))
        })
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        let pending = lock(&self.progress).signal_for(wait.target);
        match pending {
            Some((signal, _)) => drop(signal.wait_for(wait.timeout)?),
            None => self.context.check()?,
        }
        Ok(lock(&self.progress).refresh())
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        lock(&self.progress).times(operation)
    }
}
