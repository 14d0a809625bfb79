//! Functions and intrinsics.

use crate::module::with_pass_options;
use crate::text::{UNNAMED, c_string, copy_text};
use crate::types::raw_types;
use crate::{Block, Module, Result, TargetMachine, Type, Value, ValueKind};
use llvm_sys::core::*;
use llvm_sys::transforms::pass_builder::LLVMRunPassesOnFunction;
use std::collections::HashSet;
use std::iter::successors;

/// LLVM's numbers for calling conventions.
pub mod calling_convention {
    pub const C: u32 = 0;

    pub const PTX_KERNEL: u32 = 71;
    pub const SPIR_FUNCTION: u32 = 75;
    pub const SPIR_KERNEL: u32 = 76;
    pub const AMDGPU_KERNEL: u32 = 91;
}

/// A value known to be a function. It dereferences to [`Value`] for names, linkage and attributes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Function<'c>(Value<'c>);

impl<'c> std::ops::Deref for Function<'c> {
    type Target = Value<'c>;

    fn deref(&self) -> &Value<'c> {
        &self.0
    }
}

impl<'c> Value<'c> {
    pub fn as_function(self) -> Option<Function<'c>> {
        (self.kind() == ValueKind::LLVMFunctionValueKind).then_some(Function(self))
    }

    /// The function whose parameter this is, if it is one.
    pub fn parameter_owner(self) -> Option<Function<'c>> {
        let is_parameter = self.kind() == ValueKind::LLVMArgumentValueKind;
        is_parameter.then(|| Function(Self::new(ffi!(LLVMGetParamParent(self.as_raw())))))
    }

    /// The calling convention of a function or a call.
    pub fn calling_convention(self) -> u32 {
        if self.is_call() {
            return ffi!(LLVMGetInstructionCallConv(self.as_raw()));
        }
        assert!(self.as_function().is_some());
        ffi!(LLVMGetFunctionCallConv(self.as_raw()))
    }

    pub fn set_calling_convention(self, convention: u32) {
        if self.is_call() {
            return ffi!(LLVMSetInstructionCallConv(self.as_raw(), convention));
        }
        assert!(self.as_function().is_some());
        ffi!(LLVMSetFunctionCallConv(self.as_raw(), convention));
    }
}

impl<'c> Module<'c> {
    pub fn functions(&self) -> Vec<Function<'c>> {
        let first = Value::maybe(ffi!(LLVMGetFirstFunction(self.as_raw())));
        successors(first, |function| {
            Value::maybe(ffi!(LLVMGetNextFunction(function.as_raw())))
        })
        .map(Function)
        .collect()
    }

    /// The instructions of all functions.
    pub fn instructions(&self) -> Vec<Value<'c>> {
        let functions = self.functions().into_iter();
        functions.flat_map(Function::instructions).collect()
    }

    pub fn function(&self, name: &str) -> Option<Function<'c>> {
        Value::maybe(ffi!(LLVMGetNamedFunction(
            self.as_raw(),
            c_string(name).as_ptr()
        )))
        .map(Function)
    }

    /// Adds a function. LLVM renames it if the name is taken.
    pub fn add_function(&self, name: &str, signature: Type<'c>) -> Function<'c> {
        let name = c_string(name);
        Function(Value::new(ffi!(LLVMAddFunction(
            self.as_raw(),
            name.as_ptr(),
            signature.as_raw()
        ))))
    }

    /// The function of this name, declared first if there is none.
    pub fn declare(&self, name: &str, signature: Type<'c>) -> Function<'c> {
        self.function(name)
            .unwrap_or_else(|| self.add_function(name, signature))
    }

    /// Declares an intrinsic such as `llvm.fma`, given the types that it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type<'c>]) -> Function<'c> {
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "{name} is not an intrinsic");
        let raw = ffi!(LLVMGetIntrinsicDeclaration(
            self.as_raw(),
            id,
            raw_types(overloads),
            overloads.len()
        ));
        Function(Value::new(raw))
    }
}

impl<'c> Function<'c> {
    pub fn signature(self) -> Type<'c> {
        self.value_type()
    }

    pub fn parameters(self) -> Vec<Value<'c>> {
        (0..ffi!(LLVMCountParams(self.as_raw())))
            .map(|index| Value::new(ffi!(LLVMGetParam(self.as_raw(), index))))
            .collect()
    }

    /// The blocks in layout order, entry first.
    pub fn blocks(self) -> Vec<Block<'c>> {
        successors(self.entry(), |block| {
            Block::maybe(ffi!(LLVMGetNextBasicBlock(block.as_raw())))
        })
        .collect()
    }

    /// The blocks that can be reached, each after those that dominate it.
    pub fn reverse_postorder(self) -> Vec<Block<'c>> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut path = Vec::from_iter(self.entry().map(|entry| (entry, entry.successors())));
        while let Some((block, pending)) = path.last_mut() {
            match pending.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// Each edge that leads back to an earlier block, and so closes a loop.
    pub fn back_edges(self) -> Vec<(Block<'c>, Block<'c>)> {
        let (mut earlier, mut edges) = (HashSet::new(), Vec::new());
        for block in self.reverse_postorder() {
            earlier.insert(block);
            let headers = block.successors().into_iter();
            edges.extend(
                headers
                    .filter(|to| earlier.contains(to))
                    .map(|to| (block, to)),
            );
        }
        edges
    }

    pub fn entry(self) -> Option<Block<'c>> {
        Block::maybe(ffi!(LLVMGetFirstBasicBlock(self.as_raw())))
    }

    pub fn instructions(self) -> Vec<Value<'c>> {
        self.blocks()
            .into_iter()
            .flat_map(Block::instructions)
            .collect()
    }

    pub fn append_block(self) -> Block<'c> {
        let context = ffi!(LLVMGetTypeContext(self.ty().as_raw()));
        Block::new(ffi!(LLVMAppendBasicBlockInContext(
            context,
            self.as_raw(),
            UNNAMED
        )))
    }

    /// The name of an intrinsic without its overloaded types, such as `llvm.fma`.
    pub fn intrinsic_name(self) -> Option<String> {
        let id = ffi!(LLVMGetIntrinsicID(self.as_raw()));
        (id != 0).then(|| {
            let mut length = 0;
            let start = ffi!(LLVMIntrinsicGetName(id, &mut length));
            copy_text(start, length)
        })
    }

    /// Runs a list of function passes. Handles into the function may dangle afterwards.
    pub fn run_passes(self, passes: &str, machine: Option<&TargetMachine>) -> Result<()> {
        let machine = machine.map_or(std::ptr::null_mut(), TargetMachine::as_raw);
        let passes = c_string(passes);
        with_pass_options(|options| {
            ffi!(LLVMRunPassesOnFunction(
                self.as_raw(),
                passes.as_ptr(),
                machine,
                options
            ))
        })
    }
}

impl<'c> Module<'c> {
    /// Replaces a function that nothing uses by one with a further parameter.
    pub fn add_parameter(&self, old: Function<'c>, ty: Type<'c>) -> Function<'c> {
        let mut types = old.signature().parameter_types();
        types.push(ty);
        let new = self.add_function("", old.signature().return_type().function(&types));
        new.set_calling_convention(old.calling_convention());
        new.set_linkage(old.linkage());
        let (from, to) = (old.as_raw(), new.as_raw());
        for index in (0..types.len() as u32).chain([llvm_sys::LLVMAttributeFunctionIndex]) {
            let count = ffi!(LLVMGetAttributeCountAtIndex(from, index));
            let mut attributes = vec![std::ptr::null_mut(); count as usize];
            ffi!(LLVMGetAttributesAtIndex(
                from,
                index,
                attributes.as_mut_ptr()
            ));
            for attribute in attributes {
                ffi!(LLVMAddAttributeAtIndex(to, index, attribute));
            }
        }
        let mut count = 0;
        let entries = ffi!(LLVMGlobalCopyAllMetadata(from, &mut count));
        for index in 0..count as u32 {
            let kind = ffi!(LLVMValueMetadataEntriesGetKind(entries, index));
            ffi!(LLVMGlobalSetMetadata(
                to,
                kind,
                LLVMValueMetadataEntriesGetMetadata(entries, index)
            ));
        }
        ffi!(LLVMDisposeValueMetadataEntries(entries));
        for block in old.blocks() {
            ffi!(LLVMRemoveBasicBlockFromParent(block.as_raw()));
            ffi!(LLVMAppendExistingBasicBlock(to, block.as_raw()));
        }
        for (old, new) in old.parameters().into_iter().zip(new.parameters()) {
            old.replace_all_uses_with(new);
        }
        let name = old.name();
        old.erase();
        new.set_name(&name);
        new
    }
}
