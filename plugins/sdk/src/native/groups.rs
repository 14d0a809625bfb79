//! Running the work-groups of a compiled kernel.

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::NonNull;

use crate::abi::*;
use crate::{Error, Launch, Result, os};

use super::call;

const ALIGNMENT: u64 = 128;
const MAX_SCRATCH_BYTES: u64 = 4 << 30;
/// A thread keeps no more scratch memory than this between jobs.
const KEPT_SCRATCH_BYTES: usize = 4 << 20;
/// The most work-items in a group of a kernel that cannot observe its groups.
const FREE_GROUP_ITEMS: u64 = 1024;
/// How many groups such a kernel is cut into, if it has enough work-items.
const WANTED_GROUPS: u64 = 64;

type Entry =
    unsafe extern "C" fn(*const u8, *const GantryGrid, *const GantryGroupRun, *mut u8, *mut u8);

/// One launch, whose groups any threads may run in any order.
pub struct GroupLaunch {
    description: GantryObjectKernel,
    grid: GantryGrid,
    /// The argument block, at the first aligned address. An aligned allocation is several times slower.
    arguments: Vec<u8>,
    local_bytes: usize,
    scratch_bytes: usize,
}

impl GroupLaunch {
    /// Copies all that it needs from `launch`.
    pub fn new(description: &GantryObjectKernel, launch: &Launch<'_>) -> Result<Self> {
        let mut grid = *launch.grid;
        let lanes = u64::from(description.lanes.max(1));
        if description.flags & GANTRY_KERNEL_IGNORES_GROUPS != 0 {
            let along = usize::from(description.flags & GANTRY_KERNEL_VECTORS_ALONG_Y != 0);
            reshape_groups(&mut grid, lanes, along);
        }
        let [width, height, depth] = grid.local_size.map(u64::from);
        let items = width.next_multiple_of(lanes) * height * depth;
        let local_bytes = launch.dynamic_local_bytes.next_multiple_of(ALIGNMENT);
        let scratch_bytes = (description.item_bytes.saturating_mul(items))
            .saturating_add(description.group_bytes)
            .saturating_add(local_bytes);
        if scratch_bytes > MAX_SCRATCH_BYTES {
            return Err(Error::out_of_memory(format!(
                "a group needs {scratch_bytes} bytes of private and local memory; \
                 the limit is {MAX_SCRATCH_BYTES}"
            )));
        }
        let mut arguments = Vec::<u8>::with_capacity(launch.arguments.len() + ALIGNMENT as usize);
        arguments.resize(padding(&arguments), 0);
        arguments.extend_from_slice(launch.arguments);
        Ok(Self {
            description: *description,
            grid,
            arguments,
            local_bytes: local_bytes as usize,
            scratch_bytes: scratch_bytes as usize,
        })
    }

    /// The number of groups.
    pub fn groups(&self) -> u64 {
        self.grid.group_count.iter().product()
    }

    /// The number of work-items.
    pub fn items(&self) -> u64 {
        self.grid.global_size.iter().product()
    }

    /// The kernel's `GANTRY_KERNEL_*` bits.
    pub fn flags(&self) -> u32 {
        self.description.flags
    }

    /// Runs some of the groups, numbered row by row, on this thread.
    ///
    /// # Safety
    ///
    /// The kernel is still loaded, and its arguments are still valid.
    pub unsafe fn run(&self, groups: Range<u64>) -> Result<()> {
        let along = usize::from(self.flags() & GANTRY_KERNEL_VECTORS_ALONG_Y != 0);
        // SAFETY: the caller's promise.
        unsafe {
            match self.grid.local_size[along] {
                1 => self.run_scalar(groups),
                _ => self.run_through(self.description.entry, groups),
            }
        }
    }

    /// As [`Self::run`], but one work-item at a time if the kernel has an entry for that.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    pub unsafe fn run_scalar(&self, groups: Range<u64>) -> Result<()> {
        let entry = self.description.scalar_entry.or(self.description.entry);
        // SAFETY: the caller's promise.
        unsafe { self.run_through(entry, groups) }
    }

    unsafe fn run_through(&self, entry: Option<Entry>, groups: Range<u64>) -> Result<()> {
        let entry = entry.ok_or_else(|| Error::failed("the kernel has no entry point"))?;
        let [columns, rows, _] = self.grid.group_count;
        with_scratch(self.scratch_bytes, |scratch| {
            call::with_default_float_mode(|| {
                let mut next = groups.start;
                while next < groups.end {
                    let (row, column) = (next / columns, next % columns);
                    let run = GantryGroupRun {
                        first: [column, row % rows, row / rows],
                        count: (columns - column).min(groups.end - next),
                    };
                    // SAFETY: the scratch memory is as the ABI asks; the rest is the caller's promise.
                    unsafe {
                        let (arguments, workspace) = (
                            self.arguments[padding(&self.arguments)..].as_ptr(),
                            scratch.add(self.local_bytes),
                        );
                        entry(arguments, &self.grid, &run, scratch, workspace);
                    }
                    next += run.count;
                }
            });
        })
    }
}

fn padding(buffer: &[u8]) -> usize {
    buffer.as_ptr().align_offset(ALIGNMENT as usize)
}

/// Makes groups that are long stretches along the vectors' dimension, with enough of them to share.
fn reshape_groups(grid: &mut GantryGrid, lanes: u64, along: usize) {
    let items: u64 = grid.global_size.iter().product();
    // A few groups of one are how programs written for CPUs give each core a long task.
    if grid.local_size == [1; 3] && items <= FREE_GROUP_ITEMS {
        return;
    }
    // A small grid gives up the widest vectors for the sake of more groups.
    let multiple = if items >= 16 * lanes {
        lanes
    } else {
        lanes.min(16)
    };
    let mut budget = (items / WANTED_GROUPS)
        .clamp(1, FREE_GROUP_ITEMS)
        .next_multiple_of(multiple);
    for axis in [along, 1 - along, 2] {
        let extent = budget.min(grid.global_size[axis]);
        grid.local_size[axis] = extent as u32;
        grid.group_count[axis] = grid.global_size[axis].div_ceil(extent);
        budget /= extent;
    }
}

struct Scratch {
    memory: NonNull<u8>,
    size: usize,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: the memory came from `os::allocate`.
        unsafe { os::free(self.memory.as_ptr()) };
    }
}

fn with_scratch(size: usize, body: impl FnOnce(*mut u8)) -> Result<()> {
    thread_local! {
        static KEPT: RefCell<Option<Scratch>> = const { RefCell::new(None) };
    }
    // In an exit handler the thread's own storage is already gone.
    let kept = KEPT.try_with(RefCell::take).ok().flatten();
    let scratch = kept
        .filter(|scratch| scratch.size >= size)
        .or_else(|| os::allocate(size).map(|memory| Scratch { memory, size }))
        .ok_or_else(|| Error::failed(format!("no {size} bytes are left for a group's data")))?;
    body(scratch.memory.as_ptr());
    if scratch.size <= KEPT_SCRATCH_BYTES {
        let _ = KEPT.try_with(|kept| kept.replace(Some(scratch)));
    }
    Ok(())
}
