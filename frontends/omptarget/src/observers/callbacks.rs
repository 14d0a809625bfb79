//! OMPT's callbacks for devices. The tool registers them with the host's OpenMP runtime.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use super::{Construct, DataKind, DataOperation, Endpoint, Scope, Submission, number_of, tracing};
use crate::target::Target;
use crate::{libomp, lock};

/// Values of `ompt_callbacks_t`.
pub(super) mod event {
    pub(crate) const TARGET: u32 = 8;
    pub(crate) const DATA_OPERATION: u32 = 9;
    pub(crate) const SUBMIT: u32 = 10;
    pub(crate) const DEVICE_INITIALISE: u32 = 12;
    pub(crate) const DEVICE_FINALISE: u32 = 13;
    pub(crate) const DEVICE_LOAD: u32 = 14;
    pub(crate) const DEVICE_UNLOAD: u32 = 15;
    /// The forms that are called at both ends, and in which the tool keeps its own data.
    pub(crate) const TARGET_EMI: u32 = 33;
    pub(crate) const DATA_OPERATION_EMI: u32 = 34;
    pub(crate) const SUBMIT_EMI: u32 = 35;
}

/// `ompt_data_t *`.
type Data = *mut u64;
pub(super) type Lookup = unsafe extern "C" fn(*const c_char) -> *const c_void;

/// What the host's runtime offers to this one.
struct Host {
    callback: extern "C" fn(u32, &mut *const c_void) -> c_int,
    task_data: extern "C" fn() -> Data,
    target_task_data: extern "C" fn() -> Data,
}

/// `ompt_start_tool_result_t`. The host's runtime treats this one as a tool of its own.
#[repr(C)]
struct Connection {
    initialise: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    finalise: extern "C" fn(Data),
    data: u64,
}

static HOST: OnceLock<Host> = OnceLock::new();
static HAS_TOOL_ENDED: AtomicBool = AtomicBool::new(false);
/// The devices that the tool knows of.
static STARTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

thread_local! {
    /// The tool's own word for the current construct.
    static TARGET_DATA: Cell<u64> = const { Cell::new(0) };
}

/// Calls the tool's callback for an event, and tells whether it has one.
macro_rules! call {
    ($event:ident($($argument:expr => $type:ty),*)) => {
        match callback(event::$event) {
            Some(address) => {
                // SAFETY: the specification gives the callback of this event these parameters.
                let function: extern "C" fn($($type),*) = unsafe { std::mem::transmute(address) };
                function($($argument),*);
                true
            }
            None => false,
        }
    };
}

/// Returns whether there is a tool.
pub(super) fn connect() -> bool {
    static CONNECTION: Connection = Connection {
        initialise,
        finalise,
        data: 0,
    };
    type Connect = extern "C" fn(&'static Connection);
    // SAFETY: that is the function's type.
    let connect: Option<Connect> =
        unsafe { std::mem::transmute(libomp::find(c"ompt_libomp_connect")) };
    if let Some(connect) = connect {
        connect(&CONNECTION);
    }
    HOST.get().is_some()
}

/// The host's runtime calls this only if there is a tool.
unsafe extern "C" fn initialise(lookup: Lookup, _host: c_int, _data: Data) -> c_int {
    /// # Safety
    ///
    /// `F` is the type of the function with that name.
    unsafe fn find<F>(lookup: Lookup, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute_copy(&lookup(name.as_ptr())) }
    }
    // SAFETY: the fields have those functions' types.
    let host = || unsafe {
        Some(Host {
            callback: find(lookup, c"ompt_get_callback")?,
            task_data: find(lookup, c"ompt_get_task_data")?,
            target_task_data: find(lookup, c"ompt_get_target_task_data")?,
        })
    };
    host()
        .map(|host| HOST.get_or_init(|| host))
        .is_some()
        .into()
}

extern "C" fn finalise(_data: Data) {
    HAS_TOOL_ENDED.store(true, Ordering::Release);
}

fn host() -> Option<&'static Host> {
    HOST.get()
        .filter(|_| !HAS_TOOL_ENDED.load(Ordering::Acquire))
}

fn callback(event: u32) -> Option<*const c_void> {
    let mut address = null();
    ((host()?.callback)(event, &mut address) != 0 && !address.is_null()).then_some(address)
}

fn target_task_data() -> Data {
    host().map_or(null_mut(), |host| (host.target_task_data)())
}

fn target_data() -> Data {
    TARGET_DATA.with(Cell::as_ptr)
}

/// The return address of the program's call into this library.
pub(super) fn program_address() -> usize {
    const MAX_FRAMES: usize = 32;
    let mut frames = [null_mut(); MAX_FRAMES];
    // SAFETY: the array has that many places.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as c_int) };
    let own = gantry_os::object_base(program_address as *const () as usize);
    let frames = frames[..count as usize].iter().map(|frame| *frame as usize);
    let mut callers = frames.skip_while(|frame| gantry_os::object_base(*frame) == own);
    callers.next().unwrap_or(0)
}

pub(crate) fn device_started(target: &'static Target) {
    if host().is_some() && lock(&STARTED).insert(target.number) {
        let name = CString::new(target.device.info().architecture.as_str()).unwrap_or_default();
        // The tool may keep it.
        let name = Box::leak(name.into_boxed_c_str()).as_ptr();
        call!(DEVICE_INITIALISE(
            target.number as c_int => c_int,
            name => *const c_char,
            target => *const Target,
            tracing::lookup => Lookup,
            null() => *const c_char
        ));
    }
}

pub(crate) fn devices_stopped() {
    let started = std::mem::take(&mut *lock(&STARTED));
    for device in started {
        tracing::stop(device);
        call!(DEVICE_FINALISE(device as c_int => c_int));
    }
}

pub(crate) fn image_loaded(device: usize, library: usize, image: &[u8]) {
    const NOT_KNOWN: usize = usize::MAX;
    call!(DEVICE_LOAD(
        device as c_int => c_int,
        null() => *const c_char,
        -1 => i64,
        NOT_KNOWN => usize,
        image.len() => usize,
        image.as_ptr() => *const u8,
        NOT_KNOWN => usize,
        library => usize
    ));
}

pub(crate) fn image_unloaded(device: usize, library: usize) {
    call!(DEVICE_UNLOAD(device as c_int => c_int, library => usize));
}

pub(super) fn construct(construct: &Construct, endpoint: Endpoint, scope: Scope) {
    let (kind, device) = (construct.code(), construct.device as c_int);
    let task = host().map_or(null_mut(), |host| (host.task_data)());
    let is_called = call!(TARGET_EMI(
        kind => u32,
        endpoint => Endpoint,
        device => c_int,
        task => Data,
        target_task_data() => Data,
        target_data() => Data,
        scope.code => usize
    ));
    if !is_called {
        call!(TARGET(
            kind => u32,
            endpoint => Endpoint,
            device => c_int,
            task => Data,
            scope.id => u64,
            scope.code => usize
        ));
    }
    if endpoint == Endpoint::End {
        TARGET_DATA.set(0);
    }
}

/// What the tool calls the current construct.
pub(super) fn target_id(scope: Scope) -> u64 {
    callback(event::TARGET_EMI).map_or(scope.id, |_| TARGET_DATA.get())
}

pub(super) fn data_operation(
    operation: &DataOperation,
    endpoint: Endpoint,
    scope: Scope,
    id: &mut u64,
) {
    let (kind, from, to) = (operation.kind, operation.from, operation.to);
    let is_called = call!(DATA_OPERATION_EMI(
        endpoint => Endpoint,
        target_task_data() => Data,
        target_data() => Data,
        id => *mut u64,
        kind => DataKind,
        from.1 => u64,
        number_of(from) => c_int,
        to.1 => u64,
        number_of(to) => c_int,
        operation.bytes => u64,
        scope.code => usize
    ));
    // The plain form is called once, and for an allocation that must be when its address is known.
    if !is_called && (endpoint == Endpoint::End) == (kind == DataKind::Allocation) {
        call!(DATA_OPERATION(
            scope.id => u64,
            *id => u64,
            kind => DataKind,
            from.1 => u64,
            number_of(from) => c_int,
            to.1 => u64,
            number_of(to) => c_int,
            operation.bytes => u64,
            scope.code => usize
        ));
    }
}

pub(super) fn submission(
    submission: &Submission<'_>,
    endpoint: Endpoint,
    scope: Scope,
    id: &mut u64,
) {
    let teams = submission.requested_teams;
    let is_called = call!(SUBMIT_EMI(endpoint => Endpoint, target_data() => Data, id => *mut u64, teams => u32));
    if !is_called && endpoint == Endpoint::Begin {
        call!(SUBMIT(scope.id => u64, *id => u64, teams => u32));
    }
}
