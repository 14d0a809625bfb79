//! The levels of x86-64.

use std::sync::Once;

use crate::run::Build;

pub const MANY_LANES: &str = "lanes=32";

fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl")
}

/// Cargo would hide what `eprintln!` writes in a test that passes.
fn report_skip(instructions: &str) {
    let line = format!("SKIP  {instructions}: this processor lacks it\n");
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}

/// The default build for each instruction set that this machine can run. With only AVX2, LLVM
/// lowers the vectors for AVX-512 to that.
pub fn native_builds() -> Vec<Build> {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    static REPORTED: Once = Once::new();
    if !has_avx512() {
        REPORTED.call_once(|| report_skip("AVX-512"));
    }
    let levels = [
        ("x86-64", true),
        ("x86-64-v2", is_x86_feature_detected!("sse4.2")),
        ("x86-64-v3", has_avx2),
        ("x86-64-v4", has_avx2),
    ];
    let mut builds = Vec::new();
    for (architecture, is_present) in levels {
        if is_present {
            builds.push(Build {
                architecture,
                features: "",
                options: "",
            });
        } else {
            report_skip(architecture);
        }
    }
    builds
}

/// What to append to a build's features.
pub fn lacking_features() -> &'static str {
    if has_avx512() { "" } else { ",-avx512f" }
}
