//! Decides which calls stay calls.

use gantry_llvm::calling_convention::C;
use gantry_llvm::{AttributePlace, Linkage, Module, Value};
use gantry_portable::inlining::{force, transitive_users};

/// Makes every function an internal one, and marks for inlining the kernels and all that lead to
/// a use of `entry_only` symbols. If `eagerly`, so is every other function that is not `noinline`.
pub fn plan<'c>(module: &Module<'c>, entry_only: impl Iterator<Item = Value<'c>>, eagerly: bool) {
    let place = AttributePlace::Function;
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
            force(module, function);
        }
    }
}

/// Marks every function for inlining, for a target that has no calls.
pub fn everything(module: &Module<'_>) {
    plan(module, std::iter::empty(), false);
    let functions = module.functions().into_iter();
    for function in functions.filter(|function| !function.is_declaration()) {
        force(module, function);
    }
}
