//! Keeps masks as wide as their vectors from block to block, on a processor without mask registers.
//!
//! LLVM would pass them in the narrowest form that fills a register, and pack and unpack them in every
//! iteration of a loop that lanes leave.

use std::collections::{HashMap, HashSet};

use gantry_llvm::{Builder, Function, IntPredicate, Opcode::*, Value};
use gantry_vectoriser::ir::{position_for_use, vector_like};

/// Only for masks of `lanes`, which fill one register: longer ones would crowd the values out. No pass
/// that folds casts may follow.
pub fn widen_between_blocks<'c>(builder: &Builder<'c>, function: Function<'c>, lanes: u32) {
    let is_mask = |each: &Value<'c>| {
        each.ty().is_vector()
            && each.ty().scalar().bits() == Some(1)
            && each.ty().element_count() == lanes.into()
    };
    let mut masks = Vec::from_iter(function.instructions().into_iter().filter(is_mask));
    let narrow = mixed_with_flags(&masks);
    masks.retain(|mask| !narrow.contains(mask));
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

/// The masks that a broadcast flag takes part in. LLVM computes those in the narrow form anyway.
fn mixed_with_flags<'c>(masks: &[Value<'c>]) -> HashSet<Value<'c>> {
    let mut pending = Vec::from_iter(masks.iter().copied().filter(|it| it.is(LLVMShuffleVector)));
    let mut found = HashSet::new();
    while let Some(mask) = pending.pop() {
        if !found.insert(mask) {
            continue;
        }
        pending.extend(mask.users().into_iter().filter(|it| it.ty() == mask.ty()));
        // Phis that feed one another have one form.
        if mask.is(LLVMPHI) {
            pending.extend(mask.operands().into_iter().filter(|it| it.is(LLVMPHI)));
        }
    }
    found
}
