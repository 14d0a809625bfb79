//! Keeps freed memory for reuse, since page faults and driver calls cost more than most kernels.

use std::collections::VecDeque;

use crate::sync::Mutex;

const MAX_BLOCKS: usize = 64;
const MAX_BYTES: u64 = 1 << 30;

/// Memory of one size class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub(super) address: u64,
    pub(super) size: u64,
}

/// A bounded list of free blocks, oldest first. It never frees anything itself.
pub(super) struct Pool {
    blocks: Mutex<VecDeque<Block>>,
    limit: u64,
}

impl Pool {
    pub(super) const fn with_limit(limit: u64) -> Self {
        Self {
            blocks: Mutex::new(VecDeque::new()),
            limit,
        }
    }

    /// A pool that holds a small share of a device's memory.
    pub(super) fn for_memory_of(total: u64) -> Self {
        Self::with_limit((total / 32).min(MAX_BYTES))
    }

    /// The size to allocate for a request, so that similar ones can share blocks.
    pub(super) fn size_class(&self, size: u64) -> u64 {
        if size > self.limit {
            return size;
        }
        size.next_multiple_of((size.next_power_of_two() / 16).max(256))
    }

    pub(super) fn take(&self, size: u64) -> Option<Block> {
        let mut blocks = self.blocks.lock();
        let newest = blocks.iter().rposition(|block| block.size == size)?;
        blocks.remove(newest)
    }

    /// Keeps `block` if it fits, and returns what the caller must free.
    #[must_use]
    pub(super) fn put(&self, block: Block) -> Vec<Block> {
        if block.size > self.limit {
            return vec![block];
        }
        let mut blocks = self.blocks.lock();
        blocks.push_back(block);
        let mut held: u64 = blocks.iter().map(|block| block.size).sum();
        let mut evicted = Vec::new();
        while (held > self.limit || blocks.len() > MAX_BLOCKS)
            && let Some(oldest) = blocks.pop_front()
        {
            held -= oldest.size;
            evicted.push(oldest);
        }
        evicted
    }

    #[must_use]
    pub(super) fn take_all(&self) -> Vec<Block> {
        self.blocks.lock().drain(..).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reuses_the_newest_block_and_evicts_the_oldest() {
        let pool = Pool::with_limit(1024);
        let block = |address| Block { address, size: 512 };
        assert_eq!(pool.put(block(1)), []);
        assert_eq!(pool.put(block(2)), []);
        assert_eq!(pool.put(block(3)), [block(1)]);
        assert_eq!(pool.take(256), None);
        assert_eq!(pool.take(512), Some(block(3)));
        assert_eq!(pool.take_all(), [block(2)]);
    }
}
