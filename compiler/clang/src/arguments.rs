//! Clang's command line for one compilation.

use std::ffi::{OsStr, OsString};

use gantry_compiler::{CXX_EXTENSION, Language, Standard};

use crate::Input;
use crate::files::{
    DEVICE_HEADER, GROUP_FUNCTIONS_HEADER, PROGRAM_FOLDER, SOURCE, SOURCE_NAME, SYSTEM_FOLDER,
    WIDE_ATOMICS_HEADER,
};

const FIXED: &[&str] = &[
    // Other triples bend vector and struct arguments to a host's calling convention.
    "-triple",
    "spir64",
    // The IR that an optimiser wants, not yet optimised: each target runs its own passes.
    "-O2",
    "-disable-llvm-passes",
    // Parsing the header that declares every built-in function would add 145 ms.
    "-finclude-default-header",
    "-fdeclare-opencl-builtins",
    "-nostdsysteminc",
    "-nobuiltininc",
    "-internal-isystem",
    SYSTEM_FOLDER,
    "-cl-kernel-arg-info",
    // Kernels in the wild reinterpret memory through pointer casts.
    "-relaxed-aliasing",
    "-ferror-limit",
    "20",
    "-fbracket-depth",
    "2048",
    "-fno-spell-checking",
    "-Wno-invalid-source-encoding",
    // Infinities and NaNs keep their meaning under relaxed math; see the portable stage.
    "-Wno-nan-infinity-disabled",
    // The full rules for complex products and quotients call a C library.
    "-complex-range=improved",
    "-DCL_VERSION_3_1=310",
    "-D__GANTRY__=1",
    // Programs take these to mean a consumer of SPIR, with other extensions than ours.
    "-U__SPIR__",
    "-U__SPIR64__",
    "-U__SPIR",
    "-U__SPIR64",
];

/// Goes with every kind of debug information.
const WITH_SOURCE: [&str; 4] = [
    "-dwarf-version=5",
    "-gembed-source",
    "-main-file-name",
    SOURCE_NAME,
];

/// Warnings that recent Clang made errors. Kernels in the wild were written for older compilers.
const ONCE_WARNINGS: &[&str] = &[
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=int-conversion",
    "-Wno-error=implicit-int",
    "-Wno-error=return-mismatch",
];

/// Clang 22 ends at OpenCL C 3.0. Version 3.1 adds only functions, which extensions declare.
const OPENCL_C_3_1: [&str; 3] = [
    "-cl-std=CL3.0",
    "-U__OPENCL_C_VERSION__",
    "-D__OPENCL_C_VERSION__=310",
];

/// How the features begin that belong to an extension which works in every version.
const EXTENSION_FEATURES: [&str; 2] = ["__opencl_c_integer_dot_product", "__opencl_c_kernel_clock"];

const BIT_OPERATIONS: &str = "cl_khr_extended_bit_ops";

/// What is accepted beyond OpenCL C 3.0. Each takes names from the program.
#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    /// `asm` and `typeof`.
    pub has_gnu_keywords: bool,
    /// `atomic_add` and its kin take 64-bit integers.
    pub has_wide_atomics: bool,
    /// `bit_reverse` and the `bitfield_` functions.
    pub has_bit_operations: bool,
    /// The functions of `group_functions.h`.
    pub has_group_functions: bool,
}

pub fn command_line(input: &Input<'_>, dialect: Dialect) -> Vec<OsString> {
    let (options, language, math) = (input.options, input.language, &input.options.math);
    let has_sub_groups = language.has("__opencl_c_subgroups");
    let switches = [
        (input.fuses_freely, "-ffp-contract=fast-honor-pragmas"),
        (!input.keeps_source, "-discard-value-names"),
        (dialect.has_gnu_keywords, "-fgnu-keywords"),
        (
            math.single_precision_constants,
            "-cl-single-precision-constant",
        ),
        (
            math.correctly_rounded_divide_sqrt,
            "-cl-fp32-correctly-rounded-divide-sqrt",
        ),
        (math.mad_enable, "-cl-mad-enable"),
        (math.no_signed_zeros, "-cl-no-signed-zeros"),
        (math.unsafe_optimisations, "-cl-unsafe-math-optimizations"),
        (math.finite_only, "-cl-finite-math-only"),
        (math.fast_relaxed, "-cl-fast-relaxed-math"),
        (options.uniform_groups, "-cl-uniform-work-group-size"),
        (options.inhibit_warnings, "-w"),
        (options.warnings_are_errors, "-Werror"),
        // Clang defines this only for OpenCL C 3.0, and hides the functions without it.
        (
            matches!(options.standard, Standard::Cl20 | Standard::Cxx10) && has_sub_groups,
            "-D__opencl_c_subgroups=1",
        ),
        // OpenCL 3.1 requires sub-groups.
        (has_sub_groups, "-D__OPENCL_VERSION__=310"),
        (!has_sub_groups, "-D__OPENCL_VERSION__=300"),
        // The sub-group extensions need the basic functions in earlier versions too.
        (has_sub_groups, "-D__opencl_subgroup_builtins=1"),
        (!language.has("__opencl_c_images"), "-U__IMAGE_SUPPORT__"),
    ];
    let mut words = FIXED.to_vec();
    words.extend(switches.iter().filter(|(on, _)| *on).map(|(_, word)| word));
    if !options.warnings_are_errors {
        words.extend(ONCE_WARNINGS);
    }
    if options.debug_info {
        words.push("-debug-info-kind=standalone");
        words.extend(WITH_SOURCE);
    } else if input.keeps_source {
        words.push("-debug-info-kind=line-tables-only");
        words.extend(WITH_SOURCE);
    }
    if dialect.has_wide_atomics {
        words.extend(["-include", WIDE_ATOMICS_HEADER]);
    }
    if dialect.has_group_functions {
        words.extend(["-include", GROUP_FUNCTIONS_HEADER]);
    }
    if !language.built_ins.is_empty() {
        // Found in the system's folder, so that the program's `-W` options do not apply to it.
        words.extend(["-include", DEVICE_HEADER]);
    }

    let mut words: Vec<String> = words.into_iter().map(str::to_owned).collect();
    match options.standard {
        Standard::Cl31 => words.extend(OPENCL_C_3_1.map(str::to_owned)),
        known => words.push(format!("-cl-std={}", known.name())),
    }
    words.extend(optional_parts(language, dialect));
    words.push(format!("-fmacro-prefix-map={PROGRAM_FOLDER}/="));
    words.push(format!("-fdebug-prefix-map={PROGRAM_FOLDER}/="));
    words.extend(options.diagnostics.iter().cloned());

    let mut words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    words.extend(options.macros.iter().cloned());
    let given = options.include_directories.iter().map(OsString::as_os_str);
    let (first, last) = (OsStr::new(PROGRAM_FOLDER), OsStr::new("."));
    for directory in [first].into_iter().chain(given).chain([last]) {
        words.extend(["-I".into(), directory.to_owned()]);
    }
    words.extend(["-x", "cl", SOURCE].map(OsString::from));
    words
}

/// The words that enable the device's extensions and features.
fn optional_parts(language: &Language, dialect: Dialect) -> Vec<String> {
    let is_offered = |name: &&str| {
        *name != CXX_EXTENSION && (dialect.has_bit_operations || *name != BIT_OPERATIONS)
    };
    let offered = || language.names().filter(is_offered);
    let enabled: String = offered().map(|name| format!(",+{name}")).collect();
    // Clang defines only the extensions that it knows, and some only from OpenCL C 2.0.
    let is_in_every_version = |name: &&str| {
        !name.starts_with("__opencl_c_")
            || (EXTENSION_FEATURES.iter()).any(|start| name.starts_with(start))
    };
    let macros = offered().filter(is_in_every_version);
    std::iter::once(format!("-cl-ext=-all{enabled}"))
        .chain(macros.map(|name| format!("-D{name}=1")))
        .collect()
}
