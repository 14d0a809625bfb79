//! Turns calls of the atomic functions and fences, old and C11, into LLVM's instructions.
//!
//! This works on each call, where its order and scope are nearly always constants. One that is
//! not gets the strongest.

use gantry_llvm::AtomicOperation::*;
use gantry_llvm::AtomicOrdering::*;
use gantry_llvm::{
    AtomicOperation, AtomicOrdering, Builder, Function, Linkage, Module, Opcode, Type, Value,
};

use crate::signature::{Parameter, Scalar, Signature};

/// The synchronisation scopes that targets meet, apart from the whole system's, which is "".
pub const GROUP_SCOPE: &str = "workgroup";
pub const DEVICE_SCOPE: &str = "device";

const PRIVATE_SPACE: u32 = 0;
const LOCAL_SPACE: u32 = 3;
const LOCAL_FENCE_FLAG: i64 = 1;

#[derive(Clone, Copy)]
enum Action {
    Update(AtomicOperation),
    /// An update by one.
    Step(AtomicOperation),
    /// Takes the expected value, and returns the old one.
    CompareValue,
    /// Takes a pointer to the expected value, and returns whether it was found.
    CompareThroughPointer,
    Load,
    Store,
    Initialise,
    TestAndSet,
    Clear,
    Fence,
    /// OpenCL C 1.x's fences.
    FenceOfOrder(AtomicOrdering),
}

impl Action {
    /// How many arguments come before any order and scope.
    fn operand_count(self) -> usize {
        match self {
            Self::Update(_) | Self::Store | Self::Initialise => 2,
            Self::CompareValue | Self::CompareThroughPointer => 3,
            _ => 1,
        }
    }
}

/// Replaces every call of `function`, if it is an atomic function.
pub fn lower<'c>(module: &Module<'c>, function: Function<'c>, signature: &Signature) -> bool {
    let Some((action, default_order)) = classify(signature) else {
        return false;
    };
    if signature.parameters.len() < action.operand_count() {
        return false;
    }
    let builder = Builder::new(module.context());
    for call in function.users() {
        if call.callee() != Some(function) {
            continue;
        }
        builder.position_before(call);
        let site = Site::new(module, &builder, call, action, default_order);
        if let Some(result) = site.emit(action) {
            call.replace_all_uses_with(result);
        }
        call.erase();
    }
    true
}

fn classify(signature: &Signature) -> Option<(Action, AtomicOrdering)> {
    let name = signature.name.as_str();
    let action = match name {
        "mem_fence" => Action::FenceOfOrder(LLVMAtomicOrderingAcquireRelease),
        "read_mem_fence" => Action::FenceOfOrder(LLVMAtomicOrderingAcquire),
        "write_mem_fence" => Action::FenceOfOrder(LLVMAtomicOrderingRelease),
        "atomic_work_item_fence" => Action::Fence,
        _ => return classify_access(signature),
    };
    Some((action, LLVMAtomicOrderingSequentiallyConsistent))
}

fn classify_access(signature: &Signature) -> Option<(Action, AtomicOrdering)> {
    let name = &signature.name;
    let name = name
        .strip_prefix("atomic_")
        .or(name.strip_prefix("atom_"))?;
    let Parameter::Pointer(pointee) = signature.parameters.first()? else {
        return None;
    };
    let (scalar, default_order) = match pointee.ty {
        Parameter::Scalar(scalar) => (scalar, LLVMAtomicOrderingMonotonic),
        Parameter::Atomic(scalar) => (scalar, LLVMAtomicOrderingSequentiallyConsistent),
        _ => return None,
    };
    let update = |signed, unsigned, float| {
        Action::Update(match scalar {
            Scalar::Int | Scalar::Long => signed,
            Scalar::Half | Scalar::Float | Scalar::Double => float,
            _ => unsigned,
        })
    };
    let name = name.strip_suffix("_explicit").unwrap_or(name);
    let action = match name.strip_prefix("fetch_").unwrap_or(name) {
        "add" => update(
            LLVMAtomicRMWBinOpAdd,
            LLVMAtomicRMWBinOpAdd,
            LLVMAtomicRMWBinOpFAdd,
        ),
        "sub" => update(
            LLVMAtomicRMWBinOpSub,
            LLVMAtomicRMWBinOpSub,
            LLVMAtomicRMWBinOpFSub,
        ),
        "min" => update(
            LLVMAtomicRMWBinOpMin,
            LLVMAtomicRMWBinOpUMin,
            LLVMAtomicRMWBinOpFMin,
        ),
        "max" => update(
            LLVMAtomicRMWBinOpMax,
            LLVMAtomicRMWBinOpUMax,
            LLVMAtomicRMWBinOpFMax,
        ),
        "and" => Action::Update(LLVMAtomicRMWBinOpAnd),
        "or" => Action::Update(LLVMAtomicRMWBinOpOr),
        "xor" => Action::Update(LLVMAtomicRMWBinOpXor),
        "xchg" | "exchange" => Action::Update(LLVMAtomicRMWBinOpXchg),
        "inc" => Action::Step(LLVMAtomicRMWBinOpAdd),
        "dec" => Action::Step(LLVMAtomicRMWBinOpSub),
        "cmpxchg" => Action::CompareValue,
        "compare_exchange_strong" | "compare_exchange_weak" => Action::CompareThroughPointer,
        "load" => Action::Load,
        "store" => Action::Store,
        "init" => Action::Initialise,
        "flag_test_and_set" => Action::TestAndSet,
        "flag_clear" => Action::Clear,
        _ => return None,
    };
    Some((action, default_order))
}

/// One call.
struct Site<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    operands: Vec<Value<'c>>,
    result_type: Type<'c>,
    order: AtomicOrdering,
    failure_order: AtomicOrdering,
    scope: u32,
}

impl<'a, 'c> Site<'a, 'c> {
    fn new(
        module: &'a Module<'c>,
        builder: &'a Builder<'c>,
        call: Value<'c>,
        action: Action,
        default_order: AtomicOrdering,
    ) -> Self {
        let mut operands = call.arguments();
        let mut options = operands.split_off(action.operand_count()).into_iter();
        let order = options.next().map_or(default_order, ordering);
        let failure_order = match action {
            Action::CompareThroughPointer => options.next().map_or(order, ordering),
            _ => order,
        };
        let is_local = match operands[0].ty().address_space() {
            Some(space) => space == LOCAL_SPACE,
            None => operands[0].as_int() == Some(LOCAL_FENCE_FLAG),
        };
        let scope = if is_local {
            GROUP_SCOPE
        } else {
            options.next().map_or(DEVICE_SCOPE, scope_name)
        };
        Self {
            module,
            builder,
            operands,
            result_type: call.ty(),
            order,
            failure_order: without_release(failure_order),
            scope: builder.context().sync_scope(scope),
        }
    }

    fn emit(&self, action: Action) -> Option<Value<'c>> {
        let (builder, operands) = (self.builder, &self.operands);
        let flag = builder.context().int_type(32);
        match action {
            Action::Update(operation) => return Some(self.update(operation, operands[1])),
            Action::Step(operation) => {
                return Some(self.update(operation, self.result_type.const_int(1)));
            }
            Action::CompareValue => {
                return Some(builder.extract_value(self.compare(operands[1], operands[2]), 0));
            }
            Action::CompareThroughPointer => return Some(self.compare_through_pointer()),
            Action::Load => {
                let load = builder.load(self.result_type, operands[0]);
                load.set_ordering(without_release(self.order));
                return Some(self.scoped(load));
            }
            Action::TestAndSet => {
                let old = self.update(LLVMAtomicRMWBinOpXchg, flag.const_int(1));
                return Some(builder.icmp(gantry_llvm::IntPredicate::LLVMIntNE, old, flag.zero()));
            }
            Action::Store => self.store(operands[1]),
            Action::Clear => self.store(flag.zero()),
            Action::Initialise => drop(builder.store(operands[1], operands[0])),
            Action::Fence if self.order == LLVMAtomicOrderingMonotonic => {}
            Action::Fence => drop(builder.fence(self.order, self.scope)),
            Action::FenceOfOrder(order) => drop(builder.fence(order, self.scope)),
        }
        None
    }

    fn scoped(&self, instruction: Value<'c>) -> Value<'c> {
        instruction.set_sync_scope(self.scope);
        instruction
    }

    fn update(&self, operation: AtomicOperation, value: Value<'c>) -> Value<'c> {
        if operation == LLVMAtomicRMWBinOpFSub {
            // Devices have an instruction only for the sum.
            return self.update(LLVMAtomicRMWBinOpFAdd, self.builder.fneg(value));
        }
        let object = self.operands[0];
        self.scoped(
            self.builder
                .atomic_update(operation, object, value, self.order),
        )
    }

    fn store(&self, value: Value<'c>) {
        let store = self.builder.store(value, self.operands[0]);
        store.set_ordering(match self.order {
            LLVMAtomicOrderingAcquire => LLVMAtomicOrderingMonotonic,
            LLVMAtomicOrderingAcquireRelease => LLVMAtomicOrderingRelease,
            order => order,
        });
        self.scoped(store);
    }

    fn compare(&self, expected: Value<'c>, new: Value<'c>) -> Value<'c> {
        let (object, orders) = (self.operands[0], (self.order, self.failure_order));
        self.scoped(self.builder.compare_exchange(object, expected, new, orders))
    }

    fn compare_through_pointer(&self) -> Value<'c> {
        let (builder, expected, new) = (self.builder, self.operands[1], self.operands[2]);
        // LLVM compares only integers, and C11 compares floats by their bits.
        let bits = builder.context().int_type(new.ty().bits().unwrap_or(64));
        let outcome = self.compare(builder.load(bits, expected), builder.bitcast(new, bits));
        let [found, has_swapped] = [0, 1].map(|field| builder.extract_value(outcome, field));
        if is_private_variable(expected) {
            builder.store(found, expected);
        } else {
            // After a swap, the place of the expected value may belong to another work-item.
            let store = define_store_unless(self.module, expected.ty(), bits);
            builder.call(store, &[has_swapped, expected, found]);
        }
        has_swapped
    }
}

fn is_private_variable(mut pointer: Value<'_>) -> bool {
    while pointer.is_any(&[Opcode::LLVMAddrSpaceCast, Opcode::LLVMGetElementPtr]) {
        pointer = pointer.operand(0);
    }
    pointer.ty().address_space() == Some(PRIVATE_SPACE)
}

/// A function of a flag, a pointer and a value, which stores the value unless the flag is set.
fn define_store_unless<'c>(
    module: &Module<'c>,
    pointer: Type<'c>,
    value: Type<'c>,
) -> Function<'c> {
    let context = module.context();
    let signature = context
        .void_type()
        .function(&[context.int_type(1), pointer, value]);
    let function = module.add_function("__gantry_store_unless", signature);
    function.set_linkage(Linkage::LLVMInternalLinkage);
    let [flag, pointer, value] = [0, 1, 2].map(|index| function.parameters()[index]);
    let [start, store, end] = [(); 3].map(|()| function.append_block());
    let builder = Builder::new(context);
    builder.position_at_end(start);
    builder.branch_if(flag, end, store);
    builder.position_at_end(store);
    builder.store(value, pointer);
    builder.branch(end);
    builder.position_at_end(end);
    builder.ret(None);
    function
}

/// From a `memory_order`.
fn ordering(order: Value<'_>) -> AtomicOrdering {
    match order.as_int() {
        Some(0) => LLVMAtomicOrderingMonotonic,
        Some(1 | 2) => LLVMAtomicOrderingAcquire,
        Some(3) => LLVMAtomicOrderingRelease,
        Some(4) => LLVMAtomicOrderingAcquireRelease,
        _ => LLVMAtomicOrderingSequentiallyConsistent,
    }
}

fn without_release(order: AtomicOrdering) -> AtomicOrdering {
    match order {
        LLVMAtomicOrderingRelease => LLVMAtomicOrderingMonotonic,
        LLVMAtomicOrderingAcquireRelease => LLVMAtomicOrderingAcquire,
        order => order,
    }
}

/// From a `memory_scope`: work-item, work-group, device, all devices, sub-group.
fn scope_name(scope: Value<'_>) -> &'static str {
    match scope.as_int() {
        Some(0 | 1 | 4) => GROUP_SCOPE,
        Some(2) => DEVICE_SCOPE,
        _ => "",
    }
}
