//! A region that is running.

use std::cell::Cell;
use std::ops::Range;

use crate::code::{Call, Site};

/// How a report names a region.
#[derive(Clone)]
pub enum Construct {
    Named(String),
    /// By the call that starts it.
    At(&'static Site),
}

pub struct Region {
    pub(crate) construct: Construct,
    /// The frames of the thread that has started it.
    pub(super) frames: Range<u64>,
    /// All of that thread's stack.
    pub(super) stack: Range<u64>,
    /// Host memory that it may use although no section holds it.
    pub lent: Vec<Range<u64>>,
}

impl Region {
    /// One that the calling thread is about to start.
    pub fn named(name: String) -> Self {
        let local = 0u8;
        Self::new(Construct::Named(name), &raw const local as u64)
    }

    pub fn started_by(call: &Call) -> Self {
        Self::new(Construct::At(call.site), call.stack)
    }

    fn new(construct: Construct, stack_pointer: u64) -> Self {
        // Nothing is known of a coroutine's stack.
        let stack = Some(own_stack()).filter(|it| it.contains(&stack_pointer));
        let stack = stack.unwrap_or(stack_pointer..stack_pointer);
        Self {
            construct,
            frames: stack_pointer..stack.end,
            stack,
            lent: Vec::new(),
        }
    }
}

/// Without the thread-local variables that the C library keeps at its top, such as `errno`.
fn own_stack() -> Range<u64> {
    thread_local! {
        static BOUNDS: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
    }
    let (low, high) = BOUNDS.get().unwrap_or_else(|| {
        let (low, mut high) = gantry_os::stack_bounds();
        gantry_os::for_each_loaded_object(|object| {
            if (low..high).contains(&object.thread_local_data) {
                high = object.thread_local_data;
            }
        });
        (low as u64, high as u64)
    });
    BOUNDS.set(Some((low, high)));
    low..high
}
