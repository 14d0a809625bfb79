//! The log of mappings, on standard error.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use gantry_core::log::{self, Level};

use super::{Construct, ConstructKind, DataKind, DataOperation, Submission};
use crate::devices;

/// The program has turned the log on or off itself.
static IS_DECIDED: AtomicBool = AtomicBool::new(false);

pub(super) fn note_decision() {
    IS_DECIDED.store(true, Ordering::Relaxed);
}

/// Whether the environment asks for the log.
pub(super) fn is_wanted() -> bool {
    let flags = std::env::var("LIBOMPTARGET_INFO").unwrap_or_default();
    let is_asked_for = !["", "0"].contains(&flags.trim()) || log::enabled(Level::Debug);
    is_asked_for && !IS_DECIDED.load(Ordering::Relaxed)
}

fn write(device: usize, line: impl Display) {
    if let Some(target) = devices::numbered().get(device) {
        log::always(format_args!("{}: {line}", target.device));
    }
}

pub(super) fn construct(construct: &Construct, place: &str) {
    let name = match construct.kind {
        ConstructKind::Region => "target",
        ConstructKind::Enter => "enter data",
        ConstructKind::Exit => "exit data",
        ConstructKind::Update => "update",
    };
    write(construct.device, format_args!("{name}{place}"));
}

pub(super) fn data_operation(operation: &DataOperation) {
    let (bytes, (_, from), (_, to)) = (operation.bytes, operation.from, operation.to);
    let what = match &operation.name {
        Some(name) => format!("{name} ({bytes} bytes)"),
        None if bytes == 0 => "memory".to_owned(),
        None => format!("{bytes} bytes"),
    };
    let line = match operation.kind {
        DataKind::Allocation => format!("allocate {what} at {to:#x}"),
        DataKind::ToDevice => format!("copy in {what}, {from:#x} to {to:#x}"),
        DataKind::FromDevice => format!("copy out {what}, {from:#x} to {to:#x}"),
        DataKind::Deletion => format!("free {what} at {from:#x}"),
    };
    write(operation.device(), format_args!("  {line}"));
}

pub(super) fn submission(submission: &Submission<'_>) {
    let grid = |(teams, threads)| format!(" in {teams} teams of {threads} threads");
    let (kernel, grid) = (submission.kernel, submission.grid.map(grid));
    let grid = grid.unwrap_or_default();
    write(submission.device, format_args!("  run {kernel}{grid}"));
}
