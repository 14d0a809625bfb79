//! `gantry run`: points the loaders of OpenCL and OpenMP at Gantry, and becomes the program.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, bail, ensure};

#[derive(clap::Args)]
pub struct Options {
    /// The devices that the program sees, in order, such as cpu or cuda:1,cpu
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let root = gantry_core::installation_root().context("cannot tell where Gantry is installed")?;
    let library = root.join("lib/libgantry.so.1");
    ensure!(library.exists(), "{} is missing", library.display());

    let program = &options.command[0];
    let mut command = Command::new(program);
    command.args(&options.command[1..]);
    // ocl-icd takes a library here. Khronos' loader finds no folder, and reads the next variable.
    command.env("OCL_ICD_VENDORS", &library);
    command.env("OCL_ICD_FILENAMES", &library);
    let stand_ins = root.join("lib/gantry/stand-ins");
    command.env(
        "LD_LIBRARY_PATH",
        prepend(stand_ins.as_os_str(), "LD_LIBRARY_PATH"),
    );
    preload(&mut command, &stand_ins);
    if let Some(devices) = &options.device {
        check_devices(devices)?;
        command.env("GANTRY_DEVICES", devices);
    }

    let error = command.exec();
    eprintln!("gantry: cannot run {}: {error}", program.display());
    // The statuses that a shell gives.
    let is_missing = error.kind() == std::io::ErrorKind::NotFound;
    Ok(ExitCode::from(if is_missing { 127 } else { 126 }))
}

/// Lets a gcc program tell that a region runs on the cpu device, which no libgomp plugin can do.
fn preload(command: &mut Command, stand_ins: &Path) {
    let name = "libgantry-gomp-preload.so";
    let path = stand_ins.join(name).into_os_string();
    // The variable is split at spaces; a bare name is looked up on the library path.
    let has_space = path.as_encoded_bytes().contains(&b' ');
    let library = if has_space { OsStr::new(name) } else { &path };
    command.env("LD_PRELOAD", prepend(library, "LD_PRELOAD"));
    // AddressSanitizer refuses to start behind any preloaded library, even one that leaves it alone.
    let order = OsStr::new("verify_asan_link_order=0");
    command.env("ASAN_OPTIONS", prepend(order, "ASAN_OPTIONS"));
}

fn prepend(first: &OsStr, variable: &str) -> OsString {
    let mut value = first.to_owned();
    if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
        value.extend([OsStr::new(":"), &rest]);
    }
    value
}

/// Refuses a device that is not there; an OpenMP program would quietly run on the host instead.
///
/// Another process looks, because `exec` would skip the plugins' `fini` hooks in this one.
fn check_devices(devices: &str) -> anyhow::Result<()> {
    let listing = Command::new(std::env::current_exe()?)
        .args(["devices", "--json", "--no-start"])
        .env("GANTRY_DEVICES", devices)
        .output()?;
    let report: serde_json::Value = serde_json::from_slice(&listing.stdout)
        .with_context(|| format!("looking for {devices} failed ({})", listing.status))?;
    if let Some(missing) = report["unavailable"].get(0) {
        let text = |key: &str| missing[key].as_str().unwrap_or_default();
        bail!("{} is unavailable: {}", text("plugin"), text("reason"));
    }
    Ok(())
}
