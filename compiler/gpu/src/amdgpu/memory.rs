//! Where AMDGPU's private and local memory differ from `spir64`'s.

use gantry_compiler::{ArgumentKind, KernelInfo};
use gantry_llvm::{
    AttributePlace, Builder, DataLayout, Function, Linkage, Module, Opcode, Type, Value,
};
use gantry_portable::space::LOCAL;

use crate::entry;

const SCRATCH_SPACE: u32 = 5;
/// More than any type needs, so that the back end puts the variable first.
const FIRST_ALIGNMENT: u32 = 256;
/// By the contract of `GANTRY_IMAGE_AMDGPU`.
const RESERVED_BYTES: u64 = 128;

/// A local pointer will shrink to 4 bytes, but Clang has already used 8 in sizes and offsets. So
/// every type that holds one is replaced by its bytes, while the old layout still applies.
pub fn freeze_layouts(module: &Module<'_>) {
    let (context, layout) = (module.context(), module.data_layout());
    let builder = Builder::new(context);
    let bytes = |ty| context.int_type(8).array(layout.size_of(ty));
    let freeze_by_value = |holder: Value<'_>, count: usize| {
        for index in 0..count {
            let ty = holder.by_value_type(index);
            if let Some(ty) = ty.filter(|&ty| holds_local_pointer(ty)) {
                let frozen =
                    context.type_attribute("byval", context.int_type(8).array(layout.size_of(ty)));
                holder.add_attribute(AttributePlace::Parameter(index), frozen);
            }
        }
    };
    for function in module.functions() {
        freeze_by_value(*function, function.parameters().len());
        for instruction in function.instructions() {
            builder.position_before(instruction);
            if instruction.is_call() {
                freeze_by_value(instruction, instruction.arguments().len());
            } else if instruction.is(Opcode::LLVMAlloca)
                && holds_local_pointer(instruction.allocated_type())
            {
                let variable = builder.alloca(bytes(instruction.allocated_type()));
                variable.set_alignment(instruction.alignment());
                replace(instruction, variable);
            } else if instruction.is(Opcode::LLVMGetElementPtr)
                && holds_local_pointer(instruction.indexed_type())
            {
                replace(instruction, byte_address(&builder, &layout, instruction));
            }
        }
    }
    for old in module.globals() {
        if old.ty().address_space() == Some(LOCAL) && holds_local_pointer(old.value_type()) {
            let variable = local_variable(module, bytes(old.value_type()), old.alignment().max(8));
            replace(old, variable);
        }
    }
}

fn replace<'c>(old: Value<'c>, new: Value<'c>) {
    old.replace_all_uses_with(new);
    old.erase();
}

fn holds_local_pointer(ty: Type<'_>) -> bool {
    ty.address_space() == Some(LOCAL)
        || (ty.is_array() && holds_local_pointer(ty.element()))
        || (ty.is_struct() && ty.fields().into_iter().any(holds_local_pointer))
}

fn byte_address<'c>(builder: &Builder<'c>, layout: &DataLayout, element: Value<'c>) -> Value<'c> {
    let long = builder.context().int_type(64);
    let (constant, terms) = layout.address_terms(element);
    let mut address = element.operand(0);
    for (index, scale) in terms {
        let index = builder.int_cast(index, long, true);
        address = builder.offset(address, builder.mul(index, long.const_int(scale)));
    }
    builder.const_offset(address, constant)
}

fn local_variable<'c>(module: &Module<'c>, ty: Type<'c>, alignment: u32) -> Value<'c> {
    let variable = module.add_global("gantry.local", ty, LOCAL);
    variable.set_initialiser(ty.poison());
    variable.set_linkage(Linkage::LLVMInternalLinkage);
    variable.set_alignment(alignment);
    variable
}

/// Private variables live in a space of their own. Pointers to them stay flat, and so 8 bytes wide,
/// until the optimiser proves more. This runs once the module has AMDGPU's data layout.
pub fn move_variables_to_scratch(module: &Module<'_>) {
    let builder = Builder::new(module.context());
    for function in module
        .functions()
        .into_iter()
        .filter(|each| !each.is_declaration())
    {
        copy_by_value_parameters(module, &builder, function);
        for old in function.instructions() {
            if !old.is(Opcode::LLVMAlloca) || old.ty().address_space() == Some(SCRATCH_SPACE) {
                continue;
            }
            let markers = old
                .users()
                .into_iter()
                .filter(|user| is_lifetime_marker(*user));
            let markers: Vec<Value<'_>> = markers.collect();
            builder.position_before(old);
            let variable = builder.alloca(old.allocated_type());
            variable.set_alignment(old.alignment());
            let flat = builder.pointer_cast(variable, old.ty());
            for marker in markers {
                // A marker must name the variable itself.
                let name = marker
                    .callee()
                    .and_then(Function::intrinsic_name)
                    .unwrap_or_default();
                builder.position_before(marker);
                builder.call(module.intrinsic(&name, &[variable.ty()]), &[variable]);
                marker.erase();
            }
            replace(old, flat);
        }
    }
}

fn is_lifetime_marker(user: Value<'_>) -> bool {
    let name = user.callee().and_then(Function::intrinsic_name);
    name.is_some_and(|name| name.starts_with("llvm.lifetime."))
}

/// `byval` needs a pointer to scratch, so the callee gets a plain pointer and makes its own copy.
fn copy_by_value_parameters<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    function: Function<'c>,
) {
    for (index, parameter) in function.parameters().into_iter().enumerate() {
        let place = AttributePlace::Parameter(index);
        let Some((ty, entry)) = function.by_value_type(index).zip(function.entry()) else {
            continue;
        };
        let calls = function.users().into_iter().filter(|user| user.is_call());
        calls
            .chain([*function])
            .for_each(|holder| holder.remove_attribute(place, "byval"));

        builder.position_at_start(entry);
        let copy = builder.alloca(ty);
        let promised = function.parameter_alignment(index);
        copy.set_alignment(copy.alignment().max(promised.unwrap_or(1) as u32));
        parameter.replace_all_uses_with(builder.pointer_cast(copy, parameter.ty()));
        let size = module
            .context()
            .int_type(64)
            .const_int(module.data_layout().size_of(ty) as i64);
        builder.memcpy(copy, parameter, size);
    }
}

/// Local memory starts at address 0, where a pointer would equal `NULL`. So a kernel that has any
/// gets a first variable that the program never sees. This runs after the optimiser.
pub fn reserve_local_null(module: &Module<'_>, kernels: &[KernelInfo]) {
    let builder = Builder::new(module.context());
    let byte = module.context().int_type(8);
    let reserved = byte.array(RESERVED_BYTES);
    for info in kernels {
        let has_local = info.static_local_bytes > 0
            || info
                .arguments
                .iter()
                .any(|argument| argument.kind == ArgumentKind::Local);
        let start = module
            .function(&entry::name(info))
            .and_then(Function::entry);
        if let Some(start) = start
            .filter(|_| has_local)
            .and_then(|block| block.terminator())
        {
            builder.position_before(start);
            builder
                .load(byte, local_variable(module, reserved, FIRST_ALIGNMENT))
                .set_volatile(true);
        }
    }
}
