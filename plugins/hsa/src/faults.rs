//! How page faults and hardware exceptions are noticed.
//!
//! The runtime reports only the first of each in a process. But the kernel driver takes all queues
//! off a GPU that has faulted, so from then on an empty packet shows whether a GPU still works.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gantry_sdk::{Result, lock};
use hsa_sys::*;

use crate::context::Context;
use crate::driver::Driver;
use crate::ring::Ring;
use crate::signal::Signal;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// Far longer than the driver stops a process's queues to move its memory.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// The runtime has one handler for the whole process.
static STARTED: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Without a handler that accepts a GPU's page fault, the runtime aborts the process.
pub(crate) fn install_handler(driver: &Driver) -> Result<()> {
    // SAFETY: the handler lives as long as the process.
    driver.call(|hsa| unsafe {
        hsa.hsa_amd_register_system_event_handler(Some(on_event), std::ptr::null_mut())
    })
}

pub(crate) fn watch(context: &'static Context) {
    lock(&STARTED).push(context);
}

unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: the runtime passes a valid event. Every kind of it starts with the agent.
    let (kind, fault) = unsafe { ((*event).event_type, (*event).__bindgen_anon_1.memory_fault) };
    HAS_REPORTED.store(true, Ordering::Relaxed);
    let started = lock(&STARTED).clone();
    let Some(context) = started
        .into_iter()
        .find(|context| context.gpu.agent.handle == fault.agent.handle)
    else {
        // Another user of the runtime has that GPU.
        return HSA_STATUS_ERROR;
    };
    context.lose(match kind {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            format!("the GPU faulted at address {:#x}", fault.virtual_address)
        }
        _ => "the GPU reported a hardware exception".into(),
    });
    HSA_STATUS_SUCCESS
}

/// Sends empty packets through a ring that no kernel can hold up.
#[derive(Default)]
pub(crate) struct Probe(Mutex<ProbeState>);

#[derive(Default)]
struct ProbeState {
    ring: Option<Ring>,
    sent: Option<(Signal, Instant)>,
}

impl Probe {
    /// Never waits, so it must be asked again and again.
    pub(crate) fn has_gpu_stopped(&self, context: &'static Context) -> bool {
        if !HAS_REPORTED.load(Ordering::Relaxed) {
            return false;
        }
        let Ok(mut state) = self.0.try_lock() else {
            return false;
        };
        match &state.sent {
            Some((signal, time)) if !signal.is_done() => time.elapsed() > PROBE_TIMEOUT,
            Some((_, time)) if time.elapsed() < PROBE_INTERVAL => false,
            // If there is no ring or signal to be had now, the next call tries again.
            _ => {
                let _ = state.send(context);
                false
            }
        }
    }
}

impl ProbeState {
    fn send(&mut self, context: &'static Context) -> Result<()> {
        let ring = match &mut self.ring {
            Some(ring) => ring,
            absent => absent.insert(Ring::new(context)?),
        };
        let (signal, _) = self.sent.insert((Signal::new(context)?, Instant::now()));
        // SAFETY: the signal is kept until it has dropped.
        unsafe { ring.barrier(None, Some(signal)) }
    }
}
