//! The driver's C functions. They check their arguments, and turn handles into objects.
//!
//! The caller of an `unsafe` one promises what NVIDIA's documentation asks of its pointers.

mod context;
mod copy;
mod device;
mod graph;
mod launch;
mod memory;
mod module;
mod stream;
mod texture;

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::gpu::Gpu;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};
pub use texture::texture;

type Handle = usize;
type Out<'a, T> = &'a mut MaybeUninit<T>;

/// The process that called `cuInit`.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Runs a call that needs no context.
fn call(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    crate::ACTIVITY.set(name);
    match OWNER.get() {
        None => stop!("cuInit has not succeeded"),
        Some(&owner) if owner != std::process::id() => Status::NOT_INITIALISED,
        Some(_) => body().into(),
    }
}

/// Runs a call in the thread's current context.
fn in_context(name: &'static str, body: impl FnOnce(&'static Gpu) -> Result) -> Status {
    call(name, || {
        let gpu = context::current().unwrap_or_else(|| stop!("the thread has no current context"));
        gpu.enter()?;
        body(gpu)
    })
}

/// A real driver from before `version` does not have the function at all.
fn require_driver(version: i32) {
    if SETTINGS.driver_version < version {
        stop!("a driver of version {} lacks this", SETTINGS.driver_version);
    }
}

/// The live objects of one kind. No handle is given out twice, so a stale one is always noticed.
struct Table<T> {
    kind: &'static str,
    objects: Mutex<BTreeMap<Handle, Arc<T>>>,
}

impl<T> Table<T> {
    const fn new(kind: &'static str) -> Self {
        let objects = Mutex::new(BTreeMap::new());
        Self { kind, objects }
    }

    fn add(&self, object: T) -> Handle {
        static NEXT: AtomicUsize = AtomicUsize::new(0x1000);
        let handle = NEXT.fetch_add(1, Ordering::Relaxed);
        self.objects.lock().unwrap().insert(handle, object.into());
        handle
    }

    fn get(&self, handle: Handle) -> Arc<T> {
        let found = self.objects.lock().unwrap().get(&handle).cloned();
        found.unwrap_or_else(|| stop!("{handle:#x} is no live {}", self.kind))
    }

    fn remove(&self, handle: Handle) -> Arc<T> {
        let found = self.objects.lock().unwrap().remove(&handle);
        found.unwrap_or_else(|| stop!("{handle:#x} is no live {}", self.kind))
    }

    fn remove_where(&self, is_gone: impl Fn(&T) -> bool) {
        let mut objects = self.objects.lock().unwrap();
        objects.retain(|_, object| !is_gone(object));
    }
}
