//! Cuts long basic blocks, on which LLVM's schedulers and register allocator take quadratic time.

use gantry_llvm::{Builder, Linkage, Module, Opcode::*};
use gantry_vectoriser::ir::split_before;

const PIECE: usize = 400;
/// Shorter blocks stay whole, since a cut hides values from instruction selection.
const LONG: usize = 4 * PIECE;

pub fn cut(module: &Module<'_>) {
    let (builder, mut addresses) = (Builder::new(module.context()), Vec::new());
    for block in module.functions().into_iter().flat_map(|it| it.blocks()) {
        let mut code = block.instructions();
        code.retain(|each| !each.is_any(&[LLVMPHI, LLVMAlloca]));
        if code.len() < LONG {
            continue;
        }
        for (index, &first) in code.iter().step_by(PIECE).skip(1).enumerate() {
            let head = split_before(&builder, first);
            builder.branch(block);
            if index > 0 {
                addresses.push(head.address());
            }
        }
        addresses.push(block.address());
    }
    // The code generator would join the pieces again, unless their addresses are taken.
    if let Some(first) = addresses.first() {
        let ty = first.ty().array(addresses.len() as u64);
        let table = module.add_global("__gantry_pieces", ty, 0);
        table.set_initialiser(ty.const_aggregate(&addresses));
        table.set_linkage(Linkage::LLVMInternalLinkage);
        table.set_read_only(true);
    }
}
