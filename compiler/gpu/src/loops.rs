//! Gives every loop one entry. The AMDGPU back end and Intel's compiler would do that themselves,
//! but wrongly where one branch leads to two entries.

use std::collections::HashSet;

use gantry_llvm::{Block, Function, Module, Result};

pub fn make_natural(module: &Module<'_>) -> Result<()> {
    let passes = "lower-switch,unreachableblockelim,break-crit-edges,fix-irreducible";
    for function in module.functions() {
        if !function.is_declaration() && has_loop_with_several_entries(function) {
            function.run_passes(passes, None)?;
        }
    }
    Ok(())
}

pub fn has_any(function: Function<'_>) -> bool {
    !function.back_edges().is_empty()
}

/// Whether some edge leads back to a block that is not on every path to that edge.
fn has_loop_with_several_entries(function: Function<'_>) -> bool {
    let start = function.entry().expect("it has a body");
    let mut edges = function.back_edges().into_iter();
    edges.any(|(from, header)| reaches_around(start, from, header))
}

/// Whether a path leads from `start` to `goal` without passing through `obstacle`.
fn reaches_around<'c>(start: Block<'c>, goal: Block<'c>, obstacle: Block<'c>) -> bool {
    let (mut seen, mut pending) = (HashSet::from([obstacle]), vec![start]);
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            if block == goal {
                return true;
            }
            pending.extend(block.successors());
        }
    }
    false
}
