//! Addresses, loads and stores.

use gantry_llvm::{Result, Type, Value};
use rspirv::spirv::{MemoryAccess, Op};

use super::binary::Id;
use super::part::{Part, Scalar};
use super::{Writer, unsupported};

/// A place in memory that an instruction reads or writes.
#[derive(Clone, Copy)]
struct Access {
    pointer: Part,
    offset: u64,
    /// Of the pointer.
    alignment: u32,
    is_volatile: bool,
}

impl Access {
    fn at(self, offset: u64) -> Self {
        let offset = self.offset + offset;
        Self { offset, ..self }
    }

    fn operands(self) -> [u32; 2] {
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::VOLATILE, self.is_volatile);
        let alignment = 1 << (u64::from(self.alignment) | self.offset).trailing_zeros();
        [flags.bits(), alignment]
    }
}

/// The element and the length of a vector that SPIR-V has.
fn native_vector(ty: Type<'_>) -> Option<(Scalar, u32)> {
    let count = ty.is_vector().then(|| ty.element_count() as u32)?;
    let element = Scalar::of(ty).ok()?;
    let is_plain = !element.has_odd_width() && !matches!(element, Scalar::Pointer(_));
    (is_plain && [2, 3, 4, 8, 16].contains(&count)).then_some((element, count))
}

/// The number that a type starts with, if `bytes` is a multiple of its size, or else a byte.
/// Compilers keep a private array in registers only if it is declared and indexed in its elements.
pub fn unit(mut ty: Type<'_>, bytes: u64) -> Scalar {
    while ty.is_array() || ty.is_struct() {
        if ty.is_array() {
            ty = ty.element();
        } else if ty.fields().is_empty() {
            break;
        } else {
            ty = ty.fields()[0];
        }
    }
    let first = Scalar::of(ty).map_or(Scalar::BYTE, in_memory);
    let fits = !first.has_odd_width() && bytes.is_multiple_of(first.bytes());
    if fits { first } else { Scalar::BYTE }
}

/// Pointers are stored as 64-bit integers, whatever width the device gives them.
pub fn in_memory(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Pointer(_) => Scalar::LONG,
        number => number,
    }
}

impl<'c> Writer<'_, 'c> {
    pub fn element_address(&mut self, address: Value<'c>) -> Result<Part> {
        let base = self.part(address.operand(0))?;
        let (constant, scaled) = self.layout.address_terms(address);
        let all_steps = scaled
            .iter()
            .fold(constant, |all, (_, stride)| all | stride);
        let unit = unit(address.indexed_type(), all_steps as u64);

        let mut index = self.number(Scalar::LONG, (constant / unit.bytes() as i64) as u64);
        for (count, stride) in scaled {
            let count = self.part(count)?;
            let count = self.resize(count, Scalar::LONG, true);
            let stride = self.number(Scalar::LONG, stride as u64 / unit.bytes());
            let step = self.combine(Op::IMul, count, stride);
            index = self.combine(Op::IAdd, index, step);
        }
        let unit = self.binary.scalar_type(unit);
        let (ty, base_in_units) = self.point_to(base, unit);
        let op = if address.is_in_bounds() {
            Op::InBoundsPtrAccessChain
        } else {
            Op::PtrAccessChain
        };
        let element = self.emit_typed(op, ty, &[base_in_units, index.id]);
        Ok(self.emit(Op::Bitcast, base.scalar, &[element]))
    }

    /// Casts a pointer to point to another type. Returns its new type and id.
    pub fn point_to(&mut self, pointer: Part, pointee: Id) -> (Id, Id) {
        let Scalar::Pointer(space) = pointer.scalar else {
            unreachable!("verified code addresses memory through pointers");
        };
        let ty = self.binary.pointer_type(space, pointee);
        (ty, self.emit_typed(Op::Bitcast, ty, &[pointer.id]))
    }

    fn access(&mut self, instruction: Value<'c>, pointer: usize) -> Result<Access> {
        Ok(Access {
            pointer: self.part(instruction.operand(pointer))?,
            offset: 0,
            alignment: instruction.alignment(),
            is_volatile: instruction.is_volatile(),
        })
    }

    fn address(&mut self, access: Access, pointee: Id) -> Id {
        let pointer = self.apply(Op::InBoundsPtrAccessChain, access.pointer, access.offset);
        self.point_to(pointer, pointee).1
    }

    fn read(&mut self, access: Access, ty: Id) -> Id {
        let (address, [flags, alignment]) = (self.address(access, ty), access.operands());
        self.emit_typed(Op::Load, ty, &[address, flags, alignment])
    }

    fn write(&mut self, access: Access, ty: Id, value: Id) {
        let (address, [flags, alignment]) = (self.address(access, ty), access.operands());
        self.put(Op::Store, &[address, value, flags, alignment]);
    }

    pub fn load(&mut self, load: Value<'c>) -> Result<Vec<Part>> {
        let access = self.access(load, 0)?;
        if let Some((element, count)) = native_vector(load.ty()) {
            let ty = self.binary.vector_type(element, count);
            let vector = self.read(access, ty);
            let extract = |index| self.emit(Op::CompositeExtract, element, &[vector, index]);
            return Ok((0..count).map(extract).collect());
        }
        let scalars = self.scalars(load.ty())?.into_iter();
        Ok(scalars
            .map(|(offset, scalar)| self.load_scalar(access.at(offset), scalar))
            .collect())
    }

    /// Reads a pointer of type `ty` from an aligned place.
    pub fn load_pointer(&mut self, pointer: Part, offset: u64, ty: Type<'c>) -> Result<Part> {
        let access = Access {
            pointer,
            offset,
            alignment: Scalar::LONG.bytes() as u32,
            is_volatile: false,
        };
        Ok(self.load_scalar(access, Scalar::of(ty)?))
    }

    fn load_scalar(&mut self, access: Access, scalar: Scalar) -> Part {
        if scalar.has_odd_width() {
            let byte = |offset| self.load_scalar(access.at(offset), Scalar::BYTE);
            let bytes: Vec<Part> = (0..scalar.bytes()).map(byte).collect();
            return self.regroup(&bytes, &[scalar])[0];
        }
        let stored = in_memory(scalar);
        let ty = self.binary.scalar_type(stored);
        let id = self.read(access, ty);
        self.reinterpret(Part { id, scalar: stored }, scalar)
    }

    pub fn store(&mut self, store: Value<'c>) -> Result<()> {
        let (value, access) = (store.operand(0), self.access(store, 1)?);
        let parts = self.parts(value)?;
        if let Some((element, count)) = native_vector(value.ty()) {
            let ty = self.binary.vector_type(element, count);
            // Khronos's translator before 2024, which some builds of Intel's compiler use, crashes on
            // an `OpCompositeConstruct` of values that are not constant.
            let mut vector = self.binary.declare_constant(Op::Undef, ty, &[]);
            for (index, part) in (0..).zip(parts) {
                vector = self.emit_typed(Op::CompositeInsert, ty, &[part.id, vector, index]);
            }
            self.write(access, ty, vector);
            return Ok(());
        }
        for ((offset, _), part) in self.scalars(value.ty())?.into_iter().zip(parts) {
            self.store_scalar(access.at(offset), part);
        }
        Ok(())
    }

    fn store_scalar(&mut self, access: Access, part: Part) {
        if part.scalar.has_odd_width() {
            let bytes = self.regroup(&[part], &vec![Scalar::BYTE; part.scalar.bytes() as usize]);
            for (offset, byte) in (0..).zip(bytes) {
                self.store_scalar(access.at(offset), byte);
            }
            return;
        }
        let stored = self.reinterpret(part, in_memory(part.scalar));
        let ty = self.binary.scalar_type(stored.scalar);
        self.write(access, ty, stored.id);
    }

    pub fn copy_memory(&mut self, call: Value<'c>) -> Result<()> {
        let [destination, source, size, is_volatile] = call.arguments()[..] else {
            return Err(unsupported(call));
        };
        if size.is_zero() {
            return Ok(());
        }
        let alignment = |index| call.parameter_alignment(index).unwrap_or(1) as u32;
        let access = Access {
            pointer: self.part(destination)?,
            offset: 0,
            alignment: alignment(0).min(alignment(1)),
            is_volatile: !is_volatile.is_zero(),
        };
        let [flags, alignment] = access.operands();
        let (source, size) = (self.part(source)?.id, self.part(size)?.id);
        self.put(
            Op::CopyMemorySized,
            &[access.pointer.id, source, size, flags, alignment],
        );
        Ok(())
    }
}
