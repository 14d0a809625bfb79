//! Local memory, which belongs to the one thread that runs the group.

use gantry_builtins::BARRIER;
use gantry_llvm::{
    AtomicOperation::*, Builder, Error, Function, IntPredicate::*, Linkage, Module, Opcode::*,
    Result, Value,
};
use gantry_vectoriser::coarsen::item_number;
use gantry_vectoriser::ir::accessed_pointer;
use std::collections::HashMap;

pub const LOCAL_SPACE: u32 = 3;
/// Variables start on a cache line, so that a row of a tile is one aligned access.
const VARIABLE_ALIGNMENT: u64 = 64;
/// Groups that run together must fit the first cache.
const MAX_REPEATED_BYTES: u64 = 32 << 10;
/// Work-group collectives have a *slot* for each work-item. The slots do not count as the kernel's
/// local memory: they follow the frames, after a header to whose size they are aligned.
pub const SLOT_BYTES: u64 = 8;
pub const SLOT_HEADER_BYTES: u64 = 64;

fn refers_to_local_variable(constant: Value<'_>) -> bool {
    if constant.is_global() {
        return constant.ty().address_space() == Some(LOCAL_SPACE);
    }
    constant.is_constant()
        && constant
            .operands()
            .into_iter()
            .any(refers_to_local_variable)
}

pub fn uses_local_variable(instruction: Value<'_>) -> bool {
    instruction
        .operands()
        .into_iter()
        .any(refers_to_local_variable)
}

/// The room that a kernel's local variables take.
#[derive(Default)]
pub struct StaticLocal {
    /// With padding.
    pub bytes: u64,
    /// As the source declares them.
    pub declared_bytes: u64,
    pub alignment: u64,
}

struct Placer<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    /// Without one, each variable becomes private.
    base: Option<Value<'c>>,
    placed: HashMap<Value<'c>, Value<'c>>,
    room: StaticLocal,
}

/// Lays out the local variables that `function` uses after its parameter `base`.
pub fn place_variables<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    base: Value<'c>,
) -> Result<StaticLocal> {
    replace_variables(module, function, Some(base))
}

/// Gives each of the `groups` that one call of `function` serves a copy of its local variables.
pub fn repeat_for_groups<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    groups: u32,
) -> Result<()> {
    let (context, builder) = (module.context(), Builder::new(module.context()));
    // The size of a copy is known only once the variables have their places in it.
    let stand_in = module.declare(
        "__gantry_copy",
        context.pointer_type(LOCAL_SPACE).function(&[]),
    );
    builder.position_at_start(function.entry().expect("an item has a body"));
    let own = builder.call(stand_in, &[]);
    let room = replace_variables(module, function, Some(own))?;
    let copy = context
        .int_type(8)
        .array(room.bytes.next_multiple_of(room.alignment.max(1)));
    if room.bytes * u64::from(groups) > MAX_REPEATED_BYTES {
        return Err(Error("its local variables are too large to repeat".into()));
    }
    let copies = module.add_global("__gantry_copies", copy.array(groups.into()), LOCAL_SPACE);
    copies.set_initialiser(copies.value_type().poison());
    copies.set_linkage(Linkage::LLVMInternalLinkage);
    copies.set_alignment(room.alignment.max(1) as u32);
    builder.position_before(own);
    let number = item_number(module, &builder, groups);
    own.replace_all_uses_with(builder.gep(copy, copies, &[number]));
    own.erase();
    stand_in.erase();
    Ok(())
}

/// For groups of one work-item, whose local variables are theirs alone and whose barriers do nothing.
/// Vectors can then run across groups.
pub fn make_private<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    slots: Value<'c>,
) -> Result<()> {
    if !slots.users().is_empty() {
        let builder = Builder::new(module.context());
        builder.position_at_start(function.entry().expect("an item has a body"));
        let room = builder.alloca(
            module
                .context()
                .int_type(8)
                .array(SLOT_HEADER_BYTES + SLOT_BYTES),
        );
        room.set_alignment(SLOT_BYTES as u32);
        let first = builder.const_offset(room, SLOT_HEADER_BYTES as i64);
        slots.replace_all_uses_with(builder.cast(LLVMAddrSpaceCast, first, slots.ty()));
    }
    let barrier = module.function(BARRIER);
    let mut calls = function.instructions();
    calls.retain(|each| barrier.is_some() && each.is_call() && each.callee() == barrier);
    calls.into_iter().for_each(Value::erase);
    replace_variables(module, function, None).map(drop)
}

fn replace_variables<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    base: Option<Value<'c>>,
) -> Result<StaticLocal> {
    let instructions = function.instructions();
    let builder = Builder::new(module.context());
    let first = instructions.iter().find(|&&each| Some(each) != base);
    builder.position_before(*first.expect("an item has a body"));
    let mut placer = Placer {
        module,
        builder,
        base,
        placed: HashMap::new(),
        room: StaticLocal::default(),
    };
    for instruction in instructions {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            instruction.set_operand(index, placer.rebuild(operand)?);
        }
    }
    Ok(placer.room)
}

impl<'c> Placer<'_, 'c> {
    /// `value`, computed at the start of the function if it mentions a local variable.
    fn rebuild(&mut self, value: Value<'c>) -> Result<Value<'c>> {
        if !refers_to_local_variable(value) {
            return Ok(value);
        }
        if let Some(&known) = self.placed.get(&value) {
            return Ok(known);
        }
        let rebuilt = if value.is_global() {
            self.place(value)
        } else {
            self.rebuild_expression(value)?
        };
        self.placed.insert(value, rebuilt);
        Ok(rebuilt)
    }

    fn place(&mut self, variable: Value<'c>) -> Value<'c> {
        let layout = self.module.data_layout();
        let (size, stated) = (layout.size_of(variable.value_type()), variable.alignment());
        let needed = stated.max(layout.align_of(variable.value_type()));
        let Some(base) = self.base else {
            let private = self.builder.alloca(variable.value_type());
            private.set_alignment(needed);
            return self.builder.cast(LLVMAddrSpaceCast, private, variable.ty());
        };
        let alignment = VARIABLE_ALIGNMENT.max(needed.into());
        let offset = self.room.bytes.next_multiple_of(alignment);
        self.room.bytes = offset + size;
        self.room.declared_bytes += size;
        self.room.alignment = self.room.alignment.max(alignment);
        self.builder.const_offset(base, offset as i64)
    }

    fn rebuild_expression(&mut self, constant: Value<'c>) -> Result<Value<'c>> {
        let operands: Vec<_> = constant
            .operands()
            .into_iter()
            .map(|each| self.rebuild(each))
            .collect::<Result<_>>()?;
        let (builder, ty) = (&self.builder, constant.ty());
        Ok(match (constant.opcode(), &operands[..]) {
            (Some(LLVMGetElementPtr), [base, indices @ ..]) => {
                builder.gep(constant.indexed_type(), *base, indices)
            }
            (Some(opcode @ (LLVMAdd | LLVMSub | LLVMXor)), &[left, right]) => {
                builder.binary(opcode, left, right)
            }
            (Some(opcode), &[source]) => builder.cast(opcode, source, ty),
            (None, members) => {
                members
                    .iter()
                    .zip(0..)
                    .fold(ty.poison(), |whole, (&member, index)| {
                        if ty.is_vector() {
                            builder.insert_element(
                                whole,
                                member,
                                builder.context().int_type(32).const_int(index.into()),
                            )
                        } else {
                            builder.insert_value(whole, member, index)
                        }
                    })
            }
            _ => {
                return Err(Error(format!(
                    "cannot compute the local address {constant:?}"
                )));
            }
        })
    }
}

/// Turns atomic and volatile accesses of local memory into plain ones. Lanes have taken turns at them
/// by now, and no other work-item runs before the region ends.
pub fn drop_bus_locks<'c>(builder: &Builder<'c>, function: Function<'c>) {
    for access in function.instructions() {
        let Some(pointer) =
            accessed_pointer(access).filter(|each| each.ty().address_space() == Some(LOCAL_SPACE))
        else {
            continue;
        };
        if access.is_volatile() {
            access.set_volatile(false);
        }
        if !access.is_atomic() {
            continue;
        }
        builder.position_before(access);
        if access.is(LLVMStore) {
            builder.store(access.operand(0), pointer);
            access.erase();
        } else if let Some(result) = plain_equivalent(builder, access, pointer) {
            access.replace_all_uses_with(result);
            access.erase();
        }
    }
}

fn plain_equivalent<'c>(
    builder: &Builder<'c>,
    atomic: Value<'c>,
    pointer: Value<'c>,
) -> Option<Value<'c>> {
    if atomic.is(LLVMLoad) {
        return Some(builder.load(atomic.ty(), pointer));
    }
    let operand = atomic.operand(1);
    let old = builder.load(operand.ty(), pointer);
    if atomic.is(LLVMAtomicCmpXchg) {
        let matches = builder.icmp(LLVMIntEQ, old, operand);
        builder.store(builder.select(matches, atomic.operand(2), old), pointer);
        return Some(builder.insert_value(
            builder.insert_value(atomic.ty().poison(), old, 0),
            matches,
            1,
        ));
    }
    let keep_if = |predicate| builder.select(builder.icmp(predicate, old, operand), old, operand);
    let new = match atomic.atomic_operation() {
        LLVMAtomicRMWBinOpXchg => operand,
        LLVMAtomicRMWBinOpAdd => builder.add(old, operand),
        LLVMAtomicRMWBinOpSub => builder.sub(old, operand),
        LLVMAtomicRMWBinOpAnd => builder.and(old, operand),
        LLVMAtomicRMWBinOpOr => builder.or(old, operand),
        LLVMAtomicRMWBinOpXor => builder.xor(old, operand),
        LLVMAtomicRMWBinOpMax => keep_if(LLVMIntSGT),
        LLVMAtomicRMWBinOpMin => keep_if(LLVMIntSLT),
        LLVMAtomicRMWBinOpUMax => keep_if(LLVMIntUGT),
        LLVMAtomicRMWBinOpUMin => keep_if(LLVMIntULT),
        LLVMAtomicRMWBinOpFAdd => builder.binary(LLVMFAdd, old, operand),
        _ => return None,
    };
    builder.store(new, pointer);
    Some(old)
}
