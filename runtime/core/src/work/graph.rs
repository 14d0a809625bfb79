//! Graphs: launches that are prepared once, and run in order many times.
//!
//! A plugin with `GANTRY_EXTENSION_GRAPH` takes a whole graph as one operation. Any other is given
//! the launches one by one.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use gantry_abi::{GANTRY_GRAPH_MAX_LAUNCHES, GantryGrid, GantryLaunch};
use gantry_os::fork::Generation;

use crate::device::Activity;
use crate::device::stream::Stream;
use crate::log::{self, Level};
use crate::memory::migration::Need;
use crate::plugin::{Handle, required};
use crate::sync::Mutex;
use crate::{
    Buffer, Device, Error, ErrorKind, Kernel, Launch, Region, Result, check_not_inherited, memory,
};

/// Launches that run one after another. Clones are cheap, and may be in several queues at once.
#[derive(Clone)]
pub struct Graph(Arc<Shared>);

struct Shared {
    generation: Generation,
    device: Device,
    /// The plugin's graph, or `None` if the plugin has declined. It is asked at the first run.
    native: OnceLock<Option<Arc<NativeGraph>>>,
    cache: GraphCache,
    launches: Vec<Launch>,
    /// What the launches use, and what they write. Each region is listed once.
    used: Vec<Region>,
    written: Vec<Region>,
}

/// Shared by the successive versions of a [`Graph`], so that a plugin redoes only what has changed.
/// It keeps no memory of theirs alive.
#[derive(Clone, Default)]
pub struct GraphCache(Arc<Mutex<Option<Arc<NativeGraph>>>>);

struct NativeGraph {
    device: Device,
    handle: Handle,
    _kernels: Vec<Kernel>,
}

impl Graph {
    /// The most launches that one graph holds.
    pub const MAX_LAUNCHES: usize = GANTRY_GRAPH_MAX_LAUNCHES as usize;

    /// Checks and prepares the launches. Their `on_timed` is ignored.
    pub fn new(device: Device, mut launches: Vec<Launch>, cache: &GraphCache) -> Result<Self> {
        let (count, limit) = (launches.len(), Self::MAX_LAUNCHES);
        if count > limit {
            let message = format!("a graph holds up to {limit} launches, not {count}");
            return Err(Error::new(ErrorKind::OverLimit, message));
        }
        for launch in &mut launches {
            launch.on_timed = None;
            launch.prepare(device)?;
        }
        launches.retain(|launch| !launch.is_empty());
        let (mut used, mut written) = (Regions::default(), Regions::default());
        for launch in &launches {
            launch.for_each_need(|buffer, need| used.add(buffer, need.range));
            launch.for_each_write(|buffer, range| written.add(buffer, range));
        }
        Ok(Self(Arc::new(Shared {
            generation: Generation::current(),
            device,
            native: OnceLock::new(),
            cache: cache.clone(),
            launches,
            used: used.list,
            written: written.list,
        })))
    }

    pub(super) fn launch_list(&self) -> &[Launch] {
        &self.0.launches
    }

    pub(super) fn check(&self, device: Device) -> Result<()> {
        check_not_inherited(self.0.generation, "the graph")?;
        if self.0.device != device {
            let message = format!("a graph for {} cannot run on {device}", self.0.device);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }

    pub(super) fn for_each_need(&self, mut visit: impl FnMut(&Buffer, Need)) {
        for region in &self.0.used {
            let (range, is_read) = (region.range(), true);
            visit(&region.buffer, Need { range, is_read });
        }
    }

    pub(super) fn submit(&self, stream: &Stream) -> Result<()> {
        let (device, launches) = (self.0.device, &self.0.launches);
        let Some(native) = self.native()? else {
            return launches.iter().try_for_each(|it| it.submit(stream, false));
        };
        let activity = Activity::Graph {
            launches: launches.len(),
        };
        // SAFETY: the graph is this device's, and the command keeps all that its launches name.
        let run = |queue| unsafe { required(device.graph_extension().run)(queue, native.handle.0) };
        memory::retry_without_spare(device, || stream.add(activity, run))?;
        for region in &self.0.written {
            region.buffer.mark_written(device, region.range());
        }
        Ok(())
    }

    /// The plugin's graph, if it has made one or can do so now.
    fn native(&self) -> Result<Option<&NativeGraph>> {
        // A trace shows each launch.
        if !self.0.device.has_graphs() || self.0.launches.is_empty() || gantry_trace::is_on() {
            return Ok(None);
        }
        if let Some(known) = self.0.native.get() {
            return Ok(known.as_deref());
        }
        let made = match self.make_native() {
            Ok(made) => made,
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
            Err(error) => {
                self.0.device.check()?;
                let message = format_args!("{error}; its launches run one by one");
                log::write(Level::Warning, message);
                None
            }
        };
        // If another thread has been quicker, this one's is dropped.
        let _ = self.0.native.set(made);
        Ok(self.0.native.get().and_then(Option::as_deref))
    }

    #[cold]
    fn make_native(&self) -> Result<Option<Arc<NativeGraph>>> {
        let (device, launches, cache) = (self.0.device, &self.0.launches, &self.0.cache.0);
        let grids = launches.iter().map(|launch| launch.raw_grid(device));
        let grids: Vec<GantryGrid> = grids.collect::<Result<_>>()?;
        let raw = Vec::from_iter(launches.iter().zip(&grids).map(|(it, grid)| it.raw(grid)));
        let pointers: Vec<*const GantryLaunch> = raw.iter().map(std::ptr::from_ref).collect();

        let earlier = cache.lock().clone();
        let earlier = earlier.filter(|it| it.device == device);
        let earlier_handle = earlier.as_ref().map_or(Handle::NULL.0, |it| it.handle.0);
        let (create, mut handle) = (required(device.graph_extension().create), Handle::NULL);
        // SAFETY: the launches are prepared, `earlier` is alive, and the output is a valid place.
        device.call("making a graph", |state| unsafe {
            let (start, count) = (pointers.as_ptr(), pointers.len());
            create(state, start, count, earlier_handle, &mut handle.0)
        })?;
        if handle.0.is_null() {
            return Ok(None);
        }
        let native = Arc::new(NativeGraph {
            device,
            handle,
            _kernels: launches.iter().map(|it| it.kernel.clone()).collect(),
        });
        // Dropping it calls a hook, so the lock is released first.
        let replaced = cache.lock().replace(Arc::clone(&native));
        drop(replaced);
        Ok(Some(native))
    }
}

impl Drop for NativeGraph {
    fn drop(&mut self) {
        let destroy = required(self.device.graph_extension().destroy);
        // SAFETY: commands keep their graph, so no run of it is unfinished.
        self.device.release("destroying a graph", |state| unsafe {
            destroy(state, self.handle.0)
        });
    }
}

/// A list of regions without repeats.
#[derive(Default)]
struct Regions {
    list: Vec<Region>,
    known: HashSet<(usize, std::ops::Range<u64>)>,
}

impl Regions {
    fn add(&mut self, buffer: &Buffer, range: std::ops::Range<u64>) {
        if self.known.insert((buffer.id(), range.clone())) {
            let size = range.end - range.start;
            self.list.push(buffer.region(range.start, size));
        }
    }
}
