//! Reading and changing instructions.

use crate::{
    AtomicOperation, AtomicOrdering, Block, FloatPredicate, Function, IntPredicate, Opcode, Type,
    Value, ValueKind,
};
use llvm_sys::LLVMOpcode::*;
use llvm_sys::core::*;

impl<'c> Value<'c> {
    /// The opcode of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            return Some(ffi!(LLVMGetInstructionOpcode(self.as_raw())));
        }
        self.is_constant_expression()
            .then(|| ffi!(LLVMGetConstOpcode(self.as_raw())))
    }

    /// Whether this is an instruction with that opcode.
    pub fn is(self, opcode: Opcode) -> bool {
        self.is_any(&[opcode])
    }

    pub fn is_any(self, opcodes: &[Opcode]) -> bool {
        self.is_instruction() && opcodes.contains(&ffi!(LLVMGetInstructionOpcode(self.as_raw())))
    }

    pub fn is_terminator(self) -> bool {
        !ffi!(LLVMIsATerminatorInst(self.as_raw())).is_null()
    }

    /// The block that holds an instruction.
    pub fn block(self) -> Block<'c> {
        assert!(self.is_instruction());
        Block::new(ffi!(LLVMGetInstructionParent(self.as_raw())))
    }

    pub fn next_instruction(self) -> Option<Self> {
        assert!(self.is_instruction());
        Self::maybe(ffi!(LLVMGetNextInstruction(self.as_raw())))
    }

    pub fn is_call(self) -> bool {
        self.is(LLVMCall)
    }

    /// Whether this runs inline assembly, with `goto` or without.
    pub fn is_assembly_call(self) -> bool {
        let called = self.called_value();
        self.is(LLVMCallBr)
            || called.is_some_and(|called| called.kind() == ValueKind::LLVMInlineAsmValueKind)
    }

    /// The function that this calls, if it is a direct call.
    pub fn callee(self) -> Option<Function<'c>> {
        self.called_value()?.as_function()
    }

    fn called_value(self) -> Option<Self> {
        self.is_call()
            .then(|| Self::new(ffi!(LLVMGetCalledValue(self.as_raw()))))
    }

    /// The signature that a call uses, which a malformed program's callee may not have.
    pub fn called_signature(self) -> Type<'c> {
        assert!(self.is_call());
        Type::new(ffi!(LLVMGetCalledFunctionType(self.as_raw())))
    }

    pub fn arguments(self) -> Vec<Self> {
        assert!(self.is_call());
        let count = ffi!(LLVMGetNumArgOperands(self.as_raw())) as usize;
        (0..count).map(|index| self.operand(index)).collect()
    }

    /// The condition of a conditional branch.
    pub fn branch_condition(self) -> Option<Self> {
        let conditional = self.is(LLVMBr) && ffi!(LLVMIsConditional(self.as_raw())) != 0;
        conditional.then(|| Self::new(ffi!(LLVMGetCondition(self.as_raw()))))
    }

    /// The default target of a `switch`, and its cases.
    pub fn switch_cases(self) -> (Block<'c>, Vec<(Self, Block<'c>)>) {
        assert!(self.is(LLVMSwitch));
        let targets = self.block().successors();
        let case = |index: usize| ffi!(LLVMGetSwitchCaseValue(self.as_raw(), index as u32));
        let cases = (1..targets.len()).map(|index| (Self::new(case(index)), targets[index]));
        (targets[0], cases.collect())
    }

    /// Where a `switch` goes if its selector is this constant.
    pub fn switch_target(self, selector: Self) -> Block<'c> {
        let (default, cases) = self.switch_cases();
        let found = cases.into_iter().find(|case| case.0 == selector);
        found.map_or(default, |case| case.1)
    }

    pub fn incoming(self) -> Vec<(Self, Block<'c>)> {
        assert!(self.is(LLVMPHI));
        let edge = |index| {
            let value = Self::new(ffi!(LLVMGetIncomingValue(self.as_raw(), index)));
            (
                value,
                Block::new(ffi!(LLVMGetIncomingBlock(self.as_raw(), index))),
            )
        };
        (0..ffi!(LLVMCountIncoming(self.as_raw())))
            .map(edge)
            .collect()
    }

    pub fn add_incoming(self, value: Self, from: Block<'c>) {
        assert!(
            self.is(LLVMPHI) && self.ty() == value.ty(),
            "{value:?} cannot enter {self:?}"
        );
        ffi!(LLVMAddIncoming(
            self.as_raw(),
            &mut value.as_raw(),
            &mut from.as_raw(),
            1
        ));
    }

    pub fn int_predicate(self) -> IntPredicate {
        assert!(self.is(LLVMICmp));
        ffi!(LLVMGetICmpPredicate(self.as_raw()))
    }

    pub fn float_predicate(self) -> FloatPredicate {
        assert!(self.is(LLVMFCmp));
        ffi!(LLVMGetFCmpPredicate(self.as_raw()))
    }

    pub fn allocated_type(self) -> Type<'c> {
        assert!(self.is(LLVMAlloca));
        Type::new(ffi!(LLVMGetAllocatedType(self.as_raw())))
    }

    /// The type that a `getelementptr` instruction or expression indexes.
    pub fn indexed_type(self) -> Type<'c> {
        assert!(self.opcode() == Some(LLVMGetElementPtr));
        Type::new(ffi!(LLVMGetGEPSourceElementType(self.as_raw())))
    }

    pub fn is_in_bounds(self) -> bool {
        self.opcode() == Some(LLVMGetElementPtr) && ffi!(LLVMIsInBounds(self.as_raw())) != 0
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        assert!(self.is_any(&[LLVMExtractValue, LLVMInsertValue]));
        let count = ffi!(LLVMGetNumIndices(self.as_raw())) as usize;
        ffi!(std::slice::from_raw_parts(
            LLVMGetIndices(self.as_raw()),
            count
        ))
        .to_vec()
    }

    /// The source of each element of a `shufflevector`; `None` is poison.
    pub fn shuffle_mask(self) -> Vec<Option<u32>> {
        assert!(self.is(LLVMShuffleVector));
        (0..ffi!(LLVMGetNumMaskElements(self.as_raw())))
            .map(|index| u32::try_from(ffi!(LLVMGetMaskValue(self.as_raw(), index))).ok())
            .collect()
    }

    fn may_wrap(self) -> bool {
        self.is_any(&[LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMTrunc])
    }

    pub fn has_no_signed_wrap(self) -> bool {
        self.may_wrap() && ffi!(LLVMGetNSW(self.as_raw())) != 0
    }

    pub fn has_no_unsigned_wrap(self) -> bool {
        self.may_wrap() && ffi!(LLVMGetNUW(self.as_raw())) != 0
    }

    /// Sets `nsw` and `nuw`, if this is an instruction that can have them.
    pub fn set_no_wrap(self, signed: bool, unsigned: bool) {
        if self.may_wrap() {
            ffi!(LLVMSetNSW(self.as_raw(), signed.into()));
            ffi!(LLVMSetNUW(self.as_raw(), unsigned.into()));
        }
    }

    fn may_be_exact(self) -> bool {
        self.is_any(&[LLVMUDiv, LLVMSDiv, LLVMLShr, LLVMAShr])
    }

    /// Whether this is an `or` whose operands share no set bit.
    pub fn is_disjoint(self) -> bool {
        self.is(LLVMOr) && ffi!(LLVMGetIsDisjoint(self.as_raw())) != 0
    }

    /// Whether this is a `zext` or `uitofp` of a value that is not negative.
    pub fn is_non_negative(self) -> bool {
        self.is_any(&[LLVMZExt, LLVMUIToFP]) && ffi!(LLVMGetNNeg(self.as_raw())) != 0
    }

    /// Removes the flags by which an integer or address instruction can yield poison.
    pub fn drop_poison_flags(self) {
        self.set_no_wrap(false, false);
        if self.may_be_exact() {
            ffi!(LLVMSetExact(self.as_raw(), 0));
        } else if self.is_disjoint() {
            ffi!(LLVMSetIsDisjoint(self.as_raw(), 0));
        } else if self.is_non_negative() {
            ffi!(LLVMSetNNeg(self.as_raw(), 0));
        } else if self.is(LLVMGetElementPtr) {
            ffi!(LLVMGEPSetNoWrapFlags(self.as_raw(), 0));
        }
    }

    fn takes_fast_math_flags(self) -> bool {
        self.is_instruction() && ffi!(LLVMCanValueUseFastMathFlags(self.as_raw())) != 0
    }

    /// The bits named `sys::LLVMFastMath*`; 0 where there can be none.
    pub fn fast_math_flags(self) -> u32 {
        if self.takes_fast_math_flags() {
            ffi!(LLVMGetFastMathFlags(self.as_raw()))
        } else {
            0
        }
    }

    /// Adds fast-math flags, if this is an instruction that can have them.
    pub fn add_fast_math_flags(self, flags: u32) {
        if self.takes_fast_math_flags() {
            ffi!(LLVMSetFastMathFlags(self.as_raw(), flags));
        }
    }

    fn accesses_memory(self) -> bool {
        self.is_any(&[LLVMLoad, LLVMStore, LLVMAtomicRMW, LLVMAtomicCmpXchg])
    }

    pub fn is_volatile(self) -> bool {
        self.accesses_memory() && ffi!(LLVMGetVolatile(self.as_raw())) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        assert!(self.accesses_memory());
        ffi!(LLVMSetVolatile(self.as_raw(), volatile.into()));
    }

    pub fn is_atomic(self) -> bool {
        self.is_instruction() && ffi!(LLVMIsAtomic(self.as_raw())) != 0
    }

    /// The ordering of a load, store, fence or `atomicrmw`, or that of a `cmpxchg` that succeeds.
    pub fn ordering(self) -> AtomicOrdering {
        if self.is(LLVMAtomicCmpXchg) {
            return ffi!(LLVMGetCmpXchgSuccessOrdering(self.as_raw()));
        }
        assert!(self.accesses_memory() || self.is(LLVMFence));
        ffi!(LLVMGetOrdering(self.as_raw()))
    }

    pub fn set_ordering(self, ordering: AtomicOrdering) {
        assert!(self.is_any(&[LLVMLoad, LLVMStore, LLVMAtomicRMW, LLVMFence]));
        ffi!(LLVMSetOrdering(self.as_raw(), ordering));
    }

    pub fn sync_scope(self) -> u32 {
        assert!(self.is_atomic());
        ffi!(LLVMGetAtomicSyncScopeID(self.as_raw()))
    }

    pub fn set_sync_scope(self, scope: u32) {
        assert!(self.is_atomic());
        ffi!(LLVMSetAtomicSyncScopeID(self.as_raw(), scope));
    }

    pub fn atomic_operation(self) -> AtomicOperation {
        assert!(self.is(LLVMAtomicRMW));
        ffi!(LLVMGetAtomicRMWBinOp(self.as_raw()))
    }
}
