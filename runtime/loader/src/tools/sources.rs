//! The source text in an object that was built with `-g`. Tools read source only from files.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol};

use super::Loaded;

/// Each such symbol holds a folder's stand-in, a NUL, a file's name, a NUL, and its text.
const PREFIX: &[u8] = b"__gantry_source_";

pub(super) struct Source<'a> {
    /// What the debug information calls the folder: a hash of the text, padded with slashes.
    stand_in: &'a [u8],
    name: &'a [u8],
    text: &'a [u8],
    /// Where the file has been saved.
    folder: Option<Vec<u8>>,
}

pub(super) fn of<'a>(object: &Loaded<'a>) -> Vec<Source<'a>> {
    let elf = object.elf;
    let sources = elf.symbols().filter_map(|symbol| {
        symbol.name_bytes().ok()?.strip_prefix(PREFIX)?;
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data().ok()?.get(symbol.address() as usize..)?;
        let mut fields = (bytes.get(..symbol.size() as usize)?).splitn(3, |&byte| byte == 0);
        Some(Source {
            stand_in: fields.next().filter(|it| !it.is_empty())?,
            name: fields.next()?,
            text: fields.next()?,
            folder: None,
        })
    });
    sources.collect()
}

impl Source<'_> {
    pub(super) fn save(&mut self) {
        self.folder = gantry_os::above_standard_streams(|| self.write_file()).ok();
    }

    fn write_file(&self) -> io::Result<Vec<u8>> {
        let last_part = |path| {
            let name = Path::new(OsStr::from_bytes(path)).file_name();
            name.ok_or(io::ErrorKind::InvalidFilename)
        };
        let folder = super::folder()?.join(last_part(self.stand_in)?);
        std::fs::create_dir_all(&folder)?;
        let path = folder.join(last_part(self.name)?);
        if std::fs::read(&path).ok().as_deref() != Some(self.text) {
            std::fs::write(path, self.text)?;
        }
        Ok(folder.into_os_string().into_vec())
    }

    /// Writes the real folder over its stand-in, in a section of strings.
    pub(super) fn locate_in(&self, strings: &mut [u8]) {
        let folder = self.folder.as_deref().unwrap_or(b".");
        for string in strings.split_mut(|&byte| byte == 0) {
            if string == self.stand_in && folder.len() < string.len() {
                string.fill(0);
                string[..folder.len()].copy_from_slice(folder);
            }
        }
    }
}
