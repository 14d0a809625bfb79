//! Follows a kernel's accesses on the cpu device, to find races and reads of unwritten memory.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use gantry_compiler::checks::{Action, Site, object};
use gantry_findings::{Finding, Kind};
use gantry_os::sync::Mutex;

use super::objects::Home;
use super::races::{self, LastReads, LastWrite, Signals, Stamp};
use super::shadow::Shadow;
use super::{Scene, wording};

const PAGE_BYTES: u64 = 4096;

/// The state of one launch.
pub(super) struct Watcher {
    scene: Arc<Scene>,
    /// Tells it from all other launches.
    serial: u64,
    /// For each object, where its cells are.
    areas: Vec<Area>,
    /// One for each of the launch's memories, and then for each global variable.
    shadows: Vec<(u64, OnceLock<Option<Shadow>>)>,
    local_cells: usize,
    granule_bits: u32,
    /// Absent if the kernel has no atomics.
    signals: Option<Signals>,
    /// Each with its count.
    found: Mutex<BTreeMap<IncidentKey, (u64, Incident)>>,
}

/// The kind, the site, the other party's site, and the object.
type IncidentKey = (Kind, u16, u16, u32);

#[derive(Clone, Copy, PartialEq)]
enum Area {
    None,
    Global { shadow: usize, start: u64 },
    Local { first_cell: usize },
}

/// An access, as the kernel describes it.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub stamp: Stamp,
    pub object: u32,
    pub offset: u64,
    pub size: u64,
    value: u32,
}

/// An access that is wrong.
#[derive(Clone, Copy)]
pub(super) struct Incident {
    pub kind: Kind,
    pub access: Access,
    /// The other party to a race.
    pub earlier: Stamp,
}

/// A thread runs one group at a time, so it needs the cells of only one group's local memory.
#[derive(Default)]
struct ThreadState {
    serial: u64,
    local: Vec<(LastWrite, LastReads)>,
    /// The page that was last found to exist.
    known_page: u64,
}

thread_local! {
    static THREAD: RefCell<ThreadState> = RefCell::default();
}

/// See [`gantry_compiler::checks::Watcher`].
///
/// # Safety
///
/// `state` is the [address](Watcher::address) of a live watcher.
pub(super) unsafe extern "C" fn watch(
    state: u64,
    site: u32,
    object: u32,
    offset: u64,
    size: u64,
    group: u32,
    item: u32,
    epoch: u32,
    value: u32,
) -> u32 {
    // SAFETY: the caller's promise.
    let watcher = unsafe { &*std::ptr::with_exposed_provenance::<Watcher>(state as usize) };
    // A kernel with more sites or a launch with more groups than a stamp can hold goes unwatched there.
    let (Ok(site), Ok(item), Some(group)) =
        (site.try_into(), item.try_into(), group.checked_add(1))
    else {
        return 1;
    };
    let stamp = Stamp {
        group,
        epoch,
        time: 0,
        item,
        site,
    };
    let access = Access {
        stamp,
        object,
        offset,
        size,
        value,
    };
    catch_unwind(AssertUnwindSafe(|| watcher.observe(access)))
        .unwrap_or(true)
        .into()
}

impl Watcher {
    pub fn new(scene: Arc<Scene>) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(1);
        let (checks, objects) = (&scene.checker.checks, &scene.objects);
        let cells = |bytes: u64| bytes.div_ceil(checks.granule.into());
        let mut shadows = Vec::from_iter(
            objects
                .memories
                .iter()
                .map(|it| (cells(it.size), OnceLock::new())),
        );
        let (mut areas, mut local_cells) = (Vec::new(), 0);
        for object in &objects.list {
            areas.push(match object.home {
                Home::Memory { index, start } => Area::Global {
                    shadow: index,
                    start,
                },
                Home::Global => {
                    shadows.push((cells(object.size), OnceLock::new()));
                    Area::Global {
                        shadow: shadows.len() - 1,
                        start: 0,
                    }
                }
                // Groups of one share a thread's vectors, and so would share its cells.
                Home::Local if scene.group_size() > 1 && !object.is_boundless() => {
                    let first_cell = local_cells;
                    local_cells += cells(object.size) as usize;
                    Area::Local { first_cell }
                }
                _ => Area::None,
            });
        }
        let has_signals = checks.sites.iter().any(|site| site.acquires)
            && checks.sites.iter().any(|site| site.releases);
        Self {
            serial: LAUNCHES.fetch_add(1, Ordering::Relaxed),
            areas,
            shadows,
            local_cells,
            granule_bits: checks.granule.ilog2(),
            signals: has_signals
                .then(|| Signals::new(scene.group_count(), scene.group_size()))
                .flatten(),
            found: Mutex::default(),
            scene,
        }
    }

    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// Memory that has been written, and that the kernel only reads, needs no watching.
    pub fn watches(&self, argument: usize) -> bool {
        match self.scene.objects.list[argument].home {
            Home::Memory { index, .. } => {
                let memory = &self.scene.objects.memories[index];
                memory.may_change || memory.written.is_some()
            }
            _ => self.areas[argument] != Area::None,
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let describe = |&(count, incident): &(u64, Incident)| Finding {
            count,
            ..wording::of_incident(&self.scene, &incident)
        };
        self.found.lock().values().map(describe).collect()
    }

    fn site(&self, stamp: Stamp) -> &Site {
        &self.scene.checker.checks.sites[usize::from(stamp.site)]
    }

    /// Returns whether the memory exists.
    #[inline]
    fn observe(&self, mut access: Access) -> bool {
        let site = self.site(access.stamp);
        if let Some(signals) = &self.signals {
            access.stamp.time = signals.time_of(access.stamp);
            if site.acquires {
                signals.acquire(access.stamp);
            }
            if site.releases {
                signals.release(access.stamp);
            }
        }
        match self.areas.get(access.object as usize) {
            Some(&Area::Global { shadow, start }) => {
                self.observe_global(&access, shadow, start + access.offset)
            }
            Some(&Area::Local { first_cell }) => self.observe_local(&access, first_cell),
            _ if access.object == object::ADDRESS => {
                match self.scene.objects.memory_at(access.offset) {
                    Some((index, offset)) => self.observe_global(&access, index, offset),
                    None => {
                        return self
                            .exists(access.offset..access.offset.saturating_add(access.size));
                    }
                }
            }
            _ => {}
        }
        true
    }

    /// The cells that an access covers whole. Only a misaligned one covers others in part.
    fn cells(&self, offset: u64, size: u64) -> Range<usize> {
        let first = offset.div_ceil(1 << self.granule_bits);
        first as usize..((offset + size) >> self.granule_bits) as usize
    }

    #[inline]
    fn observe_global(&self, access: &Access, index: usize, offset: u64) {
        let (action, memory) = (
            self.site(access.stamp).action,
            self.scene.objects.memories.get(index),
        );
        if let Some(written) = memory.and_then(|memory| memory.written.as_ref()) {
            let bytes = offset..offset + access.size;
            if needs_value(action) && !written.has_any(bytes.clone()) {
                self.note(Kind::UninitialisedRead, access, Stamp::default());
            }
            if action.writes() {
                written.mark(bytes);
            }
        }
        let (cell_count, shadow) = &self.shadows[index];
        if memory.is_none_or(|memory| memory.may_change)
            && let Some(shadow) = shadow.get_or_init(|| Shadow::new(*cell_count))
        {
            let mut race = None;
            for cell in self
                .cells(offset, access.size)
                .take_while(|&cell| (cell as u64) < *cell_count)
            {
                race = race
                    .or(shadow.with_cell(cell, |write, reads| self.update(write, reads, access)));
            }
            race.inspect(|&(kind, earlier)| self.note(kind, access, earlier));
        }
    }

    #[inline]
    fn observe_local(&self, access: &Access, first_cell: usize) {
        let (group, cells) = (access.stamp.group, self.cells(access.offset, access.size));
        let (mut race, mut is_written) = (None, cells.is_empty());
        self.with_thread(|thread| {
            for (write, reads) in &mut thread.local[first_cell..][cells] {
                // What another group has left counts for nothing.
                if write.stamp.group != group {
                    *write = LastWrite::default();
                }
                if reads[0].group != group {
                    *reads = LastReads::default();
                }
                is_written |= write.stamp.exists();
                race = race.or(self.update(write, reads, access));
            }
        });
        race.inspect(|&(kind, earlier)| self.note(kind, access, earlier));
        let checks = &self.scene.checker.checks;
        let sees_all_writes = !checks.has_unseen_writes && !checks.has_unseen_local_writes;
        if !is_written && sees_all_writes && needs_value(self.site(access.stamp).action) {
            self.note(Kind::UninitialisedRead, access, Stamp::default());
        }
    }

    #[inline]
    fn with_thread<T>(&self, change: impl FnOnce(&mut ThreadState) -> T) -> T {
        THREAD.with_borrow_mut(|thread| {
            if thread.serial != self.serial {
                thread.local.clear();
                thread.local.resize(self.local_cells, Default::default());
                (thread.serial, thread.known_page) = (self.serial, 0);
            }
            change(thread)
        })
    }

    /// Adds an access to a cell. Returns an earlier one that it races with.
    #[inline]
    fn update(
        &self,
        write: &mut LastWrite,
        reads: &mut LastReads,
        access: &Access,
    ) -> Option<(Kind, Stamp)> {
        let (now, last) = (access.stamp, *write);
        let site = self.site(now);
        let races_with = |earlier: &Stamp| {
            let are_atomic = || site.is_atomic && self.site(*earlier).is_atomic;
            let is_signalled = || (self.signals.iter()).any(|it| it.may_order(*earlier, now));
            !(earlier.precedes(now) || are_atomic() || is_signalled())
        };
        let with_write = Some(last.stamp).filter(races_with);
        let conflicts = |earlier: &Stamp| {
            (site.action.writes() || self.site(*earlier).action.writes()) && races_with(earlier)
        };
        let with_read = reads.iter().copied().find(conflicts);
        // Atomics, like reads, do not order one another, and must not hide the last plain write.
        if !site.action.writes() || site.is_atomic {
            races::add_read(reads, now);
            if site.action.writes() && !last.stamp.exists() {
                write.stamp = now;
            }
            return (with_write.or(with_read)).map(|earlier| (Kind::DataRace, earlier));
        }
        // An empty cell is left untouched, so that its page takes no memory.
        if reads[0].exists() {
            *reads = LastReads::default();
        }
        *write = LastWrite {
            stamp: now,
            value: access.value,
        };
        let kind_against = |earlier: Stamp| {
            let is_same = last.value == access.value
                && [site, self.site(earlier)]
                    .iter()
                    .all(|it| it.action == Action::Write);
            (
                if is_same {
                    Kind::SameValueRace
                } else {
                    Kind::DataRace
                },
                earlier,
            )
        };
        with_read.or(with_write).map(kind_against)
    }

    #[cold]
    fn note(&self, kind: Kind, access: &Access, earlier: Stamp) {
        let incident = Incident {
            kind,
            access: *access,
            earlier,
        };
        let key = (kind, access.stamp.site, earlier.site, access.object);
        self.found.lock().entry(key).or_insert((0, incident)).0 += 1;
    }

    /// Whether the process has memory at these addresses, as a pointer from `malloc` would.
    fn exists(&self, bytes: Range<u64>) -> bool {
        let is_mapped =
            |page: u64| gantry_os::read_memory((page * PAGE_BYTES) as usize, &mut [0]) == 1;
        self.with_thread(|thread| {
            (bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)).all(|page| {
                let exists = page == thread.known_page || is_mapped(page);
                thread.known_page = if exists { page } else { 0 };
                exists
            })
        })
    }
}

fn needs_value(action: Action) -> bool {
    matches!(action, Action::Read | Action::Update)
}
