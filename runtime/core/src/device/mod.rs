//! Devices: starting them, calling their hooks, and losing them.

mod activity;
mod extensions;
mod info;
mod interop;
mod lifecycle;
mod peers;
mod per_device;
pub(crate) mod stream;
mod suspects;
mod timestamps;

use std::cell::Cell;
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use gantry_abi::*;
use gantry_os::fork::{self, HoldOff, PerProcess};
use gantry_os::{above_standard_streams, with_default_float_mode};

use crate::log::{self, Level};
use crate::plugin::{Handle, Plugin, log_fini, required, take_error};
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Result, callbacks, exit, exit_gate, process};
pub(crate) use activity::{Activity, name_of_copy};
pub use extensions::{Extensions, Identity, LanguageChanges, NativeImage};
pub use info::{DeviceInfo, DeviceKind};
pub use interop::{Interop, NativeQueue};
use lifecycle::{Lifecycle, Phase};
use peers::Peers;
pub(crate) use per_device::PerDevice;
use stream::Stream;
pub(crate) use suspects::Suspects;

/// How long the hooks and threads that are inside a lost device get to leave it.
const STANDSTILL_LIMIT: Duration = Duration::from_millis(500);

/// Told, on the callback thread, that a device has been lost.
pub type LossListener = dyn Fn(Device, &Error) + Send + Sync;

/// Holds work that fails if its device is lost.
pub(crate) trait WorkHolder: Send + Sync {
    fn fail_work(self: Arc<Self>);

    /// Adds the kernels of the commands that are not known to have ended.
    fn name_unfinished(&self, suspects: &mut Suspects);
}

/// One device of one plugin. It is displayed as `plugin:index`, its name in `GANTRY_DEVICES`.
#[derive(Clone, Copy)]
pub struct Device(&'static Shared);

struct Shared {
    plugin: &'static Plugin,
    index: u32,
    info: DeviceInfo,
    extensions: Extensions,
    memory_extension: GantryMemoryExtension,
    texture_extension: GantryTextureExtension,
    interop_extension: GantryInteropExtension,
    graph_extension: GantryGraphExtension,
    lifecycle: Lifecycle,
    handle: OnceLock<Handle>,
    /// The host gave up on the device, which may still be running.
    abandoned: AtomicBool,
    prints_loss: AtomicBool,
    queues: PerProcess<Mutex<Vec<Weak<dyn WorkHolder>>>>,
    listeners: PerProcess<Mutex<Vec<Weak<LossListener>>>>,
    spare_streams: PerProcess<Mutex<Vec<Stream>>>,
    peers: Peers,
}

thread_local! {
    static IN_HOOK_OF: Cell<Option<Device>> = const { Cell::new(None) };
}

/// A thread that comes back into the runtime from inside a hook is running exit handlers, because
/// the hook called `exit`. That hook will never return, so nothing may wait for its device.
pub(crate) fn abandon_interrupted_hook() {
    if let Some(device) = IN_HOOK_OF.take() {
        device.abandon("one of its hooks called exit");
    }
}

/// The check at the start of every call that may wait.
pub fn check_usable() -> Result<()> {
    process::check_not_torn()?;
    abandon_interrupted_hook();
    Ok(())
}

impl Device {
    /// Asks a plugin about one of its devices. The error is a reason for the user.
    pub(crate) fn describe(
        plugin: &'static Plugin,
        index: u32,
    ) -> std::result::Result<Self, String> {
        let mut raw = GantryDeviceInfo::empty();
        // SAFETY: the handle is this plugin's, and the index is below its count.
        let status =
            unsafe { required(plugin.hooks.device_describe)(plugin.handle.0, index, &mut raw) };
        if status != GANTRY_OK {
            return Err(take_error(status));
        }
        // SAFETY: the hook has promised that its strings are null or end in NUL.
        let info = unsafe { DeviceInfo::from_raw(&raw) }?;
        // SAFETY: the device has just been described.
        let extensions = unsafe { Extensions::read(plugin, index) }?;
        Ok(Self(Box::leak(Box::new(Shared {
            plugin,
            index,
            // SAFETY: that is the extension's table.
            memory_extension: unsafe { plugin.extension(index, GANTRY_EXTENSION_MEMORY) },
            // SAFETY: that is the extension's table.
            texture_extension: unsafe { plugin.extension(index, GANTRY_EXTENSION_TEXTURE) },
            // SAFETY: that is the extension's table.
            interop_extension: unsafe { plugin.extension(index, GANTRY_EXTENSION_INTEROP) },
            // SAFETY: that is the extension's table.
            graph_extension: unsafe { plugin.extension(index, GANTRY_EXTENSION_GRAPH) },
            info,
            extensions,
            lifecycle: Lifecycle::new(),
            handle: OnceLock::new(),
            abandoned: AtomicBool::new(false),
            prints_loss: AtomicBool::new(false),
            queues: PerProcess::new(),
            listeners: PerProcess::new(),
            spare_streams: PerProcess::new(),
            peers: Peers::default(),
        }))))
    }

    /// # Safety
    ///
    /// `token` was given to a `device_init` hook.
    pub(crate) unsafe fn from_token(token: *const c_void) -> Self {
        // SAFETY: a token is the address of a leaked `Shared`.
        Self(unsafe { &*token.cast::<Shared>() })
    }

    /// What the device is and can do.
    pub fn info(self) -> &'static DeviceInfo {
        &self.0.info
    }

    /// What else its plugin says about it.
    pub fn extensions(self) -> &'static Extensions {
        &self.0.extensions
    }

    /// The name of its plugin.
    pub fn plugin(self) -> &'static str {
        &self.0.plugin.name
    }

    /// Its number within its plugin.
    pub fn index(self) -> u32 {
        self.0.index
    }

    /// Starts the device, if it has not started. Queues, modules and allocations do so themselves.
    pub fn start(self) -> Result<()> {
        check_usable()?;
        self.check_fork()?;
        if self.0.lifecycle.phase() == Phase::Ready {
            return Ok(());
        }
        let _no_fork = HoldOff::begin();
        let started = self.0.lifecycle.start(|| {
            let (plugin, mut handle) = (self.0.plugin, Handle::NULL);
            let token = std::ptr::from_ref(self.0).cast();
            // SAFETY: the lifecycle runs this once, and the token lives for ever.
            let init = || unsafe {
                required(plugin.hooks.device_init)(
                    plugin.handle.0,
                    self.0.index,
                    token,
                    &mut handle.0,
                )
            };
            let status = above_standard_streams(|| self.in_hook(init));
            if status != GANTRY_OK {
                let message = format!("{self} could not start: {}", take_error(status));
                log::write(Level::Error, &message);
                return Err(Error::new(ErrorKind::DeviceUnavailable, message));
            }
            let _ = self.0.handle.set(handle);
            Ok(())
        });
        started.map_err(|error| self.refuse(error))
    }

    /// Why the device cannot be used, if it failed to start or is lost. Starts nothing.
    pub fn check(self) -> Result<()> {
        self.check_fork()?;
        self.0.lifecycle.check().map_err(|error| self.refuse(error))
    }

    /// Whether this is a forked child, in which its plugin does not work.
    #[inline]
    pub(crate) fn is_left_in_parent(self) -> bool {
        !self.0.plugin.generation.is_current()
            && (fork::is_torn() || !self.info().can(GANTRY_CAN_SURVIVE_FORKS))
    }

    #[inline]
    fn check_fork(self) -> Result<()> {
        if self.is_left_in_parent() {
            process::check_not_torn()?;
            return Err(process::fork_error(format_args!(
                "{self} does not work in a process that was forked after its driver had started; \
                 call exec, or fork before first use"
            )));
        }
        Ok(())
    }

    /// Whether the device has suffered a fatal error.
    pub fn is_lost(self) -> bool {
        self.0.lifecycle.phase() == Phase::Lost
    }

    /// Whether a queue can be limited to some of its compute units.
    pub fn can_partition(self) -> bool {
        self.hooks().queue_limit.is_some()
    }

    /// Whether its plugin offers to pin host memory.
    pub fn can_pin(self) -> bool {
        self.memory_extension().pin.is_some()
    }

    /// Whether it has [mirrored](crate::MemoryKind::Mirrored) memory.
    pub fn can_mirror(self) -> bool {
        self.memory_extension().flags & GANTRY_MEMORY_CAN_MIRROR != 0
    }

    /// Whether it has [managed](crate::MemoryKind::Managed) memory.
    pub fn can_manage(self) -> bool {
        self.memory_extension().flags & GANTRY_MEMORY_CAN_MANAGE != 0
    }

    /// Whether an address alone tells its memory from the host's, and from that of other devices.
    pub fn has_unique_addresses(self) -> bool {
        self.extensions().target.flags & GANTRY_TARGET_HAS_UNIQUE_ADDRESSES != 0
    }

    /// Whether its kernels can use any of the host's addresses.
    pub fn reaches_host_memory(self) -> bool {
        self.info().uses_host_memory()
            || self.extensions().target.flags & GANTRY_TARGET_REACHES_HOST_MEMORY != 0
    }

    /// Whether its plugin offers [textures](crate::Texture).
    pub fn has_textures(self) -> bool {
        self.texture_extension().create.is_some() && self.texture_extension().destroy.is_some()
    }

    /// Whether its plugin runs a [graph](crate::Graph) as one operation.
    pub fn has_graphs(self) -> bool {
        let graphs = self.graph_extension();
        graphs.create.is_some() && graphs.run.is_some() && graphs.destroy.is_some()
    }

    /// Calls `listener` if the device is lost while the caller still holds it.
    pub fn on_loss(self, listener: &Arc<LossListener>) {
        remember(&self.0.listeners, Arc::downgrade(listener));
    }

    /// Has its loss printed, for a user who would otherwise get only an error code.
    pub fn print_loss(self) {
        self.0.prints_loss.store(true, Ordering::Relaxed);
    }

    pub(crate) fn hooks(self) -> &'static GantryPlugin {
        &self.0.plugin.hooks
    }

    pub(crate) fn memory_extension(self) -> &'static GantryMemoryExtension {
        &self.0.memory_extension
    }

    pub(crate) fn texture_extension(self) -> &'static GantryTextureExtension {
        &self.0.texture_extension
    }

    pub(crate) fn graph_extension(self) -> &'static GantryGraphExtension {
        &self.0.graph_extension
    }

    pub(crate) fn register_queue(self, queue: Weak<dyn WorkHolder>) {
        remember(&self.0.queues, queue);
    }

    /// Lends `add` an idle stream, and waits for what it added, even if it failed half-way.
    pub(crate) fn with_stream(self, add: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let spare = self.0.spare_streams.lock().pop();
        let stream = spare.map_or_else(|| Stream::new(self, false), Ok)?;
        let added = add(&stream);
        stream.drain()?;
        self.0.spare_streams.lock().push(stream);
        added
    }

    /// Calls one hook with the device's handle, and turns its status into an error about `action`.
    pub(crate) fn call(
        self,
        action: impl fmt::Display,
        hook: impl FnOnce(*mut c_void) -> GantryStatus,
    ) -> Result<()> {
        self.check_fork()?;
        let admitted = self.0.lifecycle.enter();
        let admitted = admitted.map_err(|error| self.refuse(error))?;
        let status = self.in_hook(|| hook(self.handle()));
        drop(admitted);
        if status == GANTRY_OK {
            return Ok(());
        }
        let cause = format!("{action} failed: {}", take_error(status));
        let kind = match status {
            GANTRY_DEVICE_LOST => return Err(self.lose(&cause)),
            GANTRY_DEVICE_HUNG => return Err(self.abandon(&cause)),
            GANTRY_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            GANTRY_NOT_FOUND => ErrorKind::NotFound,
            GANTRY_BUSY => ErrorKind::Busy,
            _ => ErrorKind::Failed,
        };
        Err(Error::new(kind, format!("{self}: {cause}")))
    }

    /// As [`Self::call`], for a hook in which a driver may open files that it keeps.
    pub(crate) fn call_opening(
        self,
        action: impl fmt::Display,
        hook: impl FnOnce(*mut c_void) -> GantryStatus,
    ) -> Result<()> {
        self.call(action, |device| above_standard_streams(|| hook(device)))
    }

    /// As [`Self::call`], for a hook that gives something back. Nobody can act on its failure.
    pub(crate) fn release(self, action: &str, hook: impl FnOnce(*mut c_void) -> GantryStatus) {
        if self.0.lifecycle.phase() == Phase::Ready
            && !self.is_left_in_parent()
            && let Err(error) = self.call(action, hook)
        {
            log::write(Level::Warning, error);
        }
    }

    /// Admits a thread of the plugin's as if it were a hook, until [`Self::end_work`].
    pub(crate) fn begin_work(self) -> bool {
        if !exit_gate::enter() {
            return false;
        }
        let Ok(admitted) = self.0.lifecycle.enter() else {
            exit_gate::leave();
            return false;
        };
        std::mem::forget(admitted);
        IN_HOOK_OF.set(Some(self));
        true
    }

    pub(crate) fn end_work(self) {
        IN_HOOK_OF.set(None);
        self.0.lifecycle.leave();
        exit_gate::leave();
    }

    fn handle(self) -> *mut c_void {
        self.0.handle.get().unwrap_or(&Handle::NULL).0
    }

    fn in_hook(self, hook: impl FnOnce() -> GantryStatus) -> GantryStatus {
        let outer = IN_HOOK_OF.replace(Some(self));
        let status = with_default_float_mode(hook);
        IN_HOOK_OF.set(outer);
        status
    }

    fn refuse(self, error: Error) -> Error {
        if error.kind() == ErrorKind::ShutDown {
            exit::yield_to_exit();
        }
        error
    }

    /// Marks the device lost, fails its work, and returns the error that its users will see.
    pub(crate) fn lose(self, cause: &str) -> Error {
        self.lose_to(cause, None)
    }

    /// Without `suspects`, those are the unfinished kernels of all queues.
    fn lose_to(self, cause: &str, suspects: Option<Suspects>) -> Error {
        // Kept until the device counts as lost, since dropping a queue would otherwise call a hook.
        let queues = alive(&self.0.queues);
        let suspects = suspects.unwrap_or_else(|| {
            let mut all = Suspects::default();
            queues.iter().for_each(|it| it.name_unfinished(&mut all));
            all
        });
        let message = format!("{self} is lost: {cause}{suspects}");
        let error = Error::new(ErrorKind::DeviceLost, message);
        if !self.0.lifecycle.lose(error.clone()) {
            return self.check().err().unwrap_or(error);
        }
        if self.0.prints_loss.load(Ordering::Relaxed) {
            log::always(format_args!("error: {error}"));
        } else {
            log::write(Level::Error, &error);
        }
        for listener in alive(&self.0.listeners) {
            let error = error.clone();
            callbacks::post(move || listener(self, &error));
        }
        // On another thread, because this one may be inside the plugin or its driver.
        let fail_queues = move || {
            alive(&self.0.queues)
                .into_iter()
                .for_each(WorkHolder::fail_work)
        };
        if process::spawn("gantry-loss", fail_queues).is_err() {
            fail_queues();
        }
        error
    }

    /// As [`Self::lose`], for a device that hangs and so may still touch what its commands use.
    pub(crate) fn abandon(self, cause: &str) -> Error {
        self.abandon_to(cause, None)
    }

    /// As [`Self::abandon`], where it may be known which kernels hang.
    pub(crate) fn abandon_to(self, cause: &str, suspects: Option<Suspects>) -> Error {
        let is_first = !self.0.abandoned.swap(true, Ordering::AcqRel);
        if is_first && let Some(abandon) = self.hooks().device_abandon {
            // SAFETY: the handle is this device's.
            self.release("abandoning it", |device| unsafe { abandon(device) });
        }
        self.lose_to(cause, suspects)
    }

    /// Called before the work of a lost device is failed, since a thread of the plugin's may still be
    /// copying to the application's memory. If one is stuck, the device counts as abandoned.
    pub(crate) fn await_standstill(self) {
        if self.is_lost() && !self.is_abandoned() && !self.falls_idle(STANDSTILL_LIMIT) {
            self.0.abandoned.store(true, Ordering::Release);
        }
    }

    pub(crate) fn is_abandoned(self) -> bool {
        self.0.abandoned.load(Ordering::Acquire)
    }

    pub(crate) fn close(self) -> bool {
        self.0.lifecycle.close()
    }

    /// Waits up to `grace` for its running hooks to return.
    pub(crate) fn falls_idle(self, grace: Duration) -> bool {
        let start = Instant::now();
        while !self.0.lifecycle.is_idle() {
            if start.elapsed() > grace {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }

    /// Calls the fini hook of a closed device, unless another hook stays stuck for all of `grace`.
    pub(crate) fn finalise(self, grace: Duration) {
        if !self.falls_idle(grace) {
            return log::write(
                Level::Warning,
                format_args!("{self}: a hook is stuck; no fini"),
            );
        }
        let _in_hook = self.0.lifecycle.enter_fini();
        // SAFETY: the device was ready, is closed, and no other hook of it is running.
        let status = unsafe { required(self.hooks().device_fini)(self.handle()) };
        log_fini(self, status);
    }
}

/// Adds to a list of weak references, dropping dead ones often enough to keep it level.
fn remember<T: ?Sized>(list: &Mutex<Vec<Weak<T>>>, item: Weak<T>) {
    let mut list = list.lock();
    if list.len() == list.capacity() {
        list.retain(|known| known.strong_count() > 0);
        let survivors = list.len();
        list.reserve(survivors);
    }
    list.push(item);
}

fn alive<T: ?Sized>(list: &Mutex<Vec<Weak<T>>>) -> Vec<Arc<T>> {
    list.lock().iter().filter_map(Weak::upgrade).collect()
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.plugin(), self.index())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// An arbitrary order, for maps.
impl Ord for Device {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        std::ptr::from_ref(self.0).cmp(&std::ptr::from_ref(other.0))
    }
}

impl PartialOrd for Device {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
