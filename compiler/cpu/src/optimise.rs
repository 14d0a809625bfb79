//! Optimises the function for one work-item, before it is cut and vectorised.

use crate::processor::Processor;
use gantry_llvm::{Function, Module, Result};
use gantry_portable::definite::wrap_signed_arithmetic;
use gantry_vectoriser::ir::intrinsic_name;
use gantry_vectoriser::unroll;

/// Short, because code generation already takes most of a build, and free of passes that would
/// turn index arithmetic into forms that the vectoriser cannot follow.
const BEFORE_UNROLLING: &str = "early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm<allowspeculation>),simplifycfg,loop-simplify";
/// Unrolled blocks are merged first. Otherwise `instcombine` sinks all arithmetic below all loads,
/// whose results then fill the registers.
const UNROLLING_AND_AFTER: &str = "loop(loop-unroll-full),simplifycfg,sroa<modify-cfg>,early-cse<memssa>,\
    instcombine<no-verify-fixpoint>,simplifycfg,adce";

pub fn optimise<'c>(
    module: &Module<'c>,
    processor: &Processor,
    function: Function<'c>,
) -> Result<()> {
    let machine = Some(&processor.machine);
    function.run_passes("sroa<modify-cfg>", machine)?;
    wrap_signed_arithmetic(function);
    if processor.optimise {
        function.run_passes(BEFORE_UNROLLING, machine)?;
        unroll::mark_loops_over_private_arrays(module, function);
        function.run_passes(UNROLLING_AND_AFTER, machine)?;
    } else {
        function.run_passes("simplifycfg", machine)?;
    }
    forget_single_thread_facts(function);
    Ok(())
}

/// Removes what stops being true once one thread runs many work-items through the same code.
pub fn forget_single_thread_facts(function: Function<'_>) {
    for instruction in function.instructions() {
        let name = intrinsic_name(instruction).unwrap_or_default();
        if name.starts_with("llvm.lifetime.") || name == "llvm.experimental.noalias.scope.decl" {
            instruction.erase();
            continue;
        }
        for kind in ["alias.scope", "noalias", "tbaa", "tbaa.struct", "llvm.loop"] {
            instruction.remove_metadata(kind);
        }
    }
}
