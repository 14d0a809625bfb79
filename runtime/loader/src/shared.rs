//! A check before `dlopen`, which kills the process with SIGBUS on a truncated file.

use std::fs::File;

use object::LittleEndian;
use object::elf::{ET_DYN, FileHeader64};
use object::read::ReadCache;
use object::read::elf::{FileHeader, ProgramHeader};

use crate::Error;

/// Checks that `file` is a shared object for this processor that holds all the bytes its headers promise.
pub fn check_shared_object(file: File) -> Result<(), Error> {
    let length = file.metadata()?.len();
    let data = ReadCache::new(file);
    let header = FileHeader64::<LittleEndian>::parse(&data)?;
    if header.e_type(LittleEndian) != ET_DYN
        || header.e_machine(LittleEndian) != gantry_os::processor::ELF_MACHINE
    {
        return Err(Error::WrongKind("shared object"));
    }
    for segment in header.program_headers(LittleEndian, &data)? {
        let (offset, size) = segment.file_range(LittleEndian);
        if offset.saturating_add(size) > length {
            return Err(Error::Malformed(format!(
                "it is cut off after {length} bytes"
            )));
        }
    }
    Ok(())
}
