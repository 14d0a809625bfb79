use std::fs;
use std::path::PathBuf;

use gantry_compiler::cache::{Cache, Key, load_product, store_product};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{bytes, products, seeded};

fn key(number: u64) -> Key {
    Key::new(&[number], b"request")
}

fn entries(cache: &Cache) -> Vec<PathBuf> {
    let shards = fs::read_dir(cache.directory()).unwrap();
    let files = shards.flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap());
    files.map(|file| file.unwrap().path()).collect()
}

#[test]
fn stays_within_its_limit() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), 1 << 20);
    for number in 0..600 {
        cache.store(&key(number), &[0; 6000]);
    }
    let usage = cache.usage();
    assert!(usage.bytes <= 1 << 20 && usage.entries >= 64, "{usage:?}");
    cache.clear().unwrap();
    assert_eq!(cache.usage().entries, 0);
}

#[test]
fn an_entry_under_another_name_is_a_miss() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path().into(), 1 << 30);
    cache.store(&key(1), b"one");
    cache.store(&key(2), b"two");
    let files = entries(&cache);
    fs::copy(&files[0], &files[1]).unwrap();
    assert_eq!(
        [1, 2]
            .map(|number| cache.load(&key(number)))
            .iter()
            .flatten()
            .count(),
        1
    );
}

#[test]
fn readers_never_see_half_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let cache = &Cache::new(folder.path().into(), 1 << 30);
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || {
                for _ in 0..100 {
                    cache.store(&key(0), &[writer; 50_000]);
                    let found = cache.load(&key(0)).unwrap();
                    assert_eq!(found, [found[0]; 50_000]);
                }
            });
        }
    });
    assert_eq!(entries(cache).len(), 1);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_entry_is_a_miss(product in products(), place: Index, flip in 1..=255u8, cut: bool) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 30);
        store_product(&cache, &key(0), &[], &product);
        prop_assert_eq!(load_product(&cache, &key(0)), Some(product));

        let path = entries(&cache).remove(0);
        let mut stored = fs::read(&path).unwrap();
        let place = place.index(stored.len());
        stored[place] ^= flip;
        fs::write(&path, if cut { &stored[..place] } else { &stored }).unwrap();
        prop_assert_eq!(load_product(&cache, &key(0)), None);
    }

    #[test]
    fn noise_under_a_good_checksum_is_a_miss(noise in bytes(100)) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 30);
        cache.store(&key(0), &noise);
        prop_assert_eq!(load_product(&cache, &key(0)), None);
    }
}
