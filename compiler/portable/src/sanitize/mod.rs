//! Adds the checks of `gantry sanitize` to a program's kernels.
//!
//! All that takes a pointer is inlined, so that most accesses can be traced to one argument or
//! variable. Each access then tests its offset against that object's size, and is skipped if it fails.
//! [`gantry_compiler::checks`] describes what the host supplies, and what it gets back.

mod accesses;
mod barriers;
mod bounds;
mod host;
mod images;
mod kernel;
mod sites;
mod uniform;
mod unwritten;
mod variables;

use std::collections::HashSet;

use gantry_builtins::LibraryVariant;
use gantry_compiler::checks::{Checking, Checks};
use gantry_llvm::{AttributePlace, Function, Module, Result, Value};

pub use host::is_host_call;

use crate::{inlining, is_kernel, kernels};

pub(crate) struct Sanitizer {
    is_watched: bool,
    /// The names of the program's own variables, as opposed to the library's.
    variables: HashSet<String>,
}

impl Sanitizer {
    /// Runs before any pass, since one would delete the accesses that it can see to be wrong.
    pub fn begin(module: &Module<'_>, checking: Checking) -> Option<Self> {
        if checking == Checking::Off {
            return None;
        }
        let is_watched = checking == Checking::Watched;
        variables::pin(module, is_watched);
        inline_where(module, |_| true);
        Some(Self {
            is_watched,
            variables: module.globals().into_iter().map(Value::name).collect(),
        })
    }

    /// Runs once the built-in functions are linked. Returns the checks of each kernel, in order.
    pub fn instrument(&self, module: &Module<'_>, library: LibraryVariant) -> Result<Vec<Checks>> {
        inline_where(module, accesses_for_its_caller);
        module.run_passes(
            "always-inline,globaldce,function(sroa,unreachableblockelim)",
            None,
        )?;
        // What is left is recursive.
        for function in module.functions() {
            function.remove_attribute(AttributePlace::Function, "alwaysinline");
        }
        variables::unpin(module);
        let places = sites::places_in(module);
        crate::debug::settle(module);

        let instrument = |function| kernel::instrument(module, function, self, &places);
        let checks = kernels(module).into_iter().map(instrument).collect();
        gantry_builtins::link(module, library)?;
        host::define_call(module);
        module.run_passes("function(sroa)", None)?;
        module.verify()?;
        Ok(checks)
    }
}

fn inline_where(module: &Module<'_>, is_wanted: fn(Function<'_>) -> bool) {
    for function in module.functions() {
        if !function.is_declaration() && !is_kernel(function) && is_wanted(function) {
            inlining::force(module, function);
        }
    }
}

/// Whether a built-in function follows pointers of the program's, as `vload4` does.
fn accesses_for_its_caller(function: Function<'_>) -> bool {
    let has_pointer = function.parameters().iter().any(|it| it.ty().is_pointer());
    has_pointer && !is_trusted(function)
}

/// Those of images and `printf` write only to memory that they have checked themselves.
fn is_trusted(function: Function<'_>) -> bool {
    let name = function.name();
    name.contains("ocl_image") || name.starts_with("__gantry_printf")
}
