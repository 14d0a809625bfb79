//! Sizes, alignments and field offsets of types.

use crate::text::c_string;
use crate::{Type, TypeKind};
use llvm_sys::target::*;

pub struct DataLayout(LLVMTargetDataRef);

impl DataLayout {
    pub(crate) fn new(description: &str) -> Self {
        Self(ffi!(LLVMCreateTargetData(c_string(description).as_ptr())))
    }

    /// The distance between two elements of an array of `ty`.
    pub fn size_of(&self, ty: Type<'_>) -> u64 {
        assert!(ty.is_sized());
        ffi!(LLVMABISizeOfType(self.0, ty.as_raw()))
    }

    /// The bytes that a store of `ty` may write.
    pub fn store_size_of(&self, ty: Type<'_>) -> u64 {
        assert!(ty.is_sized());
        ffi!(LLVMStoreSizeOfType(self.0, ty.as_raw()))
    }

    pub fn align_of(&self, ty: Type<'_>) -> u32 {
        assert!(ty.is_sized());
        ffi!(LLVMABIAlignmentOfType(self.0, ty.as_raw()))
    }

    pub fn field_offset(&self, structure: Type<'_>, field: usize) -> u64 {
        assert!(structure.kind() == TypeKind::LLVMStructTypeKind);
        ffi!(LLVMOffsetOfElement(
            self.0,
            structure.as_raw(),
            field as u32
        ))
    }
}

impl Drop for DataLayout {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetData(self.0));
    }
}
