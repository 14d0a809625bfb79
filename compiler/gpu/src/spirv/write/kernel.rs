//! A kernel: its parameters, its blocks and the branches between them.

use std::collections::HashSet;

use gantry_abi::GANTRY_MEMORY_ALIGNMENT;
use gantry_llvm::Opcode::*;
use gantry_llvm::{Block, Function, Result, Value};
use gantry_portable::space;
use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, Op};

use super::binary::{Id, put};
use super::part::{Part, Scalar};
use super::{Body, Writer, unsupported};

/// A part of a phi. Its operands are filled in once they have all been written.
struct OpenPhi<'c> {
    /// Where they go in the code.
    position: usize,
    incoming: Vec<(Value<'c>, Block<'c>)>,
    part: usize,
}

impl<'c> Writer<'_, 'c> {
    /// The results of the loads in `restricted` become further parameters.
    pub fn kernel(&mut self, kernel: Function<'c>, restricted: &[Value<'c>]) -> Result<Id> {
        self.body = Body::default();
        let mut control = FunctionControl::NONE;
        control.set(FunctionControl::INLINE, !restricted.is_empty());
        let parameters = [&kernel.parameters(), restricted].concat();
        let (id, mut words) = self.start_function(&parameters, control)?;
        for &pointer in restricted {
            let (pointer, no_alias) = (self.part(pointer)?.id, FunctionParameterAttribute::NoAlias);
            self.binary
                .decorate(pointer, Decoration::FuncParamAttr, &[no_alias as u32]);
        }
        let blocks = kernel.reverse_postorder();
        for &block in &blocks {
            self.body.labels.insert(block, self.binary.new_id());
        }
        let mut phis = Vec::new();
        for &block in &blocks {
            self.block(block, restricted, &mut phis)?;
        }
        for phi in phis {
            self.close_phi(phi)?;
        }

        put(&mut words, Op::Label, &[self.binary.new_id()]);
        words.append(&mut self.body.variables);
        words.append(&mut self.body.prologue);
        put(&mut words, Op::Branch, &[self.body.labels[&blocks[0]]]);
        words.append(&mut self.body.code);
        put(&mut words, Op::FunctionEnd, &[]);
        self.binary.functions.extend(words);
        Ok(id)
    }

    pub fn start_function(
        &mut self,
        parameters: &[Value<'c>],
        control: FunctionControl,
    ) -> Result<(Id, Vec<u32>)> {
        let void = self.binary.declare_type(Op::TypeVoid, &[]);
        let mut types = vec![void];
        for &parameter in parameters {
            let scalar = Scalar::of(parameter.ty())?;
            let (ty, id) = if scalar == Scalar::Pointer(space::LOCAL) {
                self.dynamic_local_parameter()
            } else {
                self.parameter(scalar)
            };
            types.push(ty);
            self.body
                .values
                .insert(parameter, vec![Part { id, scalar }]);
        }
        let signature = self.binary.declare_type(Op::TypeFunction, &types);
        let (id, mut words) = (self.binary.new_id(), Vec::new());
        put(
            &mut words,
            Op::Function,
            &[void, id, control.bits(), signature],
        );
        words.append(&mut self.body.code);
        Ok((id, words))
    }

    /// Returns the parameter's type and its value.
    fn parameter(&mut self, scalar: Scalar) -> (Id, Id) {
        let ty = self.binary.scalar_type(scalar);
        let id = self.emit_typed(Op::FunctionParameter, ty, &[]);
        self.body.parameters.push(id);
        (ty, id)
    }

    /// A driver aligns this memory for the type that the parameter points to, or as it is decorated.
    fn dynamic_local_parameter(&mut self) -> (Id, Id) {
        let widest = self.binary.vector_type(Scalar::LONG, 16);
        let ty = self.binary.pointer_type(space::LOCAL, widest);
        let declared = self.emit_typed(Op::FunctionParameter, ty, &[]);
        (self.binary).decorate(
            declared,
            Decoration::Alignment,
            &[GANTRY_MEMORY_ALIGNMENT as u32],
        );
        self.body.parameters.push(declared);
        let bytes = self.binary.scalar_type(Scalar::Pointer(space::LOCAL));
        let id = self.binary.new_id();
        put(&mut self.body.prologue, Op::Bitcast, &[bytes, id, declared]);
        (ty, id)
    }

    fn block(
        &mut self,
        block: Block<'c>,
        parameters: &[Value<'c>],
        phis: &mut Vec<OpenPhi<'c>>,
    ) -> Result<()> {
        self.put(Op::Label, &[self.body.labels[&block]]);
        for instruction in block.instructions() {
            if instruction.is_terminator() {
                return self.terminator(instruction);
            }
            if parameters.contains(&instruction) {
                continue;
            }
            let parts = if instruction.is(LLVMPHI) {
                self.open_phi(instruction, phis)?
            } else {
                self.operation(instruction)?
            };
            self.body.values.insert(instruction, parts);
        }
        Ok(())
    }

    fn open_phi(&mut self, phi: Value<'c>, phis: &mut Vec<OpenPhi<'c>>) -> Result<Vec<Part>> {
        let (mut incoming, mut seen) = (phi.incoming(), HashSet::new());
        incoming.retain(|(_, from)| self.body.labels.contains_key(from) && seen.insert(*from));
        let blanks = vec![0; 2 * incoming.len()];
        let mut parts = Vec::new();
        for (_, scalar) in self.scalars(phi.ty())? {
            let part = self.emit(Op::Phi, scalar, &blanks);
            phis.push(OpenPhi {
                position: self.body.code.len() - blanks.len(),
                incoming: incoming.clone(),
                part: parts.len(),
            });
            parts.push(part);
        }
        Ok(parts)
    }

    fn close_phi(&mut self, phi: OpenPhi<'c>) -> Result<()> {
        for (index, (value, from)) in phi.incoming.into_iter().enumerate() {
            let operands = [self.parts(value)?[phi.part].id, self.body.labels[&from]];
            self.body.code[phi.position + 2 * index..][..2].copy_from_slice(&operands);
        }
        Ok(())
    }

    fn terminator(&mut self, instruction: Value<'c>) -> Result<()> {
        let successors = instruction.block().successors().into_iter();
        let labels: Vec<u32> = successors.map(|block| self.body.labels[&block]).collect();
        match (instruction.opcode(), instruction.branch_condition()) {
            (Some(LLVMBr), Some(bit)) if labels[0] != labels[1] => {
                let bit = self.part(bit)?;
                let condition = self.condition(bit);
                self.put(Op::BranchConditional, &[condition, labels[0], labels[1]]);
            }
            (Some(LLVMBr), _) => self.put(Op::Branch, &labels[..1]),
            (Some(LLVMRet | LLVMUnreachable), _) => self.put(Op::Return, &[]),
            _ => return Err(unsupported(instruction)),
        }
        Ok(())
    }

    /// Writes an instruction or a constant expression, and returns the parts of its result.
    pub fn operation(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        match value.opcode().ok_or_else(|| unsupported(value))? {
            LLVMCall => self.call(value),
            LLVMFence | LLVMAtomicRMW | LLVMAtomicCmpXchg => self.atomic(value),
            LLVMLoad | LLVMStore if value.is_atomic() => self.atomic(value),
            LLVMLoad => self.load(value),
            LLVMStore => self.store(value).map(|()| Vec::new()),
            LLVMAlloca => Ok(vec![self.private_variable(value)?]),
            LLVMGetElementPtr => Ok(vec![self.element_address(value)?]),
            LLVMExtractValue | LLVMInsertValue => self.member(value),
            LLVMExtractElement | LLVMInsertElement => self.element(value),
            LLVMShuffleVector => self.shuffle(value),
            _ => self.arithmetic(value),
        }
    }

    /// `extractvalue` and `insertvalue`.
    fn member(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        let (mut ty, mut first) = (value.operand(0).ty(), 0);
        for index in value.indices() {
            let members = self.members(ty).unwrap_or_default();
            for (_, before) in &members[..index as usize] {
                first += self.scalars(*before)?.len();
            }
            ty = members[index as usize].1;
        }
        let range = first..first + self.scalars(ty)?.len();
        let mut parts = self.parts(value.operand(0))?;
        if value.is(LLVMExtractValue) {
            return Ok(parts[range].to_vec());
        }
        parts[range].copy_from_slice(&self.parts(value.operand(1))?);
        Ok(parts)
    }

    /// `extractelement` and `insertelement`.
    fn element(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        let mut parts = self.parts(value.operand(0))?;
        let index = value.operand(value.operand_count() - 1);
        if value.is(LLVMInsertElement) {
            let new = self.part(value.operand(1))?;
            for (position, part) in parts.iter_mut().enumerate() {
                *part = self.select_at(index, position, new, *part)?;
            }
            return Ok(parts);
        }
        let mut chosen = parts[0];
        for (position, part) in parts.into_iter().enumerate().skip(1) {
            chosen = self.select_at(index, position, part, chosen)?;
        }
        Ok(vec![chosen])
    }

    fn select_at(
        &mut self,
        index: Value<'c>,
        position: usize,
        yes: Part,
        no: Part,
    ) -> Result<Part> {
        if let Some(index) = index.as_unsigned() {
            return Ok(if index == position as u64 { yes } else { no });
        }
        let index = self.part(index)?;
        let position = self.number(index.scalar, position as u64);
        let is_there = self.compare(Op::IEqual, index, position);
        Ok(self.select(is_there, yes, no))
    }

    fn shuffle(&mut self, value: Value<'c>) -> Result<Vec<Part>> {
        let sources = [self.parts(value.operand(0))?, self.parts(value.operand(1))?].concat();
        let undefined = self.zero(sources[0].scalar);
        let pick = |index: Option<u32>| index.map_or(undefined, |index| sources[index as usize]);
        Ok(value.shuffle_mask().into_iter().map(pick).collect())
    }
}
