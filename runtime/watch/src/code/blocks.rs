//! Cuts a function into the blocks that get a trampoline.

use std::collections::HashSet;

use iced_x86::{FlowControl, Instruction, MemoryOperand, Mnemonic};

use super::Site;

/// The length of the jump to a trampoline.
pub(super) const JUMP_BYTES: u64 = 5;

pub(super) struct Step {
    pub(super) instruction: Instruction,
    /// The addresses to ask about before it runs.
    pub(super) checks: Vec<(MemoryOperand, &'static Site)>,
    /// Present if it is a call or a jump that goes to a hook instead.
    pub(super) hook: Option<&'static Site>,
}

impl Step {
    pub(super) fn plain(instruction: Instruction) -> Self {
        Self {
            instruction,
            checks: Vec::new(),
            hook: None,
        }
    }
}

/// Leaves out the blocks that have no site, and those that have no room for the jump.
pub(super) fn split(steps: Vec<Step>, targets: &HashSet<u64>) -> Vec<Vec<Step>> {
    let (mut blocks, mut block) = (Vec::new(), Vec::new());
    for step in steps {
        let instruction = step.instruction;
        if targets.contains(&instruction.ip()) {
            blocks.push(std::mem::take(&mut block));
        }
        // An exception's landing pad may follow padding, and is in no list of targets.
        if block.is_empty() && instruction.mnemonic() == Mnemonic::Nop {
            continue;
        }
        if can_move(&step, length(&block)) {
            block.push(step);
        }
        if instruction.flow_control() != FlowControl::Next {
            blocks.push(std::mem::take(&mut block));
        }
    }
    blocks.push(block);
    let has_site = |step: &Step| !step.checks.is_empty() || step.hook.is_some();
    blocks.retain(|block| length(block) >= JUMP_BYTES && block.iter().any(has_site));
    blocks
}

fn length(block: &[Step]) -> u64 {
    block.iter().map(|it| it.instruction.len() as u64).sum()
}

fn can_move(step: &Step, length_before: u64) -> bool {
    let instruction = &step.instruction;
    match instruction.flow_control() {
        _ if step.hook.is_some() => true,
        FlowControl::Next | FlowControl::Return | FlowControl::IndirectBranch => true,
        FlowControl::UnconditionalBranch => instruction.is_jmp_short_or_near(),
        FlowControl::ConditionalBranch => instruction.is_jcc_short_or_near(),
        // The processor would mispredict its return, so it moves only to make room.
        FlowControl::Call => instruction.is_call_near() && length_before < JUMP_BYTES,
        _ => false,
    }
}
