//! Which values outlive each barrier, and the cheapest way to keep each of them.

use crate::analysis::{Analysis, Shape};
use crate::frame::Frame;
use crate::ir::{inputs, is_arithmetic, is_division, leaf_types};
use gantry_llvm::{Block, Function, Opcode::*, Value};
use std::collections::{HashMap, HashSet};

pub enum Keeping {
    /// Computed again from parameters and from values that need no slot for each work-item.
    Recomputed,
    /// The same in the whole group: this entry of the shared values.
    Shared(usize),
    /// Linear across a vector: the first lane's value is at this offset of the frame.
    PerVector { offset: u64, stride: i64 },
    /// Each scalar is in a slot of the frame.
    PerItem(Vec<u64>),
}

/// The longest chain of instructions that is computed again.
const RECOMPUTED_DEPTH: u32 = 12;

/// For each block that starts a region, the instructions that are live there, in program order.
pub fn live_values<'c>(function: Function<'c>, starts: &[Block<'c>]) -> Vec<Vec<Value<'c>>> {
    let predecessors: HashMap<_, _> = function
        .blocks()
        .into_iter()
        .map(|block| (block, block.predecessors()))
        .collect();
    let mut live = vec![Vec::new(); starts.len()];
    for value in function.instructions() {
        let mut pending = Vec::new();
        for user in value.users() {
            if user.is(LLVMPHI) {
                let edges = user
                    .incoming()
                    .into_iter()
                    .filter(|&(incoming, _)| incoming == value);
                pending.extend(edges.map(|(_, from)| from));
            } else {
                pending.push(user.block());
            }
        }
        let mut live_in = HashSet::new();
        while let Some(block) = pending.pop() {
            if block != value.block() && live_in.insert(block) {
                pending.extend(&predecessors[&block]);
            }
        }
        for (start, list) in starts.iter().zip(&mut live) {
            if live_in.contains(start) {
                list.push(value);
            }
        }
    }
    live
}

pub struct Planner<'a, 'c> {
    /// Shapes across the whole group.
    group: &'a Analysis<'c>,
    /// Shapes across one vector, if each vector keeps all its lanes.
    vector: Option<&'a Analysis<'c>>,
    frame: &'a mut Frame,
    depths: HashMap<Value<'c>, Option<u32>>,
    pub keeping: HashMap<Value<'c>, Keeping>,
    pub shared: Vec<Value<'c>>,
}

impl<'a, 'c> Planner<'a, 'c> {
    pub fn new(
        group: &'a Analysis<'c>,
        vector: Option<&'a Analysis<'c>>,
        frame: &'a mut Frame,
    ) -> Self {
        Self {
            group,
            vector,
            frame,
            depths: HashMap::new(),
            keeping: HashMap::new(),
            shared: Vec::new(),
        }
    }

    /// Plans `live`, and returns it with what its recomputed values need, operands first.
    pub fn plan(&mut self, live: &[Value<'c>]) -> Vec<Value<'c>> {
        let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
        for &value in live {
            self.visit(value, &mut ordered, &mut seen);
        }
        ordered
    }

    fn visit(
        &mut self,
        value: Value<'c>,
        ordered: &mut Vec<Value<'c>>,
        seen: &mut HashSet<Value<'c>>,
    ) {
        if !value.is_instruction() || !seen.insert(value) {
            return;
        }
        if !self.keeping.contains_key(&value) {
            let keeping = self.choose(value);
            self.keeping.insert(value, keeping);
        }
        if matches!(self.keeping[&value], Keeping::Recomputed) {
            for operand in inputs(value) {
                self.visit(operand, ordered, seen);
            }
        }
        ordered.push(value);
    }

    /// How many instructions deep it is to compute `value` again, if that is cheap.
    fn depth(&mut self, value: Value<'c>) -> Option<u32> {
        if !value.is_instruction() || self.group.is_uniform(value) {
            return Some(0);
        }
        if let Some(&known) = self.depths.get(&value) {
            return known;
        }
        let is_index = value.ty().is_int() || value.ty().is_pointer();
        let is_slow = is_division(value) && !value.operand(1).is_constant();
        let mut depth =
            (is_index && is_arithmetic(value) && !is_slow && !value.is(LLVMFreeze)).then_some(1);
        for operand in inputs(value) {
            let is_kept_cheaply = self.stride_in_vector(operand).is_some().then_some(0);
            let below = depth.and_then(|_| self.depth(operand).or(is_kept_cheaply));
            depth = depth.zip(below).map(|(depth, below)| depth.max(below + 1));
        }
        let depth = depth.filter(|&depth| depth <= RECOMPUTED_DEPTH);
        self.depths.insert(value, depth);
        depth
    }

    fn stride_in_vector(&self, value: Value<'c>) -> Option<i64> {
        match self.vector?.shape(value) {
            Shape::Linear(stride) => Some(stride),
            _ => None,
        }
    }

    fn choose(&mut self, value: Value<'c>) -> Keeping {
        if self.group.is_uniform(value) {
            self.shared.push(value);
            return Keeping::Shared(self.shared.len() - 1);
        }
        if self.depth(value).is_some() {
            return Keeping::Recomputed;
        }
        let (layout, stride) = (&self.group.layout, self.stride_in_vector(value));
        let mut reserve = |ty| {
            self.frame
                .reserve(layout.size_of(ty), layout.align_of(ty).into())
        };
        match stride {
            Some(stride) => Keeping::PerVector {
                offset: reserve(value.ty()),
                stride,
            },
            None => Keeping::PerItem(leaf_types(value.ty()).into_iter().map(reserve).collect()),
        }
    }
}
