//! Lowers a prepared program for a GPU. The steps that the targets share are at this level.

pub mod amdgpu;
mod division;
mod dot_product;
mod entry;
mod float_atomics;
mod foreign_math;
mod inlining;
pub mod intel;
mod loops;
pub mod nvptx;
mod read_only;
mod spaces;
pub mod spirv;
mod unroll;
mod work_item;

use gantry_llvm::{Module, Result, TargetMachine};

/// The caller has added the guards of [`division`], before any pass.
fn optimise(module: &Module<'_>, machine: &TargetMachine) -> Result<()> {
    let tidy = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";
    module.run_passes(tidy, Some(machine))?;
    read_only::mark_restricted_loads(module);
    unroll::mark_loops_over_private_arrays(module);
    module.run_passes("default<O3>", Some(machine))?;
    division::remove_guards(module)
}

/// Links IR in its text form into a module that `machine` has adopted.
fn link_text(module: &Module<'_>, text: &str, machine: &TargetMachine) -> Result<()> {
    let addition = Module::assemble(module.context(), text)?;
    machine.adopt(&addition);
    module.link(addition)
}
