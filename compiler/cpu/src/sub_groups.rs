//! Sub-groups, which are runs of work-items by their linear ids.
//!
//! A kernel whose work-items exchange values runs in *lockstep*: each vector is one sub-group. In any
//! other, a work-item's place among the sub-groups is only arithmetic on its ids.

use crate::item::{Input, Item, Query};
use crate::processor::Processor;
use gantry_builtins::{CPU_PREFIX, LANE_COUNT};
use gantry_compiler::Lanes;
use gantry_llvm::{Builder, Error, IntPredicate, Module, Opcode::*, Result, Value};
use gantry_vectoriser::exchange::Exchange;

/// Both take the work-item's linear id.
const LANE: &str = "__gantry_cpu.lane";
const SUB_GROUP: &str = "__gantry_cpu.sub_group";

/// How vectors take the work-items of a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Each row starts a new vector.
    Rows,
    /// A vector goes on into the next row, as a sub-group does. The lanes' ids then differ unevenly.
    Linear,
}

pub fn is_primitive(instruction: Value<'_>) -> bool {
    (instruction.callee()).is_some_and(|callee| callee.name().starts_with(CPU_PREFIX))
}

/// The order for the wanted version, or `None` if it must choose one at each launch.
pub fn order(processor: &Processor, item: &Item<'_>) -> Result<Option<Order>> {
    let (kernel, wanted) = (&item.kernel, &processor.wanted);
    if !kernel.needs_lockstep {
        return Ok(Some(Order::Rows));
    }
    let has_other_lanes =
        matches!(wanted.vectors.lanes, Lanes::Exactly(lanes) if lanes != kernel.sub_group_size);
    if has_other_lanes || (wanted.grouping).is_some_and(|it| it.items > 1 || it.swaps_axes) {
        return Err(Error("its vectors are its sub-groups".into()));
    }
    let lies_in_rows = match (wanted.grouping, kernel.required_group_size) {
        (Some(grouping), _) => {
            kernel.has_sub_groups_in_rows(grouping.group, grouping.group[0].into())
        }
        (None, Some([_, 1, 1])) => true,
        _ if processor.is_only_version => return Ok(None),
        _ => wanted.vectors.axis == Some(0),
    };
    Ok(Some(if lies_in_rows {
        Order::Rows
    } else {
        Order::Linear
    }))
}

/// Answers the item function's questions about sub-groups, and says whether it can tell them apart.
/// The exchanges of a kernel in lockstep are left to the vectoriser.
pub fn lower<'c>(module: &Module<'c>, item: &Item<'c>, order: Order) -> bool {
    let builder = Builder::new(module.context());
    let int = module.context().int_type(32);
    let size = int.const_int(item.kernel.sub_group_size.into());
    let read = |input| builder.int_cast(item.parameter(input), int, false);
    let in_lockstep = item.kernel.needs_lockstep;
    let sees_sub_groups = item.function.instructions().into_iter().any(is_primitive);
    for call in item.function.instructions() {
        let Some(name) = call.callee().map(|callee| callee.name()) else {
            continue;
        };
        builder.position_before(call);
        let answer = match (name.as_str(), Exchange::of(call)) {
            (LANE_COUNT, _) => size,
            // In this form, LLVM knows the lane's range, and the analysis that it is a lane.
            (LANE, _) if in_lockstep => builder.binary(LLVMURem, read(Input::Lane), size),
            (LANE, _) => builder.binary(LLVMURem, call.operand(0), size),
            (SUB_GROUP, _) if in_lockstep => {
                let first = builder.sub(read(Input::LinearId), read(Input::Lane));
                builder.binary(LLVMUDiv, first, size)
            }
            (SUB_GROUP, _) => builder.binary(LLVMUDiv, call.operand(0), size),
            (_, None) => continue,
            _ if in_lockstep => continue,
            // The rest is for sub-groups of one work-item.
            (_, Some(Exchange::Barrier)) => {
                call.erase();
                continue;
            }
            (_, Some(Exchange::Ballot)) => {
                let holds = builder.icmp(IntPredicate::LLVMIntNE, call.operand(0), int.zero());
                builder.int_cast(holds, call.ty(), false)
            }
            (_, Some(_)) => call.operand(0),
        };
        call.replace_all_uses_with(answer);
        call.erase();
    }
    if order == Order::Linear {
        derive_ids(&builder, item);
    }
    sees_sub_groups
}

/// Works out the ids of a work-item, to which the entry gives those of a group that is one long row.
fn derive_ids<'c>(builder: &Builder<'c>, item: &Item<'c>) {
    let ask = |query, axis| item.parameter(Input::Answer(query, axis));
    let users = |query| [0, 1, 2].map(|axis| ask(query, axis).users());
    let (local_users, global_users) = (users(Query::LocalId), users(Query::GlobalId));

    builder.position_at_start(item.function.entry().expect("an item has a body"));
    let (linear, int) = (
        item.parameter(Input::LinearId),
        builder.context().int_type(32),
    );
    let divide = |value, axis| {
        let extent = builder.int_cast(ask(Query::LocalSize, axis), int, false);
        [LLVMUDiv, LLVMURem].map(|opcode| builder.binary(opcode, value, extent))
    };
    let [row, x] = divide(builder.int_cast(linear, int, false), 0);
    let [z, y] = divide(row, 1);
    let mut origin = [0, 1, 2].map(|axis| ask(Query::GlobalId, axis));
    origin[0] = builder.sub(origin[0], linear);

    let replace = |users: &[Value<'c>], old: Value<'c>, new: Value<'c>| {
        for user in users {
            let places = (0..user.operand_count()).filter(|&at| user.operand(at) == old);
            places.for_each(|at| user.set_operand(at, new));
        }
    };
    for (axis, id) in [x, y, z].into_iter().enumerate() {
        let local = builder.int_cast(id, linear.ty(), false);
        replace(&local_users[axis], ask(Query::LocalId, axis), local);
        let global = builder.add(origin[axis], local);
        replace(&global_users[axis], ask(Query::GlobalId, axis), global);
    }
}
