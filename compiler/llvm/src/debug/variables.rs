//! The source's variables.
//!
//! LLVM describes a variable in a record beside the instructions, which the C API cannot copy. So a
//! variable travels as a *marker*: a call that takes its address, and that names it in its metadata.

use std::collections::HashMap;
use std::ptr::null_mut;

use llvm_sys::LLVMDbgRecordKind;
use llvm_sys::core::*;
use llvm_sys::debuginfo::*;
use llvm_sys::prelude::LLVMMetadataRef;

use super::node::{self, NodeBuilder, operand};
use crate::{Builder, Function, Metadata, Module, Value};

/// The kind of a marker's metadata.
const DECLARES: &str = "gantry.declares";

const DW_OP_DEREF: u64 = 0x06;
/// How Clang says "in address space 0": `DW_OP_constu 0`, `DW_OP_swap`, `DW_OP_xderef`.
const IN_PRIVATE_MEMORY: [u64; 4] = [0x10, 0, 0x16, 0x18];

/// A variable, and where the source declares it.
#[derive(Clone, Copy)]
pub struct Variable<'c> {
    pub address: Value<'c>,
    node: LLVMMetadataRef,
    location: LLVMMetadataRef,
}

impl<'c> Module<'c> {
    /// The variables in memory that are declared right before `instruction`.
    pub fn variables_before(&self, instruction: Value<'c>) -> Vec<Variable<'c>> {
        assert!(instruction.is_instruction());
        let mut variables = Vec::new();
        let mut record = ffi!(LLVMGetFirstDbgRecord(instruction.as_raw()));
        while !record.is_null() {
            let kind = ffi!(LLVMDbgRecordGetKind(record));
            if matches!(kind, LLVMDbgRecordKind::LLVMDbgRecordDeclare)
                && self.is_plain(ffi!(LLVMDbgVariableRecordGetExpression(record)))
                && let Some(address) = Value::maybe(ffi!(LLVMDbgVariableRecordGetValue(record, 0)))
            {
                variables.push(Variable {
                    address,
                    node: ffi!(LLVMDbgVariableRecordGetVariable(record)),
                    location: ffi!(LLVMDbgRecordGetDebugLoc(record)),
                });
            }
            record = ffi!(LLVMGetNextDbgRecord(record));
        }
        variables
    }

    /// Whether an expression leaves a variable right at its address.
    fn is_plain(&self, expression: LLVMMetadataRef) -> bool {
        let builder = NodeBuilder::new(self);
        [&[][..], &IN_PRIVATE_MEMORY]
            .iter()
            .any(|plain| builder.expression(plain) == expression)
    }

    /// Turns a global that the source declares inside a function into a variable of that function.
    pub fn make_variable(&self, global: Value<'c>) -> Option<(Function<'c>, Variable<'c>)> {
        let (context, builder) = (self.context(), NodeBuilder::new(self));
        let described = global.metadata("dbg")?.as_raw();
        let old = ffi!(LLVMDIGlobalVariableExpressionGetVariable(described));
        let scope = ffi!(LLVMDIVariableGetScope(old));
        let is_owner = |it: &Function<'c>| ffi!(LLVMGetSubprogram(it.as_raw())) == scope;
        let owner = (self.functions().into_iter().find(is_owner)).filter(|_| !scope.is_null())?;
        let name = node::get(context, old, operand::VARIABLE_NAME);
        let name =
            Metadata::new(context.as_raw(), (!name.is_null()).then_some(name)?).as_string()?;
        let line = ffi!(LLVMDIVariableGetLine(old));
        let new = ffi!(LLVMDIBuilderCreateAutoVariable(
            builder.0,
            scope,
            name.as_ptr().cast(),
            name.len(),
            LLVMDIVariableGetFile(old),
            line,
            node::get(context, old, operand::VARIABLE_TYPE),
            0,
            LLVMDIFlagZero,
            0
        ));
        // Its compile unit still lists the old one, which must not hide the new.
        node::set(context, old, operand::VARIABLE_NAME, null_mut());
        let variable = Variable {
            address: global,
            node: new,
            location: node::location(context, (line, 0), scope, null_mut()),
        };
        Some((owner, variable))
    }

    /// Makes `call` the marker of `variable`.
    pub fn mark_variable(&self, call: Value<'c>, variable: Variable<'c>) {
        call.set_metadata(
            DECLARES,
            Metadata::new(self.context().as_raw(), variable.node),
        );
        ffi!(LLVMInstructionSetDebugLoc(call.as_raw(), variable.location));
    }

    /// Replaces the `markers` of one function. Each stores its address where a debugger looks for it.
    pub fn declare_variables(&self, function: Function<'c>, markers: &[Value<'c>]) {
        let (builder, nodes) = (Builder::new(self.context()), NodeBuilder::new(self));
        let entry = function.entry().expect("the function has a body");
        let mut slots = HashMap::new();
        for &marker in markers {
            let location = ffi!(LLVMInstructionGetDebugLoc(marker.as_raw()));
            if let Some(variable) = marker.metadata(DECLARES).map(Metadata::as_raw)
                && !location.is_null()
                && function.has_subprogram()
            {
                let (address, call) = (
                    marker.operand(0),
                    ffi!(LLVMDILocationGetInlinedAt(location)),
                );
                let slot = *slots.entry((variable, call)).or_insert_with(|| {
                    builder.position_at_start(entry);
                    let slot = builder.alloca(address.ty());
                    slot.forget_location();
                    ffi!(LLVMDIBuilderInsertDeclareRecordBefore(
                        nodes.0,
                        slot.as_raw(),
                        variable,
                        nodes.expression(&[DW_OP_DEREF]),
                        location,
                        entry.terminator().expect("a block ends").as_raw()
                    ));
                    slot
                });
                builder.position_before(marker);
                builder.store(address, slot).forget_location();
            }
            marker.erase();
        }
    }
}
