//! The files that a build looked for, which decide whether its cached result still holds.

use std::ffi::OsStr;
use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::MAX_SOURCE_BYTES;

/// What is at a path, as far as `#include` cares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// Nothing, or nothing that can be included: a pipe, a device, an unreadable or huge file.
    Nothing,
    Directory {
        id: [u64; 2],
    },
    File {
        id: [u64; 2],
        contents: Vec<u8>,
    },
}

impl Found {
    pub fn at(path: &Path) -> Self {
        Self::read(path).unwrap_or(Self::Nothing)
    }

    fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let id = [metadata.dev(), metadata.ino()];
        if metadata.is_dir() {
            return Some(Self::Directory { id });
        }
        if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES as u64 {
            return None;
        }
        let mut contents = Vec::with_capacity(metadata.len() as usize + 1);
        let mut options = OpenOptions::new();
        let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let mut file = file.ok()?.take(MAX_SOURCE_BYTES as u64);
        file.read_to_end(&mut contents).ok()?;
        Some(Self::File { id, contents })
    }

    fn state(&self) -> State {
        match self {
            Self::Nothing => State::Nothing,
            Self::Directory { .. } => State::Directory,
            Self::File { contents, .. } => State::File(blake3::hash(contents).into()),
        }
    }
}

/// One look-up. Failed ones count too: a file that appears there would shadow the one found later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    /// As the compiler spelled it, so a relative path follows the current directory.
    path: Vec<u8>,
    state: State,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    Nothing,
    Directory,
    /// The hash of the contents. Sizes and time stamps can stay the same through an edit.
    File([u8; 32]),
}

impl Dependency {
    pub fn new(path: &Path, found: &Found) -> Self {
        Self {
            path: path.as_os_str().as_bytes().to_vec(),
            state: found.state(),
        }
    }

    pub fn still_holds(&self) -> bool {
        Found::at(Path::new(OsStr::from_bytes(&self.path))).state() == self.state
    }
}
