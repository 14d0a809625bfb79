//! A linear filter as NVIDIA documents it: each weight has eight bits.

use std::ffi::c_int;

use crate::status::Result;

/// What a channel reads as that the texture does not have.
const ABSENT: f32 = f32::NAN;

pub struct Texture {
    pub address: u64,
    pub format: Format,
    pub channels: u64,
    pub size: [u64; 2],
    pub row_pitch: u64,
}

#[derive(Clone, Copy)]
pub struct Format {
    bytes: u64,
    decode: fn(u64) -> f32,
}

impl Format {
    /// `number` is a `CUarray_format`.
    pub fn numbered(number: c_int) -> Option<Self> {
        let (bytes, decode): (u64, fn(u64) -> f32) = match number {
            0x01 => (1, |bits| bits as f32 / 255.0),
            0x02 => (2, |bits| bits as f32 / 65535.0),
            0x08 => (1, |bits| (f32::from(bits as i8) / 127.0).max(-1.0)),
            0x09 => (2, |bits| (f32::from(bits as i16) / 32767.0).max(-1.0)),
            0x10 => (2, |bits| half::f16::from_bits(bits as u16).to_f32()),
            0x20 => (4, |bits| f32::from_bits(bits as u32)),
            _ => return None,
        };
        Some(Self { bytes, decode })
    }
}

impl Texture {
    /// `load` reads so many bytes at an address.
    pub fn filter(
        &self,
        place: [f32; 2],
        mut load: impl FnMut(u64, u64) -> Result<u64>,
    ) -> Result<[f32; 4]> {
        let Format { bytes, decode } = self.format;
        let [columns, rows] = [0, 1].map(|axis| neighbours(place[axis], self.size[axis]));
        let mut sums = [ABSENT; 4];
        for (channel, sum) in (0..self.channels).zip(&mut sums) {
            *sum = 0.0;
            for (row, row_weight) in rows {
                for (column, weight) in columns {
                    let offset = row * self.row_pitch + (column * self.channels + channel) * bytes;
                    *sum += row_weight * weight * decode(load(self.address + offset, bytes)?);
                }
            }
        }
        Ok(sums)
    }
}

/// The two pixels around a coordinate, and their weights.
fn neighbours(coordinate: f32, size: u64) -> [(u64, f32); 2] {
    let centred = ((coordinate - 0.5) * 256.0).round() / 256.0;
    let (low, weight) = (centred.floor(), centred - centred.floor());
    [(low, 1.0 - weight), (low + 1.0, weight)]
        .map(|(at, weight)| ((at as u64).min(size - 1), weight))
}
