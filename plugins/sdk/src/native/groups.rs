//! Running the work-groups of a compiled kernel.

use std::ops::Range;

use crate::abi::*;
use crate::{Error, KernelInfo, Launch, Result, os};

use super::scratch::Scratch;

const ALIGNMENT: u64 = 128;
const MAX_SCRATCH_BYTES: u64 = 4 << 30;
/// When the program leaves the size of a group open, it gets this many work-items, or fewer if
/// their private data would exceed [`PREFERRED_SCRATCH_BYTES`].
const PREFERRED_GROUP_ITEMS: u64 = 1024;
const PREFERRED_SCRATCH_BYTES: u64 = 32 << 20;
/// The most work-items in a group of a kernel that cannot observe its groups.
const FREE_GROUP_ITEMS: u64 = 1024;
/// How many groups such a kernel is cut into, if it has enough work-items.
const WANTED_GROUPS: u64 = 64;

/// One launch, whose groups any threads may run in any order.
pub struct GroupLaunch {
    description: GantryObjectKernel,
    grid: GantryGrid,
    /// The argument block, at the first aligned address. An aligned allocation is several times slower.
    arguments: Vec<u8>,
    local_bytes: usize,
    scratch: Scratch,
}

impl GroupLaunch {
    /// Copies all that it needs from `launch`, and makes sure of memory to run in.
    pub fn new(description: &GantryObjectKernel, launch: &Launch<'_>) -> Result<Self> {
        let mut grid = *launch.grid;
        let lanes = u64::from(description.lanes.max(1));
        if description.flags & GANTRY_KERNEL_IGNORES_GROUPS != 0 {
            reshape_groups(&mut grid, description);
        }
        let [width, height, depth] = grid.local_size.map(u64::from);
        let items = width.next_multiple_of(lanes) * height * depth;
        let local_bytes = launch.dynamic_local_bytes.next_multiple_of(ALIGNMENT);
        let scratch_bytes = (description.item_bytes.saturating_mul(items))
            .saturating_add(description.group_bytes)
            .saturating_add(local_bytes);
        let limit = scratch_limit();
        if scratch_bytes > limit {
            return Err(Error::out_of_memory(format!(
                "a group needs {scratch_bytes} bytes of private and local memory; \
                 the limit is {limit}"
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
            scratch: Scratch::reserve(scratch_bytes as usize)?,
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

    /// How many threads can run groups at once before their private data exceeds the host's memory.
    pub fn max_threads(&self) -> usize {
        let available = os::limits::memory_bytes() as usize / 2;
        let threads = available.checked_div(self.scratch.size());
        threads.unwrap_or(usize::MAX).max(1)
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
        let scalar = (self.description.scalar_entry).filter(|_| self.grid.local_size[along] == 1);
        let entry = scalar.or(self.description.entry);
        let entry = entry.ok_or_else(|| Error::failed("the kernel has no entry point"))?;
        let [columns, rows, _] = self.grid.group_count;
        self.scratch.lend(|scratch| {
            os::with_default_float_mode(|| {
                if self.flags() & GANTRY_KERNEL_MAY_FLUSH_DENORMALS != 0 {
                    // SAFETY: only the kernel computes with floats here.
                    unsafe { os::flush_denormals() };
                }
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
        });
        Ok(())
    }
}

/// What `find_kernel` should say of a kernel that runs through [`GroupLaunch`].
pub fn kernel_info(description: &GantryObjectKernel) -> KernelInfo {
    let lanes = u64::from(description.lanes.max(1));
    // A group takes room for whole vectors of work-items.
    let items_within = |bytes: u64| {
        let room = bytes.saturating_sub(description.group_bytes);
        let items = room.checked_div(description.item_bytes).unwrap_or(u64::MAX);
        (items / lanes * lanes).clamp(1, u32::MAX.into())
    };
    // So one that is a single work-item wide takes `lanes` times the room.
    let preferred_bytes = PREFERRED_SCRATCH_BYTES.saturating_add(description.group_bytes);
    let preferred = items_within(preferred_bytes.min(scratch_limit() / lanes));
    KernelInfo {
        static_local_bytes: description.static_local_bytes,
        private_bytes: description.item_bytes,
        max_group_size: items_within(scratch_limit()) as u32,
        group_multiple: description.lanes,
        preferred_group_size: preferred.min(PREFERRED_GROUP_ITEMS) as u32,
        ..KernelInfo::default()
    }
}

fn scratch_limit() -> u64 {
    MAX_SCRATCH_BYTES.min(os::limits::memory_bytes())
}

fn padding(buffer: &[u8]) -> usize {
    buffer.as_ptr().align_offset(ALIGNMENT as usize)
}

/// Makes groups that are long stretches along the vectors' dimension, with enough of them to share.
fn reshape_groups(grid: &mut GantryGrid, description: &GantryObjectKernel) {
    let lanes = u64::from(description.lanes.max(1));
    let along = usize::from(description.flags & GANTRY_KERNEL_VECTORS_ALONG_Y != 0);
    let items: u64 = grid.global_size.iter().product();
    if items == 1 {
        return;
    }
    // A few groups of one are how programs written for CPUs give each core a long task.
    let takes_single_items = description.scalar_entry.is_some();
    if takes_single_items && grid.local_size == [1; 3] && items <= FREE_GROUP_ITEMS {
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
