//! OpenCL C's built-in functions.
//!
//! A function that a program calls comes from one of three places:
//! - the embedded archive, which the build script makes from `library/` and, for the long tail,
//!   from the system's libclc;
//! - a loop over lanes around its scalar overload, made on demand;
//! - for atomics and fences, an instruction in place of the call.
//!
//! What then remains undefined is for the target: see [`is_left_to_target`].

mod archive;
mod atomics;
mod lanes;
pub mod signature;
mod text;

pub use archive::{LibraryVariant, defines};
pub use atomics::{DEVICE_SCOPE, GROUP_SCOPE};

use gantry_llvm::calling_convention::{SPIR_FUNCTION, SPIR_KERNEL};
use gantry_llvm::{Function, Linkage, Module, Result};

use signature::Signature;

pub const BARRIER: &str = "_Z7barrierj";
/// The library defines this one, for each kind of sub-group.
pub const SUB_GROUP_BARRIER: &str = "__gantry_sync_lanes";
/// The same for the size of a sub-group.
pub const LANE_COUNT: &str = "__gantry_lane_count";
/// On a CPU, gives the memory in which `library/cpu` combines a work-group's values.
pub const GROUP_SLOTS: &str = "__gantry_group_slots";
/// Begins the names of the sub-group functions that `library/cpu` leaves to the back end.
pub const CPU_PREFIX: &str = "__gantry_cpu.";
/// Begins the names of those by which the lanes of a vector exchange values.
pub const EXCHANGE_PREFIX: &str = "__gantry_cpu.exchange.";
/// The library defines this one, for each target that has textures.
pub const FILTER: &str = "__gantry_filter";
/// The library defines these: the dot products of the four bytes of two words. In the mixed one, the
/// first word's bytes have signs.
pub const SIGNED_DOT: &str = "__gantry_dot_signed";
pub const UNSIGNED_DOT: &str = "__gantry_dot_unsigned";
pub const MIXED_DOT: &str = "__gantry_dot_mixed";
pub const PRINTF_BUFFER: &str = "__gantry_printf_buffer";

/// The work-item functions whose results depend on how work-items are grouped.
pub const GROUP_QUERIES: [&str; 5] = [
    "_Z12get_local_idj",
    "_Z12get_group_idj",
    "_Z14get_local_sizej",
    "_Z23get_enqueued_local_sizej",
    "_Z14get_num_groupsj",
];

const GRID_QUERIES: [&str; 4] = [
    "_Z13get_global_idj",
    "_Z15get_global_sizej",
    "_Z17get_global_offsetj",
    "_Z12get_work_dimv",
];

/// Whether each target supplies this function itself.
pub fn is_left_to_target(function: Function<'_>) -> bool {
    let name = function.name();
    let name = name.as_str();
    function.intrinsic_name().is_some()
        || [BARRIER, PRINTF_BUFFER].contains(&name)
        || GROUP_QUERIES.contains(&name)
        || GRID_QUERIES.contains(&name)
}

/// Replaces images, samplers and events by the plain types that the library uses for them.
pub fn without_opaque_types(module: Module<'_>) -> Result<Module<'_>> {
    let is_opaque = |ty: &gantry_llvm::Type<'_>| ty.target_extension_name().is_some();
    let mentions_one = |function: &Function<'_>| {
        let signature = function.signature();
        is_opaque(&signature.return_type()) || signature.parameter_types().iter().any(is_opaque)
    };
    if module.functions().iter().any(mentions_one) {
        module.rewritten(text::plain_type)
    } else {
        Ok(module)
    }
}

/// Defines the built-in functions that `module` uses, with internal linkage. The module's own
/// functions must be internal already, so that the library never calls one of them by accident.
pub fn link(module: &Module<'_>, variant: LibraryVariant) -> Result<()> {
    // The library's functions may need more that are made on demand.
    let mut missing = undefined(module);
    while !missing.is_empty() {
        supply(module, &missing, variant)?;
        let previous = std::mem::replace(&mut missing, undefined(module));
        if missing == previous {
            break;
        }
    }
    for function in module.functions() {
        if function.linkage() == Linkage::LLVMLinkOnceODRLinkage {
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
        unify_calling_convention(function);
    }
    for global in module.globals() {
        if global.linkage() == Linkage::LLVMLinkOnceODRLinkage {
            global.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
    Ok(())
}

fn undefined(module: &Module<'_>) -> Vec<String> {
    let functions = module.functions().into_iter();
    functions
        .filter(|&function| function.is_declaration() && !is_left_to_target(function))
        .filter(|function| !function.users().is_empty())
        .map(|function| function.name())
        .collect()
}

fn supply(module: &Module<'_>, missing: &[String], variant: LibraryVariant) -> Result<()> {
    let mut from_archive = Vec::new();
    let mut from_lanes = Vec::new();
    for name in missing {
        if archive::defines(name, variant) {
            from_archive.push(name.clone());
        } else if let Some((function, signature)) =
            module.function(name).zip(Signature::demangle(name))
            && !atomics::lower(module, function, &signature)
            && let Some(scalar) = signature.scalar_form().map(|scalar| scalar.mangle())
            && archive::defines(&scalar, variant)
        {
            from_archive.push(scalar.clone());
            from_lanes.push((name, signature, scalar));
        }
    }
    if from_archive.is_empty() {
        return Ok(());
    }

    let library = Module::assemble(module.context(), &archive::extract(&from_archive, variant))?;
    library.set_triple(&module.triple());
    library.copy_data_layout_of(module);
    // The wrappers are made in the library, since linking drops a definition that nothing uses.
    for (name, signature, scalar) in from_lanes {
        if let Some((wanted, scalar)) = module.function(name).zip(library.function(&scalar)) {
            let wrapper = library.declare(name, wanted.signature());
            lanes::define(&library, wrapper, &signature, scalar);
        }
    }
    module.link(library)
}

/// A call whose convention is not its callee's would be optimised to nothing.
fn unify_calling_convention(function: Function<'_>) {
    if function.intrinsic_name().is_some() || function.calling_convention() == SPIR_KERNEL {
        return;
    }
    function.set_calling_convention(SPIR_FUNCTION);
    for user in function.users() {
        if user.callee() == Some(function) {
            user.set_calling_convention(SPIR_FUNCTION);
        }
    }
}
