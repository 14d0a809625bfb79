use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use gantry_compiler::{Options, OptionsError, Stage, Standard};
use proptest::prelude::*;
use proptest::string::bytes_regex;

use crate::seeded;

fn build(text: &str) -> Result<Options, OptionsError> {
    Options::parse(text, Stage::Build)
}

#[test]
fn values_are_joined_separate_or_quoted() {
    let options = build(
        "-D A=1\n-DB -U A\t-DS=\\\"x\\\" -D \"T=unsigned int\" -Ia\\ b -I \"old -DSTRAY\" -IC:\\x",
    )
    .unwrap();
    assert_eq!(
        options.macros,
        ["-DA=1", "-DB", "-UA", "-DS=\"x\"", "-DT=unsigned int"]
    );
    assert_eq!(options.include_directories, ["a b", "old -DSTRAY", "C:\\x"]);
}

#[test]
fn relaxed_math_implies_the_rest() {
    let options = build("-cl-fast-relaxed-math -cl-std=CL3.0").unwrap();
    let math = options.math;
    assert!(
        math.finite_only && math.unsafe_optimisations && math.no_signed_zeros && math.mad_enable
    );
    assert_eq!(options.standard, Standard::Cl30);
}

#[test]
fn other_vendors_options_warn() {
    assert_eq!(
        build("-cl-nv-maxrregcount=32 -O3 -w")
            .unwrap()
            .warnings
            .len(),
        2
    );
}

#[test]
fn each_fault_is_named() {
    use OptionsError::*;
    assert_eq!(build("-frobnicate"), Err(Unknown("-frobnicate".into())));
    assert_eq!(build("-w -I"), Err(MissingValue("-I".into())));
    assert_eq!(build("-D -w"), Err(BadMacro("-w".into())));
    assert_eq!(build("-cl-std=CL9"), Err(UnknownStandard("CL9".into())));
    assert_eq!(build("-I \"open"), Err(UnclosedQuote));
    assert_eq!(
        build("-create-library"),
        Err(OnlyForLinking("-create-library".into()))
    );
    assert_eq!(
        Options::parse("-enable-link-options", Stage::Link),
        Err(LinkOptionsWithoutLibrary)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_quoted_path_is_one_path(path in bytes_regex(r#"(?-u)[^"\\\x00]{1,30}"#).unwrap()) {
        let text = [b"-DA -I \"", &path[..], b"\" -DB"].concat();
        let options = Options::parse(text, Stage::Build).unwrap();
        prop_assert_eq!(options.include_directories, [OsString::from_vec(path)]);
        prop_assert_eq!(options.macros, ["-DA", "-DB"]);
    }

    /// A program binary stores its options, and lowering parses them again.
    #[test]
    fn what_is_accepted_parses_again(text in "(-D|-I|-W|-w|-cl-std=|CL1.2|-cl-mad-enable|[ \"\\\\aé\0]| ){0,8}") {
        match build(&text) {
            Ok(options) => prop_assert_eq!(Options::parse(&options.text, Stage::Any), Ok(options)),
            Err(error) => prop_assert!(error.to_string().len() > 10),
        }
    }
}
