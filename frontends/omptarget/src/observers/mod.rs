//! Tells those who watch what the devices do: an OMPT tool, its device traces, and the log of mappings.
//!
//! With nobody watching, each event costs one load.

mod callbacks;
mod log;
mod tracing;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

use gantry_core::{Allocation, Result};

use crate::abi::Ident;
use crate::devices;
pub(crate) use callbacks::{device_started, devices_stopped, image_loaded, image_unloaded};

const TOOL: u8 = 1;
const LOG: u8 = 2;
static OBSERVERS: AtomicU8 = AtomicU8::new(0);

fn has(observers: u8) -> bool {
    OBSERVERS.load(Ordering::Acquire) & observers != 0
}

pub(crate) fn is_logging() -> bool {
    has(LOG)
}

pub(crate) fn set_logging(is_on: bool) {
    log::note_decision();
    if is_on {
        OBSERVERS.fetch_or(LOG, Ordering::Release);
    } else {
        OBSERVERS.fetch_and(!LOG, Ordering::Release);
    }
}

/// Finds out who watches. Call it before a device is first used.
pub(crate) fn connect() {
    static HAS_ASKED: AtomicBool = AtomicBool::new(false);
    // No lock: the tool's own start-up may come back here, and asking twice does no harm.
    if !HAS_ASKED.load(Ordering::Acquire) {
        let tool = if callbacks::connect() { TOOL } else { 0 };
        let log = if log::is_wanted() { LOG } else { 0 };
        OBSERVERS.fetch_or(tool | log, Ordering::Release);
        HAS_ASKED.store(true, Ordering::Release);
    }
}

fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// `ompt_scope_endpoint_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Endpoint {
    Begin = 1,
    End = 2,
}

/// What the events within one construct share.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// Zero outside a construct.
    id: u64,
    /// Where the program called from.
    code: usize,
}

thread_local! {
    static SCOPE: Cell<Scope> = Cell::default();
}

/// The values are those of `ompt_target_t`.
#[derive(Clone, Copy)]
pub(crate) enum ConstructKind {
    Region = 1,
    Enter = 2,
    Exit = 3,
    Update = 4,
}

pub(crate) struct Construct {
    pub(crate) kind: ConstructKind,
    pub(crate) is_nowait: bool,
    pub(crate) device: usize,
    pub(crate) location: *const Ident,
}

impl Construct {
    /// `ompt_target_t`.
    fn code(&self) -> u32 {
        const TO_NOWAIT: u32 = 8;
        self.kind as u32 + if self.is_nowait { TO_NOWAIT } else { 0 }
    }

    /// # Safety
    ///
    /// `location` is null or what clang passed.
    pub(crate) unsafe fn observe<T>(&self, body: impl FnOnce() -> T) -> T {
        if has(LOG) {
            // SAFETY: the caller's promise.
            log::construct(self, &unsafe { Ident::place(self.location) });
        }
        if !has(TOOL) {
            return body();
        }
        let scope = Scope {
            id: new_id(),
            code: callbacks::program_address(),
        };
        let outer = SCOPE.replace(scope);
        let report = |endpoint| {
            callbacks::construct(self, endpoint, scope);
            tracing::construct(self, endpoint, scope);
        };
        report(Endpoint::Begin);
        let outcome = body();
        report(Endpoint::End);
        SCOPE.set(outer);
        outcome
    }
}

/// `ompt_target_data_op_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum DataKind {
    Allocation = 1,
    ToDevice = 2,
    FromDevice = 3,
    Deletion = 4,
}

/// A device's number, or `None` for the host, and an address there.
pub(crate) type Place = (Option<usize>, u64);

pub(crate) struct DataOperation {
    kind: DataKind,
    from: Place,
    to: Place,
    bytes: u64,
    name: Option<String>,
}

impl DataOperation {
    fn new(kind: DataKind, from: Place, to: Place, bytes: u64) -> Self {
        Self {
            kind,
            from,
            to,
            bytes,
            name: None,
        }
    }

    /// `host` is what the memory stands for, or zero.
    pub(crate) fn allocation(device: usize, host: u64, bytes: u64) -> Self {
        Self::new(DataKind::Allocation, (None, host), (Some(device), 0), bytes)
    }

    pub(crate) fn deletion(device: usize, host: u64, address: u64, bytes: u64) -> Self {
        Self::new(
            DataKind::Deletion,
            (Some(device), address),
            (None, host),
            bytes,
        )
    }

    pub(crate) fn copy(from: Place, to: Place, bytes: u64) -> Self {
        let kind = if to.0.is_some() {
            DataKind::ToDevice
        } else {
            DataKind::FromDevice
        };
        Self::new(kind, from, to, bytes)
    }

    /// Adds what the source calls the data.
    pub(crate) fn named(mut self, name: impl FnOnce() -> Option<String>) -> Self {
        if has(LOG) {
            self.name = name();
        }
        self
    }

    pub(crate) fn observe<T>(self, body: impl FnOnce() -> T) -> T {
        self.around(|_| body())
    }

    /// The new memory's address is known only at the end.
    pub(crate) fn observe_allocation(
        self,
        allocate: impl FnOnce() -> Result<Allocation>,
    ) -> Result<Allocation> {
        self.around(|address| allocate().inspect(|memory| *address = memory.address()))
    }

    fn around<T>(mut self, body: impl FnOnce(&mut u64) -> T) -> T {
        if !has(TOOL | LOG) {
            return body(&mut self.to.1);
        }
        let (mut id, mut scope) = (new_id(), SCOPE.get());
        if scope.id == 0 && has(TOOL) {
            scope.code = callbacks::program_address();
        }
        callbacks::data_operation(&self, Endpoint::Begin, scope, &mut id);
        let start = tracing::now();
        let outcome = body(&mut self.to.1);
        tracing::data_operation(&self, scope, id, start);
        callbacks::data_operation(&self, Endpoint::End, scope, &mut id);
        if has(LOG) {
            log::data_operation(&self);
        }
        outcome
    }

    /// The device that does it.
    fn device(&self) -> usize {
        self.to.0.or(self.from.0).unwrap_or_else(devices::count)
    }
}

/// OpenMP gives the host the number after the devices'.
fn number_of((device, _): Place) -> i32 {
    device.unwrap_or_else(devices::count) as i32
}

/// The launch of a region's kernel.
pub(crate) struct Submission<'a> {
    pub(crate) device: usize,
    pub(crate) kernel: &'a str,
    pub(crate) requested_teams: u32,
    /// Teams, and threads in each. `None` where the region's own code makes them.
    pub(crate) grid: Option<(u64, u32)>,
}

impl Submission<'_> {
    pub(crate) fn observe<T>(&self, body: impl FnOnce() -> T) -> T {
        if has(LOG) {
            log::submission(self);
        }
        if !has(TOOL) {
            return body();
        }
        let (mut id, scope) = (new_id(), SCOPE.get());
        callbacks::submission(self, Endpoint::Begin, scope, &mut id);
        let start = tracing::now();
        let outcome = body();
        tracing::submission(self, scope, id, start);
        callbacks::submission(self, Endpoint::End, scope, &mut id);
        outcome
    }
}
