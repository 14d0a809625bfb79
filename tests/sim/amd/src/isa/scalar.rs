//! Scalar arithmetic and control flow.

use super::alu::{bit_field, leading_bit, lowest_bit};
use super::decode::Parts;
use super::operand::{DOUBLE_WORD, Format, Operand, WORD};
use super::{Action, EXEC, Flow, Halt, M0, VCC, Wave, simple};
use crate::packets::report;

pub fn compile(parts: &Parts) -> Option<Action> {
    let name = parts.name.strip_prefix("s_")?;
    control(name, parts).or_else(|| arithmetic(name, &parts.operands))
}

fn control(name: &str, parts: &Parts) -> Option<Action> {
    let flow = |flow: Flow| -> Option<Action> { Some(Box::new(move |_| Ok(flow))) };
    let (first, second) = (
        parts.operands.first().copied(),
        parts.operands.get(1).copied(),
    );
    let is_taken: fn(&Wave) -> bool = match name {
        "nop" | "waitcnt" | "setprio" | "dcache_wb" | "dcache_inv" | "icache_inv" => {
            return flow(Flow::Next);
        }
        "sleep" => return flow(Flow::Yield),
        "barrier" => return flow(Flow::Barrier),
        "endpgm" => return flow(Flow::End),
        "trap" => return Some(Box::new(|_| Err(Halt::Report(report::TRAP)))),
        "getpc_b64" | "memtime" | "memrealtime" => {
            let (result, is_clock) = (first?, name.starts_with("mem"));
            return simple(move |wave| {
                result.write(
                    wave,
                    0,
                    DOUBLE_WORD,
                    if is_clock { crate::now() } else { wave.pc },
                )
            });
        }
        "setpc_b64" | "swappc_b64" => {
            let (target, link) = (second.or(first)?, second.and(first));
            return simple(move |wave| {
                let target = target.read(wave, 0, DOUBLE_WORD);
                let next = std::mem::replace(&mut wave.pc, target);
                link.inspect(|link| link.write(wave, 0, DOUBLE_WORD, next));
            });
        }
        "set_gpr_idx_on" => {
            let (index, chosen) = (first?, parts.modifier("gpr_idx")?);
            let bits = ["SRC0", "SRC1", "SRC2", "DST"]
                .iter()
                .zip(0..)
                .filter(|(part, _)| chosen.contains(*part));
            let indexing = bits.map(|(_, bit)| 1 << bit).sum();
            return simple(move |wave| {
                wave.scalars[M0] = index.read(wave, 0, WORD) as u32 & 0xff;
                wave.indexing = indexing;
            });
        }
        "set_gpr_idx_off" => return simple(|wave| wave.indexing = 0),
        "branch" => |_| true,
        "cbranch_scc0" => |wave| !wave.scc,
        "cbranch_scc1" => |wave| wave.scc,
        "cbranch_vccz" => |wave| wave.pair(VCC) == 0,
        "cbranch_vccnz" => |wave| wave.pair(VCC) != 0,
        "cbranch_execz" => |wave| wave.pair(EXEC) == 0,
        "cbranch_execnz" => |wave| wave.pair(EXEC) != 0,
        _ => return None,
    };
    let distance = first?;
    simple(move |wave| {
        if is_taken(wave) {
            wave.pc = wave
                .pc
                .wrapping_add_signed(4 * i64::from(distance.read(wave, 0, WORD) as i16));
        }
    })
}

pub fn comparison(name: &str) -> Option<fn(i128, i128) -> bool> {
    Some(match name {
        "f" => |_, _| false,
        "t" => |_, _| true,
        "eq" => |a, b| a == b,
        "lg" | "ne" => |a, b| a != b,
        "lt" => |a, b| a < b,
        "le" => |a, b| a <= b,
        "gt" => |a, b| a > b,
        "ge" => |a, b| a >= b,
        _ => return None,
    })
}

fn logic(name: &str) -> Option<fn(i128, i128) -> i128> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "andn2" => |a, b| a & !b,
        "orn2" => |a, b| a | !b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "not" => |a, _| !a,
        _ => return None,
    })
}

/// What an operation does to the condition code.
#[derive(Clone, Copy)]
enum Condition {
    Kept,
    NonZero,
    /// Whether the exact result does not fit: a carry, a borrow or an overflow.
    Overflow,
    Compared(fn(i128, i128) -> bool),
}

/// Takes the two sources, the condition code and the width of the first source.
type Operation = fn(i128, i128, i128, u32) -> i128;
type Apply = dyn Fn(i128, i128, i128, u32) -> i128;

fn operation(name: &str) -> Option<(Operation, Condition)> {
    use Condition::*;
    Some(match name {
        "mov" | "movk" | "sext_i32" => (|a, _, _, _| a, Kept),
        "cselect" => (|a, b, scc, _| if scc != 0 { a } else { b }, Kept),
        "add" | "addk" => (|a, b, _, _| a + b, Overflow),
        "sub" => (|a, b, _, _| a - b, Overflow),
        "addc" => (|a, b, scc, _| a + b + scc, Overflow),
        "subb" => (|a, b, scc, _| a - b - scc, Overflow),
        "lshl1_add" => (|a, b, _, _| 2 * a + b, Overflow),
        "lshl2_add" => (|a, b, _, _| 4 * a + b, Overflow),
        "lshl3_add" => (|a, b, _, _| 8 * a + b, Overflow),
        "lshl4_add" => (|a, b, _, _| 16 * a + b, Overflow),
        "mul" | "mulk" => (|a, b, _, _| a * b, Kept),
        "mul_hi" => (|a, b, _, _| (a * b) >> 32, Kept),
        "min" => (|a, b, _, _| a.min(b), Compared(|a, b| a < b)),
        "max" => (|a, b, _, _| a.max(b), Compared(|a, b| a > b)),
        "abs" => (|a, _, _, _| a.abs(), NonZero),
        "absdiff" => (|a, b, _, _| i128::from((a - b) as i32).abs(), NonZero),
        "lshl" => (|a, b, _, bits| a << (b as u32 % bits), NonZero),
        "lshr" | "ashr" => (|a, b, _, bits| a >> (b as u32 % bits), NonZero),
        "bfm" => (
            |a, b, _, bits| ((1 << (a as u32 % bits)) - 1) << (b as u32 % bits),
            Kept,
        ),
        "brev" => (
            |a, _, _, bits| ((a as u64).reverse_bits() >> (64 - bits)).into(),
            Kept,
        ),
        "bcnt1_i32" => (|a, _, _, _| a.count_ones().into(), NonZero),
        "ff1_i32" => (|a, _, _, _| lowest_bit(a), Kept),
        "flbit" | "flbit_i32" => (|a, _, _, bits| leading_bit(a, bits), Kept),
        "bitset0" => (|a, b, _, bits| a & !(1 << (b as u32 % bits)), Kept),
        "bitset1" => (|a, b, _, bits| a | 1 << (b as u32 % bits), Kept),
        "pack_ll_b32" => (|a, b, _, _| a & 0xffff | b << 16, Kept),
        "pack_lh_b32" => (|a, b, _, _| a & 0xffff | b & !0xffff, Kept),
        "pack_hh_b32" => (|a, b, _, _| a >> 16 | b & !0xffff, Kept),
        _ => return None,
    })
}

fn arithmetic(name: &str, operands: &[Operand]) -> Option<Action> {
    let (stem, suffix) = name.rsplit_once('_')?;
    let format = if stem.starts_with("pack") {
        WORD
    } else {
        Format::parse(suffix)?
    };
    let (&first, rest) = operands.split_first()?;
    let second = *rest.first()?;
    // The `k` forms have a 16-bit constant.
    let has_constant = ["movk", "addk", "mulk", "cmpk"]
        .iter()
        .any(|start| stem.starts_with(start));
    let short = if matches!(format, Format::Signed(_)) {
        Format::Signed(16)
    } else {
        Format::Unsigned(16)
    };
    let read = |operand: Operand, wave: &Wave, format: Format| {
        format.integer(operand.read(wave, 0, format))
    };

    if let Some(test) = stem.strip_prefix("cmp_").or(stem.strip_prefix("cmpk_")) {
        let (test, right) = (comparison(test)?, if has_constant { short } else { format });
        return simple(move |wave| {
            wave.scc = test(read(first, wave, format), read(second, wave, right))
        });
    }
    if let Some(wanted) = stem.strip_prefix("bitcmp") {
        let wanted = i128::from(wanted == "1");
        let position = move |wave: &Wave| second.read(wave, 0, WORD) as u32 % format.bits();
        return simple(move |wave| {
            wave.scc = read(first, wave, format) >> position(wave) & 1 == wanted
        });
    }
    if let Some(combine) = stem.strip_suffix("_saveexec") {
        let combine = logic(combine)?;
        return simple(move |wave| {
            let old = wave.pair(EXEC);
            let new = combine(read(second, wave, format), old.into()) as u64;
            first.write(wave, 0, format, old);
            wave.set_pair(EXEC, new);
            wave.scc = new != 0;
        });
    }

    let (apply, condition): (Box<Apply>, _) = match (stem, logic(stem)) {
        (_, Some(combine)) => (
            Box::new(move |a, b, _, _| combine(a, b)),
            Condition::NonZero,
        ),
        ("bfe", _) => {
            let extract = move |a, b: i128, _, bits| {
                bit_field(a, b as u32 % bits, (b >> 16) as u32 & 0x7f, format)
            };
            (Box::new(extract), Condition::NonZero)
        }
        _ => operation(stem).map(|(apply, condition)| (Box::new(apply) as _, condition))?,
    };
    let updates_in_place = ["addk", "mulk", "bitset"]
        .iter()
        .any(|start| stem.starts_with(start));
    let (left, right) = if updates_in_place {
        (first, second)
    } else {
        (second, *rest.last()?)
    };
    let takes_position =
        ["lshl", "lshr", "ashr", "bfe", "bfm", "bitset0", "bitset1"].contains(&stem);
    let left_format = if stem == "movk" { short } else { format };
    let right_format = match (has_constant, takes_position) {
        (true, _) => short,
        (_, true) => WORD,
        _ => format,
    };
    let result_format = if first.words == 2 { DOUBLE_WORD } else { WORD };
    simple(move |wave| {
        let (a, b) = (
            read(left, wave, left_format),
            read(right, wave, right_format),
        );
        let exact = apply(a, b, wave.scc.into(), format.bits());
        first.write(wave, 0, result_format, exact as u64);
        wave.scc = match condition {
            Condition::Kept => wave.scc,
            Condition::NonZero => exact as u64 & result_format.mask() != 0,
            Condition::Overflow => format.integer(exact as u64) != exact,
            Condition::Compared(test) => test(a, b),
        };
    })
}
