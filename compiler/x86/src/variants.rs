//! Chooses which variants of each region to build, and how wide.

use crate::entry::Variants;
use crate::local::drop_bus_locks;
use crate::processor::Processor;
use gantry_llvm::{AttributePlace, Builder, Error, Function, Linkage, Module, Result};
use gantry_vectoriser::regions::Region;
use gantry_vectoriser::{Shape, Survey, Widener};

/// A kernel with more instructions gets only its masked variants, to keep its build short.
const SEVERAL_VARIANTS_LIMIT: usize = 2500;
/// A kernel with more instructions would take many seconds to compile as vectors.
const VECTOR_LIMIT: usize = 60_000;
/// The most instructions, counting each once for every register that it fills, in a wider variant.
const WIDER_LIMIT: usize = 1200;

/// Runs every region one work-item at a time.
pub fn scalar<'c>(module: &Module<'c>, regions: &[Region<'c>]) -> Vec<Variants<'c>> {
    let variants = |region: &Region<'c>| Variants {
        scalar: Some(finish(module, region.function)),
        fast: None,
        masked: None,
        successors: region.successors.clone(),
        may_return: region.may_return,
    };
    regions.iter().map(variants).collect()
}

/// Vectorises every region, or says why the kernel cannot be.
pub fn vectorised<'c>(
    module: &Module<'c>,
    processor: &Processor,
    regions: &[Region<'c>],
    shapes: &[Shape],
) -> Result<Vec<Variants<'c>>> {
    let lanes = processor.lanes();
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
    let is_small = size <= SEVERAL_VARIANTS_LIMIT;
    // Regions share frames, so with barriers they all have one width.
    let fast_lanes = match &surveys[..] {
        [only] if processor.fixed_lanes.is_none() => lanes * registers_per_value(processor, only),
        _ => lanes,
    };
    // A program that gives a whole loop to a group of one has done its own vectorising, if any.
    let serves_single_items = is_small && matches!(&surveys[..], [only] if only.has_loops);

    let mut variants = Vec::new();
    for (region, widener) in regions.iter().zip(&wideners) {
        let fast = is_small.then(|| widener.fast(fast_lanes)).transpose()?;
        variants.push(Variants {
            scalar: serves_single_items.then(|| finish(module, region.function)),
            fast: fast.map(|function| (finish(module, function), fast_lanes)),
            masked: Some((finish(module, widener.masked(lanes)?), lanes)),
            successors: region.successors.clone(),
            may_return: region.may_return,
        });
    }
    Ok(variants)
}

/// Several registers for each value hide the latency of a chain of instructions, while they last.
fn registers_per_value(processor: &Processor, survey: &Survey) -> u32 {
    if survey.irregular > 0 {
        return 1;
    }
    let most = if survey.has_loops || survey.widest_access <= 2 {
        4
    } else {
        2
    };
    let live_registers = survey.live_bytes.div_ceil(4) as u32;
    let fits = |&factor: &u32| {
        factor <= most
            && live_registers * factor <= processor.registers
            && survey.instructions * factor as usize <= WIDER_LIMIT
            && survey.widest_access * u64::from(factor) <= 32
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
