//! Makes the size of a sub-group a constant, where the library has left it open.

use gantry_builtins::LANE_COUNT;
use gantry_compiler::Properties;
use gantry_llvm::{Function, Module};

use crate::{describe, kernels};

/// The size of a kernel's sub-groups.
pub fn size_in(kernel: Function<'_>, properties: &Properties) -> u32 {
    let required = describe::required_sub_group_size(kernel);
    let required = required.filter(|&size| properties.has_sub_group_size(size));
    required.unwrap_or(properties.sub_group_size)
}

/// Programs choose by the size among code that only some devices can build. If the kernels differ in
/// their sizes, the back end settles each after inlining.
pub fn settle_common_size(module: &Module<'_>, properties: &Properties) {
    let mut sizes = (kernels(module).into_iter()).map(|kernel| size_in(kernel, properties));
    if let Some(function) = module.function(LANE_COUNT)
        && function.is_declaration()
        && let Some(size) = sizes.next()
        && sizes.all(|other| other == size)
    {
        for call in function.users() {
            call.replace_all_uses_with(call.ty().const_int(size.into()));
            call.erase();
        }
    }
}
