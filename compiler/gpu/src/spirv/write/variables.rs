//! Variables, and the initial contents of those at program scope.

use gantry_llvm::Opcode::*;
use gantry_llvm::{Error, Result, Type, Value};
use gantry_portable::space::{CONSTANT, GENERIC, LOCAL, PRIVATE};
use rspirv::spirv::{Decoration, Op, StorageClass};

use super::binary::{Id, put, storage_class};
use super::memory::unit;
use super::part::{Part, Scalar};
use super::{Writer, unsupported};

/// An instruction has at most 65535 words.
const MAX_ARRAY_BYTES: usize = 60_000;

/// A constant, or a piece of one, with its type.
#[derive(Clone, Copy)]
struct Typed {
    ty: Id,
    id: Id,
}

/// What a variable starts with: bytes, and at some offsets the addresses of variables.
struct Contents {
    bytes: Vec<u8>,
    pointers: Vec<(usize, Typed)>,
}

impl<'c> Writer<'_, 'c> {
    /// An array of `bytes` that holds values of a type.
    fn storage_type(&mut self, ty: Type<'c>, bytes: u64) -> Id {
        let unit = unit(ty, bytes);
        self.binary.array_type(unit, (bytes / unit.bytes()).max(1))
    }

    pub fn private_variable(&mut self, alloca: Value<'c>) -> Result<Part> {
        let count = alloca.operand(0).as_unsigned();
        let count = count.ok_or_else(|| unsupported(alloca))?;
        // IGC 1.0.12504 lays the lanes' copies side by side, whatever their alignment.
        let bytes = self.layout.size_of(alloca.allocated_type()) * count;
        let bytes = bytes.next_multiple_of(alloca.alignment().into());
        let ty = self.storage_type(alloca.allocated_type(), bytes);
        let (ty, id) = (self.binary.pointer_type(PRIVATE, ty), self.binary.new_id());
        put(
            &mut self.body.variables,
            Op::Variable,
            &[ty, id, StorageClass::Function as u32],
        );
        self.binary
            .decorate(id, Decoration::Alignment, &[alloca.alignment()]);
        Ok(self.emit(Op::Bitcast, Scalar::Pointer(PRIVATE), &[id]))
    }

    pub fn variable_address(&mut self, variable: Value<'c>) -> Result<Part> {
        let id = self.variable(variable)?;
        Ok(self.emit(Op::Bitcast, Scalar::of(variable.ty())?, &[id]))
    }

    fn variable(&mut self, variable: Value<'c>) -> Result<Id> {
        if let Some(&known) = self.variables.get(&variable) {
            let name = variable.name();
            let circle =
                format!("'{name}' leads back to its own address, which SPIR-V cannot express");
            return known.ok_or(Error(circle));
        }
        self.variables.insert(variable, None);
        let (space, value_type) = (
            variable.ty().address_space().unwrap_or_default(),
            variable.value_type(),
        );
        let (ty, initialiser) = match variable.initialiser().filter(|_| space != LOCAL) {
            None => (
                self.storage_type(value_type, self.layout.size_of(value_type)),
                None,
            ),
            Some(constant) => {
                let Typed { ty, id } = self.initialiser(constant)?;
                (ty, Some(id))
            }
        };
        let ty = self.binary.pointer_type(space, ty);
        let id = self.binary.variable(ty, storage_class(space), initialiser);
        let alignment = variable.alignment().max(self.layout.align_of(value_type));
        self.binary.name(id, &format!("variable{id}"));
        self.binary
            .decorate(id, Decoration::Alignment, &[alignment]);
        if space == CONSTANT {
            self.binary.decorate(id, Decoration::Constant, &[]);
        }
        self.variables.insert(variable, Some(id));
        Ok(id)
    }

    fn initialiser(&mut self, constant: Value<'c>) -> Result<Typed> {
        let size = self.layout.size_of(constant.ty());
        if constant.is_zero() || constant.is_undefined() {
            let ty = self.storage_type(constant.ty(), self.layout.size_of(constant.ty()));
            let id = self.binary.declare_constant(Op::ConstantNull, ty, &[]);
            return Ok(Typed { ty, id });
        }
        let mut contents = Contents {
            bytes: vec![0; size as usize],
            pointers: Vec::new(),
        };
        self.lay_out(constant, 0, &mut contents)?;

        let (mut pieces, mut start) = (Vec::new(), 0);
        for (offset, pointer) in contents.pointers {
            pieces.extend(self.arrays(constant.ty(), &contents.bytes[start..offset]));
            pieces.push(pointer);
            start = offset + size_of::<u64>();
        }
        pieces.extend(self.arrays(constant.ty(), &contents.bytes[start..]));
        if let [only] = pieces[..] {
            return Ok(only);
        }
        let (types, ids): (Vec<Id>, Vec<Id>) =
            pieces.iter().map(|piece| (piece.ty, piece.id)).unzip();
        let ty = self.binary.packed_struct_type(&types);
        let id = self
            .binary
            .declare_constant(Op::ConstantComposite, ty, &ids);
        Ok(Typed { ty, id })
    }

    /// Constant arrays that hold these bytes of a value of the type `owner`.
    fn arrays(&mut self, owner: Type<'c>, bytes: &[u8]) -> Vec<Typed> {
        let unit = unit(owner, bytes.len() as u64);
        let little_endian = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |high, &low| high << 8 | u64::from(low))
        };
        let array = |bytes: &[u8]| {
            let numbers = bytes.chunks(unit.bytes() as usize).map(little_endian);
            let elements: Vec<Id> = numbers.map(|bits| self.binary.number(unit, bits)).collect();
            let ty = self.binary.array_type(unit, elements.len() as u64);
            let id = self
                .binary
                .declare_constant(Op::ConstantComposite, ty, &elements);
            Typed { ty, id }
        };
        bytes.chunks(MAX_ARRAY_BYTES).map(array).collect()
    }

    fn lay_out(
        &mut self,
        constant: Value<'c>,
        offset: usize,
        contents: &mut Contents,
    ) -> Result<()> {
        if constant.is_zero() || constant.is_undefined() {
            return Ok(());
        }
        if let Some(members) = self.members(constant.ty()) {
            for (index, (start, _)) in members.into_iter().enumerate() {
                let member = self.constant_member(constant, index)?;
                self.lay_out(member, offset + start as usize, contents)?;
            }
            return Ok(());
        }
        let size = Scalar::of(constant.ty())?.bytes() as usize;
        match constant.opcode() {
            Some(LLVMIntToPtr) => self.lay_out(constant.operand(0), offset, contents)?,
            Some(LLVMPtrToInt) if size == 8 => {
                self.lay_out(constant.operand(0), offset, contents)?
            }
            _ if constant.ty().is_pointer() => contents
                .pointers
                .push((offset, self.constant_address(constant)?)),
            _ => {
                let bytes = self.bits_of(constant)?.to_le_bytes();
                contents.bytes[offset..][..size].copy_from_slice(&bytes[..size]);
            }
        }
        Ok(())
    }

    fn constant_address(&mut self, address: Value<'c>) -> Result<Typed> {
        let scalar = Scalar::of(address.ty())?;
        let operands = match address.opcode() {
            None if address.is_global_variable() => {
                vec![Op::Bitcast as u32, self.variable(address)?]
            }
            Some(LLVMAddrSpaceCast) if scalar == Scalar::Pointer(GENERIC) => {
                vec![
                    Op::PtrCastToGeneric as u32,
                    self.constant_address(address.operand(0))?.id,
                ]
            }
            Some(LLVMGetElementPtr) => {
                let base = self.constant_address(address.operand(0))?.id;
                let offset = self.layout.address_terms(address).0 as u64;
                vec![
                    Op::PtrAccessChain as u32,
                    base,
                    self.binary.number(Scalar::LONG, offset),
                ]
            }
            _ => return Err(unsupported(address)),
        };
        let ty = self.binary.scalar_type(scalar);
        let id = self
            .binary
            .declare_constant(Op::SpecConstantOp, ty, &operands);
        Ok(Typed { ty, id })
    }
}
