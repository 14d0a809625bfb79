//! The events of OpenACC's profiling interface that libgomp leaves to its plugin.

use std::ffi::{CString, c_int, c_void};

use gantry_core::Launch;

use crate::libgomp;

/// `acc_event_t`.
const ALLOCATE: c_int = 8;
const FREE: c_int = 9;
const LAUNCH_START: c_int = 18;
const LAUNCH_END: c_int = 19;
const CONSTRUCT_PARALLEL: c_int = 0;
/// Stands for a size that is not known.
const UNKNOWN: u64 = u64::MAX;

/// The start of libgomp's `goacc_thread`.
#[repr(C)]
pub(crate) struct Thread {
    _devices_and_data: [usize; 4],
    /// An `acc_prof_info`, which starts with the event's kind. It is null unless a tool listens.
    construct: *mut c_int,
    api: *mut c_void,
}

/// `acc_data_event_info` or `acc_launch_event_info`.
#[repr(C)]
pub(crate) struct Event {
    kind: c_int,
    valid_bytes: c_int,
    parent_construct: c_int,
    is_implicit: c_int,
    tool_data: usize,
    name: usize,
    /// The size and both addresses, or the numbers of gangs, workers and vector lanes.
    details: [u64; 3],
}

impl Event {
    fn new(kind: c_int, details: [u64; 3]) -> Self {
        Self {
            kind,
            valid_bytes: size_of::<Self>() as c_int,
            parent_construct: CONSTRUCT_PARALLEL,
            is_implicit: 1,
            tool_data: 0,
            name: 0,
            details,
        }
    }

    fn send(&mut self) {
        if let Some(thread) = observed_thread() {
            // SAFETY: libgomp keeps both records until the thread's construct has ended.
            unsafe {
                thread.construct.write(self.kind);
                (libgomp::get().dispatch_event)(thread.construct, self, thread.api);
            }
        }
    }
}

fn observed_thread() -> Option<Thread> {
    let thread = (libgomp::get().openacc_thread)();
    // SAFETY: libgomp gives null or the calling thread's own record.
    (!thread.is_null())
        .then(|| unsafe { thread.read() })
        .filter(|it| !it.construct.is_null())
}

pub(crate) fn allocated(address: u64, size: u64) {
    Event::new(ALLOCATE, [size, 0, address]).send();
}

pub(crate) fn freed(address: u64) {
    Event::new(FREE, [UNKNOWN, 0, address]).send();
}

/// Reports the end of a launch when it is dropped.
pub(crate) struct Launching {
    event: Event,
    _name: CString,
}

impl Launching {
    /// `None` if no tool listens.
    pub(crate) fn begin(launch: &Launch) -> Option<Self> {
        observed_thread()?;
        let name = CString::new(launch.kernel.name()).ok()?;
        // Gangs lie along the first dimension. For gcn, workers and lanes lie along the other two.
        let [x, y, z] = launch.grid.group.map(u64::from);
        let (workers, lanes) = if launch.grid.dimensions == 3 {
            (z, y)
        } else {
            (y, x)
        };
        let mut event = Event::new(LAUNCH_START, [launch.grid.size[0] / x, workers, lanes]);
        event.name = name.as_ptr() as usize;
        event.send();
        Some(Self { event, _name: name })
    }
}

impl Drop for Launching {
    fn drop(&mut self) {
        self.event.kind = LAUNCH_END;
        self.event.send();
    }
}
