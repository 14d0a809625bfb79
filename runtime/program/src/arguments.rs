//! Checks Rust values against a kernel's parameters, and lays them out.

use std::marker::PhantomData;

use gantry_compiler::{ArgumentInfo, ArgumentKind, KernelInfo};
use gantry_core::abi::GANTRY_MEMORY_ALIGNMENT;
use gantry_core::{Arguments, Buffer};

use crate::{Array, Element, Error, ErrorKind, Result};

const SCALARS: [&str; 11] = [
    "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double",
];

/// What a kernel can be given: an [`Element`], an [`Array`] or a [`Local`].
pub trait Argument {
    #[doc(hidden)]
    fn describe(&self) -> Given<'_>;
}

/// An argument, without its Rust type.
pub struct Given<'a> {
    value: Value<'a>,
    scalar: Option<&'static str>,
    rust_type: &'static str,
}

enum Value<'a> {
    Bytes(&'a [u8]),
    Buffer(&'a Buffer),
    LocalBytes(u64),
}

/// Local memory for each group, as the argument for a `local` pointer.
pub struct Local<T> {
    length: usize,
    element: PhantomData<T>,
}

impl<T: Element> Local<T> {
    /// Room for `length` elements.
    pub fn new(length: usize) -> Self {
        Self {
            length,
            element: PhantomData,
        }
    }
}

fn given<T: Element>(value: Value<'_>) -> Given<'_> {
    Given {
        value,
        scalar: T::SCALAR,
        rust_type: std::any::type_name::<T>(),
    }
}

impl<T: Element> Argument for T {
    fn describe(&self) -> Given<'_> {
        given::<T>(Value::Bytes(bytemuck::bytes_of(self)))
    }
}

impl<T: Element> Argument for Array<T> {
    fn describe(&self) -> Given<'_> {
        given::<T>(Value::Buffer(self.buffer()))
    }
}

impl<T: Element> Argument for Local<T> {
    fn describe(&self) -> Given<'_> {
        let bytes = (self.length as u64).saturating_mul(size_of::<T>() as u64);
        given::<T>(Value::LocalBytes(bytes))
    }
}

impl Given<'_> {
    fn suits(&self, parameter: &ArgumentInfo) -> bool {
        let has_kind = match self.value {
            Value::Bytes(bytes) => {
                parameter.kind == ArgumentKind::Value && bytes.len() == parameter.size as usize
            }
            Value::Buffer(_) => parameter.is_buffer(),
            Value::LocalBytes(_) => parameter.kind == ArgumentKind::Local,
        };
        let declared =
            (parameter.type_name).trim_end_matches(|it: char| it == '*' || it.is_ascii_digit());
        // Rust has no stable half type, and a typedef or a struct hides its scalars.
        let declared = if declared == "half" {
            "ushort"
        } else {
            declared
        };
        has_kind && (!SCALARS.contains(&declared) || self.scalar.is_none_or(|it| it == declared))
    }

    fn name(&self) -> String {
        match self.value {
            Value::Bytes(_) => self.rust_type.to_owned(),
            Value::Buffer(_) => format!("Array<{}>", self.rust_type),
            Value::LocalBytes(_) => format!("Local<{}>", self.rust_type),
        }
    }
}

/// The argument block, and the local memory that the arguments take.
pub(crate) fn lay_out(kernel: &KernelInfo, values: &[&dyn Argument]) -> Result<(Arguments, u64)> {
    let refuse = |rule: String| {
        Error::new(
            ErrorKind::InvalidArgument,
            format!("kernel {} {rule}", kernel.name),
        )
    };
    let (wanted, count) = (kernel.arguments.len(), values.len());
    if wanted != count {
        return Err(refuse(format!(
            "takes {wanted} argument(s), and was given {count}"
        )));
    }
    let mut arguments = Arguments::new(vec![0; kernel.argument_block_size as usize]);
    let mut local_bytes = 0u64;
    for (index, (parameter, value)) in kernel.arguments.iter().zip(values).enumerate() {
        let given = value.describe();
        if !given.suits(parameter) {
            let ArgumentInfo {
                type_name, name, ..
            } = parameter;
            let space = match parameter.kind {
                ArgumentKind::Global => "global ",
                ArgumentKind::Constant => "constant ",
                ArgumentKind::Local => "local ",
                _ => "",
            };
            let given = given.name();
            return Err(refuse(format!(
                "takes {space}{type_name} {name} as argument {index}, and was given {given}"
            )));
        }
        let mut put = |bytes: &[u8]| {
            arguments.bytes_mut()[parameter.offset as usize..][..bytes.len()]
                .copy_from_slice(bytes);
        };
        match given.value {
            Value::Bytes(bytes) => put(bytes),
            Value::Buffer(buffer) => {
                arguments.bind(parameter.offset, buffer.whole(), parameter.may_write)
            }
            Value::LocalBytes(size) => arguments.set_local(
                parameter.offset,
                reserve_local(&mut local_bytes, size),
                size,
            ),
        }
    }
    Ok((arguments, local_bytes))
}

/// Adds a local argument to `total` and returns its offset. An overflow is later refused as too large.
pub fn reserve_local(total: &mut u64, size: u64) -> u64 {
    let offset = (total.checked_next_multiple_of(GANTRY_MEMORY_ALIGNMENT)).unwrap_or(u64::MAX);
    *total = offset.saturating_add(size);
    offset
}
