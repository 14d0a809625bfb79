//! Forces calls to be inlined.

use std::collections::HashSet;

use gantry_llvm::{AttributePlace, Function, Linkage, Module, Value};

use crate::is_kernel;

/// Marks a function for the `always-inline` pass, after which it is dropped.
pub fn force<'c>(module: &Module<'c>, function: Function<'c>) {
    let place = AttributePlace::Function;
    for call in function.users().into_iter().filter(|user| user.is_call()) {
        call.remove_attribute(place, "noinline");
    }
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.remove_attribute(place, "optnone");
    function.remove_attribute(place, "noinline");
    function.add_attribute(place, module.context().attribute("alwaysinline", 0));
}

/// The functions that use one of the symbols, directly or through calls.
pub fn transitive_users(mut symbols: Vec<Value<'_>>) -> HashSet<Function<'_>> {
    let mut found = HashSet::new();
    while let Some(used) = symbols.pop() {
        for user in used.users() {
            if user.is_constant_expression() {
                symbols.push(user);
            } else if user.is_instruction() && found.insert(user.block().function()) {
                symbols.push(*user.block().function());
            }
        }
    }
    found
}

/// Marks `functions`, and all that call them, to be inlined into the kernels.
pub(crate) fn force_into_kernels<'c>(module: &Module<'c>, functions: Vec<Function<'c>>) {
    let callers = transitive_users(functions.iter().map(|function| **function).collect());
    for function in functions.into_iter().chain(callers) {
        if !function.is_declaration() && !is_kernel(function) {
            force(module, function);
        }
    }
}
