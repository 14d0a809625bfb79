//! Builds and loads the versions that enter a kernel's contest.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gantry_compiler::Specialisation;

use super::{POLICY, Policy, Tuner, Version};
use crate::program::background;
use crate::program::contest::Contest;
use crate::program::generator::Generated;
use crate::{DeviceKind, Error, ErrorKind, Kernel, Result, exit_gate};

/// A version with more private memory than this beyond the original's has run out of registers.
const MAX_EXTRA_PRIVATE_BYTES: u64 = 256;
/// The pauses between attempts to load a version on a device that is busy.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Tuner {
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
                self.tunings.lock()[index].contest = Contest::new(Some(version));
            }
            return;
        }
        // Each build takes a core from a CPU's kernel, so there the first that succeeds is enough.
        let alternatives = match self.generator.device.info().kind {
            DeviceKind::Cpu => candidates.len().max(1),
            _ => 1,
        };
        for choices in candidates.chunks(alternatives).map(<[_]>::to_vec) {
            let tuner = Arc::downgrade(self);
            background::run(move || {
                let enter = |wanted| enter_challenger(&tuner, index, wanted, private_bytes);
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
        let kernel = module.known_kernel(&self.info.name, self.info.may_wait, None)?;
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
fn enter_challenger(
    tuner: &Weak<Tuner>,
    index: usize,
    wanted: &Specialisation,
    private_bytes: u64,
) -> Option<()> {
    let code = tuner.upgrade()?.compile(wanted)?;
    let mut pause = FIRST_PAUSE;
    loop {
        let tuner = tuner.upgrade()?;
        let loaded = exit_gate::unless_closed(|| tuner.load(wanted, &code, private_bytes))?;
        if !loaded
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::Busy)
        {
            let version = tuner.logged(wanted, loaded)?;
            tuner.tunings.lock()[index].contest.enter(Some(version));
            return Some(());
        }
        drop(tuner);
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
