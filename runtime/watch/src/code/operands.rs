//! Which instructions get a site.

use std::collections::HashMap;
use std::ops::Range;

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, MemoryOperand, MemorySize, Mnemonic,
    OpAccess, OpKind, Register,
};

use super::blocks::Step;
use super::{Access, Action, Base, Hook, Site};
use crate::object::Object;

/// These touch only the lanes that a register names.
const MASKED: [Mnemonic; 4] = [
    Mnemonic::Vmaskmovps,
    Mnemonic::Vmaskmovpd,
    Mnemonic::Vpmaskmovd,
    Mnemonic::Vpmaskmovq,
];
const PLT_ENTRY_BYTES: u64 = 16;

pub(super) struct Operands {
    object: &'static Object,
    static_data: Vec<Range<u64>>,
    linkage_tables: Vec<Range<u64>>,
    /// By the word that holds the function's address.
    hooks: HashMap<u64, Hook>,
    information: InstructionInfoFactory,
}

impl Operands {
    pub(super) fn new(object: &'static Object, hook: &dyn Fn(&str) -> Option<Hook>) -> Self {
        let slots = object.symbol_slots().into_iter();
        let tables = [".plt", ".plt.sec", ".plt.got"].into_iter();
        Self {
            object,
            static_data: object.static_data(),
            linkage_tables: tables.filter_map(|name| object.section(name)).collect(),
            hooks: (slots.filter_map(|(slot, name)| Some((slot, hook(name)?)))).collect(),
            information: InstructionInfoFactory::new(),
        }
    }

    pub(super) fn steps(&mut self, function: &[Instruction]) -> Vec<Step> {
        let has_frame_pointer = function.iter().take(4).any(|it| {
            let registers = (it.op0_register(), it.op1_register());
            it.mnemonic() == Mnemonic::Mov && registers == (Register::RBP, Register::RSP)
        });
        let step = |instruction: &Instruction| Step {
            instruction: *instruction,
            checks: self.checks(instruction, has_frame_pointer),
            hook: self.hook(instruction),
        };
        function.iter().map(step).collect()
    }

    fn checks(
        &mut self,
        instruction: &Instruction,
        has_frame_pointer: bool,
    ) -> Vec<(MemoryOperand, &'static Site)> {
        let size = instruction.memory_size().size() as u64;
        if size == 0 || !is_checkable(instruction) {
            return Vec::new();
        }
        let information = self.information.info(instruction);
        let check = |index: u32| {
            let operand = memory_operand(instruction, index)?;
            let base = match (operand.base, operand.index) {
                (Register::RSP, _) => Base::Frame,
                (Register::RBP, _) if has_frame_pointer => Base::Frame,
                (Register::RIP | Register::None, Register::None) => Base::Name,
                _ => Base::Pointer,
            };
            let (reads, writes) = match information.op_access(index) {
                OpAccess::Read | OpAccess::CondRead => (true, false),
                OpAccess::Write | OpAccess::CondWrite => (false, true),
                OpAccess::ReadWrite | OpAccess::ReadCondWrite => (true, true),
                _ => return None,
            };
            let names = |range: &Range<u64>| range.contains(&(operand.displacement as u64));
            let is_needless = match base {
                Base::Frame => self.object.is_image,
                Base::Name => !self.static_data.iter().any(names),
                Base::Pointer => false,
            };
            let action = Action::Access(Access {
                size,
                lane_size: lane_size(instruction),
                reads,
                writes,
                base,
                is_repeated: instruction.is_string_instruction() && instruction.has_rep_prefix(),
            });
            let site = || Site::leak(Some(self.object), instruction.ip(), action);
            (!is_needless).then(|| (operand, site()))
        };
        (0..instruction.op_count()).filter_map(check).collect()
    }

    fn hook(&self, instruction: &Instruction) -> Option<&'static Site> {
        let slot = match instruction.flow_control() {
            FlowControl::Call | FlowControl::UnconditionalBranch => {
                self.slot_behind(instruction.near_branch_target())
            }
            _ => slot_of(instruction),
        }?;
        let hook = *self.hooks.get(&slot)?;
        let action = Action::Call { hook, slot };
        Some(Site::leak(Some(self.object), instruction.ip(), action))
    }

    /// The word that an entry of the procedure linkage table jumps through.
    fn slot_behind(&self, entry: u64) -> Option<u64> {
        let table = (self.linkage_tables.iter()).find(|it| it.contains(&entry))?;
        // SAFETY: the table is loaded.
        let mut instructions =
            unsafe { super::decode(entry..table.end.min(entry + PLT_ENTRY_BYTES)) };
        slot_of(&instructions.find(|it| it.flow_control() != FlowControl::Next)?)
    }
}

/// A move of integers does not say how wide they are.
fn lane_size(instruction: &Instruction) -> Option<u64> {
    let operand = instruction.memory_size();
    let is_float = operand.element_type() == MemorySize::Float32;
    (operand.size() > 8).then_some(if is_float { 4 } else { 8 })
}

fn slot_of(instruction: &Instruction) -> Option<u64> {
    let is_indirect = instruction.is_call_near_indirect() || instruction.is_jmp_near_indirect();
    (is_indirect && instruction.is_ip_rel_memory_operand())
        .then(|| instruction.ip_rel_memory_address())
}

/// Whether it certainly touches all of its operand, whose address `lea` can compute.
fn is_checkable(instruction: &Instruction) -> bool {
    let is_masked =
        instruction.op_mask() != Register::None || MASKED.contains(&instruction.mnemonic());
    let is_search = instruction.is_string_instruction() && instruction.rflags_modified() != 0;
    let is_thread_local = matches!(instruction.segment_prefix(), Register::FS | Register::GS);
    instruction.flow_control() == FlowControl::Next && !(is_masked || is_search || is_thread_local)
}

fn memory_operand(instruction: &Instruction, index: u32) -> Option<MemoryOperand> {
    match instruction.op_kind(index) {
        OpKind::MemorySegRSI => return Some(MemoryOperand::with_base(Register::RSI)),
        OpKind::MemoryESRDI => return Some(MemoryOperand::with_base(Register::RDI)),
        OpKind::Memory => {}
        _ => return None,
    }
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let displacement = instruction.memory_displacement64() as i64;
    let is_plain = |register: Register| register == Register::None || register.is_gpr64();
    // With room for a trampoline's own frame.
    let is_short = displacement.unsigned_abs() < 0x7fff_0000;
    let scale = instruction.memory_index_scale();
    (base == Register::RIP || (is_plain(base) && is_plain(index) && is_short)).then(|| {
        MemoryOperand::with_base_index_scale_displ_size(base, index, scale, displacement, 8)
    })
}
