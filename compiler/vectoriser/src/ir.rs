//! Small facts about LLVM IR, and edits to it, that several steps share.

use crate::analysis::Graph;
use gantry_llvm::{
    AttributePlace, Block, Builder, DataLayout, Function, IntPredicate, Module, Opcode::*, Type,
    Value,
};
use std::collections::HashMap;

/// Address spaces of the portable form.
pub const PRIVATE_SPACE: u32 = 0;
pub const LOCAL_SPACE: u32 = 3;

/// A scalar inside a value of any type.
#[derive(Clone, Copy)]
pub struct Leaf<'c> {
    pub ty: Type<'c>,
    /// Its place in memory, in bytes from the start of the value.
    pub offset: u64,
}

/// The members of a vector, array or struct type.
pub fn members(ty: Type<'_>) -> Option<Vec<Type<'_>>> {
    if ty.is_struct() {
        Some(ty.fields())
    } else if ty.is_vector() || ty.is_array() {
        Some(vec![ty.element(); ty.element_count() as usize])
    } else {
        None
    }
}

/// The types of the scalars in `ty`, in order.
pub fn leaf_types(ty: Type<'_>) -> Vec<Type<'_>> {
    match members(ty) {
        Some(members) => members.into_iter().flat_map(leaf_types).collect(),
        None => vec![ty],
    }
}

pub fn leaves<'c>(layout: &DataLayout, ty: Type<'c>) -> Vec<Leaf<'c>> {
    let Some(members) = members(ty) else {
        return vec![Leaf { ty, offset: 0 }];
    };
    let mut found = Vec::new();
    for (index, member) in members.into_iter().enumerate() {
        let start = if ty.is_struct() {
            layout.field_offset(ty, index)
        } else {
            index as u64 * layout.size_of(member)
        };
        found.extend(leaves(layout, member).into_iter().map(|leaf| Leaf {
            offset: start + leaf.offset,
            ..leaf
        }));
    }
    found
}

/// The scalars of `value`, in the order of [`leaf_types`].
pub fn take_apart<'c>(builder: &Builder<'c>, value: Value<'c>) -> Vec<Value<'c>> {
    let Some(members) = members(value.ty()) else {
        return vec![value];
    };
    let member = |index: usize| {
        if value.ty().is_vector() {
            builder.extract_element(value, int32(builder, index as i64))
        } else {
            builder.extract_value(value, index as u32)
        }
    };
    (0..members.len())
        .flat_map(|index| take_apart(builder, member(index)))
        .collect()
}

/// The reverse of [`take_apart`].
pub fn put_together<'c>(
    builder: &Builder<'c>,
    ty: Type<'c>,
    scalars: &mut impl Iterator<Item = Value<'c>>,
) -> Value<'c> {
    let Some(members) = members(ty) else {
        return scalars.next().expect("there is a scalar for each leaf");
    };
    let mut whole = ty.poison();
    for (index, member) in members.into_iter().enumerate() {
        let member = put_together(builder, member, scalars);
        whole = if ty.is_vector() {
            builder.insert_element(whole, member, int32(builder, index as i64))
        } else {
            builder.insert_value(whole, member, index as u32)
        };
    }
    whole
}

/// The type with `scalar`s in place of the elements of `vector`.
pub fn vector_like<'c>(vector: Value<'c>, scalar: Type<'c>) -> Type<'c> {
    scalar.vector(vector.ty().element_count() as u32)
}

pub fn int32<'c>(builder: &Builder<'c>, value: i64) -> Value<'c> {
    builder.context().int_type(32).const_int(value)
}

pub fn int64<'c>(builder: &Builder<'c>, value: i64) -> Value<'c> {
    builder.context().int_type(64).const_int(value)
}

/// `value + amount`, for an integer or a pointer.
pub fn advance<'c>(builder: &Builder<'c>, value: Value<'c>, amount: Value<'c>) -> Value<'c> {
    if value.ty().is_pointer() {
        return builder.offset(value, amount);
    }
    builder.add(value, builder.int_cast(amount, value.ty(), true))
}

/// The address that a load, store or atomic instruction accesses.
pub fn accessed_pointer(instruction: Value<'_>) -> Option<Value<'_>> {
    if instruction.is(LLVMStore) {
        return Some(instruction.operand(1));
    }
    instruction
        .is_any(&[LLVMLoad, LLVMAtomicRMW, LLVMAtomicCmpXchg])
        .then(|| instruction.operand(0))
}

/// Begins the names of the functions that the sanitizer adds.
pub const CHECK_PREFIX: &str = "__gantry_check_";

/// Whether it is one of those. Their atomics only keep records, and never wait for a work-item.
pub fn is_check(function: Function<'_>) -> bool {
    function.name().starts_with(CHECK_PREFIX)
}

/// Whether it is a built-in function's rare path, or marked like one.
pub fn is_rare(function: Function<'_>) -> bool {
    (function.attribute(AttributePlace::Function, "cold")).is_some()
}

/// The name, without types, of the intrinsic that `instruction` calls.
pub fn intrinsic_name(instruction: Value<'_>) -> Option<String> {
    instruction.callee()?.intrinsic_name()
}

/// An instruction's operands without a call's callee.
pub fn inputs(instruction: Value<'_>) -> Vec<Value<'_>> {
    if instruction.is_call() {
        instruction.arguments()
    } else {
        instruction.operands()
    }
}

/// LLVM's `memory` attribute has two bits for each kind of location: may read, and may write.
const MEMORY_WRITES: u64 = 0xAAAA_AAAA;

fn memory_effects(call: Value<'_>) -> u64 {
    let stated = call
        .callee()
        .and_then(|callee| callee.attribute(AttributePlace::Function, "memory"));
    stated
        .and_then(|attribute| attribute.as_int())
        .unwrap_or(u64::MAX)
}

pub fn has_side_effects(instruction: Value<'_>) -> bool {
    if instruction.is_call() {
        return memory_effects(instruction) & MEMORY_WRITES != 0;
    }
    instruction.is(LLVMStore) || instruction.is_atomic() || instruction.is_volatile()
}

/// Whether the instruction only computes a value from its operands. A division may still trap.
pub fn is_arithmetic(instruction: Value<'_>) -> bool {
    if instruction.is_call() {
        return intrinsic_name(instruction).is_some()
            && memory_effects(instruction) == 0
            && !instruction.ty().is_void();
    }
    !instruction.is_terminator()
        && !instruction.is_any(&[LLVMPHI, LLVMAlloca, LLVMFence, LLVMVAArg])
        && accessed_pointer(instruction).is_none()
}

pub fn is_division(instruction: Value<'_>) -> bool {
    instruction.is_any(&[LLVMUDiv, LLVMSDiv, LLVMURem, LLVMSRem])
}

/// Emits a division or remainder that cannot trap. Dividing by zero divides by one.
pub fn divide_safely<'c>(
    builder: &Builder<'c>,
    opcode: gantry_llvm::Opcode,
    dividend: Value<'c>,
    divisor: Value<'c>,
) -> Value<'c> {
    if divisor
        .as_int()
        .is_some_and(|constant| constant != 0 && constant != -1)
    {
        return builder.binary(opcode, dividend, divisor);
    }
    let ty = divisor.ty();
    let (divisor, one) = (builder.freeze(divisor), ty.const_int(1));
    if matches!(opcode, LLVMUDiv | LLVMURem) {
        let is_zero = builder.icmp(IntPredicate::LLVMIntEQ, divisor, ty.zero());
        return builder.binary(opcode, dividend, builder.select(is_zero, one, divisor));
    }
    // The test leaves the dividend out, so that a divisor that all lanes share stays shared.
    let is_zero_or_minus_one =
        builder.icmp(IntPredicate::LLVMIntULE, builder.add(divisor, one), one);
    let result = builder.binary(
        opcode,
        dividend,
        builder.select(is_zero_or_minus_one, one, divisor),
    );
    if opcode == LLVMSRem {
        return result;
    }
    let negates = builder.icmp(IntPredicate::LLVMIntEQ, divisor, ty.const_int(-1));
    builder.select(negates, builder.sub(ty.zero(), result), result)
}

/// Moves all that precedes `instruction` into a new block, which takes over the incoming edges and
/// is returned without a terminator. Splitting this way leaves every phi valid.
pub fn split_before<'c>(builder: &Builder<'c>, instruction: Value<'c>) -> Block<'c> {
    let tail = instruction.block();
    let head = tail.function().append_block();
    head.move_before(tail);
    for predecessor in tail.predecessors() {
        for (index, successor) in predecessor.successors().into_iter().enumerate() {
            if successor == tail {
                predecessor.set_successor(index, head);
            }
        }
    }
    builder.position_at_end(head);
    for earlier in tail
        .instructions()
        .into_iter()
        .take_while(|&each| each != instruction)
    {
        builder.move_here(earlier);
    }
    head
}

/// Places the builder where operand `index` of `user` has to be ready.
pub fn position_for_use<'c>(builder: &Builder<'c>, user: Value<'c>, index: usize) {
    if user.is(LLVMPHI) {
        let (_, from) = user.incoming()[index];
        builder.position_before(from.terminator().expect("a predecessor ends in a branch"));
    } else {
        builder.position_before(user);
    }
}

/// Copies `blocks` into `target`. `copies` maps old values and blocks to new ones, and gains an
/// entry for each that is copied. Phis forget the edges from other blocks.
pub fn copy_blocks<'c>(
    builder: &Builder<'c>,
    blocks: &[Block<'c>],
    target: Function<'c>,
    copies: &mut HashMap<Value<'c>, Value<'c>>,
) -> HashMap<Block<'c>, Block<'c>> {
    let new_blocks: HashMap<_, _> = blocks
        .iter()
        .map(|&block| (block, target.append_block()))
        .collect();
    let mut pairs = Vec::new();
    for block in blocks {
        copies.insert(block.as_value(), new_blocks[block].as_value());
        builder.position_at_end(new_blocks[block]);
        for old in block.instructions() {
            let new = if old.is(LLVMPHI) {
                builder.phi(old.ty())
            } else {
                builder.copy(old)
            };
            copies.insert(old, new);
            pairs.push((old, new));
        }
    }
    let translate = |value: Value<'c>| copies.get(&value).copied().unwrap_or(value);
    for (old, new) in pairs {
        if old.is(LLVMPHI) {
            for (value, from) in old.incoming() {
                if let Some(&from) = new_blocks.get(&from) {
                    new.add_incoming(translate(value), from);
                }
            }
        } else {
            for (index, operand) in old.operands().into_iter().enumerate() {
                new.set_operand(index, translate(operand));
            }
        }
    }
    new_blocks
}

/// A new function with the signature and body of `function`, and none of its attributes.
pub fn copy_function<'c>(module: &Module<'c>, function: Function<'c>) -> Function<'c> {
    let copy = module.add_function(&function.name(), function.signature());
    let mut copies = function
        .parameters()
        .into_iter()
        .zip(copy.parameters())
        .collect();
    copy_blocks(
        &Builder::new(module.context()),
        &function.blocks(),
        copy,
        &mut copies,
    );
    copy
}

/// As [`copy_function`], with one more `i32` parameter in place of each of the instructions `values`.
pub fn copy_with_parameter<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    values: &[Value<'c>],
) -> Function<'c> {
    let context = module.context();
    let mut types = function.signature().parameter_types();
    types.push(context.int_type(32));
    let copy = module.add_function(&function.name(), context.void_type().function(&types));
    let parameters = copy.parameters();
    let added = parameters[types.len() - 1];
    let mut copies = function.parameters().into_iter().zip(parameters).collect();
    copy_blocks(
        &Builder::new(context),
        &function.blocks(),
        copy,
        &mut copies,
    );
    for value in values {
        copies[value].replace_all_uses_with(added);
        copies[value].erase();
    }
    copy
}

/// Gives `function` the form that the analysis needs: two-way branches, one return, and natural
/// loops with one latch, whose values leave through phis.
pub fn normalise<'c>(module: &Module<'c>, function: Function<'c>) -> gantry_llvm::Result<()> {
    let builder = Builder::new(module.context());
    widen_switches(&builder, function);
    function.run_passes("lower-switch,unreachableblockelim", None)?;
    for end in function.blocks().into_iter().filter_map(Block::terminator) {
        if end.is(LLVMUnreachable) {
            builder.position_before(end);
            let result = function.signature().return_type();
            builder.ret((!result.is_void()).then(|| result.poison()));
            end.erase();
        }
    }
    function.run_passes("mergereturn,loop-simplify", None)?;
    if Graph::new(function).is_err() {
        // LLVM 22's `fix-irreducible` loses phi values where one branch leads to two entries of a loop.
        function.run_passes("break-crit-edges,fix-irreducible,loop-simplify", None)?;
    }
    function.run_passes("lcssa", None)
}

/// LLVM narrows a selector as far as its cases allow, but masks from narrow lanes need repacking.
fn widen_switches<'c>(builder: &Builder<'c>, function: Function<'c>) {
    let word = builder.context().int_type(32);
    for end in function.blocks().into_iter().filter_map(Block::terminator) {
        if end.is(LLVMSwitch) && end.operand(0).ty().bits() < Some(32) {
            builder.position_before(end);
            let widen = |value| builder.int_cast(value, word, false);
            let (default, cases) = end.switch_cases();
            let cases = Vec::from_iter(cases.into_iter().map(|(case, to)| (widen(case), to)));
            builder.switch(widen(end.operand(0)), default, &cases);
            end.erase();
        }
    }
}

/// A conditional branch that tells the code generator which way it usually goes.
pub fn branch_likely<'c>(
    builder: &Builder<'c>,
    condition: Value<'c>,
    likely: Block<'c>,
    unlikely: Block<'c>,
) {
    let context = builder.context();
    let weight = |amount| gantry_llvm::Metadata::from_constant(int32(builder, amount));
    let weights = context.metadata_node(&[
        context.metadata_string("branch_weights"),
        weight(15),
        weight(1),
    ]);
    builder
        .branch_if(condition, likely, unlikely)
        .set_metadata("prof", weights);
}

/// The type that a load or store moves.
pub fn accessed_type(access: Value<'_>) -> Type<'_> {
    if access.is(LLVMStore) {
        access.operand(0).ty()
    } else {
        access.ty()
    }
}

/// Whether `instruction` may touch what the plain load or store `access` does. Private, local and
/// global memory are apart, as are buffers that are marked so. A `constant` pointer may be a
/// second name for a buffer.
pub fn may_alias<'c>(instruction: Value<'c>, access: Value<'c>) -> bool {
    let memory = |each: Value<'c>| match accessed_pointer(each)?.ty().address_space()? {
        PRIVATE_SPACE => Some("private"),
        1 | 2 => Some("global"),
        LOCAL_SPACE => Some("local"),
        _ => None,
    };
    let orders_others = instruction.is_atomic()
        && instruction.ordering() != gantry_llvm::AtomicOrdering::LLVMAtomicOrderingMonotonic;
    let buffer = |each: Value<'c>| each.metadata(crate::buffers::SCOPE);
    let in_one_memory = (memory(instruction).zip(memory(access))).is_none_or(|(a, b)| a == b);
    let in_one_buffer = (buffer(instruction).zip(buffer(access))).is_none_or(|(a, b)| a == b);
    orders_others || (in_one_memory && in_one_buffer)
}
