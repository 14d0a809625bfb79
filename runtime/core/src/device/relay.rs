//! A thread that passes a burst of launches on to the plugin.
//!
//! A GPU's driver takes several times as long over a launch as the host does, and here the two
//! overlap. The plugin's verdict then comes too late to fail one command, so only launches that
//! repeat a successful one are relayed; see `GANTRY_CAN_REPEAT_LAUNCHES`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gantry_abi::{GantryGrid, GantryLaunch, Growable};
use smallvec::SmallVec;

use crate::plugin::{Handle, required};
use crate::sync::{Condvar, Mutex};
use crate::{Device, exit_gate, now_ns, process};

/// Launches are a burst once this many have come, each within [`BURST_GAP_NS`] of the one before.
const BURST_LAUNCHES: u32 = 32;
const BURST_GAP_NS: u64 = 4_000;
const MAX_BACKLOG: u64 = 256;
/// How long the thread spins for the next launch, and how long it then sleeps before it ends.
const LINGER: Duration = Duration::from_micros(30);
const IDLE_LIFETIME: Duration = Duration::from_millis(200);
/// Others spin for this long while they wait for the thread, and then sleep in steps.
const SPIN: Duration = Duration::from_millis(1);
const SLEEP: Duration = Duration::from_micros(100);
const NONE: u64 = u64::MAX;

pub(super) struct Relay {
    shared: Arc<Shared>,
    streak: AtomicU32,
    last_launch_ns: AtomicU64,
}

struct Shared {
    device: Device,
    queue: Handle,
    state: Mutex<State>,
    called: Condvar,
    /// The plugin has every operation that was added before this one.
    first_held: AtomicU64,
}

#[derive(Default)]
struct State {
    phase: Phase,
    held: Vec<Held>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Absent,
    Asleep,
    /// Launches go straight to the plugin until the thread is awake.
    Called,
    Open,
}

struct Held {
    operation: u64,
    kernel: Handle,
    grid: GantryGrid,
    arguments: SmallVec<[u8; 64]>,
    pointer_offsets: SmallVec<[u32; 4]>,
    dynamic_local_bytes: u64,
}

impl Relay {
    /// There is none where its thread would take the application's only core.
    pub(super) fn new(device: Device, queue: Handle) -> Option<Self> {
        let shared = Shared {
            device,
            queue,
            state: Mutex::default(),
            called: Condvar::new(),
            first_held: AtomicU64::new(NONE),
        };
        (gantry_os::limits::threads() > 1).then(|| Self {
            shared: Arc::new(shared),
            streak: AtomicU32::new(0),
            last_launch_ns: AtomicU64::new(0),
        })
    }

    /// Takes a launch that repeats a successful one as the given operation, if it is in a burst.
    ///
    /// # Safety
    ///
    /// `launch` is fit for the `run` hook, and the stream is kept until it has completed.
    pub(super) unsafe fn take(&self, operation: u64, launch: &GantryLaunch) -> bool {
        let gap = now_ns().saturating_sub(self.last_launch_ns.load(Ordering::Relaxed));
        let streak = match gap < BURST_GAP_NS {
            true => self.streak.load(Ordering::Relaxed).saturating_add(1),
            false => 0,
        };
        self.streak.store(streak, Ordering::Relaxed);
        let is_busy = self.shared.first_held.load(Ordering::Relaxed) != NONE;
        if (streak < BURST_LAUNCHES && !is_busy) || exit_gate::is_closed() {
            return false;
        }
        while operation.saturating_sub(self.shared.first_held.load(Ordering::Relaxed)) > MAX_BACKLOG
            && !self.shared.device.is_lost()
        {
            std::thread::sleep(SLEEP);
        }
        let mut state = self.shared.state.lock();
        if state.phase != Phase::Open {
            self.call_thread(&mut state);
            return false;
        }
        // SAFETY: the caller's promise.
        state.held.push(unsafe { Held::copy(operation, launch) });
        self.shared
            .first_held
            .fetch_min(operation, Ordering::Relaxed);
        true
    }

    fn call_thread(&self, state: &mut State) {
        match std::mem::replace(&mut state.phase, Phase::Called) {
            Phase::Absent => {
                exit_gate::watch();
                let shared = Arc::clone(&self.shared);
                // Without a thread it stays called, and launches go straight to the plugin.
                let _ = process::spawn("gantry-relay", move || shared.serve());
            }
            Phase::Asleep => self.shared.called.notify_all(),
            Phase::Called | Phase::Open => {}
        }
    }

    /// Notes that a launch has just been added, in either way.
    pub(super) fn note_launch(&self) {
        self.last_launch_ns.store(now_ns(), Ordering::Relaxed);
    }

    pub(super) fn end_burst(&self) {
        self.streak.store(0, Ordering::Relaxed);
    }

    /// Waits up to `timeout` for the plugin to get `target` operations, and returns how many of
    /// those it has.
    pub(super) fn await_passing(&self, target: u64, timeout: Duration) -> u64 {
        let mut start = None;
        loop {
            let passed = self.shared.first_held.load(Ordering::Acquire) - 1;
            if passed >= target {
                return target;
            }
            match start.get_or_insert_with(Instant::now).elapsed() {
                waited if waited >= timeout || self.shared.device.is_lost() => return passed,
                waited if waited < SPIN => std::hint::spin_loop(),
                _ => std::thread::sleep(SLEEP),
            }
        }
    }
}

impl Shared {
    fn serve(&self) {
        while exit_gate::unless_closed(|| self.relay_burst()).is_some() {
            let mut state = self.state.lock();
            if state.phase == Phase::Asleep {
                state = self.called.wait_for(state, IDLE_LIFETIME);
            }
            if state.phase == Phase::Asleep {
                state.phase = Phase::Absent;
                return;
            }
        }
    }

    fn relay_burst(&self) {
        self.state.lock().phase = Phase::Open;
        let mut batch = Vec::new();
        loop {
            let idle_since = Instant::now();
            while self.first_held.load(Ordering::Relaxed) == NONE && idle_since.elapsed() < LINGER {
                std::hint::spin_loop();
            }
            let mut state = self.state.lock();
            if state.held.is_empty() {
                state.phase = Phase::Asleep;
                return;
            }
            std::mem::swap(&mut state.held, &mut batch);
            drop(state);
            for launch in batch.drain(..) {
                self.pass_on(&launch);
                self.first_held
                    .store(launch.operation + 1, Ordering::Release);
            }
            let state = self.state.lock();
            let next = state.held.first().map_or(NONE, |launch| launch.operation);
            self.first_held.store(next, Ordering::Release);
        }
    }

    fn pass_on(&self, launch: &Held) {
        let raw = GantryLaunch {
            kernel: launch.kernel.0,
            grid: &launch.grid,
            arguments: launch.arguments.as_ptr(),
            arguments_size: launch.arguments.len(),
            pointer_offsets: launch.pointer_offsets.as_ptr(),
            pointer_count: launch.pointer_offsets.len(),
            dynamic_local_bytes: launch.dynamic_local_bytes,
            ..GantryLaunch::empty()
        };
        // SAFETY: the promise made to `take`. Whoever else adds to the queue waits for this first.
        let run = |_| unsafe { required(self.device.hooks().run)(self.queue.0, &raw) };
        if let Err(error) = self.device.call("repeating a launch", run)
            && self.device.check().is_ok()
        {
            // The plugin's count of operations is no longer the host's.
            self.device.abandon(&error.to_string());
        }
    }
}

impl Held {
    /// # Safety
    ///
    /// The pointers of `launch` are valid.
    unsafe fn copy(operation: u64, launch: &GantryLaunch) -> Self {
        use std::slice::from_raw_parts;
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                operation,
                kernel: Handle(launch.kernel),
                grid: *launch.grid,
                arguments: SmallVec::from_slice(from_raw_parts(
                    launch.arguments,
                    launch.arguments_size,
                )),
                pointer_offsets: SmallVec::from_slice(from_raw_parts(
                    launch.pointer_offsets,
                    launch.pointer_count,
                )),
                dynamic_local_bytes: launch.dynamic_local_bytes,
            }
        }
    }
}
