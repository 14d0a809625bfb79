//! Host data that a region has changed on the device, and that has not been copied back.

use std::ops::Range;

use super::{Construct, EVERYWHERE, Region, Section, Verdict, read};
use crate::code::{Access, Passage};
use crate::ranges::{RangeMap, intersection};
use crate::report::{Bug, Problem};

/// The host's side of one section. It outlives the mapping.
struct Stale {
    section: Section,
    /// For each byte, whether the device's is newer.
    is_old: Vec<bool>,
    old_count: usize,
    /// The host's bytes. Code that is not watched has written those that differ now.
    bytes: Vec<u8>,
    writer: Construct,
    /// The stack of the thread that started the writer.
    stack: Range<u64>,
}

impl Stale {
    /// The indices of its bytes that lie in `range`.
    fn part(&self, range: &Range<u64>) -> Range<usize> {
        let (part, start) = (
            intersection(range, &self.section.host),
            self.section.host.start,
        );
        (part.start - start) as usize..(part.end - start) as usize
    }

    fn is_read_by(&self, range: &Range<u64>) -> bool {
        let part = self.part(range);
        self.is_old[part.clone()].contains(&true)
            && read(intersection(range, &self.section.host)) == self.bytes[part]
    }
}

pub(crate) struct StaleData(RangeMap<Stale>);

impl StaleData {
    pub(super) const fn new() -> Self {
        Self(RangeMap::new())
    }

    /// `before` is what the device's copy held before `region` wrote it.
    pub(super) fn note_changes(&mut self, section: &Section, before: &[u8], region: &Region) {
        let now = read(section.on_device());
        if now == before {
            return;
        }
        let mut is_old = Vec::from_iter(now.iter().zip(before).map(|(now, before)| now != before));
        if let Some((range, earlier)) = self.0.take(&section.host).pop()
            && range == section.host
        {
            (is_old.iter_mut().zip(earlier.is_old)).for_each(|(is_old, was)| *is_old |= was);
        }
        let bytes = if section.is_shared() {
            now
        } else {
            let on_host = read(section.host.clone());
            let differences = on_host
                .iter()
                .zip(now)
                .map(|(host, device)| *host != device);
            (is_old.iter_mut().zip(differences)).for_each(|(is_old, differs)| *is_old &= differs);
            on_host
        };
        let stale = Stale {
            section: section.clone(),
            old_count: is_old.iter().filter(|it| **it).count(),
            is_old,
            bytes,
            writer: region.construct.clone(),
            stack: region.stack.clone(),
        };
        if stale.old_count > 0 {
            self.0.insert(section.host.clone(), stale);
        }
    }

    /// The host's bytes in `range` are now the ones that count.
    pub(crate) fn refresh(&mut self, range: Range<u64>) {
        let mut finished = Vec::new();
        for (whole, stale) in self.0.overlapping_mut(&range) {
            let part = stale.part(&range);
            let part = &mut stale.is_old[part];
            stale.old_count -= part.iter().filter(|it| **it).count();
            part.fill(false);
            finished.extend((stale.old_count == 0).then_some(whole));
        }
        finished.iter().for_each(|whole| self.forget(whole));
    }

    pub(super) fn forget(&mut self, range: &Range<u64>) {
        self.0.take(range);
    }

    /// `stack` is the program's stack pointer.
    pub(super) fn judge_on_host(
        &mut self,
        range: Range<u64>,
        access: Access,
        stack: u64,
    ) -> Verdict {
        self.forget_frames_below(stack);
        if self.0.overlapping(&range).next().is_none() {
            return Verdict::Fine(Some(self.passage_at(range.start)));
        }
        let is_read = |(_, stale): &(_, &Stale)| access.reads && stale.is_read_by(&range);
        let bug = self
            .0
            .overlapping(&range)
            .find(is_read)
            .map(|(_, stale)| Bug {
                problem: Problem::Stale(stale.section.clone()),
                range: range.clone(),
                construct: Some(stale.writer.clone()),
            });
        if access.writes {
            self.refresh(range);
        }
        bug.map_or(Verdict::Fine(None), |bug| Verdict::Bug(Box::new(bug)))
    }

    /// Their functions have returned, and other variables will lie there.
    fn forget_frames_below(&mut self, stack_pointer: u64) {
        let is_dead = |(range, stale): &(Range<u64>, &Stale)| {
            stale.stack.contains(&range.start) && stale.stack.contains(&stack_pointer)
        };
        let below = self.0.overlapping(&(0..stack_pointer)).take_while(is_dead);
        for range in Vec::from_iter(below.map(|(range, _)| range)) {
            self.forget(&range);
        }
    }

    /// Below and above all stale data is one passage, so that a site seldom changes between two.
    fn passage_at(&self, address: u64) -> Passage {
        match self.0.hull() {
            None => EVERYWHERE,
            Some(hull) if hull.contains(&address) => self.0.gap(address),
            Some(hull) => hull.end..hull.start,
        }
    }
}
