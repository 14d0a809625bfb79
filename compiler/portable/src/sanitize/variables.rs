//! Keeps private variables in memory until their accesses have been checked.

use std::collections::HashSet;

use gantry_llvm::{Builder, Module, Opcode::*, Type, Value};
use gantry_vectoriser::ir::intrinsic_name;

use crate::{call_named, constructors, reach};

/// An undefined function. A variable that it is given escapes, so no pass touches it.
const PIN: &str = "__gantry_pin";
/// Metadata that holds a pinned variable's name, which inlining would change.
const NAME: &str = "gantry.variable";

/// With `is_watched`, that includes the scalars that may be read before they are written.
pub fn pin(module: &Module<'_>, is_watched: bool) {
    let (context, builder) = (module.context(), Builder::new(module.context()));
    // The compiler has to evaluate these.
    let constructors = constructors::listed(module).into_iter();
    let evaluated: HashSet<Value<'_>> = constructors.flat_map(reach::symbols).collect();
    let functions = module.functions().into_iter();
    for function in functions.filter(|function| !evaluated.contains(function)) {
        let mut variables = function.instructions();
        variables.retain(|&each| each.is(LLVMAlloca) && needs_checks(each, is_watched));
        for variable in variables {
            let name = context.metadata_string(&variable.name());
            variable.set_metadata(NAME, context.metadata_node(&[name]));
            builder.position_before(variable.next_instruction().expect("a terminator follows"));
            call_named(module, &builder, PIN, context.void_type(), &[variable]);
        }
    }
}

pub fn unpin(module: &Module<'_>) {
    let calls = module.function(PIN).map(|pin| pin.users());
    calls.into_iter().flatten().for_each(Value::erase);
}

/// `None` unless the variable was pinned.
pub fn name_of(variable: Value<'_>) -> Option<String> {
    variable.metadata(NAME)?.operands().first()?.as_string()
}

pub fn is_lifetime_mark(instruction: Value<'_>) -> bool {
    intrinsic_name(instruction).is_some_and(|name| name.starts_with("llvm.lifetime."))
}

pub fn starts_lifetime(instruction: Value<'_>) -> bool {
    intrinsic_name(instruction).is_some_and(|name| name == "llvm.lifetime.start")
}

/// Pointers have to leave memory, or they could not be traced to their objects.
fn needs_checks(variable: Value<'_>, is_watched: bool) -> bool {
    let is_direct = |user: &Value<'_>| {
        user.is(LLVMLoad)
            || user.is(LLVMStore) && user.operand(0) != variable
            || is_lifetime_mark(*user)
    };
    holds_only_numbers(variable.allocated_type())
        && (!variable.users().iter().all(is_direct) || is_watched && !is_initialised(variable))
}

fn holds_only_numbers(ty: Type<'_>) -> bool {
    if ty.is_struct() {
        ty.fields().into_iter().all(holds_only_numbers)
    } else if ty.is_array() || ty.is_vector() {
        holds_only_numbers(ty.element())
    } else {
        ty.is_int() || ty.is_float()
    }
}

/// Whether the block in which it starts to live first writes to it.
fn is_initialised(variable: Value<'_>) -> bool {
    let users = variable.users();
    let start = users.iter().copied().find(|&user| starts_lifetime(user));
    let first = start.unwrap_or(variable).next_instruction();
    let mut later = std::iter::successors(first, |each| each.next_instruction());
    later
        .find(|each| users.contains(each))
        .is_some_and(|user| user.is(LLVMStore))
}
