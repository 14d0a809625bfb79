//! The extensions that only describe a device, copied from its plugin.

use std::collections::BTreeMap;

use gantry_abi::*;

use crate::plugin::{Plugin, copy_text};

/// What a plugin says about a device beyond its [`DeviceInfo`](crate::DeviceInfo). Whatever it has
/// left out is zero or empty.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Extensions {
    pub target: GantryTargetExtension,
    pub identity: Identity,
    pub language: LanguageChanges,
    pub native_image: NativeImage,
}

/// [`GantryIdentityExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Identity {
    pub uuid: Option<[u8; 16]>,
    pub pci_address: Option<GantryPciAddress>,
    pub queries: BTreeMap<u64, Vec<u8>>,
}

/// [`GantryLanguageExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct LanguageChanges {
    pub declined: u64,
    pub extensions: Vec<String>,
    pub built_ins: String,
    pub option_prefixes: Vec<String>,
}

/// [`GantryNativeImageExtension`] explains each field.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct NativeImage {
    pub bitcode_triple: String,
    pub elf_machine: u32,
    pub flags: u32,
}

impl Extensions {
    /// The error is a reason for the user.
    ///
    /// # Safety
    ///
    /// The device has been described.
    pub(super) unsafe fn read(plugin: &Plugin, index: u32) -> Result<Self, String> {
        // SAFETY: each id is its table's, and the plugin has promised that the pointers are valid.
        let extensions = unsafe {
            let native: GantryNativeImageExtension =
                plugin.extension(index, GANTRY_EXTENSION_NATIVE_IMAGE);
            Self {
                target: plugin.extension(index, GANTRY_EXTENSION_TARGET),
                identity: Identity::copy(&plugin.extension(index, GANTRY_EXTENSION_IDENTITY)),
                language: LanguageChanges::copy(
                    &plugin.extension(index, GANTRY_EXTENSION_LANGUAGE),
                ),
                native_image: NativeImage {
                    bitcode_triple: copy_text(native.bitcode_triple),
                    elf_machine: native.elf_machine,
                    flags: native.flags,
                },
            }
        };
        let size = extensions.target.sub_group_size;
        if size > u32::BITS || size.count_ones() > 1 {
            return Err(format!(
                "its sub_group_size is {size}, which is no power of two up to 32"
            ));
        }
        let sizes = extensions.target.sub_group_sizes;
        if sizes != 0 && (sizes >= 64 || sizes & u64::from(size) == 0) {
            return Err(format!(
                "its sub_group_sizes are {sizes:#b}, which go past 32 or lack its sub_group_size"
            ));
        }
        Ok(extensions)
    }
}

impl Identity {
    /// # Safety
    ///
    /// The table's pointers are as the ABI asks.
    unsafe fn copy(raw: &GantryIdentityExtension) -> Self {
        // SAFETY: the caller's promise.
        let (pci_address, queries) = unsafe {
            (
                raw.pci_address.as_ref(),
                slice(raw.queries, raw.query_count),
            )
        };
        // SAFETY: the caller's promise.
        let bytes = |answer: GantryBytes| unsafe { slice(answer.data, answer.size) }.to_vec();
        Self {
            uuid: Some(raw.uuid).filter(|uuid| *uuid != [0; 16]),
            pci_address: pci_address.copied(),
            queries: queries
                .iter()
                .map(|it| (it.parameter, bytes(it.answer)))
                .collect(),
        }
    }
}

impl LanguageChanges {
    /// # Safety
    ///
    /// Each string is null or ends in NUL.
    unsafe fn copy(raw: &GantryLanguageExtension) -> Self {
        let strings = [raw.extensions, raw.built_ins, raw.option_prefixes];
        // SAFETY: the caller's promise.
        let [extensions, built_ins, prefixes] = strings.map(|text| unsafe { copy_text(text) });
        let words = |text: String| text.split_whitespace().map(str::to_owned).collect();
        Self {
            declined: raw.declined,
            extensions: words(extensions),
            built_ins,
            option_prefixes: words(prefixes),
        }
    }
}

/// # Safety
///
/// `data` points at `count` values, or is null.
unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    if data.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(data, count) }
}
