//! Metadata on instructions, globals and modules.

use crate::text::{c_string, copy_text};
use crate::{Context, Module, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef};
use std::ptr::null_mut;

/// A metadata node, a string or a wrapped constant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Metadata<'c>(Value<'c>);

fn kind_id(context: LLVMContextRef, kind: &str) -> u32 {
    ffi!(LLVMGetMDKindIDInContext(
        context,
        kind.as_ptr().cast(),
        kind.len() as u32
    ))
}

impl Context {
    /// A new `llvm.loop` node with one hint, such as `llvm.loop.unroll.enable`.
    pub fn loop_hint(&self, hint: &str) -> Metadata<'_> {
        self.loop_node(&[self.metadata_string(hint)])
    }

    /// A new `llvm.loop` node that asks for `count` copies of the body.
    pub fn unroll_hint(&self, count: u32) -> Metadata<'_> {
        let count = Metadata::from_constant(self.int_type(32).const_int(count.into()));
        self.loop_node(&[self.metadata_string("llvm.loop.unroll.count"), count])
    }

    fn loop_node<'c>(&'c self, hint: &[Metadata<'c>]) -> Metadata<'c> {
        use llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
        // A loop's node starts with itself, which keeps it apart from other loops' nodes.
        let itself = ffi!(LLVMTemporaryMDNode(self.as_raw(), null_mut(), 0));
        let hint = self.metadata_node(hint);
        let mut operands = [itself, hint.as_raw()];
        let node = ffi!(LLVMMDNodeInContext2(
            self.as_raw(),
            operands.as_mut_ptr(),
            2
        ));
        ffi!(LLVMMetadataReplaceAllUsesWith(itself, node));
        Metadata::new(self.as_raw(), node)
    }

    pub fn metadata_string(&self, text: &str) -> Metadata<'_> {
        let raw = ffi!(LLVMMDStringInContext2(
            self.as_raw(),
            text.as_ptr().cast(),
            text.len()
        ));
        Metadata::new(self.as_raw(), raw)
    }

    pub fn metadata_node<'c>(&'c self, operands: &[Metadata<'c>]) -> Metadata<'c> {
        let mut raw: Vec<_> = operands.iter().map(|operand| operand.as_raw()).collect();
        let node = ffi!(LLVMMDNodeInContext2(
            self.as_raw(),
            raw.as_mut_ptr(),
            raw.len()
        ));
        Metadata::new(self.as_raw(), node)
    }
}

impl<'c> Metadata<'c> {
    pub(crate) fn new(context: LLVMContextRef, raw: LLVMMetadataRef) -> Self {
        Self(Value::new(ffi!(LLVMMetadataAsValue(context, raw))))
    }

    pub(crate) fn as_raw(self) -> LLVMMetadataRef {
        ffi!(LLVMValueAsMetadata(self.0.as_raw()))
    }

    pub fn from_constant(constant: Value<'c>) -> Self {
        assert!(constant.is_constant());
        Self(constant)
    }

    pub fn as_constant(self) -> Option<Value<'c>> {
        self.0.is_constant().then_some(self.0)
    }

    pub fn as_string(self) -> Option<String> {
        let mut length = 0;
        let start = ffi!(LLVMGetMDString(self.0.as_raw(), &mut length));
        (!start.is_null()).then(|| copy_text(start, length as usize))
    }

    fn is_node(self) -> bool {
        !ffi!(LLVMIsAMDNode(self.0.as_raw())).is_null()
    }

    /// The operands of a node, without null ones; anything else has none.
    pub fn operands(self) -> Vec<Self> {
        if !self.is_node() {
            return Vec::new();
        }
        let mut raw = vec![null_mut(); ffi!(LLVMGetMDNodeNumOperands(self.0.as_raw())) as usize];
        ffi!(LLVMGetMDNodeOperands(self.0.as_raw(), raw.as_mut_ptr()));
        raw.into_iter().filter_map(Value::maybe).map(Self).collect()
    }
}

/// These take an instruction, a function or a global variable.
impl<'c> Value<'c> {
    fn raw_context(self) -> LLVMContextRef {
        assert!(self.is_instruction() || self.is_global_variable() || self.as_function().is_some());
        ffi!(LLVMGetTypeContext(self.ty().as_raw()))
    }

    pub fn metadata(self, kind: &str) -> Option<Metadata<'c>> {
        let context = self.raw_context();
        let kind = kind_id(context, kind);
        if self.is_instruction() {
            return Value::maybe(ffi!(LLVMGetMetadata(self.as_raw(), kind))).map(Metadata);
        }
        let mut count = 0;
        let entries = ffi!(LLVMGlobalCopyAllMetadata(self.as_raw(), &mut count));
        let found = (0..count as u32)
            .find(|&index| ffi!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind)
            .map(|index| {
                Metadata::new(
                    context,
                    ffi!(LLVMValueMetadataEntriesGetMetadata(entries, index)),
                )
            });
        ffi!(LLVMDisposeValueMetadataEntries(entries));
        found
    }

    /// Whether a loop's branch says how far to unroll it, as a pragma makes it do.
    pub fn has_unroll_hint(self) -> bool {
        let hints = self.metadata("llvm.loop").map(Metadata::operands);
        let hints = hints.unwrap_or_default().into_iter().skip(1);
        let mut names = hints.filter_map(|hint| hint.operands().first()?.as_string());
        names.any(|name| name.starts_with("llvm.loop.unroll"))
    }

    /// How often a conditional branch is said to take each of its two edges.
    pub fn branch_weights(self) -> Option<[u64; 2]> {
        let operands = self.metadata("prof")?.operands().into_iter();
        let weights = operands.filter_map(|each| each.as_constant()?.as_unsigned());
        weights.collect::<Vec<_>>().try_into().ok()
    }

    pub fn set_metadata(self, kind: &str, node: Metadata<'c>) {
        assert!(node.is_node());
        let kind = kind_id(self.raw_context(), kind);
        if self.is_instruction() {
            ffi!(LLVMSetMetadata(self.as_raw(), kind, node.0.as_raw()));
        } else {
            ffi!(LLVMGlobalSetMetadata(self.as_raw(), kind, node.as_raw()));
        }
    }

    pub fn remove_metadata(self, kind: &str) {
        let kind = kind_id(self.raw_context(), kind);
        if self.is_instruction() {
            ffi!(LLVMSetMetadata(self.as_raw(), kind, null_mut()));
        } else {
            ffi!(LLVMGlobalEraseMetadata(self.as_raw(), kind));
        }
    }
}

impl<'c> Module<'c> {
    pub fn named_metadata(&self, name: &str) -> Vec<Metadata<'c>> {
        let name = c_string(name);
        let count = ffi!(LLVMGetNamedMetadataNumOperands(
            self.as_raw(),
            name.as_ptr()
        ));
        let mut raw = vec![null_mut(); count as usize];
        ffi!(LLVMGetNamedMetadataOperands(
            self.as_raw(),
            name.as_ptr(),
            raw.as_mut_ptr()
        ));
        raw.into_iter()
            .filter_map(Value::maybe)
            .map(Metadata)
            .collect()
    }

    pub fn add_named_metadata(&self, name: &str, node: Metadata<'c>) {
        assert!(node.is_node());
        ffi!(LLVMAddNamedMetadataOperand(
            self.as_raw(),
            c_string(name).as_ptr(),
            node.0.as_raw()
        ));
    }
}
