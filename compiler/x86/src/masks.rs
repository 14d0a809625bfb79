//! Keeps masks as wide as their vectors from block to block, on a processor without mask registers.
//!
//! LLVM would pass them in the narrowest form that fills a register, and pack and unpack them in every
//! iteration of a loop that lanes leave.

use std::collections::HashMap;

use gantry_llvm::{Builder, Function, IntPredicate, Opcode::*, Value};
use gantry_vectoriser::ir::{position_for_use, vector_like};

/// No pass that folds casts may follow.
pub fn widen_between_blocks<'c>(builder: &Builder<'c>, function: Function<'c>) {
    let is_mask = |each: &Value<'c>| {
        each.ty().is_vector()
            && each.ty().scalar().bits() == Some(1)
            && each.ty().element_count() > 4
    };
    let masks = Vec::from_iter(function.instructions().into_iter().filter(is_mask));
    let wide_type = |mask| vector_like(mask, builder.context().int_type(32));
    let widen = |mask| {
        builder.position_before(mask);
        if mask.is(LLVMPHI) {
            return builder.phi(wide_type(mask));
        }
        builder.position_before(
            mask.next_instruction()
                .expect("a block ends in a terminator"),
        );
        builder.cast(LLVMSExt, mask, wide_type(mask))
    };

    let mut wide = HashMap::new();
    for &mask in &masks {
        let mut users = mask.users();
        if !mask.is(LLVMPHI) {
            users.retain(|user| user.is(LLVMPHI) || user.block() != mask.block());
        }
        if users.is_empty() && !mask.is(LLVMPHI) {
            continue;
        }
        let widened = *wide.entry(mask).or_insert_with(|| widen(mask));
        for user in users.into_iter().filter(|user| !user.is(LLVMPHI)) {
            for index in (0..user.operand_count()).filter(|&index| user.operand(index) == mask) {
                position_for_use(builder, user, index);
                let narrowed = builder.icmp(IntPredicate::LLVMIntSLT, widened, widened.ty().zero());
                user.set_operand(index, narrowed);
            }
        }
    }
    let phis = Vec::from_iter(masks.into_iter().filter(|mask| mask.is(LLVMPHI)));
    for &phi in &phis {
        for (value, from) in phi.incoming() {
            // A constant or a parameter is widened on the way.
            builder.position_before(from.terminator().expect("a predecessor ends in a branch"));
            let widened = *wide.get(&value).unwrap_or(&value);
            wide[&phi].add_incoming(builder.int_cast(widened, wide_type(phi), true), from);
        }
    }
    for phi in phis {
        phi.replace_all_uses_with(phi.ty().poison());
        phi.erase();
    }
}
