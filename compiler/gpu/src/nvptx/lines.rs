//! The `.file` and `.loc` directives of a program that was compiled with `-g`.

use gantry_llvm::{Module, Result};
use gantry_portable::debug::embedded_source;

/// Any more debug information would mark the PTX as `debug`, which `ptxas` refuses to optimise.
const REPLACEMENTS: [(&str, &str); 2] = [
    (
        "emissionKind: LineTablesOnly",
        "emissionKind: DebugDirectivesOnly",
    ),
    ("filename: \"<source>\"", "filename: \"source.cl\""),
];

pub fn keep_only_directives(module: Module<'_>) -> Result<Module<'_>> {
    if !module.has_debug_info() {
        return Ok(module);
    }
    module.rewritten(|text| {
        let found = REPLACEMENTS.iter().find(|(old, _)| text.starts_with(old));
        let replaced = found.map(|&(old, new)| (old.len(), new));
        replaced.or_else(|| Some((embedded_source(text)?, "")))
    })
}

/// Makes the lines count that have been inlined into entries. It runs after the last pass.
pub fn describe_entries(module: &Module<'_>) {
    if !module.has_debug_info() {
        return;
    }
    for function in module.functions() {
        let mut code = function.instructions().into_iter();
        if !function.has_subprogram()
            && let Some(example) = code.find(|each| each.location().is_some())
        {
            module.add_subprogram(function, example, &[]);
        }
    }
    module.adopt_locations();
}
