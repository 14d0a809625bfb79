//! What the vector instructions compute for one lane.

use super::operand::{Format, WORD};

const INT: Format = Format::Signed(32);

pub struct Alu {
    pub sources: [Format; 3],
    pub result: Format,
    pub apply: Box<dyn Fn([u64; 3]) -> u64>,
}

/// `name` lacks its `v_`. If `clamps`, an integer result saturates and a float one is in [0, 1].
pub fn find(name: &str, clamps: bool) -> Option<Alu> {
    let alu = irregular(name, clamps).or_else(|| {
        let (stem, suffix) = name.rsplit_once('_')?;
        match (stem.strip_prefix("cvt_"), Format::parse(suffix)?) {
            (Some(to), from) => Some(conversion(Format::parse(to)?, from)),
            (None, format @ Format::Float(_)) => float(stem, format),
            (None, format) => integer(stem, [format; 3], format, clamps),
        }
    })?;
    if !clamps || !alu.result.is_float() {
        return Some(alu);
    }
    let Alu {
        sources,
        result,
        apply,
    } = alu;
    let clamp = |value: f64| if value > 0.0 { value.min(1.0) } else { 0.0 };
    new(sources, result, move |values| {
        result.float_bits(clamp(result.float(apply(values))))
    })
}

fn new(
    sources: [Format; 3],
    result: Format,
    apply: impl Fn([u64; 3]) -> u64 + 'static,
) -> Option<Alu> {
    let apply = Box::new(apply);
    Some(Alu {
        sources,
        result,
        apply,
    })
}

pub fn lowest_bit(value: i128) -> i128 {
    if value == 0 {
        -1
    } else {
        value.trailing_zeros().into()
    }
}

/// How far from the top the first bit is that differs from the sign.
pub fn leading_bit(value: i128, bits: u32) -> i128 {
    let differing = if value < 0 { !value } else { value };
    if differing == 0 {
        -1
    } else {
        (differing.leading_zeros() - (128 - bits)).into()
    }
}

pub fn bit_field(value: i128, offset: u32, width: u32, format: Format) -> i128 {
    let field = (value >> offset) as u64;
    match (format, width.min(64)) {
        (_, 0) => 0,
        (Format::Signed(_), width) => Format::Signed(width).integer(field),
        (_, width) => Format::Unsigned(width).integer(field),
    }
}

/// Chooses each byte of the result from the eight of `high` and `low`.
fn permute(high: i128, low: i128, selectors: i128) -> i128 {
    let bytes = ((high << 32 | low) as u64).to_le_bytes();
    let choose = |selector: u8| match usize::from(selector) {
        index @ 0..8 => bytes[index],
        index @ 8..12 => (bytes[2 * (index - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    };
    u32::from_le_bytes((selectors as u32).to_le_bytes().map(choose)).into()
}

fn integer(stem: &str, mut sources: [Format; 3], result: Format, clamps: bool) -> Option<Alu> {
    let apply: fn(i128, i128, i128, Format) -> i128 = match stem {
        "mov" | "accvgpr_read" | "accvgpr_write" | "accvgpr_mov" => |a, _, _, _| a,
        "add" => |a, b, _, _| a + b,
        "sub" => |a, b, _, _| a - b,
        "subrev" => |a, b, _, _| b - a,
        "add3" => |a, b, c, _| a + b + c,
        "mul" | "mul_lo" => |a, b, _, _| a * b,
        "mul_hi" => |a, b, _, _| (a * b) >> 32,
        "mad" | "mad_legacy" => |a, b, c, _| a * b + c,
        "sad" => |a, b, c, _| (a - b).abs() + c,
        "min" => |a, b, _, _| a.min(b),
        "max" => |a, b, _, _| a.max(b),
        "min3" => |a, b, c, _| a.min(b).min(c),
        "max3" => |a, b, c, _| a.max(b).max(c),
        "med3" => |a, b, c, _| a.min(b).max(a.max(b).min(c)),
        "not" => |a, _, _, _| !a,
        "and" => |a, b, _, _| a & b,
        "or" => |a, b, _, _| a | b,
        "xor" => |a, b, _, _| a ^ b,
        "xnor" => |a, b, _, _| !(a ^ b),
        "or3" => |a, b, c, _| a | b | c,
        "and_or" => |a, b, c, _| a & b | c,
        "xad" => |a, b, c, _| (a ^ b) + c,
        "lshlrev" => |a, b, _, format| b << (a as u32 % format.bits()),
        "lshrrev" | "ashrrev" => |a, b, _, format| b >> (a as u32 % format.bits()),
        "lshl_add" => |a, b, c, _| (a << (b & 31)) + c,
        "add_lshl" => |a, b, c, _| (a + b) << (c & 31),
        "lshl_or" => |a, b, c, _| a << (b & 31) | c,
        "alignbit" => |a, b, c, _| (a << 32 | b) >> (c & 31),
        "alignbyte" => |a, b, c, _| (a << 32 | b) >> (8 * (c & 3)),
        "bfe" => |a, b, c, format| bit_field(a, b as u32 & 31, c as u32 & 31, format),
        "bfi" => |a, b, c, _| a & b | !a & c,
        "bfm" => |a, b, _, _| ((1 << (a & 31)) - 1) << (b & 31),
        "bfrev" => |a, _, _, _| (a as u32).reverse_bits().into(),
        "bcnt_u32" => |a, b, _, _| i128::from(a.count_ones()) + b,
        "ffbl" => |a, _, _, _| lowest_bit(a),
        "ffbh" => |a, _, _, _| leading_bit(a, 32),
        "perm" => |a, b, c, _| permute(a, b, c),
        _ => return None,
    };
    if stem.ends_with("rev") && result.bits() == 64 {
        sources[0] = WORD;
    }
    if stem == "lshl_add" {
        sources[1] = WORD;
    }
    new(sources, result, move |[a, b, c]| {
        let (a, b, c) = (
            sources[0].integer(a),
            sources[1].integer(b),
            sources[2].integer(c),
        );
        let exact = apply(a, b, c, result);
        if clamps {
            result.saturate(exact)
        } else {
            exact as u64 & result.mask()
        }
    })
}

fn minimum(a: f64, b: f64) -> f64 {
    if a == b {
        f64::from_bits(a.to_bits() | b.to_bits())
    } else {
        a.min(b)
    }
}

fn maximum(a: f64, b: f64) -> f64 {
    -minimum(-a, -b)
}

/// The exponent for which the significand is in [0.5, 1).
fn exponent(value: f64) -> i32 {
    match (value.to_bits() >> 52 & 0x7ff) as i32 {
        _ if value == 0.0 || !value.is_finite() => 0,
        0 => exponent(value * 2f64.powi(64)) - 64,
        field => field - 1022,
    }
}

fn scale(value: f64, power: i32) -> f64 {
    unsafe extern "C" {
        safe fn ldexp(value: f64, power: i32) -> f64;
    }
    ldexp(value, power)
}

/// Narrower operations are exact in double precision, apart from `fma`, and round once at the end.
fn float(stem: &str, format: Format) -> Option<Alu> {
    let is_single = format.bits() == 32;
    let apply: fn(f64, f64, f64) -> f64 = match stem {
        "add" => |a, b, _| a + b,
        "sub" => |a, b, _| a - b,
        "subrev" => |a, b, _| b - a,
        "mul" => |a, b, _| a * b,
        "fma" | "fmac" | "fmaak" | "fmamk" | "div_fmas" if is_single => {
            |a, b, c| (a as f32).mul_add(b as f32, c as f32).into()
        }
        "fma" | "fmac" | "div_fmas" => f64::mul_add,
        "mad" | "mac" | "madak" | "madmk" if is_single => {
            |a, b, c| (a as f32 * b as f32 + c as f32).into()
        }
        "min" => |a, b, _| minimum(a, b),
        "max" => |a, b, _| maximum(a, b),
        "min3" => |a, b, c| minimum(minimum(a, b), c),
        "max3" => |a, b, c| maximum(maximum(a, b), c),
        "med3" => |a, b, c| {
            if a.is_nan() || b.is_nan() || c.is_nan() {
                minimum(minimum(a, b), c)
            } else {
                maximum(minimum(a, b), minimum(maximum(a, b), c))
            }
        },
        "trunc" => |a, _, _| a.trunc(),
        "floor" => |a, _, _| a.floor(),
        "ceil" => |a, _, _| a.ceil(),
        "rndne" => |a, _, _| a.round_ties_even(),
        "fract" => |a, _, _| a - a.floor(),
        "frexp_mant" => |a, _, _| scale(a, -exponent(a)),
        "rcp" | "rcp_iflag" => |a, _, _| 1.0 / a,
        "sqrt" => |a, _, _| a.sqrt(),
        "rsq" => |a, _, _| 1.0 / a.sqrt(),
        "exp" => |a, _, _| a.exp2(),
        "log" => |a, _, _| a.log2(),
        "sin" => |a, _, _| (a * std::f64::consts::TAU).sin(),
        "cos" => |a, _, _| (a * std::f64::consts::TAU).cos(),
        // The compiler's division sequence ends with this, which here does the whole division.
        "div_fixup" => |_, divisor, dividend| dividend / divisor,
        "ldexp" => {
            let power = if format.bits() == 16 {
                Format::Signed(16)
            } else {
                INT
            };
            return new([format, power, power], format, move |[a, b, _]| {
                format.float_bits(scale(format.float(a), power.integer(b) as i32))
            });
        }
        "frexp_exp_i32" | "frexp_exp_i16" => {
            let result = Format::parse(&stem[stem.len() - 3..])?;
            return new([format; 3], result, move |[a, ..]| {
                exponent(format.float(a)) as u64 & result.mask()
            });
        }
        "pack_b32" => return new([format; 3], WORD, |[a, b, _]| a | b << 16),
        _ => return None,
    };
    // These have no denormals in single precision, whatever the mode.
    let flushing = [
        "mad",
        "mac",
        "madak",
        "madmk",
        "rcp",
        "rcp_iflag",
        "sqrt",
        "rsq",
        "exp",
        "log",
    ];
    let flushes = is_single && flushing.contains(&stem);
    let flush = move |value: f64| {
        if flushes && format.is_denormal(value) {
            0f64.copysign(value)
        } else {
            value
        }
    };
    let is_fraction = stem == "fract";
    new([format; 3], format, move |[a, b, c]| {
        let read = |bits| flush(format.float(bits));
        let bits = format.float_bits(flush(apply(read(a), read(b), read(c))));
        bits - u64::from(is_fraction && format.float(bits) == 1.0)
    })
}

fn conversion(to: Format, from: Format) -> Alu {
    let apply = move |[bits, ..]: [u64; 3]| {
        let value = if from.is_float() {
            from.float(bits)
        } else {
            from.integer(bits) as f64
        };
        if to.is_float() {
            to.float_bits(value)
        } else {
            to.saturate(value as i128)
        }
    };
    Alu {
        sources: [from; 3],
        result: to,
        apply: Box::new(apply),
    }
}

/// The instructions whose names do not end in the format of all their operands.
fn irregular(name: &str, clamps: bool) -> Option<Alu> {
    if let Some(byte) = name.strip_prefix("cvt_f32_ubyte") {
        let (shift, single) = (8 * byte.parse::<u32>().ok()?, Format::Float(32));
        return new([WORD; 3], single, move |[a, ..]| {
            single.float_bits((a >> shift & 0xff) as f64)
        });
    }
    let (rest, narrow) = name.rsplit_once('_')?;
    let (stem, wide) = rest.rsplit_once('_')?;
    let (narrow, wide) = (Format::parse(narrow)?, Format::parse(wide)?);
    match stem {
        "mul" | "mul_hi" | "mad" => integer(stem, [narrow, narrow, wide], wide, clamps),
        "cvt_pk" => new([narrow; 3], WORD, move |[a, b, _]| {
            wide.saturate(narrow.integer(a)) | wide.saturate(narrow.integer(b)) << 16
        }),
        "dot2" | "dot4" | "dot2c" | "dot4c" if !wide.is_float() => {
            new([WORD, WORD, wide], wide, move |[a, b, c]| {
                let product = |shift| narrow.integer(a >> shift) * narrow.integer(b >> shift);
                let exact = (0..32)
                    .step_by(narrow.bits() as usize)
                    .map(product)
                    .sum::<i128>()
                    + wide.integer(c);
                if clamps {
                    wide.saturate(exact)
                } else {
                    exact as u64 & wide.mask()
                }
            })
        }
        _ => None,
    }
}
