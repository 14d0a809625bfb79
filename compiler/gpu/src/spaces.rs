//! Renumbers the address spaces from `spir64`'s to those that NVPTX and AMDGPU share.
//!
//! Global and local keep their numbers. Generic becomes 0, where private pointers also are.
//! Constant becomes global, since a constant argument is an ordinary buffer.

use gantry_llvm::{Builder, Module, Opcode, Result, Value};
use gantry_portable::space::{CONSTANT, GENERIC, PRIVATE};

/// Stands for a cast between private and generic, which would be invalid once they are one space.
const PLACEHOLDER: &str = "gantry.same_space.";

const REPLACEMENTS: [(&str, &str); 3] = [
    ("addrspacecast (ptr null to ptr addrspace(4))", "null"),
    ("addrspace(2)", "addrspace(1)"),
    ("addrspace(4)", ""),
];

pub fn renumber(module: Module<'_>) -> Result<Module<'_>> {
    if !is_needed(&module) {
        return Ok(module);
    }
    hide_private_casts(&module);
    let module = module.rewritten(|text| {
        let found = REPLACEMENTS.iter().find(|(old, _)| text.starts_with(old));
        found.map(|&(old, new)| (old.len(), new))
    })?;
    for function in module.functions() {
        if function.name().starts_with(PLACEHOLDER) {
            for call in function.users() {
                call.replace_all_uses_with(call.operand(0));
                call.erase();
            }
            function.erase();
        }
    }
    Ok(module)
}

fn is_needed(module: &Module<'_>) -> bool {
    let is_affected =
        |value: &Value<'_>| matches!(value.ty().address_space(), Some(CONSTANT | GENERIC));
    module.globals().iter().any(is_affected)
        || module.functions().into_iter().any(|function| {
            let operands = function
                .instructions()
                .into_iter()
                .flat_map(Value::operands);
            operands
                .chain(function.parameters())
                .any(|value| is_affected(&value))
        })
}

fn hide_private_casts(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for cast in module.instructions() {
        if !cast.is(Opcode::LLVMAddrSpaceCast) {
            continue;
        }
        let source = cast.operand(0);
        let name = match (source.ty().address_space(), cast.ty().address_space()) {
            (Some(PRIVATE), Some(GENERIC)) => format!("{PLACEHOLDER}widen"),
            (Some(GENERIC), Some(PRIVATE)) => format!("{PLACEHOLDER}narrow"),
            _ => continue,
        };
        builder.position_before(cast);
        let placeholder = module.declare(&name, cast.ty().function(&[source.ty()]));
        cast.replace_all_uses_with(builder.call(placeholder, &[source]));
        cast.erase();
    }
}
