//! Binds the imports of an image for the host's processor that must not lead to the host's code and data.
//!
//! The dynamic loader would resolve them all in the program. But a `declare target` variable or
//! function of another library is the one in that library's image, and `omp_get_device_num` must
//! give the device's number. Such a symbol becomes an absolute one before the image is loaded.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use gantry_core::{Error, Result};
use gantry_os::{loaded_library, loaded_name};
use object::read::elf::{Dyn, ElfFile64, Sym};
use object::{LittleEndian, Object, ObjectSymbol, U16, U64, elf};

use crate::failure::refusal;
use crate::loaded_image::LoadedImage;
use crate::target::Target;

type File<'a> = ElfFile64<'a, LittleEndian>;

/// What other libraries' images may import from one. Clang hides functions from the dynamic
/// loader, so each is found by its distance from a symbol that is not hidden.
#[derive(Default)]
pub(crate) struct Exports {
    anchor: String,
    distances: HashMap<Vec<u8>, u64>,
}

extern "C" fn constant<const VALUE: c_int>() -> c_int {
    VALUE
}

macro_rules! constants {
    ($($value:literal)*) => { &[$(constant::<$value>),*] };
}

/// `omp_get_device_num` for each device.
const DEVICE_NUMBERS: &[extern "C" fn() -> c_int] = constants!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
);

fn damaged(error: object::Error) -> Error {
    refusal(format_args!("the image for the cpu is damaged: {error}"))
}

impl Exports {
    pub(crate) fn read(image: &[u8]) -> Result<Self> {
        let file = File::parse(image).map_err(damaged)?;
        let Some(anchor) = file.dynamic_symbols().find(|it| it.is_definition()) else {
            return Ok(Self::default());
        };
        let mut distances = HashMap::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if symbol.is_definition() {
                let name = symbol.name_bytes().map_err(damaged)?.to_vec();
                distances.insert(name, symbol.address().wrapping_sub(anchor.address()));
            }
        }
        let anchor = anchor.name().map_err(damaged)?.to_owned();
        Ok(Self { anchor, distances })
    }
}

/// The image to load on `target`, if it differs from the one in the program.
pub(crate) fn bind(image: &[u8], target: &Target) -> Result<Option<Vec<u8>>> {
    let file = File::parse(image).map_err(damaged)?;
    let needed = needed_libraries(&file).map_err(damaged)?;
    let (table, others) = (file.elf_dynamic_symbol_table(), target.images());
    let mut bound = None;
    for symbol in table.iter().filter(|it| it.is_undefined(LittleEndian)) {
        let address = match table.symbol_name(LittleEndian, symbol).map_err(damaged)? {
            b"omp_get_device_num" => Some(device_number_routine(target)?),
            b"omp_is_initial_device" => Some(constant::<0> as *const () as u64),
            name => address_in_other_image(&others, &needed, name)?,
        };
        let Some(address) = address else {
            continue;
        };
        // The loader does not look up a hidden symbol.
        let absolute = elf::Sym64 {
            st_other: elf::STV_HIDDEN,
            st_shndx: U16::new(LittleEndian, elf::SHN_ABS),
            st_value: U64::new(LittleEndian, address),
            ..*symbol
        };
        let offset = std::ptr::from_ref(symbol) as usize - image.as_ptr() as usize;
        let bytes = object::bytes_of(&absolute);
        bound.get_or_insert_with(|| image.to_vec())[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(bound)
}

fn address_in_other_image(
    images: &[Arc<LoadedImage>],
    needed: &[OsString],
    name: &[u8],
) -> Result<Option<u64>> {
    for image in images {
        if let Some(distance) = image.exports.distances.get(name)
            && defines_on_host(image, needed, name)
        {
            let anchor = image.module.global(&image.exports.anchor)?;
            return Ok(anchor.map(|anchor| anchor.address.wrapping_add(*distance)));
        }
    }
    Ok(None)
}

fn device_number_routine(target: &Target) -> Result<u64> {
    let routine = DEVICE_NUMBERS.get(target.number).ok_or_else(|| {
        refusal(format_args!(
            "omp_get_device_num cannot be used on {}, which is not among the first {} devices",
            target.device,
            DEVICE_NUMBERS.len()
        ))
    })?;
    Ok(*routine as usize as u64)
}

fn needed_libraries(file: &File<'_>) -> object::Result<Vec<OsString>> {
    let sections = file.elf_section_table();
    let Some((entries, strings)) = sections.dynamic(LittleEndian, file.data())? else {
        return Ok(Vec::new());
    };
    let strings = sections.strings(LittleEndian, file.data(), strings)?;
    let needed = (entries.iter()).filter(|it| it.tag32(LittleEndian) == Some(elf::DT_NEEDED));
    needed
        .map(|it| Ok(OsStr::from_bytes(it.string(LittleEndian, strings)?).to_owned()))
        .collect()
}

/// Whether the first of the `needed` libraries that has `name` is the one that `image` came with.
/// An unrelated library may use the same name.
fn defines_on_host(image: &LoadedImage, needed: &[OsString], name: &[u8]) -> bool {
    let definition = needed.iter().find_map(|library| {
        let library = loaded_library(library)?;
        // SAFETY: only the symbol's address is used.
        let address = unsafe { library.get::<usize>(name) }.ok()?;
        loaded_name(*address)
    });
    definition.is_some() && definition == loaded_name(image.library.id)
}
