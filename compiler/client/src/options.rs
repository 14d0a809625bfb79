//! The option strings of OpenCL's compile, link and build calls.
//!
//! They are bytes: a macro's value or a path need not be UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use serde::{Deserialize, Serialize};

use crate::Language;

/// The call that an option string was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compile,
    /// Options for the compiler have no effect here. Programs give one string to both calls.
    Link,
    Build,
    /// For strings that were accepted once and then stored. Another device's options are ignored.
    Any,
}

/// A version of OpenCL C, or of C++ for OpenCL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standard {
    Cl10,
    Cl11,
    #[default]
    Cl12,
    Cl20,
    Cl30,
    Cl31,
    /// Rests on OpenCL C 2.0.
    Cxx10,
    /// Rests on OpenCL C 3.0.
    Cxx2021,
}

/// The liberties that the compiler may take with floating point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MathOptions {
    pub single_precision_constants: bool,
    pub denormals_are_zero: bool,
    pub correctly_rounded_divide_sqrt: bool,
    pub mad_enable: bool,
    pub no_signed_zeros: bool,
    pub unsafe_optimisations: bool,
    pub finite_only: bool,
    pub fast_relaxed: bool,
}

/// Parsed options. The default is that of an empty string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    /// The string as given.
    pub text: Vec<u8>,
    /// `-DNAME`, `-DNAME=VALUE` and `-UNAME`, in order.
    pub macros: Vec<OsString>,
    pub include_directories: Vec<OsString>,
    pub standard: Standard,
    pub math: MathOptions,
    pub disable_optimisation: bool,
    /// `-g`.
    pub debug_info: bool,
    pub uniform_groups: bool,
    /// `-cl-kernel-arg-info`. The compiler describes the arguments with or without it.
    pub argument_info: bool,
    pub inhibit_warnings: bool,
    pub warnings_are_errors: bool,
    /// Other `-W` options, for Clang.
    pub diagnostics: Vec<String>,
    /// Those that the device's plugin has asked for.
    pub for_device: Vec<String>,
    pub create_library: bool,
    pub enable_link_options: bool,
    /// Lines about ignored options. The compiler puts them in the build log.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionsError {
    #[error("unknown option '{0}'")]
    Unknown(String),
    #[error("option '{0}' needs a value")]
    MissingValue(String),
    #[error("'{0}' is no macro name")]
    BadMacro(String),
    #[error(
        "'{0}' is no version of OpenCL C; use CL1.0, CL1.1, CL1.2, CL2.0, CL3.0, CL3.1, CLC++1.0 or CLC++2021"
    )]
    UnknownStandard(String),
    #[error("a quotation mark in the options is never closed")]
    UnclosedQuote,
    #[error("the options hold a NUL character")]
    Nul,
    #[error("option '{0}' is only for linking")]
    OnlyForLinking(String),
    #[error("option '-enable-link-options' needs '-create-library'")]
    LinkOptionsWithoutLibrary,
}

/// Prefixes of options that tune other vendors' compilers and leave a program's meaning alone.
const FOREIGN_PREFIXES: &[&str] = &[
    "-cl-nv-",
    "-nv-",
    "-cl-intel-",
    "-cl-arm-",
    "-qcom-",
    "-fbin-",
    "-fno-bin-",
    "-save-temps",
    "-fno-alias",
    "-fper-pointer-uav",
    "-funroll-loops",
    "-auto-prefetch-level",
];

impl Options {
    /// For a device that has no options of its own.
    pub fn parse(text: impl AsRef<[u8]>, stage: Stage) -> Result<Self, OptionsError> {
        Self::parse_for(text, stage, &Language::default())
    }

    pub fn parse_for(
        text: impl AsRef<[u8]>,
        stage: Stage,
        language: &Language,
    ) -> Result<Self, OptionsError> {
        let is_for_device =
            |word: &str| (language.option_prefixes.iter()).any(|start| word.starts_with(start));
        let mut options = Self {
            text: text.as_ref().to_owned(),
            ..Self::default()
        };
        let mut words = split(text.as_ref())?.into_iter();
        while let Some(word) = words.next() {
            if options.take_preprocessor_option(&word, &mut words)? {
                continue;
            }
            let word = String::from_utf8_lossy(&word).into_owned();
            if let Some(version) = word.strip_prefix("-cl-std=") {
                options.standard = Standard::parse(version)?;
            } else if options.take_link_option(&word) {
                if matches!(stage, Stage::Compile | Stage::Build) {
                    return Err(OptionsError::OnlyForLinking(word));
                }
            } else if is_for_device(&word) {
                options.for_device.push(word);
            } else if !options.take_common_option(&word) && stage != Stage::Any {
                return Err(OptionsError::Unknown(word));
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err(OptionsError::LinkOptionsWithoutLibrary);
        }
        options.math.add_implied();
        Ok(options)
    }

    fn take_link_option(&mut self, word: &str) -> bool {
        match word {
            "-create-library" => self.create_library = true,
            "-enable-link-options" => self.enable_link_options = true,
            _ => return false,
        }
        true
    }

    fn take_preprocessor_option(
        &mut self,
        word: &[u8],
        following: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<bool, OptionsError> {
        let Some((flag @ (b"-D" | b"-U" | b"-I"), joined)) = word.split_at_checked(2) else {
            return Ok(false);
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let value = match joined {
            [] => following.next(),
            _ => Some(joined.to_owned()),
        };
        let value = value.ok_or_else(|| OptionsError::MissingValue(text(flag)))?;
        if flag == b"-I" {
            self.include_directories.push(OsString::from_vec(value));
        } else if let [b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'$' | 0x80.., ..] = value[..] {
            let definition = [flag, &value].concat();
            self.macros.push(OsString::from_vec(definition));
        } else {
            return Err(OptionsError::BadMacro(text(&value)));
        }
        Ok(true)
    }

    fn take_common_option(&mut self, word: &str) -> bool {
        let math = &mut self.math;
        match word {
            "-cl-single-precision-constant" => math.single_precision_constants = true,
            "-cl-denorms-are-zero" => math.denormals_are_zero = true,
            "-cl-fp32-correctly-rounded-divide-sqrt" => math.correctly_rounded_divide_sqrt = true,
            "-cl-mad-enable" => math.mad_enable = true,
            // The specification spells it both ways.
            "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => math.no_signed_zeros = true,
            "-cl-unsafe-math-optimizations" => math.unsafe_optimisations = true,
            "-cl-finite-math-only" => math.finite_only = true,
            "-cl-fast-relaxed-math" => math.fast_relaxed = true,
            "-cl-opt-disable" => self.disable_optimisation = true,
            "-cl-uniform-work-group-size" => self.uniform_groups = true,
            "-cl-kernel-arg-info" => self.argument_info = true,
            "-w" => self.inhibit_warnings = true,
            "-Werror" => self.warnings_are_errors = true,
            "-g" => self.debug_info = true,
            "-cl-strict-aliasing" | "-cl-no-subgroup-ifp" => {}
            _ if word.len() > 2 && word.starts_with("-W") && !word.contains(',') => {
                self.diagnostics.push(word.to_owned());
            }
            _ if is_foreign(word) => self.warnings.push(format!(
                "warning: option '{word}' is for another compiler and is ignored"
            )),
            _ => return false,
        }
        true
    }
}

fn is_foreign(word: &str) -> bool {
    matches!(
        word,
        "-O" | "-O0" | "-O1" | "-O2" | "-O3" | "-O4" | "-O5" | "-Os"
    ) || FOREIGN_PREFIXES.iter().any(|start| word.starts_with(start))
}

impl MathOptions {
    fn add_implied(&mut self) {
        self.finite_only |= self.fast_relaxed;
        self.unsafe_optimisations |= self.fast_relaxed;
        self.no_signed_zeros |= self.unsafe_optimisations;
        self.mad_enable |= self.unsafe_optimisations;
    }
}

impl Standard {
    const ALL: [Self; 8] = [
        Self::Cl10,
        Self::Cl11,
        Self::Cl12,
        Self::Cl20,
        Self::Cl30,
        Self::Cl31,
        Self::Cxx10,
        Self::Cxx2021,
    ];

    /// The name that `-cl-std` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cl10 => "CL1.0",
            Self::Cl11 => "CL1.1",
            Self::Cl12 => "CL1.2",
            Self::Cl20 => "CL2.0",
            Self::Cl30 => "CL3.0",
            Self::Cl31 => "CL3.1",
            Self::Cxx10 => "CLC++1.0",
            Self::Cxx2021 => "CLC++2021",
        }
    }

    fn parse(name: &str) -> Result<Self, OptionsError> {
        if name.eq_ignore_ascii_case("CLC++") {
            return Ok(Self::Cxx10);
        }
        Self::ALL
            .into_iter()
            .find(|standard| standard.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| OptionsError::UnknownStandard(name.to_owned()))
    }
}

/// Splits at white space outside double quotes, and drops the quotes. A backslash escapes a quote
/// or a space; any other backslash stands for itself.
fn split(text: &[u8]) -> Result<Vec<Vec<u8>>, OptionsError> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quoted = false;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            0 => return Err(OptionsError::Nul),
            b'"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            b'\\' => {
                let escaped = bytes.next_if(|&next| next == b'"' || (next == b' ' && !quoted));
                word.get_or_insert_default().push(escaped.unwrap_or(b'\\'));
            }
            _ if byte.is_ascii_whitespace() && !quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quoted {
        return Err(OptionsError::UnclosedQuote);
    }
    words.extend(word);
    Ok(words)
}
