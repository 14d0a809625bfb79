//! A queue's unfinished operations, and the times of finished ones.

use std::collections::VecDeque;
use std::sync::Arc;

use gantry_sdk::{Error, Result, os};
use hsa_sys::*;

use crate::context::Context;
use crate::memory::ArgumentBlock;
use crate::ring::SharedRing;
use crate::signal::Signal;

/// How an operation runs, which says where its times are found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Engine {
    Dispatch,
    Barrier,
    DeviceCopy,
    /// Between the device and pinned memory.
    PinnedCopy,
    /// It ran inside its hook, between these times.
    Host(u64, u64),
}

/// An operation, with all that the GPU uses until it has completed.
pub(crate) struct Operation {
    pub(crate) engine: Engine,
    /// One for each packet or copy, in order.
    pub(crate) signals: Vec<Arc<Signal>>,
    pub(crate) dependencies: Vec<Arc<Signal>>,
    pub(crate) _arguments: Vec<ArgumentBlock>,
    /// Where its packets are. Holding it also marks the ring as busy.
    pub(crate) ring: Option<SharedRing>,
    /// It is, or comes after, a kernel that may run until the host or another kernel has acted.
    pub(crate) may_wait: bool,
}

impl Operation {
    pub(crate) fn new(engine: Engine, signals: Vec<Arc<Signal>>) -> Self {
        Self {
            engine,
            signals,
            dependencies: Vec::new(),
            _arguments: Vec::new(),
            ring: None,
            may_wait: false,
        }
    }
}

/// The end of an unfinished [`Operation`].
pub(crate) struct Completion {
    pub(crate) engine: Engine,
    pub(crate) signal: Arc<Signal>,
    pub(crate) ring: Option<SharedRing>,
    pub(crate) may_wait: bool,
}

pub(crate) struct Progress {
    context: &'static Context,
    completed: u64,
    pending: VecDeque<Operation>,
    /// On a timed queue: the number, start and end of each completed operation not yet asked for.
    times: Option<VecDeque<(u64, u64, u64)>>,
}

impl Progress {
    pub(crate) fn new(context: &'static Context, is_timed: bool) -> Self {
        Self {
            context,
            completed: 0,
            pending: VecDeque::new(),
            times: is_timed.then(VecDeque::new),
        }
    }

    pub(crate) fn push(&mut self, operation: Operation) {
        self.pending.push_back(operation);
        self.refresh();
    }

    /// Lets go of what has completed, and returns how many operations have.
    pub(crate) fn refresh(&mut self) -> u64 {
        let is_done =
            |operation: &mut Operation| operation.signals.iter().all(|signal| signal.is_done());
        while let Some(operation) = self.pending.pop_front_if(is_done) {
            self.completed += 1;
            if let Some(times) = &mut self.times {
                let now = os::now_ns();
                let (start, end) = measure(self.context, &operation).unwrap_or((now, now));
                times.push_back((self.completed, start, end));
            }
        }
        self.completed
    }

    pub(crate) fn added(&self) -> u64 {
        self.completed + self.pending.len() as u64
    }

    /// The last of the first `count` operations that is pending, if one is.
    pub(crate) fn completion_of(&self, count: u64) -> Option<Completion> {
        let wanted = count
            .saturating_sub(self.completed)
            .min(self.pending.len() as u64);
        let mut latest_first = self.pending.range(..wanted as usize).rev();
        latest_first.find_map(|operation| {
            Some(Completion {
                engine: operation.engine,
                signal: Arc::clone(operation.signals.last()?),
                ring: operation.ring.clone(),
                may_wait: operation.may_wait,
            })
        })
    }

    pub(crate) fn times(&mut self, operation: u64) -> Result<(u64, u64)> {
        self.refresh();
        let times = self
            .times
            .as_mut()
            .ok_or_else(|| Error::failed("the queue is not timed"))?;
        while times.pop_front_if(|entry| entry.0 < operation).is_some() {}
        let entry = times.front().filter(|entry| entry.0 == operation);
        let entry = entry.ok_or_else(|| Error::failed("the operation has not completed"))?;
        Ok((entry.1, entry.2))
    }
}

fn measure(context: &Context, operation: &Operation) -> Option<(u64, u64)> {
    let driver = context.driver;
    let ticks = |signal: &Signal| match operation.engine {
        Engine::Dispatch => {
            // SAFETY: the output is a valid place, and the signal has completed.
            let time = driver.get(|hsa, time| unsafe {
                hsa.hsa_amd_profiling_get_dispatch_time(context.gpu.agent, signal.handle, time)
            });
            time.ok()
                .map(|time: hsa_amd_profiling_dispatch_time_t| (time.start, time.end))
        }
        Engine::DeviceCopy | Engine::PinnedCopy => {
            // SAFETY: the output is a valid place, and the signal has completed.
            let time = driver.get(|hsa, time| unsafe {
                hsa.hsa_amd_profiling_get_async_copy_time(signal.handle, time)
            });
            time.ok()
                .map(|time: hsa_amd_profiling_async_copy_time_t| (time.start, time.end))
        }
        Engine::Barrier | Engine::Host(..) => None,
    };
    if let Engine::Host(start, end) = operation.engine {
        return Some((start, end));
    }
    let (start, end) = (
        ticks(operation.signals.first()?)?.0,
        ticks(operation.signals.last()?)?.1,
    );
    let (ticks_now, now) = (context.ticks_now().ok()?, os::now_ns());
    let on_host_clock = |ticks: u64| {
        let age = u128::from(ticks_now.saturating_sub(ticks)) * 1_000_000_000
            / u128::from(context.ticks_per_second);
        now.saturating_sub(age as u64)
    };
    Some((on_host_clock(start), on_host_clock(end)))
}
