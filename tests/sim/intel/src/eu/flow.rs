//! Branches. Channels that leave the path are parked at the instruction where they come back.

use super::decode::Instruction;
use super::opcode::Opcode::*;
use super::{Program, Thread};

impl Thread {
    pub(super) fn rejoin(&mut self, at: usize) {
        while let Some(found) = self.parked.iter().position(|(place, _)| *place == at) {
            self.mask |= self.parked.swap_remove(found).1;
        }
    }

    fn park(&mut self, channels: u32, at: usize) {
        if self.mask & channels != 0 {
            self.parked.push((at, self.mask & channels));
            self.mask &= !channels;
        }
    }

    pub(super) fn branch(&mut self, instruction: &Instruction, program: &Program) {
        let target = |operand: usize| {
            let offset = instruction.offset
                + i64::from(self.registers.bits(&instruction.operands[operand], 0) as i32);
            let found = program
                .instructions
                .binary_search_by_key(&offset, |each| each.offset);
            found.unwrap_or_else(|_| fatal!("{} leads to no instruction", instruction.text))
        };
        // A branch of one channel decides for all.
        let taken = match self.predicated(instruction) {
            1.. if instruction.size == 1 => u32::MAX,
            channels => channels,
        };
        let after = self.next;
        // Where to go if no channel is left running.
        let idle = match instruction.opcode {
            Jump if taken == 0 => return,
            Call | Return if taken & self.mask == 0 && instruction.predicate.is_some() => return,
            Jump => return self.next = target(0),
            Call => {
                self.next = target(1);
                return self.returns.push(after);
            }
            Return => {
                return self.next = self
                    .returns
                    .pop()
                    .unwrap_or_else(|| fatal!("a return has no call"));
            }
            EndIf | Join => target(0),
            If => {
                let otherwise = target(0);
                self.park(!taken, otherwise);
                otherwise
            }
            Else => {
                let end = target(0);
                self.park(u32::MAX, end);
                self.rejoin(after);
                end
            }
            While => {
                self.next = target(0);
                self.park(!taken, after);
                after
            }
            Goto if target(1) < after => {
                self.next = target(1);
                self.park(!taken, after);
                after
            }
            // On the ninth generation, the channels that fail the predicate jump forwards.
            Goto => {
                let (nearest, destination) = (target(0), target(1));
                self.park(
                    if program.generation == 9 {
                        !taken
                    } else {
                        taken
                    },
                    destination,
                );
                nearest
            }
            opcode => {
                let (nearest, destination) = (target(0), target(1) + usize::from(opcode == Break));
                self.park(taken, destination);
                nearest
            }
        };
        if self.mask == 0 {
            self.next = idle;
        }
    }
}
