//! `gantry compile`.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use gantry_program::compiler::{self, BinaryError, Output, ProgramBinary, Stage, Target};

use crate::devices;

const SPIRV_MAGIC: u32 = 0x0723_0203;

#[derive(clap::Args)]
pub struct Options {
    /// OpenCL C source, a SPIR-V module or a program binary
    file: PathBuf,
    /// The device to build for, such as cpu or cuda:1 [default: the first]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Build for a device that need not be here: x86-64-v3, sm_90, gfx90a and so on
    #[arg(long, value_name = "ARCHITECTURE", conflicts_with = "device")]
    target: Option<String>,
    /// OpenCL build options, such as "-DN=4 -cl-std=CL3.0"
    #[arg(
        long,
        default_value = "",
        allow_hyphen_values = true,
        hide_default_value = true
    )]
    options: OsString,
    /// What to write [default: binary with --output; otherwise the build only fills the cache]
    #[arg(long, value_enum, value_name = "WHAT")]
    emit: Option<Product>,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Product {
    /// A program binary for clCreateProgramWithBinary; it loads on every device
    Binary,
    /// The device code, as text
    Assembly,
    /// The device code, as the plugin gets it
    Image,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let file = options.file.display();
    let source = std::fs::read(&options.file).with_context(|| format!("cannot read {file}"))?;
    let mut target = options.target()?;
    let product = (options.emit).or(options.output.as_ref().map(|_| Product::Binary));
    target.as_assembly = product == Some(Product::Assembly);
    let text = options.options.as_bytes();
    let build_options = compiler::Options::parse_for(text, Stage::Build, &target.language)?;
    let built = match build(&source, &build_options, &target) {
        Ok(built) => built,
        Err(error) => bail!("{file} does not build:\n{}", error.to_string().trim_end()),
    };
    let executable = built.executable.unwrap_or_default();
    eprint!("{}", built.log);
    for remark in &executable.remarks {
        eprintln!("{remark}");
    }

    let bytes = match product {
        None => return Ok(ExitCode::SUCCESS),
        Some(Product::Binary) => built.binary.encode(),
        Some(Product::Assembly) if str::from_utf8(&executable.image).is_err() => {
            bail!(
                "code for {} has no text form; use --emit image",
                target.architecture
            )
        }
        Some(Product::Assembly | Product::Image) => executable.image,
    };
    match &options.output {
        Some(path) => std::fs::write(path, bytes)
            .with_context(|| format!("cannot write {}", path.display()))?,
        None => std::io::stdout().write_all(&bytes)?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn target(&self) -> anyhow::Result<Target> {
        if let Some(architecture) = &self.target {
            let unknown = || format!("the compiler has no target {architecture}");
            return Target::for_architecture(architecture).with_context(unknown);
        }
        if let Some(name) = &self.device {
            // SAFETY: no other thread exists before the plugins are loaded.
            unsafe { std::env::set_var("GANTRY_DEVICES", name) };
        }
        let device = devices::first()?;
        let refusal = || format!("{device} takes no code that the compiler makes");
        gantry_program::target_of(device).with_context(refusal)
    }
}

fn build(source: &[u8], options: &compiler::Options, target: &Target) -> anyhow::Result<Output> {
    let spirv_magic = [SPIRV_MAGIC.to_le_bytes(), SPIRV_MAGIC.to_be_bytes()];
    if spirv_magic.iter().any(|magic| source.starts_with(magic)) {
        let object = compiler::translate_spirv(source, &[], options, target)?;
        return Ok(compiler::link(&[&object.binary], options, target)?);
    }
    Ok(match ProgramBinary::decode(source) {
        Err(BinaryError::NotABinary) => compiler::build(source, options, target)?,
        binary => compiler::lower(&binary?, target)?,
    })
}
