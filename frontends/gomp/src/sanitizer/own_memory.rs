//! The sections that libgomp has mapped on a device with memory of its own.
//!
//! libgomp puts a construct's items side by side in one block. So they are given a larger alignment,
//! which leaves a margin after each.

use std::ffi::c_int;
use std::ops::Range;

use gantry_core::abi::{GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST, GantryCopyDirection};
use gantry_watch::Section;

use crate::map_list::{Item, kind};
use crate::target::Target;
use crate::{libgomp, slot};

const MARGIN_BYTES: u64 = 1 << 10;
/// Each item may waste this much of the device's addresses.
const MAX_ALIGNMENT: usize = 64 << 20;
/// If the host runs the region after all, libgomp puts first-private items on the stack.
const MAX_STACK_ALIGNMENT: usize = 64 << 10;

/// An item that a construct is about to map.
pub(super) struct Fresh {
    item: Item,
    /// The room that it will have on either side.
    margin: u64,
}

/// What to add to the end of each block.
pub(crate) fn margin(target: &Target) -> u64 {
    if super::watches(target) {
        MARGIN_BYTES
    } else {
        0
    }
}

pub(super) fn declare_variables(target: &Target) {
    for copy in &target.copies {
        for (host, [start, end]) in copy.variables.iter().zip(copy.device_variables()) {
            add_section(host.clone(), start, start..end);
        }
    }
}

pub(crate) fn note_copy(direction: GantryCopyDirection, from: u64, to: u64, size: u64) {
    match direction {
        GANTRY_COPY_TO_DEVICE => gantry_watch::copied(from..from + size),
        GANTRY_COPY_TO_HOST => gantry_watch::copied(to..to + size),
        _ => {}
    }
}

/// The question would start the device for OpenMP, after which OpenACC could not.
fn is_present(target: &Target, item: &Item) -> bool {
    target.holds_data()
        && (libgomp::get().is_present)(item.address as u64, target.number as c_int) != 0
}

/// Returns the items that a construct is about to map, and the kinds that it should have instead.
pub(super) fn plan(items: &[Item]) -> (Vec<Fresh>, Option<Vec<u16>>) {
    let (mut members, mut sizes) = (0..0, vec![size_of_val(&0usize) * items.len()]);
    let mut is_member = Vec::new();
    for (index, item) in items.iter().enumerate() {
        is_member.push(members.contains(&index));
        if kind::STRUCTS.contains(&item.kind()) {
            members = index + 1..(index + 1 + item.size).min(items.len());
            // Releases of libgomp differ in where they start a struct's copy.
            let parts = items[members.clone()].iter().map(|it| it.bytes());
            let (start, end) = (parts.clone().map(|it| it.start), parts.map(|it| it.end));
            let (start, end) = (start.min().unwrap_or(0), end.max().unwrap_or(0));
            sizes.extend([end - start, end.saturating_sub(item.address)]);
        } else if !is_member[index] && item.kind() != kind::INTEGER {
            sizes.push(item.bytes().len());
        }
    }
    let alignment = alignment_for(items, &sizes);
    let (mut fresh, mut kinds) = (Vec::new(), Vec::new());
    for (&item, is_member) in items.iter().zip(is_member) {
        let (item, margin) = match alignment {
            Some(bytes) if !is_member => {
                (item.aligned_to(bytes.max(item.alignment())), MARGIN_BYTES)
            }
            _ => (item, 0),
        };
        kinds.push(item.kind_and_alignment);
        let is_mapped = || slot::host_code_targets().all(|target| is_present(target, &item));
        if item.is_data() && !item.bytes().is_empty() && !is_mapped() {
            fresh.push(Fresh { item, margin });
        }
    }
    let changes_kinds = alignment.is_some() && !items.is_empty();
    (fresh, changes_kinds.then_some(kinds))
}

/// The least that leaves room for two margins after each of `sizes`.
fn alignment_for(items: &[Item], sizes: &[usize]) -> Option<usize> {
    let has_private = items.iter().any(|it| it.kind() == kind::FIRSTPRIVATE);
    let most = if has_private {
        MAX_STACK_ALIGNMENT
    } else {
        MAX_ALIGNMENT
    };
    let room = 2 * MARGIN_BYTES as usize;
    let leaves_room = |alignment: &usize| {
        let mut taken = sizes.iter().filter(|size| **size > 0);
        taken.all(|size| size.next_multiple_of(*alignment) - size >= room)
    };
    let powers = std::iter::successors(Some(2 * room), |it| Some(2 * it));
    powers.take_while(|it| *it <= most).find(leaves_room)
}

/// Takes the items from [`plan`], once libgomp has mapped them. libgomp's lock must be free.
pub(super) fn add_sections(fresh: &[Fresh]) {
    for target in slot::host_code_targets() {
        for Fresh { item, margin } in fresh.iter().filter(|it| is_present(target, &it.item)) {
            let (device, size) = (device_address(target, item), item.size as u64);
            let block = target.block_at(device).filter(|it| device + size <= it.end);
            let Some(block) = block.filter(|_| !gantry_watch::is_mapped(device)) else {
                continue;
            };
            let reserved =
                (device - margin).max(block.start)..(device + size + margin).min(block.end);
            add_section(
                item.address as u64..item.bytes().end as u64,
                device,
                reserved,
            );
        }
    }
}

fn add_section(host: Range<u64>, device: u64, reserved: Range<u64>) {
    gantry_watch::map(Section {
        host,
        device,
        reserved,
        name: None,
        shows_copies: true,
    });
}

/// By `use_device_ptr`, since GCC 12 has no routine for it.
fn device_address(target: &Target, item: &Item) -> u64 {
    let (libgomp, mut address) = (libgomp::get(), item.address);
    let kind = u16::from(kind::USE_DEVICE_PTR);
    // SAFETY: this is a data region with one item, which is present.
    unsafe {
        (libgomp.begin_data)(target.number as c_int, 1, &mut address, &0, &kind);
        (libgomp.end_data)();
    }
    address as u64
}
