//! The faults that `GANTRY_FAULT` asks for.
//!
//! `HOOK` is a field of `GantryPlugin`. `CALL` is `N` for its nth call, or `%N` for every nth.
//! `FAULT` is one of:
//!
//! | Fault | The hook |
//! |---|---|
//! | `fail` | fails recoverably |
//! | `lose` | loses the device |
//! | `panic` | panics |
//! | `block` | never returns |
//! | `exit` | calls `exit(42)` |
//! | `late` | succeeds, but the device stops, and another thread reports that a moment later |
//! | `ignore` | is `run`, `copy` or `fill`, and reports success for work that it never does |

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, RwLock};
use std::time::Duration;

use gantry_sdk::host::LossReporter;
use gantry_sdk::{Error, Result, os};

const CAUSE: &str = "an injected fault";
const EXIT_STATUS: i32 = 42;

unsafe extern "C" {
    // Not `std::process::exit`, which guards against a second call as a C plugin would not.
    safe fn exit(status: i32) -> !;
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Fail,
    Lose,
    Panic,
    Block,
    Exit,
    Late,
    Ignore,
}

struct Rule {
    hook: String,
    nth: u64,
    repeats: bool,
    fault: Fault,
    calls: AtomicU64,
}

static RULES: OnceLock<Vec<Rule>> = OnceLock::new();

/// Whether a device still works.
pub(crate) struct Health {
    /// Read while an operation runs, so that stopping the device waits for it.
    pub(crate) is_stopped: RwLock<bool>,
    pub(crate) loss: LossReporter,
}

impl Health {
    fn stop(&self) {
        *self.is_stopped.write().unwrap() = true;
    }
}

pub(crate) fn configure() -> Result<()> {
    let list = std::env::var("GANTRY_FAULT").unwrap_or_default();
    let items = list.split(',').filter(|item| !item.is_empty());
    let invalid = |item| Error::failed(format!("GANTRY_FAULT: {item} is not HOOK:CALL:FAULT"));
    let rules = items.map(|item| parse(item).ok_or_else(|| invalid(item)));
    let _ = RULES.set(rules.collect::<Result<_>>()?);
    Ok(())
}

fn parse(item: &str) -> Option<Rule> {
    let [hook, call, fault] = *item.split(':').collect::<Vec<_>>() else {
        return None;
    };
    Some(Rule {
        hook: hook.to_owned(),
        nth: call.trim_start_matches('%').parse().ok()?,
        repeats: call.starts_with('%'),
        fault: match fault {
            "fail" => Fault::Fail,
            "lose" => Fault::Lose,
            "panic" => Fault::Panic,
            "block" => Fault::Block,
            "exit" => Fault::Exit,
            "late" => Fault::Late,
            "ignore" => Fault::Ignore,
            _ => return None,
        },
        calls: AtomicU64::new(0),
    })
}

impl Rule {
    /// Counts a call, and says whether this is one to strike.
    fn strikes(&self) -> bool {
        let call = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        call == self.nth || (self.repeats && call.is_multiple_of(self.nth))
    }
}

/// Whether this call of a hook that adds an operation should add an empty one.
pub(crate) fn ignores(hook: &str) -> bool {
    let mut rules = RULES.get().into_iter().flatten();
    rules.any(|rule| rule.hook == hook && rule.fault == Fault::Ignore && rule.strikes())
}

/// Called at the start of every hook of the plugin or of its first device.
pub(crate) fn inject(hook: &str, health: Option<&Arc<Health>>) -> Result<()> {
    let rules = RULES.get().into_iter().flatten();
    let mut rules = rules.filter(|rule| rule.fault != Fault::Ignore);
    let Some(rule) = rules.find(|rule| rule.hook == hook && rule.strikes()) else {
        return Ok(());
    };
    trace(format_args!("injected {hook}"));
    if let (Fault::Lose | Fault::Late, Some(health)) = (rule.fault, health) {
        health.stop();
    }
    match (rule.fault, health) {
        (Fault::Fail, _) if hook == "allocate" => Err(Error::out_of_memory(CAUSE)),
        (Fault::Fail, _) => Err(Error::failed(CAUSE)),
        (Fault::Lose, _) | (Fault::Late, None) => Err(Error::lost(CAUSE)),
        (Fault::Ignore, _) => Ok(()),
        (Fault::Panic, _) => panic!("{CAUSE}"),
        (Fault::Block, _) => loop {
            std::thread::sleep(Duration::MAX);
        },
        (Fault::Exit, _) => exit(EXIT_STATUS),
        (Fault::Late, Some(health)) => {
            let loss = health.loss;
            let report = move || {
                std::thread::sleep(Duration::from_millis(20));
                loss.report(CAUSE);
            };
            os::spawn("fault-late", report)
                .map(drop)
                .map_err(Error::failed)
        }
    }
}

pub(crate) fn trace(line: impl Display) {
    if let Some(path) = std::env::var_os("GANTRY_FAULT_TRACE") {
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(path);
        let line = format!("{line}\n");
        file.unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// The host has broken the ABI. No test may pass after that, whether or not it reads the trace.
pub(crate) fn violation(what: impl Display) -> ! {
    trace(format_args!("VIOLATION {what}"));
    eprintln!("fault plugin: VIOLATION {what}");
    std::process::abort()
}
