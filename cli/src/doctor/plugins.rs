//! What each plugin finds, and what to do if it finds nothing.

use std::time::Duration;

use gantry_core::PluginFile;

use super::{Finding, loader};
use crate::devices::{Found, Listing};

/// The hardware behind one of the bundled plugins.
struct Family {
    plugin: &'static str,
    vendor: &'static str,
    pci_id: &'static str,
    needs: &'static str,
}

const FAMILIES: [Family; 3] = [
    Family {
        plugin: "cuda",
        vendor: "NVIDIA",
        pci_id: "0x10de",
        needs: "NVIDIA's driver with its libcuda.so.1; in a container, pass the GPU through",
    },
    Family {
        plugin: "hsa",
        vendor: "AMD",
        pci_id: "0x1002",
        needs: "the amdgpu kernel driver, access to /dev/kfd, and the package libhsa-runtime64-1",
    },
    Family {
        plugin: "i915",
        vendor: "Intel",
        pci_id: "0x8086",
        needs: "a Gen9 GPU on the i915 kernel driver, access to its render node, and Intel's libocloc",
    },
];

pub(super) fn examine(limit: Duration) -> Vec<Finding> {
    let files = gantry_core::plugin_files();
    if files.is_empty() {
        let advice = "Install Gantry again: its lib/gantry/plugins folder is missing or empty.";
        return vec![Finding::problem("there is no plugin", advice)];
    }
    let mut findings = Vec::new();
    for (position, file) in files.iter().enumerate() {
        let earlier = &files[..position];
        match earlier.iter().find(|earlier| earlier.name == file.name) {
            Some(winner) if winner.path == file.path => {}
            Some(winner) => findings.push(Finding::problem(
                format_args!("{} hides {}", winner.path.display(), file.path.display()),
                "Remove the one that you do not want.",
            )),
            None => findings.extend(examine_plugin(file, limit)),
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

fn examine_plugin(file: &PluginFile, limit: Duration) -> Vec<Finding> {
    let (name, path) = (&file.name, file.path.display());
    let listing = match Listing::from_child(Some(name), true, limit) {
        Ok(listing) => listing,
        Err(error) => {
            let advice = "Programs that load it will fail too. Update its driver, remove the file, \
                or leave it out of GANTRY_DEVICES.";
            return vec![Finding::problem(format_args!("{path}: {error:#}"), advice)];
        }
    };
    let found = listing.devices.iter();
    let mut findings: Vec<_> = found
        .map(|device| Finding::fine(format_args!("{device}, from {path}")))
        .collect();
    findings.extend(listing.devices.iter().filter_map(time_limit));
    let missing = listing.unavailable.iter();
    findings.extend(missing.map(|missing| explain(file, &missing.reason)));
    findings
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

fn explain(file: &PluginFile, reason: &str) -> Finding {
    let path = file.path.display().to_string();
    // The core names the file when it has refused it before any hook ran.
    if reason.starts_with(&path) {
        let otherwise = "Build it again against this Gantry, or remove it.";
        return Finding::problem(reason, loader::remedy(reason).unwrap_or(otherwise));
    }
    let fact = format!("{:<8} {reason}; tried {path}", file.name);
    match FAMILIES.iter().find(|family| family.plugin == file.name) {
        Some(family) if has_gpu(family.pci_id) => {
            let Family { vendor, needs, .. } = family;
            let advice = format!("This machine has an {vendor} GPU. The plugin needs {needs}.");
            Finding::problem(fact, advice)
        }
        Some(Family { vendor, needs, .. }) => Finding::note(
            fact,
            format_args!("No {vendor} GPU is visible on the PCI bus. One would need {needs}."),
        ),
        None => Finding::note(
            fact,
            "If you need its devices, remove the cause that it names.",
        ),
    }
}

fn has_gpu(pci_id: &str) -> bool {
    const DISPLAY_OR_ACCELERATOR: [&str; 2] = ["0x03", "0x12"];
    let entries = std::fs::read_dir("/sys/bus/pci/devices");
    entries.into_iter().flatten().flatten().any(|entry| {
        let read = |name| std::fs::read_to_string(entry.path().join(name)).unwrap_or_default();
        let class = read("class");
        let is_gpu = DISPLAY_OR_ACCELERATOR
            .iter()
            .any(|known| class.starts_with(known));
        is_gpu && read("vendor").trim() == pci_id
    })
}
