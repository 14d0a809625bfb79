//! Keeps a small private array in registers even if some of its indices vary.
//!
//! One such index would put the whole array in memory. Here that access goes to every element instead,
//! and selects the one that it means.

use std::collections::{HashMap, HashSet};

use gantry_llvm::{
    Builder, DataLayout, Function, IntPredicate, Module, Opcode::*, Result, TargetMachine, Type,
    Value,
};
use gantry_vectoriser::ir::{
    accessed_pointer, accessed_type, int32, intrinsic_name, put_together, take_apart,
};

const MAX_ELEMENTS: u64 = 32;
/// An access of memory costs about as much as selecting among this many elements.
const ELEMENTS_PER_ACCESS: u64 = 4;
const TIDY: &str = "sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce";

pub fn keep_in_registers<'c>(
    module: &Module<'c>,
    machine: &TargetMachine,
    function: Function<'c>,
) -> Result<()> {
    let (builder, layout) = (Builder::new(module.context()), module.data_layout());
    let mut allocas = function.instructions();
    allocas.retain(|each| each.is(LLVMAlloca));
    let (mut seen, mut has_changed) = (HashSet::new(), false);
    for alloca in allocas {
        if !seen.contains(&alloca)
            && let Some(array) = Array::of(&layout, alloca, &mut seen).filter(Array::gains)
        {
            array.rewrite(&builder, &layout);
            has_changed = true;
        }
    }
    if has_changed {
        function.run_passes(TIDY, Some(machine))?;
    }
    Ok(())
}

/// An array whose every use is known, and moves whole elements.
struct Array<'c> {
    /// LLVM may have split it into variables that a pointer chooses from. Each has its first offset.
    parts: Vec<(Value<'c>, u64)>,
    element_bytes: u64,
    length: u64,
    accesses: Vec<Value<'c>>,
}

impl<'c> Array<'c> {
    /// Adds the pointers that it comes across to `seen`.
    fn of(layout: &DataLayout, alloca: Value<'c>, seen: &mut HashSet<Value<'c>>) -> Option<Self> {
        let (mut pointers, mut pending) = (HashSet::from([alloca]), vec![alloca]);
        let (mut parts, mut bytes, mut accesses) = (Vec::new(), 0_u64, Vec::new());
        while let Some(pointer) = pending.pop() {
            seen.insert(pointer);
            if pointer.is(LLVMAlloca) {
                parts.push((pointer, bytes));
                let size = layout.size_of(pointer.allocated_type());
                bytes = bytes.checked_add(size.checked_mul(pointer.operand(0).as_unsigned()?)?)?;
            } else if !is_derived(pointer) {
                return None;
            }
            let mut related = pointer.operands();
            related.retain(|source| source.ty().is_pointer());
            for user in pointer.users() {
                if is_derived(user) {
                    related.push(user);
                } else if user.is_any(&[LLVMLoad, LLVMStore]) {
                    accesses.push(user);
                } else if intrinsic_name(user)
                    .is_none_or(|name| !name.starts_with("llvm.lifetime."))
                {
                    return None;
                }
            }
            pending.extend(related.into_iter().filter(|&each| pointers.insert(each)));
        }
        let element_bytes = layout.size_of(accessed_type(*accesses.first()?).scalar());
        let moves_elements = |access: &Value<'c>| {
            let scalar = accessed_type(*access).scalar();
            scalar
                .bits()
                .is_some_and(|bits| u64::from(bits) == 8 * element_bytes)
                && !scalar.is_pointer()
                && u64::from(access.alignment()) >= element_bytes
                && !access.is_volatile()
                && !access.is_atomic()
        };
        let is_plain = accesses.iter().all(moves_elements)
            && parts
                .iter()
                .all(|(_, offset)| offset.is_multiple_of(element_bytes));
        is_plain.then(|| Self {
            parts,
            element_bytes,
            length: bytes / element_bytes,
            accesses,
        })
    }

    fn gains(&self) -> bool {
        let varying = self
            .accesses
            .iter()
            .filter(|&&access| !is_fixed(address(access)));
        (1..=MAX_ELEMENTS).contains(&self.length)
            && varying.count() as u64 * self.length
                <= self.accesses.len() as u64 * ELEMENTS_PER_ACCESS
    }

    fn rewrite(&self, builder: &Builder<'c>, layout: &DataLayout) {
        let mut offsets = Offsets {
            builder,
            layout,
            known: (self.parts.iter())
                .map(|&(part, offset)| (part, int32(builder, offset as i64)))
                .collect(),
        };
        let element = accessed_type(self.accesses[0]).scalar();
        let function = self.accesses[0].block().function();
        builder.position_at_start(function.entry().expect("it has a body"));
        let slots: Vec<_> = (0..self.length).map(|_| builder.alloca(element)).collect();
        for &access in &self.accesses {
            let first = offsets.of(address(access));
            builder.position_before(access);
            self.rewrite_access(builder, access, first, &slots, element);
        }
    }

    /// `first` is the offset of its first byte.
    fn rewrite_access(
        &self,
        builder: &Builder<'c>,
        access: Value<'c>,
        first: Value<'c>,
        slots: &[Value<'c>],
        element: Type<'c>,
    ) {
        // Whether this part of the access is in that slot.
        let meets = |part: usize, slot: usize| {
            let start = (slot as i64 - part as i64) * self.element_bytes as i64;
            builder.icmp(IntPredicate::LLVMIntEQ, first, int32(builder, start))
        };
        let held = |slot: usize| builder.load(element, slots[slot]);
        if access.is(LLVMLoad) {
            let mut parts = (0..).map(|part| {
                let choose = |other, slot| builder.select(meets(part, slot), held(slot), other);
                builder.bitcast((1..slots.len()).fold(held(0), choose), access.ty().scalar())
            });
            access.replace_all_uses_with(put_together(builder, access.ty(), &mut parts));
        } else {
            for (part, value) in take_apart(builder, access.operand(0))
                .into_iter()
                .enumerate()
            {
                let value = builder.bitcast(value, element);
                for (slot, &place) in slots.iter().enumerate() {
                    builder.store(builder.select(meets(part, slot), value, held(slot)), place);
                }
            }
        }
        access.erase();
    }
}

fn is_derived(pointer: Value<'_>) -> bool {
    pointer.ty().is_pointer()
        && pointer.is_any(&[LLVMGetElementPtr, LLVMAddrSpaceCast, LLVMPHI, LLVMSelect])
}

fn is_fixed(pointer: Value<'_>) -> bool {
    let has_constant_indices = || pointer.operands()[1..].iter().all(|it| it.is_constant());
    pointer.is(LLVMAlloca)
        || (pointer.is_any(&[LLVMGetElementPtr, LLVMAddrSpaceCast])
            && has_constant_indices()
            && is_fixed(pointer.operand(0)))
}

fn address(access: Value<'_>) -> Value<'_> {
    accessed_pointer(access).expect("a load or a store")
}

/// How many bytes into the array its pointers are.
struct Offsets<'b, 'c> {
    builder: &'b Builder<'c>,
    layout: &'b DataLayout,
    known: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Offsets<'_, 'c> {
    fn of(&mut self, pointer: Value<'c>) -> Value<'c> {
        if let Some(&known) = self.known.get(&pointer) {
            return known;
        }
        let (builder, int) = (self.builder, self.builder.context().int_type(32));
        let offset = match pointer.opcode() {
            Some(LLVMPHI) => {
                builder.position_before(pointer);
                let phi = builder.phi(int);
                self.known.insert(pointer, phi);
                for (incoming, from) in pointer.incoming() {
                    phi.add_incoming(self.of(incoming), from);
                }
                phi
            }
            Some(LLVMSelect) => {
                let [chosen, other] = [1, 2].map(|side| self.of(pointer.operand(side)));
                builder.position_before(pointer);
                builder.select(pointer.operand(0), chosen, other)
            }
            Some(LLVMGetElementPtr) => {
                let base = self.of(pointer.operand(0));
                builder.position_before(pointer);
                let (constant, terms) = self.layout.address_terms(pointer);
                let start = builder.add(base, int32(builder, constant));
                terms.into_iter().fold(start, |sum, (index, scale)| {
                    let index = builder.int_cast(index, int, true);
                    builder.add(sum, builder.mul(index, int32(builder, scale)))
                })
            }
            _ => self.of(pointer.operand(0)),
        };
        *self.known.entry(pointer).or_insert(offset)
    }
}
