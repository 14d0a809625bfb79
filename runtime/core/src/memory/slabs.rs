//! A slab allocator's books. It never allocates or frees memory itself.

use std::collections::{BTreeMap, BTreeSet};

use super::pool::Block;

pub(super) const SLAB_BYTES: u64 = 2 << 20;
const SMALLEST_PIECE: u64 = 256;
const LARGEST_PIECE: u64 = SLAB_BYTES / 4;

/// Each slab is cut into pieces of one size, a power of two.
#[derive(Default)]
pub(super) struct Slabs {
    /// The addresses of each slab's unused pieces, by the slab's address.
    unused: BTreeMap<u64, Vec<u64>>,
    /// The piece size and the address of each slab that has unused pieces.
    open: BTreeSet<(u64, u64)>,
}

impl Slabs {
    /// The size of the piece for a request, unless that is too large for a slab.
    pub(super) fn piece_size(size: u64) -> Option<u64> {
        (size <= LARGEST_PIECE).then(|| size.next_power_of_two().max(SMALLEST_PIECE))
    }

    pub(super) fn take(&mut self, size: u64) -> Option<Block> {
        let slab = self.open_slabs(size).next()?;
        let unused = self.unused.get_mut(&slab)?;
        let address = unused.pop()?;
        if unused.is_empty() {
            self.open.remove(&(size, slab));
        }
        Some(Block { address, size })
    }

    /// Adds the slab at `address`, and returns its first piece.
    pub(super) fn take_from_new(&mut self, address: u64, size: u64) -> Block {
        let others = (1..SLAB_BYTES / size).rev().map(|at| address + at * size);
        self.unused.insert(address, others.collect());
        self.open.insert((size, address));
        Block { address, size }
    }

    /// Takes a piece back. Returns its slab if that is now empty, and is not the last with room.
    #[must_use]
    pub(super) fn put(&mut self, piece: Block) -> Option<Block> {
        let (&address, unused) = self.unused.range_mut(..=piece.address).next_back()?;
        unused.push(piece.address);
        let is_empty = unused.len() as u64 * piece.size == SLAB_BYTES;
        self.open.insert((piece.size, address));
        (is_empty && self.open_slabs(piece.size).nth(1).is_some()).then(|| {
            self.open.remove(&(piece.size, address));
            self.unused.remove(&address);
            let size = SLAB_BYTES;
            Block { address, size }
        })
    }

    fn open_slabs(&self, size: u64) -> impl Iterator<Item = u64> {
        let slabs = self.open.range((size, 0)..=(size, u64::MAX));
        slabs.map(|&(_, address)| address)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn pieces_never_overlap_and_empty_slabs_are_freed(
            steps in prop::collection::vec((any::<bool>(), 0..1000usize, 100_000..=LARGEST_PIECE), 1..200)
        ) {
            let (mut slabs, mut live, mut allocated) = (Slabs::default(), Vec::<Block>::new(), BTreeSet::new());
            for (number, (is_free, index, size)) in (1..).zip(steps) {
                if is_free && !live.is_empty() {
                    let freed = slabs.put(live.swap_remove(index % live.len()));
                    prop_assert!(freed.is_none_or(|slab| allocated.remove(&slab.address)));
                } else {
                    let size = Slabs::piece_size(size).unwrap();
                    live.push(slabs.take(size).unwrap_or_else(|| {
                        allocated.insert(number * SLAB_BYTES);
                        slabs.take_from_new(number * SLAB_BYTES, size)
                    }));
                }
                live.sort_by_key(|piece| piece.address);
                prop_assert!(live.windows(2).all(|pair| pair[0].address + pair[0].size <= pair[1].address));
                prop_assert!(live.iter().all(|piece| allocated.contains(&(piece.address / SLAB_BYTES * SLAB_BYTES))));
            }
            let freed = live.into_iter().filter_map(|piece| slabs.put(piece)).count();
            // One stays for each of the three sizes.
            prop_assert!(allocated.len() - freed <= 3);
        }
    }
}
