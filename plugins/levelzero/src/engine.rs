//! One of the GPU's engines, which runs batches in order. A batch is a command list.
//!
//! Immediate command lists would be simpler, but older drivers wait inside each call to one. The
//! driver's own waits spin, and notice a hang only if one call lasts half a second. So the engine
//! polls, and looks for a hang itself.

use std::collections::VecDeque;
use std::ptr::null;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gantry_sdk::release::Activity;
use gantry_sdk::{Error, Result, lock};

use crate::api::*;
use crate::context::Context;
use crate::driver::{call, check, create, is_signalled, status};
use crate::teardown;

/// Linux's i915 cancels a batch 20 s after its submission, however long it has waited behind others.
const MAX_RUNNING: usize = 2;
/// A waiting thread spins for this long. Then it sleeps, for an eighth of its wait so far.
const SPIN: Duration = Duration::from_micros(200);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How often the driver is asked for the state of a GPU that makes no progress.
const STATUS_PERIOD: Duration = Duration::from_millis(250);

/// A command list, and what tells its outcome. These are reused, and never destroyed.
pub(crate) struct Batch {
    pub(crate) list: Handle,
    /// Host memory that belongs to the batch while it runs: its address and size.
    pub(crate) memory: Option<(u64, u64)>,
    /// Signalled once this batch or a later one has ended, even if a reset dropped this one.
    fence: Handle,
    /// Signalled by the batch's own last command.
    event: Handle,
    may_wait: bool,
}

struct State {
    running: VecDeque<Batch>,
    spare: Vec<Batch>,
    /// How many batches have succeeded. That is also the serial number of the last of them.
    succeeded: u64,
    /// When the oldest running batch became the oldest.
    progressed: Instant,
    /// How long after that the GPU's state is next asked for, and an empty batch next submitted.
    status_due: Duration,
    trial_due: Duration,
    failure: Option<Error>,
}

impl State {
    fn note_progress(&mut self) {
        self.progressed = Instant::now();
        (self.status_due, self.trial_due) = (STATUS_PERIOD, 2 * STATUS_PERIOD);
    }

    fn has_room(&self) -> bool {
        self.running.len() < MAX_RUNNING
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

pub(crate) struct Engine {
    context: Context,
    group: u32,
    queue: Handle,
    state: Mutex<State>,
}

impl Engine {
    pub(crate) fn new(context: Context, group: u32) -> Result<Arc<Self>> {
        let description = QueueDescription {
            group,
            mode: COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        let (make, device) = (&context.loader.queue_create, context.gpu.device);
        // SAFETY: the device has that group, and the pointers outlive the call.
        let queue =
            create(|out| unsafe { call!(make, context.handle, device, &description, out) })?;
        let state = Mutex::new(State {
            running: VecDeque::new(),
            spare: Vec::new(),
            succeeded: 0,
            progressed: Instant::now(),
            status_due: Duration::ZERO,
            trial_due: Duration::ZERO,
            failure: None,
        });
        let engine = Arc::new(Self {
            context,
            group,
            queue,
            state,
        });
        teardown::watch(&engine);
        Ok(engine)
    }

    /// Submits what `record` appends to an empty batch, and returns the batch's serial number.
    pub(crate) fn submit(
        &self,
        may_wait: bool,
        record: impl FnOnce(&mut Batch) -> Result<()>,
    ) -> Result<u64> {
        let spare = lock(&self.state).spare.pop();
        let mut batch = spare.map_or_else(|| self.new_batch(), Ok)?;
        batch.may_wait = may_wait;
        let recorded = record(&mut batch).and_then(|()| self.close(&batch));
        let mut state = lock(&self.state);
        if let Err(error) = recorded.and_then(|()| state.check()) {
            self.reset(&mut batch)?;
            state.spare.push(batch);
            return Err(error);
        }
        self.execute(&mut state, batch)
    }

    /// Whether a launch should be submitted now.
    pub(crate) fn has_room(&self) -> Result<bool> {
        let mut state = lock(&self.state);
        if !state.has_room() {
            self.update(&mut state)?;
        }
        Ok(state.has_room())
    }

    pub(crate) fn activity(&self) -> Activity {
        let mut state = lock(&self.state);
        if self.update(&mut state).is_err() || state.running.is_empty() {
            Activity::Idle
        } else if state.running.iter().any(|batch| batch.may_wait) {
            Activity::MayWait
        } else {
            Activity::Busy
        }
    }

    /// Whether every batch has succeeded. It waits for no lock, since its holder may be held back.
    pub(crate) fn is_drained(&self) -> bool {
        let state = self.state.try_lock();
        state.is_ok_and(|mut state| self.update(&mut state).is_ok() && state.running.is_empty())
    }

    /// Waits for the batch `serial`, and returns the serial number of the last that has succeeded.
    pub(crate) fn wait(&self, serial: u64, timeout: Duration) -> Result<u64> {
        let start = Instant::now();
        loop {
            let mut state = lock(&self.state);
            let outcome = self.update(&mut state);
            let (succeeded, waited) = (state.succeeded, start.elapsed());
            drop(state);
            outcome?;
            if succeeded >= serial || waited >= timeout {
                return Ok(succeeded);
            } else if waited < SPIN {
                std::thread::yield_now();
            } else {
                std::thread::sleep((waited / 8).min(LONGEST_SLEEP).min(timeout - waited));
            }
        }
    }

    fn new_batch(&self) -> Result<Batch> {
        let Context {
            loader,
            gpu,
            handle: context,
        } = self.context;
        let list = ListDescription {
            group: self.group,
            ..Default::default()
        };
        let pool = EventPoolDescription {
            flags: EVENT_POOL_FLAG_HOST_VISIBLE,
            count: 1,
            ..Default::default()
        };
        let event = EventDescription {
            signal_scope: EVENT_SCOPE_FLAG_HOST,
            wait_scope: EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        let fence = FenceDescription::default();
        // SAFETY: the handles are of the right kinds, and the pointers outlive the calls.
        unsafe {
            let pool = create(|out| {
                call!(
                    loader.event_pool_create,
                    context,
                    &pool,
                    1,
                    &gpu.device,
                    out
                )
            })?;
            Ok(Batch {
                list: create(|out| call!(loader.list_create, context, gpu.device, &list, out))?,
                fence: create(|out| call!(loader.fence_create, self.queue, &fence, out))?,
                event: create(|out| call!(loader.event_create, pool, &event, out))?,
                memory: None,
                may_wait: false,
            })
        }
    }

    /// The barrier holds later batches back, and makes this one's writes visible to the host.
    fn close(&self, batch: &Batch) -> Result<()> {
        let loader = self.context.loader;
        // SAFETY: the list is open, and this thread's alone.
        unsafe {
            call!(loader.append_barrier, batch.list, batch.event, 0, null())?;
            call!(loader.list_close, batch.list)
        }
    }

    fn reset(&self, batch: &mut Batch) -> Result<()> {
        let loader = self.context.loader;
        // SAFETY: the batch is not running, and is this thread's alone.
        unsafe {
            call!(loader.list_reset, batch.list)?;
            call!(loader.event_reset, batch.event)?;
            call!(loader.fence_reset, batch.fence)
        }
    }

    fn execute(&self, state: &mut State, batch: Batch) -> Result<u64> {
        let execute = &self.context.loader.queue_execute;
        // SAFETY: the list is closed, and the lock keeps other threads from the queue.
        if let Err(error) = unsafe { call!(execute, self.queue, 1, &batch.list, batch.fence) } {
            // The driver now believes in hardware state that this batch would have set.
            let cause = format!("a submission has failed: {error}");
            return Err(state.failure.insert(Error::hung(cause)).clone());
        }
        if state.running.is_empty() {
            state.note_progress();
        }
        state.running.push_back(batch);
        Ok(state.succeeded + state.running.len() as u64)
    }

    fn update(&self, state: &mut State) -> Result<()> {
        state.check()?;
        let outcome =
            teardown::skip_if_begun(|| self.retire(state).and_then(|()| self.look_for_hang(state)));
        outcome.map_err(|error| state.failure.insert(Error::hung(error)).clone())
    }

    fn retire(&self, state: &mut State) -> Result<()> {
        let loader = self.context.loader;
        while let Some(batch) = state.running.front_mut()
            && is_signalled(&loader.fence_query, batch.fence)?
        {
            if !is_signalled(&loader.event_query, batch.event)? {
                return Err(Error::hung(
                    "a batch has not run to its end: the GPU has hung, or was reset",
                ));
            }
            self.reset(batch)?;
            state.spare.extend(state.running.pop_front());
            state.succeeded += 1;
            state.note_progress();
        }
        Ok(())
    }

    /// Drivers before 2023 do not support `zeDeviceGetStatus`. An empty batch shows a hang there too:
    /// either it is refused, or it signals the fences before it. The pauses between those double.
    fn look_for_hang(&self, state: &mut State) -> Result<()> {
        if state.running.is_empty() {
            return Ok(());
        }
        let standstill = state.progressed.elapsed();
        if standstill >= state.status_due {
            state.status_due = standstill + STATUS_PERIOD;
            let ask = &self.context.loader.device_status;
            // SAFETY: the handle is a device's.
            match unsafe { status!(ask, self.context.gpu.device) }? {
                RESULT_ERROR_UNSUPPORTED_FEATURE => {}
                status => check(ask.name, status)?,
            }
        }
        if standstill >= state.trial_due {
            state.trial_due = 2 * standstill;
            let mut batch = state.spare.pop().map_or_else(|| self.new_batch(), Ok)?;
            batch.may_wait = false;
            self.close(&batch)?;
            let hung = |error| Error::hung(format!("the GPU has hung, or was reset: {error}"));
            self.execute(state, batch).map_err(hung)?;
        }
        Ok(())
    }
}
