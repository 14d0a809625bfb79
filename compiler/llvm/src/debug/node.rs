//! The nodes of debug information, which the C API shows mostly as lists of operands.

use std::marker::PhantomData;
use std::ptr::null_mut;

use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::{LLVMDIBuilderRef, LLVMMetadataRef};

use crate::{Context, Module};

/// The places of operands, as LLVM's `DebugInfoMetadata.h` has them.
pub(super) mod operand {
    pub const FILE_NAME: usize = 0;
    pub const FILE_DIRECTORY: usize = 1;
    pub const SCOPE_FILE: usize = 0;
    pub const SCOPE_PARENT: usize = 1;
    pub const SUBPROGRAM_LINKAGE_NAME: usize = 3;
    pub const SUBPROGRAM_UNIT: usize = 5;
    pub const VARIABLE_NAME: usize = 1;
    pub const VARIABLE_TYPE: usize = 3;
}

/// `node` is not null.
pub(super) fn get(context: &Context, node: LLVMMetadataRef, index: usize) -> LLVMMetadataRef {
    let node = ffi!(LLVMMetadataAsValue(context.as_raw(), node));
    let mut operands = vec![null_mut(); ffi!(LLVMGetMDNodeNumOperands(node)) as usize];
    ffi!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
    match operands.get(index) {
        Some(&operand) if !operand.is_null() => ffi!(LLVMValueAsMetadata(operand)),
        _ => null_mut(),
    }
}

/// `node` is not null, and has that operand.
pub(super) fn set(context: &Context, node: LLVMMetadataRef, index: usize, new: LLVMMetadataRef) {
    let node = ffi!(LLVMMetadataAsValue(context.as_raw(), node));
    ffi!(LLVMReplaceMDNodeOperandWith(node, index as u32, new));
}

/// The subprogram that a scope within a function belongs to.
pub(super) fn subprogram_of(context: &Context, mut scope: LLVMMetadataRef) -> LLVMMetadataRef {
    while !scope.is_null() && !is_subprogram(scope) {
        scope = get(context, scope, operand::SCOPE_PARENT);
    }
    scope
}

fn is_subprogram(node: LLVMMetadataRef) -> bool {
    matches!(
        ffi!(LLVMGetMetadataKind(node)),
        LLVMMetadataKind::LLVMDISubprogramMetadataKind
    )
}

/// The location in the outermost of the functions that were inlined into one another.
pub(super) fn outermost(mut location: LLVMMetadataRef) -> LLVMMetadataRef {
    loop {
        let call = ffi!(LLVMDILocationGetInlinedAt(location));
        if call.is_null() {
            return location;
        }
        location = call;
    }
}

pub(super) fn location(
    context: &Context,
    (line, column): (u32, u32),
    scope: LLVMMetadataRef,
    inlined_at: LLVMMetadataRef,
) -> LLVMMetadataRef {
    ffi!(LLVMDIBuilderCreateDebugLocation(
        context.as_raw(),
        line,
        column,
        scope,
        inlined_at
    ))
}

/// Makes nodes for a module that has its compile units already.
pub(super) struct NodeBuilder<'m>(pub LLVMDIBuilderRef, PhantomData<&'m ()>);

impl<'m> NodeBuilder<'m> {
    pub(super) fn new(module: &'m Module<'_>) -> Self {
        Self(ffi!(LLVMCreateDIBuilder(module.as_raw())), PhantomData)
    }

    pub(super) fn expression(&self, operations: &[u64]) -> LLVMMetadataRef {
        ffi!(LLVMDIBuilderCreateExpression(
            self.0,
            operations.as_ptr().cast_mut(),
            operations.len()
        ))
    }
}

impl Drop for NodeBuilder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeDIBuilder(self.0));
    }
}
