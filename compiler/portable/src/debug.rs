//! What stays of the debug information of a program that was compiled with `-g`.

use std::collections::HashSet;

use gantry_llvm::{
    AttributePlace, Builder, Function, Linkage, Module, Opcode, Result, Value, Variable,
};

use crate::{constructors, is_kernel, reach, space};

/// Named metadata of a program that was compiled with `-g`.
const REQUESTED: &str = "gantry.debug";
/// Named metadata of a program whose debug information goes to the code generator.
const KEPT: &str = "gantry.keeps_debug";
/// An empty function. A variable that it is given escapes, and so stays in memory.
const MARKER: &str = "__gantry_variable";

/// How much debug information a code generator takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    None,
    Lines,
    Variables,
}

/// Makes the program keep, through any later linking, its wish for debug information.
pub fn request(module: &Module<'_>) {
    module.add_named_metadata(REQUESTED, module.context().metadata_node(&[]));
}

/// Runs before any pass that would take a variable out of memory.
pub(crate) fn begin(module: Module<'_>, detail: Detail) -> Result<Module<'_>> {
    if module.named_metadata(REQUESTED).is_empty() {
        return Ok(module);
    }
    if detail != Detail::None {
        module.add_named_metadata(KEPT, module.context().metadata_node(&[]));
    }
    for function in module.functions() {
        // A kernel only calls its body, which has the same name for a debugger.
        if function.is_declaration() || is_kernel(function) {
            function.remove_metadata("dbg");
            (function.instructions().into_iter()).for_each(Value::forget_location);
        }
        module.drop_linkage_name(function);
    }
    if detail != Detail::Variables {
        module.run_passes("strip-nonlinetable-debuginfo", None)?;
        return Ok(module);
    }
    mark_variables(&module);
    module.rewritten(|text| {
        let is_record = text.starts_with("#dbg_");
        is_record.then(|| (text.find('\n').unwrap_or(text.len()), ""))
    })
}

/// Mends the debug information after a change of the code, or strips it if nobody wants it.
pub fn settle(module: &Module<'_>) {
    if module.named_metadata(KEPT).is_empty() {
        module.strip_debug_info();
    } else {
        module.adopt_locations();
    }
}

fn mark_variables<'c>(module: &Module<'c>) {
    let (builder, marker) = (Builder::new(module.context()), define_marker(module));
    let mark = |variable: Variable<'c>| {
        let private = module.context().pointer_type(space::PRIVATE);
        let mut address = variable.address;
        if address.ty() != private {
            address = builder.cast(Opcode::LLVMAddrSpaceCast, address, private);
        }
        module.mark_variable(builder.call(marker, &[address]), variable);
    };
    // The compiler has to evaluate these.
    let constructors = constructors::listed(module).into_iter();
    let evaluated: HashSet<Value<'_>> = constructors.flat_map(reach::symbols).collect();
    let mut functions = module.functions();
    functions.retain(|&function| function.has_subprogram() && !evaluated.contains(&*function));
    for instruction in functions.into_iter().flat_map(Function::instructions) {
        for variable in module.variables_before(instruction) {
            builder.position_before(instruction);
            mark(variable);
        }
    }
    for global in module.globals() {
        if global.ty().address_space() == Some(space::LOCAL)
            && let Some((owner, variable)) = module.make_variable(global)
        {
            builder.position_before(first_statement(owner));
            mark(variable);
        }
    }
}

/// The first instruction after a function's leading `alloca`s.
pub fn first_statement(function: Function<'_>) -> Value<'_> {
    let mut instructions = function.instructions().into_iter();
    (instructions.find(|each| !each.is(Opcode::LLVMAlloca))).expect("the function has a body")
}

fn define_marker<'c>(module: &Module<'c>) -> Function<'c> {
    let context = module.context();
    let address = context.pointer_type(space::PRIVATE);
    let marker = module.add_function(MARKER, context.void_type().function(&[address]));
    marker.set_linkage(Linkage::LLVMInternalLinkage);
    for attribute in ["noinline", "cold", "nounwind"] {
        marker.add_attribute(AttributePlace::Function, context.attribute(attribute, 0));
    }
    let builder = Builder::new(context);
    builder.position_at_end(marker.append_block());
    builder.ret(None);
    marker
}

/// The calls in `function` that each give the address of one of the source's variables.
pub fn markers<'c>(module: &Module<'c>, function: Function<'c>) -> Vec<Value<'c>> {
    let Some(marker) = module.function(MARKER) else {
        return Vec::new();
    };
    let mut calls = function.instructions();
    calls.retain(|each| each.callee() == Some(marker));
    calls
}

/// Lets the variables of `function` leave memory. A debugger then cannot show them.
pub fn forget_variables<'c>(module: &Module<'c>, function: Function<'c>) {
    markers(module, function).into_iter().for_each(Value::erase);
}

/// How much of the start of some LLVM assembly is the embedded text of a source file, if it is that.
/// Neither `ptxas` nor GNU's tools can read it.
pub fn embedded_source(text: &str) -> Option<usize> {
    let rest = text.strip_prefix(", source: \"")?;
    Some(text.len() - rest.len() + rest.find('"')? + 1)
}
