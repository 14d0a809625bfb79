//! What is known of the program's memory, and the verdict on each access.

mod device;
mod region;
mod stale;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::code::{Access, Passage, Site};
use crate::ranges::RangeMap;
use crate::report::Bug;
use crate::{HOST_REGIONS, with_memory};
pub use region::{Construct, Region};
use stale::StaleData;

const EVERYWHERE: Passage = 0..u64::MAX;
/// The C library keeps at least twice this between blocks, so an access there has missed its block.
const BLOCK_MARGIN_BYTES: u64 = 4;

static RUNNING_REGIONS: AtomicUsize = AtomicUsize::new(0);

/// Data that is mapped.
#[derive(Clone)]
pub struct Section {
    pub host: Range<u64>,
    /// Where it starts on the device. One that shares the host's memory has the same address.
    pub device: u64,
    /// The device's copy, with any margins around it that belong to nothing else.
    pub reserved: Range<u64>,
    /// As the source writes it.
    pub name: Option<String>,
    /// False if copies of it may go unseen.
    pub shows_copies: bool,
}

impl Section {
    pub(crate) fn on_device(&self) -> Range<u64> {
        self.device..self.device + (self.host.end - self.host.start)
    }

    fn is_shared(&self) -> bool {
        self.device == self.host.start
    }
}

/// Memory that only the host should touch.
#[derive(Clone, Copy)]
pub(crate) enum HostData {
    Static,
    Stack,
    /// With the call that allocated it.
    Heap(&'static Site),
}

pub(crate) struct Memory {
    /// By their addresses on the device, with their margins.
    sections: RangeMap<Section>,
    host: RangeMap<HostData>,
    pub(crate) stale: StaleData,
    /// Those that are running, each with a number of its own.
    regions: Vec<(u64, Region)>,
    region_count: u64,
    /// The sections that running regions have written, each with its bytes from before that.
    written: RangeMap<Vec<u8>>,
    open_sites: Vec<&'static Site>,
    has_given_up: bool,
}

enum Verdict {
    Fine(Option<Passage>),
    Bug(Box<Bug>),
}

/// Whether the calling thread runs this site as part of a region.
pub(crate) fn is_on_device(site: &Site) -> bool {
    let is_in_host_region = || HOST_REGIONS.get().is_some_and(|it| (it.is_inside)());
    site.object.is_some_and(|object| object.is_image)
        || (RUNNING_REGIONS.load(Ordering::Relaxed) > 0 && is_in_host_region())
}

/// `stack` is the program's stack pointer.
pub(crate) fn check(site: &'static Site, address: u64, access: Access, stack: u64) {
    let (range, is_on_device) = (
        address..address.saturating_add(access.size),
        is_on_device(site),
    );
    if range.is_empty() {
        return;
    }
    let bug = with_memory(|memory| {
        let verdict = if memory.has_given_up {
            Verdict::Fine(Some(EVERYWHERE))
        } else if is_on_device {
            memory.judge_on_device(site, range, access)
        } else {
            memory.stale.judge_on_host(range, access, stack)
        };
        match verdict {
            Verdict::Fine(passage) => passage.map(|it| memory.open(site, it, access)).and(None),
            Verdict::Bug(bug) => Some(bug),
        }
    });
    // Outside the lock, since it takes long and needs the dynamic loader's.
    if let Some(bug) = bug.flatten() {
        gantry_findings::report(bug.describe(site, access));
        // One report for each place and region is enough. Until it was written, no thread could go
        // on and crash.
        with_memory(|memory| memory.open(site, EVERYWHERE, access));
    }
}

impl Memory {
    pub(crate) const fn new() -> Self {
        Self {
            sections: RangeMap::new(),
            host: RangeMap::new(),
            stale: StaleData::new(),
            regions: Vec::new(),
            region_count: 0,
            written: RangeMap::new(),
            open_sites: Vec::new(),
            has_given_up: false,
        }
    }

    /// Returns whether it was still checking.
    pub(crate) fn give_up(&mut self) -> bool {
        !std::mem::replace(&mut self.has_given_up, true)
    }

    pub(crate) fn add_static_data(&mut self, ranges: Vec<Range<u64>>) {
        for range in ranges {
            self.host.insert(range, HostData::Static);
        }
    }

    pub(crate) fn remove_static_data(&mut self, range: Range<u64>) {
        for (whole, data) in self.host.take(&range) {
            self.host.insert(whole.start..range.start, data);
            self.host.insert(range.end..whole.end, data);
        }
    }

    pub(crate) fn add_block(&mut self, block: Range<u64>, origin: &'static Site) {
        let with_margins = block.start - BLOCK_MARGIN_BYTES..block.end + BLOCK_MARGIN_BYTES;
        self.host.insert(with_margins, HostData::Heap(origin));
    }

    /// The block that starts at `address` is being freed.
    pub(crate) fn release(&mut self, address: u64) {
        let known = self.host.take(&(address..address + 1)).pop();
        let block = known.map_or(address..address + 1, |(block, _)| block);
        self.stale.forget(&block);
        if (self.sections.overlapping(&block)).all(|(_, section)| section.is_shared()) {
            self.sections.take(&block);
            self.written.take(&block);
        }
    }

    pub(crate) fn map(&mut self, section: Section) {
        self.stale.refresh(section.host.clone());
        self.sections.insert(section.reserved.clone(), section);
    }

    pub(crate) fn unmap(&mut self, device: Range<u64>) {
        self.sections.take(&device);
        self.written.take(&device);
    }

    pub(crate) fn is_mapped(&self, device: u64) -> bool {
        (self.sections.get(device)).is_some_and(|(_, it)| it.on_device().contains(&device))
    }

    pub(crate) fn begin(&mut self, region: Region) -> u64 {
        self.close_sites();
        RUNNING_REGIONS.fetch_add(1, Ordering::Relaxed);
        self.region_count += 1;
        self.regions.push((self.region_count, region));
        self.region_count
    }

    pub(crate) fn end(&mut self, id: u64) {
        self.close_sites();
        RUNNING_REGIONS.fetch_sub(1, Ordering::Relaxed);
        let Some((_, region)) = self.regions.extract_if(.., |it| it.0 == id).next() else {
            return;
        };
        for (range, before) in self.written.take(&EVERYWHERE) {
            if let Some((_, section)) = self.sections.get(range.start) {
                self.stale.note_changes(section, &before, &region);
            }
        }
    }

    fn open(&mut self, site: &'static Site, passage: Passage, access: Access) {
        if !access.is_repeated {
            let is_listed = site.passage_start().is_some();
            site.open(passage, access.size);
            if !is_listed && site.passage_start().is_some() {
                self.open_sites.push(site);
            }
        }
    }

    /// A passage holds only while no region starts or ends.
    fn close_sites(&mut self) {
        self.open_sites.drain(..).for_each(Site::close);
    }
}

/// The program may have freed what it has mapped, so this does not fault.
fn read(range: Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    let mut done = 0;
    while done < bytes.len() {
        match gantry_os::read_memory(range.start as usize + done, &mut bytes[done..]) {
            0 => break,
            count => done += count,
        }
    }
    bytes
}
