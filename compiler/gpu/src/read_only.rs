//! Finds the loads of memory that cannot change during a launch. They may move across stores and
//! barriers, and use the GPU's read-only or scalar cache.
//!
//! `const` alone is not enough: another argument may be the same buffer.

use gantry_compiler::{ArgumentInfo, ArgumentKind, KernelInfo};
use gantry_llvm::{Context, Function, Module, Opcode, Value};
use gantry_portable::space;
use gantry_vectoriser::buffers::origin;

/// Metadata on the load that fetches a restricted, unwritten pointer from the argument block.
const RESTRICTED: &str = "gantry.restricted";

/// Whether the memory behind an argument cannot change during a launch.
pub fn is_unchanging(argument: &ArgumentInfo) -> bool {
    match argument.kind {
        ArgumentKind::Constant => true,
        ArgumentKind::Global => argument.qualifiers.is_restrict && !argument.may_write,
        _ => false,
    }
}

/// Whether an entry may load from a buffer that it takes to be unchanging. The program's own
/// tables do not count.
pub fn may_read_unchanging_buffer(entry: Function<'_>, kernel: &KernelInfo) -> bool {
    let is_such_a_load = |each: Value<'_>| {
        each.metadata("invariant.load").is_some()
            && each.is(Opcode::LLVMLoad)
            && !origin(each.operand(0)).is_some_and(Value::is_global_variable)
    };
    kernel.arguments.iter().any(is_unchanging)
        || entry.instructions().into_iter().any(is_such_a_load)
}

fn mark_loads(module: &Module<'_>, is_unchanging: impl Fn(Value<'_>) -> bool) {
    for access in module.instructions() {
        if access.is(Opcode::LLVMLoad) && is_unchanging(access.operand(0)) {
            mark_if_plain_load(module.context(), access);
        }
    }
}

/// For an access to memory that cannot change.
pub fn mark_if_plain_load<'c>(context: &'c Context, access: Value<'c>) {
    if access.is(Opcode::LLVMLoad) && !access.is_volatile() && !access.is_atomic() {
        access.set_metadata("invariant.load", context.metadata_node(&[]));
    }
}

/// Runs while the constant address space still exists.
pub fn mark_constant_loads(module: &Module<'_>) {
    mark_loads(module, |pointer| {
        pointer.ty().address_space() == Some(space::CONSTANT)
    });
}

pub fn mark_restricted_pointer<'c>(context: &'c Context, pointer: Value<'c>) {
    pointer.set_metadata(RESTRICTED, context.metadata_node(&[]));
}

/// Runs after inlining.
pub fn mark_restricted_loads(module: &Module<'_>) {
    mark_loads(module, |pointer| is_restricted(pointer, &mut Vec::new()));
}

fn is_restricted<'c>(pointer: Value<'c>, open_phis: &mut Vec<Value<'c>>) -> bool {
    if pointer.is(Opcode::LLVMGetElementPtr) {
        return is_restricted(pointer.operand(0), open_phis);
    }
    if pointer.is(Opcode::LLVMPHI) {
        if open_phis.contains(&pointer) {
            return true;
        }
        open_phis.push(pointer);
        return pointer
            .operands()
            .into_iter()
            .all(|each| is_restricted(each, open_phis));
    }
    pointer.is(Opcode::LLVMLoad) && pointer.metadata(RESTRICTED).is_some()
}
