//! The client of Gantry's kernel compiler.
//!
//! This crate is linked into the user's process, so it holds no LLVM. It parses options, keeps the
//! disk cache, and hands everything else to `gantry-compiler`, a process of its own whose death is
//! only a failed build. Every function may be called from any number of threads.
//!
//! Source becomes a [`ProgramBinary`], which is portable between devices and releases. Lowering
//! that for a [`Target`] gives an [`Executable`]: a device image and a description of its kernels.
//! A [`Generator`] makes further code from that, one kernel at a time.

mod assumptions;
mod binary;
pub mod cache;
pub mod checks;
pub mod dependency;
mod dot_product;
mod error;
mod generator;
pub mod image;
mod kernel;
mod language;
mod locate;
mod options;
mod pool;
pub mod printf;
pub mod protocol;
mod spawn;
mod specialisation;
mod target;

pub use assumptions::{Assumptions, KnownInteger};
pub use binary::{BinaryError, BinaryKind, ProgramBinary};
pub use dot_product::DotInstructions;
pub use error::{Error, ErrorKind};
pub use generator::Generator;
pub use kernel::{
    AccessQualifier, AddressQualifier, ArgumentInfo, ArgumentKind, Executable, Generated,
    Intermediate, KernelInfo, TypeQualifiers,
};
pub use language::{CXX_EXTENSION, Language};
pub use options::{MathOptions, Options, OptionsError, Stage, Standard};
pub use protocol::{Header, Output, SpecConstant};
pub use specialisation::{Effort, Grouping, Lanes, Specialisation, Vectors};
pub use target::{Properties, SMALL_PTX_ARGUMENT_BYTES, Target, register_lanes};

use std::fmt::Display;

use gantry_trace::{Kind, Span};
use protocol::{Job, Product, Request};

/// The most bytes that a source, a header or a SPIR-V module may hold.
pub const MAX_SOURCE_BYTES: usize = 256 << 20;

/// Compiles and links OpenCL C source. The output has an executable.
pub fn build(source: &[u8], options: &Options, target: &Target) -> Result<Output, Error> {
    check_size("the source", source)?;
    let source = source.to_vec();
    run(Job::Build { source }, options, target)
}

/// Compiles OpenCL C source to an object. `#include` finds `headers` before any file; of two
/// headers with one name, the first counts.
pub fn compile(
    source: &[u8],
    headers: &[Header],
    options: &Options,
    target: &Target,
) -> Result<Output, Error> {
    check_size("the source", source)?;
    for header in headers {
        check_size(&header.name.to_string_lossy(), &header.text)?;
    }
    let (source, headers) = (source.to_vec(), headers.to_vec());
    run(Job::Compile { source, headers }, options, target)
}

/// Links objects and libraries. The output has an executable unless `options` ask for a library.
pub fn link(
    inputs: &[&ProgramBinary],
    options: &Options,
    target: &Target,
) -> Result<Output, Error> {
    let inputs = inputs.iter().map(|&input| input.clone()).collect();
    run(Job::Link { inputs }, options, target)
}

/// Turns a binary of any kind into an executable for `target`, under the options it was made with.
pub fn lower(binary: &ProgramBinary, target: &Target) -> Result<Output, Error> {
    let (job, options) = lowering(binary, target)?;
    run(job, &options, target)
}

/// Lets [`lower`] take from the cache what the step that gave `binary` has left there under `origin`.
/// A program that saves its binaries then needs no compiler when it loads them.
pub fn prepare_to_lower(
    binary: &ProgramBinary,
    origin: &cache::Key,
    target: &Target,
) -> Option<()> {
    let cache = cache::Cache::from_environment()?;
    let (job, options) = lowering(binary, target).ok()?;
    let (key, _) = encode(job, &options, target).ok()?;
    if key != *origin {
        let mut output = cache::load_product(&cache, origin)?.into_program();
        output.log.clear();
        // An included file may have changed, and been built, since this binary was made.
        let is_same = output.binary == *binary && output.executable.is_some();
        let product = is_same.then(|| Product::Program(Box::new(output)))?;
        cache::store_product(&cache, &key, &[], &product);
    }
    Some(())
}

fn lowering(binary: &ProgramBinary, target: &Target) -> Result<(Job, Options), Error> {
    let options = Options::parse_for(&binary.options, Stage::Any, &target.language)
        .map_err(|error| Error::new(ErrorKind::Rejected, format!("error: {error}\n")))?;
    let inputs = vec![binary.clone()];
    let options = Options {
        create_library: false,
        warnings: Vec::new(),
        ..options
    };
    Ok((Job::Link { inputs }, options))
}

/// Reads a SPIR-V module into an object, which [`link`] or [`lower`] takes further.
pub fn translate_spirv(
    module: &[u8],
    constants: &[SpecConstant],
    options: &Options,
    target: &Target,
) -> Result<Output, Error> {
    check_size("the SPIR-V module", module)?;
    let (module, constants) = (module.to_vec(), constants.to_vec());
    run(Job::Translate { module, constants }, options, target)
}

/// Turns another compiler's self-contained bitcode, already for the target's triple, into an image.
pub fn lower_foreign(bitcode: &[u8], target: &Target) -> Result<Vec<u8>, Error> {
    check_size("the bitcode", bitcode)?;
    let bitcode = bitcode.to_vec();
    let (key, request) = encode(Job::LowerForeign { bitcode }, &Options::default(), target)?;
    Ok(load_or_ask(&key, "compile", || request)?.into_code().image)
}

/// The executable that does the compiling.
pub fn executable() -> Result<std::path::PathBuf, Error> {
    locate::compiler().map(|compiler| compiler.path)
}

fn check_size(what: &str, bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() <= MAX_SOURCE_BYTES {
        return Ok(());
    }
    let size = bytes.len();
    let log = format!("error: {what} has {size} bytes; the limit is {MAX_SOURCE_BYTES}\n");
    Err(Error::new(ErrorKind::Limit, log))
}

fn run(job: Job, options: &Options, target: &Target) -> Result<Output, Error> {
    let (key, request) = encode(job, options, target)?;
    let output = load_or_ask(&key, "compile", || request)?.into_program();
    Ok(Output {
        origin: Some(key),
        ..output
    })
}

/// A request's key in the cache, and its bytes.
fn encode(job: Job, options: &Options, target: &Target) -> Result<(cache::Key, Vec<u8>), Error> {
    let mut options = options.clone();
    options.disable_optimisation |= is_for_a_debugger(&job, &options, target);
    let request = protocol::encode(&Request {
        job,
        options,
        target: target.clone(),
    });
    Ok((
        cache::Key::new(&locate::compiler()?.identity, &request),
        request,
    ))
}

/// Many programs pass `-g` by habit, so it turns the optimiser off only for a debugger that is there.
fn is_for_a_debugger(job: &Job, options: &Options, target: &Target) -> bool {
    let has_debug_info = |input: &ProgramBinary| {
        Options::parse(&input.options, Stage::Any).is_ok_and(|options| options.debug_info)
    };
    let links_some = || matches!(job, Job::Link { inputs } if inputs.iter().any(has_debug_info));
    let host_images = [
        gantry_abi::GANTRY_IMAGE_X86_OBJECT,
        gantry_abi::GANTRY_IMAGE_AARCH64_OBJECT,
    ];
    host_images.contains(&target.image)
        && (options.debug_info || links_some())
        && gantry_os::is_debugged()
}

/// The product that the cache has under `key`, or else the compiler's answer to an encoded request.
fn load_or_ask(
    key: &cache::Key,
    activity: impl Display,
    request: impl FnOnce() -> Vec<u8>,
) -> Result<Product, Error> {
    if let Some(product) = load(key, &activity) {
        return Ok(product);
    }
    let mut span = Span::begin(Kind::Build, "a failed build");
    let reply = pool::exchange(&locate::compiler()?.path, &request())?;
    let product = reply.result?;
    if let (Some(cache), Some(dependencies)) =
        (cache::Cache::from_environment(), &reply.dependencies)
    {
        cache::store_product(&cache, key, dependencies, &product);
    }
    if let Some(span) = &mut span {
        span.rename(format!("{activity}{}", kernels_of(&product)));
    }
    Ok(product)
}

fn load(key: &cache::Key, activity: &dyn Display) -> Option<Product> {
    let cache = cache::Cache::from_environment()?;
    let mut span = Span::begin(Kind::Build, "search the cache");
    let product = cache::load_product(&cache, key)?;
    if let Some(span) = &mut span {
        span.rename(format!(
            "{activity}{}, from the cache",
            kernels_of(&product)
        ));
    }
    Some(product)
}

/// A program has no name, so a trace calls it after its first kernel.
fn kernels_of(product: &Product) -> String {
    let Product::Program(output) = product else {
        return String::new();
    };
    match output.executable.as_ref().map(|it| &it.kernels[..]) {
        Some([only]) => format!(" {}", only.name),
        Some([first, others @ ..]) => format!(" {} and {} more", first.name, others.len()),
        _ => String::new(),
    }
}
