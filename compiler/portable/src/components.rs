//! Narrows an access of some of a vector's components to just those.
//!
//! Clang writes `p->y = 1` as a load of the whole vector, a change and a store. That would undo
//! what another work-item writes to `p->x` meanwhile.

use gantry_llvm::{Builder, IntPredicate::LLVMIntULT, Module, Opcode::*, Value};

use crate::space;

/// Runs before any pass, while each access still has the form that its expression gave it.
///
/// A whole read is harmless and often faster, so it stays unless the program `is_checked`. That of a
/// single component is also narrowed beside a narrow store, which a processor could not forward to it.
pub fn narrow(module: &Module<'_>, is_checked: bool) {
    let builder = Builder::new(module.context());
    for function in module.functions() {
        let stores = function.instructions().into_iter();
        let updates = Vec::from_iter(stores.filter_map(Update::ending_in));
        updates.iter().for_each(|update| update.narrow(&builder));
        let is_wanted =
            |part: &Value<'_>| is_checked || (!updates.is_empty() && part.is(LLVMExtractElement));
        let parts = function.instructions().into_iter().filter(is_wanted);
        for part in Vec::from_iter(parts.filter(is_partial_read)) {
            narrow_read(&builder, part);
        }
    }
}

fn is_shared_load(value: Value<'_>) -> bool {
    value.is(LLVMLoad)
        && !value.is_atomic()
        && value.operand(0).ty().address_space() != Some(space::PRIVATE)
        && value.ty().is_vector()
        && value.ty().element().bits().is_some_and(|bits| bits >= 8)
}

/// A vector that is loaded, changed in part, and stored where it was.
struct Update<'c> {
    load: Value<'c>,
    /// From the last to the first. Each works on its first operand.
    changes: Vec<Value<'c>>,
    store: Value<'c>,
}

impl<'c> Update<'c> {
    fn ending_in(store: Value<'c>) -> Option<Self> {
        let mut load = store.is(LLVMStore).then(|| store.operand(0))?;
        let mut changes = Vec::new();
        while load.is_any(&[LLVMInsertElement, LLVMShuffleVector]) {
            changes.push(load);
            load = load.operand(0);
        }
        let is_update = !changes.is_empty()
            && is_shared_load(load)
            && load.operand(0) == store.operand(1)
            && changes.iter().all(|change| change.ty() == load.ty())
            && is_unwritten_between(load, store);
        is_update.then_some(Self {
            load,
            changes,
            store,
        })
    }

    /// Whether a change gives the component a value. An index that is no constant may be any.
    fn may_change(change: Value<'c>, component: u64) -> bool {
        if change.is(LLVMShuffleVector) {
            let source = change.shuffle_mask()[component as usize];
            return source.is_some_and(|source| u64::from(source) != component);
        }
        let index = change.operand(2).as_unsigned();
        index.is_none_or(|index| index == component)
    }

    fn narrow(&self, builder: &Builder<'c>) {
        builder.position_before(self.store);
        let count = self.load.ty().element_count();
        let indices = match self.changes[..] {
            [only] if only.is(LLVMInsertElement) => vec![only.operand(2)],
            _ => (0..count)
                .filter(|&at| self.changes.iter().any(|&it| Self::may_change(it, at)))
                .map(|at| builder.context().int_type(32).const_int(at as i64))
                .collect(),
        };
        if indices.len() as u64 == count {
            return;
        }
        for index in indices {
            let last = self.changes[0];
            let value = if last.is(LLVMInsertElement) && last.operand(2) == index {
                last.operand(1)
            } else {
                component_of(builder, last, index)
            };
            let (place, alignment) = place_of(builder, self.load, index);
            let store = builder.store_aligned(value, place, alignment);
            store.set_volatile(self.store.is_volatile());
        }
        self.store.erase();
        for &unused in self.changes.iter().chain([&self.load]) {
            if unused.users().is_empty() {
                unused.erase();
            }
        }
    }
}

/// Whether `user` follows `load` in its block, with nothing between that may write.
fn is_unwritten_between<'c>(load: Value<'c>, user: Value<'c>) -> bool {
    let may_write =
        |it: Value<'c>| it.is_call() || it.is_atomic() || it.is_any(&[LLVMStore, LLVMFence]);
    let mut later = std::iter::successors(load.next_instruction(), |it| it.next_instruction());
    later.find(|&it| it == user || may_write(it)) == Some(user)
}

/// Looks through a shuffle, so that the vector which was loaded falls out of use.
fn component_of<'c>(builder: &Builder<'c>, vector: Value<'c>, index: Value<'c>) -> Value<'c> {
    let at = index.as_unsigned().filter(|_| vector.is(LLVMShuffleVector));
    let Some(source) = at.and_then(|at| vector.shuffle_mask()[at as usize]) else {
        return builder.extract_element(vector, index);
    };
    let count = vector.operand(0).ty().element_count() as u32;
    let index = index.ty().const_int((source % count).into());
    builder.extract_element(vector.operand((source / count) as usize), index)
}

/// The address and the alignment of a component of what `load` reads. A wild index stays inside it.
fn place_of<'c>(builder: &Builder<'c>, load: Value<'c>, index: Value<'c>) -> (Value<'c>, u32) {
    let (element, long) = (load.ty().element(), builder.context().int_type(64));
    let index = builder.int_cast(index, long, false);
    let count = long.const_int(load.ty().element_count() as i64);
    let index = builder.select(builder.icmp(LLVMIntULT, index, count), index, long.zero());
    let bytes = element.bits().map_or(1, |bits| bits / 8);
    let offset = index.as_unsigned().map_or(bytes, |at| at as u32 * bytes);
    let alignment = 1 << (load.alignment() | offset).trailing_zeros();
    let place = builder.gep_in_bounds(element, load.operand(0), &[index]);
    (place, alignment)
}

/// Whether this takes fewer components than all from a load that has no other use.
fn is_partial_read(part: &Value<'_>) -> bool {
    if !part.is_any(&[LLVMExtractElement, LLVMShuffleVector]) {
        return false;
    }
    let load = part.operand(0);
    let is_swizzle =
        || part.operand(1).is_undefined() && part.ty().element_count() < load.ty().element_count();
    is_shared_load(load)
        && load.users() == [*part]
        && (part.is(LLVMExtractElement) || is_swizzle())
        && is_unwritten_between(load, *part)
}

fn narrow_read<'c>(builder: &Builder<'c>, part: Value<'c>) {
    let (whole, int) = (part.operand(0), builder.context().int_type(32));
    builder.position_before(part);
    let read = |index| {
        let (place, alignment) = place_of(builder, whole, index);
        let load = builder.load_aligned(whole.ty().element(), place, alignment);
        load.set_volatile(whole.is_volatile());
        load
    };
    let mut value = part.ty().poison();
    if part.is(LLVMExtractElement) {
        value = read(part.operand(1));
    } else {
        let exists = |source: &u32| u64::from(*source) < whole.ty().element_count();
        for (at, source) in (0..).zip(part.shuffle_mask()) {
            if let Some(source) = source.filter(exists) {
                let component = read(int.const_int(source.into()));
                value = builder.insert_element(value, component, int.const_int(at));
            }
        }
    }
    part.replace_all_uses_with(value);
    part.erase();
    whole.erase();
}
