//! Runs one region for the work-items of a group, vector by vector.

use super::{Code, Group, Stage, Triple, Writer};
use crate::item::{Input, Query};
use crate::local::{LOCAL_SPACE, SLOT_HEADER_BYTES};
use gantry_llvm::{Function, IntPredicate::*, Value};
use gantry_vectoriser::ir::{branch_likely, int64};

impl<'c> Writer<'_, 'c> {
    pub(super) fn run_region(&self, region: &Stage<'c>, group: &Group<'c>) {
        let (builder, layout) = (&self.builder, self.module.data_layout());
        let state_type = self.plan.shared_state;
        let mut shared = vec![self.state];
        for (field, ty) in state_type.fields().into_iter().enumerate().skip(1) {
            shared.push(builder.load(
                ty,
                builder.const_offset(self.state, layout.field_offset(state_type, field) as i64),
            ));
        }
        let arguments = |id, lanes| [self.arguments(group, id, lanes), shared.clone()].concat();
        match region.code {
            Code::Scalar(function) => self.for_each_vector(group, 1, |id, _| {
                builder.call(function, &arguments(id, 1));
                int64(builder, 1)
            }),
            Code::Vector { fast, masked } => {
                let width = group.extent[self.plan.along];
                self.for_each_vector(group, region.code.fewest_lanes(), |id, first| {
                    self.run_vector(fast, masked, width, first, &|lanes| arguments(id, lanes))
                });
            }
            Code::Resumable(function, lanes) => {
                self.run_in_turns(function, lanes, group, &|id| arguments(id, lanes));
            }
        }
    }

    /// `body` gets the id of the next work-item and its place in its row, and returns how many it runs.
    fn for_each_vector(
        &self,
        group: &Group<'c>,
        fewest_lanes: u32,
        body: impl FnOnce(Triple<'c>, Value<'c>) -> Value<'c>,
    ) {
        let (along, across) = (self.plan.along, 1 - self.plan.along);
        self.for_each(group.extent[2], |layer| {
            self.for_each(group.extent[across], |row| {
                self.repeat(group.extent[along], fewest_lanes, |first| {
                    let mut id = [row, row, layer];
                    id[along] = first;
                    body(id, first)
                });
            });
        });
    }

    /// Goes through the group's vectors again and again, until none has yielded.
    fn run_in_turns(
        &self,
        function: Function<'c>,
        lanes: u32,
        group: &Group<'c>,
        arguments: &dyn Fn(Triple<'c>) -> Vec<Value<'c>>,
    ) {
        let (builder, flag) = (&self.builder, self.module.context().int_type(1));
        let (before, round) = (builder.block(), self.function.append_block());
        builder.position_at_start(self.function.entry().expect("the entry has a body"));
        let has_yielded = builder.alloca(flag);
        builder.position_at_end(before);
        builder.branch(round);
        builder.position_at_end(round);
        let resumes = builder.phi(flag);
        builder.store(flag.zero(), has_yielded);
        self.for_each_vector(group, lanes, |id, first| {
            let mut arguments = arguments(id);
            arguments
                .extend((lanes > 1).then(|| builder.sub(group.extent[self.plan.along], first)));
            arguments.push(resumes);
            let yields = builder.call(function, &arguments);
            builder.store(
                builder.or(yields, builder.load(flag, has_yielded)),
                has_yielded,
            );
            int64(builder, lanes.into())
        });
        resumes.add_incoming(flag.zero(), before);
        resumes.add_incoming(flag.const_int(1), builder.block());
        let done = self.function.append_block();
        builder.branch_if(builder.load(flag, has_yielded), round, done);
        builder.position_at_end(done);
    }

    /// Runs the best variant for the work-items from `first` on, and returns how many it takes.
    fn run_vector(
        &self,
        fast: Option<(Function<'c>, u32)>,
        (masked, masked_lanes): (Function<'c>, u32),
        width: Value<'c>,
        first: Value<'c>,
        arguments: &dyn Fn(u32) -> Vec<Value<'c>>,
    ) -> Value<'c> {
        let builder = &self.builder;
        let (left, done) = (builder.sub(width, first), self.function.append_block());
        let mut steps = Vec::new();
        if let Some((fast, lanes)) = fast {
            let (attempt, otherwise) = (self.function.append_block(), self.function.append_block());
            let is_whole = |width: u64| lanes == masked_lanes && width.is_multiple_of(lanes.into());
            let is_full = if width.as_unsigned().is_some_and(is_whole) {
                self.module.context().int_type(1).const_int(1)
            } else {
                builder.icmp(LLVMIntUGE, left, int64(builder, lanes.into()))
            };
            branch_likely(builder, is_full, attempt, otherwise);
            builder.position_at_end(attempt);
            builder.branch_if(builder.call(fast, &arguments(lanes)), done, otherwise);
            steps.push((lanes, attempt));
            builder.position_at_end(otherwise);
        }
        builder.call(masked, &[arguments(masked_lanes), vec![left]].concat());
        builder.branch(done);
        steps.push((masked_lanes, builder.block()));

        builder.position_at_end(done);
        let step = builder.phi(first.ty());
        for (lanes, from) in steps {
            step.add_incoming(int64(builder, lanes.into()), from);
        }
        step
    }

    /// The inputs of the work-item `id`, which is the first of `lanes`.
    fn arguments(&self, group: &Group<'c>, id: Triple<'c>, lanes: u32) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let value = |(input, constant): (&Input<'c>, &Option<Value<'c>>)| match *input {
            Input::Answer(Query::GlobalId, axis) => builder.add(group.origin[axis], id[axis]),
            Input::Answer(Query::LocalId, axis) => id[axis],
            Input::Answer(Query::GroupId, axis) => group.id[axis],
            Input::Answer(Query::LocalSize, axis) => group.size[axis],
            Input::LinearId => {
                let row = builder.add(builder.mul(id[2], group.extent[1]), id[1]);
                builder.add(builder.mul(row, group.extent[0]), id[0])
            }
            Input::Lanes => int64(builder, lanes.into()),
            Input::Frame => self.frame(group, id),
            Input::Slots => self.slots(group),
            _ => constant.expect("every other input is a launch constant"),
        };
        self.plan
            .inputs
            .iter()
            .zip(&self.constants)
            .map(value)
            .collect()
    }

    fn frame(&self, group: &Group<'c>, id: Triple<'c>) -> Value<'c> {
        let (along, across) = (self.plan.along, 1 - self.plan.along);
        let (builder, workspace) = (&self.builder, &self.plan.workspace);
        let frames = builder.const_offset(self.workspace, workspace.frames_offset as i64);
        if workspace.item_bytes == 0 {
            return frames;
        }
        let lanes = i64::from(workspace.lanes);
        let padded = builder.and(
            builder.add(group.extent[along], int64(builder, lanes - 1)),
            int64(builder, -lanes),
        );
        let row = builder.add(builder.mul(id[2], group.extent[across]), id[across]);
        let item = builder.add(builder.mul(row, padded), id[along]);
        builder.offset(
            frames,
            builder.mul(item, int64(builder, workspace.item_bytes as i64)),
        )
    }

    fn slots(&self, group: &Group<'c>) -> Value<'c> {
        let (builder, header) = (&self.builder, SLOT_HEADER_BYTES as i64);
        let zero = int64(builder, 0);
        let end_of_frames = self.frame(group, [zero, zero, group.extent[2]]);
        let address = builder.pointer_cast(end_of_frames, zero.ty());
        let padding = builder.and(builder.sub(zero, address), int64(builder, header - 1));
        let slots = builder.const_offset(builder.offset(end_of_frames, padding), header);
        builder.pointer_cast(slots, builder.context().pointer_type(LOCAL_SPACE))
    }
}
