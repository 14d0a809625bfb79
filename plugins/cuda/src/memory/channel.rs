//! The pinned memory through which the SDK stages large copies.

use gantry_sdk::Result;
use gantry_sdk::staging::{Channel, Direction, SLOT_BYTES, SLOTS};

use crate::context::{Context, Event, Stream};

/// Pinned memory and a stream for staged copies. The memory is never freed.
pub(crate) struct PinnedChannel {
    stream: Stream,
    moved: Vec<Event>,
    address: u64,
}

impl PinnedChannel {
    pub(crate) fn open(context: Context) -> Result<Self> {
        let stream = Stream::new(context)?;
        // Recorded at once, so that a slot which has never moved counts as finished.
        let recorded = |_| {
            let event = Event::new(context, false)?;
            stream.record(&event).map(|()| event)
        };
        Ok(Self {
            moved: (0..SLOTS).map(recorded).collect::<Result<_>>()?,
            stream,
            address: context.allocate_pinned((SLOTS * SLOT_BYTES) as u64)?,
        })
    }

    fn slot_address(&self, slot: usize) -> u64 {
        self.address + (slot % SLOTS * SLOT_BYTES) as u64
    }
}

impl Channel for PinnedChannel {
    fn slot(&mut self, slot: usize) -> &mut [u8] {
        // SAFETY: the memory is this channel's alone, and is never freed.
        unsafe { std::slice::from_raw_parts_mut(self.slot_address(slot) as *mut u8, SLOT_BYTES) }
    }

    fn start(
        &mut self,
        slot: usize,
        direction: Direction,
        address: u64,
        size: usize,
    ) -> Result<()> {
        let pinned = self.slot_address(slot);
        // SAFETY: the slot is ours, and the stager's caller has vouched for the device's range.
        self.stream.call(|cuda, stream| unsafe {
            match direction {
                Direction::ToDevice => (cuda.copy_to_device)(address, pinned, size as u64, stream),
                Direction::ToHost => (cuda.copy_to_host)(pinned, address, size as u64, stream),
            }
        })?;
        self.stream.record(&self.moved[slot])
    }

    fn finish(&mut self, slot: usize) -> Result<()> {
        self.moved[slot].synchronize()
    }
}
