//! The buffer through which a checked kernel gets its bounds, and returns its failures.
//! [`gantry_compiler::checks`] has the layout.

use std::ops::Range;

use gantry_compiler::checks::{
    self, ARGUMENT_WORDS, Extent, HEADER_WORDS, Header, Rights, SLOT_WORDS,
};
use gantry_core::abi::GANTRY_CAN_KEEP_ADDRESSES;
use gantry_core::{Buffer, Operation, Result};

use super::Scene;
use super::objects::Object;
use super::watcher::{self, Watcher};
use crate::printf::download;

/// In a larger launch, only the first groups have their barriers checked.
const MAX_ARRIVALS: u64 = 1 << 22;

pub(super) struct Context {
    pub buffer: Buffer,
    /// In words.
    slots: Range<usize>,
}

/// All failures of one check. The details are those of the first.
pub(super) struct Failure {
    pub site: usize,
    pub count: u64,
    pub object: u32,
    pub offset: u64,
    pub size: u64,
    /// The work-item's linear id in the grid.
    pub item: u64,
}

impl Context {
    pub fn new(scene: &Scene, watcher: Option<&Watcher>) -> Result<Self> {
        let (checker, checks) = (&scene.checker, &scene.checker.checks);
        let mut words = vec![0; HEADER_WORDS];
        for (index, object) in scene.objects.list[..checker.info.arguments.len()]
            .iter()
            .enumerate()
        {
            words.extend(extent_of(
                object,
                watcher.is_some_and(|it| it.watches(index)),
            ));
        }
        let slots = words.len()..words.len() + checks.sites.len() * SLOT_WORDS;
        words.resize(slots.end, 0);
        let ranges = ranges(scene);
        words.extend(ranges.as_flattened());
        let groups = if scene.group_size() > 1 {
            scene.group_count()
        } else {
            0
        };
        let arrivals = groups
            .saturating_mul(checks.doubtful_barriers.into())
            .min(MAX_ARRIVALS);

        let header = [
            (
                Header::Watcher,
                watcher::watch as checks::Watcher as usize as u64,
            ),
            (Header::WatcherState, watcher.map_or(0, Watcher::address)),
            (Header::Slots, slots.start as u64),
            (Header::Ranges, slots.end as u64),
            (Header::RangeCount, ranges.len() as u64),
            (Header::Arrivals, words.len() as u64),
            (Header::ArrivalCount, arrivals),
            (Header::AllowsForeign, allows_foreign(scene).into()),
        ];
        for (field, value) in header {
            words[field as usize] = value;
        }
        words.resize(words.len() + arrivals.div_ceil(2) as usize, 0);
        let buffer = Buffer::with_contents(bytemuck::cast_slice(&words), None)?;
        Ok(Self { buffer, slots })
    }

    /// Brings the failures to the host.
    pub fn download(&self) -> Operation {
        download(
            &self.buffer,
            8 * self.slots.start as u64,
            8 * self.slots.end as u64,
        )
    }

    pub fn failures(&self) -> Vec<Failure> {
        // SAFETY: the host's copy is aligned and this long, and the command has finished with it.
        let words = unsafe {
            std::slice::from_raw_parts(self.buffer.host_pointer().cast::<u64>(), self.slots.end)
        };
        let slots = words[self.slots.clone()]
            .as_chunks::<SLOT_WORDS>()
            .0
            .iter()
            .enumerate();
        let failure =
            |(site, &[count, object, offset, size, item]): (usize, &[u64; SLOT_WORDS])| Failure {
                site,
                count,
                object: object as u32,
                offset,
                size,
                item,
            };
        slots
            .map(failure)
            .filter(|failure| failure.count > 0)
            .collect()
    }
}

fn extent_of(object: &Object, is_watched: bool) -> [u64; ARGUMENT_WORDS] {
    let size_for = |needed| {
        if object.rights >= needed {
            object.size
        } else {
            0
        }
    };
    let mut words = [0; ARGUMENT_WORDS];
    words[Extent::Offset as usize] = object.lead;
    words[Extent::Readable as usize] = size_for(Rights::Read);
    words[Extent::Writable as usize] = size_for(Rights::Write);
    words[Extent::IsWatched as usize] = is_watched.into();
    words
}

/// Buffers over the application's memory may overlap, and then make one range.
fn ranges(scene: &Scene) -> Vec<[u64; 4]> {
    let mut ranges: Vec<[u64; 4]> = Vec::new();
    if scene.checker.checks.has_untraced_pointers
        && scene.checker.device.info().can(GANTRY_CAN_KEEP_ADDRESSES)
    {
        for memory in &scene.objects.memories {
            let end = memory.address + memory.size;
            let range = [
                memory.address,
                end,
                end + memory.guard,
                memory.rights as u64,
            ];
            match ranges.last_mut() {
                Some(last) if memory.address < last[1] => {
                    (1..4).for_each(|at| last[at] = last[at].max(range[at]))
                }
                _ => ranges.push(range),
            }
        }
    }
    ranges
}

/// Whether the kernel has a use for memory that the host knows nothing of.
fn allows_foreign(scene: &Scene) -> bool {
    let device = scene.checker.device;
    device.info().uses_host_memory()
        || !device.info().can(GANTRY_CAN_KEEP_ADDRESSES)
        || scene.checker.checks.has_escaping_variables
        || scene.objects.list.iter().any(Object::is_boundless)
}
