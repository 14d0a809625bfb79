//! The driver is not told how long a cubin is, so it would read past the end of one that is cut short.

use gantry_sdk::{Error, Result};
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, read};

const FAT_BINARY_MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

pub(crate) fn check_whole(bytes: &[u8]) -> Result<()> {
    let is_whole = match bytes.first_chunk::<16>() {
        Some(header) if header.starts_with(&FAT_BINARY_MAGIC) => {
            let [_, _, _, _, _, _, low, high, size @ ..] = *header;
            let header_bytes = u16::from_le_bytes([low, high]).into();
            u64::from_le_bytes(size).saturating_add(header_bytes) <= bytes.len() as u64
        }
        _ => read_every_part(bytes).is_ok(),
    };
    match is_whole {
        true => Ok(()),
        false => Err(Error::failed("the image is cut short, or is no cubin")),
    }
}

fn read_every_part(bytes: &[u8]) -> read::Result<()> {
    let header = FileHeader64::<LittleEndian>::parse(bytes)?;
    header.program_headers(LittleEndian, bytes)?;
    for section in header.section_headers(LittleEndian, bytes)? {
        // NVIDIA's own types of section may describe memory that is not in the file.
        if section.sh_type(LittleEndian) < object::elf::SHT_LOPROC {
            section.data(LittleEndian, bytes)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_that_is_cut_short_is_refused() {
        let elf = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        let fat = [
            &FAT_BINARY_MAGIC[..],
            &[1, 0, 16, 0],
            &5_u64.to_le_bytes(),
            &[0; 5],
        ]
        .concat();
        for image in [elf, fat] {
            assert!(check_whole(&image).is_ok());
            for length in [0, 15, image.len() / 2, image.len() - 1] {
                assert!(check_whole(&image[..length]).is_err(), "{length}");
            }
        }
    }
}
