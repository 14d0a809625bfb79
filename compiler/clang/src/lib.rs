//! OpenCL C to unoptimised `spir64` IR, by Clang.

mod arguments;
mod encoding;
mod files;
mod inline;
mod shim;

use gantry_compiler::dependency::Dependency;
use gantry_compiler::{Header, Language, Options};
use gantry_llvm::{Context, Module};

use arguments::Dialect;
use files::{Files, PROGRAM_FOLDER, WIDE_ATOMICS_HEADER};
use shim::Session;

pub struct Input<'a> {
    pub source: &'a [u8],
    pub headers: &'a [Header],
    pub options: &'a Options,
    pub language: &'a Language,
    /// As with NVIDIA's compiler, a multiplication may fuse with an addition in another statement.
    pub fuses_freely: bool,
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
        files: Files::new(input.source, input.headers, &input.language.built_ins),
        log: Vec::new(),
        used_clock: false,
    };
    let mut attempt = |has_gnu_keywords, has_wide_atomics| {
        let dialect = Dialect {
            has_gnu_keywords,
            has_wide_atomics,
        };
        let module = shim::run(
            context,
            &arguments::command_line(input, dialect),
            &mut session,
        );
        (module, std::mem::take(&mut session.log))
    };
    let (mut module, mut log) = attempt(true, true);
    if module.is_none() {
        // The program may use `asm` or `typeof` as a name. If both fail, fewer errors are nearer.
        let (plain_module, plain_log) = attempt(false, true);
        if plain_module.is_some() || plain_log.len() < log.len() {
            (module, log) = (plain_module, plain_log);
        }
    }
    if module.is_none() && String::from_utf8_lossy(&log).contains(WIDE_ATOMICS_HEADER) {
        // The program may define those functions itself.
        let mut attempts = [true, false].into_iter().map(|gnu| attempt(gnu, false));
        if let Some(success) = attempts.find(|(module, _)| module.is_some()) {
            (module, log) = success;
        }
    }
    Compilation {
        module: module.inspect(inline::share_definitions),
        log: String::from_utf8_lossy(&log).replace(&format!("{PROGRAM_FOLDER}/"), ""),
        dependencies: (!session.used_clock).then(|| session.files.into_dependencies()),
    }
}
