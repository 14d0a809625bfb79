//! Whether a region reaches data through an array of pointers, as `rows[i][j]` of `double **rows` does.
//!
//! Before GCC 14, `rows[i][0:n]` is mapped without attaching `rows[i]` to the copy, so such a region
//! would work on the host's data. If the region's own clause names the row, it also gets a wrong
//! address for `rows`: the copy's, less the distance between the two on the host. The calls to libgomp
//! alone show neither mistake.
//!
//! This is a forward data-flow analysis of the regions' instructions. It looks for a word that is
//! loaded from mapped data, and is then used as an address or given to a library. The code for
//! `rows[1][j]` is that for the member `pair.second[j]`, so members count too.

mod state;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::reach::Code;
use state::{ARGUMENT_REGISTERS, Constant, State, Traits, Value};

/// A region that follows pointers in mapped data.
#[derive(Clone, Copy)]
pub(super) struct Follower {
    /// An address in memory.
    pub(super) region: u64,
    /// Whether it takes one from an array by a variable index.
    pub(super) indexes_rows: bool,
    /// Whether it finds one by subtracting an argument, as for a section with a variable start.
    pub(super) has_bias: bool,
}

impl Follower {
    pub(super) fn of(region: u64, code: &Code<'_>) -> Option<Self> {
        let mut analysis = Analysis {
            code,
            facts: InstructionInfoFactory::new(),
            states: BTreeMap::new(),
            pending: Vec::new(),
            addresses: Traits::empty(),
        };
        let mut start = State::at_entry();
        start.set_register(Register::RDI, (Traits::MAPPED | Traits::ARGUMENTS).into());
        analysis.flow_to(code.in_file(region), &start);
        while let Some(address) = analysis.pending.pop() {
            analysis.visit_block(address);
        }
        let follows = |kind| analysis.addresses.contains(kind);
        follows(Traits::FROM_DATA).then(|| Self {
            region,
            indexes_rows: follows(Traits::FROM_ARRAY),
            has_bias: follows(Traits::FROM_BIASED_DATA),
        })
    }
}

struct Analysis<'code, 'a> {
    code: &'code Code<'a>,
    facts: InstructionInfoFactory,
    /// At the start of each basic block.
    states: BTreeMap<u64, State>,
    pending: Vec<u64>,
    /// The traits of all values that have been used as addresses.
    addresses: Traits,
}

impl Analysis<'_, '_> {
    fn flow_to(&mut self, address: u64, state: &State) {
        match self.states.entry(address) {
            Entry::Vacant(unknown) => _ = unknown.insert(state.clone()),
            Entry::Occupied(mut known) => {
                let joined = known.get().joined(state);
                if known.insert(joined) == *known.get() {
                    return;
                }
            }
        }
        self.pending.push(address);
    }

    fn visit_block(&mut self, start: u64) {
        let mut state = self.states[&start].clone();
        for instruction in self.code.rest_of_function(start) {
            self.note_addresses(&instruction, &state);
            match instruction.flow_control() {
                FlowControl::Next => self.execute(&instruction, &mut state),
                FlowControl::Call | FlowControl::IndirectCall => {
                    self.call(&instruction, &mut state);
                }
                flow => {
                    if instruction.op0_kind() == OpKind::NearBranch64 {
                        self.flow_to(instruction.near_branch_target(), &state);
                    }
                    if flow == FlowControl::ConditionalBranch {
                        self.flow_to(instruction.next_ip(), &state);
                    }
                    break;
                }
            }
        }
    }

    fn note_addresses(&mut self, instruction: &Instruction, state: &State) {
        let mut registers = Vec::new();
        for access in self.facts.info(instruction).used_memory() {
            registers.push(access.base());
            registers.extend((access.scale() == 1).then(|| access.index()));
        }
        // A call of a library goes through a pointer, and its code is not visited.
        let flow = instruction.flow_control();
        if matches!(
            flow,
            FlowControl::IndirectBranch | FlowControl::IndirectCall
        ) {
            registers.extend(ARGUMENT_REGISTERS);
        }
        for value in registers.into_iter().map(|it| state.register(it)) {
            self.addresses |= value.traits;
        }
    }

    fn call(&mut self, instruction: &Instruction, state: &mut State) {
        // `GOMP_parallel` and its relatives take a body and its record first.
        let [first, second] = [Register::RDI, Register::RSI].map(|it| state.register(it).constant);
        if let (Some(Constant::Function(body)), Some(Constant::Stack(record))) = (first, second) {
            self.flow_to(body, &state.for_body(record));
        } else if instruction.op0_kind() == OpKind::NearBranch64 {
            self.flow_to(instruction.near_branch_target(), &state.for_callee());
        }
        state.forget_scratch_registers();
    }

    fn execute(&mut self, instruction: &Instruction, state: &mut State) {
        let result = self.result(instruction, state);
        let stack_pointer = state.register(Register::RSP);
        let facts = self.facts.info(instruction);
        for used in facts
            .used_registers()
            .iter()
            .filter(|it| is_write(it.access()))
        {
            state.set_register(used.register(), Value::default());
        }
        let stack_change = instruction.stack_pointer_increment().into();
        state.set_register(Register::RSP, stack_pointer.moved_by(stack_change));
        if is_write(facts.op0_access()) {
            state.set_destination(instruction, result);
        }
    }

    /// What the instruction writes to its first operand, if it writes there.
    fn result(&mut self, instruction: &Instruction, state: &State) -> Value {
        let operand = |index| state.operand(instruction, index);
        let immediate = instruction.try_immediate(1).ok().map(|it| it as i64);
        let function = |address| {
            let is_function = self.code.is_function(address);
            is_function.then(|| Value::from(Constant::Function(address)))
        };
        let is_mapped = |index| operand(index).traits.contains(Traits::MAPPED);
        match (instruction.mnemonic(), immediate) {
            (Mnemonic::Mov, Some(address)) => function(address as u64).unwrap_or_default(),
            (Mnemonic::Mov, None) => operand(1),
            (Mnemonic::Lea, _) if instruction.is_ip_rel_memory_operand() => {
                function(instruction.ip_rel_memory_address()).unwrap_or_default()
            }
            (Mnemonic::Lea, _) => state
                .address(instruction)
                .stepped(instruction.memory_displacement64() as i64),
            (Mnemonic::Add | Mnemonic::Sub, Some(bytes)) => {
                let is_add = instruction.mnemonic() == Mnemonic::Add;
                operand(0)
                    .moved_by(if is_add { bytes } else { -bytes })
                    .stepped(bytes)
            }
            (Mnemonic::Sub, None) if is_mapped(0) && is_mapped(1) => {
                (operand(0).traits | Traits::INDEXED | Traits::BIASED).into()
            }
            (Mnemonic::Neg, _) if is_mapped(0) => (Traits::INDEXED | Traits::BIASED).into(),
            (Mnemonic::Shl, Some(3)) => Traits::INDEXED.into(),
            // This aligns the stack, or a pointer.
            (Mnemonic::And, Some(..0)) => operand(0),
            // No address survives these.
            (Mnemonic::Shl | Mnemonic::Shr | Mnemonic::Sar | Mnemonic::Imul, _)
            | (Mnemonic::And | Mnemonic::Xor | Mnemonic::Pxor | Mnemonic::Vpxor, _) => {
                Value::default()
            }
            _ => {
                let facts = self.facts.info(instruction);
                let sources = (0..instruction.op_count())
                    .filter(|index| facts.op_access(*index) != OpAccess::Write);
                sources
                    .map(operand)
                    .reduce(Value::combined)
                    .unwrap_or_default()
            }
        }
    }
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}
