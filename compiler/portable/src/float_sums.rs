//! Turns a float sum that is written with compare-and-swap into one atomic addition.
//!
//! OpenCL 1.2 has no other way to write it. The addition is what the program does when its first swap
//! succeeds, which is always a possible outcome. The retries then fall away.

use std::collections::HashSet;

use gantry_builtins::LibraryVariant;
use gantry_llvm::AtomicOperation::LLVMAtomicRMWBinOpFAdd;
use gantry_llvm::{Builder, IntPredicate::*, Module, Opcode::*, Result, Value};
use gantry_vectoriser::ir::{has_side_effects, is_arithmetic};

use crate::space;

/// Leaves each swap with its operands in one block, and one value for each address.
const TIDYING: &str = "sroa,early-cse,simplifycfg";

pub fn make_atomic(module: &Module<'_>, library: LibraryVariant) -> Result<()> {
    let gains = |swap: Value<'_>| is_faster(library, swap.operand(0).ty().address_space());
    let builder = Builder::new(module.context());
    for function in module.functions() {
        let swaps = || {
            let mut all = function.instructions();
            all.retain(|&each| each.is(LLVMAtomicCmpXchg) && gains(each));
            all
        };
        let adds = |each: &Value<'_>| each.is_any(&[LLVMFAdd, LLVMFSub]);
        if swaps().is_empty() || !function.instructions().iter().any(adds) {
            continue;
        }
        function.run_passes(TIDYING, None)?;
        // Each is looked at only after those before it have been replaced.
        (swaps().into_iter().filter_map(Sum::of)).for_each(|sum| sum.replace(&builder));
    }
    Ok(())
}

/// Elsewhere the addition is a loop too, and the program's own has been as fast or faster.
fn is_faster(library: LibraryVariant, space: Option<u32>) -> bool {
    matches!(
        (library, space),
        (
            LibraryVariant::Cpu | LibraryVariant::Amdgpu { .. },
            Some(space::LOCAL)
        ) | (LibraryVariant::Nvptx, Some(space::GLOBAL))
    )
}

fn uncast(value: Value<'_>) -> Value<'_> {
    if value.is(LLVMBitCast) {
        uncast(value.operand(0))
    } else {
        value
    }
}

/// A swap of `old` for `old` plus or minus `amount`.
struct Sum<'c> {
    swap: Value<'c>,
    old: Value<'c>,
    amount: Value<'c>,
    is_subtracted: bool,
    /// What is computed from `old` before the swap, in order.
    dependants: Vec<Value<'c>>,
}

impl<'c> Sum<'c> {
    fn of(swap: Value<'c>) -> Option<Self> {
        let (place, old, new) = (
            swap.operand(0),
            uncast(swap.operand(1)),
            uncast(swap.operand(2)),
        );
        let is_wide = new.ty().is_float() && matches!(new.ty().bits(), Some(32 | 64));
        let amount = match new.opcode().filter(|_| is_wide)? {
            LLVMFAdd | LLVMFSub if uncast(new.operand(0)) == old => new.operand(1),
            LLVMFAdd if uncast(new.operand(1)) == old => new.operand(0),
            _ => return None,
        };
        let is_fresh = old.is(LLVMLoad) && old.operand(0) == place && !old.is_atomic();
        if !(is_fresh || is_retried_guess(old, swap)) || old.block() != swap.block() {
            return None;
        }
        let later = std::iter::successors(old.next_instruction(), |it| it.next_instruction());
        let (mut tainted, mut dependants) = (HashSet::from([old]), Vec::new());
        for each in later.take_while(|&each| each != swap) {
            let depends = each.operands().iter().any(|it| tainted.contains(it));
            if has_side_effects(each) || (depends && !is_arithmetic(each)) {
                return None;
            }
            if depends {
                tainted.insert(each);
                dependants.push(each);
            }
        }
        (!tainted.contains(&amount) && !tainted.contains(&place)).then_some(Self {
            swap,
            old,
            amount,
            is_subtracted: new.is(LLVMFSub),
            dependants,
        })
    }

    fn replace(&self, builder: &Builder<'c>) {
        let swap = self.swap;
        builder.position_before(swap);
        let amount = if self.is_subtracted {
            builder.fneg(self.amount)
        } else {
            self.amount
        };
        let sum = builder.atomic_update(
            LLVMAtomicRMWBinOpFAdd,
            swap.operand(0),
            amount,
            swap.ordering(),
        );
        sum.set_sync_scope(swap.sync_scope());
        self.old
            .replace_all_uses_with(builder.bitcast(sum, self.old.ty()));
        self.old.erase();
        self.dependants
            .iter()
            .for_each(|&each| builder.move_here(each));
        let found = builder.insert_value(swap.ty().poison(), swap.operand(1), 0);
        let success = builder.context().int_type(1).const_int(1);
        swap.replace_all_uses_with(builder.insert_value(found, success, 1));
        swap.erase();
    }
}

/// Whether `guess` is all that a loop carries, and that loop only repeats `swap` until it succeeds.
/// The first guess then has no effect on the outcome.
fn is_retried_guess<'c>(guess: Value<'c>, swap: Value<'c>) -> bool {
    let block = swap.block();
    let Some(test) = block.terminator().and_then(Value::branch_condition) else {
        return false;
    };
    let is_found = |value: Value<'c>| {
        let value = uncast(value);
        value.is(LLVMExtractValue) && value.operand(0) == swap && value.indices() == [0]
    };
    let compares =
        |found, other| is_found(test.operand(found)) && uncast(test.operand(other)) == guess;
    let on_failure = match test.is(LLVMICmp).then(|| test.int_predicate()) {
        Some(LLVMIntNE) => 0,
        Some(LLVMIntEQ) => 1,
        _ => return false,
    };
    let is_idle = |each: Value<'c>| each == swap || !has_side_effects(each);
    let retries_with_found = |(value, from)| from != block || is_found(value);
    block.phis() == [guess]
        && (compares(0, 1) || compares(1, 0))
        && block.successors()[on_failure] == block
        && block.successors()[1 - on_failure] != block
        && guess.incoming().into_iter().all(retries_with_found)
        && block.instructions().into_iter().all(is_idle)
}
