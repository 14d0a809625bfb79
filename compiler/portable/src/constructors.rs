//! Runs the constructors of program-scope objects in the compiler, so that each object starts with
//! its value on every device. A constructor that LLVM cannot evaluate fails the build.

use gantry_llvm::calling_convention::SPIR_FUNCTION;
use gantry_llvm::{AttributePlace, Error, Function, Linkage, Module, Result, Value};

use crate::{inlining, is_kernel, reach};

pub const LIST: &str = "llvm.global_ctors";

/// The time for an array of objects grows with the square of its length.
const MAX_OBJECTS: u64 = 16384;
const TIDYING: &str =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate)";

pub fn listed<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let Some(list) = module.global(LIST).and_then(Value::initialiser) else {
        return Vec::new();
    };
    let count = list.ty().element_count() as usize;
    // An entry has a priority, the function, and the object that it is for.
    let function = |index| list.const_element(index)?.const_element(1)?.as_function();
    (0..count).filter_map(function).collect()
}

/// Clang makes each constructor a kernel, for the runtime to launch. The program must not see it.
pub fn hide(module: &Module<'_>) {
    for constructor in listed(module) {
        constructor.set_calling_convention(SPIR_FUNCTION);
    }
}

/// Runs once the built-in functions are linked, which a constructor may call.
pub fn evaluate(module: &Module<'_>) -> Result<()> {
    let constructors = listed(module);
    for &constructor in &constructors {
        flatten(module, constructor)?;
    }
    if !constructors.is_empty() {
        // `globalopt` would also rewrite every symbol whose uses it takes to be all in sight.
        let functions = module.functions().into_iter().map(|function| *function);
        let mut internal: Vec<Value<'_>> = functions.chain(module.globals()).collect();
        internal.retain(|symbol| symbol.linkage() == Linkage::LLVMInternalLinkage);
        let set_linkage = |linkage| internal.iter().for_each(|it| it.set_linkage(linkage));
        set_linkage(Linkage::LLVMExternalLinkage);
        module.run_passes("globalopt", None)?;
        set_linkage(Linkage::LLVMInternalLinkage);
    }
    if !listed(module).is_empty() {
        return Err(Error(
            "the program has a constructor function that cannot be evaluated while it is built, \
             and this device would not run it; make it constexpr, or set the object in a kernel"
                .into(),
        ));
    }
    if let Some(list) = module.global(LIST) {
        list.erase();
        module.run_passes("globaldce", None)?;
    }
    Ok(())
}

/// LLVM's evaluator follows no loop, such as that over an array of objects. So they are unrolled.
fn flatten<'c>(module: &Module<'c>, constructor: Function<'c>) -> Result<()> {
    let reached = reach::symbols(constructor).into_iter();
    for callee in reached.filter_map(Value::as_function) {
        // Kernels share the library's paths for rare inputs, which must stay calls.
        let stays_a_call = callee.attribute(AttributePlace::Function, "cold").is_some();
        if callee != constructor && !callee.is_declaration() && !is_kernel(callee) && !stays_a_call
        {
            inlining::force(module, callee);
        }
    }
    module.run_passes("always-inline", None)?;
    constructor.run_passes(TIDYING, None)?;
    let is_too_long = |symbol: &Value<'c>| {
        let ty = symbol.is_global_variable().then(|| symbol.value_type());
        ty.is_some_and(|it| {
            it.is_array() && it.element().is_struct() && it.element_count() > MAX_OBJECTS
        })
    };
    let loops = constructor.back_edges();
    if !loops.is_empty() && reach::symbols(constructor).iter().any(is_too_long) {
        return Err(Error(format!(
            "an array of over {MAX_OBJECTS} objects has a constructor"
        )));
    }
    for (latch, _) in loops {
        if let Some(branch) = latch.terminator() {
            let hint = module.context().loop_hint("llvm.loop.unroll.full");
            branch.set_metadata("llvm.loop", hint);
        }
    }
    constructor.run_passes(&format!("loop-unroll<O3>,{TIDYING}"), None)
}
