//! Builds and loads the versions that enter the search for a kernel's fastest.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gantry_compiler::Specialisation;

use super::background;
use super::search::Search;
use super::{Autotuner, POLICY, Policy, Version};
use crate::generator::Generated;
use gantry_core::{DeviceKind, Error, ErrorKind, Kernel, Result, exit_gate};

/// A version with more private memory than this beyond the original's has run out of registers.
const MAX_EXTRA_PRIVATE_BYTES: u64 = 256;
/// The pauses between attempts to load a version on a device that is busy.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Autotuner {
    pub(super) fn build(
        self: &Arc<Self>,
        index: usize,
        original: &Kernel,
        candidates: Vec<Specialisation>,
    ) {
        let private_bytes = original.limits().private_bytes;
        if *POLICY == Policy::Always {
            let build = |wanted| {
                self.logged(
                    wanted,
                    self.load(wanted, &self.compile(wanted)?, private_bytes),
                )
            };
            if let Some(version) = candidates.iter().find_map(build) {
                self.log(format_args!("uses {}", version.specialisation));
                self.tunings.lock()[index].search = Search::new(Some(version));
            }
            return;
        }
        // Each build takes a core from a CPU's kernel, so there the first that succeeds is enough.
        let alternatives = match self.generator.device.info().kind {
            DeviceKind::Cpu => candidates.len().max(1),
            _ => 1,
        };
        for choices in candidates.chunks(alternatives).map(<[_]>::to_vec) {
            let autotuner = Arc::downgrade(self);
            background::run(move || {
                let enter = |wanted| enter_candidate(&autotuner, index, wanted, private_bytes);
                choices.iter().find_map(enter);
            });
        }
    }

    fn compile(&self, wanted: &Specialisation) -> Option<Generated> {
        let code = self
            .generator
            .compile(vec![self.info.clone()], Some(wanted.clone()));
        self.logged(wanted, code)
    }

    fn load(
        &self,
        wanted: &Specialisation,
        code: &Generated,
        private_bytes: u64,
    ) -> Result<Version> {
        let module = self.generator.load(code, *POLICY != Policy::Always)?;
        let kernel = module.described_kernel(&self.info.name, self.info.may_wait)?;
        let (limits, threads) = (kernel.limits(), wanted.launched_group());
        if limits.max_group_size < threads.iter().product()
            || limits.private_bytes > private_bytes + MAX_EXTRA_PRIVATE_BYTES
        {
            return Err(Error::new(
                ErrorKind::OverLimit,
                "it needs too many registers",
            ));
        }
        Ok(Version {
            specialisation: wanted.clone(),
            kernel,
        })
    }

    fn logged<T>(&self, wanted: &Specialisation, result: Result<T>) -> Option<T> {
        let log = |error: &Error| self.log(format_args!("cannot use {wanted}: {error}"));
        result.inspect_err(log).ok()
    }
}

/// Gives up if the program is released meanwhile.
fn enter_candidate(
    autotuner: &Weak<Autotuner>,
    index: usize,
    wanted: &Specialisation,
    private_bytes: u64,
) -> Option<()> {
    let code = autotuner.upgrade()?.compile(wanted)?;
    let mut pause = FIRST_PAUSE;
    loop {
        let autotuner = autotuner.upgrade()?;
        let loaded = exit_gate::unless_closed(|| autotuner.load(wanted, &code, private_bytes))?;
        if !loaded
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Busy)
        {
            let version = autotuner.logged(wanted, loaded)?;
            autotuner.tunings.lock()[index].search.enter(Some(version));
            return Some(());
        }
        drop(autotuner);
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
