//! What sub-groups are built on.

use gantry_llvm::{Result, Value};
use rspirv::spirv::{BuiltIn, Capability, Op, Scope};

use super::Writer;
use super::binary::Id;
use super::part::{Part, Scalar};

impl<'c> Writer<'_, 'c> {
    pub fn sub_group_variable(&mut self, built_in: BuiltIn) -> Part {
        let ty = self.binary.scalar_type(Scalar::WORD);
        let variable = self.binary.built_in(built_in, ty);
        self.emit(Op::Load, Scalar::WORD, &[variable])
    }

    pub fn active_lanes(&mut self) -> Part {
        let ty = self.binary.bool_type();
        let always = self.binary.declare_constant(Op::ConstantTrue, ty, &[]);
        self.vote(always)
    }

    pub fn ballot(&mut self, lanes: Value<'c>, predicate: Value<'c>) -> Result<Part> {
        let (lanes, predicate) = (self.part(lanes)?, self.part(predicate)?);
        let (ty, zero) = (self.binary.bool_type(), self.zero(predicate.scalar));
        let is_set = self.emit_typed(Op::INotEqual, ty, &[predicate.id, zero.id]);
        let votes = self.vote(is_set);
        Ok(self.combine(Op::BitwiseAnd, votes, lanes))
    }

    fn vote(&mut self, condition: Id) -> Part {
        self.binary.require(Capability::GroupNonUniformBallot);
        let (ty, scope) = (
            self.binary.vector_type(Scalar::WORD, 4),
            self.word(Scope::Subgroup as u32),
        );
        let words = self.emit_typed(Op::GroupNonUniformBallot, ty, &[scope, condition]);
        self.emit(Op::CompositeExtract, Scalar::WORD, &[words, 0])
    }

    pub fn read_lane(&mut self, value: Value<'c>, source: Value<'c>) -> Result<Part> {
        self.binary.require(Capability::GroupNonUniformShuffle);
        let scope = self.word(Scope::Subgroup as u32);
        let operands = [scope, self.part(value)?.id, self.part(source)?.id];
        Ok(self.emit(Op::GroupNonUniformShuffle, Scalar::WORD, &operands))
    }
}
