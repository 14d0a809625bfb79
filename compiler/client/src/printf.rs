//! The records that a kernel's `printf` calls leave in the printf buffer.
//!
//! All numbers are little-endian. The buffer opens with a header that the host writes before the
//! launch ([`empty_header`]):
//!
//! | Offset | Type | Meaning |
//! |---|---|---|
//! | 0 | `u32` | bytes of records so far |
//! | 4 | `u32` | room for records, in bytes |
//!
//! Records follow, with no gaps. Each has a `u32` size (a multiple of 8 that counts the whole
//! record), a `u32` index into the program's table of [`Format`]s, and the arguments, each padded
//! to a multiple of 8 bytes. A call whose record does not fit writes nothing and returns -1.

use serde::{Deserialize, Serialize};

pub const HEADER_BYTES: usize = 8;

/// One `printf` call in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    /// The format string, without its terminator. It need not be UTF-8.
    pub text: Vec<u8>,
    /// What the call passes, which need not be what `text` asks for.
    pub arguments: Vec<Argument>,
}

/// How one argument is stored in a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    /// `lanes` integers of `bytes` bytes each. A pointer is an 8-byte integer.
    Integer { bytes: u8, lanes: u8 },
    /// `lanes` floats of 2, 4 or 8 bytes each.
    Float { bytes: u8, lanes: u8 },
    /// A string known when compiling. It takes no room in the record.
    Literal(Vec<u8>),
    /// A string chosen at run time: a `u64` length, then its bytes.
    Text,
}

/// One argument, read from a record.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Each lane is zero-extended from `bytes` bytes.
    Integer {
        bytes: u8,
        lanes: Vec<u64>,
    },
    Float {
        lanes: Vec<f64>,
    },
    Text(&'a [u8]),
}

/// One executed `printf` call.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    pub format: &'a [u8],
    pub values: Vec<Value<'a>>,
}

/// The header of an empty buffer of `buffer_bytes` bytes in all.
pub fn empty_header(buffer_bytes: u32) -> [u8; HEADER_BYTES] {
    let room = buffer_bytes.saturating_sub(HEADER_BYTES as u32);
    (u64::from(room) << 32).to_le_bytes()
}

/// How many bytes of the buffer are in use, the header included.
pub fn used_bytes(header: [u8; HEADER_BYTES]) -> usize {
    let fields = u64::from_le_bytes(header);
    let (used, room) = (fields as u32, (fields >> 32) as u32);
    HEADER_BYTES + used.min(room) as usize
}

/// The records in `buffer`, which starts with the header. They end at the first damaged one.
pub fn records<'a>(buffer: &'a [u8], formats: &'a [Format]) -> impl Iterator<Item = Record<'a>> {
    let used = buffer.first_chunk().map_or(0, |&header| used_bytes(header));
    let end = used.min(buffer.len());
    let mut rest = buffer.get(HEADER_BYTES..end).unwrap_or_default();
    std::iter::from_fn(move || {
        let head = take(&mut rest, 8)?;
        let (size, index) = (integer(&head[..4]) as usize, integer(&head[4..]) as usize);
        let mut body = take(&mut rest, size.checked_sub(8)?)?;
        let format = formats.get(index)?;
        let values = format
            .arguments
            .iter()
            .map(|argument| read_value(argument, &mut body))
            .collect::<Option<_>>()?;
        let format = &format.text;
        Some(Record { format, values })
    })
    .fuse()
}

fn read_value<'a>(argument: &'a Argument, body: &mut &'a [u8]) -> Option<Value<'a>> {
    let mut read_lanes = |bytes: u8, lanes: u8| {
        let data = take(body, usize::from(bytes) * usize::from(lanes))?;
        Some(data.chunks_exact(usize::from(bytes.max(1))).map(integer))
    };
    Some(match *argument {
        Argument::Integer { bytes, lanes } => Value::Integer {
            bytes,
            lanes: read_lanes(bytes, lanes)?.collect(),
        },
        Argument::Float { bytes, lanes } => Value::Float {
            lanes: read_lanes(bytes, lanes)?
                .map(|bits| float(bits, bytes))
                .collect(),
        },
        Argument::Literal(ref text) => Value::Text(text),
        Argument::Text => {
            let length = integer(take(body, 8)?);
            Value::Text(take(body, usize::try_from(length).ok()?)?)
        }
    })
}

/// Splits off `count` bytes and drops their padding.
fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    let padded = bytes.split_off(..count.checked_next_multiple_of(8)?)?;
    Some(&padded[..count])
}

fn integer(bytes: &[u8]) -> u64 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn float(bits: u64, bytes: u8) -> f64 {
    match bytes {
        2 => half(bits as u16),
        4 => f64::from(f32::from_bits(bits as u32)),
        _ => f64::from_bits(bits),
    }
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 0 {
        magnitude
    } else {
        -magnitude
    }
}
