//! What an entry function needs, together with all that it may call.

use std::collections::BTreeSet;

use super::instruction::{Operand, Space};
use super::program::Program;
use crate::gpu::MAX_BLOCK_THREADS;
use crate::settings::SETTINGS;

const DYNAMIC_SHARED_ALIGNMENT: u64 = 16;

pub struct Kernel {
    pub entry: usize,
    pub max_threads: u32,
    /// The sum of its functions' frames, which bounds every chain of calls without recursion.
    pub stack_bytes: u64,
    /// Without what a launch adds.
    pub shared_bytes: u64,
    /// The index and the address of each shared variable that it uses.
    pub shared_variables: Vec<(usize, u64)>,
}

/// The lowest shared address. From `sm_90` on, the driver keeps the first KiB.
pub fn first_shared_address() -> u64 {
    if SETTINGS.capability >= 90 { 1024 } else { 0 }
}

impl Kernel {
    pub fn find(program: &Program, name: &str) -> Option<Self> {
        let entry = (program.functions.iter()).position(|it| it.is_entry && it.name == name)?;
        let (functions, variables) = reachable(program, entry);
        let frames = functions
            .iter()
            .map(|&it| program.functions[it].frame_bytes);
        let mut kernel = Self {
            entry,
            max_threads: (program.functions[entry].max_threads).unwrap_or(MAX_BLOCK_THREADS),
            stack_bytes: frames.sum::<usize>() as u64,
            shared_bytes: 0,
            shared_variables: Vec::new(),
        };

        let mut shared = Vec::from_iter(variables);
        shared.retain(|&index| program.variables[index].space == Space::Shared);
        shared.sort_by_key(|&index| program.variables[index].size == 0);
        for index in shared {
            let variable = &program.variables[index];
            let alignment = match variable.size {
                0 => variable.alignment.max(DYNAMIC_SHARED_ALIGNMENT),
                _ => variable.alignment,
            };
            let offset = kernel.shared_bytes.next_multiple_of(alignment);
            (kernel.shared_variables).push((index, first_shared_address() + offset));
            kernel.shared_bytes = offset + variable.size;
        }
        Some(kernel)
    }
}

/// The functions and the variables that `entry` may use.
fn reachable(program: &Program, entry: usize) -> (BTreeSet<usize>, BTreeSet<usize>) {
    let (mut functions, mut variables) = (BTreeSet::new(), BTreeSet::new());
    let entry = Operand::Function(entry);
    let mut pending = vec![&entry];
    while let Some(symbol) = pending.pop() {
        match *symbol {
            Operand::Function(index) if functions.insert(index) => {
                pending.extend(&program.functions[index].references);
            }
            Operand::Variable(index) if variables.insert(index) => {
                let elements = &program.variables[index].initialiser;
                pending.extend(elements.iter().map(|element| &element.base));
            }
            _ => {}
        }
    }
    (functions, variables)
}
