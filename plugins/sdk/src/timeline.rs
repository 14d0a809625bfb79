//! Counts a queue's completed operations, where all queues feed one engine that runs batches in order.

use std::collections::VecDeque;

/// Which batch each unfinished operation waits for. Batches have serial numbers from 1.
#[derive(Debug, Default)]
pub struct Timeline {
    completed: u64,
    /// One for each later operation. They never decrease.
    serials: VecDeque<u64>,
}

impl Timeline {
    /// Adds an operation that completes with the batch `serial`, and after the operations before it.
    /// Zero stands for no batch.
    pub fn add(&mut self, serial: u64) {
        self.serials
            .push_back(serial.max(self.serial_for(u64::MAX)));
    }

    /// The batch that must succeed for `count` operations to have completed, or zero.
    pub fn serial_for(&self, count: u64) -> u64 {
        let pending = count.saturating_sub(self.completed) as usize;
        let last = pending.min(self.serials.len()).checked_sub(1);
        last.map_or(0, |last| self.serials[last])
    }

    /// Notes that the batches up to `succeeded` have, and returns how many operations have completed.
    pub fn advance(&mut self, succeeded: u64) -> u64 {
        let count = self.serials.partition_point(|serial| *serial <= succeeded);
        self.serials.drain(..count);
        self.completed += count as u64;
        self.completed
    }
}
