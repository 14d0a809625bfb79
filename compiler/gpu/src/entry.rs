//! The entry point of a kernel, which unpacks the argument block.

use gantry_abi::GantryGrid;
use gantry_compiler::{ArgumentInfo, ArgumentKind, KernelInfo};
use gantry_llvm::{AttributePlace, Builder, Error, Function, Module, Result, Value};
use gantry_portable::space;

use crate::read_only;

pub const DYNAMIC_LOCAL: &str = "__gantry_dynamic_local";
/// Enough for a GPU's widest load.
pub const PARAMETER_ALIGNMENT: u32 = 16;

/// How a target passes the grid and the argument block.
pub struct Convention {
    pub number: u32,
    /// The attribute of a pointer parameter that stands for bytes.
    pub passing: &'static str,
    pub space: u32,
}

pub fn name(info: &KernelInfo) -> String {
    format!("gantry_kernel_{}", info.name)
}

/// The entry's first parameter points to the grid.
pub fn define<'c>(
    module: &Module<'c>,
    info: &KernelInfo,
    convention: &Convention,
) -> Result<Function<'c>> {
    let entry = define_as(module, info, &name(info), convention)?;
    leave_copies_to_entries(module, info);
    Ok(entry)
}

/// Entries copy the structs that a kernel takes by value, so the kernel need not.
pub fn leave_copies_to_entries(module: &Module<'_>, info: &KernelInfo) {
    if let Some(kernel) = module.function(&info.name) {
        for index in 0..info.arguments.len() {
            kernel.remove_attribute(AttributePlace::Parameter(index), "byval");
        }
    }
}

/// Defines one of several entries. [`leave_copies_to_entries`] follows the last.
pub fn define_as<'c>(
    module: &Module<'c>,
    info: &KernelInfo,
    name: &str,
    convention: &Convention,
) -> Result<Function<'c>> {
    let context = module.context();
    let kernel = module.function(&info.name);
    let kernel = kernel.ok_or_else(|| Error(format!("there is no kernel '{}'", info.name)))?;
    let mut sizes = vec![
        size_of::<GantryGrid>() as u64,
        info.argument_block_size.into(),
    ];
    sizes.retain(|&size| size > 0);
    let parameters = vec![context.pointer_type(convention.space); sizes.len()];
    let entry = module.add_function(name, context.void_type().function(&parameters));
    if entry.name() != name {
        return Err(Error(format!("the name '{name}' is reserved")));
    }
    entry.set_calling_convention(convention.number);
    for (index, size) in sizes.into_iter().enumerate() {
        let (place, bytes) = (
            AttributePlace::Parameter(index),
            context.int_type(8).array(size),
        );
        entry.add_attribute(place, context.type_attribute(convention.passing, bytes));
        entry.add_attribute(
            place,
            context.attribute("align", PARAMETER_ALIGNMENT.into()),
        );
    }
    for attribute in ["convergent", "nounwind"] {
        entry.add_attribute(AttributePlace::Function, context.attribute(attribute, 0));
    }

    let builder = Builder::new(context);
    builder.position_at_end(entry.append_block());
    let unpack = |(index, argument)| {
        unpack(
            module,
            &builder,
            entry.parameters()[1],
            kernel,
            index,
            argument,
        )
    };
    let arguments: Vec<_> = info.arguments.iter().enumerate().map(unpack).collect();
    builder.call(kernel, &arguments);
    builder.ret(None);
    Ok(entry)
}

fn unpack<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    block: Value<'c>,
    kernel: Function<'c>,
    index: usize,
    argument: &ArgumentInfo,
) -> Value<'c> {
    let context = module.context();
    let address = builder.const_offset(block, argument.offset.into());
    let alignment = 1 << (argument.offset | PARAMETER_ALIGNMENT).trailing_zeros();

    if let Some(ty) = kernel.by_value_type(index) {
        // The parameter may promise more alignment than the block gives.
        let copy = builder.alloca(ty);
        let promised = kernel.parameter_alignment(index);
        copy.set_alignment(copy.alignment().max(promised.unwrap_or(1) as u32));
        let size = context.int_type(64).const_int(argument.size.into());
        let known = context.attribute("align", alignment.into());
        builder
            .memcpy(copy, address, size)
            .add_attribute(AttributePlace::Parameter(1), known);
        return copy;
    }
    if argument.kind == ArgumentKind::Local {
        let offset = builder.load_aligned(context.int_type(64), address, alignment);
        return builder.offset(dynamic_local(module), offset);
    }
    let value = builder.load_aligned(kernel.parameters()[index].ty(), address, alignment);
    if read_only::is_unchanging(argument) {
        read_only::mark_restricted_pointer(context, value);
    }
    value
}

fn dynamic_local<'c>(module: &Module<'c>) -> Value<'c> {
    module.global(DYNAMIC_LOCAL).unwrap_or_else(|| {
        let bytes = module.context().int_type(8).array(0);
        let memory = module.add_global(DYNAMIC_LOCAL, bytes, space::LOCAL);
        memory.set_alignment(128);
        memory
    })
}
