//! The hooks on the calls that gcc emits for directives, and on OpenACC's routines for data.

use std::cell::RefCell;
use std::ffi::c_int;

use gantry_watch::{Call, Hook, Region};

use super::shared_memory::{self, Lifetime, Mapped};
use super::{Memory, expect_region, memory, own_memory};
use crate::attachment::HOST_FALLBACK;
use crate::map_list::{self, Item, kind};

const FLAG_NOWAIT: usize = 1;
const FLAG_EXIT_DATA: usize = 2;
/// The index of the first of a map's four arguments.
const DATA_MAP: usize = 1;
const REGION_MAP: usize = 2;

thread_local! {
    /// What each open data region has mapped in shared memory.
    static OPEN: RefCell<Vec<Mapped>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn hook(name: &str) -> Option<Hook> {
    Some(match name {
        "GOMP_target_ext" => |call| unless_deferred(call, REGION_MAP, region),
        "GOACC_parallel_keyed" => region,
        "GOMP_target_data_ext" | "GOACC_data_start" => begin_data,
        "GOMP_target_end_data" | "GOACC_data_end" => end_data,
        "GOMP_target_update_ext" => |call| unless_deferred(call, DATA_MAP, update),
        "GOACC_update" => update,
        "GOMP_target_enter_exit_data" => |call| match flags(call, DATA_MAP) & FLAG_EXIT_DATA {
            0 => unless_deferred(call, DATA_MAP, enter),
            _ => unless_deferred(call, DATA_MAP, exit),
        },
        "GOACC_enter_data" => enter,
        "GOACC_exit_data" => exit,
        "GOACC_enter_exit_data" | "GOACC_declare" => {
            |call| unfollowed(call, "an OpenACC `declare`, or directives of GCC 11")
        }
        _ => return routine_hook(name.strip_suffix("_async").unwrap_or(name)),
    })
}

fn routine_hook(name: &str) -> Option<Hook> {
    Some(match name.strip_prefix("acc_")? {
        "copyin" | "pcopyin" | "present_or_copyin" | "create" | "pcreate" | "present_or_create" => {
            |call| enter_items(&[argument(call, kind::ALLOC)], |_| call.forward())
        }
        "copyout" => |call| follow(call, &[argument(call, kind::FROM)], shared_memory::exit),
        "delete" => |call| follow(call, &[argument(call, kind::RELEASE)], shared_memory::exit),
        "copyout_finalize" => |call| {
            follow(
                call,
                &[argument(call, kind::FORCE_FROM)],
                shared_memory::exit,
            )
        },
        "delete_finalize" => {
            |call| follow(call, &[argument(call, kind::DELETE)], shared_memory::exit)
        }
        "update_self" | "update_device" => {
            |call| follow(call, &[argument(call, kind::FROM)], shared_memory::update)
        }
        _ => return None,
    })
}

/// The item that a routine is given.
fn argument(call: &Call, kind: u8) -> Item {
    let [address, size, ..] = call.arguments;
    Item {
        address,
        size,
        kind_and_alignment: kind.into(),
    }
}

/// An `if` clause that is false empties the map.
fn items(call: &Call, map: usize) -> Vec<Item> {
    // OpenACC passes the complement of its flags, of which the lowest asks for the host.
    if call.arguments[0] as c_int == HOST_FALLBACK {
        return Vec::new();
    }
    // SAFETY: gcc has passed them.
    unsafe { map_list::items(std::array::from_fn(|index| call.arguments[map + index])) }.collect()
}

fn flags(call: &Call, map: usize) -> usize {
    call.arguments[map + 4]
}

/// Passes the call on, with other kinds for its items.
fn forward_with(call: &Call, map: usize, kinds: Option<&[u16]>) -> usize {
    let mut call = call.clone();
    if let Some(kinds) = kinds {
        call.arguments[map + 3] = kinds.as_ptr() as usize;
    }
    call.forward()
}

/// libgomp maps for a `nowait` construct at a time that no hook sees.
fn unless_deferred(call: &Call, map: usize, hook: Hook) -> usize {
    match flags(call, map) & FLAG_NOWAIT {
        0 => hook(call),
        _ => unfollowed(call, "a `nowait` construct"),
    }
}

fn unfollowed(call: &Call, what: &str) -> usize {
    if memory() == Some(Memory::Shared) {
        shared_memory::lose_track(what);
    }
    call.forward()
}

/// In memory of its own, the device shows its copies and releases itself.
fn follow(call: &Call, items: &[Item], apply: fn(&[Item])) -> usize {
    if memory() == Some(Memory::Shared) {
        apply(items);
    }
    call.forward()
}

fn region(call: &Call) -> usize {
    let (items, mut region) = (items(call, REGION_MAP), Region::started_by(call));
    match memory() {
        None => call.forward(),
        Some(Memory::Own) => {
            let (fresh, kinds) = own_memory::plan(&items);
            expect_region(region, fresh, || {
                forward_with(call, REGION_MAP, kinds.as_deref())
            })
        }
        Some(Memory::Shared) => {
            let [count, addresses] = [0, 1].map(|index| call.arguments[REGION_MAP + index] as u64);
            region.lent = shared_memory::lent(&items);
            (region.lent).push(addresses..addresses + count * size_of::<usize>() as u64);
            let mapped = shared_memory::enter(&items, Lifetime::Structured);
            let outcome = expect_region(region, Vec::new(), || call.forward());
            shared_memory::leave(mapped);
            outcome
        }
    }
}

fn begin_data(call: &Call) -> usize {
    if memory() != Some(Memory::Shared) {
        return enter(call);
    }
    let mapped = shared_memory::enter(&items(call, DATA_MAP), Lifetime::Structured);
    let _ = OPEN.try_with(|open| open.borrow_mut().push(mapped));
    call.forward()
}

fn end_data(call: &Call) -> usize {
    if let Ok(Some(mapped)) = OPEN.try_with(|open| open.borrow_mut().pop()) {
        shared_memory::leave(mapped);
    }
    call.forward()
}

fn enter(call: &Call) -> usize {
    enter_items(&items(call, DATA_MAP), |kinds| {
        forward_with(call, DATA_MAP, kinds)
    })
}

fn enter_items(items: &[Item], forward: impl FnOnce(Option<&[u16]>) -> usize) -> usize {
    match memory() {
        None => forward(None),
        Some(Memory::Own) => {
            let (fresh, kinds) = own_memory::plan(items);
            let outcome = forward(kinds.as_deref());
            own_memory::add_sections(&fresh);
            outcome
        }
        Some(Memory::Shared) => {
            shared_memory::enter(items, Lifetime::Dynamic);
            forward(None)
        }
    }
}

fn exit(call: &Call) -> usize {
    follow(call, &items(call, DATA_MAP), shared_memory::exit)
}

fn update(call: &Call) -> usize {
    follow(call, &items(call, DATA_MAP), shared_memory::update)
}
