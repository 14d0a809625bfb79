//! A short benchmark of one device, on Gantry and on every other OpenCL driver that has it.
//!
//! Each driver is measured in a process of its own, by the same OpenCL calls and at the same sizes.

mod session;
mod workloads;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::devices::Found;
use crate::{child, icd, text};
use session::Session;
use workloads::{Measurement, WORKLOADS};

#[derive(Serialize, Deserialize)]
struct Request {
    library: String,
    device: Found,
    /// What Gantry's run has found, if this is another driver's.
    own: Option<Vec<Measurement>>,
}

#[derive(Serialize, Deserialize)]
struct Column {
    driver: String,
    measurements: Vec<Measurement>,
}

/// Prints the table, and returns whether Gantry's own run has given right results.
pub(super) fn run(out: &mut impl Write, device: &Found, limit: Duration) -> anyhow::Result<bool> {
    let id = device.id();
    let root = gantry_core::installation_root().context("cannot tell where Gantry is installed")?;
    let mut request = Request {
        library: root.join("lib/libgantry.so.1").display().to_string(),
        device: device.clone(),
        own: None,
    };
    writeln!(out, "\nBenchmark of {id}")?;
    let own = ask(&request, limit).and_then(|own| own.context("OpenCL does not offer the device"));
    let own = match own {
        Ok(own) => own.measurements,
        Err(error) => {
            writeln!(out, "  FAILED: {}", text::printable(&format!("{error:#}")))?;
            return Ok(false);
        }
    };
    print(out, icd::GANTRY, &own, None)?;

    request.own = Some(own.clone());
    let mut has_peer = false;
    let files = icd::files(&icd::vendors_folder());
    for library in files.iter().flat_map(|file| icd::library_in(file)) {
        request.library = library;
        match ask(&request, limit) {
            Ok(None) => {}
            Ok(Some(peer)) => {
                has_peer = true;
                print(out, &peer.driver, &peer.measurements, Some(&own))?;
            }
            Err(error) => {
                let line = format!("{} was not measured: {error:#}", request.library);
                writeln!(out, "  {}", text::printable(&line))?;
            }
        }
    }
    if !has_peer {
        writeln!(out, "  No other OpenCL driver has run on this device.")?;
    }
    Ok(true)
}

fn print(
    out: &mut impl Write,
    driver: &str,
    measurements: &[Measurement],
    own: Option<&[Measurement]>,
) -> std::io::Result<()> {
    writeln!(out, "  {}", text::printable(driver))?;
    for (row, (workload, measured)) in WORKLOADS.iter().zip(measurements).enumerate() {
        let rate = text::rate(workload.rate(measured), workload.unit);
        write!(out, "    {:<24}{rate:>20}", workload.name)?;
        if let Some(own) = own {
            let ratio = measured.seconds / own[row].seconds;
            write!(out, "    Gantry is {ratio:.2} times as fast")?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// Nothing, if the driver does not have the device.
fn ask(request: &Request, limit: Duration) -> anyhow::Result<Option<Column>> {
    let mut command = child::gantry(&["check", "--measure", &serde_json::to_string(request)?])?;
    command.env("GANTRY_DEVICES", request.device.id());
    child::run(&mut command, limit)?.answer()
}

/// The child's side of [`ask`].
pub(super) fn serve(request: &str) -> anyhow::Result<ExitCode> {
    child::answer(measure(&serde_json::from_str(request)?))
}

fn measure(request: &Request) -> anyhow::Result<Option<Column>> {
    let mut platforms = icd::Driver::open(&request.library)?.platforms;
    // Gantry may be registered too.
    platforms.retain(|it| (it.name().as_deref() == Some(icd::GANTRY)) == request.own.is_none());
    let Some(session) = Session::open(&platforms, &request.device, workloads::SOURCE)? else {
        return Ok(None);
    };
    let mut measurements = Vec::new();
    for (row, workload) in WORKLOADS.iter().enumerate() {
        let measured = match &request.own {
            Some(own) => workload.measure(&session, own[row].size),
            None => workload.measure_at_fitting_size(&session),
        };
        measurements.push(measured.context(workload.name)?);
    }
    let driver = session.description;
    Ok(Some(Column {
        driver,
        measurements,
    }))
}
