//! A construct's list items, with user-defined mappers expanded.

use std::ffi::c_char;
use std::ops::Range;

use gantry_core::{Error, Result};

use super::strided;
use crate::abi::{Clauses, Mapper, fields, slice};
use crate::failure::refusal;
use crate::launch_abi;

pub(crate) const POINTER_BYTES: u64 = 8;

/// The bits of a map type.
pub(crate) mod flag {
    pub(crate) const TO: u64 = 0x1;
    pub(crate) const FROM: u64 = 0x2;
    pub(crate) const ALWAYS: u64 = 0x4;
    pub(crate) const DELETE: u64 = 0x8;
    /// `base` is the address of a pointer, and the item is what that points at.
    pub(crate) const POINTER_AND_OBJECT: u64 = 0x10;
    pub(crate) const PARAMETER: u64 = 0x20;
    /// The program wants the device address written over `base`.
    pub(crate) const RETURN: u64 = 0x40;
    pub(crate) const PRIVATE: u64 = 0x80;
    pub(crate) const LITERAL: u64 = 0x100;
    pub(crate) const IMPLICIT: u64 = 0x200;
    pub(crate) const CLOSE: u64 = 0x400;
    pub(crate) const PRESENT: u64 = 0x1000;
    pub(crate) const HOLD: u64 = 0x2000;
    /// Maps nothing, but attaches the pointer at `base` to the object at `begin`. With
    /// [`PRIVATE`], the region gets an attached copy of that pointer.
    pub(crate) const ATTACH: u64 = 0x4000;
    /// With [`RETURN`]: a pointer to nothing that is mapped becomes null.
    pub(crate) const NULLIFY: u64 = 0x8000;
    pub(crate) const STRIDED: u64 = 1 << 44;
    /// The bits from here up are one more than the index of the struct that the item is part of.
    pub(crate) const PARENT_SHIFT: u32 = 48;
    /// The bits that clang 18 to 23 never set.
    pub(super) const UNKNOWN: u64 = (1 << PARENT_SHIFT) - (NULLIFY << 1) - STRIDED;
}

/// One list item. Its addresses are the program's own, valid for as long as its construct's call.
#[derive(Clone, Copy)]
pub(crate) struct Item {
    pub(crate) base: u64,
    pub(crate) begin: u64,
    pub(crate) size: u64,
    pub(crate) flags: u64,
    pub(crate) name: *const c_char,
}

impl Item {
    pub(crate) fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.begin..self.begin.saturating_add(self.size)
    }

    /// The index of the item for the struct that this one is part of.
    fn parent(&self) -> Option<usize> {
        ((self.flags >> flag::PARENT_SHIFT) as usize).checked_sub(1)
    }

    pub(super) fn is_member(&self) -> bool {
        self.parent().is_some()
    }

    /// Whether it takes part in reference counting.
    pub(super) fn is_storage(&self) -> bool {
        !self.has(flag::LITERAL | flag::PRIVATE | flag::ATTACH)
    }

    /// Whether it stands for something that the lambda at `index` has captured by reference.
    pub(crate) fn is_capture_of(&self, index: usize) -> bool {
        let kind = flag::POINTER_AND_OBJECT | flag::LITERAL | flag::IMPLICIT;
        self.flags & kind == kind && self.parent() == Some(index)
    }

    /// The address that the program counts from to reach the item: that of its array or struct,
    /// or the value of its pointer.
    pub(crate) fn base_address(&self) -> u64 {
        if !self.has(flag::POINTER_AND_OBJECT | flag::ATTACH) {
            return self.base;
        }
        // SAFETY: for these items, `base` is the address of one of the program's pointers.
        unsafe { (self.base as *const u64).read_unaligned() }
    }

    /// The base address on a device where `device_begin` corresponds to `begin`.
    pub(crate) fn base_for(&self, device_begin: u64) -> u64 {
        device_begin.wrapping_sub(self.begin.wrapping_sub(self.base_address()))
    }

    /// The size of the pointer at `base`. In Fortran, that is the first field of a descriptor.
    pub(crate) fn pointer_bytes(&self) -> u64 {
        if self.has(flag::ATTACH) {
            self.size.max(POINTER_BYTES)
        } else {
            POINTER_BYTES
        }
    }

    /// The item as the source writes it, if the program was built with `-g`.
    pub(super) fn source_text(&self) -> Option<String> {
        // SAFETY: the name is null or clang's.
        let name = unsafe { fields(self.name) }.into_iter().next();
        name.filter(|name| name != "unknown")
    }

    /// Adds the item to an error's message.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let what = match (self.source_text(), self.has(flag::STRIDED)) {
            (Some(name), false) => format!("{name} ({} bytes)", self.size),
            (Some(name), true) => name,
            (None, false) => format!("{} bytes at {:#x}", self.size, self.begin),
            (None, true) => format!("a section of the array at {:#x}", self.base),
        };
        Error::new(error.kind(), format!("{what}: {error}"))
    }
}

pub(crate) struct Items {
    written: Vec<Item>,
    /// `None` if that is the same as what was written.
    expanded: Option<Vec<Item>>,
}

impl Items {
    /// # Safety
    ///
    /// `clauses` is what clang passed, with `count` items.
    pub(crate) unsafe fn read(count: usize, clauses: Clauses) -> Result<Self> {
        let optional = |is_null: bool| if is_null { 0 } else { count };
        // SAFETY: the caller's promise.
        unsafe {
            let names = slice(clauses.names, optional(clauses.names.is_null()));
            let mappers = slice(clauses.mappers, optional(clauses.mappers.is_null()));
            let item = |index: usize| Item {
                base: *clauses.bases.add(index),
                begin: *clauses.begins.add(index),
                size: *clauses.sizes.add(index),
                flags: *clauses.types.add(index),
                name: names.get(index).copied().unwrap_or(std::ptr::null()),
            };
            let written: Vec<Item> = (0..count).map(item).collect();
            if let Some(item) = written.iter().find(|item| item.has(flag::UNKNOWN)) {
                return Err(item.blame(refusal(format_args!(
                    "its map type has the bits {:#x}, which Gantry does not know",
                    item.flags & flag::UNKNOWN
                ))));
            }
            let is_plain = mappers.iter().all(Option::is_none)
                && !written.iter().any(|item| item.has(flag::STRIDED));
            let expanded = || expand(&written, mappers, clauses.types as usize);
            let expanded = (!is_plain).then(expanded).transpose()?;
            Ok(Self { written, expanded })
        }
    }

    /// The items as the construct lists them.
    pub(crate) fn written(&self) -> &[Item] {
        &self.written
    }

    pub(super) fn expanded(&self) -> &[Item] {
        self.expanded.as_deref().unwrap_or(&self.written)
    }
}

/// Replaces strided sections by their pieces, and items that have a mapper by what that lists.
///
/// # Safety
///
/// Both lists are what clang passed; `mappers` may be empty. `origin` is an address in the
/// construct's file.
unsafe fn expand(written: &[Item], mappers: &[Option<Mapper>], origin: usize) -> Result<Vec<Item>> {
    let mut expanded = Vec::new();
    for (index, item) in written.iter().enumerate() {
        let pieces = if item.has(flag::STRIDED) {
            let parent = item.parent().and_then(|parent| written.get(parent));
            let is_exact = launch_abi::describes_sections_in_bytes(origin);
            // SAFETY: the caller's promise.
            unsafe { strided::pieces(item, parent, is_exact) }.map_err(|error| item.blame(error))?
        } else {
            vec![*item]
        };
        let mapper = mappers.get(index).copied().flatten();
        let Some(mapper) = mapper.filter(|_| item.is_storage()) else {
            expanded.extend(pieces);
            continue;
        };
        for it in pieces {
            let mut parts: Vec<Item> = Vec::new();
            let handle = (&raw mut parts).cast();
            // SAFETY: the mapper is this item's, and passes the handle back with each part.
            unsafe { mapper(handle, it.base, it.begin, it.size, it.flags, it.name) };
            expanded.append(&mut parts);
        }
    }
    Ok(expanded)
}
