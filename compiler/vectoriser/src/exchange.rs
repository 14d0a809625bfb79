//! The calls by which the work-items of a sub-group exchange values.
//!
//! The built-in library's `cpu` folder makes them. Each concerns the lanes that make it together, so a
//! function that has any must be widened with one whole sub-group in each vector.

use gantry_builtins::EXCHANGE_PREFIX;
use gantry_llvm::{Function, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    /// Takes an `i32`, and gives the lanes in which that is not zero, as an `i64`.
    Ballot,
    /// Takes a value and a lane, and gives that lane's value.
    Shuffle,
    /// Orders the lanes' accesses to memory.
    Barrier,
    Reduce(Operation),
    /// Reduces each run of as many lanes as its second operand says.
    ReduceClusters(Operation),
    InclusiveScan(Operation),
    /// The first active lane may get anything.
    ExclusiveScan(Operation),
}

/// How the values of lanes are combined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    Multiply,
    And,
    Or,
    Xor,
    Min { signed: bool },
    Max { signed: bool },
}

impl Exchange {
    pub fn of(instruction: Value<'_>) -> Option<Self> {
        Self::named(&instruction.callee()?.name())
    }

    /// A name ends in the kind, and for arithmetic in the operation and OpenCL C's type.
    fn named(name: &str) -> Option<Self> {
        let words = Vec::from_iter(name.strip_prefix(EXCHANGE_PREFIX)?.split('.'));
        Some(match words[..] {
            ["ballot"] => Self::Ballot,
            ["shuffle"] => Self::Shuffle,
            ["barrier"] => Self::Barrier,
            ["reduce", operation, ty] => Self::Reduce(Operation::named(operation, ty)?),
            ["clustered", operation, ty] => Self::ReduceClusters(Operation::named(operation, ty)?),
            ["inclusive", operation, ty] => Self::InclusiveScan(Operation::named(operation, ty)?),
            ["exclusive", operation, ty] => Self::ExclusiveScan(Operation::named(operation, ty)?),
            _ => return None,
        })
    }
}

impl Operation {
    fn named(name: &str, ty: &str) -> Option<Self> {
        let signed = !ty.starts_with('u');
        Some(match name {
            "add" => Self::Add,
            "mul" => Self::Multiply,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "min" => Self::Min { signed },
            "max" => Self::Max { signed },
            _ => return None,
        })
    }
}

pub(crate) fn has_exchanges(function: Function<'_>) -> bool {
    let mut instructions = function.instructions().into_iter();
    instructions.any(|each| Exchange::of(each).is_some())
}
