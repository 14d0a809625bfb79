//! Atomic operations on floating-point numbers that a device has no exact instruction for.
//!
//! Each becomes a call of a function around a compare-and-swap loop, which is marked to be inlined.

use std::cmp::Ordering;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use gantry_builtins::{DEVICE_SCOPE, GROUP_SCOPE};
use gantry_llvm::AtomicOperation::*;
use gantry_llvm::AtomicOrdering::*;
use gantry_llvm::{Builder, Module, Opcode, Result, Value};
use gantry_portable::space;

/// 2⁻¹⁰⁰. An addend of this size absorbs a denormal, and cancels to nothing smaller than 2⁻¹²⁴.
const LEAST_SAFE_ADDEND: &str = "0x39B0000000000000";

/// Tells AMD's back end that it may use an instruction which flushes.
const MAY_FLUSH: &str = "!amdgpu.ignore.denormal.mode !{}";

/// For a device whose atomic sum of floats in global memory flushes denormals. Only the addends for
/// which that could matter take a loop.
pub fn keep_denormals(module: &Module<'_>) -> Result<()> {
    let mut sums = module.instructions();
    sums.retain(|each| {
        each.is(Opcode::LLVMAtomicRMW)
            && each.atomic_operation() == LLVMAtomicRMWBinOpFAdd
            && each.ty().bits() == Some(32)
            && each.operand(0).ty().address_space() != Some(space::LOCAL)
    });
    sums.into_iter().try_for_each(|sum| {
        let access = Access::of(module, sum);
        let (pointer, order) = (&access.pointer, &access.order);
        let shortcut = format!(
            "%size = call float @llvm.fabs(float %value)
             %is_tiny = fcmp olt float %size, {LEAST_SAFE_ADDEND}
             %is_rare = call i1 @llvm.expect(i1 %is_tiny, i1 false)
             br i1 %is_rare, label %start, label %direct
            direct:
             %before = atomicrmw fadd {pointer} %object, float %value {order}, {MAY_FLUSH}
             ret float %before"
        );
        access.replace(module, &shortcut)
    })
}

/// For a device that has atomics only for integers of 32 and 64 bits.
pub fn use_integer_atomics(module: &Module<'_>) -> Result<()> {
    for atomic in module.instructions() {
        let is_access =
            atomic.is_any(&[Opcode::LLVMAtomicRMW, Opcode::LLVMLoad, Opcode::LLVMStore]);
        if !is_access || !atomic.is_atomic() {
            continue;
        }
        let access = Access::of(module, atomic);
        if access.is_float && (access.bits == 16 || access.operation != EXCHANGE) {
            access.replace(module, "br label %start")?;
        }
    }
    Ok(())
}

/// Also stands for a load and a store.
const EXCHANGE: &str = "select i1 true, TYPE %value, TYPE %old";

/// An atomic instruction, in the words of LLVM's assembly.
struct Access<'c> {
    instruction: Value<'c>,
    object: Value<'c>,
    value: Value<'c>,
    is_float: bool,
    bits: u32,
    pointer: String,
    scope: String,
    /// The scope, then the ordering.
    order: String,
    /// Computes the new number from `%old` and `%value`, which are of `TYPE`.
    operation: &'static str,
}

impl<'c> Access<'c> {
    fn of(module: &Module<'c>, instruction: Value<'c>) -> Self {
        let (object, value) = match instruction.opcode() {
            Some(Opcode::LLVMLoad) => (instruction.operand(0), instruction.ty().poison()),
            Some(Opcode::LLVMStore) => (instruction.operand(1), instruction.operand(0)),
            _ => (instruction.operand(0), instruction.operand(1)),
        };
        let is_update = instruction.is(Opcode::LLVMAtomicRMW);
        let operation = match is_update.then(|| instruction.atomic_operation()) {
            Some(LLVMAtomicRMWBinOpFAdd) => "fadd TYPE %old, %value",
            Some(LLVMAtomicRMWBinOpFSub) => "fsub TYPE %old, %value",
            Some(LLVMAtomicRMWBinOpFMin) => "call TYPE @llvm.minnum(TYPE %old, TYPE %value)",
            Some(LLVMAtomicRMWBinOpFMax) => "call TYPE @llvm.maxnum(TYPE %old, TYPE %value)",
            Some(LLVMAtomicRMWBinOpFMinimum) => "call TYPE @llvm.minimum(TYPE %old, TYPE %value)",
            Some(LLVMAtomicRMWBinOpFMaximum) => "call TYPE @llvm.maximum(TYPE %old, TYPE %value)",
            _ => EXCHANGE,
        };
        let is_named = |name: &&str| module.context().sync_scope(name) == instruction.sync_scope();
        let scope = [GROUP_SCOPE, DEVICE_SCOPE].into_iter().find(is_named);
        let scope = format!("syncscope(\"{}\")", scope.unwrap_or_default());
        let ordering = match instruction.ordering() {
            LLVMAtomicOrderingAcquire => "acquire",
            LLVMAtomicOrderingRelease => "release",
            LLVMAtomicOrderingAcquireRelease => "acq_rel",
            LLVMAtomicOrderingSequentiallyConsistent => "seq_cst",
            _ => "monotonic",
        };
        let space = object.ty().address_space().unwrap_or_default();
        Self {
            instruction,
            object,
            value,
            is_float: value.ty().is_float(),
            bits: value.ty().bits().unwrap_or_default(),
            pointer: format!("ptr addrspace({space})"),
            order: format!("{scope} {ordering}"),
            scope,
            operation,
        }
    }

    /// `opening` is the function's first code. It goes to `%start` for the loop.
    fn replace(&self, module: &Module<'c>, opening: &str) -> Result<()> {
        let definition = self.definition(opening);
        // Equal definitions get equal names, so each is linked once.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&definition);
        let name = format!("gantry.atomic.{hash:x}");
        if module.function(&name).is_none() {
            let text = definition.replace("NAME", &name);
            let addition = Module::assemble(module.context(), &text)?;
            addition.set_triple(&module.triple());
            addition.copy_data_layout_of(module);
            module.link(addition)?;
        }
        let function = module.function(&name).expect("it is linked above");
        gantry_portable::inlining::force(module, function);
        let builder = Builder::new(module.context());
        builder.position_before(self.instruction);
        let old = builder.call(function, &[self.object, self.value]);
        if !self.instruction.is(Opcode::LLVMStore) {
            self.instruction.replace_all_uses_with(old);
        }
        self.instruction.erase();
        Ok(())
    }

    fn definition(&self, opening: &str) -> String {
        let Self {
            pointer,
            scope,
            order,
            bits,
            ..
        } = self;
        let ty = match bits {
            16 => "half",
            32 => "float",
            _ => "double",
        };
        // A `half` is changed within the aligned word that holds it.
        let (word, offset_mask) = if *bits == 16 { (32, 2) } else { (*bits, 0) };
        let [narrowing, widening, shift_narrowing] =
            [cast(word, *bits), cast(*bits, word), cast(64, word)];
        let is_load = self.instruction.is(Opcode::LLVMLoad);
        let first_order = if is_load {
            order
        } else {
            &format!("{scope} monotonic")
        };
        // A relaxed update that changes nothing need not compete with the others.
        let is_relaxed = self.instruction.ordering() == LLVMAtomicOrderingMonotonic;
        let operation = self.operation.replace("TYPE", ty);
        let (alignment, ones) = (word / 8, u64::MAX >> (64 - bits));
        format!(
            "define {ty} @NAME({pointer} %object, {ty} %value) nounwind {{
             {opening}
            start:
             %address = ptrtoint {pointer} %object to i64
             %offset = and i64 %address, {offset_mask}
             %back = sub i64 0, %offset
             %place = getelementptr i8, {pointer} %object, i64 %back
             %long_shift = shl i64 %offset, 3
             %shift = {shift_narrowing} i64 %long_shift to i{word}
             %field = shl i{word} {ones}, %shift
             %others = xor i{word} %field, -1
             %first = load atomic i{word}, {pointer} %place {first_order}, align {alignment}
             br label %compute
            compute:
             %expected = phi i{word} [%first, %start], [%found, %swap]
             %lowered = lshr i{word} %expected, %shift
             %old_bits = {narrowing} i{word} %lowered to i{bits}
             %old = bitcast i{bits} %old_bits to {ty}
             %new = {operation}
             %new_bits = bitcast {ty} %new to i{bits}
             %is_same = icmp eq i{bits} %new_bits, %old_bits
             %is_idle = select i1 {is_relaxed}, i1 %is_same, i1 false
             %is_done = select i1 {is_load}, i1 true, i1 %is_idle
             br i1 %is_done, label %end, label %swap
            swap:
             %widened = {widening} i{bits} %new_bits to i{word}
             %raised = shl i{word} %widened, %shift
             %kept = and i{word} %expected, %others
             %wanted = or i{word} %kept, %raised
             %outcome = cmpxchg {pointer} %place, i{word} %expected, i{word} %wanted {order} monotonic
             %found = extractvalue {{i{word}, i1}} %outcome, 0
             %has_swapped = extractvalue {{i{word}, i1}} %outcome, 1
             br i1 %has_swapped, label %end, label %compute
            end:
             ret {ty} %old
            }}"
        )
    }
}

/// The instruction that changes the width of an unsigned integer.
fn cast(from: u32, to: u32) -> &'static str {
    match from.cmp(&to) {
        Ordering::Less => "zext",
        Ordering::Equal => "bitcast",
        Ordering::Greater => "trunc",
    }
}
