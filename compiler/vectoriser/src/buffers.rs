//! Tells LLVM which accesses go to different buffers.
//!
//! This marks the accesses and not the pointers. `restrict` on a pointer would also let its loads
//! move across barriers.

use std::collections::HashSet;

use gantry_llvm::{Context, Function, Opcode::*, Value};

use crate::ir::accessed_pointer;

/// The metadata that is the same for two marked accesses if they go to the same buffer.
pub(crate) const SCOPE: &str = "alias.scope";

/// Marks the accesses through `buffers`, none of which reaches memory that is written through
/// another. Returns each access that it has marked, with the index of its buffer.
pub fn mark_separate<'c>(
    context: &'c Context,
    function: Function<'c>,
    buffers: &[Value<'c>],
) -> Vec<(Value<'c>, usize)> {
    let instructions = function.instructions();
    // The distance between two buffers would lead from one into the other.
    if instructions.iter().any(|each| each.is(LLVMPtrToInt)) {
        return Vec::new();
    }
    let domain = context.metadata_node(&[context.metadata_string("buffers")]);
    let scope = |index| {
        let name = context.metadata_string(&format!("buffer {index}"));
        context.metadata_node(&[name, domain])
    };
    let mut marked = Vec::new();
    for access in instructions {
        let start = accessed_pointer(access).and_then(origin);
        let Some(own) = buffers.iter().position(|&buffer| Some(buffer) == start) else {
            continue;
        };
        let others = (0..buffers.len()).filter(|&index| index != own);
        let others: Vec<_> = others.map(scope).collect();
        access.set_metadata(SCOPE, context.metadata_node(&[scope(own)]));
        access.set_metadata("noalias", context.metadata_node(&others));
        marked.push((access, own));
    }
    marked
}

/// The pointer from which `pointer` is derived, if that is the same on every path.
pub fn origin(pointer: Value<'_>) -> Option<Value<'_>> {
    let (mut pending, mut seen) = (vec![pointer], HashSet::new());
    let mut found = None;
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        match pointer.opcode() {
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast) => pending.push(pointer.operand(0)),
            Some(LLVMPHI) => pending.extend(pointer.operands()),
            Some(LLVMSelect) => pending.extend([pointer.operand(1), pointer.operand(2)]),
            _ if found.is_some() => return None,
            _ => found = Some(pointer),
        }
    }
    found
}
