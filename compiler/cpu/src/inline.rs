//! Decides which calls stay calls, and inlines the rest into the item functions.

use crate::item::is_work_item_function;
use crate::lanes::straight_length;
use crate::local::uses_local_variable;
use crate::processor::Processor;
use crate::sub_groups;
use gantry_builtins::LibraryVariant;
use gantry_compiler::KernelInfo;
use gantry_llvm::{
    AttributePlace, DataLayout, Error, Function, Linkage, Module, Opcode::*, Result, Value,
};
use gantry_portable::definite::wrap_signed_arithmetic;
use gantry_portable::{printf, sanitize};
use gantry_vectoriser::waiting::synchronises_in_a_loop;
use std::collections::HashMap;

/// A function whose copies would add more instructions than this stays a call, if it can.
const GROWTH_LIMIT: usize = 30_000;
/// The same where vectors are put off, since a call costs one lane little.
const ONE_LANE_GROWTH_LIMIT: usize = 2000;
/// A function with more private memory is inlined, which moves that memory off the stack.
const STACK_LIMIT: u64 = 4096;

#[derive(Clone, Copy, Default)]
struct Summary {
    /// Instructions, with those of the callees that are inlined.
    size: usize,
    /// It needs the work-item's state or frame, which only an item function has.
    must_inline: bool,
    is_inlined: bool,
}

struct Planner<'m, 'c> {
    module: &'m Module<'c>,
    layout: DataLayout,
    has_sub_groups: bool,
    growth_limit: usize,
    /// `None` while a function's callees are being visited.
    summaries: HashMap<Function<'c>, Option<Summary>>,
}

/// Whether the module has none of the calls and arrays that [`flatten`] may refuse.
pub fn is_plain(module: &Module<'_>) -> bool {
    module
        .instructions()
        .into_iter()
        .all(|each| match each.opcode() {
            Some(LLVMAlloca) => each.operand(0).as_unsigned().is_some(),
            Some(LLVMCall) => each.callee().is_some() || is_host_call(each),
            _ => true,
        })
}

fn is_host_call(call: Value<'_>) -> bool {
    sanitize::is_host_call(call) || printf::is_listener_call(call)
}

pub fn flatten(module: &Module<'_>, kernels: &[KernelInfo], processor: &Processor) -> Result<()> {
    let machine = Some(&processor.machine);
    module.run_passes("function(sroa<modify-cfg>,simplifycfg)", machine)?;
    let is_straight = |function| straight_length(function).is_some();
    let runs_one_lane = processor.may_put_off_vectors()
        && !kernels.iter().any(|kernel| kernel.needs_lockstep)
        && module.functions().into_iter().all(is_straight);
    let mut planner = Planner {
        module,
        growth_limit: if runs_one_lane {
            ONE_LANE_GROWTH_LIMIT
        } else {
            GROWTH_LIMIT
        },
        layout: module.data_layout(),
        has_sub_groups: kernels
            .iter()
            .any(|it| it.required_sub_group_size.is_some())
            || module
                .instructions()
                .into_iter()
                .any(sub_groups::is_primitive),
        summaries: HashMap::new(),
    };
    for function in module.functions() {
        planner.summarise(function)?;
    }
    module.run_passes("always-inline,globaldce", machine)?;
    let is_helper = |each: &Function<'_>| {
        !each.is_declaration() && each.linkage() == Linkage::LLVMInternalLinkage
    };
    let helpers: Vec<_> = module.functions().into_iter().filter(is_helper).collect();
    if processor.optimise && !helpers.is_empty() {
        for helper in helpers {
            helper.run_passes("sroa<modify-cfg>", machine)?;
            wrap_signed_arithmetic(helper);
            helper.run_passes(
                "early-cse,instcombine<no-verify-fixpoint>,simplifycfg",
                machine,
            )?;
        }
        module.run_passes("cgscc(function-attrs)", machine)?;
    }
    Ok(())
}

impl<'c> Planner<'_, 'c> {
    fn summarise(&mut self, function: Function<'c>) -> Result<Summary> {
        match self.summaries.get(&function) {
            Some(Some(summary)) => return Ok(*summary),
            Some(None) => {
                return Err(Error(format!(
                    "function '{}' is recursive, which kernels cannot be",
                    function.name()
                )));
            }
            None => self.summaries.insert(function, None),
        };
        let summary = if function.is_declaration() {
            summarise_declaration(function)?
        } else {
            self.decide(function)?
        };
        self.summaries.insert(function, Some(summary));
        Ok(summary)
    }

    fn decide(&mut self, function: Function<'c>) -> Result<Summary> {
        let (mut summary, mut stack) = (Summary::default(), 0_u64);
        for instruction in function.instructions() {
            summary.size += 1;
            summary.must_inline |= uses_local_variable(instruction);
            if instruction.is(LLVMAlloca) {
                let count = instruction.operand(0).as_unsigned();
                let count = count.ok_or_else(|| {
                    Error(format!(
                        "function '{}' has an array of variable length",
                        function.name()
                    ))
                })?;
                stack = stack.saturating_add(
                    self.layout
                        .size_of(instruction.allocated_type())
                        .saturating_mul(count),
                );
            } else if instruction.is_call() && !is_host_call(instruction) {
                let callee = instruction
                    .callee()
                    .filter(|callee| callee.signature() == instruction.called_signature());
                let callee = callee.ok_or_else(|| {
                    Error(format!(
                        "function '{}' has an indirect or mistyped call",
                        function.name()
                    ))
                })?;
                instruction.remove_attribute(AttributePlace::Function, "noinline");
                let inner = self.summarise(callee)?;
                summary.must_inline |= inner.must_inline;
                summary.size += if inner.is_inlined { inner.size } else { 0 };
            }
        }
        summary.must_inline |= stack > STACK_LIMIT;
        // Only an item function can yield.
        summary.must_inline |= self.has_sub_groups && synchronises_in_a_loop(function);
        if function.linkage() != Linkage::LLVMInternalLinkage {
            return Ok(summary);
        }

        let has = |name| function.attribute(AttributePlace::Function, name).is_some();
        let growth = summary
            .size
            .saturating_mul(function.users().len().saturating_sub(1));
        let is_rare = has("noinline") && has("cold");
        summary.is_inlined = summary.must_inline || (!is_rare && growth <= self.growth_limit);
        let (unwanted, wanted) = if summary.is_inlined {
            ("noinline", "alwaysinline")
        } else {
            ("alwaysinline", "noinline")
        };
        function.remove_attribute(AttributePlace::Function, unwanted);
        function.add_attribute(
            AttributePlace::Function,
            self.module.context().attribute(wanted, 0),
        );
        Ok(summary)
    }
}

fn summarise_declaration(function: Function<'_>) -> Result<Summary> {
    let name = function.name();
    let must_inline = is_work_item_function(&name) || LibraryVariant::Cpu.leaves_undefined(&name);
    if !must_inline && function.intrinsic_name().is_none() && !function.users().is_empty() {
        return Err(Error(format!("function '{name}' is used but not defined")));
    }
    Ok(Summary {
        must_inline,
        ..Summary::default()
    })
}
