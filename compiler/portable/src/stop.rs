//! Ends a work-item at `unreachable` or a trap, as if the kernel returned there.
//!
//! Safe languages put these behind a failed bounds check. An optimiser would take the check to
//! pass, and a trap would kill the application or lose the GPU.

use std::collections::{HashMap, HashSet};

use gantry_llvm::{
    AttributePlace, Block, Builder, Function, Linkage, Module, Opcode::*, Result, Value,
};

use crate::{inlining, is_kernel};

const MAY_STOP: &str = "gantry.may_stop";
const TRAP: &str = "llvm.trap";
const TRAPS: [&str; 3] = [TRAP, "llvm.debugtrap", "llvm.ubsantrap"];

/// Turns each stop into a call that no pass removes. This must run before any pass does.
pub fn mark(module: &Module<'_>) {
    let stops: Vec<Value<'_>> = module.functions().into_iter().flat_map(stops_in).collect();
    if stops.is_empty() {
        return;
    }
    let (builder, stopper) = (Builder::new(module.context()), define_stopper(module));
    for stop in stops {
        builder.position_before(stop);
        builder.call(stopper, &[]);
        if stop.is_call() {
            stop.erase();
        }
    }
}

/// Brings the marks into the kernels, and makes them returns. No function may be recursive.
pub fn lower(module: &Module<'_>) -> Result<()> {
    let Some(trap) = module.function(TRAP) else {
        return Ok(());
    };
    inlining::force_into_kernels(module, vec![trap]);
    let passes = "always-inline,globaldce,function(unreachableblockelim,sroa)";
    module.run_passes(passes, None)?;
    let builder = Builder::new(module.context());
    let mut calls = module.function(TRAP).map_or(Vec::new(), |it| it.users());
    calls.retain(|call| is_kernel(call.block().function()));
    for call in calls {
        let block = call.block();
        block.terminator().expect("`unreachable` follows").erase();
        call.erase();
        builder.position_at_end(block);
        builder.ret(None);
        expect(module, block.function());
    }
    Ok(())
}

/// Notes that some of a kernel's work-items may end while others wait at a barrier.
pub fn expect<'c>(module: &Module<'c>, kernel: Function<'c>) {
    let mark = module.context().string_attribute(MAY_STOP, "");
    kernel.add_attribute(AttributePlace::Function, mark);
}

/// Whether [`lower`] has found a stop in this kernel.
pub fn may_stop(kernel: Function<'_>) -> bool {
    kernel
        .attribute(AttributePlace::Function, MAY_STOP)
        .is_some()
}

/// Inlining this function cuts off the code behind a trap, for which LLVM's C API has no call.
fn define_stopper<'c>(module: &Module<'c>) -> Function<'c> {
    let signature = module.context().void_type().function(&[]);
    let stopper = module.add_function("__gantry_stop", signature);
    stopper.set_linkage(Linkage::LLVMInternalLinkage);
    let builder = Builder::new(module.context());
    builder.position_at_end(stopper.append_block());
    builder.call(module.intrinsic(TRAP, &[]), &[]);
    builder.unreachable();
    stopper
}

/// Leaving a scope by `break` or `return` goes through a `switch` of Clang's, whose default is
/// `unreachable`. That is proved dead here, so that ordinary kernels gain no exits.
fn stops_in(function: Function<'_>) -> Vec<Value<'_>> {
    let mut reached = HashMap::new();
    let mut may_run = |block| {
        let ends = Block::predecessors(block).into_iter();
        let variable = ends
            .filter_map(Block::terminator)
            .find_map(selector_variable);
        variable.is_none_or(|variable| {
            let blocks = reached.entry(variable);
            let blocks = blocks.or_insert_with(|| reached_blocks(function, variable));
            blocks.contains(&block)
        })
    };
    let mut stops = function.instructions();
    stops.retain(|&each| is_trap(each) || (each.is(LLVMUnreachable) && may_run(each.block())));
    stops
}

fn is_trap(instruction: Value<'_>) -> bool {
    let name = instruction.callee().and_then(Function::intrinsic_name);
    name.is_some_and(|name| TRAPS.contains(&name.as_str()))
}

/// The address from which a `switch` has just loaded its selector.
fn selector_address(switch: Value<'_>) -> Option<Value<'_>> {
    let load = switch.is(LLVMSwitch).then(|| switch.operand(0))?;
    (load.is(LLVMLoad) && load.next_instruction() == Some(switch)).then(|| load.operand(0))
}

/// That address, if it is a private variable in which only constants are stored.
fn selector_variable(switch: Value<'_>) -> Option<Value<'_>> {
    let variable = selector_address(switch).filter(|address| address.is(LLVMAlloca))?;
    let is_plain = |user: &Value<'_>| {
        let value = if user.is(LLVMStore) {
            user.operand(0)
        } else {
            *user
        };
        value.ty() == variable.allocated_type() && (user.is(LLVMLoad) || value.as_int().is_some())
    };
    variable.users().iter().all(is_plain).then_some(variable)
}

/// The blocks that can run, given that each `switch` on `variable` follows the last store to it.
fn reached_blocks<'c>(function: Function<'c>, variable: Value<'c>) -> HashSet<Block<'c>> {
    let is_store = |each: &Value<'c>| each.is(LLVMStore) && each.operand(1) == variable;
    let mut seen = HashSet::new();
    let mut pending = Vec::from_iter(function.entry().map(|entry| (entry, None)));
    while let Some((block, held)) = pending.pop() {
        if !seen.insert((block, held)) {
            continue;
        }
        let store = block.instructions().into_iter().rfind(is_store);
        let held = store.map(|store| store.operand(0)).or(held);
        let switch = block
            .terminator()
            .filter(|&end| selector_address(end) == Some(variable));
        let next = match switch.zip(held) {
            Some((switch, held)) => vec![switch.switch_target(held)],
            None => block.successors(),
        };
        pending.extend(next.into_iter().map(|next| (next, held)));
    }
    seen.into_iter().map(|(block, _)| block).collect()
}
