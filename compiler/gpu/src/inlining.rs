//! Decides which calls stay calls.

use std::collections::HashSet;

use gantry_llvm::calling_convention::C;
use gantry_llvm::{AttributePlace, Function, Linkage, Module, Value};

/// Makes every function an internal one, and marks for inlining the kernels and all that lead to
/// a use of `entry_only` symbols. If `eagerly`, so is every other function that is not `noinline`.
pub fn plan<'c>(module: &Module<'c>, entry_only: impl Iterator<Item = Value<'c>>, eagerly: bool) {
    let place = AttributePlace::Function;
    let always = module.context().attribute("alwaysinline", 0);
    let forced = transitive_users(entry_only.collect());
    for function in module.functions() {
        if function.intrinsic_name().is_some() {
            continue;
        }
        let must = gantry_portable::is_kernel(function) || forced.contains(&function);
        let mut calls = function.users();
        calls.retain(|user| user.is_call());
        function.set_calling_convention(C);
        calls.iter().for_each(|call| call.set_calling_convention(C));
        if function.is_declaration() {
            continue;
        }
        function.set_linkage(Linkage::LLVMInternalLinkage);
        if must || (eagerly && function.attribute(place, "noinline").is_none()) {
            calls
                .iter()
                .for_each(|call| call.remove_attribute(place, "noinline"));
            function.remove_attribute(place, "optnone");
            function.remove_attribute(place, "noinline");
            function.add_attribute(place, always);
        }
    }
}

fn transitive_users(mut pending: Vec<Value<'_>>) -> HashSet<Function<'_>> {
    let mut found = HashSet::new();
    while let Some(used) = pending.pop() {
        for user in used.users() {
            if user.is_constant_expression() {
                pending.push(user);
            } else if user.is_instruction() && found.insert(user.block().function()) {
                pending.push(*user.block().function());
            }
        }
    }
    found
}
