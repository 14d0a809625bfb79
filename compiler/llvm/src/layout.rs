//! Sizes, alignments and field offsets of types.

use crate::text::c_string;
use crate::{Type, TypeKind, Value};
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

    /// What a `getelementptr` adds to its pointer: a constant, and each other index times a scale.
    pub fn address_terms<'c>(&self, gep: Value<'c>) -> (i64, Vec<(Value<'c>, i64)>) {
        let (mut constant, mut terms) = (0_i64, Vec::new());
        let mut ty = gep.indexed_type();
        for (position, index) in gep.operands().into_iter().skip(1).enumerate() {
            if position > 0 && ty.is_struct() {
                let field = index.as_int().expect("a field index is constant") as usize;
                constant = constant.wrapping_add(self.field_offset(ty, field) as i64);
                ty = ty.fields()[field];
                continue;
            }
            if position > 0 {
                ty = ty.element();
            }
            let scale = self.size_of(ty) as i64;
            match index.as_int() {
                Some(index) => constant = constant.wrapping_add(index.wrapping_mul(scale)),
                None => terms.push((index, scale)),
            }
        }
        (constant, terms)
    }
}

impl Drop for DataLayout {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetData(self.0));
    }
}
