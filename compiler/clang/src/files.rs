//! The files that Clang sees: the program and its headers in memory, and the real file system.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use gantry_compiler::Header;
use gantry_compiler::dependency::{Dependency, Found};

use crate::encoding;

/// Holds everything that is in memory. No real path starts like this.
const ROOT: &str = "/<gantry>";
/// Holds the source and the embedded headers.
pub const PROGRAM_FOLDER: &str = "/<gantry>/program";
pub const SOURCE_NAME: &str = "<source>";
pub const SOURCE: &str = "/<gantry>/program/<source>";
/// Holds Clang's own header.
pub const SYSTEM_FOLDER: &str = "/<gantry>/system";
/// Holds the built-in functions of the device's plugin.
pub const DEVICE_HEADER: &str = "gantry-device.h";
/// Declares `atomic_add` and its kin for 64-bit integers.
pub const WIDE_ATOMICS_HEADER: &str = "gantry-wide-atomics.h";
/// Declares Intel's sub-group functions, and more arithmetic for work-groups.
pub const GROUP_FUNCTIONS_HEADER: &str = "gantry-group-functions.h";

const BASE_HEADER: &[u8] = include_bytes!(env!("OPENCL_BASE_HEADER"));
/// The device number of files in memory.
const MEMORY_DEVICE: u64 = u64::MAX;

/// Each file is read once and stays in place.
#[derive(Default)]
pub struct Files {
    in_memory: HashMap<PathBuf, Found>,
    on_disk: HashMap<OsString, Found>,
    dependencies: Vec<Dependency>,
}

impl Files {
    pub fn new(source: &[u8], headers: &[Header], built_ins: &str) -> Self {
        let mut files = Self::default();
        files.add(
            &Path::new(SYSTEM_FOLDER).join(DEVICE_HEADER),
            built_ins.as_bytes(),
        );
        files.add(
            &Path::new(SYSTEM_FOLDER).join(WIDE_ATOMICS_HEADER),
            include_bytes!("wide_atomics.h"),
        );
        files.add(
            &Path::new(SYSTEM_FOLDER).join(GROUP_FUNCTIONS_HEADER),
            include_bytes!("group_functions.h"),
        );
        files.add(Path::new(SOURCE), source);
        files.add(
            &Path::new(SYSTEM_FOLDER).join("opencl-c-base.h"),
            BASE_HEADER,
        );
        for header in headers {
            files.add(&Path::new(PROGRAM_FOLDER).join(&header.name), &header.text);
        }
        files
    }

    fn add(&mut self, path: &Path, text: &[u8]) {
        for (height, ancestor) in normalise(path).ancestors().enumerate() {
            let id = [MEMORY_DEVICE, self.in_memory.len() as u64];
            let entry = self.in_memory.entry(ancestor.to_owned());
            entry.or_insert_with(|| match height {
                0 => Found::File {
                    id,
                    contents: encoding::for_clang(text),
                },
                _ => Found::Directory { id },
            });
        }
    }

    pub fn look_up(&mut self, path: &Path) -> &Found {
        let in_memory = self.in_memory.get(&normalise(path));
        if path.starts_with(ROOT) {
            return in_memory.unwrap_or(&Found::Nothing);
        }
        // An embedded header may have an absolute name.
        if let Some(header @ Found::File { .. }) = in_memory {
            return header;
        }
        let on_disk = self.on_disk.entry(path.into()).or_insert_with(|| {
            let mut found = Found::at(path);
            self.dependencies.push(Dependency::new(path, &found));
            if let Found::File { contents, .. } = &mut found {
                *contents = encoding::for_clang(contents);
            }
            found
        });
        match (&*on_disk, in_memory) {
            (Found::Nothing, Some(folder)) => folder,
            _ => on_disk,
        }
    }

    /// Every look-up that reached the real file system.
    pub fn into_dependencies(self) -> Vec<Dependency> {
        self.dependencies
    }
}

/// Resolves `.` and `..` by spelling alone, which is right where there are no links.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}
