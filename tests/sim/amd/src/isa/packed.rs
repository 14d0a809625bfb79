//! The instructions that work on several values at once, or mix precisions.

use super::decode::Parts;
use super::operand::{DOUBLE_WORD, Format, Operand, Place, WORD};
use super::{Action, Wave, alu, simple};

pub fn compile(parts: &Parts) -> Option<Action> {
    if let Some(name) = parts.name.strip_prefix("v_pk_") {
        return pair(name, parts);
    }
    match parts.name.as_str() {
        "v_dot4_i32_i8" | "v_dot4c_i32_i8" => return dot_product(Format::Signed(8), parts),
        "v_dot4_u32_u8" => return dot_product(Format::Unsigned(8), parts),
        _ => {}
    }
    match parts.name.split_once("_mix")? {
        ("v_fma", kind) => mixed("fma_f32", kind, parts),
        ("v_mad", kind) => mixed("mad_f32", kind, parts),
        _ => None,
    }
}

/// The form with two sources adds to its destination.
fn dot_product(byte: Format, parts: &Parts) -> Option<Action> {
    if parts.has("clamp") {
        return None;
    }
    let result = parts.operands[0];
    let addend = *parts.operands.get(3).unwrap_or(&result);
    let sources = [parts.operands[1], parts.operands[2], addend];
    simple(move |wave| {
        for lane in wave.active_lanes() {
            let [a, b, total] = sources.map(|source| source.raw(wave, lane, WORD));
            let product = |at: u32| byte.integer(a >> (8 * at)) * byte.integer(b >> (8 * at));
            let sum = (0..4).map(product).sum::<i128>() + i128::from(total);
            result.write(wave, lane, WORD, sum as u64 & WORD.mask());
        }
    })
}

/// The low or the high value of an operand.
fn half(operand: &Operand, wave: &Wave, lane: usize, format: Format, is_high: bool) -> u64 {
    let is_register = matches!(
        operand.place,
        Place::Scalar(_) | Place::Vector(_) | Place::Accumulator(_)
    );
    let whole = if is_register && format.bits() == 32 {
        DOUBLE_WORD
    } else {
        format
    };
    operand.raw(wave, lane, whole) >> (format.bits() * u32::from(is_high)) & format.mask()
}

fn pair(name: &str, parts: &Parts) -> Option<Action> {
    let alu = alu::find(name, parts.has("clamp"))?;
    let (result, sources, format) = (parts.operands[0], parts.operands[1..].to_vec(), alu.result);
    let selections = [parts.flags("op_sel", false), parts.flags("op_sel_hi", true)];
    let negations = [parts.flags("neg_lo", false), parts.flags("neg_hi", false)];
    let (is_move, whole) = (name == "mov_b32", Format::Unsigned(2 * format.bits()));
    simple(move |wave| {
        for lane in wave.active_lanes() {
            let [low, high] = [0, 1].map(|side| {
                if is_move {
                    return half(&sources[side], wave, lane, format, selections[0][side]);
                }
                let read = |index: usize| {
                    let value = sources.get(index).map_or(0, |source| {
                        half(source, wave, lane, format, selections[side][index])
                    });
                    value ^ u64::from(negations[side][index]) << (format.bits() - 1)
                };
                (alu.apply)([0, 1, 2].map(read))
            });
            result.write(wave, lane, whole, low | high << format.bits());
        }
    })
}

/// A single-precision `fma` or `mad` whose sources and result may each be half of a register.
fn mixed(operation: &str, kind: &str, parts: &Parts) -> Option<Action> {
    let (short, single) = (Format::Float(16), Format::Float(32));
    let shift = match kind {
        "_f32" => None,
        "lo_f16" => Some(0),
        "hi_f16" => Some(16),
        _ => return None,
    };
    let alu = alu::find(operation, parts.has("clamp"))?;
    let (result, sources) = (parts.operands[0], parts.operands[1..].to_vec());
    let (is_short, is_high) = (
        parts.flags("op_sel_hi", false),
        parts.flags("op_sel", false),
    );
    simple(move |wave| {
        for lane in wave.active_lanes() {
            let read = |index: usize| {
                let bits = if is_short[index] {
                    single.float_bits(short.float(half(
                        &sources[index],
                        wave,
                        lane,
                        short,
                        is_high[index],
                    )))
                } else {
                    sources[index].raw(wave, lane, single)
                };
                sources[index].modify(bits, single)
            };
            let sum = (alu.apply)([0, 1, 2].map(read));
            let merge = |shift: u32| {
                result.raw(wave, lane, WORD) & !(0xffff << shift)
                    | short.float_bits(single.float(sum)) << shift
            };
            let value = shift.map_or(sum, merge);
            result.write(wave, lane, WORD, value);
        }
    })
}
