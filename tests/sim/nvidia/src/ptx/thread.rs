//! One thread of a kernel: its registers, its calls, and the step from instruction to instruction.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use super::access::{Scratch, space_of};
use super::block::Block;
use super::instruction::{Class, Flag, Instruction, Opcode, Operand, Space, Special, Type};
use super::program::{Function, Label, Slot};
use super::{CODE_WINDOW, LOCAL_WINDOW, SHARED_WINDOW, float, integer};
use crate::POISON;
use crate::gpu::WARP_SIZE;
use crate::status::{Result, Status};

/// How many instructions a thread runs before the others get a turn.
const TURN: usize = 10_000;
const MAX_CALL_DEPTH: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Ready,
    AtBarrier,
    /// At an instruction that the lanes of a warp run together.
    AtWarpInstruction,
    Ended,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    function: usize,
    /// The index of the next instruction.
    next: usize,
    /// Where the function's part of the registers and of local memory starts.
    registers: usize,
    local: usize,
}

#[derive(Default)]
pub struct Thread {
    /// Its place in the block, counted along x first.
    pub index: u32,
    pub state: State,
    pub local: Scratch,
    registers: Vec<u64>,
    carry: bool,
    frame: Frame,
    callers: Vec<Frame>,
}

impl Thread {
    /// Makes this a new thread, keeping the memory that it has.
    pub fn restart(&mut self, block: &Block, index: u32) {
        (self.index, self.state) = (index, State::Ready);
        self.registers.clear();
        self.local.resize(0);
        self.callers.clear();
        self.enter(block, block.entry);
    }

    fn enter(&mut self, block: &Block, index: usize) {
        let function = &block.program.functions[index];
        if function.code.is_empty() {
            stop!("it calls {}, which is not defined", function.name);
        }
        self.frame = Frame {
            function: index,
            next: 0,
            registers: self.registers.len(),
            local: self.local.len().next_multiple_of(function.frame_alignment),
        };
        (self.registers).resize(self.frame.registers + function.registers, POISON);
        self.local.resize(self.frame.local + function.frame_bytes);
    }

    pub fn function<'l>(&self, block: &Block<'l>) -> &'l Function {
        &block.program.functions[self.frame.function]
    }

    /// The instruction that was begun last.
    pub fn instruction<'l>(&self, block: &Block<'l>) -> &'l Instruction {
        &self.function(block).code[self.frame.next - 1]
    }

    /// Where it is in each function, from the kernel inwards.
    pub fn position(&self) -> Vec<usize> {
        let frames = self.callers.iter().chain([&self.frame]);
        frames.map(|frame| frame.next).collect()
    }

    pub fn lane(&self) -> u32 {
        self.index % WARP_SIZE
    }

    pub fn read(&self, block: &Block, operand: &Operand) -> u64 {
        match *operand {
            Operand::Register(index) => self.registers[self.frame.registers + index],
            Operand::Immediate(value) => value,
            Operand::Offset(ref base, offset) => self.read(block, base).wrapping_add(offset),
            Operand::Not(ref predicate) => !self.read(block, predicate),
            Operand::Frame(offset) => LOCAL_WINDOW + (self.frame.local + offset) as u64,
            Operand::Variable(index) => block.addresses[index],
            Operand::Function(index) => CODE_WINDOW + index as u64,
            Operand::Special(special) => self.special(block, special),
            Operand::Label(_) | Operand::List(_) | Operand::Sink => {
                self.instruction(block).unknown()
            }
        }
    }

    fn special(&self, block: &Block, special: Special) -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let threads = block.grid.threads;
        u64::from(match special {
            Special::ThreadId(axis) => {
                self.index / threads[..axis].iter().product::<u32>() % threads[axis]
            }
            Special::BlockSize(axis) => threads[axis],
            Special::BlockId(axis) => block.id[axis],
            Special::GridSize(axis) => block.grid.blocks[axis],
            Special::Lane => self.lane(),
            Special::Clock => return START.elapsed().as_nanos() as u64,
        })
    }

    /// The values of `operands`, followed by zeros.
    pub fn inputs(&self, block: &Block, operands: &[Operand]) -> [u64; 4] {
        let mut inputs = [0; 4];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            *input = self.read(block, operand);
        }
        inputs
    }

    pub fn write(&mut self, operand: &Operand, value: u64) {
        match *operand {
            Operand::Register(index) => self.registers[self.frame.registers + index] = value,
            Operand::Sink => {}
            _ => stop!("a destination is no register"),
        }
    }

    /// Runs until the thread ends, waits for others, or has had its turn.
    pub fn run(&mut self, block: &mut Block) -> Result {
        for _ in 0..TURN {
            if self.state != State::Ready {
                break;
            }
            self.frame.next += 1;
            let instruction = self.instruction(block);
            let guard = instruction.guard.as_ref();
            if guard.is_none_or(|guard| self.read(block, guard) & 1 != 0) {
                self.execute(block, instruction)?;
            }
        }
        Ok(())
    }

    fn execute(&mut self, block: &mut Block, instruction: &Instruction) -> Result {
        let operands = &instruction.operands[..];
        match instruction.opcode {
            Opcode::Unknown => instruction.unknown(),
            Opcode::Load => self.load(block, instruction)?,
            Opcode::Store => self.store(block, instruction)?,
            Opcode::Texture => self.filter(block, instruction)?,
            Opcode::Reduce => _ = self.update(block, instruction, operands)?,
            Opcode::Atomic => {
                let old = self.update(block, instruction, &operands[1..])?;
                self.write(&operands[0], old);
            }
            Opcode::Fence => fence(Ordering::SeqCst),
            Opcode::Move => self.move_value(block, instruction),
            Opcode::Compare => self.compare(block, instruction),
            Opcode::Branch => self.jump(block, &operands[0], 0),
            Opcode::BranchIndexed => {
                let index = self.read(block, &operands[0]) as u32;
                self.jump(block, &operands[1], index as usize);
            }
            Opcode::Call => self.call(block, operands)?,
            Opcode::Return => self.leave(block),
            Opcode::Exit => self.state = State::Ended,
            Opcode::Trap => return Err(Status::LAUNCH_FAILED),
            // A stream starts a kernel only when the one before it has ended.
            Opcode::AwaitEarlierKernel => {}
            Opcode::Barrier if instruction.has(Flag::Warp) => self.state = State::AtWarpInstruction,
            Opcode::Barrier if operands.len() == 1 => self.state = State::AtBarrier,
            Opcode::ActiveMask | Opcode::Vote | Opcode::Shuffle => {
                self.state = State::AtWarpInstruction
            }
            _ => {
                let result = self.evaluate(instruction, self.inputs(block, &operands[1..]));
                self.write(&operands[0], result);
            }
        }
        Ok(())
    }

    /// The result of an instruction that only computes.
    fn evaluate(&mut self, instruction: &Instruction, inputs: [u64; 4]) -> u64 {
        let [a, b, c, _] = inputs;
        match instruction.opcode {
            Opcode::Select if c & 1 != 0 => a,
            Opcode::Select => b,
            Opcode::Convert if instruction.ty.is_pair => {
                float::convert(instruction, a) << 16 | float::convert(instruction, b)
            }
            Opcode::Convert => float::convert(instruction, a),
            Opcode::ConvertAddress if instruction.space != Space::Shared => a,
            Opcode::ConvertAddress if instruction.has(Flag::ToSpace) => {
                a.wrapping_sub(SHARED_WINDOW)
            }
            Opcode::ConvertAddress => a.wrapping_add(SHARED_WINDOW),
            Opcode::IsInSpace => (space_of(a) == instruction.space).into(),
            opcode => self.compute(instruction, opcode, inputs),
        }
    }

    /// Arithmetic, on one element or on both of a pair.
    pub fn compute(&mut self, instruction: &Instruction, opcode: Opcode, inputs: [u64; 4]) -> u64 {
        let mut element = |inputs| match instruction.ty.class {
            Class::Float => float::compute(instruction, opcode, inputs),
            _ => integer::compute(instruction, opcode, inputs, &mut self.carry),
        };
        let low = element(inputs);
        if !instruction.ty.is_pair {
            return low;
        }
        element(inputs.map(|pair| pair >> 16)) << 16 | low & 0xffff
    }

    /// `mov`, which also packs and unpacks vectors.
    fn move_value(&mut self, block: &Block, instruction: &Instruction) {
        let [to, from] = [0, 1].map(|index| instruction.operands[index].elements());
        let part = |count: usize| Type::unsigned(instruction.ty.bits / count as u32);
        let (from_part, to_part) = (part(from.len()), part(to.len()));
        let mut value = 0;
        for (index, element) in (0..).zip(from) {
            value |= from_part.extend(self.read(block, element)) << (index * from_part.bits);
        }
        for (index, element) in (0..).zip(to) {
            self.write(element, to_part.extend(value >> (index * to_part.bits)));
        }
    }

    /// `setp`. Its second result is for a pair's high element, or else is the opposite one.
    fn compare(&mut self, block: &Block, instruction: &Instruction) {
        let ty = instruction.ty;
        let comparison = (instruction.comparison).unwrap_or_else(|| instruction.unknown());
        let holds = |a: u64, b: u64| {
            let order = match ty.class {
                Class::Float => float::order(instruction, a, b),
                _ => Some(ty.integer(a).cmp(&ty.integer(b))),
            };
            order.map_or(instruction.has(Flag::Unordered), |it| comparison.holds(it))
        };
        let [a, b, c, _] = self.inputs(block, &instruction.operands[1..]);
        let first = holds(a, b);
        let second = if ty.is_pair {
            holds(a >> 16, b >> 16)
        } else {
            !first
        };
        for (predicate, result) in instruction.operands[0]
            .elements()
            .iter()
            .zip([first, second])
        {
            let result = u64::from(result);
            let combined = match instruction.combine {
                None => result,
                Some(Opcode::And) => result & c,
                Some(Opcode::Or) => result | c,
                Some(Opcode::Xor) => result ^ c,
                Some(_) => instruction.unknown(),
            };
            self.write(predicate, combined);
        }
    }

    /// Goes to a label, or to entry `index` of the table that it names.
    fn jump(&mut self, block: &Block, label: &Operand, index: usize) {
        let function = self.function(block);
        let &Operand::Label(label) = label else {
            self.instruction(block).unknown()
        };
        match &function.labels[label] {
            Label::Code(place) => self.frame.next = *place,
            Label::Table(labels) => self.jump(block, &Operand::Label(labels[index]), 0),
            Label::Undefined => stop!("{} branches to a label that it lacks", function.name),
        }
    }

    fn call(&mut self, block: &Block, operands: &[Operand]) -> Result {
        let index = self.read(block, &operands[1]).wrapping_sub(CODE_WINDOW) as usize;
        let callee = (block.program.functions.get(index)).ok_or(Status::ILLEGAL_ADDRESS)?;
        if self.callers.len() == MAX_CALL_DEPTH {
            return Err(Status::STACK_OVERFLOW);
        }
        let caller = self.frame;
        self.callers.push(caller);
        self.enter(block, index);
        for (argument, &Slot { offset, size }) in
            operands[2].elements().iter().zip(&callee.parameters)
        {
            let from = caller.place_of(argument);
            (self.local.bytes()).copy_within(from..from + size, self.frame.local + offset);
        }
        Ok(())
    }

    fn leave(&mut self, block: &Block) {
        let Some(caller) = self.callers.pop() else {
            self.state = State::Ended;
            return;
        };
        let results = &self.function(block).results;
        let callee = std::mem::replace(&mut self.frame, caller);
        let destinations = self.instruction(block).operands[0].elements();
        for (destination, &Slot { offset, size }) in destinations.iter().zip(results) {
            let from = callee.local + offset;
            (self.local.bytes()).copy_within(from..from + size, caller.place_of(destination));
        }
        self.registers.truncate(callee.registers);
        self.local.resize(callee.local);
    }
}

impl Frame {
    /// Where an argument or a result of a call lies in local memory.
    fn place_of(self, variable: &Operand) -> usize {
        match variable {
            Operand::Frame(offset) => self.local + offset,
            _ => stop!("a call passes something other than a `.param` variable"),
        }
    }
}
