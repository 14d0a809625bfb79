//! Attributes of functions and calls.

use crate::text::copy_text;
use crate::{Context, Type, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMAttributeRef;
use std::marker::PhantomData;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Attribute<'c>(LLVMAttributeRef, PhantomData<&'c Context>);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AttributePlace {
    Function,
    Return,
    /// Counted from 0.
    Parameter(usize),
}

impl AttributePlace {
    fn index(self) -> u32 {
        match self {
            Self::Function => llvm_sys::LLVMAttributeFunctionIndex,
            Self::Return => llvm_sys::LLVMAttributeReturnIndex,
            Self::Parameter(index) => index as u32 + 1,
        }
    }
}

/// The number of an attribute that LLVM defines; any other name is a string attribute.
fn built_in_kind(name: &str) -> Option<u32> {
    let kind = ffi!(LLVMGetEnumAttributeKindForName(
        name.as_ptr().cast(),
        name.len()
    ));
    (kind != 0).then_some(kind)
}

impl Context {
    /// An attribute such as `noinline` (with value 0) or `align`.
    pub fn attribute(&self, name: &str, value: u64) -> Attribute<'_> {
        let kind = built_in_kind(name).expect("LLVM defines the attribute");
        Attribute(
            ffi!(LLVMCreateEnumAttribute(self.as_raw(), kind, value)),
            PhantomData,
        )
    }

    /// Says that an integer of up to 64 `bits` is at least `range.start` and below `range.end`.
    pub fn range_attribute(&self, bits: u32, range: std::ops::Range<u64>) -> Attribute<'_> {
        let kind = built_in_kind("range").expect("LLVM defines the attribute");
        let raw = ffi!(LLVMCreateConstantRangeAttribute(
            self.as_raw(),
            kind,
            bits,
            &range.start,
            &range.end
        ));
        Attribute(raw, PhantomData)
    }

    /// An attribute such as `byval`.
    pub fn type_attribute<'c>(&'c self, name: &str, ty: Type<'c>) -> Attribute<'c> {
        let kind = built_in_kind(name).expect("LLVM defines the attribute");
        Attribute(
            ffi!(LLVMCreateTypeAttribute(self.as_raw(), kind, ty.as_raw())),
            PhantomData,
        )
    }

    pub fn string_attribute(&self, key: &str, value: &str) -> Attribute<'_> {
        let raw = ffi!(LLVMCreateStringAttribute(
            self.as_raw(),
            key.as_ptr().cast(),
            key.len() as u32,
            value.as_ptr().cast(),
            value.len() as u32,
        ));
        Attribute(raw, PhantomData)
    }
}

impl<'c> Attribute<'c> {
    pub fn as_int(self) -> Option<u64> {
        (ffi!(LLVMIsEnumAttribute(self.0)) != 0).then(|| ffi!(LLVMGetEnumAttributeValue(self.0)))
    }

    pub fn as_type(self) -> Option<Type<'c>> {
        (ffi!(LLVMIsTypeAttribute(self.0)) != 0)
            .then(|| Type::new(ffi!(LLVMGetTypeAttributeValue(self.0))))
    }

    pub fn as_string(self) -> Option<String> {
        (ffi!(LLVMIsStringAttribute(self.0)) != 0).then(|| {
            let mut length = 0;
            let start = ffi!(LLVMGetStringAttributeValue(self.0, &mut length));
            copy_text(start, length as usize)
        })
    }
}

/// These take a function or a call.
impl<'c> Value<'c> {
    fn is_call_site(self) -> bool {
        assert!(self.is_call() || self.as_function().is_some());
        self.is_call()
    }

    pub fn add_attribute(self, place: AttributePlace, attribute: Attribute<'c>) {
        let add = if self.is_call_site() {
            LLVMAddCallSiteAttribute
        } else {
            LLVMAddAttributeAtIndex
        };
        ffi!(add(self.as_raw(), place.index(), attribute.0));
    }

    pub fn attribute(self, place: AttributePlace, name: &str) -> Option<Attribute<'c>> {
        let (raw, index) = (self.as_raw(), place.index());
        let (key, length) = (name.as_ptr().cast(), name.len() as u32);
        let found = match (self.is_call_site(), built_in_kind(name)) {
            (true, Some(kind)) => ffi!(LLVMGetCallSiteEnumAttribute(raw, index, kind)),
            (true, None) => ffi!(LLVMGetCallSiteStringAttribute(raw, index, key, length)),
            (false, Some(kind)) => ffi!(LLVMGetEnumAttributeAtIndex(raw, index, kind)),
            (false, None) => ffi!(LLVMGetStringAttributeAtIndex(raw, index, key, length)),
        };
        (!found.is_null()).then_some(Attribute(found, PhantomData))
    }

    /// The type that a `byval` parameter points to.
    pub fn by_value_type(self, index: usize) -> Option<Type<'c>> {
        self.attribute(AttributePlace::Parameter(index), "byval")?
            .as_type()
    }

    /// The alignment that a pointer parameter is promised.
    pub fn parameter_alignment(self, index: usize) -> Option<u64> {
        self.attribute(AttributePlace::Parameter(index), "align")?
            .as_int()
    }

    pub fn remove_attribute(self, place: AttributePlace, name: &str) {
        let (raw, index) = (self.as_raw(), place.index());
        let (key, length) = (name.as_ptr().cast(), name.len() as u32);
        match (self.is_call_site(), built_in_kind(name)) {
            (true, Some(kind)) => ffi!(LLVMRemoveCallSiteEnumAttribute(raw, index, kind)),
            (true, None) => ffi!(LLVMRemoveCallSiteStringAttribute(raw, index, key, length)),
            (false, Some(kind)) => ffi!(LLVMRemoveEnumAttributeAtIndex(raw, index, kind)),
            (false, None) => ffi!(LLVMRemoveStringAttributeAtIndex(raw, index, key, length)),
        }
    }
}
