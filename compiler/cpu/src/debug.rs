//! Takes a program's lines, variables and source text into its object, for `-g`.
//!
//! For a debugger, a kernel is a function that is inlined into its entry.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use gantry_builtins::BARRIER;
use gantry_llvm::{AttributePlace, Builder, Function, Module, Opcode, Result, Value};
use gantry_portable::debug::{embedded_source, first_statement, markers};

use crate::descriptor::Descriptor;

/// The loader writes the real folder of a source file over its stand-in, which has this length.
const FOLDER_BYTES: usize = 256;
/// The value of `uwtable` for tables that are right at every instruction.
const ASYNCHRONOUS_UNWINDING: u64 = 2;

/// For each source file: its folder's stand-in, a NUL, its name, a NUL, and its text.
#[derive(Default)]
pub struct Sources(Vec<Vec<u8>>);

impl Sources {
    /// Takes the text out of the debug information, since tools read source only from files.
    pub fn take(module: Module<'_>) -> Result<(Module<'_>, Self)> {
        if !module.has_debug_info() {
            return Ok((module, Self::default()));
        }
        let mut sources = Vec::new();
        for file in module.source_files() {
            let (path, text) = (file.name(), file.contents());
            // These are on the disk already, where an editor knows them.
            if text.is_empty() || path.starts_with('/') {
                continue;
            }
            let name = match Path::new(&path).file_name().and_then(|name| name.to_str()) {
                None | Some("<source>") => "source.cl",
                Some(name) => name,
            };
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            let folder = format!("{:/<FOLDER_BYTES$}", format!("{:016x}", hasher.finish()));
            module.rename_source_file(file, &folder, name);
            sources.push([folder.as_bytes(), name.as_bytes(), &text].join(&0));
        }
        let module = module.rewritten(|text| Some((embedded_source(text)?, "")))?;
        Ok((module, Self(sources)))
    }

    /// Defines the symbols that the loader looks for.
    pub fn write(&self, module: &Module<'_>) {
        for (index, source) in self.0.iter().enumerate() {
            let bytes = module.context().const_bytes(source);
            let symbol = module.add_global(&format!("__gantry_source_{index}"), bytes.ty(), 0);
            symbol.set_initialiser(bytes);
            symbol.set_read_only(true);
        }
    }
}

/// Gives the addresses of all variables at the start of each region, where the work-item changes.
pub fn mark_in_every_region<'c>(module: &Module<'c>, item: Function<'c>) {
    let mut markers = markers(module, item);
    markers.retain(|marker| {
        let address = marker.operand(0);
        !address.is_instruction()
            || (address.is(Opcode::LLVMAlloca) && Some(address.block()) == item.entry())
    });
    if markers.is_empty() {
        return;
    }
    let builder = Builder::new(module.context());
    let first = first_statement(item);
    for address in markers.iter().map(|marker| marker.operand(0)) {
        if address.is_instruction() {
            builder.position_before(first);
            builder.move_here(address);
        }
    }
    let barrier = module.function(BARRIER);
    let mut barriers = item.instructions();
    barriers.retain(|each| barrier.is_some() && each.callee() == barrier);
    let after_barriers = barriers.into_iter().filter_map(Value::next_instruction);
    for start in after_barriers.chain([first]).collect::<Vec<_>>() {
        builder.position_before(start);
        for &marker in &markers {
            builder.copy(marker);
        }
    }
}

/// Runs before the regions are inlined into their entries.
pub fn describe_entries<'c>(module: &Module<'c>, kernels: &[Descriptor<'c>]) {
    if module.has_debug_info() {
        for kernel in kernels {
            let entries = std::iter::once(kernel.entry).chain(kernel.scalar_entry);
            entries.for_each(|entry| describe_entry(module, entry));
        }
        module.adopt_locations();
    }
}

fn describe_entry<'c>(module: &Module<'c>, entry: Function<'c>) {
    let is_defined = |callee: Function<'c>| !callee.is_declaration();
    let (calls, own): (Vec<_>, Vec<_>) =
        (entry.instructions().into_iter()).partition(|each| each.callee().is_some_and(is_defined));
    let callees: Vec<_> = calls.iter().filter_map(|call| call.callee()).collect();
    let mut code = callees.iter().flat_map(|callee| callee.instructions());
    if let Some(example) = code.find(|each| each.location().is_some()) {
        module.add_subprogram(entry, example, &own);
    }
    // An entry may only choose between two others.
    for callee in callees {
        if callee.name().starts_with("__gantry_entry_") {
            describe_entry(module, callee);
        }
    }
}

/// Runs after the last pass.
pub fn finish(module: &Module<'_>) {
    let has_debug_info = module.has_debug_info();
    if has_debug_info {
        module.adopt_locations();
    }
    // With or without `-g`, these let a backtrace go on past the kernel.
    let tables = (module.context()).attribute("uwtable", ASYNCHRONOUS_UNWINDING);
    for function in module.functions() {
        if !function.is_declaration() {
            function.add_attribute(AttributePlace::Function, tables);
            if has_debug_info {
                module.declare_variables(function, &markers(module, function));
            }
        }
    }
}
