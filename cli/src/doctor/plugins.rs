//! What each plugin finds, which GPUs that leaves out, and what to do about them.

use std::time::Duration;

use gantry_core::PluginFile;

use super::{Finding, loader};
use crate::devices::{Found, Listing};
use crate::hardware::{self, Family, Gpu};

pub(super) struct Survey {
    files: Vec<PluginFile>,
    /// For each file, unless an earlier one has its name.
    listings: Vec<Option<anyhow::Result<Listing>>>,
    gpus: Vec<Gpu>,
}

impl Survey {
    pub(super) fn take(limit: Duration) -> Self {
        let files = gantry_core::plugin_files();
        let list = |(position, file): (usize, &PluginFile)| {
            let is_first = files[..position].iter().all(|it| it.name != file.name);
            is_first.then(|| Listing::from_child(Some(&file.name), true, limit))
        };
        Self {
            listings: files.iter().enumerate().map(list).collect(),
            files,
            gpus: hardware::gpus(),
        }
    }

    fn devices(&self) -> impl Iterator<Item = &Found> {
        let listings = self.listings.iter().flatten().flatten();
        listings.flat_map(|listing| &listing.devices)
    }

    pub(super) fn plugins(&self) -> Vec<Finding> {
        if self.files.is_empty() {
            let advice = "Install Gantry again: its lib/gantry/plugins folder is missing or empty.";
            return vec![Finding::problem("there is no plugin", advice)];
        }
        let mut findings = Vec::new();
        for (file, listing) in self.files.iter().zip(&self.listings) {
            match listing {
                Some(Ok(listing)) => findings.extend(self.examine(file, listing)),
                Some(Err(error)) => findings.push(Finding::problem(
                    format_args!("{}: {error:#}", file.path.display()),
                    "Programs that load it will fail too. Update its driver, remove the file, or \
                     leave it out of GANTRY_DEVICES.",
                )),
                None => findings.extend(self.hidden(file)),
            }
        }
        if let Ok(names) = std::env::var("GANTRY_DEVICES") {
            findings.push(Finding::note(
                format_args!("GANTRY_DEVICES is '{names}'"),
                "Programs see only those devices. Unset it to offer them all.",
            ));
        }
        findings
    }

    fn hidden(&self, file: &PluginFile) -> Option<Finding> {
        let winner = self.files.iter().find(|it| it.name == file.name)?;
        (winner.path != file.path).then(|| {
            Finding::problem(
                format_args!("{} hides {}", winner.path.display(), file.path.display()),
                "Remove the one that you do not want.",
            )
        })
    }

    fn examine(&self, file: &PluginFile, listing: &Listing) -> Vec<Finding> {
        let (name, path) = (&file.name, file.path.display());
        let mut findings = Vec::new();
        for device in &listing.devices {
            let version = &device.driver_version;
            let fact = format!("{device}, driver '{version}', from {path}");
            findings.push(Finding::fine(fact));
            findings.extend(time_limit(device));
        }
        for library in &listing.libraries {
            findings.push(Finding::fine(format_args!("{name} has found {library}")));
        }
        let missing = listing.unavailable.iter();
        findings.extend(missing.map(|missing| self.explain(file, &missing.reason)));
        findings
    }

    fn explain(&self, file: &PluginFile, reason: &str) -> Finding {
        let path = file.path.display().to_string();
        // The core names the file when it has refused it before any hook ran.
        if reason.starts_with(&path) {
            let otherwise = "Build it again against this Gantry, or remove it.";
            return Finding::problem(reason, loader::remedy(reason).unwrap_or(otherwise));
        }
        let fact = format!("{:<8} {reason}; tried {path}", file.name);
        let Some(family) = hardware::family_of(&file.name) else {
            let advice = "If you need its devices, remove the cause that it names.";
            return Finding::note(fact, advice);
        };
        let Family { vendor, needs, .. } = family;
        let mut gpus = self
            .gpus
            .iter()
            .filter(|it| it.vendor_id == family.vendor_id);
        let is_of_family = |it: &&Found| it.kind == "gpu" && it.vendor_id == family.vendor_id;
        if gpus.any(|gpu| !self.devices().any(|device| gpu.may_be(device))) {
            let advice = format!("This machine has an {vendor} GPU. The plugin needs {needs}.");
            Finding::problem(fact, advice)
        } else if let Some(device) = self.devices().find(is_of_family) {
            let advice = format!(
                "Programs can use {}. This plugin needs {needs}.",
                device.id()
            );
            Finding::note(fact, advice)
        } else {
            let advice =
                format!("No {vendor} GPU is visible on the PCI bus. One would need {needs}.");
            Finding::note(fact, advice)
        }
    }

    pub(super) fn gpus(&self) -> Vec<Finding> {
        if self.gpus.is_empty() {
            return vec![Finding::fine("there is none from AMD, Intel or NVIDIA")];
        }
        let examine = |gpu: &Gpu| {
            let devices = self.devices().filter(|device| gpu.may_be(device));
            match devices.map(Found::id).collect::<Vec<_>>().join(" or ") {
                ids if ids.is_empty() => Finding::note(
                    format_args!("{gpu}, is no plugin's device"),
                    "Its vendor's plugin says why, above.",
                ),
                ids => Finding::fine(format_args!("{gpu}, is {ids}")),
            }
        };
        self.gpus.iter().map(examine).collect()
    }
}

fn time_limit(device: &Found) -> Option<Finding> {
    device.has_time_limit.then(|| {
        Finding::note(
            format_args!(
                "{} has a time limit for kernels, as GPUs with a display do",
                device.id()
            ),
            "A kernel that runs for over a few seconds loses the device. Use shorter launches, \
             or another GPU.",
        )
    })
}
