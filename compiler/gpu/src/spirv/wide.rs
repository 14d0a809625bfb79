//! Does arithmetic on 128-bit integers, which SPIR-V lacks, on their halves.
//!
//! The writer holds an integer of 65 to 128 bits as two parts, so it can move one, change its width
//! and combine its bits.

use gantry_llvm::IntPredicate::{self, *};
use gantry_llvm::{Builder, Error, Function, Module, Opcode::*, Result, Type, Value, ValueKind};

/// The low half, then the high one.
type Halves<'c> = [Value<'c>; 2];

pub fn is_wide(ty: Type<'_>) -> bool {
    ty.is_int() && matches!(ty.bits(), Some(65..=128))
}

pub fn split(module: &Module<'_>) -> Result<()> {
    let splitter = Splitter {
        module,
        builder: Builder::new(module.context()),
        long: module.context().int_type(64),
    };
    for instruction in module.instructions().into_iter().filter(needs_splitting) {
        splitter.builder.position_before(instruction);
        let result = splitter.operation(instruction).ok_or_else(|| {
            Error(format!(
                "this device has no such operation on integers of more than 64 bits: {instruction:?}"
            ))
        })?;
        instruction.replace_all_uses_with(result);
        instruction.erase();
    }
    Ok(())
}

/// Works for constants too.
pub fn halves<'c>(builder: &Builder<'c>, value: Value<'c>) -> Halves<'c> {
    let context = builder.context();
    let (int, long) = (context.int_type(32), context.int_type(64));
    if value.kind() == ValueKind::LLVMConstantIntValueKind {
        let high = builder.lshr(value, value.ty().const_int(64));
        return [value, high].map(|half| builder.int_cast(half, long, false));
    }
    let pair = builder.bitcast(value, long.vector(2));
    [0, 1].map(|index| builder.extract_element(pair, int.const_int(index)))
}

fn needs_splitting(instruction: &Value<'_>) -> bool {
    let only_moves_bits = instruction.is_any(&[
        LLVMLoad,
        LLVMStore,
        LLVMPHI,
        LLVMSelect,
        LLVMFreeze,
        LLVMBitCast,
        LLVMExtractValue,
        LLVMInsertValue,
        LLVMAnd,
        LLVMOr,
        LLVMXor,
    ]);
    let only_resizes = instruction.is_any(&[LLVMTrunc, LLVMZExt, LLVMSExt]);
    if only_resizes && !instruction.ty().is_vector() {
        return false;
    }
    let mut values = instruction.operands().into_iter().chain([*instruction]);
    !only_moves_bits && values.any(|value| is_wide(value.ty().scalar()))
}

struct Splitter<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    long: Type<'c>,
}

impl<'c> Splitter<'_, 'c> {
    fn operation(&self, operation: Value<'c>) -> Option<Value<'c>> {
        let (builder, ty, first) = (&self.builder, operation.ty(), operation.operand(0));
        let operand = |index| halves(builder, operation.operand(index));
        let is_odd = |ty: Type<'c>| is_wide(ty) && ty.bits() != Some(128);
        if [ty, first.ty()]
            .into_iter()
            .any(|ty| ty.is_vector() || is_odd(ty))
        {
            return None;
        }
        let result = match operation.opcode()? {
            LLVMAdd => self.add(operand(0), operand(1)),
            LLVMSub => self.subtract(operand(0), operand(1)),
            LLVMMul => self.multiply(operand(0), operand(1)),
            LLVMShl => self.shift_left(operand(0), operand(1)[0]),
            LLVMLShr => self.shift_right(operand(0), operand(1)[0], false),
            LLVMAShr => self.shift_right(operand(0), operand(1)[0], true),
            LLVMPtrToInt => [builder.pointer_cast(first, self.long), self.long.zero()],
            LLVMCall => self.intrinsic(operation)?,
            LLVMIntToPtr => return Some(builder.cast(LLVMIntToPtr, operand(0)[0], ty)),
            LLVMICmp => {
                return Some(self.compare(operation.int_predicate(), operand(0), operand(1)));
            }
            _ => return None,
        };
        let int = builder.context().int_type(32);
        let pair = (0..)
            .zip(result)
            .fold(self.long.vector(2).poison(), |pair, (index, half)| {
                builder.insert_element(pair, half, int.const_int(index))
            });
        Some(builder.bitcast(pair, ty))
    }

    fn intrinsic(&self, call: Value<'c>) -> Option<Halves<'c>> {
        let (builder, zero) = (&self.builder, self.long.zero());
        let name = call.callee().and_then(Function::intrinsic_name)?;
        let value @ [low, high] = halves(builder, call.operand(0));
        let on_half = |half| {
            let function = self.module.intrinsic(&name, &[self.long]);
            let arguments = [half, builder.context().int_type(1).zero()];
            builder.call(function, &arguments[..function.parameters().len()])
        };
        let count_zeros = |first, second| {
            let beyond = builder.add(on_half(second), self.long.const_int(64));
            let is_empty = builder.icmp(LLVMIntEQ, first, zero);
            [builder.select(is_empty, beyond, on_half(first)), zero]
        };
        let extreme = |predicate| {
            let other = halves(builder, call.operand(1));
            self.select(self.compare(predicate, value, other), value, other)
        };
        Some(match name.as_str() {
            "llvm.ctpop" => [builder.add(on_half(low), on_half(high)), zero],
            "llvm.ctlz" => count_zeros(high, low),
            "llvm.cttz" => count_zeros(low, high),
            "llvm.smin" => extreme(LLVMIntSLT),
            "llvm.smax" => extreme(LLVMIntSGT),
            "llvm.umin" => extreme(LLVMIntULT),
            "llvm.umax" => extreme(LLVMIntUGT),
            "llvm.abs" => {
                let is_negative = builder.icmp(LLVMIntSLT, high, zero);
                self.select(is_negative, self.subtract([zero; 2], value), value)
            }
            _ => return None,
        })
    }

    fn select(&self, condition: Value<'c>, yes: Halves<'c>, no: Halves<'c>) -> Halves<'c> {
        [0, 1].map(|half| self.builder.select(condition, yes[half], no[half]))
    }

    /// All ones if `half` is negative, else zero.
    fn sign(&self, half: Value<'c>) -> Value<'c> {
        self.builder.binary(LLVMAShr, half, self.long.const_int(63))
    }

    /// One if `left` is below `right`, else zero.
    fn is_below(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let bit = self.builder.icmp(LLVMIntULT, left, right);
        self.builder.int_cast(bit, self.long, false)
    }

    fn add(&self, left: Halves<'c>, right: Halves<'c>) -> Halves<'c> {
        let [low, high] = [0, 1].map(|half| self.builder.add(left[half], right[half]));
        [low, self.builder.add(high, self.is_below(low, left[0]))]
    }

    fn subtract(&self, left: Halves<'c>, right: Halves<'c>) -> Halves<'c> {
        let [low, high] = [0, 1].map(|half| self.builder.sub(left[half], right[half]));
        [
            low,
            self.builder.sub(high, self.is_below(left[0], right[0])),
        ]
    }

    fn multiply(&self, left: Halves<'c>, right: Halves<'c>) -> Halves<'c> {
        let builder = &self.builder;
        let crossed = builder.add(
            builder.mul(left[0], right[1]),
            builder.mul(left[1], right[0]),
        );
        let carried = self.high_product(left[0], right[0]);
        [
            builder.mul(left[0], right[0]),
            builder.add(crossed, carried),
        ]
    }

    /// The high half of the product of two halves, from their 32-bit digits.
    fn high_product(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let low = |value| builder.and(value, self.long.const_int(u32::MAX.into()));
        let high = |value| builder.lshr(value, self.long.const_int(32));
        let lowest = builder.mul(low(left), low(right));
        let first = builder.add(builder.mul(high(left), low(right)), high(lowest));
        let second = builder.add(builder.mul(low(left), high(right)), low(first));
        let carries = builder.add(high(first), high(second));
        builder.add(builder.mul(high(left), high(right)), carries)
    }

    /// Whether a shift moves a whole half, the amount within a half, and 63 less that amount. Bits
    /// cross between halves in two steps, since a shift by 64 is undefined.
    fn shift_amounts(&self, amount: Value<'c>) -> [Value<'c>; 3] {
        let (builder, last) = (&self.builder, self.long.const_int(63));
        let within = builder.and(amount, last);
        [
            builder.icmp(LLVMIntUGT, amount, last),
            within,
            builder.sub(last, within),
        ]
    }

    fn shift_left(&self, [low, high]: Halves<'c>, amount: Value<'c>) -> Halves<'c> {
        let (builder, [is_whole, within, rest]) = (&self.builder, self.shift_amounts(amount));
        let crossing = builder.lshr(builder.lshr(low, self.long.const_int(1)), rest);
        let moved = builder.shl(low, within);
        let mixed = builder.or(builder.shl(high, within), crossing);
        self.select(is_whole, [self.long.zero(), moved], [moved, mixed])
    }

    fn shift_right(
        &self,
        [low, high]: Halves<'c>,
        amount: Value<'c>,
        is_signed: bool,
    ) -> Halves<'c> {
        let (builder, [is_whole, within, rest]) = (&self.builder, self.shift_amounts(amount));
        let crossing = builder.shl(builder.shl(high, self.long.const_int(1)), rest);
        let (moved, filler) = if is_signed {
            (builder.binary(LLVMAShr, high, within), self.sign(high))
        } else {
            (builder.lshr(high, within), self.long.zero())
        };
        let mixed = builder.or(builder.lshr(low, within), crossing);
        self.select(is_whole, [moved, filler], [mixed, moved])
    }

    /// The high halves decide, unless they are equal. The low ones have no sign.
    fn compare(&self, predicate: IntPredicate, left: Halves<'c>, right: Halves<'c>) -> Value<'c> {
        let unsigned = match predicate {
            LLVMIntSLT => LLVMIntULT,
            LLVMIntSLE => LLVMIntULE,
            LLVMIntSGT => LLVMIntUGT,
            LLVMIntSGE => LLVMIntUGE,
            other => other,
        };
        let builder = &self.builder;
        builder.select(
            builder.icmp(LLVMIntEQ, left[1], right[1]),
            builder.icmp(unsigned, left[0], right[0]),
            builder.icmp(predicate, left[1], right[1]),
        )
    }
}
