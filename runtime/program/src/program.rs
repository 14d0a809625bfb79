//! What Gantry's compiler has built for a device.

use std::sync::{Arc, OnceLock};

use gantry_compiler::{Executable, KernelInfo, Options, Specialisation, Stage, Target};
use gantry_core::{KernelLimits, Module, check_not_inherited, check_usable};
use gantry_os::fork::Generation;

use crate::autotuner::Autotuner;
use crate::baseline::Baselines;
use crate::generator::{self, Generator};
use crate::printf::Printer;
use crate::sanitizer::Checker;
use crate::{Device, Error, ErrorKind, Kernel, Result};

/// The group size to aim for on a CPU, where each group costs a call.
const PREFERRED_GROUP_SIZE: u32 = 1024;
/// More private memory may limit the size of a group, which only a kernel's code can tell.
const MODEST_PRIVATE_BYTES: u64 = 2048;

/// The kernels of an [`Executable`], on one device.
pub struct Program {
    generation: Generation,
    kernels: Vec<KernelInfo>,
    /// Empty, or one for each of `kernels`.
    checkers: Vec<Arc<Checker>>,
    /// Absent if each kernel's code is left to its first launch.
    module: Option<Module>,
    generator: Option<Arc<Generator>>,
    printer: Arc<Printer>,
    /// One for each of `kernels`.
    found: Vec<OnceLock<Kernel>>,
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
        let target = Target {
            in_stages: true,
            ..target
        };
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
        let options = executable.device_options;
        let module = if executable.image.is_empty() {
            device.start()?;
            None
        } else {
            let image = crate::image_of(target, &executable.image, &executable.kernels, &options);
            // SAFETY: the caller's promise.
            Some(unsafe { Module::load(device, &image) }?)
        };
        let compiler = (executable.intermediate)
            .map(|intermediate| gantry_compiler::Generator::new(intermediate, target.clone()))
            .transpose()
            .map_err(|error| generator::failure(device, &error))?;
        // SAFETY: the caller's promise.
        let generator =
            compiler.map(|compiler| unsafe { Generator::new(device, compiler, options) });
        let checked = executable.kernels.iter().zip(executable.checks);
        let checker =
            |(info, checks)| Arc::new(Checker::new(device, target.checking, info, checks));
        Ok(Self {
            checkers: checked.map(checker).collect(),
            generation: Generation::current(),
            found: vec![OnceLock::new(); executable.kernels.len()],
            kernels: executable.kernels,
            module,
            generator: generator.map(Arc::new),
            printer: Arc::new(Printer::new(executable.printf_formats)),
        })
    }

    /// What the device's own compiler said while the program was loaded.
    pub fn log(&self) -> &str {
        self.module.as_ref().map_or("", Module::log)
    }

    /// In source order.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|info| info.name.as_str())
    }

    /// Finds a kernel by its name in the source.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        check_usable()?;
        check_not_inherited(self.generation, "the program")?;
        let Some(index) = self.kernels.iter().position(|info| info.name == name) else {
            let message = format!("the program has no kernel {name}");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        if let Some(kernel) = self.found[index].get() {
            return Ok(kernel.clone());
        }
        let kernel = self.create(&self.kernels[index], self.checkers.get(index))?;
        Ok(self.found[index].get_or_init(|| kernel).clone())
    }

    fn create(&self, info: &KernelInfo, checker: Option<&Arc<Checker>>) -> Result<Kernel> {
        let (device, limits, baselines) = match (&self.module, &self.generator) {
            (Some(module), _) => {
                let code = module.described_kernel(&info.name, info.may_wait)?;
                (code.device(), *code.limits(), Baselines::built(code))
            }
            (None, Some(generator)) => (
                generator.device,
                limits_before_launch(generator, info)?,
                Baselines::on_demand(Arc::clone(generator), info.clone()),
            ),
            (None, None) => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    "the program has no code",
                ));
            }
        };
        // The host's work for a watched kernel leaves nothing to gain.
        let generator =
            (self.generator.as_ref()).filter(|_| !checker.is_some_and(|it| it.is_watched()));
        let autotuner = generator.and_then(|generator| Autotuner::new(generator, info));
        let printer = info.uses_printf.then(|| Arc::clone(&self.printer));
        Ok(Kernel::new(
            device,
            info.clone(),
            limits,
            baselines,
            autotuner,
            printer,
            checker.cloned(),
        ))
    }
}

/// The limits of a kernel whose code is left to its first launch.
fn limits_before_launch(generator: &Generator, info: &KernelInfo) -> Result<KernelLimits> {
    if info.uses_barriers && info.private_bytes > MODEST_PRIVATE_BYTES {
        let code = generator.compile(info, &Specialisation::default())?;
        return Ok(*generator.load(info, &code, false)?.limits());
    }
    let mut limits = KernelLimits::of_device(generator.device);
    limits.static_local_bytes = info.static_local_bytes;
    // A group that Gantry chooses should not cut a sub-group of a size that the kernel counts on.
    let sub_group_size = info.required_sub_group_size.unwrap_or(1);
    limits.group_multiple = limits.group_multiple.max(sub_group_size);
    limits.preferred_group_size = PREFERRED_GROUP_SIZE.min(limits.max_group_size);
    Ok(limits)
}
