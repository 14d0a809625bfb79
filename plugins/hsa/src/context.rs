//! What everything on one started GPU shares.

use std::sync::OnceLock;

use gantry_sdk::host::LossReporter;
use gantry_sdk::{Error, Result};
use hsa_sys::*;

use crate::driver::Driver;
use crate::faults::{self, Probe};
use crate::memory::Memory;
use crate::probe::Gpu;
use crate::signal::Signals;

pub(crate) struct Context {
    pub(crate) driver: &'static Driver,
    pub(crate) gpu: &'static Gpu,
    pub(crate) memory: Memory,
    pub(crate) signals: Signals,
    pub(crate) ticks_per_second: u64,
    pub(crate) loss: LossReporter,
    probe: Probe,
    failure: OnceLock<Error>,
}

impl Context {
    /// The context is never freed, because the runtime's threads may call back at any time.
    pub(crate) fn start(
        driver: &'static Driver,
        gpu: &'static Gpu,
        loss: LossReporter,
    ) -> Result<&'static Self> {
        let context = Box::leak(Box::new(Self {
            driver,
            gpu,
            memory: Memory::new(driver, gpu),
            signals: Signals::default(),
            ticks_per_second: system_number(driver, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?.max(1),
            loss,
            probe: Probe::default(),
            failure: OnceLock::new(),
        }));
        faults::watch(context);
        Ok(context)
    }

    /// The signals of a lost device never drop, so every wait asks this between slices.
    pub(crate) fn check(&'static self) -> Result<()> {
        if self.failure.get().is_none() && self.probe.has_gpu_stopped(self) {
            let cause = "the GPU has stopped, as it does after a page fault; AMD's runtime names \
                         only the first fault of a process";
            self.failure.get_or_init(|| Error::hung(cause));
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// May run on the runtime's own thread, where destroying a queue would hang.
    pub(crate) fn lose(&self, cause: String) {
        self.loss
            .report(self.failure.get_or_init(|| Error::lost(cause)));
    }

    /// Ends all waits, when the host has already given up on the device.
    pub(crate) fn abandon(&self) {
        self.failure
            .get_or_init(|| Error::lost("the device was abandoned"));
    }

    pub(crate) fn ticks_now(&self) -> Result<u64> {
        system_number(self.driver, HSA_SYSTEM_INFO_TIMESTAMP)
    }
}

fn system_number(driver: &Driver, attribute: u32) -> Result<u64> {
    // SAFETY: both attributes that are asked for have 8 bytes.
    driver.get(|hsa, value: *mut u64| unsafe { hsa.hsa_system_get_info(attribute, value.cast()) })
}
