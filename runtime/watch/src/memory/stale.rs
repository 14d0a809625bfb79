//! Host data that a region has changed on the device, and that has not been copied back.

use std::ops::Range;

use super::{Construct, EVERYWHERE, Region, Section, Verdict, read};
use crate::code::{Access, Passage};
use crate::ranges::{RangeMap, intersection};
use crate::report::{Bug, Problem};

/// That of one of the host's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Current,
    /// The device's is newer.
    Old,
    /// Written since, by the host or by a copy.
    Rewritten,
}

/// The host's side of one section. It outlives the mapping.
struct Stale {
    section: Section,
    states: Vec<State>,
    old_count: usize,
    /// The host's bytes, as they were when the writer ended.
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

    /// A vector may span members that the program then ignores, so all its lanes must be old.
    fn is_read_by(&self, range: &Range<u64>, access: Access) -> bool {
        let states = &self.states[self.part(range)];
        let mut lanes = states.chunks(access.lane_size.unwrap_or(access.size) as usize);
        lanes.all(|lane| lane.contains(&State::Old))
    }

    /// Whether code that is not watched has written there, as when the memory has another use now.
    fn is_overwritten(&self) -> bool {
        let now = read(self.section.host.clone());
        let mut bytes = now.iter().zip(&self.bytes).zip(&self.states);
        bytes.any(|((now, then), state)| now != then && *state != State::Rewritten)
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
            let were_old = earlier.states.into_iter().map(|it| it == State::Old);
            (is_old.iter_mut().zip(were_old)).for_each(|(is_old, was)| *is_old |= was);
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
        let state = |is_old| if is_old { State::Old } else { State::Current };
        let stale = Stale {
            section: section.clone(),
            old_count: is_old.iter().filter(|it| **it).count(),
            states: is_old.into_iter().map(state).collect(),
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
            let part = &mut stale.states[part];
            stale.old_count -= part.iter().filter(|it| **it == State::Old).count();
            part.fill(State::Rewritten);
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
        let is_read = |(_, stale): &(_, &Stale)| access.reads && stale.is_read_by(&range, access);
        let found = self.0.overlapping(&range).find(is_read);
        let bug = match found {
            Some((whole, stale)) if stale.is_overwritten() => {
                self.forget(&whole);
                None
            }
            _ => found.map(|(_, stale)| Bug {
                problem: Problem::Stale(stale.section.clone()),
                range: range.clone(),
                construct: Some(stale.writer.clone()),
            }),
        };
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
