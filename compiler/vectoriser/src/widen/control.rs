//! Control flow: uniform branches stay branches, and divergent ones become masks.
//!
//! Blocks are emitted along the dominator tree. A block that all its parent's lanes reach together
//! is jumped to. Any other is *deferred*: each edge to it only notes its lanes and phi values in
//! variables, and it runs, if any lane waits for it, after the siblings before it.

use super::{Emitter, Mask, Wide};
use crate::analysis::Shape;
use crate::ir::{is_arithmetic, is_division, leaf_types};
use gantry_llvm::{Block, Opcode::*, Value};
use std::collections::{HashMap, HashSet};

/// Up to this many instructions are cheaper to run for no lane than to branch around.
const CHEAP_BLOCK: usize = 24;
/// How far [`is_scaled`] looks.
const MAX_FACTORS: u32 = 6;

#[derive(Default)]
pub struct Flow<'c> {
    /// Where to jump to start each source block; for a loop header, to start another iteration.
    labels: HashMap<usize, Block<'c>>,
    /// The variable for a predicated block's mask, or for whether another deferred block was reached.
    arrivals: HashMap<usize, Value<'c>>,
    /// The variable for the lanes that are still in each divergent loop.
    iterating: HashMap<usize, Value<'c>>,
    /// The variables that stand for each phi.
    phis: HashMap<Value<'c>, Wide<'c>>,
}

/// Sibling blocks, each with the place to go when it is done.
struct Chain<'c> {
    start: Block<'c>,
    links: Vec<(usize, Block<'c>)>,
}

impl<'c> Wide<'c> {
    fn fields(&self) -> impl Iterator<Item = Value<'c>> {
        self.first
            .into_iter()
            .chain(self.guard)
            .chain(self.parts.clone())
            .chain(self.packed)
    }
}

impl<'c> Emitter<'_, 'c> {
    /// Emits the whole function, and leaves the builder at its end.
    pub(super) fn emit_body(&mut self, mask: Mask<'c>) {
        let end = self.new_block();
        self.emit_subtree(0, mask, true, end);
        self.builder.position_at_end(end);
    }

    fn is_deferred(&self, block: usize) -> bool {
        self.analysis.divergence.predicated[block] || self.analysis.divergence.joins[block]
    }

    /// Emits `block` and all that hangs below it. `occupied` says that the mask is not empty.
    fn emit_subtree(&mut self, block: usize, mask: Mask<'c>, occupied: bool, next: Block<'c>) {
        let graph = &self.analysis.graph;
        let Some(this_loop) = graph.loop_headed_by(block) else {
            return self.emit_block(block, &graph.children[block], mask, occupied, next);
        };
        let (inside, after): (Vec<usize>, Vec<usize>) = graph.children[block]
            .iter()
            .partition(|&&child| this_loop.contains(child));
        let after = self.open_chain(&after, next);
        let iterating =
            self.analysis.divergence.divergent_loop[block].then(|| self.variable(self.mask_type()));
        if let Some(variable) = iterating {
            self.builder.store(self.mask_vector(mask), variable);
            self.flow.iterating.insert(block, variable);
        }
        self.start_rows(block);
        let header = self.new_block();
        self.flow.labels.insert(block, header);
        self.builder.branch(header);
        self.builder.position_at_end(header);
        let inner_mask = iterating.map_or(mask, |variable| {
            Mask::of(self.builder.load(self.mask_type(), variable))
        });
        self.emit_block(block, &inside, inner_mask, true, after.start);
        self.close_chain(&after, mask);
    }

    fn emit_block(
        &mut self,
        block: usize,
        children: &[usize],
        mask: Mask<'c>,
        occupied: bool,
        next: Block<'c>,
    ) {
        for instruction in self.analysis.graph.blocks[block].instructions() {
            if instruction.is(LLVMPHI) {
                self.read_phi(instruction);
            } else if !instruction.is_terminator() {
                self.emit_instruction(instruction, mask);
            } else if instruction.is(LLVMRet) && instruction.operand_count() > 0 {
                self.keep_result(instruction.operand(0));
            }
        }
        let chain = self.open_chain(children, next);
        self.emit_branch(block, mask, occupied, chain.start);
        self.close_chain(&chain, mask);
    }

    /// Makes labels and fresh variables for `blocks`, before any edge to them is emitted.
    fn open_chain(&mut self, blocks: &[usize], next: Block<'c>) -> Chain<'c> {
        let mut chain = Chain {
            start: next,
            links: Vec::new(),
        };
        for &block in blocks.iter().rev() {
            let label = self.new_block();
            self.flow.labels.insert(block, label);
            chain.links.insert(0, (block, chain.start));
            if self.is_deferred(block) {
                chain.start = label;
                let is_predicated = self.analysis.divergence.predicated[block];
                let nobody = if is_predicated {
                    self.mask_type().zero()
                } else {
                    self.boolean(false)
                };
                let arrivals = self.variable(nobody.ty());
                self.builder.store(nobody, arrivals);
                self.flow.arrivals.insert(block, arrivals);
            }
            for phi in self.analysis.graph.blocks[block].phis() {
                self.declare_phi(phi);
            }
        }
        chain
    }

    fn close_chain(&mut self, chain: &Chain<'c>, parent_mask: Mask<'c>) {
        for &(block, next) in &chain.links {
            let label = self.flow.labels[&block];
            label.move_after(self.builder.block());
            self.builder.position_at_end(label);
            let (mut mask, mut condition, mut occupied) = (parent_mask, None, true);
            if self.analysis.divergence.predicated[block] {
                mask = Mask::of(
                    self.builder
                        .load(self.mask_type(), self.flow.arrivals[&block]),
                );
                occupied = !self.is_cheap(block);
                condition = occupied.then(|| self.any_active(mask));
            } else if self.is_deferred(block) && !self.is_inevitable(block) {
                condition = Some(
                    self.builder
                        .load(self.boolean(true).ty(), self.flow.arrivals[&block]),
                );
            }
            if let Some(condition) = condition {
                let body = self.new_block();
                if self.analysis.graph.is_rare(block) {
                    self.branch_likely(self.builder.not(condition), next, body);
                } else {
                    self.builder.branch_if(condition, body, next);
                }
                self.builder.position_at_end(body);
            }
            self.emit_subtree(block, mask, occupied, next);
        }
    }

    /// Whether running `block` with no active lane is harmless and quick.
    fn is_cheap(&self, block: usize) -> bool {
        let graph = &self.analysis.graph;
        let branches =
            graph.successors[block].len() > 1 && !self.analysis.divergence.divergent_branch[block];
        if branches || !graph.children[block].is_empty() || graph.loop_headed_by(block).is_some() {
            return false;
        }
        if graph.is_rare(block) {
            return false;
        }
        // Only a join's phis blend. Others would lose what another edge has written.
        let overwrites_phis = |&to: &usize| {
            to > block && !self.analysis.divergence.joins[to] && !graph.blocks[to].phis().is_empty()
        };
        if graph.successors[block].iter().any(overwrites_phis) {
            return false;
        }
        let instructions = graph.blocks[block].instructions();
        let is_light = |each: &Value<'c>| {
            is_arithmetic(*each) && !is_division(*each) && !each.is_any(&[LLVMFDiv, LLVMFRem])
        };
        instructions.len() <= CHEAP_BLOCK
            && instructions
                .iter()
                .all(|each| each.is(LLVMPHI) || each.is_terminator() || is_light(each))
    }

    /// Whether every path from the parent of `block` leads to it.
    fn is_inevitable(&self, block: usize) -> bool {
        let graph = &self.analysis.graph;
        let parent = graph.parent[block];
        let follows_loop = graph
            .loop_headed_by(parent)
            .is_some_and(|each| !each.contains(block));
        let (mut pending, mut seen) = (vec![parent], HashSet::from([parent, block]));
        while let Some(from) = pending.pop() {
            let escapes =
                |&to: &usize| to > block || to < parent || (to == parent && !follows_loop);
            if graph.successors[from].is_empty() || graph.successors[from].iter().any(escapes) {
                return false;
            }
            pending.extend(graph.successors[from].iter().filter(|&&to| seen.insert(to)));
        }
        true
    }

    fn emit_branch(&self, block: usize, mask: Mask<'c>, occupied: bool, next: Block<'c>) {
        let (builder, graph) = (&self.builder, &self.analysis.graph);
        let targets = &graph.successors[block];
        let Some(condition) = graph.blocks[block]
            .terminator()
            .and_then(Value::branch_condition)
        else {
            return match targets[..] {
                [target] => self.take_edges(block, &[(target, mask)], occupied, next),
                _ => self.take_edges(block, &[], occupied, next),
            };
        };
        if self.analysis.divergence.divergent_branch[block] {
            let condition = self.vector(condition);
            let edges = [
                (targets[0], self.restrict(mask, condition)),
                (targets[1], self.restrict(mask, builder.not(condition))),
            ];
            return self.take_edges(block, &edges, false, next);
        }
        let sides = [self.new_block(), self.new_block()];
        builder.branch_if(self.first(condition), sides[0], sides[1]);
        for (side, &target) in sides.into_iter().zip(targets) {
            builder.position_at_end(side);
            self.take_edges(block, &[(target, mask)], occupied, next);
        }
    }

    /// Sends lanes along edges from `from`, and ends the current block.
    fn take_edges(
        &self,
        from: usize,
        edges: &[(usize, Mask<'c>)],
        occupied: bool,
        next: Block<'c>,
    ) {
        let builder = &self.builder;
        let (mut jump, mut condition) = (next, None);
        for &(to, mask) in edges {
            self.write_phis(from, to, mask);
            if to <= from {
                // The latch is the last block of an iteration, so no lane waits inside the loop.
                jump = self.flow.labels[&to];
                if let Some(&iterating) = self.flow.iterating.get(&to) {
                    builder.store(self.mask_vector(mask), iterating);
                    condition = (!occupied).then(|| self.any_active(mask));
                }
            } else if self.analysis.divergence.predicated[to] {
                let arrivals = self.flow.arrivals[&to];
                builder.store(
                    builder.or(
                        builder.load(self.mask_type(), arrivals),
                        self.mask_vector(mask),
                    ),
                    arrivals,
                );
            } else if self.is_deferred(to) {
                let arrivals = self.flow.arrivals[&to];
                let mut is_reached = self.boolean(true);
                if !occupied {
                    let earlier = builder.load(is_reached.ty(), arrivals);
                    is_reached = builder.or(earlier, self.any_active(mask));
                }
                builder.store(is_reached, arrivals);
            } else {
                assert!(edges.len() == 1 && occupied, "only a whole vector jumps");
                jump = self.flow.labels[&to];
            }
        }
        match condition {
            Some(condition) => self.branch_likely(condition, jump, next),
            None => _ = builder.branch(jump),
        }
    }

    fn declare_phi(&mut self, phi: Value<'c>) {
        let shape = self.analysis.shape(phi);
        let mut variables = Wide::default();
        if shape != Shape::Varying {
            variables.first = Some(self.variable(phi.ty()));
        }
        if matches!(shape, Shape::Guarded(_)) {
            variables.guard = Some(self.variable(self.boolean(true).ty()));
        }
        if shape == Shape::Varying && self.packs(phi) {
            let count = phi.ty().element_count() as u32 * self.lanes;
            variables.packed = Some(self.variable(phi.ty().element().vector(count)));
        } else if !matches!(shape, Shape::Linear(_)) {
            variables.parts = leaf_types(phi.ty())
                .into_iter()
                .map(|ty| self.variable(ty.vector(self.lanes)))
                .collect();
        }
        // Nothing is carried over from an earlier iteration of an outer loop.
        for variable in variables.fields() {
            self.builder
                .store(variable.allocated_type().poison(), variable);
        }
        self.flow.phis.insert(phi, variables);
    }

    fn read_phi(&mut self, phi: Value<'c>) {
        let variables = &self.flow.phis[&phi];
        let read = |variable: Value<'c>| self.builder.load(variable.allocated_type(), variable);
        let wide = Wide {
            first: variables.first.map(read),
            guard: variables.guard.map(read),
            parts: variables.parts.iter().copied().map(read).collect(),
            packed: variables.packed.map(read),
        };
        self.values.insert(phi, wide);
    }

    /// A join blends. A loop's own phis keep computing in lanes that have left, which keeps the mask
    /// off the loop's critical path, unless they would shrink into slow denormal numbers there.
    fn write_phis(&self, from: usize, to: usize, mask: Mask<'c>) {
        let (builder, graph) = (&self.builder, &self.analysis.graph);
        for phi in graph.blocks[to].phis() {
            let incoming = phi
                .incoming()
                .into_iter()
                .find(|(_, block)| *block == graph.blocks[from]);
            let (value, _) = incoming.expect("a phi has a value for each edge");
            let variables = &self.flow.phis[&phi];
            if let Some(variable) = variables.first {
                builder.store(self.first(value), variable);
            }
            if let Some(variable) = variables.guard {
                builder.store(self.guard(value).unwrap_or(self.boolean(true)), variable);
            }
            let (parts, targets) = match variables.packed {
                Some(variable) => (vec![self.packed(value)], vec![variable]),
                None if variables.parts.is_empty() => continue,
                None => (self.parts(value), variables.parts.clone()),
            };
            let lanes_to_write = if self.analysis.divergence.joins[to] {
                Some(mask)
            } else {
                // The mask with which this round began is known early.
                let iterating = self.flow.iterating.get(&to);
                let iterating =
                    iterating.filter(|_| to <= from && is_scaled(value, phi, MAX_FACTORS));
                iterating.map(|&variable| Mask::of(builder.load(self.mask_type(), variable)))
            };
            for (mut part, variable) in parts.into_iter().zip(targets) {
                if let Some(mask) = lanes_to_write {
                    part = self.blend(mask, part, builder.load(part.ty(), variable));
                }
                builder.store(part, variable);
            }
        }
    }
}

/// Whether `value` is `start` times some factors, as the next term of a series is.
fn is_scaled<'c>(value: Value<'c>, start: Value<'c>, factors: u32) -> bool {
    let leads_back = |operand| operand == start || is_scaled(operand, start, factors - 1);
    factors > 0
        && value.is_any(&[LLVMFMul, LLVMFDiv, LLVMFNeg])
        && value.operands().into_iter().any(leads_back)
}
