//! What a front end needs to know about a program and its kernels.

use gantry_builtins::{BARRIER, EXCHANGE_PREFIX, FILTER, GROUP_QUERIES, PRINTF_BUFFER};
use gantry_compiler::{ArgumentKind, KernelInfo, Properties};
use gantry_llvm::{AttributePlace, DataLayout, Function, Module, Opcode, Result, Value};
use gantry_vectoriser::ir::is_check;

use crate::{arguments, reach, space, stop, sub_groups};

const SUB_GROUP_SIZE: &str = "intel_reqd_sub_group_size";

pub fn global_variable_bytes(module: &Module<'_>) -> u64 {
    let mut globals = module.globals();
    globals.retain(|global| !global.is_declaration());
    variable_bytes(&module.data_layout(), &globals, space::GLOBAL)
}

pub fn kernel<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    properties: &Properties,
) -> Result<KernelInfo> {
    let layout = module.data_layout();
    let symbols = reach::symbols(kernel);
    let uses = |name: &str| {
        module
            .function(name)
            .is_some_and(|used| symbols.contains(&used))
    };
    let arguments = arguments::describe(module, kernel)?;
    let static_local_bytes = variable_bytes(&layout, &symbols, space::LOCAL);
    let has_local_memory = static_local_bytes > 0
        || arguments
            .iter()
            .any(|argument| argument.kind == ArgumentKind::Local);
    let uniform = kernel.attribute(AttributePlace::Function, "uniform-work-group-size");
    let sub_group_size = sub_groups::size_in(kernel, properties);
    let is_exchange = |symbol: &Value<'c>| symbol.name().starts_with(EXCHANGE_PREFIX);
    let needs_lockstep = sub_group_size > 1 && symbols.iter().any(is_exchange);
    Ok(KernelInfo {
        name: kernel.name(),
        attributes: attributes(kernel),
        required_group_size: group_size(kernel, "reqd_work_group_size"),
        group_size_hint: group_size(kernel, "work_group_size_hint"),
        required_sub_group_size: required_sub_group_size(kernel),
        required_sub_group_count: number(kernel, "required_num_sub_groups"),
        sub_group_size,
        needs_lockstep,
        static_local_bytes,
        private_bytes: private_bytes(&layout, &symbols),
        uses_barriers: uses(BARRIER),
        uses_printf: uses(PRINTF_BUFFER),
        may_filter: uses(FILTER),
        may_stop: stop::may_stop(kernel),
        may_wait: may_wait(&symbols),
        uses_groups: has_local_memory
            || needs_lockstep
            || uses(BARRIER)
            || GROUP_QUERIES.into_iter().any(uses),
        requires_uniform_groups: uniform.is_some_and(|set| set.as_string() != Some("false".into())),
        may_flush_denormals: false,
        argument_block_size: arguments.last().map_or(0, |last| last.offset + last.size),
        arguments,
    })
}

fn may_wait(symbols: &[Value<'_>]) -> bool {
    let sees_changes = |each: Value<'_>| {
        let reads = (each.is_atomic() || each.is_volatile()) && !each.users().is_empty();
        reads || each.is(Opcode::LLVMFence) || each.is_assembly_call()
    };
    let functions = symbols.iter().filter_map(|symbol| symbol.as_function());
    let functions = functions.filter(|&function| !is_check(function));
    functions.flat_map(Function::instructions).any(sees_changes)
}

fn variable_bytes(layout: &DataLayout, symbols: &[Value<'_>], space: u32) -> u64 {
    let variables = symbols.iter().filter(|symbol| symbol.is_global_variable());
    variables
        .filter(|variable| variable.ty().address_space() == Some(space))
        .map(|variable| layout.size_of(variable.value_type()))
        .fold(0, u64::saturating_add)
}

fn private_bytes(layout: &DataLayout, symbols: &[Value<'_>]) -> u64 {
    let functions = symbols.iter().filter_map(|symbol| symbol.as_function());
    functions
        .flat_map(Function::instructions)
        .filter(|instruction| instruction.is(Opcode::LLVMAlloca))
        .map(|variable| layout.size_of(variable.allocated_type()))
        .fold(0, u64::saturating_add)
}

pub fn group_size(kernel: Function<'_>, attribute: &str) -> Option<[u32; 3]> {
    let sizes = kernel.metadata(attribute)?.operands().into_iter();
    let sizes = sizes.filter_map(|size| Some(size.as_constant()?.as_unsigned()? as u32));
    sizes.collect::<Vec<_>>().try_into().ok()
}

pub fn required_sub_group_size(kernel: Function<'_>) -> Option<u32> {
    number(kernel, SUB_GROUP_SIZE)
}

fn number(kernel: Function<'_>, attribute: &str) -> Option<u32> {
    let operands = kernel.metadata(attribute)?.operands();
    Some(operands.first()?.as_constant()?.as_unsigned()? as u32)
}

fn attributes(kernel: Function<'_>) -> String {
    let sizes = ["reqd_work_group_size", "work_group_size_hint"].map(|name| {
        let [x, y, z] = group_size(kernel, name)?;
        Some(format!("{name}({x},{y},{z})"))
    });
    let hint = vector_hint(kernel).map(|name| format!("vec_type_hint({name})"));
    let lanes = required_sub_group_size(kernel).map(|size| format!("{SUB_GROUP_SIZE}({size})"));
    let all: Vec<String> = sizes.into_iter().chain([hint, lanes]).flatten().collect();
    all.join(" ")
}

fn vector_hint(kernel: Function<'_>) -> Option<String> {
    let operands = kernel.metadata("vec_type_hint")?.operands();
    let ty = operands.first()?.as_constant()?.ty();
    let is_signed = !operands.get(1)?.as_constant()?.is_zero();
    let scalar = ty.scalar();
    let name = match (scalar.is_float(), scalar.bits()?) {
        (true, 16) => "half",
        (true, 32) => "float",
        (true, _) => "double",
        (false, 8) => "char",
        (false, 16) => "short",
        (false, 32) => "int",
        (false, _) => "long",
    };
    let sign = if scalar.is_float() || is_signed {
        ""
    } else {
        "u"
    };
    let lanes = ty.is_vector().then(|| ty.element_count().to_string());
    Some(format!("{sign}{name}{}", lanes.unwrap_or_default()))
}
