//! Operands, and the formats in which instructions see them.

use half::f16;

use super::{EXEC, FLAT_SCRATCH, LANES, Lanes, M0, VCC, Wave};
use crate::driver::{LOCAL_APERTURE, PRIVATE_APERTURE};

/// A kind of number, with its width in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Signed(u32),
    Unsigned(u32),
    Float(u32),
}

pub const WORD: Format = Format::Unsigned(32);
pub const DOUBLE_WORD: Format = Format::Unsigned(64);

impl Format {
    /// From a part of a mnemonic, such as `u32`.
    pub fn parse(suffix: &str) -> Option<Self> {
        let (kind, bits) = suffix.split_at_checked(1)?;
        let bits = bits.parse().ok()?;
        match kind {
            "i" => Some(Self::Signed(bits)),
            "u" | "b" => Some(Self::Unsigned(bits)),
            "f" => Some(Self::Float(bits)),
            _ => None,
        }
    }

    pub fn bits(self) -> u32 {
        let (Self::Signed(bits) | Self::Unsigned(bits) | Self::Float(bits)) = self;
        bits
    }

    /// How many registers a value takes.
    fn words(self) -> usize {
        self.bits().div_ceil(32) as usize
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        match self {
            Self::Signed(_) => ((bits << spare) as i64 >> spare).into(),
            _ => (bits & self.mask()).into(),
        }
    }

    pub fn saturate(self, value: i128) -> u64 {
        let highest = i128::from(self.mask());
        let value = match self {
            Self::Signed(_) => value.clamp(-(highest / 2) - 1, highest / 2),
            _ => value.clamp(0, highest),
        };
        value as u64 & self.mask()
    }

    pub fn float(self, bits: u64) -> f64 {
        match self.bits() {
            16 => f16::from_bits(bits as u16).to_f64(),
            32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// Rounds to nearest.
    pub fn float_bits(self, value: f64) -> u64 {
        match self.bits() {
            16 => f16::from_f32(value as f32).to_bits().into(),
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    pub fn is_denormal(self, value: f64) -> bool {
        let least_normal = match self.bits() {
            16 => f16::MIN_POSITIVE.to_f64_const(),
            32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        };
        value != 0.0 && value.abs() < least_normal
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Scalar(usize),
    Vector(usize),
    Accumulator(usize),
    /// A small integer, which is part of the encoding.
    Inline(i64),
    InlineFloat(f64),
    /// A word that follows the instruction.
    Literal(i64),
    Scc,
    /// `off`: no register.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    /// How many registers it names.
    pub words: usize,
    pub negated: bool,
    pub absolute: bool,
    pub sign_extended: bool,
}

pub fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = text
        .strip_prefix('-')
        .map_or((1, text), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()? as i64,
        None => digits.parse().ok()?,
    };
    Some(sign * magnitude)
}

impl Operand {
    pub fn parse(text: &str) -> Option<Self> {
        let inside = |open: &str, close: char| {
            text.strip_prefix(open)?
                .strip_suffix(close)
                .and_then(Self::parse)
        };
        if let Some(inner) = inside("|", '|').or_else(|| inside("abs(", ')')) {
            return Some(Self {
                absolute: true,
                ..inner
            });
        }
        if let Some(inner) = inside("sext(", ')') {
            return Some(Self {
                sign_extended: true,
                ..inner
            });
        }
        if let Some(inner) = inside("lit(", ')') {
            return Some(inner);
        }
        let Some((place, words)) = Self::parse_place(text) else {
            let inner = inside("neg(", ')').or_else(|| Self::parse(text.strip_prefix('-')?))?;
            return Some(Self {
                negated: true,
                ..inner
            });
        };
        Some(Self {
            place,
            words,
            negated: false,
            absolute: false,
            sign_extended: false,
        })
    }

    fn parse_place(text: &str) -> Option<(Place, usize)> {
        for (name, register) in [("vcc", VCC), ("exec", EXEC), ("flat_scratch", FLAT_SCRATCH)] {
            match text.strip_prefix(name) {
                Some("") => return Some((Place::Scalar(register), 2)),
                Some("_lo") => return Some((Place::Scalar(register), 1)),
                Some("_hi") => return Some((Place::Scalar(register + 1), 1)),
                _ => {}
            }
        }
        let place = match (text, integer(text)) {
            ("m0", _) => Place::Scalar(M0),
            ("off", _) => Place::Absent,
            ("src_scc" | "scc", _) => Place::Scc,
            ("src_shared_base", _) => Place::Inline(LOCAL_APERTURE as i64),
            ("src_private_base", _) => Place::Inline(PRIVATE_APERTURE as i64),
            (_, Some(value)) if text.contains("0x") => Place::Literal(value),
            (_, Some(value)) => Place::Inline(value),
            _ if text.starts_with("0.15915") => Place::InlineFloat(0.159_154_943_091_895_32),
            _ if text.contains('.') => Place::InlineFloat(text.parse().ok()?),
            _ => return Self::parse_registers(text),
        };
        Some((place, 1))
    }

    /// `v3` or `s[4:7]`.
    fn parse_registers(text: &str) -> Option<(Place, usize)> {
        let (file, numbers) = text.split_at_checked(1)?;
        let (first, last) = numbers
            .trim_matches(['[', ']'])
            .split_once(':')
            .unwrap_or((numbers, numbers));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        let place = match file {
            "s" => Place::Scalar(first),
            "v" => Place::Vector(first),
            "a" => Place::Accumulator(first),
            _ => return None,
        };
        Some((place, last - first + 1))
    }

    /// The operand `count` registers further on.
    pub fn advanced(self, count: usize) -> Self {
        let place = match self.place {
            Place::Scalar(first) => Place::Scalar(first + count),
            Place::Vector(first) => Place::Vector(first + count),
            Place::Accumulator(first) => Place::Accumulator(first + count),
            constant => constant,
        };
        Self { place, ..self }
    }

    /// Its number among the wave's vector registers, if it is one of them.
    fn row(&self, wave: &Wave) -> Option<usize> {
        match self.place {
            Place::Vector(first) => Some(first),
            Place::Accumulator(first) => Some(wave.first_accumulator + first),
            _ => None,
        }
    }

    /// The register, or for a wide format the pair, with no modifier applied.
    #[inline]
    pub fn raw(&self, wave: &Wave, lane: usize, format: Format) -> u64 {
        let Some(row) = self.row(wave) else {
            return self.uniform(wave, format);
        };
        let high = match format.bits() {
            64 => wave.vectors[row + 1][lane],
            _ => 0,
        };
        u64::from(wave.vectors[row][lane]) | u64::from(high) << 32
    }

    /// [`Self::raw`] for every lane, active or not.
    pub fn raw_lanes(&self, wave: &Wave, format: Format) -> Lanes {
        let Some(row) = self.row(wave) else {
            return [self.uniform(wave, format); LANES];
        };
        let mut values = [0; LANES];
        for index in 0..format.words() {
            for (value, &word) in values.iter_mut().zip(&wave.vectors[row + index]) {
                *value |= u64::from(word) << (32 * index);
            }
        }
        values
    }

    /// The value of an operand that is the same in all lanes.
    fn uniform(&self, wave: &Wave, format: Format) -> u64 {
        let is_wide = format.bits() == 64;
        match self.place {
            // A double's literal is its high word.
            Place::Literal(value) if format == Format::Float(64) && value >> 32 == 0 => {
                (value as u64) << 32
            }
            Place::Inline(value) | Place::Literal(value) if is_wide => value as u64,
            Place::Inline(value) | Place::Literal(value) => (value as u32).into(),
            Place::InlineFloat(value) if format.is_float() || is_wide => format.float_bits(value),
            Place::InlineFloat(value) => WORD.float_bits(value),
            Place::Scc => wave.scc.into(),
            Place::Scalar(first) if is_wide => wave.pair(first),
            Place::Scalar(first) => wave.scalars[first].into(),
            _ => 0,
        }
    }

    /// Applies `|x|` and `-x`, which act on the sign bit.
    pub fn modify(&self, bits: u64, format: Format) -> u64 {
        let sign = 1 << (format.bits() - 1);
        (if self.absolute { bits & !sign } else { bits }) ^ if self.negated { sign } else { 0 }
    }

    pub fn read(&self, wave: &Wave, lane: usize, format: Format) -> u64 {
        self.modify(self.raw(wave, lane, format), format) & format.mask()
    }

    /// Writes one register, or for a wide format two.
    #[inline]
    pub fn write(&self, wave: &mut Wave, lane: usize, format: Format, value: u64) {
        for index in 0..format.words() {
            let register = match (self.row(wave), self.place) {
                (Some(row), _) => &mut wave.vectors[row + index][lane],
                (_, Place::Scalar(first)) => &mut wave.scalars[first + index],
                _ => stop!("an instruction writes to a constant"),
            };
            *register = (value >> (32 * index)) as u32;
        }
    }

    /// Writes the active lanes of a vector register or pair.
    pub fn write_lanes(&self, wave: &mut Wave, format: Format, values: &Lanes) {
        let Some(row) = self.row(wave) else {
            stop!("a vector instruction writes to no vector register");
        };
        for index in 0..format.words() {
            let lanes = wave.active_lanes();
            let register = &mut wave.vectors[row + index];
            lanes.for_each(|lane| register[lane] = (values[lane] >> (32 * index)) as u32);
        }
    }
}
