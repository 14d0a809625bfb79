//! The verdict on an access by a region.

use std::ops::Range;

use super::{BLOCK_MARGIN_BYTES, EVERYWHERE, HostData, Memory, Section, Verdict, read};
use crate::PAGE_BYTES;
use crate::code::{Access, Base, Site};
use crate::ranges::intersection;
use crate::report::{Bug, Problem};

/// A site that leaves a section by no more than this has run past it.
const NEAR_BYTES: u64 = 4096;

impl Memory {
    pub(super) fn judge_on_device(
        &mut self,
        site: &Site,
        range: Range<u64>,
        access: Access,
    ) -> Verdict {
        if access.base == Base::Frame {
            return Verdict::Fine(Some(EVERYWHERE));
        }
        if access.writes {
            self.remember_contents(&range);
        }
        // A compiler may merge the accesses to members that are mapped one by one.
        let (mut next, mut passage) = (range.start, None);
        while next < range.end
            && let Some(allowed) = self.allowed_at(next)
        {
            next = allowed.end;
            passage.get_or_insert(allowed);
        }
        if next >= range.end {
            return Verdict::Fine(passage);
        }
        if access.base == Base::Name {
            return Verdict::Fine(Some(EVERYWHERE));
        }
        let wild = || (!exists(range.start)).then_some(Problem::Wild);
        match self.problem_with(site, &range).or_else(wild) {
            Some(problem) => Verdict::Bug(Box::new(Bug {
                problem,
                range,
                construct: match &self.regions[..] {
                    [(_, only)] => Some(only.construct.clone()),
                    _ => None,
                },
            })),
            None => Verdict::Fine(Some(self.unknown_around(range.start))),
        }
    }

    /// The region's end finds what it has changed by comparing with these.
    fn remember_contents(&mut self, range: &Range<u64>) {
        for (_, section) in self.sections.overlapping(range) {
            if section.shows_copies && self.written.get(section.device).is_none() {
                (self.written).insert(section.on_device(), read(section.on_device()));
            }
        }
    }

    fn lent(&self) -> impl Iterator<Item = &Range<u64>> {
        self.regions.iter().flat_map(|(_, region)| &region.lent)
    }

    fn frames(&self) -> impl Iterator<Item = &Range<u64>> {
        self.regions.iter().map(|(_, region)| &region.frames)
    }

    fn allowed_at(&self, address: u64) -> Option<Range<u64>> {
        let section = self.sections.get(address).map(|(_, it)| it.on_device());
        let mut allowed = section.iter().chain(self.lent());
        allowed.find(|it| it.contains(&address)).cloned()
    }

    fn problem_with(&self, site: &Site, range: &Range<u64>) -> Option<Problem> {
        if let Some((_, section)) = self.sections.overlapping(range).last() {
            return Some(Problem::PastSection(section.clone()));
        }
        let frames = self.frames().find(|it| it.contains(&range.start));
        let (whole, data) = match frames {
            Some(frames) => (frames.clone(), HostData::Stack),
            None => (self.host.overlapping(range).last()).map(|(whole, data)| (whole, *data))?,
        };
        let variable = match data {
            HostData::Heap(_) => {
                Some(whole.start + BLOCK_MARGIN_BYTES..whole.end - BLOCK_MARGIN_BYTES)
            }
            _ => None,
        };
        let part_of_it = || Some(self.sections.overlapping(variable.as_ref()?).next()?.1);
        Some(match self.just_left(site, range).or_else(part_of_it) {
            Some(section) => Problem::PastSection(section.clone()),
            None => Problem::Unmapped(data, variable),
        })
    }

    /// The section that the site has last used, if `range` lies near it.
    fn just_left(&self, site: &Site, range: &Range<u64>) -> Option<&Section> {
        let (used, section) = self.sections.get(site.passage_start()?)?;
        let near = used.start.saturating_sub(NEAR_BYTES)..used.end + NEAR_BYTES;
        near.contains(&range.start).then_some(section)
    }

    /// The memory around `address` of which nothing is known.
    fn unknown_around(&self, address: u64) -> Range<u64> {
        let gap = intersection(&self.sections.gap(address), &self.host.gap(address));
        self.frames().fold(gap, |gap, frames| {
            if frames.start > address {
                gap.start..gap.end.min(frames.start)
            } else {
                gap.start.max(frames.end)..gap.end
            }
        })
    }
}

fn exists(address: u64) -> bool {
    let page = address / PAGE_BYTES * PAGE_BYTES;
    // SAFETY: this changes nothing, and fails if the page is not mapped.
    unsafe { libc::msync(page as _, 1, libc::MS_ASYNC) == 0 }
}
