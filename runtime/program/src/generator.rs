//! Generates code for some kernels of a program, after its build.

use gantry_compiler::{KernelInfo, Specialisation, Target};

use gantry_core::{Device, Error, ErrorKind, Module, Result};

pub(crate) struct Generator {
    pub(crate) device: Device,
    target: Target,
    intermediate: Vec<u8>,
    device_options: String,
}

/// Code from a [`Generator`].
pub(crate) struct Generated {
    image: Vec<u8>,
    kernels: Vec<KernelInfo>,
}

impl Generator {
    /// # Safety
    ///
    /// As for [`Module::load`], for all code that comes from `intermediate`.
    pub(crate) unsafe fn new(
        device: Device,
        target: Target,
        intermediate: Vec<u8>,
        device_options: String,
    ) -> Self {
        Self {
            device,
            target,
            intermediate,
            device_options,
        }
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.intermediate.is_empty()
    }

    pub(crate) fn compile(
        &self,
        kernels: Vec<KernelInfo>,
        specialisation: Option<Specialisation>,
    ) -> Result<Generated> {
        gantry_compiler::generate(
            &self.intermediate,
            kernels.clone(),
            specialisation,
            &self.target,
        )
        .map(|image| Generated { image, kernels })
        .map_err(|error| {
            let cause = error.log.trim_end().trim_start_matches("error: ");
            let message = format!("{}: generating code failed: {cause}", self.device);
            Error::new(ErrorKind::Failed, message)
        })
    }

    pub(crate) fn load(&self, code: &Generated, is_optional: bool) -> Result<Module> {
        let image = crate::image_of(
            &self.target,
            &code.image,
            &code.kernels,
            &self.device_options,
        );
        let image = if is_optional { image.optional() } else { image };
        // SAFETY: the promise made to `new`.
        unsafe { Module::load(self.device, &image) }
    }
}
