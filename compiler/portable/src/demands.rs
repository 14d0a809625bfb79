//! Refuses a program that asks for something which the device would not give it.

use gantry_llvm::{Error, Function, Module, Result, Value};

use crate::check::source_name;
use crate::{Backend, describe, kernels, reach};

/// Runs before the library is linked, whose own use of sub-groups a kernel cannot see.
pub fn can_be_met(module: &Module<'_>, backend: &Backend) -> Result<()> {
    // C++ registers the destructor of a program-scope object by a call.
    if module.global("llvm.global_dtors").is_some() || module.function("__cxa_atexit").is_some() {
        return Err(Error(
            "the program has a destructor function, which this device would not run".into(),
        ));
    }
    for kernel in kernels(module) {
        if let Some(required) = describe::required_sub_group_size(kernel)
            && !backend.properties.has_sub_group_size(required)
            && sees_sub_groups(kernel)
        {
            let sizes = backend.properties.sub_group_sizes();
            let sizes: Vec<String> = sizes.map(|size| size.to_string()).collect();
            let (name, actual) = (kernel.name(), sizes.join(" or "));
            return Err(Error(format!(
                "kernel '{name}' requires sub-groups of {required} work-items, \
                 and this device's have {actual}"
            )));
        }
    }
    Ok(())
}

/// A kernel that does not runs the same with any size, so it has the size that it requires.
fn sees_sub_groups(kernel: Function<'_>) -> bool {
    let symbols = reach::symbols(kernel).into_iter();
    symbols.filter_map(Value::as_function).any(|function| {
        let name = source_name(*function);
        let is_vendors = name.starts_with("llvm.nvvm.") || name.starts_with("llvm.amdgcn.");
        let mut instructions = function.instructions().into_iter();
        (function.is_declaration() && (name.contains("sub_group") || is_vendors))
            || instructions.any(Value::is_assembly_call)
    })
}
