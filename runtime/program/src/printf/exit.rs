//! Output that is still on its way when the program exits.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use gantry_core::log;
use gantry_os::fork::PerProcess;

/// How long exit waits for printing launches. One may be held back for ever.
const PATIENCE: Duration = Duration::from_millis(400);

static UNFINISHED: PerProcess<AtomicUsize> = PerProcess::new();

/// Counts a printing launch as unfinished, until it is dropped.
pub(super) struct Unfinished(());

impl Unfinished {
    pub(super) fn new() -> Self {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            // A driver's exit handlers were registered earlier, so this runs while it still works.
            // SAFETY: the library is never unloaded, so the handler stays valid.
            unsafe { libc::atexit(await_output) };
            // The application's remaining handlers may yet wait for the launches.
            gantry_core::on_shutdown(report_loss);
        });
        UNFINISHED.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(1, Ordering::Release);
    }
}

/// The queues' own threads collect the output.
extern "C" fn await_output() {
    let start = Instant::now();
    while UNFINISHED.load(Ordering::Acquire) > 0 && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn report_loss() {
    let count = UNFINISHED.load(Ordering::Relaxed);
    if count > 0 {
        log::always(format_args!(
            "any further printf output of {count} launch(es) was lost, because the program exited before they ended"
        ));
    }
}
