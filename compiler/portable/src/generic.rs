//! Lets a program ask where a generic pointer points: `to_global`, `to_local` and `to_private`.
//!
//! A CPU's addresses do not say, and Intel's compiler takes private ones for global. So in a program
//! that asks, and only there, a generic pointer carries its origin in two high bits, which are
//! removed wherever it is used.

use gantry_llvm::{Builder, Function, IntPredicate, Module, Opcode, Result, Value};

use crate::space::{GENERIC, GLOBAL, LOCAL, PRIVATE};

const QUESTIONS: [(&str, u32); 3] = [
    ("__to_global", GLOBAL),
    ("__to_local", LOCAL),
    ("__to_private", PRIVATE),
];

/// Above every address, and below the bits in which GPUs keep the same information.
const TAG_BITS: i64 = 3 << 58;

/// Zero for global memory, so that the host's pointers and static initialisers need no tag.
fn tag(space: u32) -> i64 {
    match space {
        LOCAL => 1 << 58,
        PRIVATE => 1 << 59,
        _ => 0,
    }
}

pub fn lower_questions(module: &Module<'_>) -> Result<()> {
    let asked = |name| {
        module
            .function(name)
            .filter(|question| question.is_declaration())
    };
    if !QUESTIONS.iter().any(|(name, _)| asked(name).is_some()) {
        return Ok(());
    }
    // Each use of a named pointer has a cast of its own, and each cast gets several instructions.
    module.run_passes("function(early-cse)", None)?;
    let tagger = Tagger(Builder::new(module.context()));
    for instruction in module.instructions() {
        tagger.rewrite(instruction);
    }
    for (name, space) in QUESTIONS {
        for call in asked(name)
            .map(|question| question.users())
            .unwrap_or_default()
        {
            tagger.answer(call, space);
        }
    }
    Ok(())
}

fn is_generic(value: Value<'_>) -> bool {
    value.ty().address_space() == Some(GENERIC)
}

struct Tagger<'c>(Builder<'c>);

impl<'c> Tagger<'c> {
    fn rewrite(&self, instruction: Value<'c>) {
        let builder = &self.0;
        builder.position_before(instruction);
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if is_generic(operand) && is_dereferenced(instruction, index) {
                if !operand.is_constant() {
                    instruction.set_operand(index, self.without_tag(operand));
                }
            } else if is_generic(operand) && is_constant_local_address(operand) {
                instruction.set_operand(index, self.tag_constant(operand, instruction));
            }
        }
        if instruction.is(Opcode::LLVMAddrSpaceCast) && is_generic(instruction) {
            self.add_tag(instruction);
        }
    }

    fn add_tag(&self, cast: Value<'c>) {
        let (builder, source) = (&self.0, cast.operand(0));
        let (ty, space) = (cast.ty(), source.ty().address_space().unwrap_or(GLOBAL));
        let tagged = self.with_tag(builder.cast(Opcode::LLVMAddrSpaceCast, source, ty), space);
        let is_null = builder.icmp(IntPredicate::LLVMIntEQ, source, source.ty().zero());
        cast.replace_all_uses_with(builder.select(is_null, ty.zero(), tagged));
        cast.erase();
    }

    fn tag_constant(&self, address: Value<'c>, user: Value<'c>) -> Value<'c> {
        let at_start = Self(Builder::new(self.0.context()));
        let entry = user.block().function().entry();
        (at_start.0).position_at_start(entry.expect("the function has a body"));
        at_start.with_tag(address, LOCAL)
    }

    fn with_tag(&self, pointer: Value<'c>, space: u32) -> Value<'c> {
        let mut address = self.address(pointer);
        // Intel's compiler drops its own mark of local memory where it sees arithmetic on a cast.
        if space == LOCAL {
            address = self.hidden(address);
        }
        let tagged = self.0.or(address, address.ty().const_int(tag(space)));
        self.0.cast(Opcode::LLVMIntToPtr, tagged, pointer.ty())
    }

    /// The same value, of which no optimiser knows anything.
    fn hidden(&self, value: Value<'c>) -> Value<'c> {
        let at_start = Builder::new(self.0.context());
        let entry = self.0.block().function().entry();
        at_start.position_at_start(entry.expect("the function has a body"));
        let variable = at_start.alloca(value.ty());
        self.0.store(value, variable).set_volatile(true);
        let loaded = self.0.load(value.ty(), variable);
        loaded.set_volatile(true);
        loaded
    }

    fn answer(&self, call: Value<'c>, space: u32) {
        let (builder, pointer) = (&self.0, call.operand(0));
        builder.position_before(call);
        let long = builder.context().int_type(64);
        let found = builder.and(self.address(pointer), long.const_int(TAG_BITS));
        let matches = builder.icmp(IntPredicate::LLVMIntEQ, found, long.const_int(tag(space)));
        let named = builder.pointer_cast(self.without_tag(pointer), call.ty());
        call.replace_all_uses_with(builder.select(matches, named, call.ty().zero()));
        call.erase();
    }

    fn address(&self, pointer: Value<'c>) -> Value<'c> {
        self.0
            .cast(Opcode::LLVMPtrToInt, pointer, self.0.context().int_type(64))
    }

    fn without_tag(&self, pointer: Value<'c>) -> Value<'c> {
        let address = self.address(pointer);
        let address = self.0.and(address, address.ty().const_int(!TAG_BITS));
        self.0.cast(Opcode::LLVMIntToPtr, address, pointer.ty())
    }
}

/// Whether an instruction needs the true address in one of its operands.
fn is_dereferenced(instruction: Value<'_>, operand: usize) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMAddrSpaceCast) => operand == 0,
        Some(LLVMStore) => operand == 1,
        _ => instruction
            .callee()
            .and_then(Function::intrinsic_name)
            .is_some(),
    }
}

fn is_constant_local_address(value: Value<'_>) -> bool {
    value.ty().address_space() == Some(LOCAL)
        || (value.is_constant_expression() && is_constant_local_address(value.operand(0)))
}
