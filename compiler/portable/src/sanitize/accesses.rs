//! Guards loads, stores, atomics and copies.

use gantry_compiler::checks::{Action, Site, object};
use gantry_llvm::{AtomicOperation, Block, IntPredicate::*, Opcode::*, Value};
use gantry_vectoriser::ir::{intrinsic_name, take_apart};

use super::bounds::{Bounds, Tracer, is_in_host_ranges, is_untraced, origins};
use super::kernel::Kernel;
use super::unwritten::Shadows;
use super::{is_trusted, variables};
use crate::{call_named, reach, space};

const MAX_GRANULE: u64 = 4;

/// One side of an instruction that touches memory. A copy has two.
pub struct Access<'c> {
    pub instruction: Value<'c>,
    /// Which operand is the pointer.
    operand: usize,
    pub action: Action,
    /// It is volatile, and no part of a plain update.
    may_signal: bool,
    pub bounds: Bounds<'c>,
    pub origins: Vec<Value<'c>>,
}

/// The pointer operands of an instruction, and what it does through each.
fn sides(instruction: Value<'_>) -> Vec<(usize, Action)> {
    match (instruction.opcode(), intrinsic_name(instruction).as_deref()) {
        (Some(LLVMLoad), _) if is_written_back(instruction) => vec![(0, Action::Copy)],
        (Some(LLVMLoad), _) => vec![(0, Action::Read)],
        (Some(LLVMStore), _) => vec![(1, Action::Write)],
        (Some(LLVMAtomicRMW), _) if is_exchange_as_store(instruction) => vec![(0, Action::Write)],
        (Some(LLVMAtomicRMW | LLVMAtomicCmpXchg), _) => vec![(0, Action::Update)],
        (_, Some("llvm.memcpy" | "llvm.memmove")) => vec![(0, Action::Write), (1, Action::Copy)],
        (_, Some("llvm.memset")) => vec![(0, Action::Write)],
        _ => Vec::new(),
    }
}

pub fn touches_memory(instruction: Value<'_>) -> bool {
    !sides(instruction).is_empty()
}

/// In private memory, `v.x = 1` is a load of the whole vector, a change and a store.
fn is_written_back(load: Value<'_>) -> bool {
    let stores_back = |user: &Value<'_>| user.is(LLVMStore) && user.operand(1) == load.operand(0);
    let is_change = |user: &Value<'_>| {
        user.is_any(&[LLVMInsertElement, LLVMShuffleVector]) && user.users().iter().any(stores_back)
    };
    load.users().iter().all(is_change)
}

/// The store of `*p += x`, which `volatile` does not make atomic.
fn is_plain_update(store: Value<'_>) -> bool {
    let is_old_value = |it: &Value<'_>| it.is(LLVMLoad) && it.operand(0) == store.operand(1);
    store.is(LLVMStore)
        && store.operand(0).is_instruction()
        && store.operand(0).operands().iter().any(is_old_value)
}

fn is_exchange_as_store(update: Value<'_>) -> bool {
    update.atomic_operation() == AtomicOperation::LLVMAtomicRMWBinOpXchg
        && update.users().is_empty()
}

/// Also notes in the kernel's checks what the host has to know about its accesses.
pub fn find<'c>(
    kernel: &mut Kernel<'_, 'c>,
    instructions: &[Value<'c>],
    tracer: &mut Tracer<'_, 'c>,
) -> Vec<Access<'c>> {
    let mut accesses = Vec::new();
    for &instruction in instructions {
        for (operand, action) in sides(instruction) {
            let pointer = instruction.operand(operand);
            let origins = origins(pointer);
            if !origins
                .iter()
                .all(|&origin| tracer.is_library_variable(origin))
            {
                accesses.push(Access {
                    instruction,
                    operand,
                    action,
                    may_signal: instruction.is_volatile() && !is_plain_update(instruction),
                    bounds: tracer.trace(pointer),
                    origins,
                });
            }
        }
    }
    let writes_unseen = |access: &Access<'c>| {
        let may_be_local = |origin: &Value<'c>| {
            is_untraced(*origin)
                && matches!(
                    origin.ty().address_space(),
                    Some(space::LOCAL | space::GENERIC)
                )
        };
        access.action.writes() && access.origins.iter().any(may_be_local)
    };
    let is_own_global = |symbol: &Value<'c>| {
        symbol.is_global_variable()
            && symbol.ty().address_space() != Some(space::LOCAL)
            && !tracer.is_library_variable(*symbol)
    };
    let watched = accesses.iter().filter(|access| access.may_be_watched());
    kernel.checks.granule = watched
        .map(|access| access.granule(kernel))
        .fold(MAX_GRANULE, u64::min) as u32;
    kernel.checks.has_untraced_pointers = accesses.iter().any(Access::may_be_untraced);
    kernel.checks.has_escaping_variables =
        reach::symbols(kernel.function).iter().any(is_own_global);
    kernel.checks.has_unseen_local_writes = accesses.iter().any(writes_unseen);
    kernel.checks.has_unseen_writes = instructions.iter().copied().any(is_unchecked_call);
    accesses
}

/// Inline assembly, or a recursive function, that is given shared memory.
fn is_unchecked_call(call: Value<'_>) -> bool {
    let is_shared = |argument: &Value<'_>| {
        argument.ty().is_pointer()
            && !origins(*argument)
                .iter()
                .all(|origin| origin.is(LLVMAlloca))
    };
    let is_harmless = |callee: gantry_llvm::Function<'_>| {
        is_trusted(callee) || callee.name().starts_with("__to_")
    };
    call.is_call()
        && !touches_memory(call)
        && !variables::is_lifetime_mark(call)
        && !call.callee().is_some_and(is_harmless)
        && call.arguments().iter().any(is_shared)
}

pub fn check<'c>(kernel: &mut Kernel<'_, 'c>, accesses: Vec<Access<'c>>) {
    let shadows = Shadows::new(kernel, &accesses);
    for sides in accesses.chunk_by(|a, b| a.instruction == b.instruction) {
        let instruction = sides[0].instruction;
        kernel.builder.position_before(instruction);
        let tests: Vec<_> = sides.iter().map(|side| side.is_inside(kernel)).collect();
        let build = |kernel: &mut Kernel<'_, 'c>| {
            let mut failures = Vec::new();
            // A copy's target counts as written even if its source is wrong, which is only one bug.
            for (side, &test) in sides.iter().zip(&tests) {
                if !is_true(test) {
                    failures.extend(side.require(kernel, test));
                }
                side.show_to_host(kernel);
                shadows.follow(kernel, side);
            }
            failures
        };
        if tests.iter().copied().all(is_true) {
            build(kernel);
        } else {
            kernel.guard(instruction, build);
        }
    }
}

fn is_true(condition: Value<'_>) -> bool {
    condition.as_unsigned() == Some(1)
}

impl<'c> Access<'c> {
    fn pointer(&self) -> Value<'c> {
        self.instruction.operand(self.operand)
    }

    fn may_be_untraced(&self) -> bool {
        self.origins
            .iter()
            .any(|&origin| is_untraced(origin) && is_in_host_ranges(origin))
    }

    fn may_be_watched(&self) -> bool {
        !self.bounds.is_watched.is_zero() || self.may_be_untraced()
    }

    /// What a load or a store moves, or an atomic works on.
    fn value(&self) -> Option<Value<'c>> {
        match self.instruction.opcode()? {
            LLVMLoad => Some(self.instruction),
            LLVMStore => Some(self.instruction.operand(0)),
            LLVMAtomicRMW | LLVMAtomicCmpXchg => Some(self.instruction.operand(1)),
            _ => None,
        }
    }

    /// In bytes, unless only the running kernel knows it.
    pub fn fixed_size(&self, kernel: &Kernel<'_, 'c>) -> Option<u64> {
        match self.value() {
            Some(value) => Some(kernel.module.data_layout().store_size_of(value.ty())),
            None => self.instruction.operand(2).as_unsigned(),
        }
    }

    pub fn size(&self, kernel: &Kernel<'_, 'c>) -> Value<'c> {
        match self.fixed_size(kernel) {
            Some(size) => kernel.long().const_int(size as i64),
            None => kernel
                .builder
                .int_cast(self.instruction.operand(2), kernel.long(), false),
        }
    }

    fn granule(&self, kernel: &Kernel<'_, 'c>) -> u64 {
        let alignment = match self.value() {
            Some(_) => self.instruction.alignment().into(),
            None => self
                .instruction
                .parameter_alignment(self.operand)
                .unwrap_or(1),
        };
        1 << (alignment | self.fixed_size(kernel).unwrap_or(1)).trailing_zeros()
    }

    /// One comparison with a limit that does not change in a loop.
    fn is_inside(&self, kernel: &Kernel<'_, 'c>) -> Value<'c> {
        let (builder, size, bounds) = (&kernel.builder, self.size(kernel), self.bounds);
        let room = if self.action.writes() {
            bounds.writable
        } else {
            bounds.readable
        };
        let past_last_start = builder.add(builder.sub(room, size), kernel.long().const_int(1));
        let limit = builder.select(
            builder.icmp(LLVMIntUGE, room, size),
            past_last_start,
            kernel.long().zero(),
        );
        let is_inside = builder.icmp(LLVMIntULT, bounds.offset, limit);
        match self.fixed_size(kernel) {
            Some(1..) => is_inside,
            _ => builder.or(
                is_inside,
                builder.icmp(LLVMIntEQ, size, kernel.long().zero()),
            ),
        }
    }

    fn site(&self, kernel: &mut Kernel<'_, 'c>) -> Value<'c> {
        let (instruction, is_volatile) = (self.instruction, self.may_signal);
        // Old programs signal through volatile global memory. In local memory, it mostly stands for
        // the hope that a warp runs in step.
        let is_local = self.pointer().ty().address_space() == Some(space::LOCAL);
        let is_atomic = instruction.is_atomic() || is_volatile && !is_local;
        let site = Site {
            is_atomic,
            acquires: is_atomic && !instruction.users().is_empty(),
            releases: (is_atomic || is_volatile) && self.action.writes(),
            ..kernel.sites.plain(instruction, self.action)
        };
        kernel.site(site)
    }

    /// Goes on where `is_inside` holds, and returns the blocks in which the access has been reported.
    fn require(&self, kernel: &mut Kernel<'_, 'c>, is_inside: Value<'c>) -> Vec<Block<'c>> {
        let (site, size, bounds) = (self.site(kernel), self.size(kernel), self.bounds);
        let builder = &kernel.builder;
        let passed = kernel.branch_unless(is_inside);
        let mut failures = Vec::new();
        if self.may_be_untraced() {
            let address_object = kernel.int().const_int((object::ADDRESS as i32).into());
            let [untraced, traced] = [(); 2].map(|()| kernel.function.append_block());
            builder.branch_if(
                builder.icmp(LLVMIntEQ, bounds.object, address_object),
                untraced,
                traced,
            );
            builder.position_at_end(untraced);
            failures.push(self.require_known_address(kernel, [site, address_object, size], passed));
            builder.position_at_end(traced);
        }
        kernel.report([site, bounds.object, bounds.offset, size]);
        failures.push(builder.block());
        builder.position_at_end(passed);
        failures
    }

    fn require_known_address(
        &self,
        kernel: &Kernel<'_, 'c>,
        [site, object, size]: [Value<'c>; 3],
        passed: Block<'c>,
    ) -> Block<'c> {
        let (builder, mut pointer) = (&kernel.builder, self.pointer());
        let pass_if = |condition| {
            let otherwise = kernel.function.append_block();
            builder.branch_if(condition, passed, otherwise);
            builder.position_at_end(otherwise);
        };
        if pointer.ty().address_space() == Some(space::GENERIC) {
            let global = call_named(
                kernel.module,
                builder,
                "__to_global",
                kernel.context.ty(),
                &[pointer],
            );
            let is_elsewhere = builder.icmp(LLVMIntEQ, global, global.ty().zero());
            pass_if(builder.and(
                is_elsewhere,
                builder.icmp(LLVMIntNE, pointer, pointer.ty().zero()),
            ));
            pointer = global;
        }
        let address = builder.pointer_cast(pointer, kernel.long());
        let writes = kernel.int().const_int(self.action.writes().into());
        let mut is_allowed = kernel.ask("address", &[kernel.context, address, size, writes]);
        if kernel.is_watched {
            is_allowed = kernel.watch(is_allowed, [site, object, address, size, self.hash(kernel)]);
        }
        pass_if(is_allowed);
        kernel.report([site, object, address, size]);
        builder.block()
    }

    fn show_to_host(&self, kernel: &mut Kernel<'_, 'c>) {
        let bounds = self.bounds;
        if kernel.is_watched && !bounds.is_watched.is_zero() {
            let site = self.site(kernel);
            kernel.watch(
                bounds.is_watched,
                [
                    site,
                    bounds.object,
                    bounds.offset,
                    self.size(kernel),
                    self.hash(kernel),
                ],
            );
        }
    }

    /// Equal for stores of equal values. What a copy writes counts as different for each work-item.
    fn hash(&self, kernel: &Kernel<'_, 'c>) -> Value<'c> {
        const MULTIPLIER: i64 = 0x2545_f491;
        let (builder, int) = (&kernel.builder, kernel.int());
        let stored = match intrinsic_name(self.instruction).as_deref() {
            _ if self.action != Action::Write => return int.zero(),
            Some("llvm.memset") => self.instruction.operand(1),
            _ => self.value().unwrap_or(kernel.item),
        };
        let mut hash = int.zero();
        for leaf in take_apart(builder, stored) {
            let bits = match leaf.ty().bits() {
                Some(bits) => builder.bitcast(leaf, builder.context().int_type(bits)),
                None => builder.pointer_cast(leaf, kernel.long()),
            };
            // Part of a vector or a struct may never have been written.
            let bits = builder.int_cast(builder.freeze(bits), kernel.long(), false);
            for half in [
                builder.binary(LLVMLShr, bits, kernel.long().const_int(32)),
                bits,
            ] {
                let mixed = builder.mul(hash, int.const_int(MULTIPLIER));
                hash = builder.add(mixed, builder.int_cast(half, int, false));
            }
        }
        hash
    }
}
