//! A kernel's arguments: their place in the argument block, and what the source says about them.

use std::collections::HashSet;

use gantry_compiler::{
    AccessQualifier, AddressQualifier, ArgumentInfo, ArgumentKind, TypeQualifiers,
};
use gantry_llvm::{AttributePlace, Error, Function, Module, Opcode, Result, Value};

use crate::space;

/// One of the lists in which Clang describes a kernel's arguments.
fn annotation(kernel: Function<'_>, list: &str, index: usize) -> String {
    let entries = kernel.metadata(list).map(|node| node.operands());
    let entry = entries.and_then(|entries| entries.get(index)?.as_string());
    entry.unwrap_or_default()
}

fn is_image(kernel: Function<'_>, index: usize) -> bool {
    let name = annotation(kernel, "kernel_arg_base_type", index);
    let access = annotation(kernel, "kernel_arg_access_qual", index);
    name.starts_with("image") && access.contains('_')
}

/// An image is a pointer to its descriptor, which the argument block holds.
pub fn pass_images_by_value<'c>(module: &Module<'c>, kernel: Function<'c>) {
    let context = module.context();
    let mut fields = vec![context.pointer_type(space::GLOBAL)];
    fields.extend([context.int_type(64); 2]);
    fields.extend([context.int_type(32); 6]);
    let descriptor = context.struct_type(&fields, false);
    for index in (0..kernel.parameters().len()).filter(|&index| is_image(kernel, index)) {
        let place = AttributePlace::Parameter(index);
        kernel.add_attribute(place, context.type_attribute("byval", descriptor));
        kernel.add_attribute(place, context.attribute("align", 8));
    }
}

pub fn describe<'c>(module: &Module<'c>, kernel: Function<'c>) -> Result<Vec<ArgumentInfo>> {
    let layout = module.data_layout();
    let too_large = |_| {
        Error(format!(
            "the arguments of kernel '{}' are too large",
            kernel.name()
        ))
    };
    let mut end = 0u64;
    let mut arguments = Vec::new();
    for (index, parameter) in kernel.parameters().into_iter().enumerate() {
        let ty = kernel.by_value_type(index).unwrap_or(parameter.ty());
        // A struct's type in LLVM lacks the alignment that an attribute gives it.
        let stated = kernel
            .by_value_type(index)
            .and(kernel.parameter_alignment(index));
        let offset = end.next_multiple_of(stated.unwrap_or(layout.align_of(ty).into()));
        end = offset + layout.size_of(ty);
        let (offset, size) = (
            offset as u32,
            u32::try_from(end).map_err(too_large)? - offset as u32,
        );

        let (kind, address) = match ty.address_space() {
            _ if is_image(kernel, index) => (ArgumentKind::Image, AddressQualifier::Global),
            Some(space::CONSTANT) => (ArgumentKind::Constant, AddressQualifier::Constant),
            Some(space::LOCAL) => (ArgumentKind::Local, AddressQualifier::Local),
            Some(_) => (ArgumentKind::Global, AddressQualifier::Global),
            None if annotation(kernel, "kernel_arg_base_type", index) == "sampler_t" => {
                (ArgumentKind::Sampler, AddressQualifier::Private)
            }
            None => (ArgumentKind::Value, AddressQualifier::Private),
        };
        let access = match annotation(kernel, "kernel_arg_access_qual", index).as_str() {
            "read_only" => AccessQualifier::ReadOnly,
            "write_only" => AccessQualifier::WriteOnly,
            "read_write" => AccessQualifier::ReadWrite,
            _ => AccessQualifier::None,
        };
        let qualifiers = annotation(kernel, "kernel_arg_type_qual", index);
        arguments.push(ArgumentInfo {
            name: annotation(kernel, "kernel_arg_name", index),
            type_name: annotation(kernel, "kernel_arg_type", index),
            address,
            access,
            qualifiers: TypeQualifiers {
                is_const: qualifiers.contains("const"),
                is_restrict: qualifiers.contains("restrict"),
                is_volatile: qualifiers.contains("volatile"),
            },
            kind,
            offset,
            size,
            may_write: match kind {
                ArgumentKind::Global | ArgumentKind::Local => may_write_through(parameter),
                ArgumentKind::Image => access != AccessQualifier::ReadOnly,
                _ => false,
            },
            is_integer: kind == ArgumentKind::Value && parameter.ty().is_int(),
        });
    }
    Ok(arguments)
}

/// Follows a pointer through the code. `const` proves nothing, since a cast removes it.
fn may_write_through(pointer: Value<'_>) -> bool {
    use Opcode::*;
    let mut seen = HashSet::new();
    let mut pending = vec![pointer];
    while let Some(pointer) = pending.pop() {
        if !seen.insert(pointer) {
            continue;
        }
        for user in pointer.users() {
            if user.is_any(&[LLVMGetElementPtr, LLVMPHI, LLVMSelect, LLVMAddrSpaceCast]) {
                pending.push(user);
            } else if let Some(callee) = user.callee().filter(|callee| !callee.is_declaration()) {
                let passed = user.arguments().into_iter().zip(callee.parameters());
                pending.extend(passed.filter(|pair| pair.0 == pointer).map(|pair| pair.1));
            } else if !user.is_any(&[LLVMLoad, LLVMICmp]) && !copies_from(user, pointer) {
                return true;
            }
        }
    }
    false
}

fn copies_from<'c>(call: Value<'c>, pointer: Value<'c>) -> bool {
    let intrinsic = call.callee().and_then(Function::intrinsic_name);
    intrinsic.as_deref() == Some("llvm.memcpy") && call.operand(0) != pointer
}
