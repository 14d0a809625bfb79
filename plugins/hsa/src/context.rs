//! What everything on one started GPU shares, and how its loss is noticed.

use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use gantry_sdk::host::LossReporter;
use gantry_sdk::{Error, Result, lock};
use hsa_sys::*;

use crate::driver::Driver;
use crate::memory::Memory;
use crate::probe;

/// The runtime reports page faults for the whole process, not for a device.
static STARTED: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());

pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) gpu: hsa_agent_t,
    pub(crate) cpu: hsa_agent_t,
    pub(crate) target_id: String,
    pub(crate) memory: Memory,
    pub(crate) spare_signals: Mutex<Vec<hsa_signal_t>>,
    pub(crate) ticks_per_second: u64,
    pub(crate) loss: LossReporter,
    cause_of_loss: OnceLock<String>,
}

impl Context {
    /// The context is never freed, because the runtime's threads may call back at any time.
    pub(crate) fn start(
        driver: &'static Driver,
        gpu: hsa_agent_t,
        cpu: hsa_agent_t,
        loss: LossReporter,
    ) -> Result<&'static Self> {
        let context = Box::leak(Box::new(Self {
            driver,
            gpu,
            cpu,
            target_id: probe::target_id(driver, gpu)?,
            memory: Memory::new(driver, gpu, cpu)?,
            spare_signals: Mutex::default(),
            ticks_per_second: system_number(driver, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?.max(1),
            loss,
            cause_of_loss: OnceLock::new(),
        }));
        lock(&STARTED).push(context);
        Ok(context)
    }

    /// The signals of a lost device never drop, so every wait asks this between slices.
    pub(crate) fn check(&self) -> Result<()> {
        self.cause_of_loss
            .get()
            .map_or(Ok(()), |cause| Err(Error::lost(cause)))
    }

    /// May run on the runtime's own thread, where destroying a queue would hang.
    pub(crate) fn lose(&self, cause: String) {
        self.loss.report(self.cause_of_loss.get_or_init(|| cause));
    }

    /// Ends all waits, when the host has already given up on the device.
    pub(crate) fn abandon(&self) {
        self.cause_of_loss
            .get_or_init(|| "the device was abandoned".into());
    }

    pub(crate) fn ticks_now(&self) -> Result<u64> {
        system_number(self.driver, HSA_SYSTEM_INFO_TIMESTAMP)
    }
}

fn system_number(driver: &Driver, attribute: u32) -> Result<u64> {
    // SAFETY: both attributes that are asked for have 8 bytes.
    driver.get(|hsa, value: *mut u64| unsafe { hsa.hsa_system_get_info(attribute, value.cast()) })
}

/// Without a handler that accepts a GPU's page fault, the runtime aborts the process.
pub(crate) fn watch_for_faults(driver: &Driver) -> Result<()> {
    // SAFETY: the handler lives as long as the process.
    driver.call(|hsa| unsafe {
        hsa.hsa_amd_register_system_event_handler(Some(on_event), std::ptr::null_mut())
    })
}

unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: the runtime passes a valid event. Every kind of it starts with the agent.
    let (kind, fault) = unsafe { ((*event).event_type, (*event).__bindgen_anon_1.memory_fault) };
    let started = lock(&STARTED).clone();
    let Some(context) = started
        .into_iter()
        .find(|context| context.gpu.handle == fault.agent.handle)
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
