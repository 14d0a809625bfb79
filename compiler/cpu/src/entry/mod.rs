//! A kernel's entry function, which runs the regions for every work-item of a run of groups.

mod region;

use crate::item::{Input, Query};
use crate::local::LOCAL_SPACE;
use crate::sub_groups::Order;
use gantry_abi::{GantryGrid, GantryGroupRun};
use gantry_compiler::KernelInfo;
use gantry_llvm::{
    AttributePlace, Block, Builder, Function, IntPredicate::*, Linkage, Module, Type, Value,
};
use gantry_vectoriser::ir::{int32, int64};
use std::mem::offset_of;

/// How one region runs the next work-items of a row.
pub enum Code<'c> {
    /// Runs one work-item.
    Scalar(Function<'c>),
    Vector {
        /// Runs a full vector of this many lanes, or returns false having done nothing.
        fast: Option<(Function<'c>, u32)>,
        /// Runs any vector of up to this many lanes. Its last parameter is the number left in the row.
        masked: (Function<'c>, u32),
    },
    /// As `Scalar` for one lane, and else as a masked variant, but it may yield. One more parameter
    /// makes it resume, and it returns whether it has yielded.
    Resumable(Function<'c>, u32),
}

impl Code<'_> {
    /// The most work-items that it runs at once.
    pub fn lanes(&self) -> u32 {
        match *self {
            Self::Scalar(_) => 1,
            Self::Resumable(_, lanes) => lanes,
            Self::Vector { fast, masked } => fast.map_or(0, |fast| fast.1).max(masked.1),
        }
    }

    fn fewest_lanes(&self) -> u32 {
        match *self {
            Self::Scalar(_) => 1,
            Self::Resumable(_, lanes) => lanes,
            Self::Vector { fast, masked } => fast.map_or(masked.1, |fast| fast.1.min(masked.1)),
        }
    }
}

/// One region, and what may follow it.
pub struct Stage<'c> {
    pub code: Code<'c>,
    pub successors: Vec<usize>,
    pub may_return: bool,
    pub may_lead_anywhere: bool,
}

/// Where things are in the workspace. Static local memory comes first.
#[derive(Clone, Copy)]
pub struct Workspace {
    /// What the start has to be rounded up to, beyond the 128 bytes that the caller gives.
    pub extra_alignment: Option<u64>,
    pub frames_offset: u64,
    /// The distance between the frames of neighbouring work-items; 0 if all vectors use one frame.
    pub item_bytes: u64,
    /// Each row of frames is padded to a multiple of this many work-items.
    pub lanes: u32,
}

pub struct Plan<'a, 'c> {
    pub name: &'a str,
    pub inputs: &'a [Input<'c>],
    pub regions: &'a [Stage<'c>],
    pub shared_state: Type<'c>,
    pub workspace: Workspace,
    /// The dimension that vectors run along: 0, or 1 for a kernel that ignores groups or whose
    /// groups are one wide.
    pub along: usize,
    pub order: Order,
    /// The size of every group, if the code is for only one.
    pub known_group: Option<[u32; 3]>,
    /// The dimensions along which every group has one work-item.
    pub flat_axes: [bool; 3],
}

type Triple<'c> = [Value<'c>; 3];

struct Group<'c> {
    id: Triple<'c>,
    /// The global id of its first work-item.
    origin: Triple<'c>,
    size: Triple<'c>,
    /// What the loops over its work-items count to: its size, or that of one long row.
    extent: Triple<'c>,
}

struct Writer<'a, 'c> {
    module: &'a Module<'c>,
    plan: &'a Plan<'a, 'c>,
    builder: Builder<'c>,
    function: Function<'c>,
    grid: Value<'c>,
    workspace: Value<'c>,
    state: Value<'c>,
    /// The value of each input that is the same for the whole launch.
    constants: Vec<Option<Value<'c>>>,
}

fn declare<'c>(module: &Module<'c>, kernel: &str) -> Function<'c> {
    let context = module.context();
    let signature = context.void_type().function(&[context.pointer_type(0); 5]);
    let function = module.add_function(&format!("__gantry_entry_{kernel}"), signature);
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute(AttributePlace::Function, context.attribute("nounwind", 0));
    function.add_attribute(
        AttributePlace::Function,
        context.string_attribute("prefer-vector-width", "512"),
    );
    function
}

/// An entry that calls `in_rows` where [`KernelInfo::has_sub_groups_in_rows`] holds, and else `linear`.
pub fn choose_order<'c>(
    module: &Module<'c>,
    kernel: &KernelInfo,
    in_rows: Function<'c>,
    linear: Function<'c>,
) -> Function<'c> {
    let (function, builder) = (
        declare(module, &kernel.name),
        Builder::new(module.context()),
    );
    let parameters = function.parameters();
    builder.position_at_end(function.append_block());
    let read =
        |query, axis| read_grid(&builder, parameters[1], query, axis).expect("a field of the grid");
    let [width, height, depth] = [0, 1, 2].map(|axis| read(Query::EnqueuedLocalSize, axis));
    let is_one_row = builder.icmp(LLVMIntEQ, builder.mul(height, depth), int64(&builder, 1));
    let odd = builder.and(
        builder.or(width, read(Query::GlobalSize, 0)),
        int64(&builder, i64::from(kernel.sub_group_size) - 1),
    );
    let is_whole = builder.icmp(LLVMIntEQ, odd, int64(&builder, 0));
    let blocks = [function.append_block(), function.append_block()];
    builder.branch_if(builder.or(is_one_row, is_whole), blocks[0], blocks[1]);
    for (block, entry) in blocks.into_iter().zip([in_rows, linear]) {
        builder.position_at_end(block);
        builder.call(entry, &parameters);
        builder.ret(None);
    }
    function
}

fn read<'c>(builder: &Builder<'c>, base: Value<'c>, offset: usize, bits: u32) -> Value<'c> {
    let context = builder.context();
    let value = builder.load(
        context.int_type(bits),
        builder.const_offset(base, offset as i64),
    );
    builder.int_cast(value, context.int_type(64), false)
}

fn read_grid<'c>(
    builder: &Builder<'c>,
    grid: Value<'c>,
    query: Query,
    axis: usize,
) -> Option<Value<'c>> {
    let (offset, bits) = match query {
        Query::GlobalSize => (offset_of!(GantryGrid, global_size), 64),
        Query::GlobalOffset => (offset_of!(GantryGrid, global_offset), 64),
        Query::GroupCount => (offset_of!(GantryGrid, group_count), 64),
        Query::EnqueuedLocalSize => (offset_of!(GantryGrid, local_size), 32),
        _ => return None,
    };
    Some(read(builder, grid, offset + axis * bits as usize / 8, bits))
}

pub fn build<'c>(module: &Module<'c>, plan: &Plan<'_, 'c>) -> Function<'c> {
    let (context, function) = (module.context(), declare(module, plan.name));
    let &[arguments, grid, run, dynamic_local, mut workspace] = &function.parameters()[..] else {
        unreachable!("the signature has five parameters");
    };
    for index in 0..3 {
        for name in ["noalias", "readonly"] {
            function.add_attribute(AttributePlace::Parameter(index), context.attribute(name, 0));
        }
    }

    let builder = Builder::new(context);
    builder.position_at_end(function.append_block());
    let state = builder.alloca(plan.shared_state);
    if let Some(alignment) = plan.workspace.extra_alignment {
        let address = builder.pointer_cast(workspace, context.int_type(64));
        let padding = builder.and(
            builder.sub(int64(&builder, 0), address),
            int64(&builder, alignment as i64 - 1),
        );
        workspace = builder.offset(workspace, padding);
    }
    let mut writer = Writer {
        module,
        plan,
        builder,
        function,
        grid,
        workspace,
        state,
        constants: Vec::new(),
    };
    writer.constants = plan
        .inputs
        .iter()
        .map(|&input| writer.launch_constant(input, arguments, dynamic_local))
        .collect();
    writer.run_groups(run);
    writer.builder.ret(None);
    function
}

impl<'c> Writer<'_, 'c> {
    fn launch_constant(
        &self,
        input: Input<'c>,
        arguments: Value<'c>,
        dynamic_local: Value<'c>,
    ) -> Option<Value<'c>> {
        let (builder, context) = (&self.builder, self.module.context());
        let in_grid = |offset: usize| builder.const_offset(self.grid, offset as i64);
        Some(match input {
            Input::Argument { ty, offset } if ty.address_space() == Some(LOCAL_SPACE) => builder
                .pointer_cast(
                    builder.offset(dynamic_local, read(builder, arguments, offset as usize, 64)),
                    ty,
                ),
            Input::Argument { ty, offset } => {
                builder.load(ty, builder.const_offset(arguments, offset as i64))
            }
            Input::Struct { offset } => builder.const_offset(arguments, offset as i64),
            Input::Answer(query, axis) => read_grid(builder, self.grid, query, axis)?,
            Input::Dimensions => builder.load(
                context.int_type(32),
                in_grid(offset_of!(GantryGrid, dimensions)),
            ),
            Input::PrintfBuffer => builder.load(
                context.pointer_type(1),
                in_grid(offset_of!(GantryGrid, printf_buffer)),
            ),
            Input::StaticLocal => {
                builder.pointer_cast(self.workspace, context.pointer_type(LOCAL_SPACE))
            }
            Input::Lane => int64(builder, 0),
            Input::LinearId | Input::Slots | Input::Frame | Input::Lanes => return None,
        })
    }

    /// Emits a loop from 0 to `count`, which is at least 1. `body` returns how far it got, which is
    /// at least `least_step`.
    fn repeat(&self, count: Value<'c>, least_step: u32, body: impl FnOnce(Value<'c>) -> Value<'c>) {
        let builder = &self.builder;
        if (count.as_unsigned()).is_some_and(|count| count <= least_step.into()) {
            body(int64(builder, 0));
            return;
        }
        let (before, header) = (builder.block(), self.function.append_block());
        builder.branch(header);
        builder.position_at_end(header);
        let index = builder.phi(count.ty());
        let next = builder.add(index, body(index));
        next.set_no_wrap(true, true);
        index.add_incoming(int64(builder, 0), before);
        index.add_incoming(next, builder.block());
        let after = self.function.append_block();
        builder.branch_if(builder.icmp(LLVMIntULT, next, count), header, after);
        builder.position_at_end(after);
    }

    fn for_each(&self, count: Value<'c>, body: impl FnOnce(Value<'c>)) {
        self.repeat(count, 1, |index| {
            body(index);
            int64(&self.builder, 1)
        });
    }

    fn run_groups(&self, run: Value<'c>) {
        let builder = &self.builder;
        let first = [0, 1, 2].map(|axis| {
            read(
                builder,
                run,
                offset_of!(GantryGroupRun, first) + 8 * axis,
                64,
            )
        });
        let grid = |query| {
            [0, 1, 2].map(|axis| {
                read_grid(builder, self.grid, query, axis).expect("a field of the grid")
            })
        };
        let known = (self.plan.known_group).map(|group| group.map(|it| int64(builder, it.into())));
        let full = known.unwrap_or_else(|| grid(Query::EnqueuedLocalSize));
        let (total, offset) = (grid(Query::GlobalSize), grid(Query::GlobalOffset));
        self.for_each(
            read(builder, run, offset_of!(GantryGroupRun, count), 64),
            |index| {
                let id = [builder.add(first[0], index), first[1], first[2]];
                let start = [0, 1, 2].map(|axis| builder.mul(id[axis], full[axis]));
                let extent = |axis: usize| {
                    if self.plan.flat_axes[axis] {
                        return int64(builder, 1);
                    }
                    let left = builder.sub(total[axis], start[axis]);
                    let least = self.module.intrinsic("llvm.umin", &[left.ty()]);
                    builder.call(least, &[left, full[axis]])
                };
                let size = known.unwrap_or_else(|| [0, 1, 2].map(extent));
                let origin = [0, 1, 2].map(|axis| builder.add(start[axis], offset[axis]));
                let extent = match self.plan.order {
                    Order::Rows => size,
                    Order::Linear => {
                        let items = builder.mul(builder.mul(size[0], size[1]), size[2]);
                        [items, int64(builder, 1), int64(builder, 1)]
                    }
                };
                self.run_group(&Group {
                    id,
                    origin,
                    size,
                    extent,
                });
            },
        );
    }

    fn run_group(&self, group: &Group<'c>) {
        let builder = &self.builder;
        let starts: Vec<Block<'c>> = self
            .plan
            .regions
            .iter()
            .map(|_| self.function.append_block())
            .collect();
        let done = self.function.append_block();
        builder.branch(starts[0]);
        let go_to_next = |regions: &[usize], otherwise| {
            let next = builder.load(self.module.context().int_type(32), self.state);
            let case = |&each: &usize| (int32(builder, each as i64), starts[each]);
            builder.switch(next, otherwise, &Vec::from_iter(regions.iter().map(case)));
            next
        };
        // With one switch for all regions, the edges stay linear in their number.
        let anywhere = (self.plan.regions.iter().any(|each| each.may_lead_anywhere)).then(|| {
            let block = self.function.append_block();
            builder.position_at_end(block);
            // Otherwise LLVM would merge it into the regions' own switches.
            go_to_next(&Vec::from_iter(1..starts.len()), done).set_volatile(true);
            block
        });
        for (region, &start) in self.plan.regions.iter().zip(&starts) {
            builder.position_at_end(start);
            builder.store(int32(builder, 0), self.state);
            self.run_region(region, group);
            match (&region.successors[..], anywhere) {
                (usual, Some(block)) if region.may_lead_anywhere => go_to_next(usual, block),
                ([], _) if starts.len() == 1 => builder.branch(done),
                (&[only], _) if !region.may_return => builder.branch(starts[only]),
                (all, _) => go_to_next(all, done),
            };
        }
        builder.position_at_end(done);
    }
}
