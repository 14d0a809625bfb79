//! OpenMP images for an architecture that Gantry does not know.

use gantry_abi::*;

use super::Extension;
use crate::types::keep;

/// The images that a device takes. [`GantryNativeImageExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct NativeImage {
    pub bitcode_triple: String,
    pub elf_machine: u16,
    pub flags: u32,
}

impl<D> Extension<D> {
    /// Asks for these images. The device also lists [`GANTRY_IMAGE_NATIVE`] among its kinds.
    pub fn native_image(image: NativeImage) -> Self {
        let table = move || GantryNativeImageExtension {
            bitcode_triple: keep(image.bitcode_triple),
            elf_machine: image.elf_machine.into(),
            flags: image.flags,
            ..GantryNativeImageExtension::empty()
        };
        Self::new(GANTRY_EXTENSION_NATIVE_IMAGE, table)
    }
}
