//! Generates and loads code for a program's kernels, after its build.

use std::fmt::Display;

use gantry_compiler::{Generated, KernelInfo, Specialisation};
use gantry_core::{Device, Error, ErrorKind, Kernel, Launch, Module, Result, trace};

pub(crate) struct Generator {
    pub(crate) device: Device,
    pub(crate) compiler: gantry_compiler::Generator,
    device_options: String,
}

impl Generator {
    /// # Safety
    ///
    /// As for [`Module::load`], for all code that comes from `compiler`.
    pub(crate) unsafe fn new(
        device: Device,
        compiler: gantry_compiler::Generator,
        device_options: String,
    ) -> Self {
        Self {
            device,
            compiler,
            device_options,
        }
    }

    pub(crate) fn compile(
        &self,
        kernel: &KernelInfo,
        wanted: &Specialisation,
    ) -> Result<Generated> {
        let code = self.compiler.generate(kernel, wanted);
        code.map_err(|error| failure(self.device, &error))
    }

    /// Loads what [`Self::compile`] gave for this kernel. A busy device may decline optional code.
    pub(crate) fn load(
        &self,
        kernel: &KernelInfo,
        code: &Generated,
        is_optional: bool,
    ) -> Result<Kernel> {
        let image = crate::image_of(
            self.compiler.target(),
            &code.image,
            std::slice::from_ref(kernel),
            &self.device_options,
        );
        let image = if is_optional { image.optional() } else { image };
        // SAFETY: the promise made to `new`.
        let module = unsafe { Module::load(self.device, &image) }?;
        module.described_kernel(&kernel.name, kernel.may_wait)
    }
}

pub(crate) fn failure(device: Device, error: &gantry_compiler::Error) -> Error {
    let cause = error.log.trim_end().trim_start_matches("error: ");
    let message = format!("{device}: generating code failed: {cause}");
    Error::new(ErrorKind::Failed, message)
}

/// Tells a trace, if there is one, which code a launch runs. Its grid must still be the program's.
#[inline]
pub(crate) fn describe(launch: &mut Launch, version: &dyn Display, remark: Option<&str>) {
    if trace::is_on() {
        let remark = remark.map(|text| format!("; {text}")).unwrap_or_default();
        launch.description = Some(format!("{}; {version}{remark}", launch.grid).into());
    }
}
