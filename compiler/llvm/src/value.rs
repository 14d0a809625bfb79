//! What all values share: a type, a name, operands and users.

use crate::text::{copy_text, take_message};
use crate::{Context, Type, ValueKind};
use llvm_sys::LLVMValueKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;
use std::marker::PhantomData;

/// An instruction, argument, constant or global.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value<'c>(LLVMValueRef, PhantomData<&'c Context>);

/// A slice of values as the C API takes it. LLVM does not write through the pointer.
pub(crate) fn raw_values(values: &[Value<'_>]) -> *mut LLVMValueRef {
    values.as_ptr().cast_mut().cast()
}

impl<'c> Value<'c> {
    pub(crate) fn new(raw: LLVMValueRef) -> Self {
        Self::maybe(raw).expect("LLVM returned a value")
    }

    pub(crate) fn maybe(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn as_raw(self) -> LLVMValueRef {
        self.0
    }

    pub fn ty(self) -> Type<'c> {
        Type::new(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn kind(self) -> ValueKind {
        ffi!(LLVMGetValueKind(self.0))
    }

    pub fn is_instruction(self) -> bool {
        self.kind() == LLVMInstructionValueKind
    }

    /// Whether this is a constant; the address of a global is one.
    pub fn is_constant(self) -> bool {
        ffi!(LLVMIsConstant(self.0)) != 0
    }

    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.0, &mut length));
        copy_text(start, length)
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn operand_count(self) -> usize {
        if ffi!(LLVMIsAUser(self.0)).is_null() {
            return 0;
        }
        ffi!(LLVMGetNumOperands(self.0)) as usize
    }

    pub fn operand(self, index: usize) -> Self {
        assert!(index < self.operand_count());
        Self::new(ffi!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> Vec<Self> {
        (0..self.operand_count())
            .filter_map(|index| Self::maybe(ffi!(LLVMGetOperand(self.0, index as u32))))
            .collect()
    }

    pub fn set_operand(self, index: usize, value: Self) {
        assert!(self.is_instruction() && index < self.operand_count());
        ffi!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// The user of each use, so a user may appear more than once. LLVM keeps no uses of literals.
    pub fn users(self) -> Vec<Self> {
        let mut users = Vec::new();
        if self.is_constant() && self.operand_count() == 0 && !self.is_global() {
            return users;
        }
        let mut next = ffi!(LLVMGetFirstUse(self.0));
        while !next.is_null() {
            users.push(Self::new(ffi!(LLVMGetUser(next))));
            next = ffi!(LLVMGetNextUse(next));
        }
        users
    }

    pub fn replace_all_uses_with(self, replacement: Self) {
        assert!(
            self.ty() == replacement.ty(),
            "{self:?} cannot become {replacement:?}"
        );
        ffi!(LLVMReplaceAllUsesWith(self.0, replacement.0));
    }

    fn has_alignment(self) -> bool {
        use crate::Opcode::*;
        let accesses = matches!(
            self.opcode(),
            Some(LLVMAlloca | LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg)
        );
        self.is_global_variable()
            || self.as_function().is_some()
            || (accesses && self.is_instruction())
    }

    /// The alignment of a global, an alloca or a memory access; 0 for a global that states none.
    pub fn alignment(self) -> u32 {
        assert!(self.has_alignment());
        ffi!(LLVMGetAlignment(self.0))
    }

    pub fn set_alignment(self, bytes: u32) {
        assert!(self.has_alignment() && bytes.is_power_of_two());
        ffi!(LLVMSetAlignment(self.0, bytes));
    }
}

impl std::fmt::Debug for Value<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&take_message(ffi!(LLVMPrintValueToString(self.0))))
    }
}
