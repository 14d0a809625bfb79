//! Estimates of what a stretch of code asks of the processor, for one register of lanes.

use crate::analysis::{Analysis, Shape};
use crate::ir::{inputs, leaf_types};
use gantry_llvm::{Opcode::*, Value};
use std::collections::HashMap;

/// About as many vector instructions as a processor starts in a cycle.
const STARTS_IN_A_CYCLE: u64 = 3;

/// How many copies of `code` must run side by side to fill the time that its longest chain takes.
pub fn copies_to_hide_latency<'c>(analysis: &Analysis<'c>, code: &[Value<'c>]) -> u64 {
    let mut ready_at = HashMap::new();
    let mut work = 0;
    for &instruction in code {
        if analysis.shape(instruction) != Shape::Varying || instruction.ty().is_void() {
            continue;
        }
        let latency = match instruction.opcode() {
            Some(LLVMPHI | LLVMBitCast | LLVMExtractElement | LLVMInsertElement) => 0,
            Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMMul | LLVMCall) => 4,
            _ => 1,
        };
        let operands = inputs(instruction).into_iter();
        let start = operands
            .filter_map(|each| ready_at.get(&each).copied())
            .max();
        ready_at.insert(instruction, start.unwrap_or(0) + latency);
        work += latency.min(1) * bytes_of(analysis, instruction).div_ceil(4);
    }
    let cycles = ready_at.into_values().max().unwrap_or(0);
    (cycles * STARTS_IN_A_CYCLE).div_ceil(work.max(1))
}

fn bytes_of<'c>(analysis: &Analysis<'c>, value: Value<'c>) -> u64 {
    let leaves = leaf_types(value.ty()).into_iter();
    leaves.map(|ty| analysis.layout.size_of(ty)).sum()
}

/// An estimate of register pressure, from the ranges over which values live in `code`.
pub fn live_bytes<'c>(analysis: &Analysis<'c>, code: &[Value<'c>]) -> u64 {
    let position: HashMap<_, _> = code.iter().copied().zip(0..).collect();
    let mut ranges: HashMap<Value<'c>, (usize, usize)> = HashMap::new();
    for (at, &user) in code.iter().enumerate() {
        for operand in inputs(user)
            .into_iter()
            .filter(|&each| analysis.shape(each) == Shape::Varying)
        {
            let (start, end) = match position.get(&operand) {
                Some(&defined) if defined < at => (defined, at),
                Some(&defined) => (defined, code.len()),
                None if user.is(LLVMPHI) => continue,
                None => (0, code.len()),
            };
            let range = ranges.entry(operand).or_insert((start, end));
            range.1 = range.1.max(end);
        }
    }
    let mut change = vec![0_i64; code.len() + 1];
    for (value, (start, end)) in ranges {
        let bytes = bytes_of(analysis, value);
        change[start] += bytes as i64;
        change[end] -= bytes as i64;
    }
    let totals = change.into_iter().scan(0, |total, step| {
        *total += step;
        Some(*total)
    });
    totals.max().unwrap_or(0) as u64
}
