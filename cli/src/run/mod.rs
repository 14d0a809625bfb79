//! `gantry run`: points the loaders of OpenCL and OpenMP at Gantry, and becomes the program.

mod bypass;
mod rank;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, ensure};

use crate::devices::Listing;

#[derive(clap::Args)]
pub struct Options {
    /// The devices that the program sees, in order, such as cpu or cuda:1,cpu
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Under mpirun or srun, give each rank on a machine a GPU of its own
    #[arg(long)]
    per_rank: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let mut command = options.command()?;
    let error = command.exec();
    Ok(failed_to_start(&command, &error))
}

/// Runs a program to its end. Ctrl-C ends the program, and not what this process has to say about it.
pub fn wait_for(command: &mut Command) -> std::io::Result<ExitStatus> {
    let mut child = command.spawn()?;
    // SAFETY: ignoring a signal has no preconditions.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    child.wait()
}

pub fn as_a_shell_reports(status: ExitStatus) -> ExitCode {
    let signalled = status.signal().map(|signal| 128 + signal);
    ExitCode::from(status.code().or(signalled).unwrap_or(1) as u8)
}

/// Says why, and gives the status that a shell would.
pub fn failed_to_start(command: &Command, error: &std::io::Error) -> ExitCode {
    let program = command.get_program().display();
    eprintln!("gantry: cannot run {program}: {error}");
    let is_missing = error.kind() == std::io::ErrorKind::NotFound;
    ExitCode::from(if is_missing { 127 } else { 126 })
}

impl Options {
    /// The program, with the environment that leads it to Gantry.
    pub fn command(&self) -> anyhow::Result<Command> {
        self.command_preloading(&[])
    }

    /// As [`Self::command`], with further libraries from the folder of the stand-ins.
    pub fn command_preloading(&self, libraries: &[&str]) -> anyhow::Result<Command> {
        let root = usable_root()?;
        let library = root.join("lib/libgantry.so.1");
        ensure!(library.exists(), "{} is missing", library.display());

        if let Some(cause) = bypass::cause(&self.command[0]) {
            let program = self.command[0].display();
            eprintln!("gantry: {program} {cause}, so it offloads without Gantry");
        }
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        let stand_ins = root.join("lib/gantry/stand-ins");
        let vendors = root.join("lib/gantry/vendors");
        register_driver(&mut command, &vendors, &stand_ins, &library);
        command.env(
            "LD_LIBRARY_PATH",
            prepend(stand_ins.as_os_str(), "LD_LIBRARY_PATH"),
        );
        preload(&mut command, &stand_ins, libraries);
        command.envs(self.devices()?.map(|names| ("GANTRY_DEVICES", names)));
        Ok(command)
    }

    /// Refuses a device that is not there; an OpenMP program would quietly run on the host instead.
    fn devices(&self) -> anyhow::Result<Option<String>> {
        let names = self.device.as_deref();
        if self.per_rank {
            let rank = rank::local_rank()?;
            return Ok(Some(rank::device_for(rank, &Listing::require(names)?)));
        }
        if names.is_some() {
            Listing::require(names)?;
        }
        Ok(self.device.clone())
    }
}

/// The installation's folder, if the dynamic loader's variables can name it.
pub fn usable_root() -> anyhow::Result<PathBuf> {
    let root = gantry_core::installation_root();
    let root = root.context("cannot tell where Gantry is installed")?;
    let bytes = root.as_os_str().as_encoded_bytes();
    ensure!(
        !bytes.iter().any(|it| b":;".contains(it)),
        "Gantry lies in {}, and the library path cannot hold a colon or a semicolon",
        root.display()
    );
    Ok(root)
}

/// Makes Gantry the only driver that any ICD loader finds.
fn register_driver(command: &mut Command, vendors: &Path, stand_ins: &Path, library: &Path) {
    let named = std::fs::read_to_string(vendors.join("gantry.icd")).unwrap_or_default();
    // In a tree that has been moved, the other file serves. It names a stand-in, without a path.
    let is_in_place = Path::new(named.trim_end()) == library;
    command.env(
        "OCL_ICD_VENDORS",
        if is_in_place { vendors } else { stand_ins },
    );
    command.env_remove("OCL_ICD_FILENAMES");
}

fn preload(command: &mut Command, stand_ins: &Path, further: &[&str]) {
    /// Does for OpenMP programs what no plugin can, and reports another runtime.
    const ALWAYS: &str = "libgantry-gomp-preload.so";
    // The variable is split at spaces; a bare name is looked up on the library path.
    let has_space = stand_ins.as_os_str().as_encoded_bytes().contains(&b' ');
    let folder = if has_space { Path::new("") } else { stand_ins };
    let names = std::iter::once(&ALWAYS).chain(further);
    let paths = Vec::from_iter(names.map(|name| folder.join(name).into_os_string()));
    let libraries = paths.join(OsStr::new(":"));
    command.env("LD_PRELOAD", prepend(&libraries, "LD_PRELOAD"));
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
