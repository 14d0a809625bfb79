//! AArch64 with NEON, which has no masked accesses and no gathers.

use gantry_compiler::register_lanes;
use gantry_llvm::Backend;
use gantry_vectoriser::InstructionSet;

use super::Architecture;

pub fn level(name: &str) -> Option<Architecture> {
    (name == "aarch64").then_some(Architecture {
        backend: Backend::AARCH64,
        cpu: "generic",
        features: &["+neon"],
        has_fma: true,
        registers: 32,
        instruction_set: InstructionSet {
            lanes: register_lanes(name),
            smallest_masked: None,
            gathers: false,
            scatters: false,
            gathers_slowly: false,
            masks_freely: false,
            shuffles_freely: false,
        },
    })
}
