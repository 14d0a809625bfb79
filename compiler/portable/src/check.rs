//! Refuses, with a reason, what no target can run.

use std::collections::HashMap;

use gantry_builtins::is_left_to_target;
use gantry_builtins::signature::Signature;
use gantry_llvm::{Error, Function, Module, Result, Value};

/// Clang moves a kernel's body into a function named like this, which other kernels may call.
const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// A symbol's name as the source has it.
pub fn source_name(symbol: Value<'_>) -> String {
    let name = symbol.name();
    match Signature::demangle(&name) {
        Some(signature) => signature.name,
        None => name.trim_start_matches(KERNEL_BODY_PREFIX).to_owned(),
    }
}

pub fn no_assembly(module: &Module<'_>) -> Result<()> {
    for function in module.functions() {
        let mut instructions = function.instructions().into_iter();
        if instructions.any(Value::is_assembly_call) {
            let name = source_name(*function);
            return Err(Error(format!(
                "function '{name}' has inline assembly, which this device does not support"
            )));
        }
    }
    match module.inline_assembly().is_empty() {
        true => Ok(()),
        false => Err(Error(
            "this device does not support assembly at file scope".into(),
        )),
    }
}

pub fn no_recursion(module: &Module<'_>) -> Result<()> {
    let mut finished = HashMap::new();
    let mut functions = module.functions().into_iter();
    functions.try_for_each(|function| visit(function, &mut finished))
}

fn visit<'c>(function: Function<'c>, finished: &mut HashMap<Function<'c>, bool>) -> Result<()> {
    match finished.get(&function) {
        Some(true) => return Ok(()),
        Some(false) => {
            let name = source_name(*function);
            return Err(Error(format!(
                "function '{name}' is recursive, which OpenCL C forbids"
            )));
        }
        None => finished.insert(function, false),
    };
    for callee in function
        .instructions()
        .into_iter()
        .filter_map(Value::callee)
    {
        visit(callee, finished)?;
    }
    finished.insert(function, true);
    Ok(())
}

/// Also erases the declarations that nothing uses.
pub fn all_defined(module: &Module<'_>) -> Result<()> {
    let mut faults = Vec::new();
    for function in module.functions() {
        let (name, users) = (source_name(*function), function.users());
        let disagrees =
            |call: &Value<'_>| call.is_call() && call.called_signature() != function.signature();
        if function.is_declaration() && users.is_empty() {
            function.erase();
        } else if function.is_declaration() && !is_left_to_target(function) {
            let caller = users.iter().find(|user| user.is_instruction());
            let caller = caller.map(|call| source_name(*call.block().function()));
            let place = caller.map(|caller| format!(", called from '{caller}'"));
            faults.push(format!(
                "undefined function '{name}'{}",
                place.unwrap_or_default()
            ));
        } else if users.iter().any(disagrees) {
            faults.push(format!(
                "function '{name}' is declared with another type than it has"
            ));
        }
    }
    for global in module.globals() {
        if global.is_declaration() && !global.users().is_empty() {
            faults.push(format!("undefined variable '{}'", global.name()));
        }
    }
    match faults.is_empty() {
        true => Ok(()),
        false => Err(Error(faults.join("\nerror: "))),
    }
}
