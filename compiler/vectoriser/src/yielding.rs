//! Lets a sub-group that waits in a loop yield to the others of its group.
//!
//! [`mark_waits`] puts a *yield* on the back edge of each loop that may wait. After widening,
//! [`make_resumable`] turns the function into a coroutine, which keeps its state in its frame.

use crate::frame::{Frame, FrameAccess, FrameParameters};
use crate::ir::{self, int32};
use crate::regions::live_values;
use crate::waiting::{synchronises, waiting_latches};
use gantry_llvm::{Block, Builder, Function, Module, Opcode::*, Result, Value};
use std::collections::HashMap;

const YIELD: &str = "__gantry_yield";
/// The number of the yield to go on from, for a function that has returned.
const FINISHED: i64 = -1;

pub(crate) fn is_yield(instruction: Value<'_>) -> bool {
    instruction.callee().is_some_and(|it| it.name() == YIELD)
}

/// Says whether there were any. No callee of `function` may wait.
pub fn mark_waits<'c>(module: &Module<'c>, function: Function<'c>) -> Result<bool> {
    if !function.instructions().into_iter().any(synchronises) {
        return Ok(false);
    }
    function.run_passes("mem2reg", None)?;
    ir::normalise(module, function)?;
    // A loop's last round then has no yield.
    function.run_passes("break-crit-edges", None)?;
    ir::normalise(module, function)?;
    let (context, latches) = (module.context(), waiting_latches(module, function)?);
    let builder = Builder::new(context);
    for latch in &latches {
        builder.position_before(latch.terminator().expect("a latch ends in a branch"));
        builder.call(
            module.declare(YIELD, context.void_type().function(&[])),
            &[],
        );
    }
    Ok(!latches.is_empty())
}

/// Replaces a function that has yields, and runs `lanes` work-items. The new one takes one more
/// `i1`, which makes it go on from its last yield. It returns whether it has yielded.
pub fn make_resumable<'c>(
    module: &Module<'c>,
    original: Function<'c>,
    at: FrameParameters,
    lanes: u32,
    frame: &mut Frame,
) -> Result<Function<'c>> {
    let (builder, flag) = (Builder::new(module.context()), module.context().int_type(1));
    original.run_passes("mem2reg,adce", None)?;
    let mut types = original.signature().parameter_types();
    types.push(flag);
    let function = module.add_function(&original.name(), flag.function(&types));
    let dispatch = function.append_block();
    let mut copies = (original.parameters().into_iter())
        .zip(function.parameters())
        .collect();
    let blocks = original.blocks();
    let start = ir::copy_blocks(&builder, &blocks, function, &mut copies)[&blocks[0]];
    original.erase();

    builder.position_at_end(dispatch);
    let allocas = function
        .instructions()
        .into_iter()
        .filter(|it| it.is(LLVMAlloca));
    allocas.for_each(|each| builder.move_here(each));
    let frame_access = FrameAccess::new(&builder, function, at);
    let mut reserve = |bytes: u64| frame.reserve(bytes.div_ceil(lanes.into()), 1);
    let state = frame_access.slot(reserve(4));
    let resume = function.append_block();
    let enter = builder.branch_if(function.parameters()[types.len() - 1], resume, start);

    for end in function
        .instructions()
        .into_iter()
        .filter(|it| it.is(LLVMRet))
    {
        builder.position_before(end);
        builder.store_aligned(int32(&builder, FINISHED), state, 1);
        builder.ret(Some(flag.zero()));
        end.erase();
    }
    let (heads, tails) = cut_at_yields(&builder, function);
    let mut live = live_values(function, &tails);
    (live.iter_mut()).for_each(|values| values.retain(|it| it.block() != dispatch));
    let (layout, mut homes) = (module.data_layout(), HashMap::new());
    for &value in live.iter().flatten() {
        homes.entry(value).or_insert_with(|| {
            builder.position_before(enter);
            let slot = frame_access.slot(reserve(layout.size_of(value.ty())));
            (demote(&builder, value), slot)
        });
    }

    let mut cases = Vec::new();
    for (number, values) in live.iter().enumerate() {
        let (label, restore) = (int32(&builder, number as i64), function.append_block());
        heads[number]
            .terminator()
            .expect("it branches to its tail")
            .erase();
        for value in values {
            let (variable, slot) = homes[value];
            builder.position_at_end(heads[number]);
            // Poison in one lane of a mask would spoil the whole byte.
            builder.store_aligned(builder.freeze(builder.load(value.ty(), variable)), slot, 1);
            builder.position_at_end(restore);
            builder.store(builder.load_aligned(value.ty(), slot, 1), variable);
        }
        builder.position_at_end(heads[number]);
        builder.store_aligned(label, state, 1);
        builder.ret(Some(flag.const_int(1)));
        builder.position_at_end(restore);
        builder.branch(tails[number]);
        cases.push((label, restore));
    }
    let finished = function.append_block();
    builder.position_at_end(resume);
    builder.switch(
        builder.load_aligned(builder.context().int_type(32), state, 1),
        finished,
        &cases,
    );
    builder.position_at_end(finished);
    builder.ret(Some(flag.zero()));
    Ok(function)
}

/// Replaces each yield by a branch, and returns the blocks before and after those.
fn cut_at_yields<'c>(
    builder: &Builder<'c>,
    function: Function<'c>,
) -> (Vec<Block<'c>>, Vec<Block<'c>>) {
    let yields = function
        .instructions()
        .into_iter()
        .filter(|&it| is_yield(it));
    let cut = |call: Value<'c>| {
        let (tail, head) = (call.block(), ir::split_before(builder, call));
        builder.branch(tail);
        call.erase();
        (head, tail)
    };
    // A loop's back edge has one yield, and a block has one back edge.
    yields.map(cut).unzip()
}

/// Makes the users of `value` read it from a variable, which is made where the builder stands.
fn demote<'c>(builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    let variable = builder.alloca(value.ty());
    for user in value.users() {
        for index in (0..user.operand_count()).filter(|&index| user.operand(index) == value) {
            ir::position_for_use(builder, user, index);
            user.set_operand(index, builder.load(value.ty(), variable));
        }
    }
    let mut later = std::iter::successors(value.next_instruction(), |it| it.next_instruction());
    builder.position_before(
        later
            .find(|it| !it.is(LLVMPHI))
            .expect("a terminator follows"),
    );
    builder.store(value, variable);
    variable
}
