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
    !back_edges(function).is_empty()
}

/// Each edge that leads back to an earlier block.
fn back_edges(function: Function<'_>) -> Vec<(Block<'_>, Block<'_>)> {
    let (mut earlier, mut edges) = (HashSet::new(), Vec::new());
    for block in function.reverse_postorder() {
        earlier.insert(block);
        let headers = block.successors().into_iter();
        edges.extend(
            headers
                .filter(|to| earlier.contains(to))
                .map(|to| (block, to)),
        );
    }
    edges
}

/// Whether some edge leads back to a block that is not on every path to that edge.
fn has_loop_with_several_entries(function: Function<'_>) -> bool {
    let start = function.entry().expect("it has a body");
    let mut edges = back_edges(function).into_iter();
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
