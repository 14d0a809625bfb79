//! Trades the speed of loads that run once for the time that their code takes to generate.

use super::Widener;
use super::contiguous::SPARSE;
use crate::analysis::{Analysis, Schedule, Shape};
use gantry_llvm::{Opcode::*, Result, Value};
use std::collections::HashSet;

/// This many long loads take about a tenth of a second to compile.
const MANY_LOADS: usize = 64;

impl Widener<'_, '_> {
    /// Has the masked variant gather in place of its long loads, if it has many. Says whether it will.
    pub fn gather_long_loads(&mut self, lanes: u32) -> Result<bool> {
        let mut loads = self.source.instructions();
        loads.retain(|each| each.is(LLVMLoad));
        if !self.instruction_set.gathers || loads.len() <= MANY_LOADS {
            return Ok(false);
        }
        let found = long_loads(&self.analyse(lanes, Schedule::Masked)?);
        if found.len() > MANY_LOADS {
            self.gathered = found;
        }
        Ok(!self.gathered.is_empty())
    }
}

/// The loads outside loops that need a test or many shuffles, and for which one gather would do.
fn long_loads<'c>(analysis: &Analysis<'c>) -> HashSet<Value<'c>> {
    let is_long = |each: &Value<'c>| {
        if !each.is(LLVMLoad) || each.is_atomic() || each.ty().is_vector() {
            return false;
        }
        match (analysis.shape(each.operand(0)), each.ty().bits()) {
            (Shape::Guarded(_), Some(32 | 64)) => true,
            (Shape::Linear(stride), Some(bits @ (32 | 64))) => {
                stride.unsigned_abs() >= SPARSE * u64::from(bits / 8)
            }
            _ => false,
        }
    };
    let graph = &analysis.graph;
    let runs_once = |&block: &usize| !graph.loops.iter().any(|each| each.contains(block));
    let blocks = (0..graph.blocks.len()).filter(runs_once);
    let code = blocks.flat_map(|block| graph.blocks[block].instructions());
    code.filter(is_long).collect()
}
