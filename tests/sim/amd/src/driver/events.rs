//! Events: how the GPU's interrupts wake the runtime's threads.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::FIRST_GPU_ID;
use crate::counters;

const LIMIT: u32 = 4096;
const SIGNAL_EVENT: u32 = 0;
const MEMORY_EVENT: u32 = 8;

struct Event {
    kind: u32,
    resets_itself: bool,
    /// How often it was raised. Every thread that is waiting at the time wakes.
    raises: u64,
    is_set: bool,
    fault_address: u64,
    fault_gpu_id: u32,
}

/// `kfd_event_data`.
#[repr(C)]
pub struct Waited {
    /// A signal's event has its age here: one more than the raises that the waiter knows of, or 0.
    /// A fault has the flag "not present".
    age: u64,
    other_causes: u64,
    fault_address: u64,
    gpu_id: u32,
    error_type: u32,
    extension: u64,
    id: u32,
}

static EVENTS: Mutex<BTreeMap<u32, Event>> = Mutex::new(BTreeMap::new());
static RAISED: Condvar = Condvar::new();

pub fn create(kind: u32, resets_itself: bool) -> Result<u32, c_int> {
    let mut events = EVENTS.lock().unwrap();
    let id = (1..LIMIT)
        .find(|id| !events.contains_key(id))
        .ok_or(libc::ENOMEM)?;
    let event = Event {
        kind,
        resets_itself,
        raises: 0,
        is_set: false,
        fault_address: 0,
        fault_gpu_id: 0,
    };
    counters::EVENTS.add(1);
    events.insert(id, event);
    Ok(id)
}

pub fn destroy(id: u32) {
    EVENTS.lock().unwrap().remove(&id);
}

pub fn raise(id: u32) {
    if let Some(event) = EVENTS.lock().unwrap().get_mut(&id) {
        event.is_set = true;
        event.raises += 1;
    }
    RAISED.notify_all();
}

/// A GPU raises an event.
pub fn interrupt(id: u32) {
    counters::INTERRUPTS.add(1);
    raise(id);
}

pub fn raise_page_fault(gpu: usize, address: u64) {
    let mut events = EVENTS.lock().unwrap();
    let Some((&id, event)) = events
        .iter_mut()
        .find(|(_, event)| event.kind == MEMORY_EVENT)
    else {
        stop!("a page fault at {address:#x}, and nobody listens");
    };
    (event.fault_address, event.fault_gpu_id) = (address, FIRST_GPU_ID + gpu as u32);
    drop(events);
    raise(id);
}

/// Returns whether the wait ended before its time did.
pub fn wait(waited: &mut [Waited], wants_all: bool, timeout_ms: u32) -> bool {
    let events = EVENTS.lock().unwrap();
    let before: Vec<_> = waited
        .iter()
        .map(|each| {
            let event = events.get(&each.id)?;
            let has_age = event.kind == SIGNAL_EVENT && each.age > 0;
            Some(if has_age { each.age - 1 } else { event.raises })
        })
        .collect();
    let is_over = |events: &BTreeMap<u32, Event>| {
        let mut fired = waited.iter().zip(&before).map(|(each, &before)| {
            events
                .get(&each.id)
                .is_none_or(|event| event.is_set || Some(event.raises) != before)
        });
        if wants_all {
            fired.all(|fired| fired)
        } else {
            fired.any(|fired| fired)
        }
    };
    let timeout = Duration::from_millis(timeout_ms.into());
    let (mut events, _) = RAISED
        .wait_timeout_while(events, timeout, |events| !is_over(events))
        .unwrap();
    if !is_over(&events) {
        return false;
    }
    for each in waited {
        let Some(event) = events.get_mut(&each.id) else {
            continue;
        };
        if event.kind == SIGNAL_EVENT && each.age > 0 {
            each.age = event.raises + 1;
        }
        if event.kind == MEMORY_EVENT && event.is_set {
            (each.age, each.fault_address, each.gpu_id) =
                (1, event.fault_address, event.fault_gpu_id);
        }
        event.is_set &= !event.resets_itself;
    }
    true
}
