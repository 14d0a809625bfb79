//! Decides which calls stay calls, and inlines the rest into the item functions.

use crate::constant_arguments::shorten_callees;
use crate::item::is_work_item_function;
use crate::lanes::straight_length;
use crate::local::uses_local_variable;
use crate::processor::Processor;
use crate::sub_groups;
use gantry_builtins::LibraryVariant;
use gantry_compiler::KernelInfo;
use gantry_llvm::{
    AttributePlace, DataLayout, Error, Function, Linkage, Module, Opcode::*, Result, Type, Value,
};
use gantry_portable::definite::wrap_signed_arithmetic;
use gantry_portable::{printf, sanitize};
use gantry_vectoriser::ir::{is_rare, leaf_types};
use gantry_vectoriser::waiting::synchronises_in_a_loop;
use gantry_vectoriser::{has_vector_form, offer_vector_forms, passes_only_numbers};
use std::collections::HashMap;

/// A function whose copies would add more instructions than this stays a call, if it can.
const GROWTH_LIMIT: usize = 30_000;
/// The same in a quick build, where a call costs little: for one lane, or of a vector form.
const QUICK_GROWTH_LIMIT: usize = 2000;
/// A baseline whose formulas would add more instructions than this shares their vector forms.
const FORMULAS_LIMIT: usize = 1000;
/// The growth limit for each formula there.
const SHARED_GROWTH_LIMIT: usize = 300;
/// A function with more instructions is unlikely to compute an index.
const LONGEST_INDEX: usize = 100;
/// A call of a vector form takes about this many instructions, with the registers that it spills.
const CALL_SIZE: usize = 16;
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

#[derive(Clone, Copy)]
struct Policy {
    growth_limit: usize,
    /// Whether a function's calls may share its vector form, to shorten the build.
    can_share: fn(Function<'_>) -> bool,
    has_sub_groups: bool,
}

struct Planner<'m, 'c> {
    module: &'m Module<'c>,
    layout: DataLayout,
    policy: Policy,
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
    // A vector form has no lines for a debugger.
    let allows_forms = processor.optimise && !module.has_debug_info();
    let shares = allows_forms && processor.is_hurried() && has_many_formulas(module);
    let mut policy = Policy {
        growth_limit: if runs_one_lane {
            QUICK_GROWTH_LIMIT
        } else {
            GROWTH_LIMIT
        },
        can_share: if shares { is_formula } else { |_| false },
        has_sub_groups: kernels
            .iter()
            .any(|it| it.required_sub_group_size.is_some())
            || module
                .instructions()
                .into_iter()
                .any(sub_groups::is_primitive),
    };
    inline(module, processor, policy)?;
    if allows_forms {
        offer_vector_forms(module);
    }
    if shares && shorten_callees(module, &processor.machine)? {
        inline(module, processor, policy)?;
        offer_vector_forms(module);
    }
    // Only a helper's optimised code shows whether it has a vector form.
    let runs_serially = |each| is_formula(each) && !has_vector_form(each) && !is_rare(each);
    if shares && helpers(module).into_iter().any(runs_serially) {
        policy.can_share = |each| is_formula(each) && has_vector_form(each);
        inline(module, processor, policy)?;
        offer_vector_forms(module);
    }
    Ok(())
}

/// Whether it only computes numbers. A short one's integer may be an index, whose steps a call would hide.
fn is_formula(function: Function<'_>) -> bool {
    let results = leaf_types(function.signature().return_type());
    passes_only_numbers(function)
        && (results.into_iter().all(Type::is_float)
            || function.instructions().len() > LONGEST_INDEX)
}

fn has_many_formulas(module: &Module<'_>) -> bool {
    let formulas = helpers(module).into_iter().filter(|&each| is_formula(each));
    let mut known = HashMap::new();
    let growths = formulas.map(|each| growth(each, size_with_callees(each, &mut known)));
    growths.fold(0, usize::saturating_add) > FORMULAS_LIMIT
}

/// A function of halves or vectors may be only a few calls of the one for floats.
fn size_with_callees<'c>(
    function: Function<'c>,
    known: &mut HashMap<Function<'c>, usize>,
) -> usize {
    if let Some(&size) = known.get(&function) {
        return size;
    }
    // Recursion is refused later.
    known.insert(function, 0);
    let code = function.instructions();
    let callees = code.iter().filter_map(|each| each.callee());
    let sizes = (callees.filter(|&callee| !is_rare(callee))).map(|it| size_with_callees(it, known));
    let size = sizes.fold(code.len(), usize::saturating_add);
    known.insert(function, size);
    size
}

/// The instructions that inlining adds, for a function of this size.
fn growth(function: Function<'_>, size: usize) -> usize {
    size.saturating_mul(function.users().len().saturating_sub(1))
}

fn helpers<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let is_helper = |each: &Function<'_>| {
        !each.is_declaration() && each.linkage() == Linkage::LLVMInternalLinkage
    };
    module.functions().into_iter().filter(is_helper).collect()
}

/// Inlines what the policy allows, and optimises the helpers that are left.
fn inline(module: &Module<'_>, processor: &Processor, policy: Policy) -> Result<()> {
    let machine = Some(&processor.machine);
    let mut planner = Planner {
        module,
        layout: module.data_layout(),
        policy,
        summaries: HashMap::new(),
    };
    for function in module.functions() {
        planner.summarise(function)?;
    }
    module.run_passes("always-inline,globaldce", machine)?;
    let helpers = helpers(module);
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
        summary.must_inline |= self.policy.has_sub_groups && synchronises_in_a_loop(function);
        if function.linkage() != Linkage::LLVMInternalLinkage {
            return Ok(summary);
        }

        let has = |name| function.attribute(AttributePlace::Function, name).is_some();
        let limit = if summary.size > CALL_SIZE && (self.policy.can_share)(function) {
            SHARED_GROWTH_LIMIT
        } else {
            self.policy.growth_limit
        };
        let stays_a_call = has("noinline") && is_rare(function);
        summary.is_inlined =
            summary.must_inline || (!stays_a_call && growth(function, summary.size) <= limit);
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
