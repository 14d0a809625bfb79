//! Basic blocks.

use crate::{Context, Function, Opcode, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBasicBlockRef;
use std::iter::successors;
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Block<'c>(LLVMBasicBlockRef, PhantomData<&'c Context>);

impl<'c> Block<'c> {
    pub(crate) fn new(raw: LLVMBasicBlockRef) -> Self {
        Self::maybe(raw).expect("LLVM returned a block")
    }

    pub(crate) fn maybe(raw: LLVMBasicBlockRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    pub fn as_raw(self) -> LLVMBasicBlockRef {
        self.0
    }

    /// The block as an operand of a terminator.
    pub fn as_value(self) -> Value<'c> {
        Value::new(ffi!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn function(self) -> Function<'c> {
        let parent = Value::new(ffi!(LLVMGetBasicBlockParent(self.0)));
        parent
            .as_function()
            .expect("a block's parent is a function")
    }

    /// The constant `blockaddress`.
    pub fn address(self) -> Value<'c> {
        Value::new(ffi!(LLVMBlockAddress(self.function().as_raw(), self.0)))
    }

    pub fn first_instruction(self) -> Option<Value<'c>> {
        Value::maybe(ffi!(LLVMGetFirstInstruction(self.0)))
    }

    pub fn instructions(self) -> Vec<Value<'c>> {
        successors(self.first_instruction(), |each| each.next_instruction()).collect()
    }

    pub fn phis(self) -> Vec<Value<'c>> {
        successors(self.first_instruction(), |each| each.next_instruction())
            .take_while(|each| each.is(Opcode::LLVMPHI))
            .collect()
    }

    pub fn terminator(self) -> Option<Value<'c>> {
        Value::maybe(ffi!(LLVMGetBasicBlockTerminator(self.0)))
    }

    /// The target of each outgoing edge. For a conditional branch, the true edge is first.
    pub fn successors(self) -> Vec<Self> {
        let Some(terminator) = self.terminator().map(Value::as_raw) else {
            return Vec::new();
        };
        (0..ffi!(LLVMGetNumSuccessors(terminator)))
            .map(|index| Self::new(ffi!(LLVMGetSuccessor(terminator, index))))
            .collect()
    }

    /// Redirects one outgoing edge. Phis are left as they are.
    pub fn set_successor(self, index: usize, target: Self) {
        assert!(index < self.successors().len());
        let terminator = ffi!(LLVMGetBasicBlockTerminator(self.0));
        ffi!(LLVMSetSuccessor(terminator, index as u32, target.0));
    }

    /// The source of each incoming edge.
    pub fn predecessors(self) -> Vec<Self> {
        let users = self.as_value().users();
        users
            .into_iter()
            .filter(|user| user.is_instruction())
            .map(Value::block)
            .collect()
    }

    pub fn move_before(self, other: Self) {
        ffi!(LLVMMoveBasicBlockBefore(self.0, other.0));
    }

    pub fn move_after(self, other: Self) {
        ffi!(LLVMMoveBasicBlockAfter(self.0, other.0));
    }

    /// Erases a block that nothing branches to.
    pub fn erase(self) {
        self.instructions().into_iter().rev().for_each(Value::erase);
        assert!(self.predecessors().is_empty());
        ffi!(LLVMDeleteBasicBlock(self.0));
    }
}
