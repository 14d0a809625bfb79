//! Reports what a launch has found before it ends. A bug may be why it never does.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gantry_os::fork::{HoldOff, PerProcess};
use gantry_os::sync::Mutex;

use super::Inspection;

const INTERVAL: Duration = Duration::from_millis(100);

/// Those that may be unfinished. A thread looks at them for as long as there are any.
static LAUNCHES: PerProcess<Mutex<Vec<Weak<Inspection>>>> = PerProcess::new();

fn launches() -> &'static Mutex<Vec<Weak<Inspection>>> {
    LAUNCHES.get_or_init(Mutex::default)
}

pub(super) fn watch(inspection: &Arc<Inspection>) {
    let mut launches = launches().lock();
    if !launches.is_empty() || gantry_os::spawn("gantry-sanitize", look).is_ok() {
        launches.push(Arc::downgrade(inspection));
    }
}

fn look() {
    loop {
        std::thread::sleep(INTERVAL);
        let mut launches = launches().lock();
        launches.retain(|it| it.strong_count() > 0);
        if launches.is_empty() {
            return;
        }
        let running = Vec::from_iter(launches.iter().filter_map(Weak::upgrade));
        drop(launches);
        let _no_fork = HoldOff::begin();
        running.iter().for_each(|it| it.report_so_far());
    }
}
