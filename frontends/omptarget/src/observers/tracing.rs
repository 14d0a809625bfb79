//! OMPT's device tracing: records in buffers that the tool supplies.
//!
//! Each operation has ended when its call returns, so its times are those of the host's clock around it.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use super::callbacks::{self, event};
use super::{Construct, DataOperation, Endpoint, Scope, Submission, number_of};
use crate::lock;
use crate::target::Target;

/// `ompt_record_ompt_t`: the event, its time, its thread, its construct, and a union.
type Record = [u64; 4 + BODY_WORDS];
const BODY_WORDS: usize = 9;
const RECORD_BYTES: usize = size_of::<Record>();

/// Values of `ompt_set_result_t`.
const SET_NEVER: c_int = 1;
const SET_ALWAYS: c_int = 5;
/// `ompt_record_ompt`.
const STANDARD_RECORD: c_int = 1;
/// Each event that has records, in its two forms.
const EVENTS: [[u32; 2]; 3] = [
    [event::TARGET, event::TARGET_EMI],
    [event::DATA_OPERATION, event::DATA_OPERATION_EMI],
    [event::SUBMIT, event::SUBMIT_EMI],
];

/// A position in [`EVENTS`].
enum Kind {
    Construct,
    DataOperation,
    Submission,
}

type Request = extern "C" fn(c_int, &mut *mut u8, &mut usize);
type Complete = extern "C" fn(c_int, *mut u8, usize, u64, c_int);

#[derive(Default)]
struct Trace {
    /// For each of [`EVENTS`], the form that the tool has asked for.
    wanted: [Option<u32>; 3],
    /// Set from the trace's start to its stop.
    tool: Option<(Request, Complete)>,
    is_paused: bool,
    records: Vec<Record>,
}

/// By device number. The tool is never called with this locked.
static TRACES: Mutex<BTreeMap<usize, Trace>> = Mutex::new(BTreeMap::new());
/// So many records wait before they go to the tool.
const BATCH: usize = 1024;

pub(super) fn now() -> u64 {
    gantry_os::now_ns()
}

fn with_trace<T>(device: usize, change: impl FnOnce(&mut Trace) -> T) -> T {
    change(lock(&TRACES).entry(device).or_default())
}

/// Two 32-bit fields that share a word.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

fn add(device: usize, kind: Kind, time: u64, scope: Scope, body: &[u64]) {
    let target_id = callbacks::target_id(scope);
    let is_full = with_trace(device, |trace| {
        if let Some(event) =
            trace.wanted[kind as usize].filter(|_| trace.tool.is_some() && !trace.is_paused)
        {
            let thread = u64::from(gantry_os::thread_id());
            let mut record = Record::default();
            record[..4].copy_from_slice(&[event.into(), time, thread, target_id]);
            record[4..][..body.len()].copy_from_slice(body);
            trace.records.push(record);
        }
        trace.records.len() >= BATCH
    });
    if is_full {
        flush(device);
    }
}

pub(super) fn construct(construct: &Construct, endpoint: Endpoint, scope: Scope) {
    let (device, task) = (construct.device, 0);
    let kind = pair(construct.code(), endpoint as u32);
    let body = [
        kind,
        device as u64,
        task,
        callbacks::target_id(scope),
        scope.code as u64,
    ];
    add(device, Kind::Construct, now(), scope, &body);
}

pub(super) fn data_operation(operation: &DataOperation, scope: Scope, id: u64, start: u64) {
    let (from, to) = (operation.from, operation.to);
    let body = [
        id,
        operation.kind as u64,
        from.1,
        number_of(from) as u64,
        to.1,
        number_of(to) as u64,
        operation.bytes,
        now(),
        scope.code as u64,
    ];
    add(operation.device(), Kind::DataOperation, start, scope, &body);
}

pub(super) fn submission(submission: &Submission<'_>, scope: Scope, id: u64, start: u64) {
    let requested = submission.requested_teams;
    let granted = submission.grid.map_or(requested, |(teams, _)| teams as u32);
    add(
        submission.device,
        Kind::Submission,
        start,
        scope,
        &[id, pair(requested, granted), now()],
    );
}

/// Hands the waiting records to the tool. By giving no buffer, it declines them.
fn flush(device: usize) {
    let take = |trace: &mut Trace| (trace.tool, std::mem::take(&mut trace.records));
    let (Some((request, complete)), records) = with_trace(device, take) else {
        return;
    };
    let mut rest: &[u8] = bytemuck::cast_slice(&records);
    while !rest.is_empty() {
        let (mut buffer, mut capacity) = (null_mut(), 0);
        request(device as c_int, &mut buffer, &mut capacity);
        if buffer.is_null() {
            return;
        }
        let bytes = rest.len().min(capacity - capacity % RECORD_BYTES);
        // SAFETY: the tool's buffer has that capacity.
        unsafe { buffer.copy_from_nonoverlapping(rest.as_ptr(), bytes) };
        let is_tools_own = 1;
        complete(device as c_int, buffer, bytes, buffer as u64, is_tools_own);
        rest = &rest[if bytes > 0 { bytes } else { rest.len() }..];
    }
}

pub(super) fn stop(device: usize) {
    flush(device);
    with_trace(device, |trace| trace.tool = None);
}

/// Finds the entry points below. Each takes the device that `device_initialize` has passed.
pub(super) unsafe extern "C" fn lookup(name: *const c_char) -> *const c_void {
    // SAFETY: the tool passes a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"ompt_get_device_num_procs" => processor_count as *const c_void,
        b"ompt_get_device_time" => device_time as *const c_void,
        b"ompt_translate_time" => translate_time as *const c_void,
        b"ompt_set_trace_ompt" => choose_events as *const c_void,
        b"ompt_start_trace" => start_trace as *const c_void,
        b"ompt_pause_trace" => pause_trace as *const c_void,
        b"ompt_flush_trace" => flush_trace as *const c_void,
        b"ompt_stop_trace" => stop_trace as *const c_void,
        b"ompt_advance_buffer_cursor" => advance_cursor as *const c_void,
        b"ompt_get_record_type" => record_type as *const c_void,
        b"ompt_get_record_ompt" => record_at as *const c_void,
        _ => null(),
    }
}

extern "C" fn processor_count(target: Option<&Target>) -> c_int {
    target.map_or(0, |target| target.device.info().compute_units as c_int)
}

extern "C" fn device_time(_target: Option<&Target>) -> u64 {
    now()
}

/// To the clock of `omp_get_wtime`, which in LLVM's runtime is the time of day.
extern "C" fn translate_time(_target: Option<&Target>, time: u64) -> f64 {
    let today = SystemTime::now().duration_since(UNIX_EPOCH);
    today.unwrap_or_default().as_secs_f64() - now().wrapping_sub(time) as i64 as f64 * 1e-9
}

/// An `event` of zero stands for all.
extern "C" fn choose_events(target: Option<&Target>, is_enabled: u32, event: u32) -> c_int {
    let mut result = SET_NEVER;
    for (kind, forms) in EVENTS.iter().enumerate() {
        if let Some(target) = target.filter(|_| event == 0 || forms.contains(&event)) {
            let form = if event == 0 { forms[0] } else { event };
            with_trace(target.number, |trace| {
                trace.wanted[kind] = (is_enabled != 0).then_some(form)
            });
            result = SET_ALWAYS;
        }
    }
    result
}

extern "C" fn start_trace(
    target: Option<&Target>,
    request: Option<Request>,
    complete: Option<Complete>,
) -> c_int {
    let start =
        |(target, tool): (&Target, _)| with_trace(target.number, |trace| trace.tool = Some(tool));
    target
        .zip(request.zip(complete))
        .map(start)
        .is_some()
        .into()
}

extern "C" fn pause_trace(target: Option<&Target>, is_paused: c_int) -> c_int {
    let pause =
        |target: &Target| with_trace(target.number, |trace| trace.is_paused = is_paused != 0);
    target.map(pause).is_some().into()
}

/// No device stands for all.
extern "C" fn flush_trace(target: Option<&Target>) -> c_int {
    let all = || lock(&TRACES).keys().copied().collect();
    let devices: Vec<usize> = target.map_or_else(all, |target| vec![target.number]);
    devices.into_iter().for_each(flush);
    1
}

extern "C" fn stop_trace(target: Option<&Target>) -> c_int {
    target.map(|target| stop(target.number)).is_some().into()
}

/// A cursor is the address of a record.
extern "C" fn advance_cursor(
    _target: Option<&Target>,
    buffer: u64,
    size: u64,
    cursor: u64,
    next: &mut u64,
) -> c_int {
    *next = cursor + RECORD_BYTES as u64;
    (*next < buffer + size).into()
}

extern "C" fn record_type(_buffer: u64, _cursor: u64) -> c_int {
    STANDARD_RECORD
}

extern "C" fn record_at(_buffer: u64, cursor: u64) -> u64 {
    cursor
}
