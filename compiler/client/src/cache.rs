//! Successful builds in the disk cache.
//!
//! An entry is named by a hash of the compiler and the request, and lists every file that the build
//! looked for.

pub use gantry_cache::{Cache, Key, Usage};

use crate::dependency::Dependency;
use crate::protocol::{self, Product};

/// The stored product, if it is whole and every file that it depends on is as it was.
pub fn load_product(cache: &Cache, key: &Key) -> Option<Product> {
    let body = cache.load(key)?;
    let (dependencies, product): (Vec<Dependency>, Product) = protocol::decode(&body).ok()?;
    (dependencies.iter().all(Dependency::still_holds)).then_some(product)
}

pub fn store_product(cache: &Cache, key: &Key, dependencies: &[Dependency], product: &Product) {
    cache.store(key, &protocol::encode(&(dependencies, product)));
}
