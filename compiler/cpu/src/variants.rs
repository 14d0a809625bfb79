//! Chooses which variants of each region to build.

use crate::counters;
use crate::element_tests;
use crate::entry::{Code, Stage};
use crate::item::Item;
use crate::lanes::{self, Obstacle};
use crate::local::drop_bus_locks;
use crate::processor::Processor;
use gantry_compiler::{Effort, Lanes};
use gantry_llvm::{AttributePlace, Builder, Function, Linkage, Module, Result, Value};
use gantry_vectoriser::frame::{Frame, FrameParameters};
use gantry_vectoriser::ir::intrinsic_name;
use gantry_vectoriser::regions::Region;
use gantry_vectoriser::yielding::{make_resumable, mark_waits};
use gantry_vectoriser::{Shape, Survey, Widener};

/// A kernel with more instructions gets only its masked variants, unless it has proved hot.
const SEVERAL_VARIANTS_LIMIT: usize = 2500;
/// A kernel with more instructions would take many seconds to compile as vectors.
const VECTOR_LIMIT: usize = 60_000;
/// A variant with this many of either takes about a tenth of a second to compile.
const MANY_DIVERGENT_LOOPS: usize = 16;
const MANY_PREDICATED_BLOCKS: usize = 100;

/// Merges the branches on bits of one word, and then their tests.
const JOINING_PASSES: &str = "early-cse,adce,simplifycfg,instcombine<no-verify-fixpoint>";

/// For code that runs one work-item at a time, LLVM can still vectorise within the work-item.
const INNER_LOOP_PASSES: &str = "loop(indvars),loop-vectorize,simplifycfg";

/// A launch of a few tasks has long loops. A small kernel can afford copies of those: one for each outcome
/// of a test, and unrolled ones.
const LONG_LOOP_PASSES: &str = "loop-mssa(simple-loop-unswitch<nontrivial>),simplifycfg,loop(indvars),loop-vectorize,\
    loop-unroll<O2>,simplifycfg";
const SMALL_KERNEL: usize = 200;

/// The code for a kernel's entries.
pub struct Variants<'c> {
    pub main: Vec<Stage<'c>>,
    /// Runs groups of one work-item, in a kernel that has no other version for those.
    pub scalar: Option<Vec<Stage<'c>>>,
    /// Lanes with which the full effort may be faster. Only a measurement can tell.
    pub promising_lanes: Option<u32>,
    /// The kernel is known to have no loop, and no call that might hide one.
    pub has_no_loops: bool,
}

impl<'c> Variants<'c> {
    fn only(main: Vec<Stage<'c>>) -> Self {
        Self {
            main,
            scalar: None,
            promising_lanes: None,
            has_no_loops: false,
        }
    }

    /// Whether a vector needs its frame while others run.
    pub fn keeps_frames(&self) -> bool {
        self.main.len() > 1 || matches!(self.main[0].code, Code::Resumable(..))
    }
}

/// Runs every region one work-item at a time.
pub fn scalar<'c>(
    module: &Module<'c>,
    processor: &Processor,
    regions: &[Region<'c>],
) -> Result<Variants<'c>> {
    let mut main = Vec::new();
    let mut has_no_loops = regions.len() == 1;
    for region in regions {
        let function = finish(module, region.function);
        let has_loops = !function.back_edges().is_empty();
        let calls = |each: Value<'c>| each.is_call() && intrinsic_name(each).is_none();
        has_no_loops &= !has_loops && !function.instructions().into_iter().any(calls);
        if processor.optimise && element_tests::join(&Builder::new(module.context()), function) {
            function.run_passes(JOINING_PASSES, Some(&processor.machine))?;
        }
        if has_loops && processor.optimise {
            vectorise_inner_loops(module, processor, region.function)?;
        }
        main.push(stage(region, Code::Scalar(function)));
    }
    Ok(Variants {
        has_no_loops,
        ..Variants::only(main)
    })
}

fn stage<'c>(region: &Region<'c>, code: Code<'c>) -> Stage<'c> {
    Stage {
        code,
        successors: region.successors.clone(),
        may_return: region.may_return,
        may_lead_anywhere: region.may_lead_anywhere,
    }
}

fn widener<'a, 'c>(
    module: &'a Module<'c>,
    processor: &'a Processor,
    region: &Region<'c>,
    shapes: &[Shape],
) -> Result<Widener<'a, 'c>> {
    Widener::new(
        module,
        region.function,
        shapes,
        processor.instruction_set,
        &processor.machine,
    )
}

/// Runs one work-item at a time, and lets each that waits in a loop yield.
pub fn scalar_in_turns<'c>(
    module: &Module<'c>,
    processor: &Processor,
    regions: &[Region<'c>],
    at: FrameParameters,
    frame: &mut Frame,
) -> Result<Variants<'c>> {
    let waits = regions
        .iter()
        .map(|region| mark_waits(module, region.function));
    let waits: Vec<bool> = waits.collect::<Result<_>>()?;
    let mut main = Vec::new();
    for (region, waits) in regions.iter().zip(waits) {
        if waits {
            let function = make_resumable(module, region.function, at, 1, frame)?;
            main.push(stage(region, Code::Resumable(finish(module, function), 1)));
        } else {
            main.extend(scalar(module, processor, std::slice::from_ref(region))?.main);
        }
    }
    Ok(Variants::only(main))
}

/// Makes each vector one sub-group of the item's kernel, whatever that costs.
pub fn in_lockstep<'c>(
    module: &Module<'c>,
    processor: &Processor,
    item: &Item<'c>,
    regions: &[Region<'c>],
    frame: &mut Frame,
    wants_fast: bool,
) -> Result<Variants<'c>> {
    let (lanes, shapes) = (item.kernel.sub_group_size, item.shapes_in_vector(0));
    let at = item.frame_parameters();
    let size: usize = regions
        .iter()
        .map(|it| it.function.instructions().len())
        .sum();
    let has_fast = wants_fast
        && processor.optimise
        && (size <= SEVERAL_VARIANTS_LIMIT || processor.wanted.effort == Effort::Full);
    let mut main = Vec::new();
    for region in regions {
        let waits = mark_waits(module, region.function)?;
        let widener = widener(module, processor, region, &shapes)?;
        widener.allow_endless_loops()?;
        let masked = widener.masked(lanes, false)?;
        let code = if waits {
            Code::Resumable(
                finish(module, make_resumable(module, masked, at, lanes, frame)?),
                lanes,
            )
        } else {
            let fast = has_fast.then(|| widener.fast(lanes)).transpose()?;
            Code::Vector {
                fast: fast.map(|function| (finish(module, function), lanes)),
                masked: (finish(module, masked), lanes),
            }
        };
        main.push(stage(region, code));
    }
    Ok(Variants::only(main))
}

/// What is known of the rows of work-items that vectors run along.
#[derive(Clone, Copy)]
pub struct Rows {
    pub most_lanes: u32,
    /// A number that divides the length of each, or 0.
    pub multiple: u32,
}

/// Vectorises every region, or says why the kernel cannot be.
pub fn vectorised<'c>(
    module: &Module<'c>,
    processor: &Processor,
    regions: &[Region<'c>],
    shapes: &[Shape],
    rows: Rows,
) -> Result<Variants<'c>, Obstacle> {
    let lanes = processor.lanes().min(rows.most_lanes);
    let wideners = regions
        .iter()
        .map(|region| widener(module, processor, region, shapes));
    let mut wideners: Vec<_> = wideners.collect::<Result<_>>()?;
    wideners.iter().try_for_each(Widener::refuse_waits)?;
    let surveys: Vec<_> = wideners
        .iter()
        .map(|widener| widener.survey(lanes))
        .collect::<Result<_>>()?;
    let size: usize = surveys.iter().map(|survey| survey.instructions).sum();
    if size * lanes.div_ceil(processor.instruction_set.lanes) as usize > VECTOR_LIMIT {
        return Err(Obstacle::certain(format!("it has {size} instructions")));
    }
    let is_small = size <= SEVERAL_VARIANTS_LIMIT;
    let mut fast_lanes = lanes;
    // Regions share frames, so with barriers they all have one width.
    if let ([widener], [survey], None) = (&wideners[..], &surveys[..], processor.fixed_lanes) {
        if let Some(obstacle) = lanes::reason_for_one_in(survey) {
            return Err(obstacle);
        }
        fast_lanes = lanes::for_fast_variant(processor, widener, survey, rows.most_lanes)?;
    }
    let is_whole = rows.multiple > 0 && rows.multiple.is_multiple_of(lanes) && fast_lanes >= lanes;
    let puts_off_fast = processor.is_hurried() && gains_little_by_fast(&surveys);
    let mut has_saved_time = puts_off_fast;
    if processor.is_hurried() {
        for widener in &mut wideners {
            has_saved_time |= widener.gather_long_loads(lanes)?;
        }
    }
    let has_fast = match processor.wanted.effort {
        Effort::Full => true,
        _ if puts_off_fast => false,
        // With barriers both variants have one width, so only the guards would set them apart.
        Effort::Quick if is_whole && regions.len() > 1 => false,
        // The fast variant unrolls what is done for one lane at a time.
        _ => {
            let irregular: usize = surveys.iter().map(|survey| survey.irregular).sum();
            is_small && irregular * lanes as usize <= SEVERAL_VARIANTS_LIMIT
        }
    };
    let mut main = Vec::new();
    for (region, widener) in regions.iter().zip(&wideners) {
        let fast = has_fast.then(|| widener.fast(fast_lanes)).transpose()?;
        let code = Code::Vector {
            fast: fast.map(|function| (finish(module, function), fast_lanes)),
            masked: (finish(module, widener.masked(lanes, is_whole)?), lanes),
        };
        main.push(stage(region, code));
    }

    // A program that gives a whole loop to a group of one has done its own vectorising, if any.
    let needs_scalar =
        processor.is_only_version && is_small && matches!(&surveys[..], [only] if only.has_loops);
    let scalar = needs_scalar.then(|| scalar(module, processor, regions));
    Ok(Variants {
        main,
        scalar: scalar.transpose()?.map(|variants| variants.main),
        promising_lanes: (has_saved_time.then_some(lanes))
            .or(lanes::promising(&surveys, lanes, fast_lanes)),
        has_no_loops: matches!(&surveys[..], [only] if !only.has_loops && !only.has_calls),
    })
}

/// Whether most of the work would run under masks in a fast variant too: in callees, loops or branches.
fn gains_little_by_fast(surveys: &[Survey]) -> bool {
    let total = |count: fn(&Survey) -> usize| surveys.iter().map(count).sum::<usize>();
    total(|each| each.divergent_loops) > MANY_DIVERGENT_LOOPS
        || total(|each| each.predicated_blocks) > MANY_PREDICATED_BLOCKS
        || surveys.iter().any(|each| each.calls_vector_forms)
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
    let is_small = function.instructions().len() <= SMALL_KERNEL;
    let runs_tasks = processor.wanted.vectors.lanes == Lanes::AtMost(1);
    let passes = if is_small && runs_tasks {
        LONG_LOOP_PASSES
    } else {
        INNER_LOOP_PASSES
    };
    let machine = Some(&processor.machine);
    function.run_passes("mem2reg,instcombine<no-verify-fixpoint>", machine)?;
    counters::extend_as_compared(&Builder::new(module.context()), function);
    function.run_passes(passes, machine)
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
