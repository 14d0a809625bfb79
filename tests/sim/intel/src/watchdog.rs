//! The driver's limits on how long work may take.
//!
//! The GPU's time is the processor time of the thread that simulates it. So it stands still while
//! nothing has released a batch, and while the machine runs other programs.

use std::sync::LazyLock;
use std::time::Duration;

/// From a batch's submission to its end. `GANTRY_SIM_REQUEST_MS` shortens it.
pub static REQUEST_LIMIT: LazyLock<Duration> = LazyLock::new(|| {
    let text = std::env::var("GANTRY_SIM_REQUEST_MS").unwrap_or_else(|_| "20000".into());
    let number = text.parse();
    Duration::from_millis(number.unwrap_or_else(|_| fatal!("'{text}' is not a number")))
});

/// How long the driver waits for the GPU to give way to another program.
pub fn preemption_limit(generation: u32) -> Duration {
    Duration::from_millis(if generation == 12 { 7500 } else { 640 })
}

/// The processor time of one thread.
#[derive(Clone, Copy)]
pub struct Clock(libc::clockid_t);

impl Clock {
    pub fn of_this_thread() -> Self {
        let mut id = 0;
        // SAFETY: the call only writes `id`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &raw mut id) };
        Self(id)
    }

    pub fn now(self) -> Duration {
        let mut time = libc::timespec::default();
        // SAFETY: the call only writes `time`.
        unsafe { libc::clock_gettime(self.0, &raw mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// How the driver ends a batch early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It has passed the request limit. No reset is counted.
    Cancelled,
    Reset,
}

/// The limits of one batch.
#[derive(Clone, Copy)]
pub struct Watchdog {
    pub clock: Clock,
    pub deadline: Duration,
    /// The longest that the GPU may run without a preemption, if another program wants it.
    pub preemption_limit: Option<Duration>,
}

impl Watchdog {
    /// `preemptible_at` is the last time at which the GPU could have given way.
    pub fn check(&self, preemptible_at: Duration) -> Result<(), Ending> {
        let now = self.clock.now();
        if self
            .preemption_limit
            .is_some_and(|limit| now > preemptible_at + limit)
        {
            Err(Ending::Reset)
        } else if now > self.deadline {
            Err(Ending::Cancelled)
        } else {
            Ok(())
        }
    }
}
