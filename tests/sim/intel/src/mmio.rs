//! The command streamer's registers, its clock and its arithmetic.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Instant;

pub const TIMESTAMP_HERTZ: u32 = 12_000_000;

const TIMESTAMP: u32 = 0x2358;
const TIMESTAMP_HIGH: u32 = 0x235c;
const CONTEXT_TIMESTAMP: u32 = 0x23a8;
/// Sixteen of 64 bits each.
const GENERAL_PURPOSE: u32 = 0x2600;

pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // Intel's driver takes the smallest values for a timestamp that has not been written.
    1000 + (START.elapsed().as_secs_f64() * f64::from(TIMESTAMP_HERTZ)) as u64
}

/// Those that have been written, by their offsets.
#[derive(Default)]
pub struct Registers(pub BTreeMap<u32, u32>);

impl Registers {
    pub fn read(&self, offset: u32) -> u32 {
        match offset {
            TIMESTAMP | CONTEXT_TIMESTAMP => timestamp() as u32,
            TIMESTAMP_HIGH => (timestamp() >> 32) as u32,
            _ => self.0.get(&offset).copied().unwrap_or(0),
        }
    }

    pub fn write(&mut self, offset: u32, value: u32) {
        self.0.insert(offset, value);
    }

    /// Runs the instructions of `MI_MATH`. Intel's driver masks timestamps with them.
    pub fn calculate(&mut self, instructions: &[u32]) {
        const LOAD: u32 = 0x080;
        const AND: u32 = 0x102;
        const STORE: u32 = 0x180;
        const SOURCE_A: u32 = 0x20;
        const SOURCE_B: u32 = 0x21;
        const ACCUMULATOR: u32 = 0x31;
        let halves = |number: u32| [0, 4].map(|half| GENERAL_PURPOSE + 8 * number + half);
        let (mut a, mut b, mut result) = ([0; 2], [0; 2], [0; 2]);
        for instruction in instructions {
            match (
                instruction >> 20,
                instruction >> 10 & 1023,
                instruction & 1023,
            ) {
                (LOAD, SOURCE_A, number @ ..16) => a = halves(number).map(|half| self.read(half)),
                (LOAD, SOURCE_B, number @ ..16) => b = halves(number).map(|half| self.read(half)),
                (AND, ..) => result = [a[0] & b[0], a[1] & b[1]],
                (STORE, number @ ..16, ACCUMULATOR) => {
                    self.0.extend(halves(number).into_iter().zip(result));
                }
                _ => fatal!("the instruction {instruction:#010x} of MI_MATH is not simulated"),
            }
        }
    }
}
