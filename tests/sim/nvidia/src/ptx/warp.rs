//! Instructions that the lanes of a warp run together.
//!
//! Threads run on their own, so lanes meet only here. Those that wait at the earliest place in the
//! code count as the active ones, which brings a warp together again after a branch or a loop.

use super::block::Block;
use super::instruction::{Flag, Opcode};
use super::thread::{State, Thread};
use crate::POISON;
use crate::gpu::WARP_SIZE;

/// Runs one instruction that some of these threads wait at, if it can. `warp` lacks those that ended.
pub fn advance(block: &Block, warp: &mut [Thread]) -> bool {
    let Some(lanes) = named_lanes(block, warp).or_else(|| active_lanes(block, warp)) else {
        return false;
    };
    let mut members: Vec<_> = warp
        .iter_mut()
        .filter(|it| lanes >> it.lane() & 1 != 0)
        .collect();
    let mut values = [POISON; WARP_SIZE as usize];
    let mut ballot = 0;
    for thread in &members {
        if let Some(source) = thread.instruction(block).operands.get(1) {
            let value = thread.read(block, source);
            values[thread.lane() as usize] = value;
            ballot |= (value & 1) << thread.lane();
        }
    }
    for thread in &mut members {
        let instruction = thread.instruction(block);
        let operands = &instruction.operands;
        thread.state = State::Ready;
        let result = match instruction.opcode {
            Opcode::Barrier => continue,
            Opcode::ActiveMask => lanes.into(),
            Opcode::Vote if instruction.has(Flag::Ballot) => ballot,
            Opcode::Shuffle if instruction.has(Flag::Indexed) => {
                let [source, last, ..] = thread.inputs(block, &operands[2..]);
                if last != u64::from(WARP_SIZE - 1) {
                    stop!("a shuffle within part of a warp is not simulated");
                }
                values[(source & last) as usize]
            }
            _ => instruction.unknown(),
        };
        thread.write(&operands[0], result);
    }
    true
}

fn mask<'t>(threads: impl Iterator<Item = &'t Thread>) -> u32 {
    threads.map(|thread| 1 << thread.lane()).sum()
}

fn waiting(warp: &[Thread]) -> impl Iterator<Item = &Thread> {
    warp.iter()
        .filter(|it| it.state == State::AtWarpInstruction)
}

/// The lanes that a `.sync` instruction names in its last operand, once they have all come.
fn named_lanes(block: &Block, warp: &[Thread]) -> Option<u32> {
    let request = |thread: &Thread| {
        let instruction = thread.instruction(block);
        let last = instruction.operands.last()?;
        (instruction.opcode != Opcode::ActiveMask)
            .then(|| (instruction.opcode, thread.read(block, last) as u32))
    };
    let alive = mask(warp.iter());
    waiting(warp).filter_map(request).find_map(|wanted| {
        let arrived = mask(waiting(warp).filter(|thread| request(thread) == Some(wanted)));
        (arrived == wanted.1 & alive).then_some(arrived)
    })
}

/// The lanes at the earliest `activemask`, once no lane can go on.
fn active_lanes(block: &Block, warp: &[Thread]) -> Option<u32> {
    if warp.iter().any(|thread| thread.state == State::Ready) {
        return None;
    }
    let asking = || waiting(warp).filter(|it| it.instruction(block).opcode == Opcode::ActiveMask);
    let earliest = asking().map(Thread::position).min()?;
    Some(mask(asking().filter(|it| it.position() == earliest)))
}
