//! The records that a kernel's `printf` calls leave in the printf buffer.
//!
//! All numbers are little-endian. The buffer opens with a header that the host writes before the
//! launch ([`empty_header`]):
//!
//! | Offset | Type | Meaning |
//! |---|---|---|
//! | 0 | `u32` | bytes of records so far |
//! | 4 | `u32` | room for records, in bytes |
//! | 8 | `u32` | calls that found no room; it stops at about 2³¹ |
//! | 12 | `u32` | zero, unless the host wants to hear of each record at once ([`listening_header`]) |
//!
//! Records follow, with no gaps. Each has a `u32` size (a multiple of 8 that counts the whole
//! record), a `u32` index into the program's table of [`Format`]s, the format as a *text* if the
//! table lacks it, and the arguments. A text is a `u64` length, then its bytes. Each part is padded
//! to a multiple of 8 bytes. A call whose record does not fit writes nothing and returns -1.

use serde::{Deserialize, Serialize};

pub const HEADER_BYTES: usize = 16;
/// The offset of the word that is not zero while the host listens.
pub const LISTENS_OFFSET: usize = 12;
/// The offsets of the [`Listener`] and of its state, while the host listens.
pub const LISTENER_OFFSETS: [usize; 2] = [24, 32];
/// The size of a record's own header, and the offset of the index in that.
pub const RECORD_HEADER_BYTES: usize = 8;
pub const INDEX_OFFSET: usize = 4;
/// The index of a record that readers pass over.
pub const SKIPPED: u32 = u32::MAX;

/// A kernel on the host's processor calls this with each record that it has completed.
pub type Listener = unsafe extern "C" fn(state: *const std::ffi::c_void, record: *mut u8);

/// One `printf` call in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Format {
    /// The format string, without its terminator, if it is a literal. It need not be UTF-8.
    pub text: Option<Vec<u8>>,
    /// What the call passes, which need not be what the format asks for.
    pub arguments: Vec<Argument>,
}

/// How one argument is stored in a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    /// `lanes` integers of `bytes` bytes each.
    Integer { bytes: u8, lanes: u8 },
    /// `lanes` floats of 2, 4 or 8 bytes each.
    Float { bytes: u8, lanes: u8 },
    /// The 8-byte address of this string, which is known when compiling.
    Literal(Vec<u8>),
    /// Any other pointer: its 8-byte address, then a text, which is empty unless it is for `%s`.
    Pointer,
}

/// One argument, read from a record.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Each lane is zero-extended from `bytes` bytes.
    Integer {
        bytes: u8,
        lanes: Vec<u128>,
    },
    Float {
        lanes: Vec<f64>,
    },
    Pointer {
        address: u64,
        text: &'a [u8],
    },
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
    (u128::from(room) << 32).to_le_bytes()
}

/// As [`empty_header`], followed by a skipped record that holds `listener` and its state.
pub fn listening_header(buffer_bytes: u32, listener: Listener, state: usize) -> [u8; 64] {
    let mut start = [0; 64];
    let record_bytes = ((start.len() - HEADER_BYTES) as u32).to_le_bytes();
    let fields: [(usize, &[u8]); 7] = [
        (0, &empty_header(buffer_bytes)),
        (0, &record_bytes),
        (LISTENS_OFFSET, &[1]),
        (HEADER_BYTES, &record_bytes),
        (HEADER_BYTES + INDEX_OFFSET, &SKIPPED.to_le_bytes()),
        (LISTENER_OFFSETS[0], &(listener as usize).to_le_bytes()),
        (LISTENER_OFFSETS[1], &state.to_le_bytes()),
    ];
    for (offset, field) in fields {
        start[offset..][..field.len()].copy_from_slice(field);
    }
    start
}

/// How many bytes of the buffer are in use, the header included.
pub fn used_bytes(header: [u8; HEADER_BYTES]) -> usize {
    let (used, room) = (integer(&header[..4]), integer(&header[4..8]));
    HEADER_BYTES + used.min(room) as usize
}

/// How many calls found the buffer full.
pub fn lost_calls(header: [u8; HEADER_BYTES]) -> u32 {
    integer(&header[8..12]) as u32
}

/// The records in `buffer`, which starts with the header. They end at the first damaged one.
pub fn records<'a>(buffer: &'a [u8], formats: &'a [Format]) -> impl Iterator<Item = Record<'a>> {
    let used = buffer.first_chunk().map_or(0, |&header| used_bytes(header));
    let end = used.min(buffer.len());
    let mut rest = buffer.get(HEADER_BYTES..end).unwrap_or_default();
    std::iter::from_fn(move || {
        loop {
            let (index, body) = split_record(&mut rest)?;
            if index != SKIPPED {
                return read_body(formats.get(index as usize)?, body);
            }
        }
    })
    .fuse()
}

/// The record at the start of `bytes`.
pub fn record<'a>(mut bytes: &'a [u8], formats: &'a [Format]) -> Option<Record<'a>> {
    let (index, body) = split_record(&mut bytes)?;
    read_body(formats.get(index as usize)?, body)
}

/// Splits off a record, and returns its index and what follows that.
fn split_record<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (size, index) = take(bytes, RECORD_HEADER_BYTES)?.split_at(INDEX_OFFSET);
    let body = take(
        bytes,
        (integer(size) as usize).checked_sub(RECORD_HEADER_BYTES)?,
    )?;
    Some((integer(index) as u32, body))
}

fn read_body<'a>(call: &'a Format, mut body: &'a [u8]) -> Option<Record<'a>> {
    let format = call.text.as_deref().or_else(|| read_text(&mut body))?;
    let values = (call.arguments.iter()).map(|each| read_value(each, &mut body));
    let values = values.collect::<Option<_>>()?;
    Some(Record { format, values })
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
                .map(|bits| float(bits as u64, bytes))
                .collect(),
        },
        Argument::Literal(ref text) => Value::Pointer {
            address: integer(take(body, 8)?) as u64,
            text,
        },
        Argument::Pointer => Value::Pointer {
            address: integer(take(body, 8)?) as u64,
            text: read_text(body)?,
        },
    })
}

fn read_text<'a>(body: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = integer(take(body, 8)?);
    take(body, usize::try_from(length).ok()?)
}

/// Splits off `count` bytes and drops their padding.
fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    let padded = bytes.split_off(..count.checked_next_multiple_of(8)?)?;
    Some(&padded[..count])
}

fn integer(bytes: &[u8]) -> u128 {
    let from_the_top = bytes.iter().rev();
    from_the_top.fold(0, |value, &byte| value << 8 | u128::from(byte))
}

fn float(bits: u64, bytes: u8) -> f64 {
    match bytes {
        2 => half::f16::from_bits(bits as u16).to_f64(),
        4 => f64::from(f32::from_bits(bits as u32)),
        _ => f64::from_bits(bits),
    }
}
