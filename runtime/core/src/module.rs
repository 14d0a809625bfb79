//! Loaded device code, and the kernels and variables in it.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;

use gantry_abi::*;
use gantry_trace::{Kind, Span};

use crate::device::stream::WAIT_SLICE;
use crate::plugin::{Handle, copy_text, required};
use crate::sync::{Condvar, Mutex};
use crate::{Device, Error, ErrorKind, Result, check_usable};

/// The work-items of a group, where neither the program nor the plugin has a preference.
const USUAL_GROUP_SIZE: u32 = 256;

/// Device code to load. [`GantryImageKind`] says how each kind is called.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    kind: GantryImageKind,
    flags: u32,
    parts: Vec<&'a [u8]>,
    options: &'a str,
    kernels: Vec<(&'a str, Vec<GantryParameter>)>,
}

impl<'a> Image<'a> {
    /// An image from Gantry's compiler.
    pub fn compiled(kind: GantryImageKind, bytes: &'a [u8]) -> Self {
        Self {
            kind,
            flags: 0,
            parts: vec![bytes],
            options: "",
            kernels: Vec::new(),
        }
    }

    /// An image from another compiler, whose parts are to be linked together.
    pub fn foreign(kind: GantryImageKind, parts: Vec<&'a [u8]>) -> Self {
        Self {
            kind,
            flags: GANTRY_IMAGE_FLAG_FOREIGN,
            parts,
            options: "",
            kernels: Vec::new(),
        }
    }

    /// Sets the options for the device's own compiler.
    #[must_use]
    pub fn with_options(mut self, options: &'a str) -> Self {
        self.options = options;
        self
    }

    /// Lists one of its kernels for the plugin.
    #[must_use]
    pub fn with_kernel(mut self, name: &'a str, parameters: Vec<GantryParameter>) -> Self {
        self.kernels.push((name, parameters));
        self
    }

    /// Marks an image that the caller can do without. Loading it and finding its kernels may then
    /// fail with [`ErrorKind::Busy`].
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.flags |= GANTRY_IMAGE_FLAG_OPTIONAL;
        self
    }
}

/// An image that is loaded on one device. Its kernels and their launches keep it loaded.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    device: Device,
    handle: Handle,
    log: String,
    /// `None` while some thread asks the plugin, which is promised one call for each name.
    kernels: Mutex<HashMap<String, Option<Arc<Function>>>>,
    kernel_found: Condvar,
}

struct Function {
    name: String,
    handle: Handle,
    limits: KernelLimits,
}

/// A kernel of a loaded module.
#[derive(Clone)]
pub struct Kernel(Arc<Found>);

struct Found {
    module: Module,
    function: Arc<Function>,
    may_wait: bool,
}

/// What a kernel needs and prefers on its device. [`GantryKernelInfo`] explains each field.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct KernelLimits {
    pub static_local_bytes: u64,
    pub private_bytes: u64,
    pub max_group_size: u32,
    pub group_multiple: u32,
    pub preferred_group_size: u32,
    pub registers: u32,
}

impl KernelLimits {
    /// Those of a kernel that needs nothing and limits nothing.
    pub fn of_device(device: Device) -> Self {
        let info = device.info();
        Self {
            static_local_bytes: 0,
            private_bytes: 0,
            max_group_size: info.max_group_size,
            group_multiple: info.lanes.min(info.max_group_size),
            preferred_group_size: USUAL_GROUP_SIZE.min(info.max_group_size),
            registers: 0,
        }
    }
}

/// A variable of a loaded module, valid while the module is.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Its device address.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl Module {
    /// Loads an image, starting the device if need be.
    ///
    /// # Safety
    ///
    /// Kernels are native code that may share this address space. The caller vouches that each,
    /// with the arguments that it will be given, touches only memory that is its to touch.
    pub unsafe fn load(device: Device, image: &Image<'_>) -> Result<Self> {
        device.start()?;
        if !device.info().accepts(image.kind) {
            let message = format!("{device} does not load images of kind {}", image.kind);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let _span = Span::begin(Kind::Build, "load an image");
        let parts = image.parts.iter().map(|part| GantryBytes {
            data: part.as_ptr(),
            size: part.len(),
        });
        let parts: Vec<GantryBytes> = parts.collect();
        let names = image.kernels.iter().map(|(name, _)| c_name(name));
        let names: Vec<CString> = names.collect::<Result<_>>()?;
        let layouts = names.iter().zip(&image.kernels);
        let layouts = layouts.map(|(name, (_, parameters))| GantryKernelLayout {
            name: name.as_ptr(),
            parameters: parameters.as_ptr(),
            parameter_count: parameters.len(),
        });
        let layouts: Vec<GantryKernelLayout> = layouts.collect();
        let (options, log) = (c_name(image.options)?, Mutex::new(String::new()));
        let raw = GantryImage {
            parts: parts.as_ptr(),
            part_count: parts.len(),
            kind: image.kind,
            flags: image.flags,
            options: options.as_ptr(),
            kernels: layouts.as_ptr(),
            kernel_count: layouts.len(),
            log: Some(add_to_log),
            log_user: std::ptr::from_ref(&log).cast_mut().cast(),
            ..GantryImage::empty()
        };
        let mut handle = Handle::NULL;
        // SAFETY: the image's memory outlives the call, and the output is a valid place.
        let loaded = device.call_opening("loading an image", |state| unsafe {
            required(device.hooks().load_image)(state, &raw, &mut handle.0)
        });
        let log = std::mem::take(&mut *log.lock());
        if let Err(error) = loaded {
            let message = format!("{error}\n{log}");
            return Err(Error::new(error.kind(), message.trim_end().to_owned()));
        }
        Ok(Self(Arc::new(Loaded {
            device,
            handle,
            log,
            kernels: Mutex::default(),
            kernel_found: Condvar::new(),
        })))
    }

    /// What the device's own compiler has said about the image, in whole lines.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Finds a kernel by its name in the source.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.described_kernel(name, true)
    }

    /// As [`Self::kernel`]. `may_wait` is false if the kernel is known to end without help from the
    /// host or from another kernel, which lets a plugin wait for it.
    pub fn described_kernel(&self, name: &str, may_wait: bool) -> Result<Kernel> {
        check_usable()?;
        Ok(Kernel(Arc::new(Found {
            function: self.function(name)?,
            module: self.clone(),
            may_wait,
        })))
    }

    fn function(&self, name: &str) -> Result<Arc<Function>> {
        let mut kernels = self.0.kernels.lock();
        while let Some(known) = kernels.get(name) {
            if let Some(function) = known {
                return Ok(Arc::clone(function));
            }
            drop(self.0.kernel_found.wait_for(kernels, WAIT_SLICE));
            // The other thread's hook may never return.
            self.device().check()?;
            kernels = self.0.kernels.lock();
        }
        kernels.insert(name.to_owned(), None);
        drop(kernels);

        let found = self.find_kernel(name).map(Arc::new);
        let mut kernels = self.0.kernels.lock();
        match &found {
            Ok(function) => kernels.insert(name.to_owned(), Some(Arc::clone(function))),
            Err(_) => kernels.remove(name),
        };
        self.0.kernel_found.notify_all();
        found
    }

    fn find_kernel(&self, name: &str) -> Result<Function> {
        let (device, symbol) = (self.device(), c_name(name)?);
        let mut raw = GantryKernelInfo::empty();
        // SAFETY: the module is loaded, and the output is a valid place.
        device.call_opening(format_args!("finding kernel {name}"), |state| unsafe {
            required(device.hooks().find_kernel)(state, self.0.handle.0, symbol.as_ptr(), &mut raw)
        })?;
        let or = |value: u32, default: u32| if value == 0 { default } else { value };
        let usual = KernelLimits::of_device(device);
        let max_group_size = or(raw.max_group_size, u32::MAX).min(usual.max_group_size);
        Ok(Function {
            name: name.to_owned(),
            handle: Handle(raw.handle),
            limits: KernelLimits {
                static_local_bytes: raw.static_local_bytes,
                private_bytes: raw.private_bytes,
                max_group_size,
                group_multiple: or(raw.group_multiple, usual.group_multiple).min(max_group_size),
                preferred_group_size: or(raw.preferred_group_size, usual.preferred_group_size)
                    .min(max_group_size),
                registers: raw.registers,
            },
        })
    }

    /// Copies `bytes` over the start of a variable, if the image has it, and as far as they fit.
    pub fn set_global(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let Some(global) = self.global(name)? else {
            return Ok(());
        };
        let fitting = &bytes[..bytes.len().min(global.size as usize)];
        // SAFETY: the variable is at least that large, and this module keeps it.
        unsafe { self.device().write(global.address, fitting) }
    }

    /// Finds a variable, or returns `None` if the image has none of that name.
    pub fn global(&self, name: &str) -> Result<Option<Global>> {
        let (device, symbol) = (self.device(), c_name(name)?);
        let Some(hook) = device.hooks().find_global else {
            return Ok(None);
        };
        let (mut address, mut size) = (0, 0);
        // SAFETY: the module is loaded, and the outputs are valid places.
        let found = device.call(format_args!("finding variable {name}"), |state| unsafe {
            hook(
                state,
                self.0.handle.0,
                symbol.as_ptr(),
                &mut address,
                &mut size,
            )
        });
        match found {
            Ok(()) => Ok(Some(Global { address, size })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

unsafe extern "C" fn add_to_log(log: *mut c_void, text: *const c_char) {
    // SAFETY: the ABI asks for the image's `log_user` during `load_image`, and a C string.
    let (log, text) = unsafe { (&*log.cast::<Mutex<String>>(), copy_text(text)) };
    if !text.trim().is_empty() {
        *log.lock() += &format!("{}\n", text.trim_end());
    }
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| {
        Error::new(
            ErrorKind::NotFound,
            format!("the name {name:?} holds a NUL"),
        )
    })
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let hook = required(self.device.hooks().unload_image);
        // SAFETY: launches keep their module, so none is unfinished.
        self.device.release("unloading an image", |device| unsafe {
            hook(device, self.handle.0)
        });
    }
}

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.0.function.name
    }

    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.0.module.device()
    }

    /// What it needs and prefers.
    pub fn limits(&self) -> &KernelLimits {
        &self.0.function.limits
    }

    pub(crate) fn handle(&self) -> Handle {
        self.0.function.handle
    }

    /// Whether it may run until the host or another kernel has done something.
    pub(crate) fn may_wait(&self) -> bool {
        self.0.may_wait
    }
}
