//! Gives calls with constant arguments a copy of their callee, where that is much shorter.
//!
//! `pow(x, 2)` is one multiplication, which a call of the shared `pow` would hide.

use gantry_llvm::{Function, Linkage, Module, Result, TargetMachine, Value};
use gantry_vectoriser::has_vector_form;
use gantry_vectoriser::ir::copy_function;
use std::collections::HashMap;

/// The trials end when they have copied this many instructions, in about a tenth of a second.
const BUDGET: usize = 30_000;
const PASSES: &str = "sccp,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,adce";

/// For each parameter, its value if that is known.
type Constants<'c> = Vec<Option<Value<'c>>>;

/// Treats the calls of functions with vector forms. Says whether any has changed.
pub fn shorten_callees(module: &Module<'_>, machine: &TargetMachine) -> Result<bool> {
    let (mut copies, mut spent) = (HashMap::new(), 0);
    for call in module.instructions() {
        let Some(callee) = call.callee().filter(|&callee| has_vector_form(callee)) else {
            continue;
        };
        let arguments = call.arguments().into_iter();
        let constants = Vec::from_iter(arguments.map(|each| each.is_constant().then_some(each)));
        if constants.iter().all(Option::is_none) {
            continue;
        }
        let key = (callee, constants);
        if !copies.contains_key(&key) && spent < BUDGET {
            spent += callee.instructions().len();
            copies.insert(key.clone(), short_copy(module, machine, callee, &key.1)?);
        }
        if let Some(&Some(copy)) = copies.get(&key) {
            // The callee is a call's last operand.
            call.set_operand(call.operand_count() - 1, *copy);
        }
    }
    Ok(copies.values().any(Option::is_some))
}

/// `None` unless the constants leave at most half of the code.
fn short_copy<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    callee: Function<'c>,
    constants: &Constants<'c>,
) -> Result<Option<Function<'c>>> {
    let copy = copy_function(module, callee);
    copy.set_linkage(Linkage::LLVMInternalLinkage);
    for (parameter, constant) in copy.parameters().into_iter().zip(constants) {
        if let Some(constant) = *constant {
            parameter.replace_all_uses_with(constant);
        }
    }
    copy.run_passes(PASSES, Some(machine))?;
    if 2 * copy.instructions().len() > callee.instructions().len() {
        copy.erase();
        return Ok(None);
    }
    Ok(Some(copy))
}
