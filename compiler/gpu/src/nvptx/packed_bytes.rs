//! Computes on four bytes at once, in a word. The back end would unpack and pack them around each sum.

use std::collections::HashMap;

use gantry_llvm::{Builder, Module, Opcode::*, Value};
use gantry_vectoriser::ir::intrinsic_name;

const HIGH_BITS: u8 = 0x80;
const LOW_BITS: u8 = 0x7f;

/// The even and the odd bytes of a vector, each as the high byte of a short.
type Shorts<'c> = [Value<'c>; 2];

/// `has_packed_shorts` says that the GPU compares two pairs of shorts in one instruction.
pub fn compute_in_words(module: &Module<'_>, has_packed_shorts: bool) {
    let builder = Builder::new(module.context());
    // A chain of minima or maxima stays in shorts.
    let mut as_shorts = HashMap::new();
    for instruction in module.instructions() {
        let ty = instruction.ty();
        if !ty.is_vector() || ty.scalar().bits() != Some(8) || !ty.element_count().is_multiple_of(4)
        {
            continue;
        }
        let words = Words {
            builder: &builder,
            count: ty.element_count() as u32 / 4,
        };
        builder.position_before(instruction);
        let shorts = has_packed_shorts
            .then(|| words.extreme_in_shorts(module, instruction, &as_shorts))
            .flatten();
        let result = shorts.map(|it| words.joined(it));
        if let Some(result) = result.or_else(|| words.compute(instruction)) {
            let result = builder.bitcast(result, ty);
            as_shorts.extend(shorts.map(|it| (result, it)));
            instruction.replace_all_uses_with(result);
            instruction.erase();
        }
    }
}

/// Arithmetic on vectors of `count` words, in which no byte carries into the next.
struct Words<'b, 'c> {
    builder: &'b Builder<'c>,
    count: u32,
}

impl<'c> Words<'_, 'c> {
    fn compute(&self, instruction: Value<'c>) -> Option<Value<'c>> {
        let builder = self.builder;
        // A vector of three has an undefined fourth byte, which must not spoil the others.
        let [a, b] = [0, 1].map(|index| {
            move || {
                builder.bitcast(
                    builder.freeze(instruction.operand(index)),
                    self.each_byte(0).ty(),
                )
            }
        });
        let signed = |value| builder.xor(value, self.each_byte(HIGH_BITS));
        Some(
            match (
                instruction.opcode()?,
                intrinsic_name(instruction).as_deref(),
            ) {
                (LLVMAdd, _) => self.add(a(), b()),
                (LLVMSub, _) => self.subtract(a(), b()),
                (opcode @ (LLVMShl | LLVMLShr), _) => {
                    let distances = instruction.operand(1);
                    let first = distances.const_element(0)?;
                    let is_common = first.const_splat(4 * self.count) == distances;
                    let distance = first.as_unsigned().filter(|&it| is_common && it < 8)?;
                    let kept = if opcode == LLVMShl {
                        u8::MAX << distance
                    } else {
                        u8::MAX >> distance
                    };
                    builder.and(
                        builder.binary(opcode, a(), self.each_word(distance as u32)),
                        self.each_byte(kept),
                    )
                }
                (_, Some("llvm.umin")) => self.order(a(), b())[0],
                (_, Some("llvm.umax")) => self.order(a(), b())[1],
                (_, Some("llvm.smin")) => signed(self.order(signed(a()), signed(b()))[0]),
                (_, Some("llvm.smax")) => signed(self.order(signed(a()), signed(b()))[1]),
                (_, Some("llvm.usub.sat")) => {
                    let a = a();
                    builder.sub(a, self.order(a, b())[0])
                }
                (_, Some("llvm.uadd.sat")) => {
                    let a = a();
                    builder.add(a, self.order(builder.not(a), b())[0])
                }
                _ => return None,
            },
        )
    }

    /// A short's low byte only breaks ties, so it may hold anything.
    fn extreme_in_shorts(
        &self,
        module: &Module<'c>,
        instruction: Value<'c>,
        known: &HashMap<Value<'c>, Shorts<'c>>,
    ) -> Option<Shorts<'c>> {
        const EXTREMES: [&str; 4] = ["llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax"];
        let name = intrinsic_name(instruction).filter(|it| EXTREMES.contains(&&**it))?;
        let builder = self.builder;
        let ty = builder.context().int_type(16).vector(2 * self.count);
        let [a, b] = [0, 1].map(|index| {
            let bytes = instruction.operand(index);
            known.get(&bytes).copied().unwrap_or_else(|| {
                let odd = builder.bitcast(builder.freeze(bytes), self.each_byte(0).ty());
                let even = builder.binary(LLVMShl, odd, self.each_word(8));
                [even, odd].map(|it| builder.bitcast(it, ty))
            })
        });
        let extreme = module.intrinsic(&name, &[ty]);
        Some([0, 1].map(|index| builder.call(extreme, &[a[index], b[index]])))
    }

    fn joined(&self, shorts: Shorts<'c>) -> Value<'c> {
        let builder = self.builder;
        let high_bytes = self.each_word(0xff00_ff00);
        let [even, odd] =
            shorts.map(|it| builder.and(builder.bitcast(it, high_bytes.ty()), high_bytes));
        builder.or(builder.binary(LLVMLShr, even, self.each_word(8)), odd)
    }

    fn each_word(&self, value: u32) -> Value<'c> {
        let word = self.builder.context().int_type(32).const_int(value.into());
        self.builder.splat(word, self.count)
    }

    fn each_byte(&self, value: u8) -> Value<'c> {
        self.each_word(u32::from_ne_bytes([value; 4]))
    }

    fn low(&self, value: Value<'c>) -> Value<'c> {
        self.builder.and(value, self.each_byte(LOW_BITS))
    }

    fn high(&self, value: Value<'c>) -> Value<'c> {
        self.builder.and(value, self.each_byte(HIGH_BITS))
    }

    fn add(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let builder = self.builder;
        builder.xor(
            builder.add(self.low(a), self.low(b)),
            self.high(builder.xor(a, b)),
        )
    }

    /// The difference of the low bits. A byte's high bit is set unless they had to borrow.
    fn low_difference(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        (self.builder).sub(self.builder.or(a, self.each_byte(HIGH_BITS)), self.low(b))
    }

    fn subtract(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let builder = self.builder;
        builder.xor(
            self.low_difference(a, b),
            self.high(builder.not(builder.xor(a, b))),
        )
    }

    /// The lower and the higher of each two unsigned bytes.
    fn order(&self, a: Value<'c>, b: Value<'c>) -> [Value<'c>; 2] {
        let builder = self.builder;
        let differing = builder.xor(a, b);
        // Where the high bits differ, that of `a` decides.
        let by_low_bits = builder.and(builder.not(differing), self.low_difference(a, b));
        let is_not_less = self.high(builder.or(builder.and(differing, a), by_low_bits));
        let ones = builder.binary(LLVMLShr, is_not_less, self.each_word(7));
        let swap = builder.and(differing, builder.mul(ones, self.each_word(u8::MAX.into())));
        [builder.xor(a, swap), builder.xor(b, swap)]
    }
}
