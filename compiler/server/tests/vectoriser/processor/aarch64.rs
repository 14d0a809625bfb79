//! AArch64, where every processor has NEON.

use crate::run::Build;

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
