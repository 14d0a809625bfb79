//! An interpreter for the execution units of generations 9, 11 and 12. Intel's own disassembler decodes.

mod arithmetic;
mod decode;
mod flow;
mod message;
mod number;
mod opcode;
mod registers;
mod scoreboard;

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use gantry_os::above_standard_streams;

use crate::memory::AddressSpace;
use crate::walker::GroupMemory;
use decode::Instruction;
use opcode::Opcode::{Nop, Send, SplitSend, Synchronise, Wait};
use registers::Registers;
use scoreboard::Scoreboard;

/// Threads take turns after this many instructions, so that one may wait for another.
const TURN: usize = 2000;

pub struct Program {
    instructions: Vec<Instruction>,
    generation: u32,
}

/// The code at `address`, which ends at the zeros that pad it.
pub fn program_at(space: &AddressSpace, address: u64, generation: u32) -> Arc<Program> {
    type ByGenerationAndCode = HashMap<(u32, Vec<u8>), Arc<Program>>;
    static KNOWN: LazyLock<Mutex<ByGenerationAndCode>> = LazyLock::new(Mutex::default);
    let mut code = Vec::new();
    loop {
        let next = address + code.len() as u64;
        let first = space.dwords(next, 1)[0];
        let is_compacted = first & 1 << 29 != 0;
        if first & 0x7f == 0 {
            break;
        }
        code.extend(space.bytes(next, if is_compacted { 8 } else { 16 }));
    }
    let mut known = KNOWN.lock().unwrap();
    Arc::clone(
        known
            .entry((generation, code))
            .or_insert_with_key(|(_, code)| {
                Arc::new(above_standard_streams(|| disassemble(code, generation)))
            }),
    )
}

fn disassemble(code: &[u8], generation: u32) -> Program {
    let platform = match generation {
        9 => "-p=9",
        11 => "-p=11",
        12 => "-p=12p1",
        _ => fatal!("the kernels of generation {generation} are not simulated"),
    };
    let path = std::env::temp_dir().join(format!("simulated-i915-{}.krn", std::process::id()));
    std::fs::File::create(&path)
        .and_then(|mut file| file.write_all(code))
        .unwrap();
    let output = Command::new("iga64")
        .args(["-d", platform, "-n", "-Xprint-pc", "-Xprint-hex-floats"])
        .arg(&path)
        .env_remove("LD_PRELOAD")
        .stdin(Stdio::null())
        .output()
        .unwrap_or_else(|error| fatal!("cannot run iga64, from Debian's libigc-tools: {error}"));
    std::fs::remove_file(&path).unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    let parse = |line| {
        decode::instruction(line, generation)
            .unwrap_or_else(|| fatal!("this instruction is not simulated: {line}"))
    };
    let instructions: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with("/* ["))
        .map(parse)
        .collect();
    if instructions.is_empty() {
        fatal!(
            "the walker's kernel is not code: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let is_wide = |instruction: &&Instruction| {
        instruction
            .operands
            .iter()
            .any(|operand| operand.ty.size() == 8)
    };
    if generation > 9
        && let Some(wide) = instructions.iter().find(is_wide)
    {
        fatal!("this GPU has no 64-bit types for {}", wide.text);
    }
    Program {
        instructions,
        generation,
    }
}

pub enum Progress {
    Running,
    AtBarrier,
    Ended,
}

pub struct Thread {
    registers: Registers,
    next: usize,
    /// The channels that are running.
    mask: u32,
    /// Channels that have branched, each with the instruction at which they rejoin.
    parked: Vec<(usize, u32)>,
    returns: Vec<usize>,
    scoreboard: Scoreboard,
}

impl Thread {
    pub fn new(payload: &[u8], mask: u32, slot: u32) -> Self {
        Self {
            registers: Registers::new(payload, mask, slot),
            next: 0,
            mask,
            parked: Vec::new(),
            returns: Vec::new(),
            scoreboard: Scoreboard::default(),
        }
    }

    pub fn run(&mut self, program: &Program, memory: &mut GroupMemory<'_>) -> Progress {
        for _ in 0..TURN {
            self.rejoin(self.next);
            let instruction = program
                .instructions
                .get(self.next)
                .unwrap_or_else(|| fatal!("a thread ran off the end of its kernel"));
            self.next += 1;
            if program.generation >= 12 {
                let message =
                    (instruction.opcode == SplitSend).then(|| self.message_access(instruction));
                self.scoreboard.issue(instruction, message);
            }
            match instruction.opcode {
                Nop | Synchronise => {}
                Wait => return Progress::AtBarrier,
                Send | SplitSend if instruction.ends_thread => return Progress::Ended,
                Send | SplitSend => self.send(instruction, memory),
                opcode if opcode.is_branch() => {
                    let after = self.next;
                    self.branch(instruction, program);
                    if self.next != after {
                        self.scoreboard.jump();
                    }
                }
                _ => self.compute(instruction),
            }
        }
        Progress::Running
    }

    /// The channels of the instruction that its predicate lets through, in their places in the mask.
    fn predicated(&self, instruction: &Instruction) -> u32 {
        let all = (u32::MAX >> (32 - instruction.size)) << instruction.first_channel;
        let Some(predicate) = instruction.predicate else {
            return all;
        };
        let mut flags = self.registers.get(predicate.flag, 4) as u32;
        if let (needs_all, width @ 2..) = predicate.group {
            let groups = (0..32)
                .step_by(width as usize)
                .map(|start| (u32::MAX >> (32 - width)) << start);
            flags = groups
                .filter(|group| {
                    if needs_all {
                        flags & group == *group
                    } else {
                        flags & group != 0
                    }
                })
                .sum();
        }
        all & if predicate.inverted { !flags } else { flags }
    }

    /// The positions within the instruction of the channels that run, of those in `allowed`.
    fn channels(
        &self,
        instruction: &Instruction,
        allowed: u32,
    ) -> impl Iterator<Item = usize> + Clone + use<> {
        let enabled = (allowed
            & if instruction.ignores_mask {
                u32::MAX
            } else {
                self.mask
            })
            >> instruction.first_channel;
        (0..instruction.size).filter(move |channel| enabled >> channel & 1 != 0)
    }
}
