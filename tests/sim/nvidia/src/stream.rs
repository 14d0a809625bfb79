//! Streams, each with a thread, and events.

use std::ffi::{c_int, c_void};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::time::Instant;

use crate::counters;
use crate::gpu::Gpu;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};

/// With this many operations unfinished, adding another blocks.
const MAX_UNFINISHED: u64 = 1000;

/// A point in a stream, and when the stream passed it.
type Mark = Arc<OnceLock<Instant>>;

enum Operation {
    /// Runs unless the GPU has failed. Its error fails the GPU.
    Task(Box<dyn FnOnce() -> Result + Send>),
    /// Tells the host of progress, which the host may act on at once. So this is counted as
    /// finished before it runs.
    Signal(Box<dyn FnOnce() + Send>),
    Wait(Mark),
}

pub struct Stream {
    pub gpu: &'static Gpu,
    operations: Sender<Operation>,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    counts: Mutex<Counts>,
    advanced: Condvar,
}

#[derive(Default)]
struct Counts {
    added: u64,
    finished: u64,
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let (operations, receiver) = channel();
        let progress = Arc::<Progress>::default();
        let shared = Arc::clone(&progress);
        std::thread::Builder::new()
            .name("sim-stream".into())
            .spawn(move || serve(gpu, &receiver, &shared))
            .map_err(|_| Status::OUT_OF_MEMORY)?;
        Ok(Self {
            gpu,
            operations,
            progress,
        })
    }

    fn add(&self, operation: Operation) {
        let is_full = |counts: &mut Counts| counts.added - counts.finished >= MAX_UNFINISHED;
        let mut counts = self.progress.counts.lock().unwrap();
        counters::FULL_STREAMS.add(is_full(&mut counts).into());
        let mut counts = self.progress.advanced.wait_while(counts, is_full).unwrap();
        counts.added += 1;
        self.gpu.add_work();
        self.operations.send(operation).unwrap();
    }

    pub fn add_task(&self, task: impl FnOnce() -> Result + Send + 'static) {
        self.add(Operation::Task(Box::new(task)));
    }

    pub fn add_signal(&self, signal: impl FnOnce() + Send + 'static) {
        self.add(Operation::Signal(Box::new(signal)));
    }

    pub fn record(&self, event: &Event) {
        let mark = Mark::default();
        *event.latest.lock().unwrap() = Some(Arc::clone(&mark));
        self.add_signal(move || mark.set(Instant::now()).unwrap());
    }

    pub fn wait_for(&self, event: &Event) {
        counters::STREAM_WAITS.add(1);
        self.add(Operation::Wait(event.mark()));
    }

    pub fn query(&self) -> Result {
        let counts = self.progress.counts.lock().unwrap();
        readiness(self.gpu, counts.finished == counts.added)
    }

    pub fn synchronize(&self) -> Result {
        let counts = self.progress.counts.lock().unwrap();
        let target = counts.added;
        drop((self.progress.advanced).wait_while(counts, |counts| counts.finished < target));
        self.gpu.health()
    }
}

/// The stream's thread. It ends once the stream is destroyed and empty.
fn serve(gpu: &Gpu, operations: &Receiver<Operation>, progress: &Progress) {
    use_default_float_mode();
    for operation in operations {
        let mut signal = None;
        match operation {
            Operation::Task(task) => {
                std::thread::sleep(SETTINGS.delay);
                if let Err(status) = gpu.health().and_then(|()| task()) {
                    gpu.fail(status);
                }
            }
            Operation::Signal(action) => signal = Some(action),
            Operation::Wait(mark) => _ = mark.wait(),
        }
        let mut counts = progress.counts.lock().unwrap();
        counts.finished += 1;
        gpu.end_work();
        if let Some(signal) = signal {
            signal();
        }
        drop(counts);
        progress.advanced.notify_all();
    }
}

/// A thread inherits its creator's rounding mode, which a GPU would not.
fn use_default_float_mode() {
    const FE_DFL_ENV: *const c_void = usize::MAX as _;
    unsafe extern "C" {
        fn fesetenv(environment: *const c_void) -> c_int;
    }
    // SAFETY: this is the environment that Rust assumes.
    unsafe { fesetenv(FE_DFL_ENV) };
}

fn readiness(gpu: &Gpu, is_ready: bool) -> Result {
    gpu.health()?;
    if is_ready {
        Ok(())
    } else {
        Err(Status::NOT_READY)
    }
}

pub struct Event {
    pub gpu: &'static Gpu,
    is_timed: bool,
    latest: Mutex<Option<Mark>>,
}

impl Event {
    pub fn new(gpu: &'static Gpu, is_timed: bool) -> Self {
        let latest = Mutex::default();
        Self {
            gpu,
            is_timed,
            latest,
        }
    }

    fn mark(&self) -> Mark {
        let latest = self.latest.lock().unwrap().clone();
        latest.unwrap_or_else(|| stop!("the event was never recorded"))
    }

    pub fn query(&self) -> Result {
        readiness(self.gpu, self.mark().get().is_some())
    }

    pub fn synchronize(&self) -> Result {
        self.mark().wait();
        self.gpu.health()
    }

    pub fn time(&self) -> Result<Instant> {
        if !self.is_timed {
            stop!("the event was created without timing");
        }
        self.mark().get().copied().ok_or(Status::NOT_READY)
    }
}
