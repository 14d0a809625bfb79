//! Checks the twelfth generation's software scoreboard.
//!
//! That hardware no longer waits for a register by itself. Marks on each instruction say what to
//! wait for: `@3` for the third last instruction of the in-order pipeline, and `$5.dst` or `$5.src`
//! until the message or math instruction with token 5 has written its result or read its sources.
//! The interpreter finishes each instruction at once, so a missing mark would not show otherwise.
//! Registers that are addressed indirectly are not checked.

use std::collections::VecDeque;

use super::decode::{Instruction, Operand, Place};
use super::opcode::Opcode;
use super::registers::{GENERAL_BYTES, REGISTER_BYTES};

pub const TOKENS: usize = 16;
/// An in-order instruction has written its result once this many more have been issued.
const PIPELINE_DEPTH: usize = 10;

/// What an instruction's options say to the scoreboard.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    distance: Option<usize>,
    /// The token that the instruction takes.
    token: Option<usize>,
    /// A bit for each token.
    awaits_results: u32,
    awaits_sources: u32,
}

impl Marks {
    /// Adds a mark. Other options are left alone.
    pub fn add(&mut self, option: &str) -> Option<()> {
        if let Some(distance) = option.strip_prefix('@') {
            self.distance = Some(distance.parse().ok()?);
        } else if let Some(mark) = option.strip_prefix('$') {
            let (token, part) = mark.split_once('.').unwrap_or((mark, ""));
            let token = token
                .parse::<usize>()
                .ok()
                .filter(|&token| token < TOKENS)?;
            match part {
                "dst" => self.awaits_results |= 1 << token,
                "src" => self.awaits_sources |= 1 << token,
                _ => self.token = Some(token),
            }
        }
        Some(())
    }
}

/// Bytes of the general registers, as a bit for each from the start of one register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    register: usize,
    bytes: u128,
    /// A bit for each register that it touches.
    registers: u128,
}

impl Footprint {
    pub fn of(operand: &Operand, channels: usize) -> Self {
        let Place::Direct(start @ ..GENERAL_BYTES) = operand.place else {
            return Self::default();
        };
        let mut footprint = Self {
            register: start / REGISTER_BYTES,
            ..Self::default()
        };
        for channel in 0..channels {
            let at = start % REGISTER_BYTES + operand.offset(channel);
            footprint.bytes |= ((1_u128 << operand.ty.size()) - 1).unbounded_shl(at as u32);
            footprint.registers |=
                1_u128.unbounded_shl((footprint.register + at / REGISTER_BYTES) as u32);
        }
        footprint
    }

    /// Those of the four registers from `first` that it covers.
    fn bytes_from(&self, first: usize) -> u128 {
        let distance = (self.register.abs_diff(first) * REGISTER_BYTES) as u32;
        if self.register >= first {
            self.bytes.unbounded_shl(distance)
        } else {
            self.bytes.unbounded_shr(distance)
        }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.registers & other.registers != 0 && self.bytes & other.bytes_from(self.register) != 0
    }
}

/// Whole registers, as a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub reads: u128,
    pub writes: u128,
}

/// What runs an instruction. Each reads the sources of its instructions in their order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    InOrder,
    Math,
    Port(u64),
}

impl Unit {
    fn of(instruction: &Instruction) -> Self {
        match instruction.port {
            Some(port) => Self::Port(port),
            None if instruction.opcode.is_math() => Self::Math,
            None => Self::InOrder,
        }
    }
}

/// An instruction that has a token, and what it may have left to do.
struct Holder {
    token: usize,
    unit: Unit,
    access: Access,
    result: Footprint,
    sources: [Footprint; 2],
}

#[derive(Default)]
pub struct Scoreboard {
    /// The results that the in-order pipeline may not have written yet, the newest first.
    in_order: VecDeque<Footprint>,
    /// The oldest first.
    holders: Vec<Holder>,
    /// The sum of those.
    outstanding: Access,
}

impl Scoreboard {
    /// `message` is what a `send` touches, which its descriptors decide.
    pub fn issue(&mut self, instruction: &Instruction, message: Option<Access>) {
        self.wait(&instruction.marks);
        let (result, sources) = match &instruction.footprints[..] {
            [result, sources @ ..] => (*result, sources),
            [] => (Footprint::default(), &[][..]),
        };
        let access = message.unwrap_or_else(|| Access {
            reads: sources.iter().fold(0, |all, source| all | source.registers),
            writes: result.registers,
        });
        let refuse = |why| fatal!("the scoreboard's marks let {} {why}", instruction.text);
        let unit = Unit::of(instruction);
        // The math unit also writes its results in order.
        let is_unwritten = |holder: &Holder| {
            let is_ordered = unit == Unit::Math && holder.unit == unit;
            if holder.unit == Unit::Math && message.is_none() {
                // It writes only its result's bytes of a register.
                let mut used = sources.iter().chain((!is_ordered).then_some(&result));
                return used.any(|operand| operand.overlaps(&holder.result));
            }
            (access.reads | access.writes) & holder.access.writes != 0
        };
        if (access.reads | access.writes) & self.outstanding.writes != 0
            && self.holders.iter().any(is_unwritten)
        {
            refuse("use a register before a token's result is in it");
        }
        let is_overwritten = |holder: &Holder| {
            // A math instruction reads only its operands' bytes of a register.
            let is_beside = holder.unit == Unit::Math
                && message.is_none()
                && !holder.sources.iter().any(|source| source.overlaps(&result));
            access.writes & holder.access.reads != 0 && holder.unit != unit && !is_beside
        };
        if access.writes & self.outstanding.reads != 0 && self.holders.iter().any(is_overwritten) {
            refuse("overwrite a register that a token's instruction has yet to read");
        }
        let is_read = |pending: &Footprint| match message {
            Some(message) => pending.registers & message.reads != 0,
            None => sources.iter().any(|source| source.overlaps(pending)),
        };
        if self.in_order.iter().any(is_read) {
            refuse("read a result that is still in the pipeline");
        }

        if unit != Unit::InOrder {
            if let Some(token) = instruction.marks.token {
                self.holders.push(Holder {
                    token,
                    unit,
                    access,
                    result,
                    sources: [0, 1].map(|at| sources.get(at).copied().unwrap_or_default()),
                });
                self.sum_tokens();
            } else if !instruction.ends_thread {
                refuse("run without a token");
            }
        } else if !matches!(instruction.opcode, Opcode::Synchronise | Opcode::Wait) {
            self.in_order.push_front(result);
            self.in_order.truncate(PIPELINE_DEPTH);
        }
    }

    /// A jump takes longer than the in-order pipeline.
    pub fn jump(&mut self) {
        self.in_order.clear();
    }

    fn wait(&mut self, marks: &Marks) {
        if let Some(distance) = marks.distance {
            self.in_order.truncate(distance - 1);
        }
        // Taking a token waits for its last holder.
        let finished = marks.awaits_results | marks.token.map_or(0, |token| 1 << token);
        let awaited = finished | marks.awaits_sources;
        if awaited == 0 {
            return;
        }
        for index in 0..self.holders.len() {
            let Holder { token, unit, .. } = self.holders[index];
            if awaited >> token & 1 != 0 {
                let earlier = self.holders[..=index].iter_mut();
                for holder in earlier.filter(|holder| holder.unit == unit) {
                    holder.access.reads = 0;
                }
            }
        }
        self.holders
            .retain(|holder| finished >> holder.token & 1 == 0);
        self.sum_tokens();
    }

    fn sum_tokens(&mut self) {
        self.outstanding = Access::default();
        for Holder { access, .. } in &self.holders {
            self.outstanding.reads |= access.reads;
            self.outstanding.writes |= access.writes;
        }
    }
}
