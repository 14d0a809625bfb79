//! Turns each `printf` call into code that appends a record to the printf buffer.
//! [`gantry_compiler::printf`] describes the records.

use gantry_builtins::PRINTF_BUFFER;
use gantry_compiler::printf::{Argument, Format};
use gantry_llvm::{
    AttributePlace, Builder, Error, Function, IntPredicate, Linkage, Module, Opcode, Result, Type,
    Value,
};

use crate::check::source_name;
use crate::space;

const RECORD_HEADER_BYTES: i64 = 8;

/// Returns the table that the records index.
pub fn lower(module: &Module<'_>) -> Result<Vec<Format>> {
    if calls(module)
        .iter()
        .any(|call| literal(call.operand(0)).is_none())
    {
        inline_everything(module)?;
    }
    let mut formats = Vec::new();
    for call in calls(module) {
        let format = describe(call)?;
        replace(module, call, &format, formats.len());
        formats.push(format);
    }
    Ok(formats)
}

fn calls<'c>(module: &Module<'c>) -> Vec<Value<'c>> {
    let printf = module
        .function("printf")
        .filter(|printf| printf.is_declaration());
    let mut calls = printf.map(|printf| printf.users()).unwrap_or_default();
    calls.retain(|call| call.callee() == printf && !call.arguments().is_empty());
    calls
}

/// Brings formats that are passed down through functions or variables to their calls.
fn inline_everything(module: &Module<'_>) -> Result<()> {
    for function in module.functions() {
        if function.linkage() == Linkage::LLVMInternalLinkage {
            function.remove_attribute(AttributePlace::Function, "noinline");
            let always = module.context().attribute("alwaysinline", 0);
            function.add_attribute(AttributePlace::Function, always);
        }
    }
    module.run_passes("always-inline,globaldce,function(sroa,instsimplify)", None)
}

/// The string that a pointer certainly points to.
fn literal(pointer: Value<'_>) -> Option<Vec<u8>> {
    if pointer.opcode() == Some(Opcode::LLVMGetElementPtr) {
        let indices = &pointer.operands()[1..];
        let is_start = indices.iter().all(|index| index.as_int() == Some(0));
        return is_start.then(|| literal(pointer.operand(0)))?;
    }
    let bytes = pointer
        .is_read_only()
        .then(|| pointer.initialiser())??
        .as_bytes()?;
    Some(bytes.into_iter().take_while(|&byte| byte != 0).collect())
}

/// The letter of each conversion that takes an argument.
fn conversions(format: &[u8]) -> Vec<u8> {
    let mut letters = Vec::new();
    let mut rest = format.iter();
    while rest.any(|&byte| byte == b'%') {
        for &byte in rest.by_ref() {
            if b"*diouxXfFeEgGaAcsp".contains(&byte) {
                letters.push(byte);
            }
            if b"%diouxXfFeEgGaAcsp".contains(&byte) {
                break;
            }
        }
    }
    letters
}

fn describe(call: Value<'_>) -> Result<Format> {
    let fault = |what: &str| {
        let caller = source_name(*call.block().function());
        Error(format!("a printf call in '{caller}' has {what}"))
    };
    let text = literal(call.operand(0)).ok_or_else(|| fault("a format that is no literal"))?;
    let letters = conversions(&text);
    let describe_argument = |(index, value): (usize, &Value<'_>)| {
        let ty = value.ty();
        let lanes = if ty.is_vector() {
            ty.element_count() as u8
        } else {
            1
        };
        let is_string = letters.get(index) == Some(&b's');
        match (ty.address_space(), ty.scalar().bits()) {
            (Some(space::CONSTANT), _) if is_string => {
                Ok(literal(*value).map_or(Argument::Text, Argument::Literal))
            }
            (Some(_), _) => Ok(Argument::Integer { bytes: 8, lanes }),
            (None, Some(bits @ (8 | 16 | 32 | 64))) => {
                let bytes = (bits / 8) as u8;
                Ok(match ty.scalar().is_float() {
                    true => Argument::Float { bytes, lanes },
                    false => Argument::Integer { bytes, lanes },
                })
            }
            _ => Err(fault("an argument that is no number, vector or pointer")),
        }
    };
    let values = call.arguments();
    let arguments = values[1..].iter().enumerate().map(describe_argument);
    let arguments = arguments.collect::<Result<_>>()?;
    Ok(Format { text, arguments })
}

fn replace<'c>(module: &Module<'c>, call: Value<'c>, format: &Format, index: usize) {
    let context = module.context();
    let builder = Builder::new(context);
    builder.position_before(call);
    let buffer = context.pointer_type(space::GLOBAL);
    let mut values = vec![call_named(module, &builder, PRINTF_BUFFER, buffer, &[])];
    let mut stored = Vec::new();
    for (argument, &value) in format.arguments.iter().zip(&call.arguments()[1..]) {
        match argument {
            Argument::Literal(_) => continue,
            Argument::Integer { .. } if value.ty().is_pointer() => {
                values.push(builder.cast(Opcode::LLVMPtrToInt, value, context.int_type(64)));
            }
            _ => values.push(value),
        }
        stored.push(argument);
    }

    let types: Vec<Type<'c>> = values.iter().map(|value| value.ty()).collect();
    let writer = module.add_function("__gantry_printf", call.ty().function(&types));
    writer.set_linkage(Linkage::LLVMInternalLinkage);
    for attribute in ["noinline", "cold", "nounwind"] {
        writer.add_attribute(AttributePlace::Function, context.attribute(attribute, 0));
    }
    define_writer(module, writer, &stored, index);
    call.replace_all_uses_with(builder.call(writer, &values));
    call.erase();
}

/// `writer` takes the buffer and the `stored` arguments, and returns what `printf` does.
fn define_writer<'c>(
    module: &Module<'c>,
    writer: Function<'c>,
    stored: &[&Argument],
    index: usize,
) {
    let context = module.context();
    let (int, long) = (context.int_type(32), context.int_type(64));
    let builder = Builder::new(context);
    let [entry, fits, full] = [(); 3].map(|()| writer.append_block());
    let parameters = writer.parameters();
    let (buffer, values) = (parameters[0], &parameters[1..]);

    builder.position_at_end(entry);
    let size_of = |(argument, &value): (&&Argument, &Value<'c>)| match **argument {
        Argument::Integer { bytes, lanes } | Argument::Float { bytes, lanes } => {
            long.const_int((u64::from(bytes) * u64::from(lanes)).next_multiple_of(8) as i64)
        }
        _ => call_named(
            module,
            &builder,
            "__gantry_printf_text_size",
            long,
            &[value],
        ),
    };
    let sizes: Vec<Value<'c>> = stored.iter().zip(values).map(size_of).collect();
    let header = long.const_int(RECORD_HEADER_BYTES);
    let total = sizes
        .iter()
        .fold(header, |sum, &size| builder.add(sum, size));
    let start = [buffer, total, int.const_int(index as i64)];
    let mut slot = call_named(
        module,
        &builder,
        "__gantry_printf_start",
        buffer.ty(),
        &start,
    );
    let has_room = builder.icmp(IntPredicate::LLVMIntNE, slot, slot.ty().zero());
    builder.branch_if(has_room, fits, full);

    builder.position_at_end(fits);
    for (&value, size) in values.iter().zip(sizes) {
        if value.ty().is_pointer() {
            let void = context.void_type();
            call_named(
                module,
                &builder,
                "__gantry_printf_put_text",
                void,
                &[slot, value],
            );
        } else {
            builder.store_aligned(value, slot, 8);
        }
        slot = builder.offset(slot, size);
    }
    builder.ret(Some(int.zero()));

    builder.position_at_end(full);
    builder.ret(Some(int.const_int(-1)));
}

fn call_named<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let types: Vec<Type<'c>> = arguments.iter().map(|value| value.ty()).collect();
    builder.call(module.declare(name, result.function(&types)), arguments)
}
