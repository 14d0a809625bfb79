//! Making instructions. A result may be a constant, because the builder folds constant operands.

use crate::text::UNNAMED;
use crate::value::raw_values;
use crate::{
    AtomicOperation, AtomicOrdering, Block, Context, FloatPredicate, Function, IntPredicate,
    Opcode, Type, Value,
};
use llvm_sys::core::*;
use llvm_sys::debuginfo::{LLVMInstructionGetDebugLoc, LLVMInstructionSetDebugLoc};
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

pub struct Builder<'c> {
    raw: LLVMBuilderRef,
    context: &'c Context,
}

macro_rules! binary_operations {
    ($($name:ident: $opcode:ident),*) => {$(
        pub fn $name(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
            self.binary(Opcode::$opcode, left, right)
        }
    )*};
}

impl<'c> Builder<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self {
            raw: ffi!(LLVMCreateBuilderInContext(context.as_raw())),
            context,
        }
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    pub fn position_at_end(&self, block: Block<'c>) {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.as_raw()));
        ffi!(LLVMSetCurrentDebugLocation2(self.raw, std::ptr::null_mut()));
    }

    /// Until the builder moves, what it makes has the source location of `instruction`.
    pub fn take_location_of(&self, instruction: Value<'c>) {
        assert!(instruction.is_instruction());
        let location = ffi!(LLVMInstructionGetDebugLoc(instruction.as_raw()));
        ffi!(LLVMSetCurrentDebugLocation2(self.raw, location));
    }

    /// Inserts an instruction that is in no block. It keeps its own source location.
    fn insert(&self, instruction: LLVMValueRef) {
        let location = ffi!(LLVMInstructionGetDebugLoc(instruction));
        ffi!(LLVMInsertIntoBuilder(self.raw, instruction));
        ffi!(LLVMInstructionSetDebugLoc(instruction, location));
    }

    pub fn position_before(&self, instruction: Value<'c>) {
        assert!(instruction.is_instruction());
        ffi!(LLVMPositionBuilderBefore(self.raw, instruction.as_raw()));
    }

    pub fn position_at_start(&self, block: Block<'c>) {
        match block.first_instruction() {
            Some(first) => self.position_before(first),
            None => self.position_at_end(block),
        }
    }

    /// The block that instructions go into.
    pub fn block(&self) -> Block<'c> {
        Block::new(ffi!(LLVMGetInsertBlock(self.raw)))
    }

    /// Inserts a copy of an instruction, with the same operands, flags and metadata.
    pub fn copy(&self, instruction: Value<'c>) -> Value<'c> {
        assert!(instruction.is_instruction());
        let copy = ffi!(LLVMInstructionClone(instruction.as_raw()));
        self.insert(copy);
        Value::new(copy)
    }

    /// Moves an instruction to the insertion point.
    pub fn move_here(&self, instruction: Value<'c>) {
        assert!(instruction.is_instruction());
        ffi!(LLVMInstructionRemoveFromParent(instruction.as_raw()));
        self.insert(instruction.as_raw());
    }

    pub fn binary(&self, opcode: Opcode, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        assert!(
            left.ty() == right.ty(),
            "{opcode:?} of {left:?} and {right:?}"
        );
        Value::new(ffi!(LLVMBuildBinOp(
            self.raw,
            opcode,
            left.as_raw(),
            right.as_raw(),
            UNNAMED
        )))
    }

    binary_operations!(
        add: LLVMAdd, sub: LLVMSub, mul: LLVMMul, and: LLVMAnd, or: LLVMOr, xor: LLVMXor,
        shl: LLVMShl, lshr: LLVMLShr, ashr: LLVMAShr
    );

    pub fn not(&self, value: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildNot(self.raw, value.as_raw(), UNNAMED)))
    }

    pub fn fneg(&self, value: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildFNeg(self.raw, value.as_raw(), UNNAMED)))
    }

    pub fn freeze(&self, value: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildFreeze(self.raw, value.as_raw(), UNNAMED)))
    }

    /// A cast to the value's own type is the value.
    pub fn cast(&self, opcode: Opcode, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildCast(
            self.raw,
            opcode,
            value.as_raw(),
            to.as_raw(),
            UNNAMED
        )))
    }

    pub fn bitcast(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        self.cast(Opcode::LLVMBitCast, value, to)
    }

    /// Truncates or extends an integer.
    pub fn int_cast(&self, value: Value<'c>, to: Type<'c>, signed: bool) -> Value<'c> {
        Value::new(ffi!(LLVMBuildIntCast2(
            self.raw,
            value.as_raw(),
            to.as_raw(),
            signed.into(),
            UNNAMED
        )))
    }

    /// Moves a pointer to the address space of `to`, or turns it into an integer.
    pub fn pointer_cast(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildPointerCast(
            self.raw,
            value.as_raw(),
            to.as_raw(),
            UNNAMED
        )))
    }

    pub fn icmp(&self, predicate: IntPredicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        assert!(
            left.ty() == right.ty(),
            "comparison of {left:?} and {right:?}"
        );
        Value::new(ffi!(LLVMBuildICmp(
            self.raw,
            predicate,
            left.as_raw(),
            right.as_raw(),
            UNNAMED
        )))
    }

    pub fn fcmp(&self, predicate: FloatPredicate, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        assert!(
            left.ty() == right.ty(),
            "comparison of {left:?} and {right:?}"
        );
        Value::new(ffi!(LLVMBuildFCmp(
            self.raw,
            predicate,
            left.as_raw(),
            right.as_raw(),
            UNNAMED
        )))
    }

    pub fn select(&self, condition: Value<'c>, yes: Value<'c>, no: Value<'c>) -> Value<'c> {
        assert!(yes.ty() == no.ty(), "selection of {yes:?} or {no:?}");
        Value::new(ffi!(LLVMBuildSelect(
            self.raw,
            condition.as_raw(),
            yes.as_raw(),
            no.as_raw(),
            UNNAMED
        )))
    }

    pub fn phi(&self, ty: Type<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildPhi(self.raw, ty.as_raw(), UNNAMED)))
    }

    pub fn alloca(&self, ty: Type<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildAlloca(self.raw, ty.as_raw(), UNNAMED)))
    }

    /// A load at the type's own alignment.
    pub fn load(&self, ty: Type<'c>, pointer: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildLoad2(
            self.raw,
            ty.as_raw(),
            pointer.as_raw(),
            UNNAMED
        )))
    }

    pub fn load_aligned(&self, ty: Type<'c>, pointer: Value<'c>, alignment: u32) -> Value<'c> {
        let load = self.load(ty, pointer);
        load.set_alignment(alignment);
        load
    }

    /// A store at the type's own alignment.
    pub fn store(&self, value: Value<'c>, pointer: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildStore(
            self.raw,
            value.as_raw(),
            pointer.as_raw()
        )))
    }

    pub fn store_aligned(&self, value: Value<'c>, pointer: Value<'c>, alignment: u32) -> Value<'c> {
        let store = self.store(value, pointer);
        store.set_alignment(alignment);
        store
    }

    pub fn gep(&self, ty: Type<'c>, pointer: Value<'c>, indices: &[Value<'c>]) -> Value<'c> {
        let (raw, count) = (raw_values(indices), indices.len() as u32);
        Value::new(ffi!(LLVMBuildGEP2(
            self.raw,
            ty.as_raw(),
            pointer.as_raw(),
            raw,
            count,
            UNNAMED
        )))
    }

    pub fn gep_in_bounds(
        &self,
        ty: Type<'c>,
        pointer: Value<'c>,
        indices: &[Value<'c>],
    ) -> Value<'c> {
        let (raw, count) = (raw_values(indices), indices.len() as u32);
        Value::new(ffi!(LLVMBuildInBoundsGEP2(
            self.raw,
            ty.as_raw(),
            pointer.as_raw(),
            raw,
            count,
            UNNAMED
        )))
    }

    /// The address `bytes` after `pointer`.
    pub fn offset(&self, pointer: Value<'c>, bytes: Value<'c>) -> Value<'c> {
        self.gep(self.context.int_type(8), pointer, &[bytes])
    }

    pub fn const_offset(&self, pointer: Value<'c>, bytes: i64) -> Value<'c> {
        if bytes == 0 {
            return pointer;
        }
        self.offset(pointer, self.context.int_type(64).const_int(bytes))
    }

    pub fn memcpy(&self, to: Value<'c>, from: Value<'c>, bytes: Value<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildMemCpy(
            self.raw,
            to.as_raw(),
            1,
            from.as_raw(),
            1,
            bytes.as_raw()
        )))
    }

    pub fn atomic_update(
        &self,
        operation: AtomicOperation,
        pointer: Value<'c>,
        value: Value<'c>,
        ordering: AtomicOrdering,
    ) -> Value<'c> {
        Value::new(ffi!(LLVMBuildAtomicRMW(
            self.raw,
            operation,
            pointer.as_raw(),
            value.as_raw(),
            ordering,
            0
        )))
    }

    /// `orderings` are those for success and for failure.
    pub fn compare_exchange(
        &self,
        pointer: Value<'c>,
        expected: Value<'c>,
        new: Value<'c>,
        orderings: (AtomicOrdering, AtomicOrdering),
    ) -> Value<'c> {
        let (pointer, expected, new) = (pointer.as_raw(), expected.as_raw(), new.as_raw());
        Value::new(ffi!(LLVMBuildAtomicCmpXchg(
            self.raw,
            pointer,
            expected,
            new,
            orderings.0,
            orderings.1,
            0
        )))
    }

    pub fn fence(&self, ordering: AtomicOrdering, scope: u32) -> Value<'c> {
        Value::new(ffi!(LLVMBuildFenceSyncScope(
            self.raw, ordering, scope, UNNAMED
        )))
    }

    pub fn extract_element(&self, vector: Value<'c>, index: Value<'c>) -> Value<'c> {
        assert!(vector.ty().is_vector());
        Value::new(ffi!(LLVMBuildExtractElement(
            self.raw,
            vector.as_raw(),
            index.as_raw(),
            UNNAMED
        )))
    }

    pub fn insert_element(
        &self,
        vector: Value<'c>,
        element: Value<'c>,
        index: Value<'c>,
    ) -> Value<'c> {
        assert!(vector.ty().element() == element.ty());
        Value::new(ffi!(LLVMBuildInsertElement(
            self.raw,
            vector.as_raw(),
            element.as_raw(),
            index.as_raw(),
            UNNAMED
        )))
    }

    /// Picks elements from the concatenation of two vectors; `None` gives poison.
    pub fn shuffle(
        &self,
        first: Value<'c>,
        second: Value<'c>,
        picks: impl IntoIterator<Item = Option<u32>>,
    ) -> Value<'c> {
        assert!(first.ty().is_vector() && first.ty() == second.ty());
        let index = self.context.int_type(32);
        let picks: Vec<_> = picks
            .into_iter()
            .map(|pick| pick.map_or(index.poison(), |pick| index.const_int(pick.into())))
            .collect();
        let mask = index.vector(picks.len() as u32).const_aggregate(&picks);
        Value::new(ffi!(LLVMBuildShuffleVector(
            self.raw,
            first.as_raw(),
            second.as_raw(),
            mask.as_raw(),
            UNNAMED
        )))
    }

    /// A vector of `count` copies of a scalar.
    pub fn splat(&self, scalar: Value<'c>, count: u32) -> Value<'c> {
        if scalar.is_constant() {
            return scalar.const_splat(count);
        }
        let empty = scalar.ty().vector(count).poison();
        let first = self.insert_element(empty, scalar, self.context.int_type(64).zero());
        self.shuffle(first, empty, (0..count).map(|_| Some(0)))
    }

    pub fn extract_value(&self, aggregate: Value<'c>, index: u32) -> Value<'c> {
        Value::new(ffi!(LLVMBuildExtractValue(
            self.raw,
            aggregate.as_raw(),
            index,
            UNNAMED
        )))
    }

    pub fn insert_value(&self, aggregate: Value<'c>, element: Value<'c>, index: u32) -> Value<'c> {
        Value::new(ffi!(LLVMBuildInsertValue(
            self.raw,
            aggregate.as_raw(),
            element.as_raw(),
            index,
            UNNAMED
        )))
    }

    /// Calls `function` with its own calling convention.
    pub fn call(&self, function: Function<'c>, arguments: &[Value<'c>]) -> Value<'c> {
        let call = self.call_pointer(function.signature(), *function, arguments);
        call.set_calling_convention(function.calling_convention());
        call
    }

    pub fn call_pointer(
        &self,
        signature: Type<'c>,
        callee: Value<'c>,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        let (raw, count) = (raw_values(arguments), arguments.len() as u32);
        Value::new(ffi!(LLVMBuildCall2(
            self.raw,
            signature.as_raw(),
            callee.as_raw(),
            raw,
            count,
            UNNAMED
        )))
    }

    /// Empty assembly, across which the code generator moves no access to memory.
    pub fn pin_memory_accesses(&self) {
        self.assembly("", "~{memory}", &[]);
    }

    /// Inline assembly that has side effects and no result.
    pub fn assembly(&self, text: &str, constraints: &str, inputs: &[Value<'c>]) {
        let types: Vec<_> = inputs.iter().map(|input| input.ty()).collect();
        let signature = self.context.void_type().function(&types);
        let assembly = Value::new(ffi!(LLVMGetInlineAsm(
            signature.as_raw(),
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            1,
            0,
            llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0
        )));
        self.call_pointer(signature, assembly, inputs);
    }

    pub fn branch(&self, target: Block<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildBr(self.raw, target.as_raw())))
    }

    pub fn branch_if(&self, condition: Value<'c>, yes: Block<'c>, no: Block<'c>) -> Value<'c> {
        Value::new(ffi!(LLVMBuildCondBr(
            self.raw,
            condition.as_raw(),
            yes.as_raw(),
            no.as_raw()
        )))
    }

    pub fn switch(
        &self,
        value: Value<'c>,
        default: Block<'c>,
        cases: &[(Value<'c>, Block<'c>)],
    ) -> Value<'c> {
        let switch = ffi!(LLVMBuildSwitch(
            self.raw,
            value.as_raw(),
            default.as_raw(),
            cases.len() as u32
        ));
        for (case, target) in cases {
            assert!(case.as_int().is_some());
            ffi!(LLVMAddCase(switch, case.as_raw(), target.as_raw()));
        }
        Value::new(switch)
    }

    pub fn ret(&self, value: Option<Value<'c>>) -> Value<'c> {
        Value::new(match value {
            Some(value) => ffi!(LLVMBuildRet(self.raw, value.as_raw())),
            None => ffi!(LLVMBuildRetVoid(self.raw)),
        })
    }

    pub fn unreachable(&self) -> Value<'c> {
        Value::new(ffi!(LLVMBuildUnreachable(self.raw)))
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}
