//! Compares whole vectors where code of one lane compares their elements one by one.
//!
//! `a.s0 == b.s0 || a.s1 == b.s1 || ...` would move every element to a scalar register. Each test
//! becomes one of a bit in the vectors' comparison instead, and LLVM then joins those.

use std::collections::HashMap;

use gantry_llvm::{Builder, Function, IntPredicate::*, Opcode::*, Value};

/// Fewer tests of one vector are no faster together.
const FEWEST_TESTS: usize = 4;

/// A comparison of one element of `vector` with the same element of `other`, or with that scalar.
struct Test<'c> {
    instruction: Value<'c>,
    vector: Value<'c>,
    other: Value<'c>,
    index: u64,
}

fn element_of(value: Value<'_>) -> Option<(Value<'_>, u64)> {
    let vector = value.is(LLVMExtractElement).then(|| value.operand(0))?;
    let (index, count) = (value.operand(1).as_unsigned()?, vector.ty().element_count());
    (index < count && count <= u64::from(u32::BITS)).then_some((vector, index))
}

impl<'c> Test<'c> {
    fn of(instruction: Value<'c>) -> Option<Self> {
        if !instruction.is_any(&[LLVMICmp, LLVMFCmp]) {
            return None;
        }
        let (vector, index) = element_of(instruction.operand(0))?;
        let other = match element_of(instruction.operand(1)) {
            Some((other, at)) if at == index && other.ty() == vector.ty() => other,
            _ => instruction.operand(1),
        };
        Some(Self {
            instruction,
            vector,
            other,
            index,
        })
    }

    fn predicate(&self) -> u32 {
        if self.instruction.is(LLVMICmp) {
            self.instruction.int_predicate() as u32
        } else {
            self.instruction.float_predicate() as u32
        }
    }

    /// Each test compares the vectors anew. `early-cse` keeps the first.
    fn read_from_bits(&self, builder: &Builder<'c>) {
        builder.position_before(self.instruction);
        let count = self.vector.ty().element_count() as u32;
        let other = if self.other.ty().is_vector() {
            self.other
        } else {
            builder.splat(self.other, count)
        };
        let results = if self.instruction.is(LLVMICmp) {
            builder.icmp(self.instruction.int_predicate(), self.vector, other)
        } else {
            builder.fcmp(self.instruction.float_predicate(), self.vector, other)
        };
        // An element that was never written must not spoil the others' bits.
        let bits = builder.bitcast(builder.freeze(results), builder.context().int_type(count));
        let bit = builder.and(bits, bits.ty().const_int(1 << self.index));
        let result = builder.icmp(LLVMIntNE, bit, bit.ty().zero());
        self.instruction.replace_all_uses_with(result);
        self.instruction.erase();
    }
}

/// Returns whether it has changed anything.
pub fn join<'c>(builder: &Builder<'c>, function: Function<'c>) -> bool {
    let tests = Vec::from_iter(function.instructions().into_iter().filter_map(Test::of));
    let kind = |test: &Test<'c>| (test.vector, test.other, test.predicate());
    let mut counts = HashMap::new();
    for test in &tests {
        *counts.entry(kind(test)).or_insert(0) += 1;
    }
    // The other side must outlive the tests that are replaced.
    let is_worth_it = |test: &&Test<'c>| {
        counts[&kind(test)] >= FEWEST_TESTS && !test.other.is_any(&[LLVMICmp, LLVMFCmp])
    };
    let joined = Vec::from_iter(tests.iter().filter(is_worth_it));
    joined.iter().for_each(|test| test.read_from_bits(builder));
    !joined.is_empty()
}
