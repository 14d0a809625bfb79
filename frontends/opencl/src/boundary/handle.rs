//! Handles: reference-counted objects that begin with the loader's dispatch pointer.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use gantry_os::fork::Generation;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::dispatch::DISPATCH;
use super::{Argument, List};
use crate::error::{Error, Result, error};
use crate::sanitizer::handles;

/// Tells the kinds of handle apart. The values are unlikely to be found in other memory.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum Tag {
    Platform = 0x6a47_c101,
    Device,
    Context,
    Queue,
    Memory,
    Sampler,
    Program,
    Kernel,
    Event,
    CommandBuffer,
    MutableCommand,
}

/// A type that the application can hold a handle to.
pub(crate) trait Kind: Send + Sync + 'static {
    const TAG: Tag;
    const NOUN: &'static str;
    /// The code for a handle that is not of this kind.
    const INVALID: cl_int;
}

#[repr(C)]
struct Header {
    dispatch: &'static cl_icd_dispatch,
    tag: AtomicU32,
    /// The application's share of the `Arc`'s count. Counting it apart hides the runtime's own
    /// references from queries, and keeps one release too many from taking one of them.
    references: AtomicU32,
    /// The process that may use it. Any may use the platform and the devices.
    generation: Option<Generation>,
}

impl Drop for Header {
    fn drop(&mut self) {
        // A stale handle is then refused for as long as its memory has not been reused.
        self.tag.store(0, Ordering::SeqCst);
    }
}

/// What a handle points to.
#[repr(C)]
pub(crate) struct Object<T> {
    header: Header,
    value: T,
}

pub(crate) type Ref<T> = Arc<Object<T>>;

impl<T: Kind> Object<T> {
    pub fn new(value: T) -> Ref<T> {
        let header = Header {
            dispatch: &DISPATCH,
            tag: AtomicU32::new(T::TAG as u32),
            references: AtomicU32::new(0),
            generation: (!matches!(T::TAG, Tag::Platform | Tag::Device)).then(Generation::current),
        };
        Arc::new(Self { header, value })
    }

    /// The handle, with no change of ownership.
    pub fn handle(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    /// A new reference for the runtime's own use.
    pub fn share(&self) -> Ref<T> {
        Arc::clone(&self.as_arc())
    }

    pub fn downgrade(&self) -> Weak<Self> {
        Arc::downgrade(&self.as_arc())
    }

    fn as_arc(&self) -> ManuallyDrop<Ref<T>> {
        // SAFETY: `new` is the only constructor, so every object lives in an `Arc`.
        ManuallyDrop::new(unsafe { Arc::from_raw(self) })
    }

    /// Gives this reference to the application.
    pub fn into_handle(self: Arc<Self>) -> *mut c_void {
        if self.header.references.fetch_add(1, Ordering::Relaxed) == 0 {
            handles::note_held(&self);
        }
        Arc::into_raw(self).cast_mut().cast()
    }

    #[inline]
    fn check_process(&self, name: &str) -> gantry_core::Result<()> {
        (self.header.generation).map_or(Ok(()), |it| gantry_core::check_not_inherited(it, name))
    }

    pub fn reference_count(&self) -> cl_uint {
        self.header.references.load(Ordering::Relaxed)
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A handle as the application passed it, not yet checked.
pub(crate) struct Handle<T> {
    raw: *mut c_void,
    name: &'static str,
    kind: PhantomData<T>,
}

impl<T: Kind> Handle<T> {
    /// # Safety
    /// `raw` is null or some OpenCL handle, which stays valid while the result is used.
    pub unsafe fn new(name: &'static str, raw: *mut c_void) -> Self {
        let kind = PhantomData;
        Self { raw, name, kind }
    }

    /// Shows `body` a handle to one of the runtime's own objects.
    pub fn lend<R>(name: &'static str, object: &Object<T>, body: impl FnOnce(Self) -> R) -> R {
        // SAFETY: the object outlives the call, and no entry point keeps a handle beyond its own.
        body(unsafe { Self::new(name, object.handle()) })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn is_null(&self) -> bool {
        self.raw.is_null()
    }

    pub fn get(&self) -> Result<&Object<T>> {
        // SAFETY: the promise made to `new`.
        unsafe { resolve(self.raw).ok_or_else(|| invalid::<T>(self.name, self.raw)) }
    }

    /// A forked child's destructors may count what it has inherited, which it never frees.
    fn is_inherited(&self) -> bool {
        // SAFETY: the promise made to `new`.
        unsafe { identify::<T>(self.raw) }.is_some_and(|it| it.check_process(self.name).is_err())
    }

    pub fn retain(&self) -> Result<()> {
        if !self.is_inherited() {
            self.get()?.share().into_handle();
        }
        Ok(())
    }

    pub fn release(self) -> Result<()> {
        if self.is_inherited() {
            return Ok(());
        }
        let (object, Self { name, raw, .. }) = (self.get()?, &self);
        let decrement = |count: u32| count.checked_sub(1);
        match (object.header.references).fetch_update(
            Ordering::Relaxed,
            Ordering::Relaxed,
            decrement,
        ) {
            Ok(1) => handles::note_released(object),
            Ok(_) => {}
            Err(_) => {
                handles::check_use::<T>(*raw, name);
                return Err(error!(
                    T::INVALID,
                    "{name} ({raw:p}) has been released more often than it was retained",
                    raw = *raw
                ));
            }
        }
        // SAFETY: the application held a count, which `into_handle` had left in the `Arc`.
        drop(unsafe { Arc::from_raw(self.raw.cast::<Object<T>>()) });
        Ok(())
    }
}

impl<T: Kind> Argument for Handle<T> {
    type First = *mut c_void;
    type Second = ();
    type Third = ();

    unsafe fn from_c(name: &'static str, raw: *mut c_void, _: (), _: ()) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(name, raw) }
    }

    unsafe fn subject(raw: *mut c_void, _: (), _: ()) -> *mut c_void {
        raw
    }
}

/// A count and an array of handles.
pub(crate) struct Handles<T> {
    list: List<*mut c_void>,
    kind: PhantomData<T>,
}

impl<T: Kind> Handles<T> {
    pub fn is_empty(&self) -> bool {
        self.list.get().is_ok_and(<[_]>::is_empty)
    }

    /// The objects, of which there may be none.
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = Result<&Object<T>>>> {
        let objects = self.list.get()?.iter().enumerate().map(|(index, &raw)| {
            // SAFETY: the promise made to `from_c`.
            unsafe {
                resolve(raw)
                    .ok_or_else(|| invalid::<T>(&format!("{}[{index}]", self.list.name()), raw))
            }
        });
        Ok(objects)
    }

    pub fn optional(&self) -> Result<Vec<&Object<T>>> {
        self.iter()?.collect()
    }

    /// The objects, of which there must be at least one.
    pub fn required(&self) -> Result<Vec<&Object<T>>> {
        self.list.required()?;
        self.optional()
    }
}

impl<T: Kind> Argument for Handles<T> {
    type First = cl_uint;
    type Second = *const *mut c_void;
    type Third = ();

    unsafe fn from_c(name: &'static str, count: cl_uint, start: Self::Second, _: ()) -> Self {
        // SAFETY: the caller's promise.
        let list = unsafe { List::from_c(name, count, start, ()) };
        let kind = PhantomData;
        Self { list, kind }
    }

    unsafe fn subject(count: cl_uint, start: Self::Second, _: ()) -> *mut c_void {
        if count == 0 || start.is_null() {
            return std::ptr::null_mut();
        }
        // SAFETY: the array has `count` elements.
        unsafe { *start }
    }
}

/// The object behind a handle, if it is one of ours, of kind `T`, and this process may use it.
///
/// # Safety
/// `raw` is null or a handle of some OpenCL implementation, valid for `'a`.
pub(super) unsafe fn resolve<'a, T: Kind>(raw: *mut c_void) -> Option<&'a Object<T>> {
    // SAFETY: the caller's promise.
    unsafe { identify::<T>(raw) }
        .filter(|it| it.header.generation.is_none_or(Generation::is_current))
}

/// As [`resolve`], also for an object that a forked child has inherited.
unsafe fn identify<'a, T: Kind>(raw: *mut c_void) -> Option<&'a Object<T>> {
    // The lowest pages are never mapped; small integers passed as handles land there.
    const LOWEST_MAPPED_ADDRESS: usize = 1 << 16;
    let header = raw.cast_const().cast::<Header>();
    if header.addr() < LOWEST_MAPPED_ADDRESS || !header.is_aligned() {
        return None;
    }
    // SAFETY: every implementation's handle begins with a dispatch pointer. The rest is read
    // only when that pointer is ours, and is an `Object<T>` when the tag says so.
    unsafe {
        let is_ours = std::ptr::eq(header.cast::<*const cl_icd_dispatch>().read(), &DISPATCH);
        let is_kind = is_ours && (*header).tag.load(Ordering::Relaxed) == T::TAG as u32;
        is_kind.then(|| &*header.cast::<Object<T>>())
    }
}

/// # Safety
/// As for [`resolve`].
#[cold]
unsafe fn invalid<T: Kind>(name: &str, raw: *mut c_void) -> Error {
    // SAFETY: the caller's promise.
    if let Some(Err(error)) = unsafe { identify::<T>(raw) }.map(|it| it.check_process(name)) {
        return error.into();
    }
    handles::check_use::<T>(raw, name);
    error!(T::INVALID, "{name} ({raw:p}) is not a valid {}", T::NOUN)
}
