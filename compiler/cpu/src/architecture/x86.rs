//! x86-64, from SSE2 to AVX-512.

use gantry_compiler::register_lanes;
use gantry_llvm::Backend;
use gantry_vectoriser::InstructionSet;

use super::Architecture;

pub fn level(name: &str) -> Option<Architecture> {
    let (cpu, registers, smallest_masked) = match name {
        "x86-64" => ("x86-64", 16, None),
        "x86-64-v2" => ("x86-64-v2", 16, None),
        "x86-64-v3" => ("x86-64-v3", 16, Some(4)),
        "x86-64-v4" => ("x86-64-v4", 32, Some(1)),
        _ => return None,
    };
    let lanes = register_lanes(name);
    Some(Architecture {
        backend: Backend::X86,
        cpu,
        // Without this, LLVM expands an AVX2 gather into a branch for each lane.
        features: &["+fast-gather"],
        has_fma: lanes >= 8,
        registers,
        instruction_set: InstructionSet {
            lanes,
            smallest_masked,
            gathers: lanes >= 8,
            scatters: lanes == 16,
            gathers_slowly: false,
            masks_freely: lanes == 16,
            shuffles_freely: lanes == 16,
        },
    })
}
