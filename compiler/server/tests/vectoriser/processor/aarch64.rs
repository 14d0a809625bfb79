//! AArch64, where every processor has NEON.

use crate::run::Build;

/// Two registers, as 32 are with AVX-512. Under qemu, more take minutes to compile.
pub const MANY_LANES: &str = "lanes=8";

pub fn native_builds() -> Vec<Build> {
    vec![Build {
        architecture: "aarch64",
        features: "",
        options: "",
    }]
}

pub fn lacking_features() -> &'static str {
    ""
}
