//! Chooses which variants of each region to build, and how wide.

use crate::entry::{Code, Stage};
use crate::local::drop_bus_locks;
use crate::processor::Processor;
use gantry_llvm::{AttributePlace, Builder, Error, Function, Linkage, Module, Result};
use gantry_vectoriser::regions::Region;
use gantry_vectoriser::{Shape, Survey, Widener};

/// No vector has fewer lanes.
pub const FEWEST_LANES: u32 = 4;
/// A kernel with more instructions gets only its masked variants, to keep its build short.
const SEVERAL_VARIANTS_LIMIT: usize = 2500;
/// A kernel with more instructions would take many seconds to compile as vectors.
const VECTOR_LIMIT: usize = 60_000;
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
/// A work-item that moves this much at once fills a register by itself.
const WIDE_ACCESS_BYTES: u64 = 16;

/// For code that runs one work-item at a time, LLVM can still vectorise within the work-item.
const INNER_LOOP_PASSES: &str =
    "mem2reg,instcombine<no-verify-fixpoint>,loop(indvars),loop-vectorize,simplifycfg";

/// The code for a kernel's entries.
pub struct Variants<'c> {
    pub main: Vec<Stage<'c>>,
    /// Runs one work-item at a time, beside vector code.
    pub scalar: Option<Vec<Stage<'c>>>,
    /// Whether only a measurement can tell which of the two is faster.
    pub are_rivals: bool,
    /// The kernel is known to have no loop, and no call that might hide one.
    pub has_no_loops: bool,
}

/// Runs every region one work-item at a time.
pub fn scalar<'c>(module: &Module<'c>, regions: &[Region<'c>]) -> Variants<'c> {
    let scalar = |region: &Region<'c>| stage(region, Code::Scalar(finish(module, region.function)));
    Variants {
        main: regions.iter().map(scalar).collect(),
        scalar: None,
        are_rivals: false,
        has_no_loops: false,
    }
}

fn stage<'c>(region: &Region<'c>, code: Code<'c>) -> Stage<'c> {
    Stage {
        code,
        successors: region.successors.clone(),
        may_return: region.may_return,
    }
}

/// Vectorises every region with at most `most_lanes`, or says why the kernel cannot be.
pub fn vectorised<'c>(
    module: &Module<'c>,
    processor: &Processor,
    regions: &[Region<'c>],
    shapes: &[Shape],
    most_lanes: u32,
) -> Result<Variants<'c>> {
    let lanes = processor.lanes().min(most_lanes);
    let prepare = |region: &Region<'c>| {
        Widener::new(
            module,
            region.function,
            shapes,
            processor.instruction_set,
            &processor.machine,
        )
    };
    let wideners: Vec<_> = regions.iter().map(prepare).collect::<Result<_>>()?;
    let surveys: Vec<_> = wideners
        .iter()
        .map(|widener| widener.survey(lanes))
        .collect::<Result<_>>()?;
    let size: usize = surveys.iter().map(|survey| survey.instructions).sum();
    if size > VECTOR_LIMIT {
        return Err(Error(format!("it has {size} instructions")));
    }
    if let [only] = &surveys[..]
        && processor.fixed_lanes.is_none()
    {
        if only.row_loads + only.row_stores > 0 && size <= SEVERAL_VARIANTS_LIMIT {
            vectorise_inner_loops(module, processor, regions[0].function)?;
        }
        if only.row_stores > 0 && only.hot_instructions < INSTRUCTIONS_PER_GATHER * only.irregular {
            return Err(Error(
                "each work-item streams through memory of its own".into(),
            ));
        }
    }
    let is_small = size <= SEVERAL_VARIANTS_LIMIT;
    // Regions share frames, so with barriers they all have one width.
    let fast_lanes = match (&wideners[..], &surveys[..]) {
        ([widener], [survey]) if processor.fixed_lanes.is_none() => {
            best_lanes(processor, widener, survey, most_lanes)?
        }
        _ => lanes,
    };
    let mut main = Vec::new();
    for (region, widener) in regions.iter().zip(&wideners) {
        let fast = is_small.then(|| widener.fast(fast_lanes)).transpose()?;
        let code = Code::Vector {
            fast: fast.map(|function| (finish(module, function), fast_lanes)),
            masked: (finish(module, widener.masked(lanes)?), lanes),
        };
        main.push(stage(region, code));
    }

    let (has_loops, are_rivals) = match &surveys[..] {
        [only] if is_small => (
            only.has_loops,
            processor.fixed_lanes.is_none() && may_lose_to_scalar_code(only),
        ),
        _ => (false, false),
    };
    Ok(Variants {
        main,
        // A program that gives a whole loop to a group of one has done its own vectorising, if any.
        scalar: (has_loops || are_rivals).then(|| scalar(module, regions).main),
        are_rivals,
        has_no_loops: matches!(&surveys[..], [only] if !only.has_loops && !only.has_calls),
    })
}

/// What gathers, shuffles and idle lanes cost depends on the processor and on the data.
fn may_lose_to_scalar_code(survey: &Survey) -> bool {
    let gathers_much =
        survey.hot_instructions < INSTRUCTIONS_PER_HARMLESS_GATHER * survey.irregular;
    let shuffles_much = survey.widest_access >= WIDE_ACCESS_BYTES;
    let divides_idly = survey.divides && survey.has_divergent_loops;
    // With relaxed math the two could round differently, and results would depend on timing.
    (gathers_much || shuffles_much || divides_idly) && !survey.has_relaxed_math
}

fn vectorise_inner_loops<'c>(
    module: &Module<'c>,
    processor: &Processor,
    function: Function<'c>,
) -> Result<()> {
    let width = module
        .context()
        .string_attribute("prefer-vector-width", "512");
    function.add_attribute(AttributePlace::Function, width);
    function.run_passes(INNER_LOOP_PASSES, Some(&processor.machine))
}

/// The lanes of the fast variant of a kernel without barriers. `survey` is for one register.
fn best_lanes(
    processor: &Processor,
    widener: &Widener<'_, '_>,
    survey: &Survey,
    most_lanes: u32,
) -> Result<u32> {
    let narrow = processor.lanes().min(most_lanes);
    let overflows = survey.has_loops && survey.live_registers() >= processor.registers;
    if overflows && widener.packs_vectors() {
        return Ok((narrow / 2).max(FEWEST_LANES));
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
        0 if survey.divides => 1,
        0 => 4,
        _ if waits_for_gathers => 4,
        _ => 1,
    };
    // A few spills are cheap in straight code, and many in code that would otherwise be waiting.
    let waits = |factor: u32| {
        survey.hot_instructions >= LONG_LOOP
            && !survey.has_divergent_loops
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

/// Readies a variant to be inlined into the entry function.
fn finish<'c>(module: &Module<'c>, function: Function<'c>) -> Function<'c> {
    drop_bus_locks(&Builder::new(module.context()), function);
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add_attribute(
        AttributePlace::Function,
        module.context().attribute("alwaysinline", 0),
    );
    function
}
