//! The data types of operands, and conversions between them.

use half::f16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    Unsigned(u8),
    Signed(u8),
    Real(u8),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Number {
    Int(i128),
    Real(f64),
}

/// In the order of the control register's field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    TowardsZero,
}

impl Number {
    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Real(_) => fatal!("an integer operation has a floating-point operand"),
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    pub fn compare(self, other: Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Some(left.cmp(&right)),
            // A real that was rounded from an integer is whole, so this is exact.
            (Self::Real(left), Self::Int(right)) if left.fract() == 0.0 => {
                Some((left as i128).cmp(&right))
            }
            _ => self.real().partial_cmp(&other.real()),
        }
    }
}

impl Type {
    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "ub" => Self::Unsigned(1),
            "uw" => Self::Unsigned(2),
            "ud" => Self::Unsigned(4),
            "uq" => Self::Unsigned(8),
            "b" => Self::Signed(1),
            "w" => Self::Signed(2),
            "d" => Self::Signed(4),
            "q" => Self::Signed(8),
            "hf" => Self::Real(2),
            "f" => Self::Real(4),
            "df" => Self::Real(8),
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        let (Self::Unsigned(size) | Self::Signed(size) | Self::Real(size)) = self;
        size.into()
    }

    /// The value of the low bits of `bits`.
    pub fn decode(self, bits: u64) -> Number {
        let unused = 64 - 8 * self.size();
        match self {
            Self::Unsigned(_) => Number::Int((bits << unused >> unused).into()),
            Self::Signed(_) => Number::Int(((bits << unused) as i64 >> unused).into()),
            Self::Real(2) => Number::Real(f16::from_bits(bits as u16).into()),
            Self::Real(4) => Number::Real(f32::from_bits(bits as u32).into()),
            Self::Real(_) => Number::Real(f64::from_bits(bits)),
        }
    }

    pub fn encode(self, value: Number, saturates: bool, rounding: Rounding) -> u64 {
        let bits = 8 * self.size();
        let (lowest, highest) = match self {
            Self::Unsigned(_) => (0, (1_i128 << bits) - 1),
            Self::Signed(_) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Self::Real(_) if saturates => {
                return self.round(
                    Number::Real(if value.real() > 0.0 {
                        value.real().min(1.0)
                    } else {
                        0.0
                    }),
                    rounding,
                );
            }
            Self::Real(_) => return self.round(value, rounding),
        };
        match value {
            Number::Int(value) if !saturates => value as u64,
            Number::Int(value) => value.clamp(lowest, highest) as u64,
            Number::Real(value) => (value as i128).clamp(lowest, highest) as u64,
        }
    }

    fn round(self, value: Number, rounding: Rounding) -> u64 {
        let nearest = match (self.size(), value) {
            (2, _) => f16::from_f64(value.real()).to_bits().into(),
            (4, Number::Int(value)) => (value as f32).to_bits().into(),
            (4, Number::Real(value)) => (value as f32).to_bits().into(),
            _ => value.real().to_bits(),
        };
        if rounding == Rounding::Nearest {
            return nearest;
        }
        let is_negative = value.real().is_sign_negative();
        let wants_less = matches!(
            (rounding, is_negative),
            (Rounding::Down, _) | (Rounding::TowardsZero, false)
        );
        let wrong_side = if wants_less {
            std::cmp::Ordering::Greater
        } else {
            std::cmp::Ordering::Less
        };
        if self.decode(nearest).compare(value) != Some(wrong_side) {
            nearest
        } else if wants_less == is_negative {
            nearest + 1
        } else {
            nearest - 1
        }
    }
}
