//! Gives `inline` functions the linkage that kernels expect. `leniency.h` has marked them.

use gantry_llvm::calling_convention::SPIR_KERNEL;
use gantry_llvm::{Linkage, Module};

/// A unit calls its own definition, as in C99, so two units may have different ones. A unit that
/// only declares the function gets one of those, unless some unit defines it without `inline`.
pub fn share_definitions(module: &Module<'_>) {
    for function in module.functions() {
        if function.linkage() != Linkage::LLVMWeakODRLinkage {
            continue;
        }
        function.leave_comdat();
        if function.calling_convention() != SPIR_KERNEL {
            let name = function.name();
            function.set_name(&format!("{name}.inline"));
            function.set_linkage(Linkage::LLVMInternalLinkage);
            let shared = module.add_alias(&name, *function);
            shared.set_linkage(Linkage::LLVMWeakAnyLinkage);
        }
    }
}
