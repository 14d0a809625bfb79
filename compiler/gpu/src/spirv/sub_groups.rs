//! Sub-groups of the hardware, for a device whose plugin has said which sizes it has.
//!
//! The device's compiler may choose a kernel's SIMD width, and which work-items share a thread. The
//! built-in library needs both fixed. So a kernel that uses sub-groups states its size, and takes
//! its local ids from its place in the sub-groups.

use gantry_builtins::{LANE_COUNT, SUB_GROUP_BARRIER};
use gantry_compiler::{KernelInfo, Properties};
use gantry_llvm::{Builder, Function, Module, Opcode, Value};

use super::{LOCAL_ID, Spirv};
use crate::work_item::{Hardware, Register};

/// The functions of `library/group/lanes.h`.
pub const ACTIVE_LANES: &str = "__gantry_active_lanes";
pub const BALLOT: &str = "__gantry_ballot";
pub const SHUFFLE: &str = "__gantry_shuffle";
const PRIMITIVES: [&str; 5] = [LANE_COUNT, ACTIVE_LANES, BALLOT, SHUFFLE, SUB_GROUP_BARRIER];

/// Functions that stand for SPIR-V's built-in variables until they are written.
pub const SUB_GROUP_ID: &str = "gantry.sub_group_id";
pub const LANE_ID: &str = "gantry.lane_id";

/// Returns the size that the kernel must be compiled for, if any. `entry` has everything inlined.
pub fn lower<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    info: &KernelInfo,
    properties: &Properties,
) -> Option<u32> {
    let required = (info.required_sub_group_size)
        .filter(|&size| size > 1 && properties.has_sub_group_size(size));
    let calls = |names: &[&str]| {
        let mut calls = entry.instructions();
        calls.retain(|each| {
            each.callee()
                .is_some_and(|it| names.contains(&it.name().as_str()))
        });
        calls
    };
    if calls(&PRIMITIVES).is_empty() {
        return required;
    }
    let size = required.unwrap_or(properties.sub_group_size);
    let (builder, int) = (
        Builder::new(module.context()),
        module.context().int_type(32),
    );
    for call in calls(&[LANE_COUNT]) {
        call.replace_all_uses_with(int.const_int(size.into()));
        call.erase();
    }
    // The hardware knows which lanes take part.
    for call in calls(&[SHUFFLE, SUB_GROUP_BARRIER]) {
        call.set_operand(0, int.zero());
    }
    // The library also asks for lanes that do not exist, and then ignores the answer.
    for call in calls(&[SHUFFLE]) {
        builder.position_before(call);
        call.set_operand(
            2,
            builder.and(call.operand(2), int.const_int((size - 1).into())),
        );
        if size == 32 {
            hide_uniformity(module, &builder, call);
        }
    }
    builder.position_before(entry.instructions()[0]);
    let ids = local_ids(module, &builder, size);
    for call in calls(&[LOCAL_ID]) {
        call.replace_all_uses_with(ids[call.operand(0).as_unsigned().unwrap_or_default() as usize]);
        call.erase();
    }
    Some(size)
}

/// IGC 1.0.12504 writes all 32 lanes into one scalar if each lane reads its own copy of a uniform value.
fn hide_uniformity<'c>(module: &Module<'c>, builder: &Builder<'c>, shuffle: Value<'c>) {
    let int = module.context().int_type(32);
    let lane = builder.call(module.declare(LANE_ID, int.function(&[])), &[]);
    let width = builder.int_cast(
        Spirv.read(module, builder, Register::LocalSize, 0),
        int,
        false,
    );
    // It cannot know that no group is this wide.
    let zero = builder.and(
        lane,
        builder.binary(Opcode::LLVMLShr, width, int.const_int(16)),
    );
    shuffle.set_operand(1, builder.add(shuffle.operand(1), zero));
}

/// No optimisation removes a convergent call.
pub fn erase_unused_masks(module: &Module<'_>) {
    let calls = module
        .function(ACTIVE_LANES)
        .map(|function| function.users());
    for call in calls.unwrap_or_default() {
        if call.users().is_empty() {
            call.erase();
        }
    }
}

fn local_ids<'c>(module: &Module<'c>, builder: &Builder<'c>, size: u32) -> [Value<'c>; 3] {
    let (int, long) = (module.context().int_type(32), module.context().int_type(64));
    let read = |name| builder.call(module.declare(name, int.function(&[])), &[]);
    let first = builder.mul(read(SUB_GROUP_ID), int.const_int(size.into()));
    let linear = builder.add(first, read(LANE_ID));
    let divide = |value, axis| {
        let extent = Spirv.read(module, builder, Register::LocalSize, axis);
        let extent = builder.int_cast(extent, int, false);
        let quotient = builder.binary(Opcode::LLVMUDiv, value, extent);
        (quotient, builder.sub(value, builder.mul(quotient, extent)))
    };
    let (row, x) = divide(linear, 0);
    let (z, y) = divide(row, 1);
    [x, y, z].map(|id| builder.int_cast(id, long, false))
}
