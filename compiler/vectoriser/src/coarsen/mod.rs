//! Makes one call of a function do the work of several work-items, in scalar code.
//!
//! The target first expresses the work-item's ids through [`item_number`]. What does not depend on
//! that is then done once, and the rest once for each item, side by side, so that the items' loads
//! are in flight together. Where items may take different paths, they take turns.

mod fallback;
mod plan;
mod repeat;

use gantry_llvm::{AttributePlace, Builder, Error, Function, Module, Opcode::*, Result, Value};

use crate::analysis::Graph;
use crate::ir::{is_check, normalise};
use crate::waiting::{synchronises, synchronises_in_a_loop};
use plan::Plan;

const ITEM_NUMBER: &str = "__gantry_item_number";
/// The most instructions that the result may have.
const SIZE_LIMIT: usize = 8000;

/// Emits the number of the work-item among those of one call, from 0, as an `i32`.
pub fn item_number<'c>(module: &Module<'c>, builder: &Builder<'c>, items: u32) -> Value<'c> {
    let context = module.context();
    if items == 1 {
        return context.int_type(32).zero();
    }
    let function = module.declare(ITEM_NUMBER, context.int_type(32).function(&[]));
    for name in ["memory", "nounwind", "willreturn", "speculatable"] {
        function.add_attribute(AttributePlace::Function, context.attribute(name, 0));
    }
    builder.call(function, &[])
}

/// How the work-items of one call are related.
#[derive(Clone, Copy)]
pub enum Company<'c> {
    /// They have others in their groups, for which they may wait at this barrier.
    InGroups(Option<Function<'c>>),
    /// Each is a whole group, so they could have run on different threads anyway. The result is
    /// not for vectorising.
    Tasks,
}

/// Makes `function` run `items` work-items, or says why it might then behave otherwise.
///
/// The module holds only `function` and what that calls. A path for rare cases may be left as a call,
/// for the `always-inline` pass.
pub fn coarsen<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    items: u32,
    company: Company<'c>,
) -> Result<()> {
    let mut functions = module.functions();
    functions.retain(|&each| !is_check(each));
    let barrier = match company {
        Company::InGroups(barrier) => {
            let mut code = functions.iter().copied().flat_map(Function::instructions);
            if let Some(obstacle) = code.find_map(|each| obstacle_in(each, barrier)) {
                return Err(Error(format!("it uses {obstacle}")));
            }
            barrier
        }
        Company::Tasks => None,
    };
    if function.instructions().len() * items as usize > SIZE_LIMIT {
        return Err(Error("it is too large".into()));
    }
    if items == 1 {
        return Ok(());
    }
    normalise(module, function)?;
    end_in_empty_block(module, function);
    let graph = Graph::new(function)?;
    let mut plan = Plan::new(&graph, &item_numbers(module), barrier)?;
    functions.retain(|&each| each != function);
    if waits_in_a_turn(&graph, &plan) || functions.into_iter().any(synchronises_in_a_loop) {
        return Err(Error("a loop may wait for another work-item".into()));
    }
    let fallback = (!plan.guards.is_empty()).then(|| fallback::add(module, function, items));
    if matches!(company, Company::Tasks) {
        decide_before_turns(module, &mut plan);
    }
    repeat::apply(module, function, plan, items, fallback);
    module.verify()
}

/// The code generator would sink what only an item's turn needs into that turn, and so part the items again.
fn decide_before_turns<'c>(module: &Module<'c>, plan: &mut Plan<'c>) {
    let builder = Builder::new(module.context());
    let branches = plan.turns.iter().filter_map(|turn| turn[0].terminator());
    for branch in branches {
        if let Some(condition) = branch.branch_condition() {
            builder.position_before(branch);
            let word = builder.int_cast(condition, module.context().int_type(32), false);
            builder.assembly("", "r", &[word]);
            plan.own.extend(word.users().into_iter().chain([word]));
        }
    }
}

/// The other items stand still during a turn, so one of them could never release a lock that it holds.
fn waits_in_a_turn<'c>(graph: &Graph<'c>, plan: &Plan<'c>) -> bool {
    graph.loops.iter().any(|each| {
        let blocks = &graph.blocks[each.header..=each.last];
        let mut code = blocks.iter().flat_map(|block| block.instructions());
        plan.turns.iter().any(|turn| turn[1..].contains(&blocks[0])) && code.any(synchronises)
    })
}

fn item_numbers<'c>(module: &Module<'c>) -> Vec<Value<'c>> {
    let function = module.function(ITEM_NUMBER);
    function.map_or_else(Vec::new, |function| function.users())
}

/// The means by which work-items can wait for each other, or see which thread they run on.
fn obstacle_in<'c>(instruction: Value<'c>, barrier: Option<Function<'c>>) -> Option<&'static str> {
    if instruction.is_any(&[LLVMLoad, LLVMStore]) && instruction.is_volatile() {
        return Some("volatile memory");
    }
    let is_plain_update = instruction.is(LLVMAtomicRMW) && instruction.users().is_empty();
    if instruction.is_atomic() && !is_plain_update {
        return Some("a fence, or the result of an atomic operation");
    }
    if instruction.is_assembly_call() {
        return Some("inline assembly");
    }
    let callee = instruction
        .callee()
        .filter(|&callee| Some(callee) != barrier)?;
    let is_convergent = callee.attribute(AttributePlace::Function, "convergent");
    (callee.intrinsic_name().is_some() && is_convergent.is_some()).then_some("sub-groups")
}

/// Leaves a block after all others, where items that took turns can meet.
fn end_in_empty_block<'c>(module: &Module<'c>, function: Function<'c>) {
    let builder = Builder::new(module.context());
    let returns = function.instructions().into_iter();
    for end in returns.filter(|each| each.is(LLVMRet)) {
        let last = function.append_block();
        builder.position_before(end);
        builder.branch(last);
        builder.position_at_end(last);
        builder.move_here(end);
    }
}
