//! Going on in a forked child, which has its parent's memory and none of its other threads.
//!
//! What belongs to threads, such as queues and pools, is a [`PerProcess`] value, and the child gets
//! a new one. What the child keeps is changed only under a [`HoldOff`], which a fork waits for.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// The longest that a fork waits for other threads.
pub const PATIENCE: Duration = Duration::from_secs(1);
const STEP: Duration = Duration::from_micros(50);

static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The threads that hold forks off, and those that are about to fork.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static FORKERS: AtomicUsize = AtomicUsize::new(0);
/// The holders that have given up waiting for a fork.
static INTRUDERS: AtomicUsize = AtomicUsize::new(0);
static IS_TORN: AtomicBool = AtomicBool::new(false);
static IS_PREPARED_ELSEWHERE: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_HOLDER: Cell<bool> = const { Cell::new(false) };
    /// The program's own fork handlers may call Gantry, and must not wait for their fork.
    static IS_FORKER: Cell<bool> = const { Cell::new(false) };
    static IS_INTRUDER: Cell<bool> = const { Cell::new(false) };
    static HAS_LOST_PATIENCE: Cell<bool> = const { Cell::new(false) };
}

/// Tells a process from those that it was forked from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(u32);

impl Generation {
    #[inline]
    pub fn current() -> Self {
        watch();
        Self(GENERATION.load(Ordering::Relaxed))
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == GENERATION.load(Ordering::Relaxed)
    }
}

/// Whether this process was forked while another thread held a [`HoldOff`].
#[inline]
pub fn is_torn() -> bool {
    IS_TORN.load(Ordering::Relaxed)
}

/// For a child's fork handler, which has found that another thread was changing something.
pub fn declare_torn() {
    IS_TORN.store(true, Ordering::Relaxed);
}

/// Promises to call [`prepare`], [`in_parent`] and [`in_child`] from handlers that were registered
/// before the program's own. Those may wait for a thread that is about to hold forks off.
pub fn prepare_elsewhere() {
    IS_PREPARED_ELSEWHERE.store(true, Ordering::Relaxed);
}

/// Registers the fork handlers. The earlier this is called, the later they hold other threads up.
#[inline]
pub fn watch() {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handlers take no lock, and registering them twice does no harm.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        IS_WATCHING.store(true, Ordering::Release);
    }
}

extern "C" fn before_fork() {
    if !IS_PREPARED_ELSEWHERE.load(Ordering::Relaxed) {
        prepare();
    }
}

/// Waits for the holders, and keeps new ones out. Of repeated calls for one fork the first counts,
/// as for the next two functions.
pub fn prepare() {
    if IS_FORKER.replace(true) {
        return;
    }
    FORKERS.fetch_add(1, Ordering::SeqCst);
    let start = Instant::now();
    HAS_LOST_PATIENCE.set(false);
    while HOLDERS.load(Ordering::SeqCst) > IS_HOLDER.get().into() {
        if start.elapsed() > PATIENCE {
            return HAS_LOST_PATIENCE.set(true);
        }
        std::thread::sleep(STEP);
    }
}

pub extern "C" fn in_parent() {
    if IS_FORKER.replace(false) {
        FORKERS.fetch_sub(1, Ordering::SeqCst);
    }
}

pub extern "C" fn in_child() {
    if !IS_FORKER.replace(false) {
        return;
    }
    GENERATION.fetch_add(1, Ordering::Relaxed);
    let own = usize::from(IS_INTRUDER.get());
    let has_intruder = INTRUDERS.swap(own, Ordering::Relaxed) > own;
    IS_TORN.fetch_or(HAS_LOST_PATIENCE.get() || has_intruder, Ordering::Relaxed);
    HOLDERS.store(IS_HOLDER.get().into(), Ordering::Relaxed);
    FORKERS.store(0, Ordering::Relaxed);
}

/// Returns whether this thread was a holder before.
fn set_holder(is_holder: bool) -> bool {
    let was_holder = IS_HOLDER.replace(is_holder);
    if was_holder && !is_holder {
        HOLDERS.fetch_sub(1, Ordering::SeqCst);
        if IS_INTRUDER.replace(false) {
            INTRUDERS.fetch_sub(1, Ordering::SeqCst);
        }
    } else if is_holder && !was_holder {
        HOLDERS.fetch_add(1, Ordering::SeqCst);
        if FORKERS.load(Ordering::SeqCst) > 0 && !IS_FORKER.get() {
            await_forks();
        }
    }
    was_holder
}

/// A fork that takes too long may be in a handler of the program's, which waits for this thread.
#[cold]
fn await_forks() {
    let deadline = Instant::now() + 2 * PATIENCE;
    while FORKERS.load(Ordering::SeqCst) > 0 {
        if Instant::now() > deadline {
            IS_INTRUDER.set(true);
            INTRUDERS.fetch_add(1, Ordering::SeqCst);
            return;
        }
        HOLDERS.fetch_sub(1, Ordering::SeqCst);
        std::thread::sleep(STEP);
        HOLDERS.fetch_add(1, Ordering::SeqCst);
    }
}

/// Decides whether other threads' forks wait for this one, until it is dropped.
#[must_use]
pub struct HoldOff {
    was_holder: bool,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl HoldOff {
    fn set(is_holder: bool) -> Self {
        watch();
        Self {
            was_holder: set_holder(is_holder),
            _stays_on_its_thread: PhantomData,
        }
    }

    pub fn begin() -> Self {
        Self::set(true)
    }

    /// For a long wait, during which what the thread was changing is whole.
    pub fn suspend() -> Self {
        Self::set(false)
    }
}

impl Drop for HoldOff {
    fn drop(&mut self) {
        set_holder(self.was_holder);
    }
}

/// A value that each process makes on first use. A child leaks its parent's.
pub struct PerProcess<T> {
    current: AtomicPtr<(Generation, T)>,
    /// One thread may make the value, and another drop it.
    _owns: PhantomData<OnceLock<T>>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self {
            current: AtomicPtr::new(ptr::null_mut()),
            _owns: PhantomData,
        }
    }

    /// This process's value, if it has made one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: an entry is freed only with `self`.
        let (generation, value) = unsafe { self.current.load(Ordering::Acquire).as_ref() }?;
        generation.is_current().then_some(value)
    }

    /// Several threads may call `make` at once. One value is kept.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.init(make))
    }

    #[cold]
    fn init(&self, make: impl FnOnce() -> T) -> &T {
        let inherited = self.current.load(Ordering::Acquire);
        if let Some(value) = self.get() {
            return value;
        }
        let new = Box::into_raw(Box::new((Generation::current(), make())));
        let order = (Ordering::AcqRel, Ordering::Acquire);
        // SAFETY: both pointers come from a box, and no other thread has seen one that is dropped.
        unsafe {
            match (self.current).compare_exchange(inherited, new, order.0, order.1) {
                Ok(_) => &(*new).1,
                Err(earlier) => {
                    drop(Box::from_raw(new));
                    &(*earlier).1
                }
            }
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Default> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get_or_init(T::default)
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: the pointer comes from a box, and nothing borrows it now.
            drop(unsafe { Box::from_raw(*self.current.get_mut()) });
        }
    }
}
