//! A parsed module.

use super::CODE_WINDOW;
use super::instruction::{Instruction, Operand, Space};

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_entry: bool,
    /// Offsets in the frame; for an entry, in the kernel's parameters.
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub max_threads: Option<u32>,
    pub registers: usize,
    /// The frame holds local variables, and the arguments and results of calls.
    pub frame_bytes: usize,
    pub frame_alignment: usize,
    /// Empty if the function is only declared.
    pub code: Vec<Instruction>,
    pub labels: Vec<Label>,
    /// The functions and variables that the code names.
    pub references: Vec<Operand>,
}

pub enum Label {
    Undefined,
    /// A place in the function's code.
    Code(usize),
    /// The labels that an indexed branch chooses from.
    Table(Vec<usize>),
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: usize,
    pub size: usize,
}

/// A variable in global, constant or shared memory.
pub struct Variable {
    pub name: String,
    pub space: Space,
    /// Zero for the shared memory whose size a launch gives.
    pub size: u64,
    pub alignment: u64,
    pub element_bytes: usize,
    pub initialiser: Vec<Element>,
}

/// The value `(base + offset) >> shift`, cut to an element's size.
pub struct Element {
    pub base: Operand,
    pub offset: u64,
    pub shift: u32,
}

impl Variable {
    /// What it holds at first. `addresses` are those of all variables.
    pub fn contents(&self, addresses: &[u64]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for element in &self.initialiser {
            let base = match element.base {
                Operand::Immediate(value) => value,
                Operand::Variable(index) => addresses[index],
                Operand::Function(index) => CODE_WINDOW + index as u64,
                _ => stop!("the initialiser of {} is no constant", self.name),
            };
            let value = base.wrapping_add(element.offset) >> element.shift;
            bytes.extend(&value.to_le_bytes()[..self.element_bytes]);
        }
        bytes.resize(self.size as usize, 0);
        bytes
    }
}
