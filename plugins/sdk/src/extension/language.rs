//! Adding to the OpenCL C of a device, and declining parts of it.

use gantry_abi::*;

use super::Extension;
use crate::types::keep;

/// Changes to a device's OpenCL C. [`GantryLanguageExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Language {
    pub declined: u64,
    pub extensions: Vec<String>,
    pub built_ins: String,
    pub option_prefixes: Vec<String>,
}

impl<D> Extension<D> {
    /// Changes the language that programs are offered on the device.
    pub fn language(language: Language) -> Self {
        Self::new(GANTRY_EXTENSION_LANGUAGE, move || GantryLanguageExtension {
            declined: language.declined,
            extensions: keep(language.extensions.join(" ")),
            built_ins: keep(language.built_ins),
            option_prefixes: keep(language.option_prefixes.join(" ")),
            ..GantryLanguageExtension::empty()
        })
    }
}
