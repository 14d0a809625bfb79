//! The function that runs one work-item: a kernel, with all that it can ask about as parameters.

use crate::local::LOCAL_SPACE;
use gantry_builtins::{BARRIER, GROUP_SLOTS, PRINTF_BUFFER};
use gantry_compiler::{Assumptions, KernelInfo, KnownInteger};
use gantry_llvm::{AttributePlace, Builder, Context, Function, IntPredicate, Module, Type, Value};
use gantry_portable::space;
use gantry_vectoriser::Shape;
use gantry_vectoriser::frame::FrameParameters;
use gantry_vectoriser::ir::copy_function;

const WORK_DIMENSIONS: &str = "_Z12get_work_dimv";

/// A work-item function that takes a dimension.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Query {
    GlobalId,
    LocalId,
    GroupId,
    GlobalSize,
    LocalSize,
    EnqueuedLocalSize,
    GroupCount,
    GlobalOffset,
}

const QUERIES: [(&str, Query); 8] = [
    ("_Z13get_global_idj", Query::GlobalId),
    ("_Z12get_local_idj", Query::LocalId),
    ("_Z12get_group_idj", Query::GroupId),
    ("_Z15get_global_sizej", Query::GlobalSize),
    ("_Z14get_local_sizej", Query::LocalSize),
    ("_Z23get_enqueued_local_sizej", Query::EnqueuedLocalSize),
    ("_Z14get_num_groupsj", Query::GroupCount),
    ("_Z17get_global_offsetj", Query::GlobalOffset),
];

/// Above any device's limit on the size of a group that a kernel can observe.
const GROUP_SIZE_BOUND: u64 = 1 << 16;

impl Query {
    /// The answer for a dimension above the third.
    fn default_answer(self) -> i64 {
        match self {
            Self::GlobalId | Self::LocalId | Self::GroupId | Self::GlobalOffset => 0,
            Self::GlobalSize | Self::LocalSize | Self::EnqueuedLocalSize | Self::GroupCount => 1,
        }
    }

    fn is_bounded_by_the_grid(self) -> bool {
        !matches!(
            self,
            Self::LocalId | Self::LocalSize | Self::EnqueuedLocalSize
        )
    }

    fn reveals_groups(self) -> bool {
        !matches!(self, Self::GlobalId | Self::GlobalSize | Self::GlobalOffset)
    }
}

pub fn is_work_item_function(name: &str) -> bool {
    [BARRIER, WORK_DIMENSIONS, PRINTF_BUFFER].contains(&name)
        || QUERIES.iter().any(|query| query.0 == name)
}

/// A parameter of an item function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input<'c> {
    /// A kernel argument, at this offset of the argument block.
    Argument {
        ty: Type<'c>,
        offset: u64,
    },
    /// The address of a struct in the argument block.
    Struct {
        offset: u64,
    },
    Answer(Query, usize),
    /// `get_local_linear_id()`, for a kernel in lockstep.
    LinearId,
    Dimensions,
    PrintfBuffer,
    StaticLocal,
    /// See [`crate::local::SLOT_BYTES`].
    Slots,
    Frame,
    Lane,
    Lanes,
}

impl<'c> Input<'c> {
    fn ty(self, context: &'c Context) -> Type<'c> {
        match self {
            Self::Argument { ty, .. } => ty,
            Self::Struct { .. } | Self::Frame => context.pointer_type(0),
            Self::Answer(..) | Self::LinearId | Self::Lane | Self::Lanes => context.int_type(64),
            Self::Dimensions => context.int_type(32),
            Self::PrintfBuffer => context.pointer_type(1),
            Self::StaticLocal | Self::Slots => context.pointer_type(LOCAL_SPACE),
        }
    }

    /// The shape in vectors that run along dimension `along`.
    fn shape_in_vector(self, along: usize) -> Shape {
        match self {
            Self::Answer(Query::GlobalId | Query::LocalId, axis) if axis == along => {
                Shape::Linear(1)
            }
            Self::LinearId | Self::Lane => Shape::Linear(1),
            _ => Shape::UNIFORM,
        }
    }

    pub fn shape_in_group(self) -> Shape {
        match self {
            Self::Answer(Query::GlobalId | Query::LocalId, _)
            | Self::LinearId
            | Self::Frame
            | Self::Lane => Shape::Varying,
            _ => Shape::UNIFORM,
        }
    }
}

pub struct Item<'c> {
    pub kernel: KernelInfo,
    pub function: Function<'c>,
    pub inputs: Vec<Input<'c>>,
}

impl<'c> Item<'c> {
    /// Makes an item function that just calls `kernel`, with what is `known` of its arguments.
    pub fn wrap(
        module: &Module<'c>,
        kernel: Function<'c>,
        info: &KernelInfo,
        known: &[KnownInteger],
    ) -> Self {
        let context = module.context();
        let mut inputs = Vec::new();
        for (index, parameter) in kernel.parameters().into_iter().enumerate() {
            let (ty, offset) = (parameter.ty(), info.arguments[index].offset.into());
            inputs.push(match kernel.by_value_type(index) {
                Some(_) => Input::Struct { offset },
                None => Input::Argument { ty, offset },
            });
        }
        let argument_count = inputs.len();
        inputs.extend(
            QUERIES
                .iter()
                .flat_map(|&(_, query)| [0, 1, 2].map(|axis| Input::Answer(query, axis))),
        );
        inputs.extend([
            Input::LinearId,
            Input::Dimensions,
            Input::PrintfBuffer,
            Input::StaticLocal,
            Input::Slots,
            Input::Frame,
            Input::Lane,
            Input::Lanes,
        ]);

        let types: Vec<_> = inputs.iter().map(|input| input.ty(context)).collect();
        let function = module.add_function(
            &format!("{}.item", kernel.name()),
            context.void_type().function(&types),
        );
        let builder = Builder::new(context);
        builder.position_at_end(function.append_block());
        let mut arguments = function.parameters()[..argument_count].to_vec();
        for known in known {
            let argument = &mut arguments[known.argument];
            *argument = with_key(&builder, kernel, info, *argument, known);
        }
        let call = builder.call(kernel, &arguments);
        builder.ret(None);
        for index in 0..argument_count {
            let place = AttributePlace::Parameter(index);
            if let Some(attribute) = kernel.attribute(place, "byval") {
                call.add_attribute(place, attribute);
            }
        }
        let item = Self {
            kernel: info.clone(),
            function,
            inputs,
        };
        item.describe_parameters(context);
        item
    }

    /// Another item function with the same code.
    pub fn copy(&self, module: &Module<'c>) -> Self {
        let item = Self {
            kernel: self.kernel.clone(),
            function: copy_function(module, self.function),
            inputs: self.inputs.clone(),
        };
        item.describe_parameters(module.context());
        item
    }

    fn describe_parameters(&self, context: &'c Context) {
        for (index, input) in self.inputs.iter().enumerate() {
            let add = |attribute| {
                self.function
                    .add_attribute(AttributePlace::Parameter(index), attribute)
            };
            match *input {
                // These let LLVM drop a work-item's copy of a struct that it only reads.
                Input::Struct { offset } => {
                    add(context.attribute("noalias", 0));
                    add(context.attribute("readonly", 0));
                    add(context.attribute("align", 1 << offset.trailing_zeros().min(7)));
                }
                Input::Answer(Query::LocalId, _) | Input::LinearId => {
                    add(context.range_attribute(64, 0..GROUP_SIZE_BOUND))
                }
                Input::Answer(Query::LocalSize | Query::EnqueuedLocalSize, _) => {
                    add(context.range_attribute(64, 1..GROUP_SIZE_BOUND))
                }
                _ => {}
            }
        }
    }

    /// Tells the optimiser that converting an id to an `int` loses nothing.
    pub fn assume_small_ids(&self, context: &'c Context) {
        let small = context.range_attribute(64, 0..Assumptions::SMALL_ID_LIMIT);
        for (index, input) in self.inputs.iter().enumerate() {
            if matches!(input, Input::Answer(query, _) if query.is_bounded_by_the_grid()) {
                (self.function).add_attribute(AttributePlace::Parameter(index), small);
            }
        }
    }

    pub fn shapes_in_vector(&self, along: usize) -> Vec<Shape> {
        self.inputs
            .iter()
            .map(|input| input.shape_in_vector(along))
            .collect()
    }

    pub fn position(&self, input: Input<'c>) -> usize {
        self.inputs
            .iter()
            .position(|&each| each == input)
            .expect("every item has this input")
    }

    pub fn parameter(&self, input: Input<'c>) -> Value<'c> {
        self.function.parameters()[self.position(input)]
    }

    /// The arguments that point to global or constant memory.
    pub fn buffers(&self) -> Vec<Value<'c>> {
        let is_buffer = |input: &&Input<'c>| {
            matches!(input, Input::Argument { ty, .. }
                if matches!(ty.address_space(), Some(space::GLOBAL | space::CONSTANT)))
        };
        let inputs = self.inputs.iter().filter(is_buffer);
        inputs.map(|&input| self.parameter(input)).collect()
    }

    pub fn frame_parameters(&self) -> FrameParameters {
        FrameParameters {
            base: self.position(Input::Frame),
            lane: self.position(Input::Lane),
            lanes: self.position(Input::Lanes),
        }
    }

    /// Replaces the calls of work-item functions, which have all been inlined here, by parameters.
    pub fn answer_queries(&self, context: &'c Context) {
        let builder = Builder::new(context);
        for call in self.function.instructions() {
            let Some(name) = call.callee().map(|callee| callee.name()) else {
                continue;
            };
            builder.position_before(call);
            let answer = match QUERIES.iter().find(|query| query.0 == name) {
                Some(&(_, query)) => self.answer(&builder, query, call.operand(0)),
                None if name == WORK_DIMENSIONS => self.parameter(Input::Dimensions),
                None if name == PRINTF_BUFFER => self.parameter(Input::PrintfBuffer),
                None if name == GROUP_SLOTS => self.parameter(Input::Slots),
                None => continue,
            };
            call.replace_all_uses_with(answer);
            call.erase();
        }
    }

    fn answer(&self, builder: &Builder<'c>, query: Query, dimension: Value<'c>) -> Value<'c> {
        if let Some(axis @ 0..3) = dimension.as_unsigned() {
            return self.parameter(Input::Answer(query, axis as usize));
        }
        let mut answer = builder
            .context()
            .int_type(64)
            .const_int(query.default_answer());
        for axis in 0..3 {
            let is_axis = builder.icmp(
                IntPredicate::LLVMIntEQ,
                dimension,
                dimension.ty().const_int(axis as i64),
            );
            answer = builder.select(is_axis, self.parameter(Input::Answer(query, axis)), answer);
        }
        answer
    }

    /// Whether the kernel asks about its group or uses local memory.
    pub fn observes_groups(&self) -> bool {
        self.kernel.needs_lockstep
            || self
                .inputs
                .iter()
                .zip(self.function.parameters())
                .any(|(input, parameter)| {
                    let reveals = match input {
                        Input::Answer(query, _) => query.reveals_groups(),
                        _ => parameter.ty().address_space() == Some(LOCAL_SPACE),
                    };
                    reveals && !parameter.users().is_empty()
                })
    }
}

/// What to pass in place of `argument`: its known value, or a copy of an image with its known format.
fn with_key<'c>(
    builder: &Builder<'c>,
    kernel: Function<'c>,
    info: &KernelInfo,
    argument: Value<'c>,
    known: &KnownInteger,
) -> Value<'c> {
    let Some(descriptor) = kernel.by_value_type(known.argument) else {
        return argument.ty().const_int(known.value as i64);
    };
    let place = &info.arguments[known.argument];
    let key = place.key().expect("a known argument has a key");
    let format = (builder.context().int_type(8 * key.len() as u32)).const_int(known.value as i64);
    let copy = builder.alloca(descriptor);
    builder.store(builder.load(descriptor, argument), copy);
    builder.store(
        format,
        builder.const_offset(copy, key.start as i64 - i64::from(place.offset)),
    );
    copy
}
