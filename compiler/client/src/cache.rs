//! Successful builds in the disk cache.
//!
//! An entry is named by a hash of the compiler and the request, and lists every file that the build
//! looked for.

pub use gantry_cache::{Cache, Key, Usage};

use crate::dependency::Dependency;
use crate::{Output, protocol};

/// The stored output, if it is whole and every file that it depends on is as it was.
pub fn load_output(cache: &Cache, key: &Key) -> Option<Output> {
    let body = cache.load(key)?;
    let (dependencies, output): (Vec<Dependency>, Output) = protocol::decode(&body).ok()?;
    (dependencies.iter().all(Dependency::still_holds)).then_some(output)
}

pub fn store_output(cache: &Cache, key: &Key, dependencies: &[Dependency], output: &Output) {
    cache.store(key, &protocol::encode(&(dependencies, output)));
}
