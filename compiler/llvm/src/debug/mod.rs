//! Debug information.

mod node;
mod scopes;
mod variables;

use std::collections::HashSet;

use llvm_sys::debuginfo::*;

use crate::text::{copy_bytes, copy_text};
use crate::{Module, Value};
use node::operand;
pub use variables::Variable;

/// A source file. It is the same value for all places in one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceFile<'c>(
    llvm_sys::prelude::LLVMMetadataRef,
    std::marker::PhantomData<Value<'c>>,
);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location<'c> {
    pub file: SourceFile<'c>,
    pub line: u32,
    pub column: u32,
}

impl SourceFile<'_> {
    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMDIFileGetFilename(self.0, &mut length));
        copy_text(start, length as usize)
    }

    /// Empty unless it has been embedded.
    pub fn contents(self) -> Vec<u8> {
        let mut length = 0;
        let start = ffi!(LLVMDIFileGetSource(self.0, &mut length));
        copy_bytes(start, length as usize)
    }
}

impl<'c> Module<'c> {
    /// The files of the compile units and of the instructions, each once.
    pub fn source_files(&self) -> Vec<SourceFile<'c>> {
        let units = self.named_metadata("llvm.dbg.cu").into_iter();
        let mut files: Vec<_> = units
            .map(|unit| node::get(self.context(), unit.as_raw(), operand::SCOPE_FILE))
            .collect();
        for instruction in self.instructions() {
            let mut location = ffi!(LLVMInstructionGetDebugLoc(instruction.as_raw()));
            while !location.is_null() {
                files.push(ffi!(LLVMDIScopeGetFile(LLVMDILocationGetScope(location))));
                location = ffi!(LLVMDILocationGetInlinedAt(location));
            }
        }
        let mut seen = HashSet::new();
        files.retain(|&file| !file.is_null() && seen.insert(file));
        let wrap = |file| SourceFile(file, std::marker::PhantomData);
        files.into_iter().map(wrap).collect()
    }

    pub fn rename_source_file(&self, file: SourceFile<'c>, folder: &str, name: &str) {
        let context = self.context();
        for (index, text) in [
            (operand::FILE_DIRECTORY, folder),
            (operand::FILE_NAME, name),
        ] {
            node::set(
                context,
                file.0,
                index,
                context.metadata_string(text).as_raw(),
            );
        }
    }
}

impl<'c> Value<'c> {
    pub fn forget_location(self) {
        assert!(self.is_instruction());
        ffi!(LLVMInstructionSetDebugLoc(
            self.as_raw(),
            std::ptr::null_mut()
        ));
    }

    /// Where an instruction comes from.
    pub fn location(self) -> Option<Location<'c>> {
        assert!(self.is_instruction());
        let location = ffi!(LLVMInstructionGetDebugLoc(self.as_raw()));
        if location.is_null() {
            return None;
        }
        let file = ffi!(LLVMDIScopeGetFile(LLVMDILocationGetScope(location)));
        let line = ffi!(LLVMDILocationGetLine(location));
        (!file.is_null() && line != 0).then(|| Location {
            file: SourceFile(file, std::marker::PhantomData),
            line,
            column: ffi!(LLVMDILocationGetColumn(location)),
        })
    }
}
