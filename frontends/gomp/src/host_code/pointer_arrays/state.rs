//! What the analysis knows of registers and of the stack.

use std::collections::BTreeMap;

use bitflags::bitflags;
use iced_x86::{Instruction, OpKind, Register};

const WORD_BYTES: i64 = 8;
pub(super) const ARGUMENT_REGISTERS: [Register; 6] = {
    use Register::{R8, R9, RCX, RDI, RDX, RSI};
    [RDI, RSI, RDX, RCX, R8, R9]
};
const PRESERVED_REGISTERS: [Register; 7] = {
    use Register::{R12, R13, R14, R15, RBP, RBX, RSP};
    [RBX, RBP, RSP, R12, R13, R14, R15]
};
/// Where the variables that a parallel body shares with its parent count as lying, far from its frame.
const SHARED_VARIABLES: i64 = 1 << 32;
/// The variables of parents further out are forgotten, so that the analysis of a recursion ends.
const MAX_NESTING: i64 = 4;

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    pub(super) struct Traits: u8 {
        /// It points at the region's arguments, or was loaded through a value that is mapped.
        const MAPPED = 1 << 0;
        /// It moves in steps of a word, or has had one argument subtracted from another.
        const INDEXED = 1 << 1;
        /// It stems from a word in mapped data, as a row or a member does.
        const FROM_DATA = 1 << 2;
        /// It points at the region's arguments themselves.
        const ARGUMENTS = 1 << 3;
        /// An argument has been subtracted from it.
        const BIASED = 1 << 4;
        /// It stems from a word that was loaded through such a value.
        const FROM_BIASED_DATA = 1 << 5;
        /// It stems from a word that was loaded through an indexed value.
        const FROM_ARRAY = 1 << 6;
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constant {
    /// An address, counted from the stack pointer at the function's entry.
    Stack(i64),
    Function(u64),
}

/// What is known of a register, or of a word on the stack.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Value {
    pub(super) traits: Traits,
    pub(super) constant: Option<Constant>,
}

impl From<Traits> for Value {
    fn from(traits: Traits) -> Self {
        Self {
            traits,
            ..Self::default()
        }
    }
}

impl From<Constant> for Value {
    fn from(constant: Constant) -> Self {
        Self {
            constant: Some(constant),
            ..Self::default()
        }
    }
}

impl Value {
    fn stack_offset(self) -> Option<i64> {
        match self.constant? {
            Constant::Stack(offset) => Some(offset),
            Constant::Function(_) => None,
        }
    }

    /// Their sum, or both in one vector.
    pub(super) fn combined(self, other: Self) -> Self {
        (self.traits | other.traits).into()
    }

    /// Notes that `bytes` have just been added to it.
    pub(super) fn stepped(mut self, bytes: i64) -> Self {
        if bytes.unsigned_abs() == WORD_BYTES as u64 && self.constant.is_none() {
            self.traits |= Traits::INDEXED;
        }
        self
    }

    pub(super) fn moved_by(self, bytes: i64) -> Self {
        let offset = self.stack_offset().map(|it| it.wrapping_add(bytes));
        let constant = offset.map(Constant::Stack);
        Self { constant, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Register(Register),
    Stack(i64),
}

/// What is known before an instruction.
#[derive(Clone, Default, PartialEq)]
pub(super) struct State(BTreeMap<Location, Value>);

impl State {
    pub(super) fn at_entry() -> Self {
        let mut state = Self::default();
        state.set_register(Register::RSP, Constant::Stack(0).into());
        state
    }

    fn get(&self, location: Location) -> Value {
        self.0.get(&location).copied().unwrap_or_default()
    }

    fn set(&mut self, location: Location, value: Value) {
        if value == Value::default() {
            self.0.remove(&location);
        } else {
            self.0.insert(location, value);
        }
    }

    pub(super) fn register(&self, register: Register) -> Value {
        self.get(Location::Register(register.full_register()))
    }

    pub(super) fn set_register(&mut self, register: Register, value: Value) {
        self.set(Location::Register(register.full_register()), value);
    }

    /// What holds where two paths meet.
    pub(super) fn joined(&self, other: &Self) -> Self {
        let mut joined = Self::default();
        for &location in self.0.keys().chain(other.0.keys()) {
            let (one, other) = (self.get(location), other.get(location));
            let traits = one.traits | other.traits;
            let constant = one.constant.filter(|_| one.constant == other.constant);
            joined.set(location, Value { traits, constant });
        }
        joined
    }

    /// The address of the instruction's memory operand.
    pub(super) fn address(&self, instruction: &Instruction) -> Value {
        let base = self.register(instruction.memory_base());
        let index = instruction.memory_index();
        match i64::from(instruction.memory_index_scale()) {
            _ if index == Register::None => {
                base.moved_by(instruction.memory_displacement64() as i64)
            }
            1 => base.combined(self.register(index)),
            WORD_BYTES => (base.traits | Traits::INDEXED).into(),
            _ => base.traits.into(),
        }
    }

    /// The offsets of the words that the memory operand covers, if it lies on the stack.
    fn stack_words(&self, instruction: &Instruction) -> Option<impl Iterator<Item = i64> + use<>> {
        let start = self.address(instruction).stack_offset()?;
        let end = start.saturating_add(instruction.memory_size().size() as i64);
        Some((start..end).step_by(WORD_BYTES as usize))
    }

    fn load(&self, instruction: &Instruction) -> Value {
        if let Some(words) = self.stack_words(instruction) {
            let words = words.map(|offset| self.get(Location::Stack(offset)));
            let combined = words.reduce(Value::combined);
            return combined.unwrap_or_default();
        }
        let address = self.address(instruction).traits;
        let is_word = instruction.memory_size().size() as i64 >= WORD_BYTES;
        if is_word && address.contains(Traits::MAPPED | Traits::INDEXED) {
            let mut traits = Traits::FROM_DATA | Traits::FROM_ARRAY;
            traits.set(Traits::FROM_BIASED_DATA, address.contains(Traits::BIASED));
            return traits.into();
        }
        let is_member =
            is_word && address.contains(Traits::MAPPED) && !address.contains(Traits::ARGUMENTS);
        let mut traits = address & Traits::MAPPED;
        traits.set(Traits::FROM_DATA, is_member);
        traits.into()
    }

    pub(super) fn operand(&self, instruction: &Instruction, index: u32) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => self.register(instruction.op_register(index)),
            OpKind::Memory => self.load(instruction),
            _ => Value::default(),
        }
    }

    pub(super) fn set_destination(&mut self, instruction: &Instruction, value: Value) {
        if instruction.op0_kind() == OpKind::Register {
            return self.set_register(instruction.op0_register(), value);
        }
        for offset in self.stack_words(instruction).into_iter().flatten() {
            self.set(Location::Stack(offset), value);
        }
    }

    /// The state in which a function starts that this one calls.
    pub(super) fn for_callee(&self) -> Self {
        let mut callee = Self::at_entry();
        for register in ARGUMENT_REGISTERS {
            callee.set_register(
                register,
                Value {
                    constant: None,
                    ..self.register(register)
                },
            );
        }
        callee
    }

    /// As [`Self::for_callee`], for a body that libgomp calls with a record from this function's stack.
    pub(super) fn for_body(&self, record: i64) -> Self {
        let mut body = Self::at_entry();
        body.set_register(Register::RDI, Constant::Stack(SHARED_VARIABLES).into());
        let shift = SHARED_VARIABLES.wrapping_sub(record);
        for (&location, value) in &self.0 {
            if let Location::Stack(offset) = location
                && offset < MAX_NESTING * SHARED_VARIABLES
            {
                // The record may hold the addresses of other variables.
                body.set(
                    Location::Stack(offset.wrapping_add(shift)),
                    value.moved_by(shift),
                );
            }
        }
        body
    }

    /// A call may change these.
    pub(super) fn forget_scratch_registers(&mut self) {
        self.0.retain(|location, _| match location {
            Location::Register(register) => PRESERVED_REGISTERS.contains(register),
            Location::Stack(_) => true,
        });
    }
}
