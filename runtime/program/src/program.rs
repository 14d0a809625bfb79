//! What Gantry's compiler has built for a device. Code may be generated for a kernel only when it is
//! first asked for, and again once it has proved hot.

use std::sync::Arc;

use gantry_compiler::{Executable, KernelInfo, Options, Stage, Target};
use gantry_core::{Module, check_usable};
use gantry_os::sync::Mutex;

use crate::autotuner::Autotuner;
use crate::generator::Generator;
use crate::printf::Printer;
use crate::{Device, Error, ErrorKind, Kernel, Result};

/// Each request reads the whole program, so after this many the rest is generated at once.
const MAX_SINGLE_REQUESTS: usize = 8;

/// The kernels of an [`Executable`], on one device.
pub struct Program {
    kernels: Vec<KernelInfo>,
    log: String,
    generator: Arc<Generator>,
    printer: Arc<Printer>,
    /// One for each of `kernels`.
    states: Mutex<Vec<State>>,
}

#[derive(Clone)]
enum State {
    Deferred,
    Loaded(Module),
    Found(Kernel),
}

impl Program {
    /// Compiles OpenCL C with the options of `clBuildProgram`. An error has the compiler's log.
    ///
    /// # Safety
    ///
    /// Each kernel touches only memory that is its to touch, with the arguments and the number of
    /// work-items that it will be given.
    pub unsafe fn build(device: Device, source: &str, options: &str) -> Result<Self> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::InvalidArgument,
                format!("building for {device} failed: {cause}"),
            )
        };
        let target = crate::target_of(device);
        let target = target.ok_or_else(|| refuse(&"it takes no code from Gantry's compiler"))?;
        let options = Options::parse_for(options, Stage::Build, &target.language);
        let options = options.map_err(|error| refuse(&error))?;
        let output = gantry_compiler::build(source.as_bytes(), &options, &target);
        let output = output.map_err(|error| refuse(&error.log.trim_end()))?;
        // SAFETY: the caller's promise.
        unsafe { Self::load(device, &target, output.executable.unwrap_or_default()) }
    }

    /// Loads what was built for `target`, which is the device's.
    ///
    /// # Safety
    ///
    /// As for [`Module::load`].
    pub unsafe fn load(device: Device, target: &Target, executable: Executable) -> Result<Self> {
        let (options, mut log) = (executable.device_options, String::new());
        let state = if executable.image.is_empty() {
            device.start()?;
            State::Deferred
        } else {
            let image = crate::image_of(target, &executable.image, &executable.kernels, &options);
            // SAFETY: the caller's promise.
            let module = unsafe { Module::load(device, &image) }?;
            log += module.log();
            State::Loaded(module)
        };
        // SAFETY: the caller's promise.
        let generator =
            unsafe { Generator::new(device, target.clone(), executable.intermediate, options) };
        Ok(Self {
            states: Mutex::new(vec![state; executable.kernels.len()]),
            kernels: executable.kernels,
            log,
            generator: Arc::new(generator),
            printer: Arc::new(Printer::new(executable.printf_formats)),
        })
    }

    /// What the device's own compiler said while the program was loaded.
    pub fn log(&self) -> &str {
        &self.log
    }

    /// Its kernels, in source order.
    pub fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    /// Finds a kernel by its name in the source. That may run the compiler.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        check_usable()?;
        let Some(index) = self.kernels.iter().position(|info| info.name == name) else {
            let message = format!("the program has no kernel {name}");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        loop {
            let state = self.states.lock()[index].clone();
            match state {
                State::Deferred => match self.deferred() {
                    rest if self.kernels.len() - rest.len() >= MAX_SINGLE_REQUESTS => {
                        self.generate(&rest)?
                    }
                    _ => self.generate(&[index])?,
                },
                State::Loaded(module) => {
                    let info = &self.kernels[index];
                    let kernel = Kernel::new(
                        module.described_kernel(name, info.may_wait)?,
                        info.clone(),
                        Autotuner::new(&self.generator, info),
                        info.uses_printf.then(|| Arc::clone(&self.printer)),
                    );
                    self.states.lock()[index] = State::Found(kernel);
                }
                State::Found(kernel) => return Ok(kernel),
            }
        }
    }

    /// Generates all code that is still missing, which is quicker than kernel by kernel.
    pub fn generate_all(&self) -> Result<()> {
        check_usable()?;
        self.generate(&self.deferred())
    }

    fn deferred(&self) -> Vec<usize> {
        let states = self.states.lock();
        let is_deferred = |index: &usize| matches!(states[*index], State::Deferred);
        (0..states.len()).filter(is_deferred).collect()
    }

    fn generate(&self, indices: &[usize]) -> Result<()> {
        if indices.is_empty() {
            return Ok(());
        }
        let kernels = indices.iter().map(|&index| self.kernels[index].clone());
        let image = self.generator.compile(kernels.collect(), None)?;
        let module = self.generator.load(&image, false)?;
        let mut states = self.states.lock();
        for &index in indices {
            // Another thread may have been quicker.
            if matches!(states[index], State::Deferred) {
                states[index] = State::Loaded(module.clone());
            }
        }
        Ok(())
    }
}
