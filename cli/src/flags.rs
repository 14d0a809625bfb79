//! `gantry flags`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::{Command, ExitCode};

use anyhow::{Context, bail};

use crate::devices::Listing;

/// The versions of PTX that every gcc from 12 on can write.
const GCC_PTX_ARCHITECTURES: [u32; 4] = [53, 70, 75, 80];
/// Gantry's compiler reads the bitcode of this LLVM and of earlier ones.
const NEWEST_BITCODE: u32 = 22;

#[derive(clap::Args)]
pub struct Options {
    /// The compiler's command, such as clang-19, gcc or gfortran
    compiler: OsString,
    /// The device to build for, such as cpu or cuda:1 [default: the first]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// For OpenACC instead of OpenMP
    #[arg(long)]
    openacc: bool,
}

/// With its major version.
#[derive(Clone, Copy)]
enum Compiler {
    Llvm(u32),
    Gcc(u32),
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let compiler = Compiler::identify(&options.compiler)?;
    let device = Listing::require(options.device.as_deref())?.remove(0);
    let architecture = device.architecture.split(':').next().unwrap_or_default();
    let flags = compiler.flags(architecture, options.openacc);
    let flags = flags.with_context(|| format!("there are no flags for {}", device.id()))?;
    writeln!(std::io::stdout(), "{flags}")?;
    Ok(ExitCode::SUCCESS)
}

impl Compiler {
    fn identify(command: &OsStr) -> anyhow::Result<Self> {
        let name = command.display();
        let ask = |option: &str| {
            let output = Command::new(command).arg(option).output();
            let output = output.with_context(|| format!("cannot run {name}"))?;
            anyhow::Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        };
        let (about, version) = (ask("--version")?, ask("-dumpversion")?);
        match version.trim().split('.').next().map(str::parse) {
            Some(Ok(major)) if about.contains("lang version") => Ok(Self::Llvm(major)),
            Some(Ok(major)) if about.contains("Free Software Foundation") => Ok(Self::Gcc(major)),
            _ => bail!("{name} is none of clang, flang, gcc and gfortran"),
        }
    }

    fn flags(self, architecture: &str, is_openacc: bool) -> anyhow::Result<String> {
        let model = if is_openacc { "-fopenacc" } else { "-fopenmp" };
        let offload = match self {
            Self::Llvm(_) if is_openacc => bail!("only gcc and gfortran offload OpenACC"),
            Self::Llvm(version @ 18..=23) => llvm_flags(version, architecture)?,
            Self::Gcc(version @ 12..=16) => gcc_flags(version, architecture)?,
            Self::Llvm(version) => bail!("Gantry runs the code of LLVM 18 to 23, not {version}"),
            Self::Gcc(version) => bail!("Gantry runs the code of GCC 12 to 16, not {version}"),
        };
        Ok(format!("{model} {offload}"))
    }
}

/// An image for a GPU stays bitcode, so that Gantry can add the math functions.
fn llvm_flags(version: u32, architecture: &str) -> anyhow::Result<String> {
    if architecture.starts_with("x86-64") {
        return Ok("-fopenmp-targets=x86_64-pc-linux-gnu".into());
    }
    if architecture == "aarch64" {
        return Ok("-fopenmp-targets=aarch64-unknown-linux-gnu".into());
    }
    if !["sm_", "gfx"].iter().any(|it| architecture.starts_with(it)) {
        bail!("LLVM does not offload to {architecture}");
    }
    let runtime = match version {
        ..=20 => "-lomptarget.devicertl",
        21..=NEWEST_BITCODE => "-Xoffload-linker -lompdevice",
        _ => bail!("Gantry cannot read LLVM {version}'s bitcode; build with the vendor's toolkit"),
    };
    Ok(format!(
        "--offload-arch={architecture} -fopenmp-target-jit -nogpulib {runtime}"
    ))
}

fn gcc_flags(version: u32, architecture: &str) -> anyhow::Result<String> {
    if architecture.starts_with("x86-64") || architecture == "aarch64" {
        return Ok(match version {
            ..=14 => "-foffload=disable".into(),
            // These would take the host's code for proof of the initial device.
            _ => "-foffload=disable -fno-builtin-omp_is_initial_device".into(),
        });
    }
    // The driver compiles PTX for an earlier GPU for its own.
    let capability = architecture
        .strip_prefix("sm_")
        .and_then(|it| it.parse().ok());
    let ptx = GCC_PTX_ARCHITECTURES
        .into_iter()
        .rfind(|it| Some(*it) <= capability);
    let (target, option) = match ptx {
        Some(ptx) => ("nvptx-none", format!("-misa=sm_{ptx}")),
        None if capability.is_some() => ("nvptx-none", "-misa=sm_35".into()),
        None if architecture.starts_with("gfx") => {
            ("amdgcn-amdhsa", format!("-march={architecture}"))
        }
        None => bail!("GCC does not offload to {architecture}"),
    };
    Ok(format!(
        "-no-pie -foffload={target} -foffload-options={target}={option} -foffload-options=-lm"
    ))
}
