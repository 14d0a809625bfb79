//! Carries out a plan. The function's own instructions serve the last item, and copies for the
//! other items go before them.

use std::collections::{HashMap, HashSet};

use gantry_llvm::{Block, Builder, Function, IntPredicate, Module, Opcode::*, Value};

use super::item_numbers;
use super::plan::Plan;
use crate::ir::{branch_likely, copy_blocks, int32, split_before};

/// For one item, its copy of each value that has one.
type Copies<'c> = HashMap<Value<'c>, Value<'c>>;

struct Repeater<'c> {
    builder: Builder<'c>,
    own: HashSet<Value<'c>>,
    /// For each item but the last.
    copies: Vec<Copies<'c>>,
}

/// Items that disagree at a guard go to `fallback`.
pub fn apply<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    mut plan: Plan<'c>,
    items: u32,
    fallback: Option<Block<'c>>,
) {
    let builder = Builder::new(module.context());
    let numbers = item_numbers(module);
    let copies_for = |item: u32| {
        let number = int32(&builder, item.into());
        numbers.iter().map(|&call| (call, number)).collect()
    };
    let mut repeater = Repeater {
        copies: (0..items - 1).map(copies_for).collect(),
        own: plan.own,
        builder,
    };
    for turn in &mut plan.turns {
        repeater.isolate(turn);
    }

    let mut phis = Vec::new();
    for block in function.reverse_postorder() {
        match plan.turns.iter().find(|turn| turn.contains(&block)) {
            Some(turn) if turn[0] == block => repeater.repeat_turn(turn),
            Some(_) => {}
            None => phis.extend(repeater.repeat_instructions(block, &numbers)),
        }
    }
    repeater.complete(&phis);
    for guard in plan.guards {
        repeater.check_agreement(guard, fallback.expect("guards have a fallback"));
    }
    for call in item_numbers(module) {
        call.replace_all_uses_with(int32(&repeater.builder, i64::from(items) - 1));
        call.erase();
    }
}

fn translate<'c>(copies: &Copies<'c>, value: Value<'c>) -> Value<'c> {
    copies.get(&value).copied().unwrap_or(value)
}

impl<'c> Repeater<'c> {
    /// Leaves the first block with just its branch, and adds a last one where all ways out meet.
    fn isolate(&mut self, turn: &mut Vec<Block<'c>>) {
        let builder = &self.builder;
        split_before(builder, turn[0].terminator().expect("a block has an end"));
        builder.branch(turn[0]);

        let mut targets = turn.iter().flat_map(|block| block.successors());
        let next = targets.find(|target| !turn.contains(target));
        let (next, last) = (next.expect("a way out"), turn[0].function().append_block());
        for block in turn.iter() {
            for (index, target) in block.successors().into_iter().enumerate() {
                if target == next {
                    block.set_successor(index, last);
                }
            }
        }
        for old in next.phis() {
            builder.position_at_end(last);
            let inner = builder.phi(old.ty());
            builder.position_before(old);
            let outer = builder.phi(old.ty());
            for (value, from) in old.incoming() {
                let phi = if turn.contains(&from) { inner } else { outer };
                phi.add_incoming(value, from);
            }
            outer.add_incoming(inner, last);
            old.replace_all_uses_with(outer);
            self.own.remove(&old);
            self.own.insert(outer);
            old.erase();
        }
        builder.position_at_end(last);
        builder.branch(next);
        turn.push(last);
    }

    fn repeat_turn(&mut self, turn: &[Block<'c>]) {
        let (first, last) = (turn[0], turn[turn.len() - 1]);
        let mut previous = first.predecessors()[0];
        for copies in &mut self.copies {
            let blocks = copy_blocks(&self.builder, turn, first.function(), copies);
            previous.set_successor(0, blocks[&first]);
            previous = blocks[&last];
        }
        previous.set_successor(0, first);
    }

    /// Returns the phis, whose copies still lack their inputs.
    fn repeat_instructions(&mut self, block: Block<'c>, numbers: &[Value<'c>]) -> Vec<Value<'c>> {
        let mut instructions = block.instructions();
        instructions.retain(|each| {
            self.own.contains(each) && !each.is_terminator() && !numbers.contains(each)
        });
        for &original in &instructions {
            self.builder.position_before(original);
            for copies in &mut self.copies {
                if original.is(LLVMPHI) {
                    copies.insert(original, self.builder.phi(original.ty()));
                    continue;
                }
                let copy = self.builder.copy(original);
                for (index, operand) in original.operands().into_iter().enumerate() {
                    copy.set_operand(index, translate(copies, operand));
                }
                copies.insert(original, copy);
            }
        }
        instructions.retain(|each| each.is(LLVMPHI));
        instructions
    }

    fn complete(&self, phis: &[Value<'c>]) {
        for phi in phis {
            for (value, from) in phi.incoming() {
                for copies in &self.copies {
                    copies[phi].add_incoming(translate(copies, value), from);
                }
            }
        }
    }

    fn check_agreement(&self, guard: Value<'c>, fallback: Block<'c>) {
        let builder = &self.builder;
        let condition = guard.branch_condition().expect("a guard has a condition");
        split_before(builder, guard);
        let agrees = |copies: &Copies<'c>| {
            let theirs = translate(copies, condition);
            builder.icmp(IntPredicate::LLVMIntEQ, theirs, condition)
        };
        let all = (self.copies.iter().map(agrees)).reduce(|all, one| builder.and(all, one));
        branch_likely(
            builder,
            all.expect("several items"),
            guard.block(),
            fallback,
        );
    }
}
