//! OpenCL C to unoptimised `spir64` IR, by Clang.

mod arguments;
mod encoding;
mod files;
mod shim;

use gantry_compiler::dependency::Dependency;
use gantry_compiler::{Header, Language, Options};
use gantry_llvm::{Context, Linkage, Module};

use files::{Files, PROGRAM_FOLDER};
use shim::Session;

pub struct Input<'a> {
    pub source: &'a [u8],
    pub headers: &'a [Header],
    pub options: &'a Options,
    pub language: &'a Language,
    /// As with NVIDIA's compiler, a multiplication may fuse with an addition in another statement,
    /// and `asm` is a keyword.
    pub follows_nvidia: bool,
}

pub struct Compilation<'c> {
    /// `None` if the source has errors.
    pub module: Option<Module<'c>>,
    pub log: String,
    /// The files that were looked for; `None` if the result also depends on the time.
    pub dependencies: Option<Vec<Dependency>>,
}

/// Relative paths start from the current directory.
pub fn compile<'c>(context: &'c Context, input: &Input<'_>) -> Compilation<'c> {
    let mut session = Session {
        files: Files::new(input.source, input.headers),
        log: Vec::new(),
        used_clock: false,
    };
    let arguments = arguments::command_line(input.options, input.language, input.follows_nvidia);
    let module = shim::run(context, &arguments, &mut session).inspect(keep_inline_definitions);
    let log = String::from_utf8_lossy(&session.log);
    Compilation {
        module,
        log: log.replace(&format!("{PROGRAM_FOLDER}/"), ""),
        dependencies: (!session.used_clock).then(|| session.files.into_dependencies()),
    }
}

/// In C99 a plain `inline` function needs a second definition elsewhere. No kernel has one.
fn keep_inline_definitions(module: &Module<'_>) {
    for function in module.functions() {
        if function.linkage() == Linkage::LLVMAvailableExternallyLinkage {
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
}
