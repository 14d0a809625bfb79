//! Debug information.

use llvm_sys::debuginfo::*;

use crate::Value;
use crate::text::{copy_bytes, copy_text};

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

impl<'c> Value<'c> {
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
