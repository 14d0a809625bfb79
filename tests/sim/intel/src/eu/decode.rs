//! Reads the disassembly that Intel's `iga64` prints.

use super::message;
use super::number::{Number, Rounding, Type};
use super::opcode::{Condition, Opcode};
use super::scoreboard::{Footprint, Marks, TOKENS};

/// Where the architecture's registers are kept, after the 128 general ones.
pub const ACCUMULATOR: usize = 4096;
pub const FLAGS: usize = 4352;
pub const ADDRESSES: usize = 4384;
pub const CONTROL: usize = 4416;
pub const STATE: usize = 4448;
const OTHERS: usize = 4480;
pub const REGISTER_FILE_BYTES: usize = 4608;

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Null,
    Direct(usize),
    /// Through this address register, or through one for each row from there on.
    Indirect {
        register: usize,
        offset: isize,
        each_row: bool,
    },
    Immediate(u64),
    /// Eight small integers, or four small floats.
    Packed([u64; 8]),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub place: Place,
    pub ty: Type,
    /// In elements: the step between rows, their width, and the step within one.
    pub region: [usize; 3],
    pub negated: bool,
    pub inverted: bool,
    pub absolute: bool,
    pub saturated: bool,
}

impl Operand {
    /// In bytes, from the operand's start to the element for `channel`.
    pub fn offset(&self, channel: usize) -> usize {
        let [rows, width, step] = self.region;
        // Widths are powers of two.
        let (row, column) = (channel >> width.trailing_zeros(), channel & (width - 1));
        (row * rows + column * step) * self.ty.size()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Predicate {
    pub flag: usize,
    pub inverted: bool,
    /// Whether all of a group's bits are needed, rather than any, and the group's width.
    pub group: (bool, u32),
}

#[derive(Debug)]
pub struct Instruction {
    pub text: String,
    pub offset: i64,
    pub opcode: Opcode,
    pub ignores_mask: bool,
    pub predicate: Option<Predicate>,
    pub size: usize,
    pub first_channel: usize,
    /// The condition, and the flag that gets it.
    pub condition: Option<(Condition, usize)>,
    pub operands: Vec<Operand>,
    pub writes_accumulator: bool,
    pub ends_thread: bool,
    /// Where a message goes, if that is in the instruction's name and not in its descriptor.
    pub port: Option<u64>,
    pub marks: Marks,
    /// For each operand, if the instruction computes.
    pub footprints: Vec<Footprint>,
}

fn integer(text: &str) -> Option<u64> {
    let (is_negative, digits) = text
        .strip_prefix('-')
        .map_or((false, text), |rest| (true, rest));
    let value: u64 = digits
        .strip_prefix("0x")
        .map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()?;
    Some(if is_negative {
        value.wrapping_neg()
    } else {
        value
    })
}

fn flag(text: &str) -> Option<usize> {
    let (register, half) = text.strip_prefix('f')?.split_once('.')?;
    Some(FLAGS + 4 * register.parse::<usize>().ok()? + 2 * half.parse::<usize>().ok()?)
}

fn immediate(text: &str, type_name: &str) -> Option<(Place, Type)> {
    let nibble = |bits: u64, index: usize| bits >> (4 * index) & 15;
    Some(match (type_name, integer(text)) {
        ("uv", Some(bits)) => (
            Place::Packed(std::array::from_fn(|at| nibble(bits, at))),
            Type::Unsigned(2),
        ),
        ("v", Some(bits)) => (
            Place::Packed(std::array::from_fn(|at| {
                (nibble(bits, at) ^ 8).wrapping_sub(8)
            })),
            Type::Signed(2),
        ),
        ("vf", Some(bits)) => {
            let widen = |byte: u64| {
                (byte & 0x80) << 24
                    | if byte & 0x7f == 0 {
                        0
                    } else {
                        ((byte & 0x7f) << 19) + (124 << 23)
                    }
            };
            (
                Place::Packed(std::array::from_fn(|at| widen(bits >> (8 * (at % 4))))),
                Type::Real(4),
            )
        }
        (_, Some(bits)) => (Place::Immediate(bits), Type::parse(type_name)?),
        (_, None) => {
            let ty = Type::parse(type_name)?;
            let value = if text.contains("nan") {
                f64::NAN
            } else {
                text.parse().ok()?
            };
            (
                Place::Immediate(ty.encode(Number::Real(value), false, Rounding::Nearest)),
                ty,
            )
        }
    })
}

fn register(text: &str, ty: Type, each_row: bool) -> Option<Place> {
    if let Some(inside) = text.strip_prefix("r[a0.") {
        let inside = inside.strip_suffix(']')?;
        let (register, offset) = inside.split_once(',').unwrap_or((inside, "0"));
        return Some(Place::Indirect {
            register: register.parse().ok()?,
            offset: integer(offset)? as isize,
            each_row,
        });
    }
    if text == "null" {
        return Some(Place::Null);
    }
    let (name, element) = text.split_once('.').unwrap_or((text, "0"));
    let element: usize = if element.contains("mme") {
        0
    } else {
        element.parse().ok()?
    };
    let (file, number) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
    let (start, size) = match file {
        "r" => (0, 32),
        "acc" => (ACCUMULATOR, 32),
        "f" => (FLAGS, 4),
        "a" => (ADDRESSES, 0),
        "cr" => (CONTROL, 0),
        "sr" => (STATE, 0),
        "n" | "tm" => (OTHERS, 0),
        _ => return None,
    };
    Some(Place::Direct(
        start + size * number.parse::<usize>().ok()? + element * ty.size(),
    ))
}

fn operand(text: &str, is_ternary: bool) -> Option<Operand> {
    let (body, type_name) = text.rsplit_once(':').unwrap_or((text, "d"));
    let mut rest = body;
    let mut take = |prefix: &str| {
        rest.strip_prefix(prefix)
            .map(|shorter| rest = shorter)
            .is_some()
    };
    let (saturated, negated, inverted, absolute) =
        (take("(sat)"), take("-"), take("~"), take("(abs)"));
    if rest.starts_with(|first: char| first.is_ascii_digit())
        || rest.contains("inf")
        || rest.contains("nan")
    {
        let (place, ty) = immediate(body, type_name)?;
        return Some(Operand {
            place,
            ty,
            region: [0, 1, 0],
            negated: false,
            inverted: false,
            absolute: false,
            saturated: false,
        });
    }
    let (name, region) = rest.split_once('<').unwrap_or((rest, "1>"));
    let numbers: Vec<usize> = region
        .strip_suffix('>')?
        .split([';', ','])
        .map(|each| each.parse().ok())
        .collect::<Option<_>>()?;
    let (region, each_row) = match numbers[..] {
        [step] => ([step, 1, 0], false),
        [rows, 0] if is_ternary => ([rows, 1, 0], false),
        [_, step] if is_ternary => ([step, 1, 0], false),
        [width, step] => ([0, width, step], true),
        [rows, width, step] => ([rows, width, step], false),
        _ => return None,
    };
    let ty = Type::parse(type_name)?;
    Some(Operand {
        place: register(name, ty, each_row)?,
        ty,
        region,
        negated,
        inverted,
        absolute,
        saturated,
    })
}

fn predicate(text: &str) -> Option<Predicate> {
    let (inverted, text) = text
        .strip_prefix('~')
        .map_or((false, text), |rest| (true, rest));
    let group = match text.get(5..) {
        None => (false, 1),
        Some(control) => (
            control.starts_with("all"),
            control.get(3..)?.strip_suffix('h')?.parse().ok()?,
        ),
    };
    Some(Predicate {
        flag: flag(text.get(..4)?)?,
        inverted,
        group,
    })
}

/// `sync.allrd` and `sync.allwr` name several tokens, as in `($1,$4)`, or all of them by `null`.
fn add_awaited_tokens(marks: &mut Marks, name: &str, tokens: &str) -> Option<()> {
    let part = match name {
        "sync.nop" => return Some(()),
        "sync.allrd" => "src",
        "sync.allwr" => "dst",
        _ => return None,
    };
    if tokens == "null" {
        return (0..TOKENS).try_for_each(|token| marks.add(&format!("${token}.{part}")));
    }
    let mut tokens = tokens.trim_matches(['(', ')']).split(',');
    tokens.try_for_each(|token| marks.add(&format!("{token}.{part}")))
}

/// Parses a line such as `/* [0010] */ (W&f0.0) add (16|M0) (eq)f1.0 r2.0<1>:d r3.0<8;8,1>:d 1:w {Compacted}`.
pub fn instruction(line: &str, generation: u32) -> Option<Instruction> {
    let (offset, rest) = line.strip_prefix("/* [")?.split_once(']')?;
    let rest = rest
        .split_once("*/")?
        .1
        .split("//")
        .next()?
        .replace(", ", ",");
    let (rest, options) = rest.split_once('{').unwrap_or((&rest, ""));
    let mut words = rest.split_whitespace().peekable();
    let prefix = words
        .next_if(|word| word.starts_with('('))
        .unwrap_or("")
        .trim_matches(['(', ')']);
    let name = words.next()?.trim_end_matches(".b");
    let (opcode, port) = match name.split_once('.') {
        Some(("send", port)) => (Opcode::SplitSend, Some(message::port_named(port)?)),
        Some(("sync", "bar")) => (Opcode::Wait, None),
        Some(("sync", _)) => (Opcode::Synchronise, None),
        // Unless the low half of the product goes to the accumulator, it is the result.
        _ if name == "mach" && generation > 9 && !options.contains("AccWrEn") => {
            (Opcode::Multiply, None)
        }
        _ => (Opcode::parse(name)?, None),
    };
    let channels = words
        .next_if(|word| word.contains("|M"))
        .unwrap_or("(1|M0)");
    let (size, first_channel) = channels.trim_matches(['(', ')']).split_once("|M")?;
    let condition =
        match words.next_if(|word| word.starts_with('(') && word.get(3..5) == Some(")f")) {
            Some(word) => Some((Condition::parse(&word[1..3])?, flag(&word[4..])?)),
            None => None,
        };
    let mut marks = Marks::default();
    for option in options.trim_end().trim_end_matches('}').split(',') {
        marks.add(option)?;
    }
    if opcode == Opcode::Synchronise {
        add_awaited_tokens(&mut marks, name, words.next()?)?;
    }
    let operands: Vec<_> = words
        .map(|word| operand(word, opcode.has_three_sources()))
        .collect::<Option<_>>()?;
    let size = size.parse().ok()?;
    let is_data = !opcode.is_branch() && !matches!(opcode, Opcode::Send | Opcode::SplitSend);
    let data = operands.iter().filter(|_| is_data);
    Some(Instruction {
        footprints: data.map(|operand| Footprint::of(operand, size)).collect(),
        marks,
        port,
        text: line.split_whitespace().collect::<Vec<_>>().join(" "),
        offset: i64::from_str_radix(offset, 16).ok()?,
        opcode,
        ignores_mask: prefix.starts_with('W'),
        predicate: match prefix.trim_start_matches(['W', '&']) {
            "" => None,
            text => Some(predicate(text)?),
        },
        size,
        first_channel: first_channel.parse().ok()?,
        condition,
        operands,
        writes_accumulator: options.contains("AccWrEn"),
        ends_thread: options.contains("EOT"),
    })
}
