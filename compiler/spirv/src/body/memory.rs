//! Variables, loads, stores, copies and addresses.

use gantry_llvm::Result;
use rspirv::spirv::{Decoration, MemoryAccess, Op};

use super::{Body, Outcome, nothing};
use crate::instruction::Instruction;
use crate::program::Value;
use crate::types::{LONG, Type};

/// The memory operands of an access.
struct Access {
    is_volatile: bool,
    alignment: Option<u32>,
}

impl Access {
    /// Reads one set of operands and moves past it.
    fn take(words: &mut &[u32]) -> Self {
        let mask = MemoryAccess::from_bits_retain(words.split_off_first().copied().unwrap_or(0));
        let alignment = mask
            .contains(MemoryAccess::ALIGNED)
            .then(|| words.split_off_first());
        let alignment = alignment.flatten().copied().filter(|&bytes| bytes > 0);
        // Each of these has one operand.
        let skipped = MemoryAccess::MAKE_POINTER_AVAILABLE
            | MemoryAccess::MAKE_POINTER_VISIBLE
            | MemoryAccess::ALIAS_SCOPE_INTEL_MASK
            | MemoryAccess::NO_ALIAS_INTEL_MASK;
        *words = words
            .get((mask & skipped).iter().count()..)
            .unwrap_or_default();
        Self {
            is_volatile: mask.contains(MemoryAccess::VOLATILE),
            alignment,
        }
    }

    /// A whole `load` or `store` instruction.
    fn spell(&self, verb: &str, operands: String) -> String {
        let volatile = if self.is_volatile { "volatile" } else { "" };
        let alignment = self.alignment.map(|bytes| format!(", align {bytes}"));
        format!(
            "{verb} {volatile} {operands}{}",
            alignment.unwrap_or_default()
        )
    }
}

/// A constant expression for the size of a type.
fn size_of(ty: &Type) -> Value {
    Value::new(
        LONG,
        format!("ptrtoint (ptr getelementptr ({ty}, ptr null, i64 1) to i64)"),
    )
}

impl<'m> Body<'_, 'm> {
    pub(super) fn memory(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        let is_volatile = self.is_volatile(instruction, 0);
        let access = |index| {
            let mut access = Access::take(&mut instruction.words_from(index));
            access.is_volatile |= is_volatile;
            access
        };
        let code = match instruction.op {
            Op::Variable => return self.variable(instruction, ty).map(Some),
            Op::Load => access(1).spell("load", format!("{ty}, {}", self.operand(instruction, 0)?)),
            Op::Store => {
                let (pointer, value) =
                    (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
                access(2).spell("store", format!("{value}, {pointer}"))
            }
            Op::CopyMemory | Op::CopyMemorySized => self.copy(instruction)?,
            Op::AccessChain | Op::PtrAccessChain => {
                format!("getelementptr {}", self.chain(instruction)?)
            }
            Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain => {
                format!("getelementptr inbounds {}", self.chain(instruction)?)
            }
            Op::PtrDiff => return self.difference(instruction, ty).map(Some),
            Op::SizeOf => {
                let pointer = self.operand(instruction, 0)?;
                return Ok(Some(self.resize(
                    size_of(&self.program.pointee(&pointer.ty)?),
                    ty,
                    false,
                )));
            }
            // Only hints.
            Op::LifetimeStart
            | Op::LifetimeStop
            | Op::UntypedPrefetchKHR
            | Op::SubgroupBlockPrefetchINTEL => return Ok(Some(nothing())),
            _ => return Ok(None),
        };
        Ok(Some(self.emit(ty, code)))
    }

    /// Whether an operand points into a variable or a parameter that is decorated `Volatile`.
    fn is_volatile(&self, instruction: &Instruction<'_>, operand: usize) -> bool {
        instruction.operands.get(operand).is_some_and(|id| {
            self.volatile_pointers.contains(id)
                || self.program.annotations.has(*id, Decoration::Volatile)
        })
    }

    pub(super) fn note_volatile_pointer(&mut self, instruction: &Instruction<'_>) {
        let derives_pointer = matches!(
            instruction.op,
            Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain
                | Op::Bitcast
                | Op::CopyObject
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
        );
        if derives_pointer && self.is_volatile(instruction, 0) {
            self.volatile_pointers.insert(instruction.id);
        }
    }

    fn variable(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let (pointee, alignment) = (
            self.program.pointee(ty)?,
            self.program.alignment(instruction.id),
        );
        let variable = Value::new(ty.clone(), format!("%v{}", instruction.id));
        self.prologue
            .push(format!("{} = alloca {pointee}{alignment}", variable.text));
        if let Ok(initial) = instruction.word(1) {
            let initial = self.value(initial)?;
            self.statement(format!("store {initial}, {variable}{alignment}"));
        }
        Ok(variable)
    }

    fn chain(&mut self, instruction: &Instruction<'_>) -> Result<String> {
        let (base, indices) = (
            self.operand(instruction, 0)?,
            self.operands(instruction, 1)?,
        );
        self.program.access_chain(instruction, base, indices)
    }

    fn copy(&mut self, instruction: &Instruction<'_>) -> Result<String> {
        let (to, from) = (self.operand(instruction, 0)?, self.operand(instruction, 1)?);
        let (size, mut rest) = match instruction.op {
            Op::CopyMemory => (
                size_of(&self.program.pointee(&to.ty)?),
                instruction.words_from(2),
            ),
            _ => (self.operand(instruction, 2)?, instruction.words_from(3)),
        };
        let size = self.resize(size, &LONG, false);
        let (writing, reading) = (Access::take(&mut rest), Access::take(&mut rest));
        let is_decorated = (0..2).any(|operand| self.is_volatile(instruction, operand));
        let volatile = writing.is_volatile || reading.is_volatile || is_decorated;
        // The parser declares an intrinsic for the types that it is called with.
        Ok(format!(
            "call void @llvm.memcpy({to}, {from}, {size}, i1 {volatile})"
        ))
    }

    fn difference(&mut self, instruction: &Instruction<'_>, ty: &Type) -> Result<Value> {
        let pointers = [self.operand(instruction, 0)?, self.operand(instruction, 1)?];
        let size = size_of(&self.program.pointee(&pointers[0].ty)?);
        let [left, right] = pointers.map(|pointer| self.cast("ptrtoint", pointer, &LONG));
        let bytes = self.binary("sub", &left, &right);
        let elements = self.binary("sdiv", &bytes, &size);
        Ok(self.resize(elements, ty, true))
    }
}
