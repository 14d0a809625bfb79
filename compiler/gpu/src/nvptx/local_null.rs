//! Keeps local variables apart from `NULL`. Before `sm_90`, the first of them is at address 0.
//!
//! Only kernels that could tell give up any local memory for this, since programs use all 48 KiB.

use std::collections::HashSet;

use gantry_llvm::IntPredicate::{LLVMIntEQ, LLVMIntNE};
use gantry_llvm::{Builder, Function, Linkage, Module, Opcode::*, Value};
use gantry_portable::inlining::transitive_users;
use gantry_portable::space::LOCAL;

use crate::entry::DYNAMIC_LOCAL;

/// From this capability on, NVIDIA's assembler keeps the first KiB of local memory for the driver.
pub const FIRST_WITH_RESERVED_START: u32 = 90;

/// In NVPTX's numbering.
const GENERIC: u32 = 0;

/// Decides each test of a variable's address for `NULL`, such as a cast to a generic pointer makes.
pub fn fold_tests(module: &Module<'_>) {
    let mut tests = module.instructions();
    tests.retain(|test| is_equality_test(test) && is_local(&test.operand(0)));
    for test in tests {
        let [left, right] = [0, 1].map(|index| test.operand(index));
        if (right.is_zero() && is_in_variable(left)) || (left.is_zero() && is_in_variable(right)) {
            let differs = test.int_predicate() == LLVMIntNE;
            test.replace_all_uses_with(test.ty().const_int(differs.into()));
            test.erase();
        }
    }
}

/// The assembler chooses the order of the variables, so each gets padding of its own in front.
/// Dynamic local memory follows them all. This runs after the optimiser.
pub fn reserve(module: &Module<'_>) {
    let revealing = module.instructions().into_iter().filter(may_reveal_zero);
    let mut watchers: HashSet<Function<'_>> = revealing.map(|it| it.block().function()).collect();
    watchers.extend(transitive_users(watchers.iter().map(|it| **it).collect()));
    for variable in module.globals().into_iter().filter(is_local) {
        let users = transitive_users(vec![variable]);
        let mut watching = module.functions();
        watching.retain(|function| users.contains(function) && watchers.contains(function));
        if variable.name() == DYNAMIC_LOCAL {
            watching.into_iter().for_each(|it| occupy_start(module, it));
        } else if !watching.is_empty() {
            pad(module, variable);
        }
    }
}

fn is_local(value: &Value<'_>) -> bool {
    value.ty().scalar().address_space() == Some(LOCAL)
}

fn is_equality_test(test: &Value<'_>) -> bool {
    test.is(LLVMICmp) && matches!(test.int_predicate(), LLVMIntEQ | LLVMIntNE)
}

/// Whether an instruction could tell a variable at address 0 from `NULL`.
fn may_reveal_zero(instruction: &Value<'_>) -> bool {
    let operands = instruction.operands();
    if is_equality_test(instruction) {
        match operands[0].ty().scalar().address_space() {
            Some(LOCAL) => return !operands.into_iter().all(is_in_variable),
            // The back end may turn a test of a generic pointer into one of a local pointer.
            Some(GENERIC) if operands.iter().any(|it| it.is_zero()) => return true,
            _ => {}
        }
    }
    let leaves_as_bits = instruction.is_any(&[LLVMPtrToInt, LLVMStore]) && is_local(&operands[0]);
    leaves_as_bits
        || (instruction.is_assembly_call() && operands.iter().any(is_local))
        || operands.into_iter().any(is_address_as_number)
}

fn is_address_as_number(constant: Value<'_>) -> bool {
    constant.is_constant_expression()
        && ((constant.opcode() == Some(LLVMPtrToInt) && is_local(&constant.operand(0)))
            || constant.operands().into_iter().any(is_address_as_number))
}

/// Whether every path by which a pointer is made starts at a variable.
fn is_in_variable(pointer: Value<'_>) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) || pointer.is_global_variable() => {}
            Some(LLVMGetElementPtr) => pending.push(pointer.operand(0)),
            Some(LLVMSelect) => pending.extend(&pointer.operands()[1..]),
            Some(LLVMPHI) => pending.extend(pointer.operands()),
            _ => return false,
        }
    }
    true
}

fn pad<'c>(module: &Module<'c>, variable: Value<'c>) {
    let (layout, ty) = (module.data_layout(), variable.value_type());
    let alignment = variable.alignment().max(layout.align_of(ty));
    let padded = add_bytes(module, u64::from(alignment) + layout.size_of(ty));
    padded.set_alignment(alignment);
    let start = Builder::new(module.context()).const_offset(padded, alignment.into());
    variable.replace_all_uses_with(start);
    variable.erase();
}

/// Gives a function a variable that the assembler cannot drop.
fn occupy_start<'c>(module: &Module<'c>, function: Function<'c>) {
    let (builder, entry) = (Builder::new(module.context()), function.entry());
    builder.position_before(entry.and_then(|it| it.terminator()).expect("it has a body"));
    let zero = module.context().int_type(8).zero();
    builder.store(zero, add_bytes(module, 1)).set_volatile(true);
}

fn add_bytes<'c>(module: &Module<'c>, count: u64) -> Value<'c> {
    let ty = module.context().int_type(8).array(count);
    let variable = module.add_global("gantry_local", ty, LOCAL);
    variable.set_initialiser(ty.poison());
    variable.set_linkage(Linkage::LLVMInternalLinkage);
    variable
}
