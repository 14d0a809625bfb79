//! Modules: reading, writing, linking, checking and running passes.

use crate::text::{c_string, copy_c_string, take_buffer, take_message};
use crate::{Context, DataLayout, Error, Linkage, Result, TargetMachine};
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::prelude::LLVMModuleRef;
use llvm_sys::transforms::pass_builder::*;
use std::ptr::null_mut;

pub struct Module<'c> {
    raw: LLVMModuleRef,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub fn new(context: &'c Context, name: &str) -> Self {
        let name = c_string(name);
        let raw = ffi!(LLVMModuleCreateWithNameInContext(
            name.as_ptr(),
            context.as_raw()
        ));
        Self { raw, context }
    }

    /// Takes ownership of a module made elsewhere.
    ///
    /// # Safety
    /// `raw` is a module of `context` that nothing else owns.
    pub unsafe fn from_raw(context: &'c Context, raw: LLVMModuleRef) -> Self {
        Self { raw, context }
    }

    pub fn as_raw(&self) -> LLVMModuleRef {
        self.raw
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    pub fn parse_bitcode(context: &'c Context, bitcode: &[u8]) -> Result<Self> {
        let (start, name) = (bitcode.as_ptr().cast(), c"bitcode".as_ptr());
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRange(
            start,
            bitcode.len(),
            name,
            0
        ));
        let mut raw = null_mut();
        let failed = ffi!(LLVMParseBitcodeInContext2(
            context.as_raw(),
            buffer,
            &mut raw
        ));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed != 0 {
            return Err(context.failure("invalid bitcode"));
        }
        Ok(Self { raw, context })
    }

    /// Reads one function and all that it uses. The bodies of the others are not even parsed.
    pub fn parse_function(context: &'c Context, bitcode: &[u8], name: &str) -> Result<Self> {
        let start = bitcode.as_ptr().cast();
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRange(
            start,
            bitcode.len(),
            c"bitcode".as_ptr(),
            0
        ));
        let mut raw = null_mut();
        // The lazy module owns the buffer, and linking destroys both.
        if ffi!(LLVMGetBitcodeModuleInContext2(
            context.as_raw(),
            buffer,
            &mut raw
        )) != 0
        {
            return Err(context.failure("invalid bitcode"));
        }
        let lazy = Self { raw, context };
        // The linker takes an internal function only if something uses it.
        for function in lazy.functions() {
            if !function.is_declaration() && function.name() != name {
                function.set_linkage(Linkage::LLVMInternalLinkage);
            }
        }
        let module = Self::new(context, name);
        module.link(lazy)?;
        Ok(module)
    }

    /// Parses LLVM assembly.
    pub fn parse_text(context: &'c Context, text: &str) -> Result<Self> {
        let (start, name) = (text.as_ptr().cast(), c"text".as_ptr());
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            start,
            text.len(),
            name
        ));
        let (mut raw, mut message) = (null_mut(), null_mut());
        let parse = llvm_sys::ir_reader::LLVMParseIRInContext2;
        let failed = ffi!(parse(context.as_raw(), buffer, &mut raw, &mut message));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed != 0 {
            return Err(Error(take_message(message)));
        }
        Ok(Self { raw, context })
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        take_buffer(ffi!(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(
            self.raw
        )))
    }

    /// Links `other` into this module.
    pub fn link(&self, other: Module<'c>) -> Result<()> {
        let other = std::mem::ManuallyDrop::new(other);
        if ffi!(llvm_sys::linker::LLVMLinkModules2(self.raw, other.raw)) != 0 {
            return Err(self.context.failure("linking failed"));
        }
        Ok(())
    }

    pub fn verify(&self) -> Result<()> {
        let mut message = null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        let failed = ffi!(LLVMVerifyModule(self.raw, action, &mut message));
        let message = take_message(message);
        if failed != 0 {
            Err(Error(message))
        } else {
            Ok(())
        }
    }

    pub fn triple(&self) -> String {
        copy_c_string(ffi!(LLVMGetTarget(self.raw)))
    }

    pub fn set_triple(&self, triple: &str) {
        ffi!(LLVMSetTarget(self.raw, c_string(triple).as_ptr()));
    }

    pub fn data_layout(&self) -> DataLayout {
        DataLayout::new(&copy_c_string(ffi!(LLVMGetDataLayoutStr(self.raw))))
    }

    /// The module-level assembly, which is usually empty.
    pub fn inline_assembly(&self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetModuleInlineAsm(self.raw, &mut length));
        crate::text::copy_text(start, length)
    }

    pub fn strip_debug_info(&self) {
        ffi!(llvm_sys::debuginfo::LLVMStripModuleDebugInfo(self.raw));
    }

    /// Runs a pass list in `opt -passes=` syntax. Handles into the module may dangle afterwards.
    pub fn run_passes(&self, passes: &str, machine: Option<&TargetMachine>) -> Result<()> {
        let machine = machine.map_or(null_mut(), TargetMachine::as_raw);
        let passes = c_string(passes);
        with_pass_options(|options| {
            ffi!(LLVMRunPasses(self.raw, passes.as_ptr(), machine, options))
        })
    }
}

pub(crate) fn with_pass_options(
    run: impl FnOnce(LLVMPassBuilderOptionsRef) -> LLVMErrorRef,
) -> Result<()> {
    let options = ffi!(LLVMCreatePassBuilderOptions());
    let error = run(options);
    ffi!(LLVMDisposePassBuilderOptions(options));
    if error.is_null() {
        return Ok(());
    }
    let message = ffi!(LLVMGetErrorMessage(error));
    let text = copy_c_string(message);
    ffi!(LLVMDisposeErrorMessage(message));
    Err(Error(text))
}

impl Clone for Module<'_> {
    fn clone(&self) -> Self {
        Self {
            raw: ffi!(LLVMCloneModule(self.raw)),
            context: self.context,
        }
    }
}

impl std::fmt::Display for Module<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&take_message(ffi!(LLVMPrintModuleToString(self.raw))))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.raw));
    }
}
