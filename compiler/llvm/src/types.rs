//! Types.

use crate::text::{copy_c_string, take_message};
use crate::{Context, TypeKind};
use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type<'c>(LLVMTypeRef, PhantomData<&'c Context>);

/// A slice of types as the C API takes it. LLVM does not write through the pointer.
pub(crate) fn raw_types(types: &[Type<'_>]) -> *mut LLVMTypeRef {
    types.as_ptr().cast_mut().cast()
}

impl Context {
    pub fn void_type(&self) -> Type<'_> {
        Type::new(ffi!(LLVMVoidTypeInContext(self.as_raw())))
    }

    pub fn int_type(&self, bits: u32) -> Type<'_> {
        Type::new(ffi!(LLVMIntTypeInContext(self.as_raw(), bits)))
    }

    pub fn float_type(&self) -> Type<'_> {
        Type::new(ffi!(LLVMFloatTypeInContext(self.as_raw())))
    }

    pub fn double_type(&self) -> Type<'_> {
        Type::new(ffi!(LLVMDoubleTypeInContext(self.as_raw())))
    }

    pub fn pointer_type(&self, address_space: u32) -> Type<'_> {
        Type::new(ffi!(LLVMPointerTypeInContext(self.as_raw(), address_space)))
    }

    pub fn struct_type<'c>(&'c self, fields: &[Type<'c>], packed: bool) -> Type<'c> {
        let count = fields.len() as u32;
        Type::new(ffi!(LLVMStructTypeInContext(
            self.as_raw(),
            raw_types(fields),
            count,
            packed.into()
        )))
    }
}

impl<'c> Type<'c> {
    pub(crate) fn new(raw: LLVMTypeRef) -> Self {
        assert!(!raw.is_null());
        Self(raw, PhantomData)
    }

    pub fn as_raw(self) -> LLVMTypeRef {
        self.0
    }

    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    /// A vector of `count` elements of this type.
    pub fn vector(self, count: u32) -> Self {
        Self::new(ffi!(LLVMVectorType(self.0, count)))
    }

    /// An array of `count` elements of this type.
    pub fn array(self, count: u64) -> Self {
        Self::new(ffi!(LLVMArrayType2(self.0, count)))
    }

    /// The type of a function that returns this type.
    pub fn function(self, parameters: &[Type<'c>]) -> Self {
        Self::new(ffi!(LLVMFunctionType(
            self.0,
            raw_types(parameters),
            parameters.len() as u32,
            0
        )))
    }

    pub fn is_void(self) -> bool {
        self.kind() == LLVMVoidTypeKind
    }

    pub fn is_int(self) -> bool {
        self.kind() == LLVMIntegerTypeKind
    }

    /// Whether this is `half`, `float` or `double`.
    pub fn is_float(self) -> bool {
        matches!(
            self.kind(),
            LLVMHalfTypeKind | LLVMFloatTypeKind | LLVMDoubleTypeKind
        )
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == LLVMVectorTypeKind
    }

    pub fn is_array(self) -> bool {
        self.kind() == LLVMArrayTypeKind
    }

    pub fn is_struct(self) -> bool {
        self.kind() == LLVMStructTypeKind
    }

    pub fn is_sized(self) -> bool {
        ffi!(LLVMTypeIsSized(self.0)) != 0
    }

    /// The width of an integer or floating-point type.
    pub fn bits(self) -> Option<u32> {
        match self.kind() {
            LLVMIntegerTypeKind => Some(ffi!(LLVMGetIntTypeWidth(self.0))),
            LLVMHalfTypeKind => Some(16),
            LLVMFloatTypeKind => Some(32),
            LLVMDoubleTypeKind => Some(64),
            _ => None,
        }
    }

    /// The address space of a pointer type.
    pub fn address_space(self) -> Option<u32> {
        self.is_pointer()
            .then(|| ffi!(LLVMGetPointerAddressSpace(self.0)))
    }

    /// The element type of an array or vector.
    pub fn element(self) -> Self {
        assert!(self.is_array() || self.is_vector());
        Self::new(ffi!(LLVMGetElementType(self.0)))
    }

    /// The element type of a vector; any other type is its own scalar.
    pub fn scalar(self) -> Self {
        if self.is_vector() {
            self.element()
        } else {
            self
        }
    }

    /// The number of elements of an array or vector.
    pub fn element_count(self) -> u64 {
        if self.is_vector() {
            return ffi!(LLVMGetVectorSize(self.0)).into();
        }
        assert!(self.is_array());
        ffi!(LLVMGetArrayLength2(self.0))
    }

    pub fn fields(self) -> Vec<Self> {
        assert!(self.is_struct());
        (0..ffi!(LLVMCountStructElementTypes(self.0)))
            .map(|index| Self::new(ffi!(LLVMStructGetTypeAtIndex(self.0, index))))
            .collect()
    }

    pub fn return_type(self) -> Self {
        assert!(self.kind() == LLVMFunctionTypeKind);
        Self::new(ffi!(LLVMGetReturnType(self.0)))
    }

    pub fn parameter_types(self) -> Vec<Self> {
        assert!(self.kind() == LLVMFunctionTypeKind);
        let mut raw = vec![std::ptr::null_mut(); ffi!(LLVMCountParamTypes(self.0)) as usize];
        ffi!(LLVMGetParamTypes(self.0, raw.as_mut_ptr()));
        raw.into_iter().map(Self::new).collect()
    }

    /// The name of a target extension type, such as `spirv.Image`.
    pub fn target_extension_name(self) -> Option<String> {
        (self.kind() == LLVMTargetExtTypeKind)
            .then(|| copy_c_string(ffi!(LLVMGetTargetExtTypeName(self.0))))
    }
}

impl std::fmt::Debug for Type<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&take_message(ffi!(LLVMPrintTypeToString(self.0))))
    }
}
