//! Renumbers the address spaces from `spir64`'s to those that NVPTX and AMDGPU share.
//!
//! Global and local keep their numbers. Generic becomes 0, where private pointers also are.
//! Constant becomes global, since a constant argument is an ordinary buffer.

use gantry_llvm::{Builder, IntPredicate, Module, Opcode, Result, Value};
use gantry_portable::space::{CONSTANT, GENERIC, LOCAL, PRIVATE};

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

/// The program's local `NULL` is 0, as `memset` and the host make it, but no back end's is. So
/// a cast to or from local memory must test for it, unless the address is plainly a variable's. This
/// must come before inlining, which turns casts of constants into constants.
pub fn keep_null_across_casts(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    let is_local = |value: Value<'_>| value.ty().address_space() == Some(LOCAL);
    for cast in module.instructions() {
        if !cast.is(Opcode::LLVMAddrSpaceCast) {
            continue;
        }
        let (source, ty) = (cast.operand(0), cast.ty());
        if (is_local(cast) || is_local(source)) && !points_into_variable(source) {
            builder.position_before(cast);
            let is_null = builder.icmp(IntPredicate::LLVMIntEQ, source, source.ty().zero());
            let converted = builder.cast(Opcode::LLVMAddrSpaceCast, source, ty);
            cast.replace_all_uses_with(builder.select(is_null, ty.zero(), converted));
            cast.erase();
        }
    }
}

fn points_into_variable(mut pointer: Value<'_>) -> bool {
    while pointer.is(Opcode::LLVMGetElementPtr) {
        pointer = pointer.operand(0);
    }
    pointer.is_constant() && pointer != pointer.ty().zero()
}
