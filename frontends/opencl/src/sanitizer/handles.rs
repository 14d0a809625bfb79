//! Objects that are used after their release, or never released.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, Weak};

use gantry_findings::{Caller, Finding, Kind as Bug};
use gantry_os::fork::PerProcess;

use crate::boundary::{Kind, Object, Tag};
use crate::lock;

/// This many of the latest released handles are kept from being used for new objects.
const REMEMBERED: usize = 1 << 16;

struct Released {
    releaser: Caller,
    /// Keeps the handle's memory, and not the object.
    _memory: Weak<dyn Any + Send + Sync>,
}

#[derive(Default)]
struct Handles {
    /// The noun and the creator of each that the application holds.
    held: HashMap<usize, (&'static str, Caller)>,
    released: HashMap<usize, Released>,
    /// Oldest first.
    release_order: VecDeque<usize>,
    is_exiting: bool,
}

fn handles() -> MutexGuard<'static, Handles> {
    static HANDLES: PerProcess<Mutex<Handles>> = PerProcess::new();
    lock(&HANDLES)
}

fn is_followed<T: Kind>() -> bool {
    gantry_findings::is_on() && !matches!(T::TAG, Tag::Platform | Tag::Device | Tag::MutableCommand)
}

/// The application has got its first reference.
#[inline]
pub(crate) fn note_held<T: Kind>(object: &Object<T>) {
    if is_followed::<T>() {
        let entry = (T::NOUN, Caller::current());
        handles().held.insert(object.handle().addr(), entry);
    }
}

/// The application has given up its last reference.
#[inline]
pub(crate) fn note_released<T: Kind>(object: &Object<T>) {
    if is_followed::<T>() {
        let released = Released {
            releaser: Caller::current(),
            _memory: object.downgrade(),
        };
        handles().release(object.handle().addr(), released);
    }
}

/// Reports the use of a handle as `name`, if the application has released it.
#[cold]
pub(crate) fn check_use<T: Kind>(handle: *const c_void, name: &str) {
    if !is_followed::<T>() {
        return;
    }
    let releaser = handles()
        .released
        .get(&handle.addr())
        .map(|it| it.releaser.clone());
    if let Some(releaser) = releaser {
        let message = format!("{name} is a {} that has been released", T::NOUN);
        gantry_findings::report(Finding {
            object: Some(name.to_owned()),
            sides: vec![Caller::current().side("used"), releaser.side("released")],
            ..Finding::new(Bug::UseAfterRelease, message)
        });
    }
}

impl Handles {
    fn release(&mut self, handle: usize, released: Released) {
        self.held.remove(&handle);
        self.released.insert(handle, released);
        self.release_order.push_back(handle);
        if self.release_order.len() > REMEMBERED {
            self.release_order
                .pop_front()
                .map(|oldest| self.released.remove(&oldest));
        }
        // Another library's destructor may run after ours.
        if self.is_exiting {
            self.report_leaks();
        }
    }

    fn report_leaks(&self) {
        let mut counts: HashMap<&(&str, Caller), u64> = HashMap::new();
        for entry in self.held.values() {
            *counts.entry(entry).or_default() += 1;
        }
        let describe = |((noun, creator), count): (&(&str, Caller), u64)| Finding {
            object: Some((*noun).to_owned()),
            sides: vec![creator.side("created")],
            count,
            ..Finding::new(Bug::Leak, format!("this {noun} was never released"))
        };
        let mut leaks = Vec::from_iter(counts.into_iter().map(describe));
        leaks.sort_by_cached_key(Finding::identity);
        gantry_findings::report_leaks(leaks);
    }
}

/// Unlike a handler from `atexit`, this runs after those of the application.
#[used]
#[unsafe(link_section = ".fini_array")]
static REPORT_AT_EXIT: extern "C" fn() = {
    extern "C" fn report() {
        if gantry_findings::is_on() {
            let mut handles = handles();
            handles.is_exiting = true;
            let _ =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| handles.report_leaks()));
        }
    }
    report
};
