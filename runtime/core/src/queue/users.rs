//! The commands that use some memory, for a caller that has to wait for them all.

use std::sync::Arc;

use super::event::{Event, WeakEvent};
use crate::sync::Mutex;

/// The commands that have named it in [`Command::counted_in`](crate::Command::counted_in). Clones
/// refer to the same set.
#[derive(Clone, Default)]
pub struct Users(Arc<Mutex<Set>>);

#[derive(Default)]
struct Set {
    /// Each with its number. A queue keeps a command's event for as long as that is unfinished.
    events: Vec<(u64, WeakEvent)>,
    count: u64,
}

impl Users {
    /// Tells the set apart from every other live one.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn add(&self, event: &Event) {
        let Set { events, count } = &mut *self.0.lock();
        if events.len() == events.capacity() {
            events.retain(|(_, event)| event.is_alive());
            events.reserve(events.len());
        }
        events.push((*count, event.downgrade()));
        *count += 1;
    }

    /// Waits for the commands so far. A failure stays for its queue to report.
    pub fn wait(&self) {
        let (events, count) = {
            let set = self.0.lock();
            (set.events.clone(), set.count)
        };
        // The latest first, since its end usually implies the others'.
        for event in events.iter().rev().filter_map(|(_, event)| event.upgrade()) {
            let _ = event.check_usable().and_then(|()| event.await_outcome());
        }
        self.0.lock().events.retain(|(number, _)| *number >= count);
    }
}
