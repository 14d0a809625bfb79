//! Records the bugs that Gantry finds in a program, for `gantry sanitize`.
//!
//! Every process of the command appends records to the file that `GANTRY_SANITIZE` names. A new
//! finding is written at once, so a crash does not lose it. When the variable is unset, asking
//! [`is_on`] costs one load.

mod caller;
mod finding;

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

pub use caller::{Caller, place_before};
pub use finding::{Finding, Identity, Kind, Place, Side};
use gantry_os::fork::PerProcess;
use gantry_os::sync::Mutex;
use serde::{Deserialize, Serialize};

/// The variable that names the file to append to.
pub const VARIABLE: &str = "GANTRY_SANITIZE";
/// If it is set too, the cpu device checks only what every device does.
pub const QUICK_VARIABLE: &str = "GANTRY_SANITIZE_QUICK";

/// Further occurrences are written this often, so that the file stays small.
const COUNTING_INTERVAL: Duration = Duration::from_secs(1);

/// One entry of the file. It ends with its only zero byte.
#[derive(Serialize, Deserialize)]
pub enum Record {
    /// Its count adds to those of earlier records with the same [`Identity`].
    Found(Box<Finding>),
    /// What a process that is ending has not released. It replaces that process's earlier list.
    Leaks { process: u32, leaks: Vec<Finding> },
}

impl Record {
    /// Only a full disk leaves a record that cannot be read.
    pub fn decode(bytes: &mut [u8]) -> Option<Self> {
        postcard::from_bytes_cobs(bytes).ok()
    }
}

/// Whether this process runs under `gantry sanitize`.
#[inline]
pub fn is_on() -> bool {
    const UNREAD: u8 = 2;
    // Not a `OnceLock`: a forked child must not wait for a thread that it lacks.
    static STATE: AtomicU8 = AtomicU8::new(UNREAD);
    match STATE.load(Ordering::Relaxed) {
        UNREAD => {
            let is_on = std::env::var_os(VARIABLE).is_some();
            STATE.store(is_on.into(), Ordering::Relaxed);
            is_on
        }
        state => state != 0,
    }
}

/// Whether races and uninitialised reads are wanted too.
pub fn is_thorough() -> bool {
    is_on() && std::env::var_os(QUICK_VARIABLE).is_none()
}

#[derive(Default)]
struct Tally {
    /// Each has the count that is still to be written.
    findings: HashMap<Identity, Finding>,
    written_at: Option<Instant>,
}

static TALLY: PerProcess<Mutex<Tally>> = PerProcess::new();

/// Records a finding, or adds to its count.
pub fn report(finding: Finding) {
    let mut tally = TALLY.get_or_init(Mutex::default).lock();
    let count = finding.count;
    let mut is_new = false;
    let known = tally.findings.entry(finding.identity()).or_insert_with(|| {
        is_new = true;
        Finding {
            count: 0,
            ..finding
        }
    });
    known.count += count;
    if is_new
        || tally
            .written_at
            .is_none_or(|time| time.elapsed() > COUNTING_INTERVAL)
    {
        tally.write();
    }
}

impl Tally {
    fn write(&mut self) {
        for finding in self.findings.values_mut().filter(|it| it.count > 0) {
            append(&Record::Found(Box::new(finding.clone())));
            finding.count = 0;
        }
        self.written_at = Some(Instant::now());
    }
}

/// Records what this process has not released.
pub fn report_leaks(leaks: Vec<Finding>) {
    let process = std::process::id();
    append(&Record::Leaks { process, leaks });
}

/// One `write`, so that the records of several processes do not mix.
fn append(record: &Record) {
    let open = |path| File::options().append(true).open(path).ok();
    let file = std::env::var_os(VARIABLE).and_then(open);
    if let (Some(mut file), Ok(bytes)) = (file, postcard::to_allocvec_cobs(record)) {
        let _ = file.write_all(&bytes);
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static WRITE_AT_EXIT: extern "C" fn() = {
    extern "C" fn write_counts() {
        if is_on() {
            TALLY.get_or_init(Mutex::default).lock().write();
        }
    }
    write_counts
};
