//! What a function's work looks like, which decides whether and how widely it is vectorised.

use crate::analysis::{Analysis, Graph, Loop, Schedule, Shape};
use crate::ir::{
    accessed_pointer, accessed_type, copy_with_parameter, is_arithmetic, is_division, is_rare,
    normalise,
};
use crate::pressure::{copies_to_hide_latency, live_bytes};
use crate::widen::{SPARSEST_LOAD, has_vector_form};
use gantry_llvm::{Block, Function, Module, Opcode::*, Result, Value};

/// The greatest distance between lanes at which an access still counts as contiguous.
const NEAR_BYTES: u64 = 64;
/// The same, on average, for lanes at uneven distances.
const COMPACT_BYTES: u64 = 8;

/// The "hot" code is that of the innermost loops, or all of it if there is no loop.
pub struct Survey {
    pub instructions: usize,
    pub has_loops: bool,
    /// The hot code calls something other than a built-in's rare path.
    pub has_calls: bool,
    /// Some calls, hot or not, go to a vector form.
    pub calls_vector_forms: bool,
    pub hot_instructions: usize,
    /// The most bytes that each lane keeps in registers at once in the hot code.
    live_bytes: u64,
    /// Hot accesses and calls that handle one lane at a time.
    pub irregular: usize,
    /// The hot code divides integers lane by lane.
    pub divides: bool,
    /// The loops that lanes leave at different times.
    pub divergent_loops: usize,
    /// The blocks that run with only some lanes.
    pub predicated_blocks: usize,
    /// How many registers of lanes the hot code needs in order not to wait for its own results.
    pub copies_to_hide_latency: u64,
    /// Hot accesses whose lanes lie close together, but unevenly.
    pub patterned: usize,
    /// Hot accesses by which each work-item walks along memory of its own.
    pub row_loads: usize,
    pub row_stores: usize,
    /// The most bytes that one lane loads or stores at once in the hot code.
    pub widest_access: u64,
}

impl Survey {
    pub(crate) fn of(analysis: &Analysis<'_>) -> Self {
        let graph = &analysis.graph;
        let is_innermost = |outer: &&Loop| {
            !graph
                .loops
                .iter()
                .any(|inner| inner.header > outer.header && outer.contains(inner.header))
        };
        let mut hot: Vec<_> = graph
            .loops
            .iter()
            .filter(is_innermost)
            .map(|each| each.header..each.last + 1)
            .collect();
        if hot.is_empty() {
            hot.push(0..graph.blocks.len());
        }
        let code = || graph.blocks.iter().flat_map(|block| block.instructions());
        let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count();
        let mut survey = Self {
            instructions: code().count(),
            has_loops: !graph.loops.is_empty(),
            has_calls: false,
            calls_vector_forms: code().filter_map(Value::callee).any(has_vector_form),
            hot_instructions: 0,
            live_bytes: 0,
            irregular: 0,
            divides: false,
            divergent_loops: count(&analysis.divergence.divergent_loop),
            predicated_blocks: count(&analysis.divergence.predicated),
            copies_to_hide_latency: u64::MAX,
            patterned: 0,
            row_loads: 0,
            row_stores: 0,
            widest_access: 0,
        };
        for range in hot {
            let code: Vec<_> = graph.blocks[range]
                .iter()
                .flat_map(|block| block.instructions())
                .collect();
            survey.hot_instructions += code.len();
            survey.copies_to_hide_latency =
                (survey.copies_to_hide_latency).min(copies_to_hide_latency(analysis, &code));
            survey.live_bytes = survey.live_bytes.max(live_bytes(analysis, &code));
            code.iter()
                .for_each(|&instruction| survey.note(analysis, instruction));
        }
        survey
    }

    /// The registers that the hot code needs, if each holds one 32-bit value of every lane.
    pub fn live_registers(&self) -> u32 {
        self.live_bytes.div_ceil(4) as u32
    }

    fn note<'c>(&mut self, analysis: &Analysis<'c>, instruction: Value<'c>) {
        let Some(pointer) = accessed_pointer(instruction) else {
            self.divides |=
                divides_slowly(instruction) && analysis.shape(instruction) == Shape::Varying;
            let callee = instruction.callee();
            if instruction.is_call() && !is_arithmetic(instruction) && !callee.is_some_and(is_rare)
            {
                self.has_calls = true;
                match callee.filter(|&callee| has_vector_form(callee)) {
                    Some(callee) => self.hot_instructions += callee.instructions().len(),
                    None => self.irregular += 1,
                }
            }
            return;
        };
        let is_dense = |stride| {
            !instruction.is_atomic()
                && stride <= SPARSEST_LOAD * analysis.layout.size_of(accessed_type(instruction))
        };
        match analysis.shape(pointer).stride().map(i64::unsigned_abs) {
            Some(stride @ ..=NEAR_BYTES) if is_dense(stride) => {
                self.widest_access = self.widest_access.max(stride)
            }
            // All lanes' updates become one.
            Some(0) if instruction.is(LLVMAtomicRMW) && instruction.ty().is_int() => {}
            None if !instruction.is_atomic() && is_compact(analysis, pointer) => {
                self.patterned += 1
            }
            _ => self.irregular += 1,
        }
        if analysis.row(instruction).is_some() {
            *if instruction.is(LLVMLoad) {
                &mut self.row_loads
            } else {
                &mut self.row_stores
            } += 1;
        }
    }
}

fn divides_slowly(instruction: Value<'_>) -> bool {
    is_division(instruction) && !instruction.operand(1).is_constant()
}

/// Whether the lanes of a varying address follow a pattern, and lie close together.
fn is_compact<'c>(analysis: &Analysis<'c>, pointer: Value<'c>) -> bool {
    let reach = COMPACT_BYTES * u64::from(analysis.lanes);
    let pattern = analysis.pattern(pointer);
    pattern.is_some_and(|it| {
        it.offsets
            .iter()
            .all(|at| at.abs_diff(it.offsets[0]) <= reach)
    })
}

/// Roughly how much of a normalised function's time goes into accesses that are not contiguous.
pub fn cost_of_scattering<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    shapes: &[Shape],
    lanes: u32,
) -> Result<u64> {
    Analysis::new(module, function, shapes, lanes, Schedule::Fast)
        .map(|analysis| scattering(&analysis))
}

pub(crate) fn scattering(analysis: &Analysis<'_>) -> u64 {
    weighted_count(&analysis.graph, |instruction| {
        accessed_pointer(instruction).is_some_and(|pointer| {
            let stride = analysis.shape(pointer).stride();
            stride.is_none_or(|stride| stride.unsigned_abs() > NEAR_BYTES)
        })
    })
}

/// The kinds of work that knowing a kernel's arguments can save, as weighted counts.
pub struct Burden([u64; 5]);

impl Burden {
    /// `function` is normalised on the way.
    pub fn of<'c>(
        module: &Module<'c>,
        function: Function<'c>,
        shapes: &[Shape],
        lanes: u32,
    ) -> Result<Self> {
        normalise(module, function)?;
        let analysis = Analysis::new(module, function, shapes, lanes, Schedule::Fast)?;
        let graph = &analysis.graph;
        let has_varying_address =
            |each| accessed_pointer(each).is_some_and(|at| analysis.shape(at) == Shape::Varying);
        Ok(Self([
            weighted_count(graph, |each| each.branch_condition().is_some()),
            weighted_count(graph, |each| accessed_pointer(each).is_some()),
            scattering(&analysis),
            weighted_count(graph, has_varying_address),
            weighted_count(graph, divides_slowly),
        ]))
    }

    /// Whether it has clearly less of some kind.
    pub fn is_lighter_than(&self, other: &Self) -> bool {
        (self.0.iter().zip(other.0)).any(|(own, other)| 5 * own < 4 * other)
    }
}

/// Roughly how many instructions a call of `function` runs. It is normalised on the way.
pub fn weighted_size<'c>(module: &Module<'c>, function: Function<'c>) -> Result<u64> {
    normalise(module, function)?;
    Ok(weighted_count(&Graph::new(function)?, |_| true))
}

/// Counts instructions, and each eight times over for every loop around it.
pub(crate) fn weighted_count<'c>(graph: &Graph<'c>, counts: impl Fn(Value<'c>) -> bool) -> u64 {
    let weigh = |(number, block): (usize, &Block<'c>)| {
        let depth = graph
            .loops
            .iter()
            .filter(|each| each.contains(number))
            .count();
        let count = block
            .instructions()
            .into_iter()
            .filter(|&each| counts(each))
            .count();
        (count as u64) << (3 * depth.min(8))
    };
    graph.blocks.iter().enumerate().map(weigh).sum()
}

/// As [`cost_of_scattering`], for any function, with lanes that differ by one in the `i32`s `ids`.
pub fn cost_of_varying<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    ids: &[Value<'c>],
    lanes: u32,
) -> Result<u64> {
    let copy = copy_with_parameter(module, function, ids);
    let mut shapes = vec![Shape::UNIFORM; function.parameters().len()];
    shapes.push(Shape::Linear(1));
    normalise(module, copy)?;
    let cost = cost_of_scattering(module, copy, &shapes, lanes);
    copy.erase();
    cost
}
