//! `gantry devices`.

use std::io::Write;
use std::process::ExitCode;

use gantry_core::{Device, DeviceKind, Unavailable};
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON: {"devices": [...], "unavailable": [...]}
    #[arg(long)]
    json: bool,
    /// Do not check that each device starts, which can take a second for a GPU
    #[arg(long)]
    no_start: bool,
}

/// The devices that really start, and a reason for everything else.
pub struct Survey {
    pub devices: Vec<Device>,
    /// Each with its plugin's name.
    pub reasons: Vec<(String, String)>,
}

impl Survey {
    pub fn take(start: bool) -> anyhow::Result<Self> {
        let inventory = gantry_core::devices()?;
        let pair = |missing: &Unavailable| (missing.plugin.clone(), missing.reason.clone());
        let mut survey = Self {
            devices: Vec::new(),
            reasons: inventory.unavailable.iter().map(pair).collect(),
        };
        for device in &inventory.devices {
            match if start { device.start() } else { Ok(()) } {
                Ok(()) => survey.devices.push(*device),
                Err(error) => survey
                    .reasons
                    .push((device.plugin().into(), error.to_string())),
            }
        }
        Ok(survey)
    }
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let survey = Survey::take(!options.no_start)?;
    let mut out = std::io::stdout().lock();
    if options.json {
        let reason =
            |(plugin, reason): &(String, String)| json!({"plugin": plugin, "reason": reason});
        let report = json!({
            "devices": survey.devices.iter().copied().map(to_json).collect::<Vec<_>>(),
            "unavailable": survey.reasons.iter().map(reason).collect::<Vec<_>>(),
        });
        writeln!(out, "{report:#}")?;
        return Ok(ExitCode::SUCCESS);
    }
    for device in &survey.devices {
        let info = device.info();
        writeln!(
            out,
            "{:<8} {} ({}, {} compute units, {:.1} GiB)",
            device.to_string(),
            info.name,
            info.architecture,
            info.compute_units,
            info.memory_bytes as f64 / f64::from(1 << 30)
        )?;
    }
    for (plugin, reason) in &survey.reasons {
        writeln!(out, "{plugin:<8} unavailable: {reason}")?;
    }
    if survey.devices.is_empty() && survey.reasons.is_empty() {
        writeln!(out, "no plugin is installed")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(device: Device) -> Value {
    let info = device.info();
    json!({
        "plugin": device.plugin(),
        "index": device.index(),
        "name": info.name,
        "kind": match info.kind {
            DeviceKind::Cpu => "cpu",
            DeviceKind::Gpu => "gpu",
            DeviceKind::Accelerator => "accelerator",
        },
        "vendor": info.vendor,
        "architecture": info.architecture,
        "driver_version": info.driver_version,
        "compute_units": info.compute_units,
        "memory_bytes": info.memory_bytes,
    })
}
