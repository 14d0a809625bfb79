//! The disk cache, which holds the compiler's builds and what plugins make of them.
//!
//! Entries appear by rename and carry a checksum, so processes share the cache with no lock. Any
//! failure here is a miss, never an error.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gantry_os::above_standard_streams;
use rustix::process::{Resource, getrlimit};
use tempfile::NamedTempFile;

const DEFAULT_LIMIT_MIB: u64 = 1024;
/// Each shard keeps to its share of the limit, so a store has only one small folder to survey.
const SHARDS: u8 = 64;
/// How stale an entry's time of last use may get. Updating it on every hit would slow hits.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

/// Names the entry for one request to one compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key([u8; 32]);

impl Key {
    pub fn new(compiler: &[u64], request: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&compiler.len().to_le_bytes());
        for word in compiler {
            hasher.update(&word.to_le_bytes());
        }
        hasher.update(request);
        Self(hasher.finalize().into())
    }

    /// Keyed, so that an entry under another's name is as invalid as a damaged one.
    fn checksum(&self, body: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&self.0, body)
    }
}

#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
    limit_bytes: u64,
}

/// How much a cache holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub entries: u64,
    /// Space on disk.
    pub bytes: u64,
}

struct StoredFile {
    path: PathBuf,
    bytes: u64,
    last_used: SystemTime,
}

impl Cache {
    pub fn new(directory: PathBuf, limit_bytes: u64) -> Self {
        Self {
            directory,
            limit_bytes,
        }
    }

    /// The user's cache, under `$XDG_CACHE_HOME/gantry` and within `GANTRY_CACHE_MIB`. There is
    /// none if that limit is 0, or if the user has no home.
    pub fn from_environment() -> Option<Self> {
        let base = gantry_os::user_folder("XDG_CACHE_HOME", ".cache")?;
        let limit = std::env::var("GANTRY_CACHE_MIB").ok();
        let mib = limit.and_then(|text| text.parse().ok());
        let bytes = mib.unwrap_or(DEFAULT_LIMIT_MIB).saturating_mul(1 << 20);
        (bytes > 0).then(|| Self::new(base.join("gantry/kernels"), bytes))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn limit_bytes(&self) -> u64 {
        self.limit_bytes
    }

    pub fn usage(&self) -> Usage {
        self.files().fold(Usage::default(), |usage, file| Usage {
            entries: usage.entries + 1,
            bytes: usage.bytes + file.bytes,
        })
    }

    /// Why nothing can be stored, if that is so.
    pub fn check_writable(&self) -> io::Result<()> {
        let trial = Key::new(&[], b"trial");
        self.write_entry(&trial, &[])?;
        fs::remove_file(self.path(&trial))
    }

    /// Removes every entry.
    pub fn clear(&self) -> io::Result<()> {
        self.files()
            .try_for_each(|file| match fs::remove_file(file.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                result => result,
            })
    }

    /// What [`store`](Self::store) was given, if it is still there and whole.
    pub fn load(&self, key: &Key) -> Option<Vec<u8>> {
        let mut file = above_standard_streams(|| File::open(self.path(key))).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.len() > self.shard_limit() {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, body) = bytes.split_first_chunk::<32>()?;
        if key.checksum(body) != *checksum {
            return None;
        }
        let age = metadata.modified().ok()?.elapsed().unwrap_or_default();
        if age > TOUCH_INTERVAL {
            // A read-only cache still serves hits.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(body.to_vec())
    }

    /// Stores any bytes if there is somewhere to write, evicting the least recently used.
    pub fn store(&self, key: &Key, body: &[u8]) {
        let entry = [key.checksum(body).as_bytes(), body].concat();
        if entry.len() as u64 > self.shard_limit().min(file_size_limit()) {
            return;
        }
        if self.write_entry(key, &entry).is_ok() {
            self.trim(&self.shard(key.0[0]));
        }
    }

    fn write_entry(&self, key: &Key, entry: &[u8]) -> io::Result<()> {
        let shard = self.shard(key.0[0]);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&shard)?;
        above_standard_streams(|| publish(&shard, &self.path(key), entry))
    }

    fn trim(&self, shard: &Path) {
        let mut files: Vec<StoredFile> = files_in(shard).collect();
        files.sort_by_key(|file| std::cmp::Reverse(file.last_used));
        let mut kept = 0;
        for file in files {
            kept += file.bytes;
            if kept > self.shard_limit() {
                // Another process may have removed it first.
                let _ = fs::remove_file(file.path);
            }
        }
    }

    fn files(&self) -> impl Iterator<Item = StoredFile> {
        (0..SHARDS).flat_map(|index| files_in(&self.shard(index)))
    }

    fn shard_limit(&self) -> u64 {
        self.limit_bytes / u64::from(SHARDS)
    }

    fn shard(&self, byte: u8) -> PathBuf {
        self.directory.join(format!("{:02x}", byte % SHARDS))
    }

    fn path(&self, key: &Key) -> PathBuf {
        let name = blake3::Hash::from(key.0).to_hex();
        self.shard(key.0[0]).join(name.as_str())
    }
}

/// Makes `path` hold all of `bytes` or stay as it was.
fn publish(shard: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = NamedTempFile::new_in(shard)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

fn files_in(shard: &Path) -> impl Iterator<Item = StoredFile> + use<> {
    let entries = fs::read_dir(shard).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let metadata = entry.metadata().ok().filter(|found| found.is_file())?;
        Some(StoredFile {
            path: entry.path(),
            bytes: metadata.len().max(metadata.blocks() * 512),
            last_used: metadata.modified().ok()?,
        })
    })
}

/// Writing past this limit would kill the application with `SIGXFSZ`.
fn file_size_limit() -> u64 {
    getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX)
}
