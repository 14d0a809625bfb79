//! Global variables, and what they share with functions.

use crate::text::c_string;
use crate::{Linkage, Module, Type, Value, ValueKind, Visibility};
use llvm_sys::comdat::LLVMSetComdat;
use llvm_sys::core::*;
use std::iter::successors;

impl<'c> Module<'c> {
    pub fn globals(&self) -> Vec<Value<'c>> {
        let first = Value::maybe(ffi!(LLVMGetFirstGlobal(self.as_raw())));
        successors(first, |global| {
            Value::maybe(ffi!(LLVMGetNextGlobal(global.as_raw())))
        })
        .collect()
    }

    pub fn global(&self, name: &str) -> Option<Value<'c>> {
        Value::maybe(ffi!(LLVMGetNamedGlobal(
            self.as_raw(),
            c_string(name).as_ptr()
        )))
    }

    pub fn add_global(&self, name: &str, ty: Type<'c>, address_space: u32) -> Value<'c> {
        let name = c_string(name);
        Value::new(ffi!(LLVMAddGlobalInAddressSpace(
            self.as_raw(),
            ty.as_raw(),
            name.as_ptr(),
            address_space
        )))
    }

    /// Gives a function or a global variable another name.
    pub fn add_alias(&self, name: &str, global: Value<'c>) -> Value<'c> {
        let (name, ty) = (c_string(name), global.value_type());
        let space = global.ty().address_space().unwrap_or_default();
        Value::new(ffi!(LLVMAddAlias2(
            self.as_raw(),
            ty.as_raw(),
            space,
            global.as_raw(),
            name.as_ptr()
        )))
    }

    pub fn aliases(&self) -> Vec<Value<'c>> {
        let first = Value::maybe(ffi!(LLVMGetFirstGlobalAlias(self.as_raw())));
        successors(first, |alias| {
            Value::maybe(ffi!(LLVMGetNextGlobalAlias(alias.as_raw())))
        })
        .collect()
    }
}

impl<'c> Value<'c> {
    /// Whether this is a global variable, a function or an alias.
    pub fn is_global(self) -> bool {
        !ffi!(LLVMIsAGlobalValue(self.as_raw())).is_null()
    }

    pub fn is_global_variable(self) -> bool {
        self.kind() == ValueKind::LLVMGlobalVariableValueKind
    }

    /// The type of what a global holds, as opposed to the type of its address.
    pub fn value_type(self) -> Type<'c> {
        assert!(self.is_global());
        Type::new(ffi!(LLVMGlobalGetValueType(self.as_raw())))
    }

    pub fn is_declaration(self) -> bool {
        assert!(self.is_global());
        ffi!(LLVMIsDeclaration(self.as_raw())) != 0
    }

    pub fn linkage(self) -> Linkage {
        assert!(self.is_global());
        ffi!(LLVMGetLinkage(self.as_raw()))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        assert!(self.is_global());
        ffi!(LLVMSetLinkage(self.as_raw(), linkage));
    }

    /// Takes a definition out of the group that a linker would keep or drop together.
    pub fn leave_comdat(self) {
        assert!(self.is_global());
        ffi!(LLVMSetComdat(self.as_raw(), std::ptr::null_mut()));
    }

    pub fn clear_metadata(self) {
        ffi!(LLVMGlobalClearMetadata(self.as_raw()));
    }

    pub fn set_visibility(self, visibility: Visibility) {
        assert!(self.is_global());
        ffi!(LLVMSetVisibility(self.as_raw(), visibility));
    }

    pub fn initialiser(self) -> Option<Self> {
        assert!(self.is_global_variable());
        Self::maybe(ffi!(LLVMGetInitializer(self.as_raw())))
    }

    pub fn set_initialiser(self, constant: Self) {
        assert!(self.is_global_variable() && constant.is_constant());
        ffi!(LLVMSetInitializer(self.as_raw(), constant.as_raw()));
    }

    /// Whether this is a global variable that is never written.
    pub fn is_read_only(self) -> bool {
        self.is_global_variable() && ffi!(LLVMIsGlobalConstant(self.as_raw())) != 0
    }

    pub fn set_read_only(self, read_only: bool) {
        assert!(self.is_global_variable());
        ffi!(LLVMSetGlobalConstant(self.as_raw(), read_only.into()));
    }

    /// Erases an instruction, global variable or function. Remaining uses become poison.
    pub fn erase(self) {
        if !self.users().is_empty() {
            self.replace_all_uses_with(self.ty().poison());
        }
        match self.kind() {
            ValueKind::LLVMInstructionValueKind => {
                ffi!(LLVMInstructionEraseFromParent(self.as_raw()))
            }
            ValueKind::LLVMGlobalVariableValueKind => ffi!(LLVMDeleteGlobal(self.as_raw())),
            ValueKind::LLVMFunctionValueKind => ffi!(LLVMDeleteFunction(self.as_raw())),
            kind => panic!("a {kind:?} cannot be erased"),
        }
    }
}
