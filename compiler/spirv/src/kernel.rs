//! Entry points: a kernel that calls the entry's function, described as Clang would describe it.

use gantry_llvm::Result;
use rspirv::spirv::{Decoration, ExecutionMode, FunctionParameterAttribute, Op};

use crate::instruction::{Id, Instruction, quoted};
use crate::program::Program;
use crate::types::{Type, list};

/// The parameters of a function, whose instructions start with its `OpFunction`.
pub fn parameters<'a, 'm>(function: &'a [Instruction<'m>]) -> &'a [Instruction<'m>] {
    let rest = &function[1..];
    &rest[..rest
        .iter()
        .take_while(|each| each.op == Op::FunctionParameter)
        .count()]
}

/// A parameter as a definition or a call spells it.
pub fn spell_parameter(program: &Program<'_>, parameter: &Instruction<'_>) -> Result<String> {
    let (id, ty) = (parameter.id, program.ty(parameter.ty)?);
    let attribute = if program
        .annotations
        .has_attribute(id, FunctionParameterAttribute::ByVal)
    {
        let alignment = program.alignment(id).replace(',', "");
        format!("byval({}){alignment}", program.pointee(&ty)?)
    } else if ty.is_pointer() && is_restricted(program, id) {
        "noalias".into()
    } else {
        String::new()
    };
    Ok(format!("{ty} {attribute} %p{id}"))
}

fn is_restricted(program: &Program<'_>, parameter: Id) -> bool {
    let annotations = &program.annotations;
    annotations.has(parameter, Decoration::Restrict)
        || annotations.has_attribute(parameter, FunctionParameterAttribute::NoAlias)
}

pub fn define(
    program: &Program<'_>,
    name: &str,
    function: &[Instruction<'_>],
    is_constructor: bool,
) -> Result<String> {
    let (id, parameters) = (function[0].id, parameters(function));
    if name.is_empty() || program.ty(function[0].ty)? != Type::Void {
        refuse!("entry point '{name}' needs a name and must return nothing");
    }
    if is_constructor && !parameters.is_empty() {
        refuse!("the initializer '{name}' has parameters");
    }
    let mut spelled = Vec::new();
    let mut descriptions = Vec::new();
    for parameter in parameters {
        spelled.push(spell_parameter(program, parameter)?);
        descriptions.push(describe(program, parameter)?);
    }
    let mut metadata = String::new();
    for (column, kind) in ["name", "type", "base_type", "access_qual", "type_qual"]
        .iter()
        .enumerate()
    {
        let entries = descriptions
            .iter()
            .map(|row| format!("!{}", quoted(&row[column])));
        metadata += &format!(" !kernel_arg_{kind} !{{{}}}", list(entries));
    }
    metadata += &describe_modes(program, id)?;

    let spelled = list(spelled);
    // A constructor has run by the end of the build. An application may still launch it.
    let call = if is_constructor {
        String::new()
    } else {
        format!("call spir_func void {}({spelled})", program.symbol(id))
    };
    let name = quoted(name);
    let uniform = program.options.uniform_groups;
    Ok(format!(
        "define spir_kernel void @{name}({spelled}) convergent nounwind \
         \"uniform-work-group-size\"=\"{uniform}\"{metadata} {{\n\
         {call}\nret void\n}}"
    ))
}

/// The metadata for the execution modes that give sizes.
fn describe_modes(program: &Program<'_>, function: Id) -> Result<String> {
    use ExecutionMode::*;
    let modes = [
        ("reqd_work_group_size", LocalSize, Some(LocalSizeId)),
        ("work_group_size_hint", LocalSizeHint, Some(LocalSizeHintId)),
        ("intel_reqd_sub_group_size", SubgroupSize, None),
        (
            "required_num_sub_groups",
            SubgroupsPerWorkgroup,
            Some(SubgroupsPerWorkgroupId),
        ),
    ];
    let operands = |mode| program.annotations.mode(function, mode);
    let mut metadata = String::new();
    for (kind, literal, by_id) in modes {
        let numbers: Result<Vec<u64>> = match (operands(literal), by_id.and_then(operands)) {
            (Some(numbers), _) => Ok(numbers.iter().map(|&number| number.into()).collect()),
            (_, Some(ids)) => ids.iter().map(|&id| program.integer(id)).collect(),
            _ => continue,
        };
        let numbers = list(numbers?.iter().map(|number| format!("i32 {number}")));
        metadata += &format!(" !{kind} !{{{numbers}}}");
    }
    Ok(metadata)
}

/// An argument's name, type, underlying type, access and qualifiers.
fn describe(program: &Program<'_>, parameter: &Instruction<'_>) -> Result<[String; 5]> {
    let (id, ty, annotations) = (
        parameter.id,
        program.ty(parameter.ty)?,
        &program.annotations,
    );
    let is_by_value = annotations.has_attribute(id, FunctionParameterAttribute::ByVal);
    let name_of = |ty: &Type| match ty {
        Type::Struct(id, _) => annotations
            .names
            .get(id)
            .cloned()
            .unwrap_or_else(|| "struct".into()),
        other => other.source_name(true).unwrap_or_else(|_| "void".into()),
    };
    let (type_name, access) = match &ty {
        Type::Image(image) => (
            image.kind() + "_t",
            ["read_only", "write_only", "read_write"][image.access],
        ),
        Type::Sampler => ("sampler_t".into(), "none"),
        Type::Pointer { .. } if is_by_value => (name_of(&program.pointee(&ty)?), "none"),
        Type::Pointer { space: 1..=3, .. } => (name_of(&program.pointee(&ty)?) + "*", "none"),
        Type::Int(8..) | Type::Float(_) | Type::Vector(..) | Type::Struct(..) => {
            (name_of(&ty), "none")
        }
        other => refuse!("a kernel cannot take an argument of type {other}"),
    };
    let qualifiers = [
        (
            "const ",
            annotations.has_attribute(id, FunctionParameterAttribute::NoWrite),
        ),
        ("restrict ", is_restricted(program, id)),
        ("volatile ", annotations.has(id, Decoration::Volatile)),
    ];
    let qualifiers = qualifiers
        .iter()
        .filter(|each| each.1)
        .map(|each| each.0)
        .collect();
    let name = annotations.names.get(&id).cloned().unwrap_or_default();
    Ok([
        name,
        type_name.clone(),
        type_name,
        access.into(),
        qualifiers,
    ])
}
