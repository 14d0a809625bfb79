//! The scalars that values are taken apart into, and the basic operations on them.

use gantry_llvm::{Builder, Result, Type, Value};
use rspirv::spirv::Op;

use super::binary::{Id, put};
use super::{Writer, unsupported};
use crate::spirv::wide;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scalar {
    /// Of 1 to 64 bits. A width that SPIR-V lacks is held in a wider one, extended with zeros.
    Int(u32),
    Float(u32),
    /// Into an address space.
    Pointer(u32),
}

impl Scalar {
    pub const BOOL: Self = Self::Int(1);
    pub const BYTE: Self = Self::Int(8);
    pub const WORD: Self = Self::Int(32);
    pub const LONG: Self = Self::Int(64);

    /// The scalar that a type is, or that a vector's elements are.
    pub fn of(ty: Type<'_>) -> Result<Self> {
        let ty = ty.scalar();
        match (ty.address_space(), ty.bits()) {
            (Some(space), _) => Ok(Self::Pointer(space)),
            (_, Some(bits)) if ty.is_float() => Ok(Self::Float(bits)),
            (_, Some(bits @ ..=64)) => Ok(Self::Int(bits)),
            _ => Err(unsupported(ty)),
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer(_) => 64,
        }
    }

    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    pub fn held_bits(self) -> u32 {
        match self.bits() {
            bits @ (8 | 16) => bits,
            bits => bits.next_multiple_of(32),
        }
    }

    pub fn has_odd_width(self) -> bool {
        self.bits() != self.held_bits()
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub id: Id,
    pub scalar: Scalar,
}

impl<'c> Writer<'_, 'c> {
    /// The fields or elements of an aggregate or a vector, or the low 64 bits and the rest of a
    /// wider integer, each with its offset.
    pub fn members(&self, ty: Type<'c>) -> Option<Vec<(u64, Type<'c>)>> {
        if wide::is_wide(ty) {
            let [low, high] = [64, ty.bits()? - 64].map(|it| self.module.context().int_type(it));
            return Some(vec![(0, low), (8, high)]);
        }
        if ty.is_struct() {
            let place = |(index, field)| (self.layout.field_offset(ty, index), field);
            return Some(ty.fields().into_iter().enumerate().map(place).collect());
        }
        (ty.is_array() || ty.is_vector()).then(|| {
            let stride = self.layout.size_of(ty.element());
            (0..ty.element_count())
                .map(|index| (index * stride, ty.element()))
                .collect()
        })
    }

    /// The scalars in a type, each with its offset.
    pub fn scalars(&self, ty: Type<'c>) -> Result<Vec<(u64, Scalar)>> {
        let Some(members) = self.members(ty) else {
            return Ok(vec![(0, Scalar::of(ty)?)]);
        };
        let mut scalars = Vec::new();
        for (start, member) in members {
            let inner = self.scalars(member)?.into_iter();
            scalars.extend(inner.map(|(offset, scalar)| (start + offset, scalar)));
        }
        Ok(scalars)
    }

    /// The parts of a constant, or of a value that has been written.
    pub fn parts(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        if let Some(parts) = self.body.values.get(&value) {
            return Ok(parts.clone());
        }
        // What a constant needs is computed at the kernel's start, where every block can use it.
        let interrupted = std::mem::take(&mut self.body.code);
        let parts = self.constant(value)?;
        let code = std::mem::replace(&mut self.body.code, interrupted);
        self.body.prologue.extend(code);
        self.body.values.insert(value, parts.clone());
        Ok(parts)
    }

    /// The one part of a scalar.
    pub fn part(&mut self, value: Value<'c>) -> Result<Part> {
        match self.parts(value)?[..] {
            [part] => Ok(part),
            _ => Err(unsupported(value)),
        }
    }

    fn constant(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        if value.is_global_variable() {
            return Ok(vec![self.variable_address(value)?]);
        }
        if value.is_constant_expression() {
            return self.operation(value);
        }
        if value.is_zero() || value.is_undefined() {
            let scalars = self.scalars(value.ty())?.into_iter();
            return Ok(scalars.map(|(_, scalar)| self.zero(scalar)).collect());
        }
        let Some(members) = self.members(value.ty()) else {
            return Ok(vec![
                self.number(Scalar::of(value.ty())?, self.bits_of(value)?),
            ]);
        };
        let mut parts = Vec::new();
        for index in 0..members.len() {
            parts.extend(self.parts(self.constant_member(value, index)?)?);
        }
        Ok(parts)
    }

    /// One of the [`Self::members`] of a constant.
    pub fn constant_member(&self, constant: Value<'c>, index: usize) -> Result<Value<'c>> {
        if wide::is_wide(constant.ty()) {
            let builder = Builder::new(self.module.context());
            let (_, ty) = self.members(constant.ty()).unwrap_or_default()[index];
            return Ok(builder.int_cast(wide::halves(&builder, constant)[index], ty, false));
        }
        constant
            .const_element(index)
            .ok_or_else(|| unsupported(constant))
    }

    /// The bits of a constant number.
    pub fn bits_of(&self, number: Value<'c>) -> Result<u64> {
        let context = self.module.context();
        let ty = number.ty().bits().map(|bits| context.int_type(bits));
        let bits = ty.and_then(|ty| Builder::new(context).bitcast(number, ty).as_unsigned());
        bits.ok_or_else(|| unsupported(number))
    }

    pub fn number(&mut self, scalar: Scalar, bits: u64) -> Part {
        let id = self.binary.number(scalar, bits);
        Part { id, scalar }
    }

    pub fn zero(&mut self, scalar: Scalar) -> Part {
        let Scalar::Pointer(_) = scalar else {
            return self.number(scalar, 0);
        };
        let ty = self.binary.scalar_type(scalar);
        let id = self.binary.declare_constant(Op::ConstantNull, ty, &[]);
        Part { id, scalar }
    }

    /// Writes an instruction that has no result.
    pub fn put(&mut self, op: Op, operands: &[u32]) {
        put(&mut self.body.code, op, operands);
    }

    /// Writes an instruction whose result has the type with the id `ty`.
    pub fn emit_typed(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.binary.new_id();
        self.put(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn emit(&mut self, op: Op, scalar: Scalar, operands: &[u32]) -> Part {
        let ty = self.binary.scalar_type(scalar);
        let id = self.emit_typed(op, ty, operands);
        Part { id, scalar }
    }

    pub fn combine(&mut self, op: Op, left: Part, right: Part) -> Part {
        self.emit(op, left.scalar, &[left.id, right.id])
    }

    /// Combines a part with a constant, which is nothing to do if that is zero.
    pub fn apply(&mut self, op: Op, part: Part, constant: u64) -> Part {
        if constant == 0 {
            return part;
        }
        let constant = self.number(Scalar::Int(part.scalar.held_bits()), constant);
        self.combine(op, part, constant)
    }

    pub fn compare(&mut self, op: Op, left: Part, right: Part) -> Part {
        let ty = self.binary.bool_type();
        let condition = self.emit_typed(op, ty, &[left.id, right.id]);
        let [no, yes] = [0, 1].map(|bit| self.binary.number(Scalar::BOOL, bit));
        let result = self.emit(Op::Select, Scalar::BOOL, &[condition, yes, no]);
        self.body.conditions.insert(result.id, condition);
        result
    }

    /// SPIR-V's Boolean for a one-bit integer.
    pub fn condition(&mut self, bit: Part) -> Id {
        if let Some(&condition) = self.body.conditions.get(&bit.id) {
            return condition;
        }
        let (ty, zero) = (self.binary.bool_type(), self.zero(bit.scalar));
        self.emit_typed(Op::INotEqual, ty, &[bit.id, zero.id])
    }

    pub fn select(&mut self, bit: Part, yes: Part, no: Part) -> Part {
        let condition = self.condition(bit);
        self.emit(Op::Select, yes.scalar, &[condition, yes.id, no.id])
    }

    /// Clears what lies above an integer of odd width.
    pub fn trim(&mut self, part: Part) -> Part {
        if part.scalar.has_odd_width() {
            self.apply(Op::BitwiseAnd, part, part.scalar.mask())
        } else {
            part
        }
    }

    /// Fills what lies above an integer of odd width with its sign.
    pub fn spread_sign(&mut self, part: Part) -> Part {
        let unused = u64::from(part.scalar.held_bits() - part.scalar.bits());
        let raised = self.apply(Op::ShiftLeftLogical, part, unused);
        self.apply(Op::ShiftRightArithmetic, raised, unused)
    }

    pub fn resize(&mut self, mut part: Part, scalar: Scalar, is_signed: bool) -> Part {
        if is_signed {
            part = self.spread_sign(part);
        }
        if part.scalar.held_bits() != scalar.held_bits() {
            let op = if is_signed {
                Op::SConvert
            } else {
                Op::UConvert
            };
            part = self.emit(op, scalar, &[part.id]);
        }
        self.trim(Part { scalar, ..part })
    }

    /// The same bits as another scalar of that width.
    pub fn reinterpret(&mut self, part: Part, scalar: Scalar) -> Part {
        let op = match (part.scalar, scalar) {
            (from, to) if from == to => return part,
            (Scalar::Pointer(_), _) => Op::ConvertPtrToU,
            (_, Scalar::Pointer(_)) => Op::ConvertUToPtr,
            _ => Op::Bitcast,
        };
        self.emit(op, scalar, &[part.id])
    }

    pub fn integer_of(&mut self, part: Part) -> Part {
        self.reinterpret(part, Scalar::Int(part.scalar.bits()))
    }

    /// Changes the width of an integer that has, or gets, two parts.
    pub fn resize_wide(
        &mut self,
        parts: &[Part],
        scalars: &[Scalar],
        is_signed: bool,
    ) -> Vec<Part> {
        let low = self.resize(parts[0], scalars[0], is_signed);
        let Some(&scalar) = scalars.get(1) else {
            return vec![low];
        };
        let high = match parts.get(1) {
            Some(&high) => high,
            None if is_signed => self.apply(Op::ShiftRightArithmetic, low, 63),
            None => self.zero(scalar),
        };
        vec![low, self.resize(high, scalar, is_signed)]
    }

    /// The same row of bits, cut into other scalars.
    pub fn regroup(&mut self, parts: &[Part], scalars: &[Scalar]) -> Vec<Part> {
        let sources: Vec<Part> = parts.iter().map(|&part| self.integer_of(part)).collect();
        // In either row, only the last can have another width than the first.
        let (from, to) = (parts[0].scalar.bits() as usize, scalars[0].bits() as usize);
        let gather = |(index, &scalar): (usize, &Scalar)| {
            let (start, integer) = (index * to, Scalar::Int(scalar.bits()));
            let mut result = self.zero(integer);
            let overlapping = start / from..(start + scalar.bits() as usize).div_ceil(from);
            for (at, &source) in overlapping.zip(&sources[start / from..]) {
                let skipped = start.saturating_sub(at * from) as u64;
                let piece = self.apply(Op::ShiftRightLogical, source, skipped);
                let piece = self.resize(piece, integer, false);
                let place = (at * from).saturating_sub(start) as u64;
                let piece = self.apply(Op::ShiftLeftLogical, piece, place);
                result = if place == 0 {
                    piece
                } else {
                    self.combine(Op::BitwiseOr, result, piece)
                };
            }
            let result = self.trim(result);
            self.reinterpret(result, scalar)
        };
        scalars.iter().enumerate().map(gather).collect()
    }
}
