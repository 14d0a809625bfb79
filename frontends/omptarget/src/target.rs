//! One OpenMP device: its loaded images, its mapping table and its explicit allocations.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use gantry_core::{Device, Error, Heap, Kernel, Result};

use crate::failure::refusal;
use crate::gpu::KernelEnvironment;
use crate::loaded_image::LoadedImage;
use crate::lock;
use crate::mapping::Mappings;
use crate::observers;
use crate::registry::{self, Entry, EntryKind, Library};

/// How often a thread that waits for another checks that the device is still there.
pub(crate) const RECHECK: Duration = Duration::from_millis(50);

pub(crate) struct Target {
    pub(crate) device: Device,
    pub(crate) number: usize,
    pub(crate) mappings: Mappings,
    /// From `omp_target_alloc` and its relatives.
    pub(crate) allocations: Heap,
    /// The registry's generation whose libraries are all loaded.
    generation: AtomicU64,
    code: Mutex<Code>,
    loaded: Condvar,
}

#[derive(Default)]
struct Code {
    is_loading: bool,
    /// By library; `None` where it has no image for this device.
    images: HashMap<usize, Option<Arc<LoadedImage>>>,
    regions: HashMap<u64, Arc<Region>>,
}

/// A target region's kernel.
pub(crate) struct Region {
    pub(crate) name: String,
    pub(crate) kernel: Kernel,
    /// `None` on a device that runs host code.
    pub(crate) environment: Option<KernelEnvironment>,
    pub(crate) image: Arc<LoadedImage>,
}

impl Target {
    pub(crate) fn new(device: Device, number: usize) -> Self {
        Self {
            device,
            number,
            mappings: Mappings::new(device, number),
            allocations: Heap::new(Some(device)),
            generation: AtomicU64::new(0),
            code: Mutex::default(),
            loaded: Condvar::new(),
        }
    }

    /// Starts the device, and loads every library that has been registered since the last call.
    pub(crate) fn prepare(&'static self) -> Result<()> {
        self.device.start()?;
        observers::connect();
        let generation = registry::generation();
        if self.generation.load(Ordering::Acquire) >= generation {
            return Ok(());
        }
        // One thread loads at a time, but holds no lock while it does.
        let mut code = lock(&self.code);
        while std::mem::replace(&mut code.is_loading, true) {
            let woken = self.loaded.wait_timeout(code, RECHECK);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
            self.device.start()?;
            code = lock(&self.code);
        }
        let mut libraries = registry::libraries();
        libraries.retain(|library| !code.images.contains_key(&library.id));
        drop(code);

        observers::device_started(self);
        let outcome = libraries.iter().try_for_each(|library| {
            let image = LoadedImage::load(self, library)?;
            let regions = image.as_ref().map(early_regions).unwrap_or_default();
            let mut code = lock(&self.code);
            code.images.insert(library.id, image);
            code.regions.extend(regions);
            Ok::<(), Error>(())
        });
        if outcome.is_ok() {
            self.generation.fetch_max(generation, Ordering::Release);
        }
        lock(&self.code).is_loading = false;
        self.loaded.notify_all();
        outcome
    }

    pub(crate) fn images(&self) -> Vec<Arc<LoadedImage>> {
        lock(&self.code)
            .images
            .values()
            .flatten()
            .cloned()
            .collect()
    }

    /// Forgets a library that is being unloaded.
    pub(crate) fn unload(&self, library: &Library) {
        let mut code = lock(&self.code);
        let Some(image) = code.images.remove(&library.id) else {
            return;
        };
        let ids = library.entries.iter().map(|entry| entry.address);
        let regions: Vec<_> = ids.filter_map(|id| code.regions.remove(&id)).collect();
        drop(code);
        if let Some(image) = &image {
            image.run_destructors();
            observers::image_unloaded(self.number, library.id);
        }
        for entry in library.entries_of(EntryKind::Variable) {
            self.mappings.disassociate(entry.address);
        }
        self.mappings.functions.forget(library);
        drop((regions, image));
    }

    /// The kernel of the region with this id.
    pub(crate) fn region(&self, id: u64) -> Result<Arc<Region>> {
        if let Some(region) = lock(&self.code).regions.get(&id) {
            return Ok(Arc::clone(region));
        }
        let libraries = registry::libraries();
        let found = libraries.iter().find_map(|library| {
            let entry = library.entries.iter().find(|entry| entry.address == id)?;
            Some((library, &entry.name))
        });
        let (library, name) = found.ok_or_else(|| refusal("the region was never registered"))?;
        let image = lock(&self.code).images.get(&library.id).cloned().flatten();
        let image = image.ok_or_else(|| {
            let formats: Vec<String> = library
                .images
                .iter()
                .map(|(it, _)| it.to_string())
                .collect();
            let (device, architecture) = (self.device, &self.device.info().architecture);
            let formats = formats.join(" and ");
            refusal(format_args!(
                "its library has code for {formats}; {device} is {architecture}"
            ))
        })?;
        let region = Region::find(image, name)?;
        let earlier = lock(&self.code).regions.insert(id, Arc::clone(&region));
        drop(earlier);
        Ok(region)
    }
}

impl Region {
    fn find(image: Arc<LoadedImage>, name: &str) -> Result<Arc<Self>> {
        let environment = image
            .is_gpu()
            .then(|| KernelEnvironment::read(&image.module, name));
        Ok(Arc::new(Self {
            name: name.to_owned(),
            kernel: image.module.kernel(name)?,
            environment: environment.transpose()?,
            image,
        }))
    }
}

/// The regions that are loaded with their image, and not at their first run. NVIDIA's driver loads a
/// kernel only on an idle GPU, and by then another region may be waiting for the host.
fn early_regions(image: &Arc<LoadedImage>) -> Vec<(u64, Arc<Region>)> {
    if !image.is_nvidia() {
        return Vec::new();
    }
    // A region that fails here reports that when it is run.
    let find = |it: &Entry| Some((it.address, Region::find(Arc::clone(image), &it.name).ok()?));
    let kernels = image.library.entries_of(EntryKind::Kernel);
    kernels.filter_map(find).collect()
}
