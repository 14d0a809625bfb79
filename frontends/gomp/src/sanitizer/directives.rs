//! The hooks on the calls that gcc emits for directives, and on OpenACC's routines for data.

use std::cell::RefCell;
use std::ffi::c_int;

use gantry_watch::{Call, Hook, Region};

use super::table::{self, Lifetime, Mapped};
use crate::attachment::HOST_FALLBACK;
use crate::map_list::{self, Item, kind};

const FLAG_NOWAIT: usize = 1;
const FLAG_EXIT_DATA: usize = 2;

thread_local! {
    /// What each open data region has mapped.
    static OPEN: RefCell<Vec<Mapped>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn hook(name: &str) -> Option<Hook> {
    Some(match name {
        "GOMP_target_ext" => |call| refusing_nowait(call, 6, region),
        "GOACC_parallel_keyed" => region,
        "GOMP_target_data_ext" | "GOACC_data_start" => begin_data,
        "GOMP_target_end_data" | "GOACC_data_end" => end_data,
        "GOMP_target_update_ext" => |call| refusing_nowait(call, 5, update),
        "GOACC_update" => update,
        "GOMP_target_enter_exit_data" => |call| match call.arguments[5] & FLAG_EXIT_DATA {
            0 => refusing_nowait(call, 5, enter),
            _ => refusing_nowait(call, 5, exit),
        },
        "GOACC_enter_data" => enter,
        "GOACC_exit_data" => exit,
        "GOACC_enter_exit_data" | "GOACC_declare" => |call| {
            gantry_watch::give_up("it has an OpenACC `declare`, or is from GCC 11 or earlier");
            call.forward()
        },
        _ => return routine_hook(name.strip_suffix("_async").unwrap_or(name)),
    })
}

fn routine_hook(name: &str) -> Option<Hook> {
    Some(match name.strip_prefix("acc_")? {
        "copyin" | "pcopyin" | "present_or_copyin" | "create" | "pcreate" | "present_or_create" => {
            |call| {
                routine(call, kind::ALLOC, |it| {
                    _ = table::enter(it, Lifetime::Dynamic)
                })
            }
        }
        "copyout" => |call| routine(call, kind::FROM, table::exit),
        "copyout_finalize" => |call| routine(call, kind::FORCE_FROM, table::exit),
        "delete" => |call| routine(call, kind::RELEASE, table::exit),
        "delete_finalize" => |call| routine(call, kind::DELETE, table::exit),
        "update_self" | "update_device" => |call| routine(call, kind::FROM, table::update),
        _ => return None,
    })
}

fn routine(call: &Call, kind: u8, apply: fn(&[Item])) -> usize {
    let [address, size, ..] = call.arguments;
    apply(&[Item {
        address,
        size,
        kind_and_alignment: kind.into(),
    }]);
    call.forward()
}

/// libgomp maps for such a construct at a time that no hook sees. `flags` is that argument's index.
fn refusing_nowait(call: &Call, flags: usize, hook: Hook) -> usize {
    if call.arguments[flags] & FLAG_NOWAIT != 0 {
        gantry_watch::give_up("gcc has built it, and it has a `nowait` construct");
    }
    hook(call)
}

/// The map that starts at the argument with this index. An `if` clause that is false empties it.
fn items(call: &Call, first: usize) -> Vec<Item> {
    // OpenACC passes the complement of its flags, of which the lowest asks for the host.
    if call.arguments[0] as c_int == HOST_FALLBACK {
        return Vec::new();
    }
    let map = std::array::from_fn(|index| call.arguments[first + index]);
    // SAFETY: gcc has passed them.
    unsafe { map_list::items(map) }.collect()
}

fn region(call: &Call) -> usize {
    let ([_, _, count, addresses, ..], items) = (call.arguments, items(call, 2));
    let mut region = Region::started_by(call);
    region.lent = table::lent(&items);
    (region.lent).push(addresses as u64..(addresses + count * size_of::<usize>()) as u64);
    let mapped = table::enter(&items, Lifetime::Structured);
    let outcome = gantry_watch::run_region(region, || call.forward());
    table::leave(mapped);
    outcome
}

fn begin_data(call: &Call) -> usize {
    let mapped = table::enter(&items(call, 1), Lifetime::Structured);
    let _ = OPEN.try_with(|open| open.borrow_mut().push(mapped));
    call.forward()
}

fn end_data(call: &Call) -> usize {
    if let Ok(Some(mapped)) = OPEN.try_with(|open| open.borrow_mut().pop()) {
        table::leave(mapped);
    }
    call.forward()
}

fn enter(call: &Call) -> usize {
    table::enter(&items(call, 1), Lifetime::Dynamic);
    call.forward()
}

fn exit(call: &Call) -> usize {
    table::exit(&items(call, 1));
    call.forward()
}

fn update(call: &Call) -> usize {
    table::update(&items(call, 1));
    call.forward()
}
