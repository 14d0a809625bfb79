//! OpenCL C and C++ for OpenCL to unoptimised `spir64` IR, by Clang.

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
    /// The module gets the lines, the text and the names of its source, for the sanitizer.
    pub keeps_source: bool,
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
    let mut attempt = |dialect| {
        let arguments = arguments::command_line(input, dialect);
        let module = shim::run(context, &arguments, &mut session);
        (module, std::mem::take(&mut session.log))
    };
    let without_gnu = |dialect| Dialect {
        has_gnu_keywords: false,
        ..dialect
    };
    let mut full = Dialect {
        has_gnu_keywords: true,
        has_wide_atomics: true,
        has_bit_operations: true,
        has_group_functions: false,
    };
    let (mut module, mut log) = attempt(full);
    // Only a program that misses those functions pays for their many declarations.
    let names = |start: &&str| String::from_utf8_lossy(&log).contains(start);
    if module.is_none() && ["'intel_sub_group_", "'work_group_"].iter().any(names) {
        full.has_group_functions = true;
        (module, log) = attempt(full);
    }
    if module.is_none() {
        // The program may use `asm` or `typeof` as a name. If both fail, fewer errors are nearer.
        let (plain_module, plain_log) = attempt(without_gnu(full));
        if plain_module.is_some() || plain_log.len() < log.len() {
            (module, log) = (plain_module, plain_log);
        }
    }
    // The program may define the names of those functions itself.
    let mentions = |text: &str| String::from_utf8_lossy(&log).contains(text);
    let narrow = Dialect {
        has_wide_atomics: !mentions(WIDE_ATOMICS_HEADER),
        has_bit_operations: !mentions("'bit_reverse'") && !mentions("'bitfield_"),
        ..full
    };
    if module.is_none() && narrow != full {
        let mut attempts = [narrow, without_gnu(narrow)].into_iter().map(attempt);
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
