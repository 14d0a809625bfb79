//! A place in the program's code that is checked.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_findings::Place;

use super::stubs::{self, Hook};
use crate::object::Object;

/// The stubs read the first three fields.
#[repr(C)]
pub struct Site {
    /// An access may start at this many addresses, from `first_passing` on, without a question.
    pub(super) passing_count: AtomicU64,
    pub(super) first_passing: AtomicU64,
    pub(super) stub: usize,
    pub(crate) action: Action,
    pub(crate) object: Option<&'static Object>,
    instruction: u64,
    place: OnceLock<Box<Place>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Access(Access),
    /// The address is about to be freed.
    Release,
    /// A call through the word at `slot`, which goes to the hook instead.
    Call {
        hook: Hook,
        slot: u64,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Access {
    /// Of one element, if it is repeated.
    pub(crate) size: u64,
    /// The size of its lanes, if it is a vector.
    pub(crate) lane_size: Option<u64>,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    pub(crate) base: Base,
    /// A string instruction, whose count is in `rcx`.
    pub(crate) is_repeated: bool,
}

/// What an address is counted from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    /// The function's own stack frame.
    Frame,
    /// Nothing: the instruction names static data.
    Name,
    Pointer,
}

/// Addresses that need no further question. The end may lie below the start, by wrapping around.
pub(crate) type Passage = Range<u64>;

impl Site {
    pub(super) fn leak(
        object: Option<&'static Object>,
        instruction: u64,
        action: Action,
    ) -> &'static Self {
        Box::leak(Box::new(Self {
            passing_count: AtomicU64::new(0),
            first_passing: AtomicU64::new(0),
            stub: stubs::address_for(action),
            action,
            object,
            instruction,
            place: OnceLock::new(),
        }))
    }

    /// Lets accesses of `size` bytes through that lie wholly in `passage`.
    pub(crate) fn open(&self, passage: Passage, size: u64) {
        let length = passage.end.wrapping_sub(passage.start);
        self.close();
        self.first_passing.store(passage.start, Ordering::Relaxed);
        (self.passing_count).store(length.saturating_sub(size - 1), Ordering::Release);
    }

    pub(crate) fn close(&self) {
        self.passing_count.store(0, Ordering::Relaxed);
    }

    /// The start of its passage, if it has one.
    pub(crate) fn passage_start(&self) -> Option<u64> {
        let is_open = self.passing_count.load(Ordering::Relaxed) > 0;
        is_open.then(|| self.first_passing.load(Ordering::Relaxed))
    }

    pub(crate) fn place(&self) -> Option<Place> {
        let object = self.object?;
        let find = || Box::new(object.place_of(self.instruction));
        Some(Place::clone(self.place.get_or_init(find)))
    }
}
