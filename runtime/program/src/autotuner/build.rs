//! Builds and loads the versions that enter the search for a kernel's fastest, or have won it before.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gantry_compiler::{Generated, Specialisation};
use gantry_core::{DeviceKind, Error, ErrorKind, Result, exit_gate};
use serde::Serialize;

use super::search::Search;
use super::tuning::Tuning;
use super::{Autotuner, POLICY, Policy, Version, name_of};
use crate::background;
use crate::baseline::Baseline;

/// A GPU's version with more private memory than this beyond the baseline's has run out of registers.
const MAX_EXTRA_PRIVATE_BYTES: u64 = 256;
/// The pauses between attempts to load a version on a device that is busy.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Autotuner {
    /// Builds the first version that can be built from each list of alternatives.
    pub(super) fn build(
        self: &Arc<Self>,
        index: usize,
        baseline: &Baseline,
        mut lists: Vec<Vec<Specialisation>>,
    ) {
        let private_bytes = baseline.kernel.limits().private_bytes;
        if *POLICY == Policy::Always {
            let autotuner = Arc::downgrade(self);
            let mut all = lists.iter().flatten();
            if let Some(version) = all.find_map(|wanted| make(&autotuner, wanted, private_bytes)) {
                self.put_to_use(index, version);
            }
            return;
        }
        let mut tunings = self.tunings.lock();
        if let Some(best) = tunings[index].search.best() {
            lists.retain(|alternatives| !alternatives.contains(&best.specialisation));
        }
        tunings[index].unfinished_builds += lists.len();
        tunings[index].unfinished_builds -= 1;
        drop(tunings);
        for alternatives in lists {
            let autotuner = Arc::downgrade(self);
            background::run_optional(move || {
                let version = (alternatives.iter())
                    .find_map(|wanted| make(&autotuner, wanted, private_bytes));
                if let Some(autotuner) = autotuner.upgrade() {
                    let tuning = &mut autotuner.tunings.lock()[index];
                    tuning.unfinished_builds -= 1;
                    if version.is_some() {
                        tuning.search.enter(version);
                    }
                }
            });
        }
    }

    /// Stores the best version so far in the cache.
    pub(super) fn remember(self: &Arc<Self>, index: usize, next_attempt: Option<usize>) {
        let tuning = &self.tunings.lock()[index];
        let winner = (tuning.search.best().as_ref()).map(|best| best.specialisation.clone());
        let (autotuner, topic) = (Arc::clone(self), self.topic(tuning));
        background::run_optional(move || {
            (autotuner.generator.compiler).remember(
                &autotuner.info,
                &topic,
                &(&winner, next_attempt),
            );
            autotuner.log(format_args!("remembers {}", name_of(winner.as_ref())));
        });
    }

    /// Takes over the version that an earlier run has remembered.
    pub(super) fn recall(self: &Arc<Self>, index: usize, baseline: &Baseline) {
        let (topic, asked) = {
            let tuning = &self.tunings.lock()[index];
            (self.topic(tuning), tuning.assumptions.clone())
        };
        let verdict: Option<(Option<Specialisation>, Option<usize>)> =
            (self.generator.compiler).recall(&self.info, &topic);
        let is_taken =
            |&(_, next_attempt): &(_, _)| self.tunings.lock()[index].resume(&asked, next_attempt);
        let Some((winner, _)) = verdict.filter(is_taken) else {
            return;
        };
        self.log(format_args!("recalls {}", name_of(winner.as_ref())));
        let Some(winner) = winner else {
            return;
        };
        self.tunings.lock()[index].unfinished_builds += 1;
        let (autotuner, private_bytes) =
            (Arc::downgrade(self), baseline.kernel.limits().private_bytes);
        let restore = move || {
            let version = make(&autotuner, &winner, private_bytes);
            if let Some(autotuner) = autotuner.upgrade() {
                version
                    .into_iter()
                    .for_each(|version| autotuner.put_to_use(index, version));
                autotuner.tunings.lock()[index].unfinished_builds -= 1;
            }
        };
        // Only a CPU loads code at once, whatever is running.
        if self.device().kind == DeviceKind::Cpu {
            restore();
        } else {
            background::run_optional(restore);
        }
    }

    /// What a remembered version depends on, beside the kernel and its target.
    fn topic(&self, tuning: &Tuning) -> impl Serialize + use<> {
        let device = (self.device().name.clone(), self.device().compute_units);
        (device, tuning.shape.clone(), tuning.assumptions.clone())
    }

    fn put_to_use(&self, index: usize, version: Version) {
        self.log(format_args!("uses {}", version.specialisation));
        self.tunings.lock()[index].search = Search::new(Some(version));
    }

    fn load(
        &self,
        wanted: &Specialisation,
        code: &Generated,
        private_bytes: u64,
    ) -> Result<Version> {
        let kernel = (self.generator).load(&self.info, code, *POLICY != Policy::Always)?;
        let limits = kernel.limits();
        let threads = (wanted.grouping).map_or(0, |it| it.launched_group().iter().product());
        let spills = self.device().kind != DeviceKind::Cpu
            && limits.private_bytes > private_bytes + MAX_EXTRA_PRIVATE_BYTES;
        if limits.max_group_size < threads || spills {
            let cause = "it needs too many registers";
            return Err(Error::new(ErrorKind::OverLimit, cause));
        }
        Ok(Version {
            specialisation: wanted.clone(),
            kernel,
            remark: code.remark.clone(),
        })
    }

    fn logged<T>(&self, wanted: &Specialisation, result: Result<T>) -> Option<T> {
        let log = |error: &Error| self.log(format_args!("cannot use {wanted}: {error}"));
        result.inspect_err(log).ok()
    }
}

/// Builds a version, and loads it once the device can. Gives up if the program is released meanwhile.
fn make(
    autotuner: &Weak<Autotuner>,
    wanted: &Specialisation,
    private_bytes: u64,
) -> Option<Version> {
    let code = {
        let autotuner = autotuner.upgrade()?;
        autotuner.logged(wanted, autotuner.generator.compile(&autotuner.info, wanted))?
    };
    let mut pause = FIRST_PAUSE;
    loop {
        let autotuner = autotuner.upgrade()?;
        let loaded = exit_gate::unless_closed(|| autotuner.load(wanted, &code, private_bytes))?;
        if !(loaded.as_ref()).is_err_and(|error| error.kind() == ErrorKind::Busy) {
            return autotuner.logged(wanted, loaded);
        }
        drop(autotuner);
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(2 * pause);
    }
}
