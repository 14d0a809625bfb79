//! Making and reading constants.

use crate::text::copy_bytes;
use crate::value::raw_values;
use crate::{Type, Value};
use llvm_sys::LLVMValueKind::*;
use llvm_sys::core::*;

impl<'c> Type<'c> {
    /// An integer, truncated or sign-extended to this type; a vector gets it in every element.
    pub fn const_int(self, value: i64) -> Value<'c> {
        if self.is_vector() {
            return self
                .element()
                .const_int(value)
                .const_splat(self.element_count() as u32);
        }
        assert!(self.is_int());
        let unused = 64_u32.saturating_sub(self.bits().unwrap_or(64));
        let value = (value << unused) >> unused;
        Value::new(ffi!(LLVMConstInt(self.as_raw(), value as u64, 1)))
    }

    /// A floating-point number; a vector gets it in every element.
    pub fn const_float(self, value: f64) -> Value<'c> {
        assert!(self.scalar().is_float());
        Value::new(ffi!(LLVMConstReal(self.as_raw(), value)))
    }

    pub fn zero(self) -> Value<'c> {
        Value::new(ffi!(LLVMConstNull(self.as_raw())))
    }

    pub fn poison(self) -> Value<'c> {
        Value::new(ffi!(LLVMGetPoison(self.as_raw())))
    }

    /// A constant of this array, vector or struct type.
    pub fn const_aggregate(self, elements: &[Value<'c>]) -> Value<'c> {
        assert!(elements.iter().all(|element| element.is_constant()));
        let (raw, count) = (raw_values(elements), elements.len());
        if self.is_struct() {
            assert!(self.fields().len() == count);
            return Value::new(ffi!(LLVMConstNamedStruct(self.as_raw(), raw, count as u32)));
        }
        assert!(self.element_count() == count as u64);
        if self.is_vector() {
            return Value::new(ffi!(LLVMConstVector(raw, count as u32)));
        }
        Value::new(ffi!(LLVMConstArray2(
            self.element().as_raw(),
            raw,
            count as u64
        )))
    }
}

impl<'c> Value<'c> {
    /// A vector with this constant in each of its `count` elements.
    pub fn const_splat(self, count: u32) -> Self {
        self.ty()
            .vector(count)
            .const_aggregate(&vec![self; count as usize])
    }

    fn is_small_int(self) -> bool {
        self.kind() == LLVMConstantIntValueKind && self.ty().bits().is_some_and(|bits| bits <= 64)
    }

    /// The value of an integer constant, sign-extended.
    pub fn as_int(self) -> Option<i64> {
        self.is_small_int()
            .then(|| ffi!(LLVMConstIntGetSExtValue(self.as_raw())))
    }

    /// The value of an integer constant, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.is_small_int()
            .then(|| ffi!(LLVMConstIntGetZExtValue(self.as_raw())))
    }

    pub fn as_float(self) -> Option<f64> {
        let is_number = self.kind() == LLVMConstantFPValueKind && self.ty().is_float();
        is_number.then(|| ffi!(LLVMConstRealGetDouble(self.as_raw(), &mut 0)))
    }

    /// The contents of a constant array of `i8`, terminator included.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        let ty = self.ty();
        if !ty.is_array() || ty.element().bits() != Some(8) {
            return None;
        }
        match self.kind() {
            LLVMConstantAggregateZeroValueKind => Some(vec![0; ty.element_count() as usize]),
            LLVMConstantDataArrayValueKind => {
                let mut length = 0;
                let start = ffi!(LLVMGetAsString(self.as_raw(), &mut length));
                Some(copy_bytes(start, length))
            }
            _ => None,
        }
    }

    /// One element of a constant array, vector or struct.
    pub fn const_element(self, index: usize) -> Option<Self> {
        let ty = self.ty();
        if !self.is_constant() || !(ty.is_array() || ty.is_vector() || ty.is_struct()) {
            return None;
        }
        Self::maybe(ffi!(LLVMGetAggregateElement(self.as_raw(), index as u32)))
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.as_raw())) != 0
    }

    /// Whether this is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        ffi!(LLVMIsUndef(self.as_raw())) != 0
    }

    pub fn is_constant_expression(self) -> bool {
        self.kind() == LLVMConstantExprValueKind
    }
}

impl crate::Context {
    /// An array of bytes, with no terminator.
    pub fn const_bytes(&self, bytes: &[u8]) -> Value<'_> {
        Value::new(ffi!(LLVMConstStringInContext2(
            self.as_raw(),
            bytes.as_ptr().cast(),
            bytes.len(),
            1
        )))
    }
}
