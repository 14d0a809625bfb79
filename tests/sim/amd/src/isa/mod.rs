//! An interpreter of GFX9 code, for waves of 64 lanes.
//!
//! LLVM's disassembler turns each instruction into text, and one of the families here turns that
//! into a closure. Instructions complete at once, so wait counts and caches mean nothing.

mod alu;
mod decode;
mod memory;
mod operand;
mod packed;
mod scalar;
mod vector;

use std::ops::Range;

pub use decode::Decoder;

use crate::POISON;
use crate::driver::memory::View;

pub const LANES: usize = 64;
/// One value for each lane.
type Lanes = [u64; LANES];

/// The numbers of the scalar registers that have names.
pub const FLAT_SCRATCH: usize = 102;
const VCC: usize = 106;
const M0: usize = 124;
const EXEC: usize = 126;

/// Why a queue stops.
pub enum Halt {
    Destroyed,
    /// An error that real hardware reports to the runtime.
    Report(i64),
    PageFault(u64),
    /// Something that real hardware might get away with, or that is not simulated.
    Invalid(String),
}

impl Halt {
    pub fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }
}

/// What a wave does after an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Yield,
    Barrier,
    End,
}

type Action = Box<dyn Fn(&mut Machine<'_>) -> Result<Flow, Halt>>;

/// An action that cannot fail or leave the wave.
fn simple(effect: impl Fn(&mut Wave) + 'static) -> Option<Action> {
    Some(Box::new(move |machine| {
        effect(machine.wave);
        Ok(Flow::Next)
    }))
}

pub struct Wave {
    pc: u64,
    pub scalars: [u32; 128],
    /// Only as many as the kernel declares.
    pub vectors: Vec<[u32; LANES]>,
    pub first_accumulator: usize,
    /// Its private memory, as the packet sized it.
    pub scratch: Range<u64>,
    /// Whether it rounds to nearest and keeps denormals. No other mode is simulated.
    pub has_ieee_mode: bool,
    scc: bool,
    /// Bits 0 to 2 add `m0` to the register numbers of the sources, and bit 3 to the result's.
    indexing: u32,
}

impl Wave {
    pub fn new(pc: u64, registers: usize, exec: u64) -> Self {
        let mut wave = Self {
            pc,
            scalars: [POISON; 128],
            vectors: vec![[POISON; LANES]; registers],
            first_accumulator: 0,
            scratch: 0..0,
            has_ieee_mode: false,
            scc: false,
            indexing: 0,
        };
        wave.set_pair(EXEC, exec);
        wave
    }

    fn pair(&self, register: usize) -> u64 {
        u64::from(self.scalars[register]) | u64::from(self.scalars[register + 1]) << 32
    }

    pub fn set_pair(&mut self, register: usize, value: u64) {
        (self.scalars[register], self.scalars[register + 1]) = (value as u32, (value >> 32) as u32);
    }

    fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.pair(EXEC);
        std::iter::from_fn(move || {
            let lane = left.trailing_zeros() as usize;
            left &= left.wrapping_sub(1);
            (lane < LANES).then_some(lane)
        })
    }
}

/// A wave with all that it can touch.
pub struct Machine<'a> {
    pub wave: &'a mut Wave,
    pub local: &'a mut [u8],
    pub memory: View,
}

impl Machine<'_> {
    /// Runs up to `count` instructions.
    pub fn run(&mut self, decoder: &mut Decoder, count: usize) -> Result<Flow, Halt> {
        for _ in 0..count {
            let pc = self.wave.pc;
            let last_word = || self.memory.read::<u32>(pc).map(u64::from);
            let bits = self
                .memory
                .read(pc)
                .or_else(last_word)
                .ok_or(Halt::PageFault(pc))?;
            let instruction = decoder.decode(bits)?;
            self.wave.pc += instruction.size;
            match (instruction.action)(self) {
                Ok(Flow::Next) => {}
                Err(Halt::Invalid(reason)) => {
                    return Err(Halt::Invalid(format!(
                        "{reason}, in `{}` at {pc:#x}",
                        instruction.text
                    )));
                }
                other => return other,
            }
        }
        Ok(Flow::Next)
    }
}
