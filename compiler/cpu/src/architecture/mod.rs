//! What differs between instruction sets.

mod aarch64;
mod x86;

use gantry_llvm::Backend;
use gantry_vectoriser::InstructionSet;

pub struct Architecture {
    pub backend: Backend,
    /// LLVM's name for the processor, and features that it always gets.
    pub cpu: &'static str,
    pub features: &'static [&'static str],
    pub has_fma: bool,
    /// The number of vector registers.
    pub registers: u32,
    pub instruction_set: InstructionSet,
}

impl Architecture {
    pub fn named(name: &str) -> Option<Self> {
        x86::level(name).or_else(|| aarch64::level(name))
    }
}
