//! Building and taking apart vectors, arrays and structs.

use gantry_llvm::Result;
use rspirv::spirv::Op;

use super::{Body, Outcome};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::Type;

impl<'m> Body<'_, 'm> {
    pub(super) fn composite(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        Ok(Some(match instruction.op {
            Op::CopyObject => self.operand(instruction, 0)?,
            Op::CopyLogical => {
                let value = self.operand(instruction, 0)?;
                self.copy_members(value, ty)?
            }
            Op::CompositeConstruct => {
                let mut parts = self.operands(instruction, 0)?;
                if matches!(ty, Type::Vector(..)) {
                    parts = parts.iter().flat_map(|part| self.lanes(part)).collect();
                }
                self.assemble(ty, parts)
            }
            Op::CompositeExtract => {
                let whole = self.operand(instruction, 0)?;
                let mut path = instruction.words_from(1).iter();
                path.try_fold(whole, |whole, &index| self.extract(&whole, index.into()))?
            }
            Op::CompositeInsert => {
                let (part, whole) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
                self.insert_deeply(whole, instruction.words_from(2), part)?
            }
            Op::VectorExtractDynamic => {
                let (vector, index) =
                    (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
                self.emit(ty, format!("extractelement {vector}, {index}"))
            }
            Op::VectorInsertDynamic => {
                let operands = crate::types::list(self.operands(instruction, 0)?);
                self.emit(ty, format!("insertelement {operands}"))
            }
            Op::VectorShuffle => {
                let vectors = [self.operand(instruction, 0)?, self.operand(instruction, 1)?];
                // The two may differ in length, which LLVM's shuffle does not allow.
                let lanes: Vec<Value> = vectors
                    .iter()
                    .flat_map(|vector| self.lanes(vector))
                    .collect();
                let undefined = Value::new(ty.scalar().clone(), "undef");
                let pick = |&index: &u32| lanes.get(index as usize).unwrap_or(&undefined).clone();
                self.assemble(ty, instruction.words_from(2).iter().map(pick).collect())
            }
            _ => return Ok(None),
        }))
    }

    /// The elements of a vector, or else the value itself.
    pub(super) fn lanes(&mut self, value: &Value) -> Vec<Value> {
        let Type::Vector(element, lanes) = &value.ty else {
            return vec![value.clone()];
        };
        let extract = |lane| self.emit(element, format!("extractelement {value}, i32 {lane}"));
        (0..*lanes).map(extract).collect()
    }

    /// A composite from its parts, or a scalar from itself.
    pub(super) fn assemble(&mut self, ty: &Type, parts: Vec<Value>) -> Value {
        let parts = parts.into_iter().zip(0..);
        parts.fold(Value::new(ty.clone(), "undef"), |whole, (part, index)| {
            self.insert(whole, index, part)
        })
    }

    fn extract(&mut self, whole: &Value, index: u64) -> Result<Value> {
        let code = match whole.ty {
            Type::Vector(..) => format!("extractelement {whole}, i32 {index}"),
            _ => format!("extractvalue {whole}, {index}"),
        };
        Ok(self.emit(&whole.ty.member(index)?, code))
    }

    fn insert(&mut self, whole: Value, index: u64, part: Value) -> Value {
        match whole.ty {
            Type::Vector(..) => self.emit(
                &whole.ty,
                format!("insertelement {whole}, {part}, i32 {index}"),
            ),
            Type::Array(..) | Type::Struct(..) => {
                self.emit(&whole.ty, format!("insertvalue {whole}, {part}, {index}"))
            }
            _ => part,
        }
    }

    fn insert_deeply(&mut self, whole: Value, path: &[u32], part: Value) -> Result<Value> {
        let Some((&index, rest)) = path.split_first() else {
            return Ok(part);
        };
        let inner = self.extract(&whole, index.into())?;
        let inner = self.insert_deeply(inner, rest, part)?;
        Ok(self.insert(whole, index.into(), inner))
    }

    /// Copies between types that have the same members but different names.
    fn copy_members(&mut self, value: Value, to: &Type) -> Result<Value> {
        const MAX_MEMBERS: u64 = 1 << 16;
        let count = match to {
            _ if value.ty.to_string() == to.to_string() => return Ok(value),
            Type::Array(_, length @ ..=MAX_MEMBERS) => *length,
            Type::Struct(_, fields) => fields.len() as u64,
            _ => refuse!("{} cannot be copied to {to}", value.ty),
        };
        let mut parts = Vec::new();
        for index in 0..count {
            let part = self.extract(&value, index)?;
            parts.push(self.copy_members(part, &to.member(index)?)?);
        }
        Ok(self.assemble(to, parts))
    }
}
