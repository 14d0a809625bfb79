//! Chooses how many lanes a kernel's code starts with, and the dimension that they run along.
//!
//! These are rules of thumb. The autotuner measures other choices for a kernel that is hot.

use std::collections::HashMap;

use crate::item::{Input, Item, Query};
use crate::processor::Processor;
use gantry_compiler::Lanes;
use gantry_llvm::{Error, Function, Module, Opcode::*, Result, Type, Value};
use gantry_vectoriser::ir::{accessed_pointer, accessed_type, is_rare, normalise};
use gantry_vectoriser::{Survey, Widener, cost_of_scattering, has_vector_form};

/// The most instructions, counting each once for every register that it fills, in a wider variant.
const WIDER_LIMIT: usize = 1600;
/// The processor overlaps shorter stretches of straight code by itself.
const LONG_CHAIN: usize = 100;
/// The processor overlaps the iterations of shorter loops by itself.
const LONG_LOOP: usize = 40;
/// With fewer instructions for each gather or scatter, vectors across work-items do not pay.
const INSTRUCTIONS_PER_GATHER: usize = 8;
/// With more instructions for each, they always pay.
const INSTRUCTIONS_PER_HARMLESS_GATHER: usize = 32;
/// With fewer instructions for each compare-and-swap, lanes mostly wait for their turns.
const INSTRUCTIONS_PER_SWAP: usize = 24;
/// A work-item that moves this much at once fills a register by itself.
const WIDE_ACCESS_BYTES: u64 = 16;
/// A kernel whose values have this many elements on average has done its own vectorising.
const WIDE_ELEMENTS: u64 = 5;
/// Taking more elements apart makes a build slow.
const MANY_ELEMENTS: u64 = 1500;
/// A kernel with more instructions takes a tenth of a second to compile as vectors.
const LONG_KERNEL: usize = 600;

/// Why a kernel runs one work-item at a time.
pub struct Obstacle {
    pub reason: String,
    /// Vectors are possible, and might be faster after all.
    pub is_a_guess: bool,
}

impl Obstacle {
    pub fn certain(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            is_a_guess: false,
        }
    }

    fn guessed(reason: &str) -> Self {
        Self {
            reason: reason.into(),
            is_a_guess: true,
        }
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::certain(error.0)
    }
}

/// What can be seen before the optimised `function` is analysed.
pub fn reason_for_one(processor: &Processor, function: Function<'_>) -> Option<Obstacle> {
    if !processor.optimise {
        return Some(Obstacle::certain("optimisation is off"));
    }
    if processor.lanes().min(processor.most_lanes()) == 1 {
        return Some(Obstacle::certain("that suits the launch, or was asked for"));
    }
    if fills_registers(function) && !processor.has_users_lanes {
        return Some(Obstacle::certain("its vector types fill the registers"));
    }
    if processor.may_put_off_vectors()
        && straight_length(function).is_some_and(|it| it > LONG_KERNEL)
    {
        return Some(Obstacle::guessed(
            "vectors would take longer to build than this launch takes",
        ));
    }
    let code = function.instructions();
    let swaps = code
        .iter()
        .filter(|each| each.is(LLVMAtomicCmpXchg))
        .count();
    let takes_turns = code.len() < INSTRUCTIONS_PER_SWAP * swaps && processor.fixed_lanes.is_none();
    takes_turns.then(|| Obstacle::guessed("its lanes would take turns at compare-and-swap"))
}

/// The instructions of `function` and its callees, if they have no loop. The rare paths of built-in
/// functions do not count.
pub fn straight_length(function: Function<'_>) -> Option<usize> {
    fn measure<'c>(
        function: Function<'c>,
        known: &mut HashMap<Function<'c>, Option<usize>>,
    ) -> Option<usize> {
        if function.is_declaration() || is_rare(function) {
            return Some(0);
        }
        if let Some(&length) = known.get(&function) {
            return length;
        }
        // A call that leads back here is a loop too.
        known.insert(function, None);
        let code = function.instructions();
        let mut length = function.back_edges().is_empty().then_some(code.len())?;
        for callee in code.into_iter().filter_map(Value::callee) {
            length = length.saturating_add(measure(callee, known)?);
        }
        known.insert(function, Some(length));
        Some(length)
    }
    measure(function, &mut HashMap::new())
}

/// Whether the code, with the vector forms that it calls, has done its own vectorising.
fn fills_registers(function: Function<'_>) -> bool {
    fn measure<'c>(
        function: Function<'c>,
        known: &mut HashMap<Function<'c>, [u64; 2]>,
    ) -> [u64; 2] {
        if let Some(&counts) = known.get(&function) {
            return counts;
        }
        let (mut elements, mut length) = (0_u64, 0_u64);
        for instruction in function.instructions() {
            let form = instruction
                .callee()
                .filter(|&callee| has_vector_form(callee));
            let inner = form.map_or([0; 2], |callee| measure(callee, known));
            elements = elements
                .saturating_add(inner[0])
                .saturating_add(element_count(instruction));
            length = length.saturating_add(inner[1]).saturating_add(1);
        }
        known.insert(function, [elements, length]);
        [elements, length]
    }
    let [elements, length] = measure(function, &mut HashMap::new());
    elements > MANY_ELEMENTS.max(length.saturating_mul(WIDE_ELEMENTS))
}

/// How many elements vectorising would handle one by one.
fn element_count(instruction: Value<'_>) -> u64 {
    let count = |ty: Type<'_>| {
        if ty.is_vector() {
            ty.element_count()
        } else {
            1
        }
    };
    if instruction.callee().is_some_and(|it| !it.is_declaration()) {
        // Each goes to memory, and from there to one lane's call.
        let passed = instruction.arguments().into_iter().chain([instruction]);
        let vectors = passed.map(Value::ty).filter(|ty| ty.is_vector());
        return 1 + 2 * vectors.map(count).sum::<u64>();
    }
    count(accessed_pointer(instruction).map_or(instruction.ty(), |_| accessed_type(instruction)))
}

/// What the survey of a kernel without barriers says against vectors.
pub fn reason_for_one_in(survey: &Survey) -> Option<Obstacle> {
    let streams = survey.row_stores > 0
        && survey.hot_instructions < INSTRUCTIONS_PER_GATHER * survey.irregular;
    streams.then(|| Obstacle::guessed("each work-item streams through memory of its own"))
}

/// Fewer lanes that may be faster than `chosen`, of which one register holds `narrow`.
pub fn promising(regions: &[Survey], narrow: u32, chosen: u32) -> Option<u32> {
    if may_lose_to_one(regions) {
        return Some(1);
    }
    // The more lanes there are, the longer they wait for the last one to leave a loop.
    (chosen > narrow && regions.iter().any(|each| each.divergent_loops > 0)).then_some(narrow)
}

/// What gathers, shuffles and idle lanes cost depends on the processor and on the data.
fn may_lose_to_one(regions: &[Survey]) -> bool {
    let gathers_much = |survey: &Survey| {
        survey.hot_instructions < INSTRUCTIONS_PER_HARMLESS_GATHER * survey.irregular
    };
    let divides_idly = |survey: &Survey| survey.divides && survey.divergent_loops > 0;
    match regions {
        [only] => {
            gathers_much(only) || divides_idly(only) || only.widest_access >= WIDE_ACCESS_BYTES
        }
        _ => (regions.iter())
            .any(|each| each.has_loops && (gathers_much(each) || divides_idly(each))),
    }
}

/// The lanes of the fast variant of a kernel without barriers. `survey` is for one register.
pub fn for_fast_variant(
    processor: &Processor,
    widener: &Widener<'_, '_>,
    survey: &Survey,
    most_lanes: u32,
) -> Result<u32> {
    let narrow = processor.lanes().min(most_lanes);
    let overflows = survey.has_loops && survey.live_registers() >= processor.registers;
    if overflows && widener.packs_vectors() {
        return Ok((narrow / 2).max(Lanes::FEWEST));
    }
    let mut lanes = (narrow * registers_per_value(processor, survey)).min(most_lanes);
    // An index such as `x & ~15` steps evenly only in vectors up to some width.
    let uneven = |survey: &Survey| survey.irregular + survey.patterned;
    while lanes > narrow && uneven(&widener.survey(lanes)?) > uneven(survey) {
        lanes /= 2;
    }
    Ok(lanes)
}

/// Several registers for each value hide the latency of a chain of instructions, while they last.
fn registers_per_value(processor: &Processor, survey: &Survey) -> u32 {
    let has_long_chains =
        survey.has_loops || survey.widest_access <= 2 || survey.instructions > LONG_CHAIN;
    // With more gathers than that, the processor is already busy.
    let waits_for_gathers =
        survey.has_loops && survey.row_loads == 0 && (1..=3).contains(&survey.irregular);
    let most = match survey.irregular {
        0 if survey.divides || survey.has_calls => 1,
        0 => 4,
        _ if waits_for_gathers => 4,
        _ => 1,
    };
    // A few spills are cheap in straight code, and many in code that would otherwise be waiting.
    let waits = |factor: u32| {
        survey.hot_instructions >= LONG_LOOP
            && survey.divergent_loops == 0
            && survey.copies_to_hide_latency > u64::from(factor / 2)
    };
    let budget = |factor| {
        if waits(factor) && (survey.has_loops || factor == 2) {
            processor.registers * 5
        } else if !survey.has_loops {
            processor.registers * 3 / 2
        } else if waits_for_gathers {
            processor.registers * 2
        } else {
            processor.registers
        }
    };
    let fits = |&factor: &u32| {
        factor <= most
            && survey.live_registers() * factor <= budget(factor)
            && survey.instructions * factor as usize <= WIDER_LIMIT
            && survey.widest_access * u64::from(factor) <= 32
            && (factor < 4 || has_long_chains)
    };
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

/// The dimension for vectors to run along. Many programs let the first one pick the row.
pub fn best_dimension<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
) -> Result<usize> {
    let row = item.parameter(Input::Answer(Query::GlobalId, 1));
    if row.users().is_empty() {
        return Ok(0);
    }
    normalise(module, item.function)?;
    let cost = |along| {
        let shapes = item.shapes_in_vector(along);
        cost_of_scattering(
            module,
            item.function,
            &shapes,
            processor.instruction_set.lanes,
        )
    };
    Ok(usize::from(
        matches!((cost(0), cost(1)), (Ok(first), Ok(second)) if 2 * second < first),
    ))
}
