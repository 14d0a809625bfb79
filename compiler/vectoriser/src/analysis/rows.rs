//! Accesses by which each work-item walks along memory of its own, an element in each iteration.

use super::{Analysis, Loop, Shape};
use crate::ir::{
    accessed_pointer, accessed_type, has_side_effects, inputs, is_arithmetic, may_alias,
};
use gantry_llvm::{Opcode::*, Value};

/// Lanes that are closer together are served by whole-vector accesses.
const NEAREST_ROWS: u64 = 64;
const LARGEST_STEP: i64 = 1 << 16;

pub struct Row<'c> {
    /// The header of the loop.
    pub header: usize,
    /// The extensions on the way to the address, each with the step of its operand. The walk is
    /// straight only while those operands do not wrap.
    pub extensions: Vec<(Value<'c>, i64)>,
}

impl<'c> Analysis<'c> {
    /// The row that a load or store walks, if it runs in every iteration of its loop.
    pub fn row(&self, access: Value<'c>) -> Option<Row<'c>> {
        let pointer =
            accessed_pointer(access).filter(|_| !access.is_atomic() && !access.is_volatile())?;
        let size = accessed_type(access)
            .bits()
            .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?
            / 8;
        let is_near = |stride: i64| stride.unsigned_abs() < NEAREST_ROWS;
        if self.shape(pointer).stride().is_some_and(is_near) {
            return None;
        }
        let block = self.graph.number[&access.block()];
        let walk = self.graph.loops.iter().rfind(|each| each.contains(block))?;

        let mut row = Row {
            header: walk.header,
            extensions: Vec::new(),
        };
        let is_straight = self.graph.is_ancestor(block, walk.latch)
            && self.step(pointer, walk, &mut row, 16)? == i64::from(size);
        // An unsigned index of constant stride is better served by wider vectors.
        let is_unsigned = matches!(self.shape(pointer), Shape::Guarded(_))
            && (row.extensions.iter()).any(|(extension, _)| extension.is(LLVMZExt));
        (is_straight && !is_unsigned).then_some(row)
    }

    /// The row of a load that may be read ahead, because nothing in the loop can write to it.
    pub fn readable_row(&self, load: Value<'c>) -> Option<Row<'c>> {
        let row = self.row(load).filter(|_| load.is(LLVMLoad))?;
        let walk = self.graph.loop_headed_by(row.header)?;
        let mut code = self.graph.blocks[walk.header..=walk.last]
            .iter()
            .flat_map(|block| block.instructions());
        code.all(|each| !has_side_effects(each) || !may_alias(each, load))
            .then_some(row)
    }

    /// How much `value` grows in each iteration.
    fn step(&self, value: Value<'c>, walk: &Loop, row: &mut Row<'c>, depth: u32) -> Option<i64> {
        if !value.is_instruction() || !walk.contains(self.graph.number[&value.block()]) {
            return Some(0);
        }
        let depth = depth.checked_sub(1)?;
        let mut of = |operand: Value<'c>| self.step(operand, walk, row, depth);
        let step = match value.opcode()? {
            LLVMPHI => self.increment(value, walk)?,
            LLVMAdd => of(value.operand(0))? + of(value.operand(1))?,
            LLVMOr if value.is_disjoint() => of(value.operand(0))? + of(value.operand(1))?,
            LLVMSub => of(value.operand(0))? - of(value.operand(1))?,
            LLVMMul if value.operand(1).as_int().is_some() => {
                of(value.operand(0))?.checked_mul(value.operand(1).as_int()?)?
            }
            LLVMShl if value.operand(1).as_int().is_some() => {
                of(value.operand(0))? << value.operand(1).as_unsigned().filter(|&by| by < 16)?
            }
            LLVMAddrSpaceCast => of(value.operand(0))?,
            LLVMTrunc if value.ty().bits() == Some(32) => of(value.operand(0))?,
            LLVMGetElementPtr => {
                let mut total = of(value.operand(0))?;
                for (index, scale) in self.layout.address_terms(value).1 {
                    let step =
                        of(index).filter(|&step| step == 0 || index.ty().bits() == Some(64))?;
                    total = total.checked_add(step.checked_mul(scale)?)?;
                }
                total
            }
            LLVMSExt | LLVMZExt => {
                let step = of(value.operand(0)).filter(|&step| {
                    step == 0 || (step > 0 && value.operand(0).ty().bits() == Some(32))
                })?;
                row.extensions.extend((step > 0).then_some((value, step)));
                step
            }
            _ if is_arithmetic(value)
                && inputs(value).into_iter().all(|each| of(each) == Some(0)) =>
            {
                0
            }
            _ => return None,
        };
        (-LARGEST_STEP..LARGEST_STEP)
            .contains(&step)
            .then_some(step)
    }

    /// The constant that the back edge adds to one of the header's phis.
    fn increment(&self, phi: Value<'c>, walk: &Loop) -> Option<i64> {
        let is_header = phi.block() == self.graph.blocks[walk.header];
        let (next, _) = phi
            .incoming()
            .into_iter()
            .find(|(_, from)| is_header && walk.contains(self.graph.number[from]))?;
        match next.opcode()? {
            LLVMAdd if next.operand(0) == phi => next.operand(1).as_int(),
            LLVMGetElementPtr if next.operand(0) == phi => {
                let (constant, terms) = self.layout.address_terms(next);
                terms.is_empty().then_some(constant)
            }
            _ => None,
        }
    }
}
