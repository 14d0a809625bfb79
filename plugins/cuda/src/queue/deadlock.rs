//! Ends the wait of a launch that needs an idle GPU, beside a kernel that may be waiting for it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use gantry_sdk::release::Activity;
use gantry_sdk::{Error, Result, lock};

use super::progress::{Streams, Tracked};

/// Nothing tells a kernel that waits from one that works, so this is longer than kernels run.
const PATIENCE: Duration = Duration::from_secs(60);

/// The last standstill that a queue's next launch has met, and when it began.
#[derive(Default)]
pub(super) struct HeldLaunch(Mutex<Option<(Standstill, Instant)>>);

#[derive(PartialEq)]
struct Standstill {
    /// The number of operations before the launch.
    position: u64,
    /// The number that all streams together have completed.
    completed: u64,
}

impl HeldLaunch {
    /// Fails once nothing else has held the launch up, and nothing has moved, for [`PATIENCE`].
    pub(super) fn check(&self, own: &Tracked, streams: &Streams) -> Result<()> {
        let mut last = lock(&self.0);
        // A kernel cannot be waiting for one that is behind it in the same queue.
        if own.activity() != Activity::Idle || streams.activity() != Activity::MayWait {
            *last = None;
            return Ok(());
        }
        let position = lock(&own.progress).submitted;
        let now = Standstill {
            position,
            completed: streams.completed()?,
        };
        last.take_if(|(before, _)| *before != now);
        let (_, since) = last.get_or_insert_with(|| (now, Instant::now()));
        if since.elapsed() < PATIENCE {
            return Ok(());
        }
        Err(Error::hung(format!(
            "NVIDIA's driver loads a kernel or grows its stack only on an idle GPU, and for {} s \
             this one has run a kernel that may be waiting for that launch; launch the new kernel \
             once before the waiting one starts",
            PATIENCE.as_secs()
        )))
    }
}
