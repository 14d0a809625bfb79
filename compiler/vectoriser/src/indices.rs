//! Computes `int` indices in 64 bits where that gives the same value.
//!
//! An extension is linear only in vectors where its operand does not wrap, which needs a test. But
//! the extension of a sum without overflow is the sum of the extensions. Moving it inwards leaves
//! one test, of the work-item's id, that a variant makes on entry.

use crate::analysis::Analysis;
use crate::ir::inputs;
use gantry_llvm::{Builder, Function, Opcode::*, Value};
use std::collections::{HashMap, HashSet};

/// Says whether it changed the function, which leaves `analysis` out of date.
pub fn extend_early<'c>(
    builder: &Builder<'c>,
    analysis: &Analysis<'c>,
    function: Function<'c>,
) -> bool {
    let mut extender = Extender {
        builder,
        analysis,
        function,
        extended: HashMap::new(),
    };
    let mut extensions = function.instructions();
    extensions.retain(|&each| {
        (each.is(LLVMSExt) || (each.is(LLVMZExt) && each.is_non_negative()))
            && each.ty().bits() == Some(64)
            && each.operand(0).ty().bits() == Some(32)
            && analysis.shape(each).stride().is_some()
            && extender.passes_through(each.operand(0))
            && extender.has_early_leaves(each.operand(0))
    });
    for extension in &extensions {
        extension.replace_all_uses_with(extender.extend(extension.operand(0)));
    }
    !extensions.is_empty()
}

struct Extender<'a, 'c> {
    builder: &'a Builder<'c>,
    analysis: &'a Analysis<'c>,
    function: Function<'c>,
    extended: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Extender<'_, 'c> {
    /// Whether the extension of `value` should be made from those of its operands.
    fn passes_through(&self, value: Value<'c>) -> bool {
        let is_exact =
            value.is_any(&[LLVMAdd, LLVMSub, LLVMMul, LLVMShl]) && value.has_no_signed_wrap();
        let steps = self
            .analysis
            .shape(value)
            .stride()
            .is_some_and(|stride| stride != 0);
        steps && (is_exact || value.is_disjoint() || value.is(LLVMPHI))
    }

    /// Whether all the tests that would remain can be made on entry.
    fn has_early_leaves(&self, root: Value<'c>) -> bool {
        let (mut pending, mut seen) = (vec![root], HashSet::from([root]));
        while let Some(value) = pending.pop() {
            if self.passes_through(value) {
                pending.extend(inputs(value).into_iter().filter(|&each| seen.insert(each)));
            } else if !self.analysis.is_uniform(value) && !self.analysis.early.contains(&value) {
                return false;
            }
        }
        true
    }

    fn extend(&mut self, value: Value<'c>) -> Value<'c> {
        if let Some(&known) = self.extended.get(&value) {
            return known;
        }
        let (builder, long) = (self.builder, self.builder.context().int_type(64));
        let is_narrowed_exactly =
            value.is(LLVMTrunc) && value.has_no_signed_wrap() && value.operand(0).ty() == long;
        let wide = if is_narrowed_exactly {
            value.operand(0)
        } else if !self.passes_through(value) {
            self.position_after(value);
            builder.int_cast(value, long, true)
        } else if value.is(LLVMPHI) {
            builder.position_before(value);
            let phi = builder.phi(long);
            self.extended.insert(value, phi);
            for (incoming, from) in value.incoming() {
                phi.add_incoming(self.extend(incoming), from);
            }
            phi
        } else {
            let [left, right] = [0, 1].map(|side| self.extend(value.operand(side)));
            let opcode = value.opcode().expect("an instruction");
            builder.position_before(value);
            builder.binary(if opcode == LLVMOr { LLVMAdd } else { opcode }, left, right)
        };
        *self.extended.entry(value).or_insert(wide)
    }

    fn position_after(&self, value: Value<'c>) {
        let mut next = if value.is_instruction() {
            value.next_instruction()
        } else {
            self.function
                .entry()
                .and_then(|entry| entry.first_instruction())
        };
        while let Some(phi) = next.filter(|each| each.is(LLVMPHI)) {
            next = phi.next_instruction();
        }
        self.builder
            .position_before(next.expect("a block ends in a terminator"));
    }
}
