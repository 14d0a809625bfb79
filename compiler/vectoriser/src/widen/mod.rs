//! Rewrites a function for one work-item as a function for a vector of them.

mod arithmetic;
mod calls;
mod contiguous;
mod control;
mod division;
mod exchange;
mod linear;
mod mask;
mod memory;
mod packed;
mod patterned;
mod read_ahead;
mod scattered;
mod serial;
mod short_code;
mod transpose;
mod variants;

pub use calls::{has_vector_form, offer_vector_forms, passes_only_numbers};
pub(crate) use contiguous::SPARSEST_LOAD;

use crate::analysis::{Analysis, Graph, Schedule, Shape};
use crate::exchange::Exchange;
use crate::survey::{Survey, scattering};
use crate::{ir, yielding};
use gantry_llvm::{
    AtomicOrdering::*, Block, Builder, Function, Module, Opcode::*, Result, TargetMachine, Type,
    Value,
};
use mask::Mask;
use std::collections::{HashMap, HashSet};

/// What the processor can do in one instruction.
#[derive(Clone, Copy)]
pub struct InstructionSet {
    /// The 32-bit elements in a register.
    pub lanes: u32,
    /// The smallest element, in bytes, of a masked load or store; `None` if there are none.
    pub smallest_masked: Option<u64>,
    /// For 32-bit and 64-bit elements.
    pub gathers: bool,
    pub scatters: bool,
    /// For a full vector, those are no faster than one access for each lane.
    pub gathers_slowly: bool,
    /// A masked access costs about as much as a plain one.
    pub masks_freely: bool,
    /// One instruction picks any elements of two registers.
    pub shuffles_freely: bool,
}

/// Makes vector variants of one function, which has no barrier or private array.
pub struct Widener<'a, 'c> {
    module: &'a Module<'c>,
    machine: &'a TargetMachine,
    /// A copy of the function, with its vector types taken apart unless they stay packed.
    source: Function<'c>,
    packs_vectors: bool,
    shapes: Vec<Shape>,
    /// Loads that the masked variant gathers, whatever their shapes.
    gathered: HashSet<Value<'c>>,
    instruction_set: InstructionSet,
}

impl<'a, 'c> Widener<'a, 'c> {
    /// `shapes` are those of the first parameters; any others are uniform.
    pub fn new(
        module: &'a Module<'c>,
        function: Function<'c>,
        shapes: &[Shape],
        instruction_set: InstructionSet,
        machine: &'a TargetMachine,
    ) -> Result<Self> {
        let prepare = |passes| {
            let copy = ir::copy_function(module, function);
            copy.run_passes(passes, Some(machine))?;
            ir::normalise(module, copy)?;
            let analysis =
                Analysis::new(module, copy, shapes, instruction_set.lanes, Schedule::Fast)?;
            Ok((copy, analysis))
        };
        let (mut source, mut analysis) = prepare("mem2reg,scalarizer,early-cse,simplifycfg,adce")?;
        let mut packs_vectors = false;
        if function
            .instructions()
            .iter()
            .any(|each| each.ty().is_vector())
        {
            let (mut other, whole) = prepare("mem2reg,early-cse,simplifycfg,adce")?;
            // An index that is part of a vector type can be followed only once that is taken apart.
            if packed::saves_shuffles(&whole) && scattering(&whole) <= scattering(&analysis) {
                std::mem::swap(&mut source, &mut other);
                (analysis, packs_vectors) = (whole, true);
            }
            other.erase();
        }
        let builder = Builder::new(module.context());
        if crate::indices::extend_early(&builder, &analysis, source) {
            source.run_passes("early-cse,adce", Some(machine))?;
            ir::normalise(module, source)?;
            analysis = Analysis::new(
                module,
                source,
                shapes,
                instruction_set.lanes,
                Schedule::Fast,
            )?;
        }
        crate::coalesce::join_neighbours(&builder, &analysis);
        Ok(Self {
            module,
            machine,
            source,
            packs_vectors,
            shapes: shapes.to_vec(),
            gathered: HashSet::new(),
            instruction_set,
        })
    }

    /// Whether each work-item fills several elements of a register.
    pub fn packs_vectors(&self) -> bool {
        self.packs_vectors
    }

    /// Fails if lanes in lockstep might never finish, though work-items that take turns would.
    pub fn refuse_waits(&self) -> Result<()> {
        crate::waiting::refuse_waits(self.module, self.source)
    }

    /// Gives each loop without an exit one that is never taken, since lanes are followed to the end.
    /// A function that [`Self::refuse_waits`] would refuse can be widened after this.
    pub fn allow_endless_loops(&self) -> Result<()> {
        let (graph, builder) = (
            Graph::new(self.source)?,
            Builder::new(self.module.context()),
        );
        let endless = Vec::from_iter(graph.loops.iter().filter(|each| each.exits.is_empty()));
        for each in &endless {
            let (latch, exit) = (graph.blocks[each.latch], self.source.append_block());
            ir::split_before(
                &builder,
                latch.terminator().expect("a latch ends in a branch"),
            );
            builder.branch_if(builder.context().int_type(1).const_int(1), latch, exit);
            builder.position_at_end(exit);
            builder.ret(None);
        }
        if endless.is_empty() {
            return Ok(());
        }
        ir::normalise(self.module, self.source)
    }

    /// Describes the work.
    pub fn survey(&self, lanes: u32) -> Result<Survey> {
        Ok(Survey::of(&self.analyse(lanes, Schedule::Fast)?))
    }

    fn analyse(&self, lanes: u32, schedule: Schedule<'c>) -> Result<Analysis<'c>> {
        Analysis::new(self.module, self.source, &self.shapes, lanes, schedule)
    }
}

impl Drop for Widener<'_, '_> {
    fn drop(&mut self) {
        self.source.erase();
    }
}

/// A source value in all lanes. Its shape decides which fields are present.
#[derive(Clone, Default)]
struct Wide<'c> {
    /// For linear and guarded values: the first lane's.
    first: Option<Value<'c>>,
    /// For guarded values: whether this vector is linear.
    guard: Option<Value<'c>>,
    /// For guarded and varying values: one vector for each scalar of the source type.
    parts: Vec<Value<'c>>,
    /// For varying values of vector types, in place of `parts`.
    packed: Option<Value<'c>>,
}

impl<'c> Wide<'c> {
    fn linear(first: Value<'c>) -> Self {
        Self {
            first: Some(first),
            ..Self::default()
        }
    }

    fn packed(packed: Value<'c>) -> Self {
        Self {
            packed: Some(packed),
            ..Self::default()
        }
    }

    fn varying(parts: Vec<Value<'c>>) -> Self {
        Self {
            parts,
            ..Self::default()
        }
    }
}

struct Emitter<'a, 'c> {
    module: &'a Module<'c>,
    analysis: &'a Analysis<'c>,
    instruction_set: InstructionSet,
    lanes: u32,
    packs_vectors: bool,
    /// All lanes are active when the function starts.
    starts_full: bool,
    function: Function<'c>,
    builder: Builder<'c>,
    values: HashMap<Value<'c>, Wide<'c>>,
    flow: control::Flow<'c>,
    /// The loads that read ahead.
    readers: Vec<(Value<'c>, read_ahead::Reader<'c>)>,
    gathered: HashSet<Value<'c>>,
    /// In a vector form, a variable for each part of the value that it returns.
    results: Vec<Value<'c>>,
}

impl<'a, 'c> Emitter<'a, 'c> {
    fn new(
        widener: &Widener<'a, 'c>,
        analysis: &'a Analysis<'c>,
        signature: Type<'c>,
    ) -> Result<Self> {
        widener.widen_callees(analysis)?;
        let function = widener
            .module
            .add_function(&widener.source.name(), signature);
        let builder = Builder::new(widener.module.context());
        builder.position_at_end(function.append_block());
        let parameters = function.parameters().into_iter().map(Wide::linear);
        Ok(Self {
            module: widener.module,
            analysis,
            instruction_set: widener.instruction_set,
            lanes: analysis.lanes,
            packs_vectors: widener.packs_vectors,
            starts_full: false,
            function,
            builder,
            values: widener
                .source
                .parameters()
                .into_iter()
                .zip(parameters)
                .collect(),
            flow: control::Flow::default(),
            readers: Vec::new(),
            gathered: HashSet::new(),
            results: Vec::new(),
        })
    }

    fn emit_instruction(&mut self, instruction: Value<'c>, mask: Mask<'c>) {
        if self.analysis.early.contains(&instruction) {
            return;
        }
        self.builder.take_location_of(instruction);
        if let Some(exchange) = Exchange::of(instruction) {
            let wide = self.emit_exchange(instruction, exchange, mask);
            self.values.insert(instruction, wide);
            return;
        }
        let wide = match self.analysis.shape(instruction) {
            _ if instruction.ty().is_void() => self.emit_varying(instruction, mask),
            Shape::Varying => self.emit_varying(instruction, mask),
            Shape::Linear(_) => Wide::linear(self.emit_linear(instruction).0),
            Shape::Guarded(_) => {
                let (first, own) = self.emit_linear(instruction);
                let inherited = ir::inputs(instruction)
                    .into_iter()
                    .filter_map(|operand| self.guard(operand));
                let guard = self.all_of(inherited.chain(own));
                Wide {
                    first: Some(first),
                    guard: Some(guard),
                    ..self.emit_varying(instruction, mask)
                }
            }
        };
        self.values.insert(instruction, wide);
    }

    fn emit_varying(&self, instruction: Value<'c>, mask: Mask<'c>) -> Wide<'c> {
        // A vector access is not volatile. This keeps it from merging with others or leaving a loop.
        let is_shared = |at: Value<'c>| at.ty().address_space() != Some(ir::PRIVATE_SPACE);
        if !instruction.is_atomic()
            && instruction.is_volatile()
            && ir::accessed_pointer(instruction).is_some_and(is_shared)
        {
            let scope = self.module.context().sync_scope("singlethread");
            self.builder.fence(LLVMAtomicOrderingAcquireRelease, scope);
        }
        if self.packs(instruction) && arithmetic::is_elementwise(instruction) {
            let packed = self.emit_arithmetic(instruction, mask);
            return Wide::packed(packed.expect("it has a vector form")[0]);
        }
        let may_pack = self.packs_vectors && instruction.is_any(&[LLVMLoad, LLVMStore]);
        let packed = may_pack.then(|| self.emit_packed_access(instruction, mask));
        (packed.flatten()).unwrap_or_else(|| Wide::varying(self.emit_parts(instruction, mask)))
    }

    fn emit_parts(&self, instruction: Value<'c>, mask: Mask<'c>) -> Vec<Value<'c>> {
        let is_hint = |name: String| matches!(name.as_str(), "llvm.assume" | "llvm.prefetch");
        if ir::intrinsic_name(instruction).is_some_and(is_hint) {
            return Vec::new();
        }
        let widened = match instruction.opcode() {
            _ if instruction.is(LLVMFence) || yielding::is_yield(instruction) => {
                self.builder.copy(instruction);
                Some(Vec::new())
            }
            Some(LLVMLoad | LLVMStore) if !instruction.is_atomic() => {
                self.emit_access(instruction, mask)
            }
            Some(LLVMAtomicRMW) => self.emit_combined_atomic(instruction, mask),
            _ => (self.emit_call(instruction, mask))
                .or_else(|| self.emit_arithmetic(instruction, mask)),
        };
        widened.unwrap_or_else(|| self.emit_serially(instruction, mask))
    }

    /// The first lane of a linear or guarded source value.
    fn first(&self, value: Value<'c>) -> Value<'c> {
        self.values
            .get(&value)
            .map_or(value, |wide| wide.first.expect("the value is linear"))
    }

    fn guard(&self, value: Value<'c>) -> Option<Value<'c>> {
        self.values.get(&value)?.guard
    }

    /// The vectors that hold a source value of any shape.
    fn parts(&self, value: Value<'c>) -> Vec<Value<'c>> {
        let Shape::Linear(stride) = self.analysis.shape(value) else {
            let wide = &self.values[&value];
            return (wide.packed).map_or_else(|| wide.parts.clone(), |packed| self.unpack(packed));
        };
        let (builder, first) = (&self.builder, self.first(value));
        if stride == 0 {
            ir::take_apart(builder, first)
                .into_iter()
                .map(|scalar| self.splat(scalar))
                .collect()
        } else if first.ty().is_pointer() {
            vec![builder.offset(first, self.ramp(builder.context().int_type(64), stride))]
        } else {
            vec![builder.add(self.splat(first), self.ramp(first.ty(), stride))]
        }
    }

    /// The vector that holds a source value of scalar type.
    fn vector(&self, value: Value<'c>) -> Value<'c> {
        self.parts(value)[0]
    }

    fn splat(&self, scalar: Value<'c>) -> Value<'c> {
        self.builder.splat(scalar, self.lanes)
    }

    /// The vector 0, `stride`, 2 * `stride` and so on.
    fn ramp(&self, ty: Type<'c>, stride: i64) -> Value<'c> {
        let steps: Vec<_> = (0..self.lanes)
            .map(|lane| ty.const_int(stride.wrapping_mul(lane.into())))
            .collect();
        ty.vector(self.lanes).const_aggregate(&steps)
    }

    /// Calls an intrinsic that is overloaded on the type of its first argument.
    fn call_intrinsic(&self, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
        self.builder
            .call(self.module.intrinsic(name, &[arguments[0].ty()]), arguments)
    }

    fn boolean(&self, value: bool) -> Value<'c> {
        self.module.context().int_type(1).const_int(value.into())
    }

    fn all_of(&self, conditions: impl IntoIterator<Item = Value<'c>>) -> Value<'c> {
        let all = conditions
            .into_iter()
            .reduce(|left, right| self.builder.and(left, right));
        all.unwrap_or(self.boolean(true))
    }

    fn new_block(&self) -> Block<'c> {
        self.function.append_block()
    }

    /// A variable on the stack, which LLVM turns into phis unless it is indexed.
    fn variable(&self, ty: Type<'c>) -> Value<'c> {
        let builder = Builder::new(self.module.context());
        builder.position_at_start(self.function.entry().expect("the function has a body"));
        let variable = builder.alloca(ty);
        variable.set_alignment(variable.alignment().min(64));
        variable
    }

    fn branch_likely(&self, condition: Value<'c>, likely: Block<'c>, unlikely: Block<'c>) {
        ir::branch_likely(&self.builder, condition, likely, unlikely);
    }

    /// Emits `usual` or `otherwise`, as `condition` decides, and merges their results.
    fn either(
        &self,
        condition: Value<'c>,
        usual: impl FnOnce() -> Vec<Value<'c>>,
        otherwise: impl FnOnce() -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let builder = &self.builder;
        let [yes, no, done] = [(); 3].map(|()| self.new_block());
        self.branch_likely(condition, yes, no);
        builder.position_at_end(yes);
        let (from_yes, yes) = (usual(), builder.block());
        builder.branch(done);
        builder.position_at_end(no);
        let (from_no, no) = (otherwise(), builder.block());
        builder.branch(done);
        builder.position_at_end(done);
        let merge = |(left, right): (Value<'c>, Value<'c>)| {
            let phi = builder.phi(left.ty());
            phi.add_incoming(left, yes);
            phi.add_incoming(right, no);
            phi
        };
        from_yes.into_iter().zip(from_no).map(merge).collect()
    }
}
