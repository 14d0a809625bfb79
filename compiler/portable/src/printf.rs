//! Turns each `printf` call into code that appends a record to the printf buffer.
//! [`gantry_compiler::printf`] describes the records.

use gantry_builtins::{LibraryVariant, PRINTF_BUFFER};
use gantry_compiler::printf::{
    Argument, Format, LISTENER_OFFSETS, LISTENS_OFFSET, RECORD_HEADER_BYTES,
};
use gantry_llvm::{
    AttributePlace, Builder, Error, Function, IntPredicate, Linkage, Module, Opcode, Result, Type,
    Value,
};

use crate::check::source_name;
use crate::{call_named, space};

/// How the names of the functions begin that write records.
const WRITER: &str = "__gantry_printf";

/// Returns the table that the records index.
pub(crate) fn lower(module: &Module<'_>, library: LibraryVariant) -> Result<Vec<Format>> {
    let mut formats = Vec::new();
    for call in calls(module) {
        let format = describe(call)?;
        replace(module, call, &format, formats.len(), library);
        formats.push(format);
    }
    Ok(formats)
}

/// Whether `call` is that of the host's listener, the only call through a pointer in a writer.
pub fn is_listener_call(call: Value<'_>) -> bool {
    call.callee().is_none() && call.block().function().name().starts_with(WRITER)
}

fn calls<'c>(module: &Module<'c>) -> Vec<Value<'c>> {
    let printf = module
        .function("printf")
        .filter(|printf| printf.is_declaration());
    let mut calls = printf.map(|printf| printf.users()).unwrap_or_default();
    let has_format = |call: &Value<'_>| call.operand(0).ty().is_pointer();
    calls
        .retain(|call| call.callee() == printf && !call.arguments().is_empty() && has_format(call));
    calls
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

fn describe(call: Value<'_>) -> Result<Format> {
    let values = call.arguments();
    let arguments: Option<_> = values[1..].iter().copied().map(argument).collect();
    let arguments = arguments.ok_or_else(|| {
        let caller = source_name(*call.block().function());
        Error(format!(
            "a printf call in '{caller}' has an argument that is no number, vector or pointer"
        ))
    })?;
    let text = literal(values[0]);
    Ok(Format { text, arguments })
}

fn argument(value: Value<'_>) -> Option<Argument> {
    let ty = value.ty();
    if ty.is_pointer() {
        return Some(literal(value).map_or(Argument::Pointer, Argument::Literal));
    }
    let bits = ty.scalar().bits();
    let bytes = (bits.filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))? / 8) as u8;
    let lanes = if ty.is_vector() {
        u8::try_from(ty.element_count()).ok()?
    } else {
        1
    };
    Some(if ty.scalar().is_float() {
        Argument::Float { bytes, lanes }
    } else {
        Argument::Integer { bytes, lanes }
    })
}

/// Each call gets a function of its own, which takes the buffer and the call's arguments.
fn replace<'c>(
    module: &Module<'c>,
    call: Value<'c>,
    format: &Format,
    index: usize,
    library: LibraryVariant,
) {
    let context = module.context();
    let builder = Builder::new(context);
    builder.position_before(call);
    let buffer = context.pointer_type(space::GLOBAL);
    let mut values = vec![call_named(module, &builder, PRINTF_BUFFER, buffer, &[])];
    values.extend(call.arguments());

    let types: Vec<Type<'c>> = values.iter().map(|value| value.ty()).collect();
    let function = module.add_function(WRITER, call.ty().function(&types));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    for attribute in ["noinline", "cold", "nounwind"] {
        function.add_attribute(AttributePlace::Function, context.attribute(attribute, 0));
    }
    let writer = Writer {
        module,
        builder: Builder::new(context),
        long: context.int_type(64),
        runs_on_host: library == LibraryVariant::Cpu,
    };
    writer.define(function, format, index);
    call.replace_all_uses_with(builder.call(function, &values));
    call.erase();
}

/// A part of a record.
enum Field<'c> {
    Number { value: Value<'c>, bytes: u64 },
    Text { start: Value<'c>, length: Value<'c> },
}

struct Writer<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    long: Type<'c>,
    runs_on_host: bool,
}

impl<'c> Writer<'_, 'c> {
    fn define(&self, function: Function<'c>, format: &Format, index: usize) {
        let (builder, int) = (&self.builder, self.module.context().int_type(32));
        let [entry, fits, full] = [(); 3].map(|()| function.append_block());
        let parameters = function.parameters();
        let buffer = parameters[0];

        builder.position_at_end(entry);
        let fields = self.fields(format, parameters[1], &parameters[2..]);
        let sizes: Vec<Value<'c>> = fields.iter().map(|field| self.size_of(field)).collect();
        let header = self.long.const_int(RECORD_HEADER_BYTES as i64);
        let total = sizes
            .iter()
            .fold(header, |sum, &size| builder.add(sum, size));
        let start = [buffer, total, int.const_int(index as i64)];
        let name = "__gantry_printf_start";
        let mut slot = call_named(self.module, builder, name, buffer.ty(), &start);
        let has_room = builder.icmp(IntPredicate::LLVMIntNE, slot, slot.ty().zero());
        builder.branch_if(has_room, fits, full);

        builder.position_at_end(fits);
        let record = builder.const_offset(slot, -(RECORD_HEADER_BYTES as i64));
        for (field, size) in fields.into_iter().zip(sizes) {
            match field {
                Field::Number { value, .. } => builder.store_aligned(value, slot, 8),
                Field::Text { start, length } => {
                    let void = self.module.context().void_type();
                    self.call_for_text("put", void, &[start, length, slot])
                }
            };
            slot = builder.offset(slot, size);
        }
        if self.runs_on_host {
            self.tell_listener(function, buffer, record);
        }
        builder.ret(Some(int.zero()));

        builder.position_at_end(full);
        builder.ret(Some(int.const_int(-1)));
    }

    fn tell_listener(&self, function: Function<'c>, buffer: Value<'c>, record: Value<'c>) {
        let (builder, context) = (&self.builder, self.module.context());
        let read =
            |ty, offset: usize| builder.load(ty, builder.const_offset(buffer, offset as i64));
        let [tell, done] = [(); 2].map(|()| function.append_block());
        let listens = read(context.int_type(32), LISTENS_OFFSET);
        let listens = builder.icmp(IntPredicate::LLVMIntNE, listens, listens.ty().zero());
        builder.branch_if(listens, tell, done);

        builder.position_at_end(tell);
        let pointer = context.pointer_type(space::PRIVATE);
        let [listener, state] = LISTENER_OFFSETS.map(|offset| read(pointer, offset));
        let signature = context.void_type().function(&[pointer, record.ty()]);
        builder.call_pointer(signature, listener, &[state, record]);
        builder.branch(done);
        builder.position_at_end(done);
    }

    fn fields(&self, format: &Format, text: Value<'c>, values: &[Value<'c>]) -> Vec<Field<'c>> {
        let mut fields = Vec::new();
        if format.text.is_none() {
            fields.push(self.text(text, self.long.const_int(-1)));
        }
        for (index, (argument, &value)) in format.arguments.iter().zip(values).enumerate() {
            fields.push(match *argument {
                Argument::Integer { bytes, lanes } | Argument::Float { bytes, lanes } => {
                    let bytes = u64::from(bytes) * u64::from(lanes);
                    Field::Number { value, bytes }
                }
                Argument::Literal(_) | Argument::Pointer => {
                    let value = self.builder.pointer_cast(value, self.long);
                    Field::Number { value, bytes: 8 }
                }
            });
            if *argument == Argument::Pointer {
                fields.push(self.text(value, self.text_limit(text, values, index)));
            }
        }
        fields
    }

    /// How many bytes the format asks for behind the pointer `values[index]`.
    fn text_limit(&self, format: Value<'c>, values: &[Value<'c>], index: usize) -> Value<'c> {
        let int = self.module.context().int_type(32);
        let previous = values[..index].last().filter(|value| value.ty().is_int());
        let previous = previous.map_or(int.zero(), |&it| self.builder.int_cast(it, int, true));
        let arguments = [format, int.const_int(index as i64), previous];
        self.call_for_text("limit", self.long, &arguments)
    }

    fn text(&self, start: Value<'c>, limit: Value<'c>) -> Field<'c> {
        let length = self.call_for_text("length", self.long, &[start, limit]);
        Field::Text { start, length }
    }

    fn size_of(&self, field: &Field<'c>) -> Value<'c> {
        match *field {
            Field::Number { bytes, .. } => self.long.const_int(bytes.next_multiple_of(8) as i64),
            Field::Text { length, .. } => {
                let unaligned = self.builder.add(length, self.long.const_int(8 + 7));
                self.builder.and(unaligned, self.long.const_int(-8))
            }
        }
    }

    /// Calls the function of `library/printf.cl` for the address space of its first argument.
    fn call_for_text(&self, name: &str, result: Type<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let space = arguments[0].ty().address_space().unwrap_or_default();
        let name = format!("__gantry_printf_{name}_{space}");
        call_named(self.module, &self.builder, &name, result, arguments)
    }
}
