//! Cuts a work-item's function at its barriers, into regions that each run for the whole group.
//!
//! Region 0 starts the function, and region `n` follows barrier `n`. A region takes the function's
//! parameters, then a pointer to the group's *shared state*, then each shared value as it was when
//! the group entered the region. The state is a struct of the next region's number, which is left
//! alone by a work-item that returns, and of the shared values.

mod liveness;

use crate::analysis::{Analysis, Schedule, Shape};
use crate::frame::{Frame, FrameAccess, FrameParameters};
use crate::ir::{self, int32, int64};
use gantry_llvm::{
    Block, Builder, DataLayout, Function, IntPredicate, Module, Opcode::*, Result, Type, Value,
};
pub(crate) use liveness::live_values;
use liveness::{Keeping, Planner};
use std::collections::{HashMap, HashSet};

pub struct Region<'c> {
    pub function: Function<'c>,
    /// The regions that can come next.
    pub successors: Vec<usize>,
    /// Whether work-items can return in this region.
    pub may_return: bool,
    /// Whether a work-item that waits at another barrier can ask for that region instead.
    pub may_lead_anywhere: bool,
}

pub struct Regions<'c> {
    pub regions: Vec<Region<'c>>,
    pub shared_state: Type<'c>,
}

/// A function to cut, and what is known of its parameters.
pub struct Request<'a, 'c> {
    pub function: Function<'c>,
    /// The function whose calls are the barriers.
    pub barrier: Option<Function<'c>>,
    pub frame: FrameParameters,
    /// How the parameters differ across a group.
    pub group_shapes: &'a [Shape],
    /// How they differ across a vector, if the regions will be vectorised, and its lanes.
    pub vector_shapes: Option<(&'a [Shape], u32)>,
}

/// Replaces the function, which has no `alloca` left, by its regions.
pub fn split<'c>(
    module: &Module<'c>,
    request: &Request<'_, 'c>,
    frame: &mut Frame,
) -> Result<Regions<'c>> {
    let (context, function) = (module.context(), request.function);
    let barriers = || -> Vec<Value<'c>> {
        let is_barrier =
            |each: &Value<'c>| request.barrier.is_some() && each.callee() == request.barrier;
        function
            .instructions()
            .into_iter()
            .filter(is_barrier)
            .collect()
    };
    let mut cutter = Cutter {
        module,
        builder: Builder::new(context),
        layout: module.data_layout(),
        function,
        frame: request.frame,
        starts: Vec::new(),
        live: Vec::new(),
        keeping: HashMap::new(),
        variables: HashMap::new(),
        shared_state: context.struct_type(&[context.int_type(32)], false),
        waiting_slot: None,
    };
    if !barriers().is_empty() {
        ir::normalise(module, function)?;
        cutter.plan(request, &barriers(), frame)?;
    }
    let regions = (0..=cutter.starts.len())
        .map(|number| cutter.extract(number))
        .collect();
    function.erase();
    Ok(Regions {
        regions,
        shared_state: cutter.shared_state,
    })
}

struct Cutter<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    layout: DataLayout,
    function: Function<'c>,
    frame: FrameParameters,
    /// The block after each barrier, and the values to keep for it.
    starts: Vec<Block<'c>>,
    live: Vec<Vec<Value<'c>>>,
    keeping: HashMap<Value<'c>, Keeping>,
    /// The `alloca` that stands for each kept value.
    variables: HashMap<Value<'c>, Value<'c>>,
    shared_state: Type<'c>,
    /// Where each work-item notes the region that it waits for, if they might not all agree. Many
    /// programs return early from some work-items, which GPUs allow.
    waiting_slot: Option<u64>,
}

impl<'c> Cutter<'_, 'c> {
    fn plan(
        &mut self,
        request: &Request<'_, 'c>,
        barriers: &[Value<'c>],
        frame: &mut Frame,
    ) -> Result<()> {
        let schedule = Schedule::Independent {
            barrier: request.barrier,
        };
        let analyse =
            |(shapes, lanes)| Analysis::new(self.module, self.function, shapes, lanes, schedule);
        let group = analyse((request.group_shapes, 2))?;
        let is_reached_by_all = |barrier: &Value<'c>| {
            group
                .divergence
                .keeps_all_lanes(&group.graph, group.graph.number[&barrier.block()])
        };
        if !barriers.iter().all(is_reached_by_all) {
            self.waiting_slot = Some(frame.reserve(4, 4));
        }
        let vector_shapes = request
            .vector_shapes
            .filter(|_| self.waiting_slot.is_none());
        let vector = vector_shapes.map(analyse).transpose()?;
        // Splitting hands the earlier instructions to a new block, so go backwards.
        for &barrier in barriers.iter().rev() {
            let start = barrier.block();
            ir::split_before(&self.builder, barrier);
            self.builder.branch(start);
            barrier.erase();
            self.starts.insert(0, start);
        }

        let mut planner = Planner::new(&group, vector.as_ref(), frame);
        self.live = live_values(self.function, &self.starts)
            .iter()
            .map(|live| planner.plan(live))
            .collect();
        let mut fields = self.shared_state.fields();
        fields.extend(planner.shared.iter().map(|value| value.ty()));
        self.shared_state = self.module.context().struct_type(&fields, false);
        self.keeping = planner.keeping;
        Ok(())
    }

    /// The blocks of region `number` in layout order, and the regions that follow it.
    fn extent(&self, start: Block<'c>) -> (Vec<Block<'c>>, Vec<usize>) {
        let (mut inside, mut successors) = (HashSet::from([start]), Vec::new());
        let mut pending = start.successors();
        while let Some(block) = pending.pop() {
            if let Some(barrier) = self.starts.iter().position(|&each| each == block) {
                successors.push(barrier + 1);
            } else if inside.insert(block) {
                pending.extend(block.successors());
            }
        }
        let blocks = self
            .function
            .blocks()
            .into_iter()
            .filter(|block| inside.contains(block));
        (blocks.collect(), successors)
    }

    fn extract(&mut self, number: usize) -> Region<'c> {
        let context = self.module.context();
        let mut types = self.function.signature().parameter_types();
        types.push(context.pointer_type(0));
        types.extend(&self.shared_state.fields()[1..]);
        let name = format!("{}.{number}", self.function.name());
        let region = self
            .module
            .add_function(&name, context.void_type().function(&types));

        let start = number
            .checked_sub(1)
            .map_or_else(|| self.function.blocks()[0], |barrier| self.starts[barrier]);
        let (blocks, successors) = self.extent(start);
        let entry = region.append_block();
        let mut copies = self
            .function
            .parameters()
            .into_iter()
            .zip(region.parameters())
            .collect();
        let new_blocks = ir::copy_blocks(&self.builder, &blocks, region, &mut copies);

        self.builder.position_at_end(entry);
        let kept = successors
            .iter()
            .chain([&number])
            .filter(|&&each| each > 0)
            .flat_map(|each| &self.live[each - 1]);
        let kept: Vec<_> = kept.copied().collect();
        self.variables.clear();
        for &value in &kept {
            self.variables
                .entry(value)
                .or_insert_with(|| self.builder.alloca(value.ty()));
        }
        if number > 0 {
            self.skip_unless_waiting(region, number);
            self.restore(region, number, &copies);
        }
        self.builder.branch(new_blocks[&start]);

        let mut may_return = false;
        for block in &blocks {
            let copy = new_blocks[block];
            let end = copy.terminator().expect("a block ends in a terminator");
            let barrier = block
                .successors()
                .first()
                .and_then(|next| self.starts.iter().position(|each| each == next));
            self.builder.position_before(end);
            if let Some(barrier) = barrier {
                self.save(region, barrier + 1, &copies);
                self.note_waiting(region, barrier + 1);
                self.builder.ret(None);
                end.erase();
            } else if end.is(LLVMRet) {
                may_return = true;
                self.note_waiting(region, 0);
            }
            self.route_through_variables(*block, number, &copies);
        }
        Region {
            function: region,
            successors,
            may_return,
            may_lead_anywhere: number > 0 && self.waiting_slot.is_some(),
        }
    }

    /// The store is volatile so that the state stays in memory. In registers, it would be carried
    /// round the loops over work-items, where registers are short.
    fn write_state(&self, region: Function<'c>, field: usize, value: Value<'c>) {
        let state = region.parameters()[self.function.parameters().len()];
        let offset = self.layout.field_offset(self.shared_state, field);
        self.builder
            .store(value, self.builder.const_offset(state, offset as i64))
            .set_volatile(true);
    }

    fn note_waiting(&self, region: Function<'c>, next: usize) {
        let number = int32(&self.builder, next as i64);
        if next > 0 {
            self.write_state(region, 0, number);
        }
        if let Some(slot) = self.waiting_slot {
            self.builder.store(
                number,
                FrameAccess::new(&self.builder, region, self.frame).own(slot, 4),
            );
        }
    }

    /// A work-item that has returned does nothing. One at another barrier asks for its turn.
    fn skip_unless_waiting(&self, region: Function<'c>, number: usize) {
        let (Some(slot), builder) = (self.waiting_slot, &self.builder) else {
            return;
        };
        let number = int32(builder, number as i64);
        let waiting = builder.load(
            number.ty(),
            FrameAccess::new(builder, region, self.frame).own(slot, 4),
        );
        let [run, skip, ask, leave] = [(); 4].map(|()| region.append_block());
        builder.branch_if(
            builder.icmp(IntPredicate::LLVMIntEQ, waiting, number),
            run,
            skip,
        );
        builder.position_at_end(skip);
        builder.branch_if(
            builder.icmp(IntPredicate::LLVMIntEQ, waiting, int32(builder, 0)),
            leave,
            ask,
        );
        builder.position_at_end(ask);
        self.write_state(region, 0, waiting);
        builder.branch(leave);
        builder.position_at_end(leave);
        builder.ret(None);
        builder.position_at_end(run);
    }

    fn restore(&self, region: Function<'c>, number: usize, copies: &HashMap<Value<'c>, Value<'c>>) {
        let builder = &self.builder;
        let frame = FrameAccess::new(builder, region, self.frame);
        let shared = region
            .parameters()
            .split_off(self.function.parameters().len() + 1);
        let mut restored = HashMap::new();
        for &value in &self.live[number - 1] {
            let again = match &self.keeping[&value] {
                Keeping::Shared(index) => shared[*index],
                Keeping::Recomputed => {
                    let copy = builder.copy(value);
                    for (index, operand) in value.operands().iter().enumerate() {
                        copy.set_operand(
                            index,
                            *restored
                                .get(operand)
                                .or(copies.get(operand))
                                .unwrap_or(operand),
                        );
                    }
                    copy
                }
                &Keeping::PerVector { offset, stride } => self.step(
                    builder.load(value.ty(), frame.slot(offset)),
                    frame.lane,
                    stride,
                ),
                Keeping::PerItem(slots) => {
                    let leaves = ir::leaf_types(value.ty()).into_iter().zip(slots);
                    let mut scalars = leaves.map(|(ty, &slot)| {
                        frame.load(ty, frame.own(slot, self.layout.size_of(ty)))
                    });
                    ir::put_together(builder, value.ty(), &mut scalars)
                }
            };
            restored.insert(value, again);
            builder.store(again, self.variables[&value]);
        }
    }

    fn step(&self, value: Value<'c>, lane: Value<'c>, stride: i64) -> Value<'c> {
        if stride == 0 {
            return value;
        }
        ir::advance(
            &self.builder,
            value,
            self.builder.mul(lane, int64(&self.builder, stride)),
        )
    }

    /// Saves what region `next` needs and this region may have changed.
    fn save(&self, region: Function<'c>, next: usize, copies: &HashMap<Value<'c>, Value<'c>>) {
        let builder = &self.builder;
        let frame = FrameAccess::new(builder, region, self.frame);
        for value in self.live[next - 1]
            .iter()
            .filter(|value| copies.contains_key(value))
        {
            let current = builder.load(value.ty(), self.variables[value]);
            match &self.keeping[value] {
                Keeping::Recomputed => {}
                Keeping::Shared(index) => {
                    self.write_state(region, index + 1, current);
                }
                &Keeping::PerVector { offset, stride } => {
                    builder.store(
                        self.step(current, frame.lane, stride.wrapping_neg()),
                        frame.slot(offset),
                    );
                }
                Keeping::PerItem(slots) => {
                    for (scalar, &slot) in ir::take_apart(builder, current).into_iter().zip(slots) {
                        frame.store(scalar, frame.own(slot, self.layout.size_of(scalar.ty())));
                    }
                }
            }
        }
    }

    /// Makes the copy of `block` write the kept values that it defines to their variables, and read
    /// from there those that may come from before the barrier.
    fn route_through_variables(
        &self,
        block: Block<'c>,
        number: usize,
        copies: &HashMap<Value<'c>, Value<'c>>,
    ) {
        let builder = &self.builder;
        let originals: HashMap<_, _> = number
            .checked_sub(1)
            .map_or(&[][..], |barrier| &self.live[barrier])
            .iter()
            .map(|&value| (copies.get(&value).copied().unwrap_or(value), value))
            .collect();
        let instructions = block.instructions();
        let first_ordinary = instructions.iter().position(|each| !each.is(LLVMPHI));
        for (position, old) in instructions.iter().enumerate() {
            let crosses_barrier = old.is_terminator()
                && block
                    .successors()
                    .iter()
                    .any(|next| self.starts.contains(next));
            if crosses_barrier {
                continue;
            }
            let new = copies[old];
            for (index, operand) in new.operands().iter().enumerate() {
                if let Some(original) = originals.get(operand) {
                    ir::position_for_use(builder, new, index);
                    new.set_operand(index, builder.load(operand.ty(), self.variables[original]));
                }
            }
            if let Some(&variable) = self.variables.get(old) {
                let last_phi = first_ordinary.unwrap_or(0).saturating_sub(1);
                let after = copies[&instructions[position.max(last_phi)]];
                builder.position_before(after.next_instruction().expect("a terminator follows"));
                builder.store(new, variable);
            }
        }
    }
}
