//! Refuses, with a reason, what the target cannot run.

use std::collections::HashMap;

use gantry_builtins::signature::Signature;
use gantry_builtins::{LibraryVariant, is_left_to_target};
use gantry_llvm::{Error, Function, Module, Result, Value};

use crate::{Backend, UNSUPPORTED_PREFIX, inlining};

/// Clang moves a kernel's body into a function named like this, which other kernels may call.
const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";
/// Follows the name of a unit's own copy of an `inline` function.
const INLINE_SUFFIX: &str = ".inline";

/// How the names of each vendor's intrinsics begin.
const VENDOR_PREFIXES: [&str; 4] = ["llvm.nvvm.", "llvm.amdgcn.", "llvm.x86.", "llvm.aarch64."];

/// Finds constants in variables, tables, arguments, results and short loops, and drops the code
/// that they turn off. Tail recursion becomes a loop. `instcombine` is left out, because it makes
/// types that SPIR-V lacks.
const FOLDING: &str = "always-inline,globaldce,\
    cgscc(inline,function(sroa,early-cse<memssa>,sccp,instsimplify,simplifycfg,tailcallelim)),\
    ipsccp<no-func-spec>,\
    function(loop(loop-rotate,loop-unroll-full),sroa,early-cse<memssa>,sccp,simplifycfg),globaldce";

struct Fault<'c> {
    /// What is wrong, in words that inlining does not change.
    subject: String,
    message: String,
    /// The functions that have it.
    places: Vec<Function<'c>>,
}

/// A symbol's name as the source has it.
pub fn source_name(symbol: Value<'_>) -> String {
    let name = symbol.name();
    let name = name.split(INLINE_SUFFIX).next().unwrap_or_default();
    match Signature::demangle(name) {
        Some(signature) => signature.name,
        None => name.trim_start_matches(KERNEL_BODY_PREFIX).to_owned(),
    }
}

/// Portable kernels keep another vendor's code behind a constant switch. So a program with faults
/// has its constants folded, and only the faults that are left count.
pub fn runs_on(module: &Module<'_>, backend: &Backend) -> Result<()> {
    if backend.library != LibraryVariant::Nvptx && !module.inline_assembly().is_empty() {
        let message = "this device does not support assembly at file scope";
        return Err(Error(message.into()));
    }
    let first = faults(module, backend);
    if first.is_empty() {
        return Ok(());
    }
    for function in module.functions() {
        crate::debug::forget_variables(module, function);
    }
    let places = first.iter().flat_map(|fault| fault.places.clone());
    inlining::force_into_kernels(module, places.collect());
    module.run_passes(FOLDING, None)?;
    // The first messages still name the functions of the source.
    let message = |left: Fault<'_>| {
        let original = first.iter().find(|fault| fault.subject == left.subject);
        original.map_or(left.message, |fault| fault.message.clone())
    };
    let mut messages: Vec<String> = faults(module, backend).into_iter().map(message).collect();
    messages.dedup();
    if messages.is_empty() {
        return Ok(());
    }
    Err(Error(messages.join("\nerror: ")))
}

fn faults<'c>(module: &Module<'c>, backend: &Backend) -> Vec<Fault<'c>> {
    let mut faults = Vec::new();
    let mut finished = HashMap::new();
    for function in module.functions() {
        find_recursion(function, &mut finished, &mut faults);
        faults.extend(bad_function(function, backend));
        if backend.library != LibraryVariant::Nvptx {
            let calls = function.instructions().into_iter();
            faults.extend(calls.filter(|it| it.is_assembly_call()).map(assembly));
        }
    }
    for global in module.globals() {
        if global.is_declaration() && !global.users().is_empty() {
            let message = format!("undefined variable '{}'", global.name());
            faults.push(Fault::of_symbol(global, message));
        }
    }
    faults
}

impl<'c> Fault<'c> {
    fn of_symbol(symbol: Value<'c>, message: String) -> Self {
        Self {
            subject: symbol.name(),
            message,
            places: Vec::from_iter(inlining::transitive_users(vec![symbol])),
        }
    }
}

fn assembly(call: Value<'_>) -> Fault<'_> {
    let (function, text) = (call.block().function(), call.operands().pop());
    let name = source_name(*function);
    Fault {
        subject: format!("{text:?}"),
        message: format!(
            "function '{name}' has inline assembly, which this device does not support"
        ),
        places: vec![function],
    }
}

fn find_recursion<'c>(
    function: Function<'c>,
    finished: &mut HashMap<Function<'c>, bool>,
    faults: &mut Vec<Fault<'c>>,
) {
    match finished.get(&function) {
        Some(true) => {}
        Some(false) => {
            let name = source_name(*function);
            faults.push(Fault {
                subject: function.name(),
                message: format!("function '{name}' is recursive, which OpenCL C forbids"),
                // The inliner must not be forced into the cycle.
                places: Vec::new(),
            });
        }
        None => {
            finished.insert(function, false);
            let instructions = function.instructions().into_iter();
            for callee in instructions.filter_map(Value::callee) {
                find_recursion(callee, finished, faults);
            }
            finished.insert(function, true);
        }
    }
}

fn bad_function<'c>(function: Function<'c>, backend: &Backend) -> Option<Fault<'c>> {
    let users = function.users();
    if users.is_empty() {
        return None;
    }
    let name = source_name(*function);
    let disagrees =
        |call: &Value<'_>| call.is_call() && call.called_signature() != function.signature();
    let is_another_vendors = VENDOR_PREFIXES
        .iter()
        .any(|&prefix| name.starts_with(prefix) && Some(prefix) != backend.intrinsic_prefix);
    let is_supplied = is_left_to_target(function) || backend.library.leaves_undefined(&name);
    let message = if let Some(what) = name.strip_prefix(UNSUPPORTED_PREFIX) {
        format!("this device does not support {what}")
    } else if name.starts_with("__cxa_guard_") {
        "a static object in a function has a constructor; define it at program scope".to_owned()
    } else if is_another_vendors || (function.is_declaration() && !is_supplied) {
        let caller = users.iter().find(|user| user.is_instruction());
        let caller = caller.map(|call| source_name(*call.block().function()));
        let place = caller.map(|caller| format!(", called from '{caller}'"));
        format!("undefined function '{name}'{}", place.unwrap_or_default())
    } else if users.iter().any(disagrees) {
        format!("function '{name}' is declared with another type than it has")
    } else {
        return None;
    };
    Some(Fault::of_symbol(*function, message))
}
