//! A construct's list items, with user-defined mappers expanded.

use std::ffi::c_char;
use std::ops::Range;

use gantry_core::{Error, Result};

use crate::abi::{Clauses, Mapper, Stride, fields, slice};
use crate::failure::refusal;

const MAX_DIMENSIONS: u64 = 16;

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
    /// Maps nothing, but attaches the pointer at `base` to the object at `begin`.
    pub(crate) const ATTACH: u64 = 0x4000;
    pub(crate) const STRIDED: u64 = 1 << 44;
    /// The bits from here up are one more than the index of the struct that the item is part of.
    pub(crate) const PARENT_SHIFT: u32 = 48;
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

    /// Adds the item to an error's message, by name if the program was built with `-g`.
    pub(crate) fn blame(&self, error: Error) -> Error {
        // SAFETY: the name is null or clang's.
        let name = unsafe { fields(self.name) }.into_iter().next();
        let what = match name.filter(|name| name != "unknown") {
            Some(name) => format!("{name} ({} bytes)", self.size),
            None => format!("{} bytes at {:#x}", self.size, self.begin),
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
            let is_plain = mappers.iter().all(Option::is_none)
                && !written.iter().any(|item| item.has(flag::STRIDED));
            let expanded = (!is_plain).then(|| expand(&written, mappers)).transpose()?;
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
/// Both lists are what clang passed; `mappers` may be empty.
unsafe fn expand(written: &[Item], mappers: &[Option<Mapper>]) -> Result<Vec<Item>> {
    let mut expanded = Vec::new();
    for (index, item) in written.iter().enumerate() {
        let pieces = if item.has(flag::STRIDED) {
            let parent = item.parent().and_then(|parent| written.get(parent));
            // SAFETY: the caller's promise.
            unsafe { unstride(item, parent) }?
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

/// The contiguous pieces of a strided section, whose `begin` and `size` describe its dimensions.
unsafe fn unstride(item: &Item, parent: Option<&Item>) -> Result<Vec<Item>> {
    // Where it should pass the number of dimensions, clang 22 then passes that of the bytes.
    if item.size > MAX_DIMENSIONS {
        let cause = "clang cannot describe a strided section whose length is not a constant";
        return Err(refusal(cause));
    }
    // SAFETY: clang passes `size` dimensions, outermost first; the last is the element itself.
    let dimensions = unsafe { slice(item.begin as *const Stride, item.size) };
    let Some((element, dimensions)) = dimensions.split_last() else {
        return Ok(Vec::new());
    };
    let mut starts = vec![item.base];
    for (depth, dimension) in dimensions.iter().enumerate() {
        // The offset counts rows, but clang passes only the stride times a row's size. That size is
        // known for the innermost dimension; elsewhere a stride of one is assumed.
        let is_innermost = depth + 1 == dimensions.len();
        let row_bytes = if is_innermost {
            element.stride
        } else {
            dimension.stride
        };
        let first = dimension.offset * row_bytes;
        let rows = |start: u64| {
            (0..dimension.count).map(move |row| start + first + row * dimension.stride)
        };
        starts = starts.into_iter().flat_map(rows).collect();
    }
    let size = element.count * element.stride;
    // A member's base is that of its struct, and not of its array. The struct's own item tells
    // where the section starts, but only if it stands for that first element alone.
    let shift = match (parent, starts.first()) {
        (Some(parent), Some(first)) if parent.size == size => parent.begin.wrapping_sub(*first),
        (Some(_), Some(_)) => {
            return Err(refusal(
                "clang does not say where a strided section lies among other members of its \
                 struct; update it in a directive of its own",
            ));
        }
        _ => 0,
    };
    let mut pieces: Vec<Item> = Vec::new();
    for begin in starts.into_iter().map(|start| start.wrapping_add(shift)) {
        match pieces.last_mut() {
            Some(last) if last.range().end == begin => last.size += size,
            _ => pieces.push(Item {
                begin,
                size,
                flags: item.flags & !flag::STRIDED,
                ..*item
            }),
        }
    }
    Ok(pieces)
}
