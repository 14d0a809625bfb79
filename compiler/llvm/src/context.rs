//! The owner of all types and constants, and the diagnostics that LLVM reports.

use crate::Error;
use crate::text::take_message;
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef};
use std::cell::RefCell;
use std::ffi::c_void;
use std::rc::Rc;

type Errors = RefCell<Vec<String>>;

/// An LLVM context. Its errors are kept for the failing call; LLVM's default is to exit.
pub struct Context {
    raw: LLVMContextRef,
    errors: Rc<Errors>,
}

extern "C" fn keep_diagnostic(info: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    if ffi!(LLVMGetDiagInfoSeverity(info)) != LLVMDiagnosticSeverity::LLVMDSError {
        return;
    }
    let message = take_message(ffi!(LLVMGetDiagInfoDescription(info)));
    // SAFETY: `Context::new` registered this pointer, and the list outlives the LLVM context.
    let errors = unsafe { &*errors.cast::<Errors>() };
    if let Ok(mut errors) = errors.try_borrow_mut() {
        errors.push(message);
    }
}

impl Context {
    pub fn new() -> Self {
        let raw = ffi!(LLVMContextCreate());
        let errors = Rc::new(Errors::default());
        let list = Rc::as_ptr(&errors).cast_mut().cast();
        ffi!(LLVMContextSetDiagnosticHandler(
            raw,
            Some(keep_diagnostic),
            list
        ));
        Self { raw, errors }
    }

    pub fn as_raw(&self) -> LLVMContextRef {
        self.raw
    }

    /// Drops the names of instructions and blocks, which saves time.
    pub fn discard_value_names(&self, discard: bool) {
        ffi!(LLVMContextSetDiscardValueNames(self.raw, discard.into()));
    }

    /// The errors reported since the last call, if any.
    pub fn take_errors(&self) -> Option<Error> {
        let errors = self.errors.take();
        (!errors.is_empty()).then(|| Error(errors.join("\n")))
    }

    pub(crate) fn failure(&self, fallback: &str) -> Error {
        self.take_errors().unwrap_or_else(|| Error(fallback.into()))
    }

    /// The id of a synchronisation scope such as `"singlethread"`; `""` is the whole system.
    pub fn sync_scope(&self, name: &str) -> u32 {
        ffi!(LLVMGetSyncScopeID(
            self.raw,
            name.as_ptr().cast(),
            name.len()
        ))
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMContextDispose(self.raw));
    }
}
