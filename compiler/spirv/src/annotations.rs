//! What a module says about its ids before defining them: names, decorations and entry points.

use std::collections::HashMap;

use gantry_llvm::Result;
use rspirv::spirv::{
    AddressingModel, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute,
    LinkageType, MemoryModel, Op,
};

use crate::demands;
use crate::instruction::{Id, Instruction, string};

#[derive(Default)]
pub struct Annotations<'m> {
    pub names: HashMap<Id, String>,
    pub entry_points: Vec<(Id, String)>,
    pub instruction_sets: HashMap<Id, String>,
    pub has_memory_model: bool,
    /// Each is a decoration's number and its operands.
    decorations: HashMap<Id, Vec<&'m [u32]>>,
    modes: HashMap<(Id, u32), &'m [u32]>,
}

impl<'m> Annotations<'m> {
    /// Returns whether the instruction is one of those that only annotate.
    pub fn take(&mut self, instruction: &Instruction<'m>) -> Result<bool> {
        let word = |index| instruction.word(index);
        let rest = |index| instruction.words_from(index);
        match instruction.op {
            Op::MemoryModel => {
                if word(0)? != AddressingModel::Physical64 as u32
                    || word(1)? != MemoryModel::OpenCL as u32
                {
                    refuse!("the device needs Physical64 addresses and the OpenCL memory model");
                }
                self.has_memory_model = true;
            }
            Op::EntryPoint if word(0)? != ExecutionModel::Kernel as u32 => {
                refuse!("'{}' is a shader, not a kernel", string(rest(2)));
            }
            Op::EntryPoint => self.entry_points.push((word(1)?, string(rest(2)))),
            Op::ExecutionMode | Op::ExecutionModeId => {
                demands::check_mode(word(1)?)?;
                self.modes.insert((word(0)?, word(1)?), rest(2));
            }
            Op::Name => drop(self.names.insert(word(0)?, string(rest(1)))),
            Op::ExtInstImport => drop(
                self.instruction_sets
                    .insert(instruction.id, string(rest(0))),
            ),
            Op::Decorate | Op::DecorateId => {
                demands::check_decoration(rest(1))?;
                self.decorations.entry(word(0)?).or_default().push(rest(1));
            }
            Op::GroupDecorate => {
                let group = self.decorations.get(&word(0)?).cloned().unwrap_or_default();
                for &target in rest(1) {
                    let known = self.decorations.entry(target).or_default();
                    known.extend(&group);
                    known.sort_unstable();
                    known.dedup();
                }
            }
            // A capability matters only once an instruction needs it, and that is refused by name.
            Op::Capability | Op::Extension => {}
            Op::Nop | Op::Line | Op::NoLine | Op::String | Op::ModuleProcessed => {}
            Op::Source | Op::SourceContinued | Op::SourceExtension | Op::MemberName => {}
            Op::DecorationGroup | Op::DecorateString => {}
            Op::MemberDecorate | Op::MemberDecorateString | Op::GroupMemberDecorate => {}
            // These only say which accesses do not alias.
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => {}
            // Assembly matters only where a kernel reaches a call of it.
            Op::AsmTargetINTEL | Op::AsmINTEL => {}
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => return Ok(self.is_debug_set(word(0)?)),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn is_debug_set(&self, set: Id) -> bool {
        let starts = [
            "NonSemantic.",
            "OpenCL.DebugInfo",
            "DebugInfo",
            "SPIRV.debug",
        ];
        let name = self.instruction_sets.get(&set);
        name.is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    fn all(&self, id: Id, decoration: Decoration) -> impl Iterator<Item = &'m [u32]> {
        let known = self.decorations.get(&id).into_iter().flatten();
        known.filter_map(move |words| words.strip_prefix(&[decoration as u32]))
    }

    pub fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.all(id, decoration).next().is_some()
    }

    /// A decoration's first operand.
    pub fn value(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.all(id, decoration).next()?.first().copied()
    }

    pub fn has_attribute(&self, parameter: Id, attribute: FunctionParameterAttribute) -> bool {
        self.all(parameter, Decoration::FuncParamAttr)
            .any(|words| words == [attribute as u32])
    }

    pub fn linkage(&self, id: Id) -> Option<(String, LinkageType)> {
        let (&kind, name) = self
            .all(id, Decoration::LinkageAttributes)
            .next()?
            .split_last()?;
        Some((string(name), LinkageType::from_u32(kind)?))
    }

    pub fn mode(&self, function: Id, mode: ExecutionMode) -> Option<&'m [u32]> {
        self.modes.get(&(function, mode as u32)).copied()
    }
}
