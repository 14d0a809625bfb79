//! Keeps infinities and NaNs meaningful under `-cl-finite-math-only` and `-cl-fast-relaxed-math`.
//!
//! Kernels that are built with those still mask with `-INFINITY` and start a minimum at `INFINITY`.
//! LLVM's `ninf` and `nnan` would make each such value poison. The other liberties stay.

use gantry_llvm::sys::{LLVMFastMathNoInfs, LLVMFastMathNoNaNs};
use gantry_llvm::{AttributePlace, Function, Module, Result};

const FUNCTION_PROMISES: [&str; 2] = ["no-infs-fp-math", "no-nans-fp-math"];
const REPLACEMENTS: [(&str, &str); 3] = [
    ("fast ", "reassoc nsz arcp contract afn "),
    ("nnan ", ""),
    ("ninf ", ""),
];

pub fn allow(module: Module<'_>) -> Result<Module<'_>> {
    let functions = module.functions();
    if !functions.iter().copied().any(assumes_finite_values) {
        return Ok(module);
    }
    for function in functions {
        for promise in FUNCTION_PROMISES {
            function.remove_attribute(AttributePlace::Function, promise);
        }
    }
    // The C API can add flags to an instruction, but not remove them.
    module.rewritten(|text| {
        if text.starts_with("nofpclass(") {
            return Some((text.find(')')? + 1, ""));
        }
        let found = REPLACEMENTS.iter().find(|(old, _)| text.starts_with(old));
        found.map(|&(old, new)| (old.len(), new))
    })
}

fn assumes_finite_values(function: Function<'_>) -> bool {
    let promises = |name| function.attribute(AttributePlace::Function, name).is_some();
    let mut instructions = function.instructions().into_iter();
    FUNCTION_PROMISES.into_iter().any(promises)
        || instructions
            .any(|it| it.fast_math_flags() & (LLVMFastMathNoInfs | LLVMFastMathNoNaNs) != 0)
}
