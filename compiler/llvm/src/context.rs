//! The owner of all types and constants, and the diagnostics that LLVM reports.

use crate::Error;
use crate::text::take_message;
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;
use std::rc::Rc;

#[derive(Default)]
struct Diagnostics {
    errors: Vec<String>,
    frame_sizes: HashMap<String, u64>,
}

/// An LLVM context. Its errors are kept for the failing call; LLVM's default is to exit.
pub struct Context {
    raw: LLVMContextRef,
    diagnostics: Rc<RefCell<Diagnostics>>,
}

extern "C" fn keep_diagnostic(info: LLVMDiagnosticInfoRef, kept: *mut c_void) {
    // SAFETY: `Context::new` registered this pointer, and its target outlives the LLVM context.
    let kept = unsafe { &*kept.cast::<RefCell<Diagnostics>>() };
    let Ok(mut kept) = kept.try_borrow_mut() else {
        return;
    };
    let message = || take_message(ffi!(LLVMGetDiagInfoDescription(info)));
    match ffi!(LLVMGetDiagInfoSeverity(info)) {
        LLVMDiagnosticSeverity::LLVMDSError => kept.errors.push(message()),
        LLVMDiagnosticSeverity::LLVMDSWarning => kept.frame_sizes.extend(frame_size(&message())),
        _ => {}
    }
}

/// Reads `stack frame size (24) exceeds limit (0) in function 'name'`.
fn frame_size(warning: &str) -> Option<(String, u64)> {
    let (bytes, rest) = warning
        .split_once("stack frame size (")?
        .1
        .split_once(')')?;
    let name = rest.split_once('\'')?.1.rsplit_once('\'')?.0;
    Some((name.to_owned(), bytes.parse().ok()?))
}

impl Context {
    pub fn new() -> Self {
        let raw = ffi!(LLVMContextCreate());
        let diagnostics = Rc::<RefCell<Diagnostics>>::default();
        let list = Rc::as_ptr(&diagnostics).cast_mut().cast();
        ffi!(LLVMContextSetDiagnosticHandler(
            raw,
            Some(keep_diagnostic),
            list
        ));
        Self { raw, diagnostics }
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
        let errors = std::mem::take(&mut self.diagnostics.borrow_mut().errors);
        (!errors.is_empty()).then(|| Error(errors.join("\n")))
    }

    /// The stack frames, by function, that code generation has reported since the last call. It
    /// reports those above a function's `warn-stack-size` attribute.
    pub fn take_frame_sizes(&self) -> HashMap<String, u64> {
        std::mem::take(&mut self.diagnostics.borrow_mut().frame_sizes)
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
