//! Vector instructions: where their operands come from, and where their results go.

use super::decode::Parts;
use super::operand::{DOUBLE_WORD, Format, Operand, Place, WORD};
use super::{Action, EXEC, Flow, Halt, LANES, Lanes, M0, Wave, alu, scalar, simple};

pub fn compile(parts: &Parts) -> Option<Action> {
    let name = parts.name.strip_prefix("v_")?;
    if name == "nop" {
        return simple(|_| ());
    }
    comparison(name, parts)
        .or_else(|| across_lanes(name, &parts.operands))
        .or_else(|| with_mask(name, parts))
        .or_else(|| ordinary(name, parts))
}

/// A byte or a half of a register: its position and its width.
type Field = (u32, u32);

fn field(selector: Option<&str>) -> Option<Field> {
    let (kind, index) = selector?.split_once('_')?;
    let width = if kind == "BYTE" { 8 } else { 16 };
    Some((width * index.parse::<u32>().ok()?, width))
}

#[derive(Clone, Copy)]
struct Source {
    operand: Operand,
    format: Format,
    field: Option<Field>,
    /// Which of the instruction's sources it is.
    position: usize,
}

impl Source {
    fn new(parts: &Parts, operand: Operand, position: usize, format: Format) -> Self {
        let high_half = parts.flags("op_sel", false)[position].then_some((16, 16));
        Self {
            operand,
            format,
            field: field(parts.modifier(&format!("src{position}_sel"))).or(high_half),
            position,
        }
    }

    fn read(&self, wave: &Wave) -> Lanes {
        let mut values = indexed(self.operand, wave, self.position).raw_lanes(wave, self.format);
        if let Some((offset, width)) = self.field {
            let part = field_format(width, self.operand.sign_extended);
            values = values.map(|bits| part.integer(bits >> offset) as u64);
        }
        for bits in &mut values {
            *bits = self.operand.modify(*bits, self.format) & self.format.mask();
        }
        values
    }
}

fn field_format(width: u32, extends_sign: bool) -> Format {
    if extends_sign {
        Format::Signed(width)
    } else {
        Format::Unsigned(width)
    }
}

fn indexed(operand: Operand, wave: &Wave, bit: usize) -> Operand {
    match operand.place {
        Place::Vector(_) if wave.indexing >> bit & 1 != 0 => {
            operand.advanced(wave.scalars[M0] as usize & 0xff)
        }
        _ => operand,
    }
}

#[derive(Clone, Copy)]
struct Destination {
    operand: Operand,
    format: Format,
    field: Option<Field>,
    keeps_the_rest: bool,
    extends_sign: bool,
}

impl Destination {
    fn new(parts: &Parts, format: Format, sources: usize) -> Self {
        // On GFX9 the newer 16-bit instructions leave the register's other half alone.
        let newer = [
            "v_mad_u16",
            "v_mad_i16",
            "v_fma_f16",
            "v_div_fixup_f16",
            "v_add_i16",
            "v_sub_i16",
            "v_min3",
            "v_max3",
            "v_med3",
        ];
        let writes_a_half =
            format.bits() == 16 && newer.iter().any(|start| parts.name.starts_with(start));
        let half =
            writes_a_half.then(|| (16 * u32::from(parts.flags("op_sel", false)[sources]), 16));
        Self {
            operand: parts.operands[0],
            format,
            field: field(parts.modifier("dst_sel")).or(half),
            keeps_the_rest: writes_a_half
                || parts.modifier("dst_unused") == Some("UNUSED_PRESERVE"),
            extends_sign: parts.modifier("dst_unused") == Some("UNUSED_SEXT"),
        }
    }

    fn write(&self, wave: &mut Wave, values: &mut Lanes) {
        let operand = indexed(self.operand, wave, 3);
        if let Some((offset, width)) = self.field {
            let part = field_format(width, self.extends_sign);
            let kept = if self.keeps_the_rest {
                !(part.mask() << offset)
            } else {
                0
            };
            for (value, old) in values.iter_mut().zip(operand.raw_lanes(wave, WORD)) {
                *value = (part.integer(*value) as u64) << offset | old & kept;
            }
        }
        operand.write_lanes(wave, self.format, values);
    }
}

/// The sources from operand `first` on.
fn sources(parts: &Parts, first: usize, formats: [Format; 3]) -> Vec<Source> {
    let operands = parts.operands[first..].iter().zip(formats).enumerate();
    operands
        .map(|(position, (&operand, format))| Source::new(parts, operand, position, format))
        .collect()
}

/// Replaces the destination in each active lane by what `compute` makes of the lane's sources.
fn for_each_lane(
    wave: &mut Wave,
    sources: &[Source],
    destination: &Destination,
    mut compute: impl FnMut(usize, [u64; 3]) -> u64,
) {
    let read = |index: usize| {
        sources
            .get(index)
            .map_or([0; LANES], |source| source.read(wave))
    };
    let (mut first, second, third) = (read(0), read(1), read(2));
    for lane in wave.active_lanes() {
        first[lane] = compute(lane, [first[lane], second[lane], third[lane]]);
    }
    destination.write(wave, &mut first);
}

fn ordinary(name: &str, parts: &Parts) -> Option<Action> {
    let alu = alu::find(name, parts.has("clamp"))?;
    let mut sources = sources(parts, 1, alu.sources);
    let destination = Destination::new(parts, alu.result, sources.len());
    if ["mac_", "fmac_", "dot2c_", "dot4c_"]
        .iter()
        .any(|start| name.starts_with(start))
    {
        sources.push(Source::new(parts, parts.operands[0], 2, alu.result));
    }
    let factor = match (parts.number("mul"), parts.number("div")) {
        (0, 0) => None,
        // The hardware would clamp after scaling, not before.
        _ if parts.has("clamp") => return None,
        (0, divisor) => Some(1.0 / divisor as f64),
        (factor, _) => Some(factor as f64),
    };
    let rounds = alu.result.is_float();
    Some(Box::new(move |machine| {
        if rounds && !machine.wave.has_ieee_mode {
            return Err(Halt::invalid(
                "the kernel flushes denormals, or does not round to nearest",
            ));
        }
        for_each_lane(machine.wave, &sources, &destination, |_, values| {
            let bits = (alu.apply)(values);
            factor.map_or(bits, |factor| {
                alu.result.float_bits(alu.result.float(bits) * factor)
            })
        });
        Ok(Flow::Next)
    }))
}

/// The bit of `v_cmp_class`'s mask that stands for a value.
fn class(bits: u64, format: Format) -> u32 {
    let value = format.float(bits);
    let quiet_bit = match format.bits() {
        16 => 9,
        32 => 22,
        _ => 51,
    };
    let distance_from_zero = match value.abs() {
        _ if value.is_nan() => return (bits >> quiet_bit & 1) as u32,
        0.0 => 0,
        size if format.is_denormal(size) => 1,
        f64::INFINITY => 3,
        _ => 2,
    };
    if value.is_sign_negative() {
        5 - distance_from_zero
    } else {
        6 + distance_from_zero
    }
}

/// The outcomes for which a float comparison holds: bits for less, equal, greater and unordered.
fn float_outcomes(test: &str) -> Option<usize> {
    let tests = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "tru",
    ];
    tests.iter().position(|&known| known == test)
}

fn comparison(name: &str, parts: &Parts) -> Option<Action> {
    let (family, rest) = name
        .split_once('_')
        .filter(|(family, _)| matches!(*family, "cmp" | "cmpx"))?;
    let (test, suffix) = rest.split_once('_')?;
    let format = Format::parse(suffix)?;
    let holds: Box<dyn Fn(u64, u64) -> bool> = if test == "class" {
        Box::new(move |a, mask| mask >> class(a, format) & 1 != 0)
    } else if format.is_float() {
        let outcomes = float_outcomes(test)?;
        Box::new(move |a, b| {
            let outcome = format
                .float(a)
                .partial_cmp(&format.float(b))
                .map_or(3, |order| order as i32 + 1);
            outcomes >> outcome & 1 != 0
        })
    } else {
        let test = scalar::comparison(test)?;
        Box::new(move |a, b| test(format.integer(a), format.integer(b)))
    };
    let sources = sources(
        parts,
        1,
        [format, if test == "class" { WORD } else { format }, format],
    );
    let (result, sets_exec) = (parts.operands[0], family == "cmpx");
    simple(move |wave| {
        let (left, right) = (sources[0].read(wave), sources[1].read(wave));
        let lanes = wave
            .active_lanes()
            .filter(|&lane| holds(left[lane], right[lane]));
        let mask = lanes.map(|lane| 1 << lane).sum();
        result.write(wave, 0, DOUBLE_WORD, mask);
        if sets_exec {
            wave.set_pair(EXEC, mask);
        }
    })
}

/// The instructions that read or write one bit for each lane.
fn with_mask(name: &str, parts: &Parts) -> Option<Action> {
    if name == "cndmask_b32" {
        let (sources, destination) = (
            sources(parts, 1, [WORD, WORD, DOUBLE_WORD]),
            Destination::new(parts, WORD, 3),
        );
        return simple(move |wave| {
            for_each_lane(wave, &sources, &destination, |lane, [clear, set, mask]| {
                if mask >> lane & 1 != 0 { set } else { clear }
            })
        });
    }
    let (int, long) = (Format::Signed(32), Format::Signed(64));
    let (apply, formats, result): (fn([i128; 3]) -> i128, _, _) = match name {
        "add_co_u32" | "addc_co_u32" => (
            |[a, b, carry]| a + b + carry,
            [WORD, WORD, DOUBLE_WORD],
            WORD,
        ),
        "sub_co_u32" | "subb_co_u32" => (
            |[a, b, carry]| a - b - carry,
            [WORD, WORD, DOUBLE_WORD],
            WORD,
        ),
        "subrev_co_u32" | "subbrev_co_u32" => (
            |[a, b, carry]| b - a - carry,
            [WORD, WORD, DOUBLE_WORD],
            WORD,
        ),
        "mad_u64_u32" => (
            |[a, b, c]| a * b + c,
            [WORD, WORD, DOUBLE_WORD],
            DOUBLE_WORD,
        ),
        "mad_i64_i32" => (|[a, b, c]| a * b + c, [int, int, long], long),
        // No scaling is needed, since `v_div_fixup` does the whole division.
        "div_scale_f32" => (|[a, ..]| a, [Format::Float(32); 3], WORD),
        "div_scale_f64" => (|[a, ..]| a, [Format::Float(64); 3], DOUBLE_WORD),
        _ => return None,
    };
    let (sources, destination) = (
        sources(parts, 2, formats),
        Destination::new(parts, result, 3),
    );
    let (carries_out, takes_carry, clamps) =
        (parts.operands[1], name.contains("_co_"), parts.has("clamp"));
    simple(move |wave| {
        let mut carries = 0;
        for_each_lane(wave, &sources, &destination, |lane, [a, b, c]| {
            let c = if takes_carry { c >> lane & 1 } else { c };
            let exact = apply([
                formats[0].integer(a),
                formats[1].integer(b),
                formats[2].integer(c),
            ]);
            carries |= u64::from(result.integer(exact as u64) != exact) << lane;
            if clamps {
                result.saturate(exact)
            } else {
                exact as u64
            }
        });
        carries_out.write(wave, 0, DOUBLE_WORD, carries);
    })
}

/// The instructions that know their lane, or reach another's.
fn across_lanes(name: &str, operands: &[Operand]) -> Option<Action> {
    let (result, source, last) = (*operands.first()?, *operands.get(1)?, *operands.last()?);
    let chosen_lane = move |wave: &Wave| last.read(wave, 0, WORD) as usize % LANES;
    match name {
        "readlane_b32" => simple(move |wave| {
            result.write(wave, 0, WORD, source.read(wave, chosen_lane(wave), WORD))
        }),
        "writelane_b32" => simple(move |wave| {
            result.write(wave, chosen_lane(wave), WORD, source.read(wave, 0, WORD))
        }),
        "readfirstlane_b32" => simple(move |wave| {
            let lane = wave.active_lanes().next().unwrap_or(0);
            result.write(wave, 0, WORD, source.read(wave, lane, WORD));
        }),
        "swap_b32" => simple(move |wave| {
            for lane in wave.active_lanes() {
                let (first, second) =
                    (result.read(wave, lane, WORD), source.read(wave, lane, WORD));
                result.write(wave, lane, WORD, second);
                source.write(wave, lane, WORD, first);
            }
        }),
        "mbcnt_lo_u32_b32" | "mbcnt_hi_u32_b32" => {
            let shift = if name.contains("hi") { 32 } else { 0 };
            simple(move |wave| {
                for lane in wave.active_lanes() {
                    let below = source.read(wave, lane, WORD) << shift & ((1 << lane) - 1);
                    result.write(
                        wave,
                        lane,
                        WORD,
                        u64::from(below.count_ones()) + last.read(wave, lane, WORD),
                    );
                }
            })
        }
        _ => None,
    }
}
