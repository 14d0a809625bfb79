//! Keeps locations valid while code moves between functions.
//!
//! LLVM wants each location in a function to lead back to that function's *subprogram*, and ignores
//! the locations in a function that has none. So code may be copied freely between functions without
//! subprograms, and the last one adopts it as inlined code.

use std::collections::HashMap;
use std::ptr::null_mut;

use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::node::{self, NodeBuilder, operand};
use crate::{Context, Function, Module, Value};

impl Function<'_> {
    pub fn has_subprogram(self) -> bool {
        !ffi!(LLVMGetSubprogram(self.as_raw())).is_null()
    }
}

impl<'c> Module<'c> {
    pub fn has_debug_info(&self) -> bool {
        !self.named_metadata("llvm.dbg.cu").is_empty()
    }

    /// Makes debuggers call a function what the source calls it.
    pub fn drop_linkage_name(&self, function: Function<'c>) {
        let subprogram = ffi!(LLVMGetSubprogram(function.as_raw()));
        if !subprogram.is_null() {
            let index = operand::SUBPROGRAM_LINKAGE_NAME;
            node::set(self.context(), subprogram, index, null_mut());
        }
    }

    /// Gives `function` a subprogram on the first line of the function that the instruction
    /// `example` comes from. The instructions `own` get that line.
    pub fn add_subprogram(&self, function: Function<'c>, example: Value<'c>, own: &[Value<'c>]) {
        assert!(example.location().is_some());
        let (context, builder) = (self.context(), NodeBuilder::new(self));
        let location = node::outermost(ffi!(LLVMInstructionGetDebugLoc(example.as_raw())));
        let model = node::subprogram_of(context, ffi!(LLVMDILocationGetScope(location)));
        let (file, name) = (ffi!(LLVMDIScopeGetFile(model)), function.name());
        let line = ffi!(LLVMDISubprogramGetLine(model));
        let subprogram = ffi!(LLVMDIBuilderCreateFunction(
            builder.0,
            file,
            name.as_ptr().cast(),
            name.len(),
            c"".as_ptr(),
            0,
            file,
            line,
            LLVMDIBuilderCreateSubroutineType(builder.0, file, null_mut(), 0, LLVMDIFlagZero),
            1,
            1,
            line,
            LLVMDIFlagArtificial,
            0
        ));
        let unit = node::get(context, model, operand::SUBPROGRAM_UNIT);
        node::set(context, subprogram, operand::SUBPROGRAM_UNIT, unit);
        ffi!(LLVMSetSubprogram(function.as_raw(), subprogram));
        let start = first_line(context, subprogram);
        for instruction in own {
            assert!(instruction.is_instruction());
            ffi!(LLVMInstructionSetDebugLoc(instruction.as_raw(), start));
        }
    }

    /// In each function with a subprogram, marks the code from other functions as inlined, and
    /// gives a location to each call that LLVM wants one for.
    pub fn adopt_locations(&self) {
        let context = self.context();
        for function in self.functions() {
            let subprogram = ffi!(LLVMGetSubprogram(function.as_raw()));
            if subprogram.is_null() || function.is_declaration() {
                continue;
            }
            let start = first_line(context, subprogram);
            let mut adopted = HashMap::new();
            for instruction in function.instructions() {
                let old = ffi!(LLVMInstructionGetDebugLoc(instruction.as_raw()));
                let new = if old.is_null() {
                    let needs_one = instruction.callee().is_some_and(Function::has_subprogram);
                    needs_one.then_some(start)
                } else {
                    let scope = ffi!(LLVMDILocationGetScope(node::outermost(old)));
                    let is_foreign = node::subprogram_of(context, scope) != subprogram;
                    is_foreign.then(|| inlined_at(context, old, start, &mut adopted))
                };
                if let Some(new) = new {
                    ffi!(LLVMInstructionSetDebugLoc(instruction.as_raw(), new));
                }
            }
        }
    }
}

fn first_line(context: &Context, subprogram: LLVMMetadataRef) -> LLVMMetadataRef {
    let line = ffi!(LLVMDISubprogramGetLine(subprogram));
    node::location(context, (line, 0), subprogram, null_mut())
}

/// `location`, with its outermost function inlined at `call`.
fn inlined_at(
    context: &Context,
    location: LLVMMetadataRef,
    call: LLVMMetadataRef,
    known: &mut HashMap<LLVMMetadataRef, LLVMMetadataRef>,
) -> LLVMMetadataRef {
    if location.is_null() {
        return call;
    }
    if let Some(&new) = known.get(&location) {
        return new;
    }
    let outer = ffi!(LLVMDILocationGetInlinedAt(location));
    let outer = inlined_at(context, outer, call, known);
    let place = ffi!((
        LLVMDILocationGetLine(location),
        LLVMDILocationGetColumn(location)
    ));
    let scope = ffi!(LLVMDILocationGetScope(location));
    let new = node::location(context, place, scope, outer);
    known.insert(location, new);
    new
}
