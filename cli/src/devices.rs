//! `gantry devices`, and the same listing for the other subcommands.

use std::fmt;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use gantry_core::abi::GANTRY_TARGET_HAS_TIME_LIMIT;
use gantry_core::{Device, DeviceKind};
use serde::{Deserialize, Serialize};

use crate::{child, hardware, text};

/// Drivers of large machines take seconds to start.
pub const START_LIMIT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON: {"devices": [...], "unavailable": [...], "libraries": [...]}
    #[arg(long)]
    json: bool,
    /// Do not check that each device starts, which can take a second for a GPU
    #[arg(long)]
    no_start: bool,
}

/// The devices, and a reason for everything else. Scripts rely on the names of these fields.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub devices: Vec<Found>,
    pub unavailable: Vec<Missing>,
    /// The vendors' libraries that the bundled plugins have found.
    pub libraries: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub plugin: String,
    pub index: u32,
    pub name: String,
    /// `cpu`, `gpu` or `accelerator`.
    pub kind: String,
    pub vendor: String,
    pub vendor_id: u32,
    pub pci_address: Option<String>,
    pub architecture: String,
    /// The plugin's comma-separated refinements of the architecture.
    pub features: String,
    pub driver_version: String,
    pub compute_units: u32,
    pub memory_bytes: u64,
    /// The driver ends a kernel that runs for long.
    pub has_time_limit: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Missing {
    pub plugin: String,
    pub reason: String,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let listing = Listing::of_this_process(!options.no_start)?;
    let mut out = std::io::stdout().lock();
    if options.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&listing)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    for device in &listing.devices {
        writeln!(out, "{device}")?;
    }
    for Missing { plugin, reason } in &listing.unavailable {
        writeln!(out, "{plugin:<8} unavailable: {reason}")?;
    }
    if listing.devices.is_empty() && listing.unavailable.is_empty() {
        writeln!(out, "no plugin is installed")?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Listing {
    fn of_this_process(start: bool) -> anyhow::Result<Self> {
        let inventory = gantry_core::devices()?;
        let mut listing = Self::default();
        for missing in &inventory.unavailable {
            listing.add_missing(&missing.plugin, &missing.reason);
        }
        for device in &inventory.devices {
            match if start { device.start() } else { Ok(()) } {
                Ok(()) => listing.devices.push(Found::of(*device)),
                Err(error) => listing.add_missing(device.plugin(), &error.to_string()),
            }
        }
        let libraries = hardware::vendors_libraries(&listing.devices).into_iter();
        listing.libraries = libraries.map(|it| it.display().to_string()).collect();
        Ok(listing)
    }

    fn add_missing(&mut self, plugin: &str, reason: &str) {
        let (plugin, reason) = (plugin.to_owned(), reason.to_owned());
        self.unavailable.push(Missing { plugin, reason });
    }

    /// Has another process look, so that no plugin is loaded in this one. `names` is a list as in
    /// `GANTRY_DEVICES`.
    pub fn from_child(names: Option<&str>, start: bool, limit: Duration) -> anyhow::Result<Self> {
        let mut command = child::gantry(&["devices", "--json"])?;
        command.args((!start).then_some("--no-start"));
        command.envs(names.map(|names| ("GANTRY_DEVICES", names)));
        let outcome = child::run(&mut command, limit)?;
        let context = || format!("looking for {} failed", names.unwrap_or("devices"));
        if let Some(failure) = outcome.failure {
            bail!("{}: {failure}", context());
        }
        // A driver may print before and after it.
        let start = outcome.output.find("{\n  \"devices\"").unwrap_or(0);
        let mut reader = serde_json::Deserializer::from_str(&outcome.output[start..]);
        Self::deserialize(&mut reader).with_context(context)
    }

    /// The devices in `names`, each of which must be there; or, without names, all that are.
    pub fn require(names: Option<&str>) -> anyhow::Result<Vec<Found>> {
        let listing = Self::from_child(names, false, START_LIMIT)?;
        let is_refused = names.is_some() || listing.devices.is_empty();
        match listing.unavailable.first() {
            Some(Missing { plugin, reason }) if is_refused => {
                bail!("{plugin} is unavailable: {reason}")
            }
            _ if listing.devices.is_empty() => bail!("no plugin is installed"),
            _ => Ok(listing.devices),
        }
    }
}

impl Found {
    fn of(device: Device) -> Self {
        let info = device.info();
        let kind = match info.kind {
            DeviceKind::Cpu => "cpu",
            DeviceKind::Gpu => "gpu",
            DeviceKind::Accelerator => "accelerator",
        };
        Self {
            plugin: device.plugin().to_owned(),
            index: device.index(),
            name: info.name.clone(),
            kind: kind.to_owned(),
            vendor: info.vendor.clone(),
            vendor_id: info.vendor_id,
            pci_address: (device.extensions().identity.pci_address).map(text::pci_address),
            architecture: info.architecture.clone(),
            features: info.features.clone(),
            driver_version: info.driver_version.clone(),
            compute_units: info.compute_units,
            memory_bytes: info.memory_bytes,
            has_time_limit: device.extensions().target.flags & GANTRY_TARGET_HAS_TIME_LIMIT != 0,
        }
    }

    /// Its name in `GANTRY_DEVICES`.
    pub fn id(&self) -> String {
        format!("{}:{}", self.plugin, self.index)
    }
}

impl fmt::Display for Found {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{:<8} {} ({}, {} compute units, {})",
            self.id(),
            self.name,
            self.architecture,
            self.compute_units,
            text::bytes(self.memory_bytes)
        )
    }
}

/// The first device that this process sees.
pub fn first() -> anyhow::Result<Device> {
    let inventory = gantry_core::devices()?;
    match (inventory.devices.first(), inventory.unavailable.first()) {
        (Some(device), _) => Ok(*device),
        (None, Some(missing)) => bail!("{} is unavailable: {}", missing.plugin, missing.reason),
        (None, None) => bail!("no plugin is installed"),
    }
}
