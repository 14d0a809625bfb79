//! One library's image on one device, from its constructors to its destructors.

use std::sync::{Arc, Mutex, RwLock};

use gantry_core::abi::GANTRY_COPY_TO_DEVICE;
use gantry_core::{Allocation, Image, Module, Result, log};

use crate::gpu::{self, InitKernel};
use crate::image::Format;
use crate::imports::{self, Exports};
use crate::lock;
use crate::observers;
use crate::output::Output;
use crate::registry::{self, EntryKind, Library, REQUIRES_SHARED_MEMORY};
use crate::sanitizer;
use crate::target::Target;

pub(crate) struct LoadedImage {
    pub(crate) library: Arc<Library>,
    pub(crate) module: Module,
    format: Format,
    pub(crate) exports: Exports,
    _indirect_table: Option<Allocation>,
    _heap: Option<Allocation>,
    output: Option<Output>,
    destructors: Mutex<Option<InitKernel>>,
    /// Each running region holds it for reading.
    in_use: RwLock<()>,
}

impl LoadedImage {
    /// `None` if the library has no image for the device.
    pub(crate) fn load(target: &Target, library: &Arc<Library>) -> Result<Option<Arc<Self>>> {
        let info = target.device.info();
        let fitting =
            (library.images.iter()).filter(|(format, bytes)| format.runs_on(bytes, target.device));
        let Some((format, bytes)) =
            fitting.min_by_key(|(format, _)| *format == Format::NvptxBitcode)
        else {
            return Ok(None);
        };
        observers::image_loaded(target.number, library.id, bytes);
        let (rewritten, exports) = if *format == Format::HostSharedObject {
            (imports::bind(bytes, target)?, Exports::read(bytes)?)
        } else {
            (format.lower(bytes, info)?, Exports::default())
        };
        let bytes = rewritten.as_deref().unwrap_or(bytes);
        // SAFETY: the image is part of the program.
        let module =
            unsafe { Module::load(target.device, &Image::foreign(format.kind(), vec![bytes])) }?;
        if *format == Format::HostSharedObject {
            sanitizer::add_image(library, &module, bytes)?;
        }
        map_variables(target, library, &module)?;

        let indirect = indirect_addresses(library, &module)?;
        let mut image = Self {
            library: Arc::clone(library),
            module,
            format: format.clone(),
            exports,
            _indirect_table: None,
            _heap: None,
            output: None,
            destructors: Mutex::default(),
            in_use: RwLock::default(),
        };
        if image.is_gpu() {
            image._indirect_table = gpu::initialise(&image.module, indirect, target.number)?;
            if !image.is_nvidia() {
                image._heap = gpu::add_heap(&image.module)?;
                image.output = Output::connect(&image.module)?;
            }
            image.run_constructors(bytes)?;
        } else {
            target.mappings.functions.add(&indirect);
        }
        Ok(Some(Arc::new(image)))
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.format.has_gpu_runtime(self.module.device())
    }

    pub(crate) fn is_nvidia(&self) -> bool {
        matches!(self.format, Format::Cubin(_) | Format::NvptxBitcode)
    }

    /// Calls `launch`, which runs one of its kernels to the end, and prints what that has printed.
    pub(crate) fn run(&self, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let running = self.in_use.read();
        let outcome = launch();
        drop(running);
        // Of regions that overlap, the last prints for all.
        if let Some(output) = &self.output
            && let Ok(_alone) = self.in_use.try_write()
        {
            // SAFETY: each launch holds that lock.
            unsafe { output.drain() };
        }
        outcome
    }

    fn run_constructors(&self, bytes: &[u8]) -> Result<()> {
        let constructors = InitKernel::find(&self.module, bytes, "init")?;
        constructors.map_or(Ok(()), |kernel| self.run(|| kernel.run()))?;
        *lock(&self.destructors) = InitKernel::find(&self.module, bytes, "fini")?;
        Ok(())
    }

    /// Runs those of a GPU image, once. Exit must not wait for a region, so one that is still
    /// running keeps its objects.
    pub(crate) fn run_destructors(&self) {
        let destructors = lock(&self.destructors).take();
        let device = self.module.device();
        let is_idle = self.in_use.try_write().is_ok();
        if let Some(destructors) = destructors.filter(|_| is_idle && device.check().is_ok())
            && let Err(error) = self.run(|| destructors.run())
        {
            log::always(format_args!("destructors of global objects: {error}"));
        }
    }
}

fn map_variables(target: &Target, library: &Library, module: &Module) -> Result<()> {
    for entry in library.entries_of(EntryKind::Variable) {
        // The optimiser may have dropped a variable that the device never uses.
        let Some(global) = module.global(&entry.name)? else {
            continue;
        };
        (target.mappings).declare(entry, global.address)?;
        if registry::requires(REQUIRES_SHARED_MEMORY) && entry.name.ends_with("_decl_tgt_ref_ptr") {
            let (from, to) = (entry.address, global.address);
            // SAFETY: both are the pointer through which device code reaches a host variable.
            unsafe { (target.device).copy(GANTRY_COPY_TO_DEVICE, from, to, entry.size) }?;
        }
    }
    Ok(())
}

/// The host's and the device's address of each indirect function, and of each virtual table's slots.
fn indirect_addresses(library: &Library, module: &Module) -> Result<Vec<[u64; 2]>> {
    let mut pairs = Vec::new();
    for entry in &library.entries {
        let mut addresses = entry.callable_addresses().peekable();
        if addresses.peek().is_some()
            && let Some(start) = pointer_in(module, &entry.name)?
        {
            pairs.extend(addresses.map(|host| [host, start + (host - entry.address)]));
        }
    }
    Ok(pairs)
}

/// The address that a variable of the image holds.
pub(crate) fn pointer_in(module: &Module, variable: &str) -> Result<Option<u64>> {
    let mut bytes = [0; 8];
    let Some(global) = module.global(variable)?.filter(|global| global.size >= 8) else {
        return Ok(None);
    };
    // SAFETY: the variable is large enough, and the module keeps it.
    unsafe { module.device().read(global.address, &mut bytes) }?;
    Ok(Some(u64::from_ne_bytes(bytes)))
}
