//! Finds reads of private memory that nothing has written.
//!
//! A variable gets a *shadow* of its own size, whose bytes are set along with the variable's. For most
//! scalars the optimiser then proves the check to pass.

use std::collections::{HashMap, HashSet};

use gantry_compiler::checks::Action;
use gantry_llvm::{IntPredicate, Opcode::*, Value};

use super::accesses::{Access, touches_memory};
use super::kernel::{Kernel, set_bytes};
use super::variables::{is_lifetime_mark, name_of, starts_lifetime};

/// A larger load is a struct that only moves.
const MAX_CHECKED_BYTES: u64 = 128;

/// For each variable that has one, its shadow.
pub struct Shadows<'c>(HashMap<Value<'c>, Value<'c>>);

impl<'c> Shadows<'c> {
    pub fn new(kernel: &Kernel<'_, 'c>, accesses: &[Access<'c>]) -> Self {
        let mut seen = HashSet::new();
        let mut variables: Vec<_> = accesses
            .iter()
            .flat_map(|access| access.origins.clone())
            .collect();
        variables.retain(|&each| kernel.is_watched && seen.insert(each));
        variables.retain(|&each| {
            each.is(LLVMAlloca) && name_of(each).is_some() && is_all_in_sight(each)
        });
        Self(
            variables
                .into_iter()
                .map(|variable| (variable, add_shadow(kernel, variable)))
                .collect(),
        )
    }

    /// Builds what an access that is inside its bounds does to a shadow.
    pub fn follow(&self, kernel: &mut Kernel<'_, 'c>, access: &Access<'c>) {
        let Some(&shadow) = self.0.get(&access.origins[0]) else {
            return;
        };
        let (bounds, size) = (access.bounds, access.size(kernel));
        let start = kernel.builder.offset(shadow, bounds.offset);
        match (access.action, access.fixed_size(kernel)) {
            (Action::Read, Some(bytes @ 1..=MAX_CHECKED_BYTES)) => {
                let site = kernel.site(
                    kernel
                        .sites
                        .plain(access.instruction, Action::ReadUnwritten),
                );
                let is_written =
                    kernel
                        .builder
                        .int_cast(is_any_set(kernel, start, bytes), kernel.int(), false);
                kernel.tell(
                    "that",
                    &[
                        is_written,
                        kernel.context,
                        site,
                        bounds.object,
                        bounds.offset,
                        size,
                        kernel.item,
                    ],
                );
            }
            (Action::Write, Some(bytes @ 1..=MAX_CHECKED_BYTES)) => {
                for (part, ty) in parts(kernel, start, bytes) {
                    kernel.builder.store_aligned(ty.const_int(-1), part, 1);
                }
            }
            (Action::Write, _) => set_bytes(kernel.module, &kernel.builder, start, -1, size),
            _ => {}
        }
    }
}

fn add_shadow<'c>(kernel: &Kernel<'_, 'c>, variable: Value<'c>) -> Value<'c> {
    let size = kernel
        .module
        .data_layout()
        .size_of(variable.allocated_type());
    let shadow = kernel.add_variable(kernel.module.context().int_type(8).array(size));
    // A variable in a loop starts afresh in each round.
    for start in variable
        .users()
        .into_iter()
        .filter(|&user| starts_lifetime(user))
    {
        kernel.builder.position_before(start);
        set_bytes(
            kernel.module,
            &kernel.builder,
            shadow,
            0,
            kernel.long().const_int(size as i64),
        );
    }
    shadow
}

/// Whether every access to a variable can be traced to it alone.
fn is_all_in_sight(pointer: Value<'_>) -> bool {
    pointer.users().into_iter().all(|user| match user.opcode() {
        Some(LLVMGetElementPtr | LLVMAddrSpaceCast) => is_all_in_sight(user),
        Some(LLVMStore) => user.operand(0) != pointer,
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => false,
        _ => touches_memory(user) || is_lifetime_mark(user),
    })
}

/// A range of a shadow, as the addresses and types of a few integers.
fn parts<'c>(
    kernel: &Kernel<'_, 'c>,
    start: Value<'c>,
    bytes: u64,
) -> Vec<(Value<'c>, gantry_llvm::Type<'c>)> {
    let width = 1 << bytes.trailing_zeros().min(3);
    let ty = kernel.module.context().int_type(8 * width as u32);
    let part = |offset| (kernel.builder.const_offset(start, offset as i64), ty);
    (0..bytes).step_by(width).map(part).collect()
}

/// One written byte is enough: a vector of three and a struct have padding, and are read whole.
fn is_any_set<'c>(kernel: &Kernel<'_, 'c>, start: Value<'c>, bytes: u64) -> Value<'c> {
    let builder = &kernel.builder;
    let loads = parts(kernel, start, bytes)
        .into_iter()
        .map(|(part, ty)| builder.load_aligned(ty, part, 1));
    let all = loads
        .reduce(|a, b| builder.or(a, b))
        .expect("the range is not empty");
    builder.icmp(IntPredicate::LLVMIntNE, all, all.ty().zero())
}
