//! Blocks, branches, phis and calls.

use gantry_llvm::Result;
use rspirv::spirv::Op;

use super::{Body, Outcome, nothing};
use crate::instruction::{Id, Instruction, number};
use crate::types::{Type, list};

impl<'m> Body<'_, 'm> {
    pub(super) fn control(&mut self, instruction: &Instruction<'m>, ty: &Type) -> Outcome {
        let word = |index| instruction.word(index);
        let code = match instruction.op {
            Op::Label => {
                self.block = instruction.id;
                format!("b{}:", instruction.id)
            }
            Op::Branch => format!("br {}", self.edge_to(word(0)?)),
            Op::BranchConditional => {
                let condition = self.operand(instruction, 0)?;
                format!(
                    "br {condition}, {}, {}",
                    self.edge_to(word(1)?),
                    self.edge_to(word(2)?)
                )
            }
            Op::Switch => self.switch(instruction)?,
            Op::Return => "ret void".into(),
            Op::ReturnValue => format!("ret {}", self.operand(instruction, 0)?),
            Op::Unreachable | Op::Kill | Op::TerminateInvocation => "unreachable".into(),
            Op::Phi => {
                self.phis.push((self.lines.len(), self.block, *instruction));
                format!("phi {ty} ")
            }
            Op::FunctionCall => {
                let (callee, arguments) = (
                    self.program.symbol(word(0)?),
                    self.operands(instruction, 1)?,
                );
                format!("call spir_func {ty} {callee}({})", list(arguments))
            }
            // Only hints.
            Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL | Op::AssumeTrueKHR => {
                return Ok(Some(nothing()));
            }
            // Nothing that is read here is reassociated, so a fence has nothing to prevent.
            Op::ExpectKHR | Op::FPGARegALTERA | Op::ArithmeticFenceEXT => {
                return self.operand(instruction, 0).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(self.emit(ty, code)))
    }

    fn edge_to(&mut self, target: Id) -> String {
        *self.edges.entry((self.block, target)).or_default() += 1;
        format!("label %b{target}")
    }

    fn switch(&mut self, instruction: &Instruction<'_>) -> Result<String> {
        let selector = self.operand(instruction, 0)?;
        let bits = selector.ty.bits();
        let literal_words = bits.div_ceil(32) as usize;
        let mut code = format!(
            "switch {selector}, {} [",
            self.edge_to(instruction.word(1)?)
        );
        for case in instruction.words_from(2).chunks_exact(literal_words + 1) {
            let value = number(&case[..literal_words], bits);
            code += &format!(
                " {} {value}, {}",
                selector.ty,
                self.edge_to(case[literal_words])
            );
        }
        Ok(code + " ]")
    }

    pub(super) fn finish_phis(&mut self) -> Result<()> {
        for (line, block, phi) in std::mem::take(&mut self.phis) {
            let mut pairs = phi.operands.as_chunks().0.to_vec();
            pairs.sort_by_key(|&[_, from]| from);
            pairs.dedup();
            let mut entries = Vec::new();
            for [value, from] in pairs {
                let value = self.value(value).map_err(|error| phi.blame(error))?;
                let edges = self.edges.get(&(from, block)).copied().unwrap_or(0);
                entries.extend(std::iter::repeat_n(
                    format!("[{}, %b{from}]", value.text),
                    edges,
                ));
            }
            self.lines[line] += &list(entries);
        }
        Ok(())
    }
}
