//! Traces each pointer to its object, and to its offset in that.
//!
//! The offset is computed beside the pointer and never from it. So an access that has run into a
//! neighbouring object is still seen, and the optimiser knows as much of a pointer as before.

use std::collections::{HashMap, HashSet};

use gantry_compiler::AddressQualifier;
use gantry_compiler::checks::{ARGUMENT_WORDS, Extent, HEADER_WORDS, Variable, object};
use gantry_llvm::{Builder, DataLayout, Function, IntPredicate, Opcode::*, Value};
use gantry_vectoriser::ir::{int32, int64};

use super::kernel::Kernel;
use super::variables;
use crate::space;

/// An object that is not checked seems this large, and its pointers stand in the middle of it.
const BOUNDLESS: i64 = 1 << 62;

#[derive(Clone, Copy)]
pub struct Bounds<'c> {
    pub object: Value<'c>,
    pub offset: Value<'c>,
    /// The object's size, or zero if it may not be used so.
    pub readable: Value<'c>,
    pub writable: Value<'c>,
    pub is_watched: Value<'c>,
}

impl<'c> Bounds<'c> {
    fn parts(self) -> [Value<'c>; 5] {
        [
            self.object,
            self.offset,
            self.readable,
            self.writable,
            self.is_watched,
        ]
    }

    fn from_parts([object, offset, readable, writable, is_watched]: [Value<'c>; 5]) -> Self {
        Self {
            object,
            offset,
            readable,
            writable,
            is_watched,
        }
    }
}

pub struct Tracer<'a, 'c> {
    builder: Builder<'c>,
    layout: DataLayout,
    function: Function<'c>,
    context: Value<'c>,
    /// An instruction of the entry block that precedes all of the program's.
    start: Value<'c>,
    own_variables: &'a HashSet<String>,
    variables: Vec<Variable>,
    known: HashMap<Value<'c>, Bounds<'c>>,
}

/// The values that a pointer may have been derived from.
pub fn origins(pointer: Value<'_>) -> Vec<Value<'_>> {
    let (mut pending, mut seen, mut found) = (vec![pointer], HashSet::new(), Vec::new());
    while let Some(pointer) = pending.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) => {}
            Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMFreeze) => {
                pending.push(pointer.operand(0))
            }
            Some(LLVMIntToPtr) if let Some(base) = base_of_cast(pointer) => pending.push(base),
            Some(LLVMPHI) => pending.extend(pointer.operands()),
            Some(LLVMSelect) => pending.extend([pointer.operand(1), pointer.operand(2)]),
            _ => found.push(pointer),
        }
    }
    found
}

/// The one pointer that an integer has been computed from, as in `((ulong)p + 15) & ~15`.
fn base_of_cast(cast: Value<'_>) -> Option<Value<'_>> {
    const MAX_TERMS: usize = 32;
    let (mut pending, mut bases) = (vec![cast.operand(0)], Vec::new());
    for _ in 0..MAX_TERMS {
        let Some(term) = pending.pop() else {
            return match bases[..] {
                [base] => Some(base).filter(|it: &Value<'_>| it.ty() == cast.ty()),
                _ => None,
            };
        };
        match term.opcode() {
            Some(LLVMPtrToInt) => bases.push(term.operand(0)),
            Some(LLVMAdd) => pending.extend(term.operands()),
            // A small mask would leave a tag or an alignment, and no address.
            Some(LLVMAnd)
                if term
                    .operand(1)
                    .as_unsigned()
                    .is_some_and(|it| it >> 63 == 1) =>
            {
                pending.push(term.operand(0));
            }
            // It may hold the distance to another object.
            Some(LLVMSub | LLVMLoad | LLVMPHI | LLVMSelect) => return None,
            _ => {}
        }
    }
    None
}

/// Whether an origin is a pointer that comes from memory or from an integer.
pub fn is_untraced(origin: Value<'_>) -> bool {
    origin.opcode().is_some() && !origin.is(LLVMAlloca)
}

/// Whether the host knows the objects that such a pointer can lead to.
pub fn is_in_host_ranges(origin: Value<'_>) -> bool {
    !matches!(
        origin.ty().address_space(),
        Some(space::PRIVATE | space::LOCAL)
    )
}

impl<'a, 'c> Tracer<'a, 'c> {
    pub fn new(kernel: &Kernel<'_, 'c>, own_variables: &'a HashSet<String>) -> Self {
        Self {
            builder: Builder::new(kernel.module.context()),
            layout: kernel.module.data_layout(),
            function: kernel.function,
            context: kernel.context,
            start: kernel.item,
            own_variables,
            variables: Vec::new(),
            known: HashMap::new(),
        }
    }

    pub fn into_variables(self) -> Vec<Variable> {
        self.variables
    }

    pub fn trace(&mut self, pointer: Value<'c>) -> Bounds<'c> {
        if let Some(&bounds) = self.known.get(&pointer) {
            return bounds;
        }
        let bounds = match pointer.opcode() {
            Some(LLVMGetElementPtr) => self.through_offset(pointer),
            Some(LLVMAddrSpaceCast | LLVMFreeze) => self.trace(pointer.operand(0)),
            Some(LLVMIntToPtr) if let Some(base) = base_of_cast(pointer) => {
                self.through_integer(pointer, base)
            }
            Some(LLVMSelect) => self.through_select(pointer),
            Some(LLVMPHI) => self.through_phi(pointer),
            Some(LLVMAlloca) => self.of_private(pointer),
            Some(_) if is_in_host_ranges(pointer) => self.fixed(object::ADDRESS, 0, 0),
            Some(_) => self.trusted(),
            None if pointer.is_global_variable() => self.of_global(pointer),
            None if pointer.parameter_owner().is_some() => self.of_argument(pointer),
            None => self.fixed(object::NULL, 0, 0),
        };
        // Tracing a loop's phi may have come round to this pointer already.
        *self.known.entry(pointer).or_insert(bounds)
    }

    fn through_offset(&mut self, pointer: Value<'c>) -> Bounds<'c> {
        let base = self.trace(pointer.operand(0));
        let builder = &self.builder;
        builder.position_before(if pointer.is_instruction() {
            pointer
        } else {
            self.start
        });
        let (constant, terms) = self.layout.address_terms(pointer);
        let mut offset = builder.add(base.offset, int64(builder, constant));
        for (index, scale) in terms {
            let index = builder.int_cast(index, offset.ty(), true);
            offset = builder.add(offset, builder.mul(index, int64(builder, scale)));
        }
        // The program's own promise would make the pointer poison before it has been checked.
        if pointer.is_instruction() && origins(pointer).into_iter().any(is_untraced) {
            pointer.drop_poison_flags();
        }
        Bounds { offset, ..base }
    }

    fn through_integer(&mut self, pointer: Value<'c>, base: Value<'c>) -> Bounds<'c> {
        let (bounds, builder) = (self.trace(base), &self.builder);
        builder.position_before(if pointer.is_instruction() {
            pointer
        } else {
            self.start
        });
        let address = builder.int_cast(pointer.operand(0), bounds.offset.ty(), false);
        let start = builder.pointer_cast(base, bounds.offset.ty());
        let offset = builder.add(bounds.offset, builder.sub(address, start));
        Bounds { offset, ..bounds }
    }

    fn through_select(&mut self, pointer: Value<'c>) -> Bounds<'c> {
        let [yes, no] = [1, 2].map(|index| self.trace(pointer.operand(index)).parts());
        self.builder.position_before(pointer);
        let choose = |index: usize| {
            self.builder
                .select(pointer.operand(0), yes[index], no[index])
        };
        Bounds::from_parts(std::array::from_fn(choose))
    }

    fn through_phi(&mut self, pointer: Value<'c>) -> Bounds<'c> {
        self.builder.position_before(pointer);
        let phis = self
            .trusted()
            .parts()
            .map(|part| self.builder.phi(part.ty()));
        self.known.insert(pointer, Bounds::from_parts(phis));
        for (value, from) in pointer.incoming() {
            for (phi, part) in phis.into_iter().zip(self.trace(value).parts()) {
                phi.add_incoming(part, from);
            }
        }
        Bounds::from_parts(phis)
    }

    fn of_private(&mut self, variable: Value<'c>) -> Bounds<'c> {
        let Some(count) = variable.operand(0).as_unsigned() else {
            return self.trusted();
        };
        let name = variables::name_of(variable).unwrap_or_else(|| variable.name());
        let size = self.layout.size_of(variable.allocated_type()) * count;
        let name = name.split('.').next().unwrap_or_default();
        self.declare(name, AddressQualifier::Private, size)
    }

    fn of_global(&mut self, variable: Value<'c>) -> Bounds<'c> {
        let symbol = variable.name();
        if !self.own_variables.contains(&symbol) {
            return self.trusted();
        }
        let address = match variable.ty().address_space() {
            Some(space::LOCAL) => AddressQualifier::Local,
            _ if variable.is_read_only() => AddressQualifier::Constant,
            _ => AddressQualifier::Global,
        };
        // Clang puts the function's name in front, and a number behind to tell variables apart.
        let name = symbol.rsplit('.').find(|part| part.parse::<u64>().is_err());
        let size = self.layout.size_of(variable.value_type());
        self.declare(name.unwrap_or_default(), address, size)
    }

    fn declare(&mut self, name: &str, address: AddressQualifier, size: u64) -> Bounds<'c> {
        let number = self.function.parameters().len() - 1 + self.variables.len();
        let name = name.to_owned();
        self.variables.push(Variable {
            name,
            address,
            size,
        });
        let writable = if address == AddressQualifier::Constant {
            0
        } else {
            size
        };
        let is_shared = matches!(address, AddressQualifier::Local | AddressQualifier::Global);
        Bounds {
            is_watched: self
                .builder
                .context()
                .int_type(1)
                .const_int(is_shared.into()),
            ..self.fixed(number as u32, size, writable)
        }
    }

    fn of_argument(&self, parameter: Value<'c>) -> Bounds<'c> {
        let parameters = self.function.parameters();
        let index = parameters.iter().position(|&each| each == parameter);
        let index = index.expect("it is the kernel's");
        if let Some(ty) = self.function.by_value_type(index) {
            let size = self.layout.size_of(ty);
            return self.fixed(index as u32, size, size);
        }
        let builder = &self.builder;
        builder.position_before(self.start);
        let word = |field: Extent| {
            let word = HEADER_WORDS + index * ARGUMENT_WORDS + field as usize;
            let address = builder.const_offset(self.context, 8 * word as i64);
            builder.load_aligned(builder.context().int_type(64), address, 8)
        };
        Bounds {
            object: int32(builder, index as i64),
            offset: word(Extent::Offset),
            readable: word(Extent::Readable),
            writable: word(Extent::Writable),
            is_watched: builder.icmp(
                IntPredicate::LLVMIntNE,
                word(Extent::IsWatched),
                int64(builder, 0),
            ),
        }
    }

    fn fixed(&self, object: u32, readable: u64, writable: u64) -> Bounds<'c> {
        let builder = &self.builder;
        Bounds {
            object: int32(builder, (object as i32).into()),
            offset: int64(builder, 0),
            readable: int64(builder, readable as i64),
            writable: int64(builder, writable as i64),
            is_watched: builder.context().int_type(1).zero(),
        }
    }

    fn trusted(&self) -> Bounds<'c> {
        Bounds {
            offset: int64(&self.builder, BOUNDLESS / 2),
            ..self.fixed(object::TRUSTED, BOUNDLESS as u64, BOUNDLESS as u64)
        }
    }

    /// Whether an origin is one of the library's variables.
    pub fn is_library_variable(&self, origin: Value<'c>) -> bool {
        origin.is_global_variable() && !self.own_variables.contains(&origin.name())
    }
}
