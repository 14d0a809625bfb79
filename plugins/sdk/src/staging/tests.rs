use super::*;
use crate::Error;

/// Moves a slot only when it is waited for, so that a missing wait loses data.
struct LazyChannel {
    device: Arc<Mutex<Vec<u8>>>,
    slots: Vec<Vec<u8>>,
    started: [Option<(Direction, usize, usize)>; SLOTS],
}

impl Channel for LazyChannel {
    fn slot(&mut self, slot: usize) -> &mut [u8] {
        &mut self.slots[slot]
    }

    fn start(
        &mut self,
        slot: usize,
        direction: Direction,
        address: u64,
        size: usize,
    ) -> Result<()> {
        if address as usize + size > lock(&self.device).len() {
            return Err(Error::failed("out of range"));
        }
        let earlier = self.started[slot].replace((direction, address as usize, size));
        assert_eq!(earlier, None);
        Ok(())
    }

    fn finish(&mut self, slot: usize) -> Result<()> {
        if let Some((direction, address, size)) = self.started[slot].take() {
            let there = &mut lock(&self.device)[address..address + size];
            match direction {
                Direction::ToDevice => there.copy_from_slice(&self.slots[slot][..size]),
                Direction::ToHost => self.slots[slot][..size].copy_from_slice(there),
            }
        }
        Ok(())
    }
}

fn stager_for(device: &Arc<Mutex<Vec<u8>>>) -> Stager<LazyChannel> {
    let device = Arc::clone(device);
    Stager::new(move || {
        Ok(LazyChannel {
            device: Arc::clone(&device),
            slots: vec![vec![0; SLOT_BYTES]; SLOTS],
            started: [None; SLOTS],
        })
    })
}

fn copy(
    stager: &Stager<LazyChannel>,
    direction: Direction,
    host: &mut [u8],
    address: usize,
) -> Result<()> {
    // SAFETY: the slice is as long as the copy, and the channel checks the device's range.
    unsafe { stager.copy(direction, host.as_mut_ptr(), address as u64, host.len()) }
}

fn pattern(size: usize, period: usize) -> Vec<u8> {
    (0..size).map(|index| (index % period) as u8).collect()
}

#[test]
fn moves_every_byte_both_ways() {
    let ring = SLOTS * SLOT_BYTES;
    for size in [1, SLOT_BYTES + 1, ring - 1, ring, 2 * ring + 12345] {
        let device = Arc::new(Mutex::new(vec![0; size + 3]));
        let stager = stager_for(&device);
        let (mut sent, mut received) = (pattern(size, 251), vec![0; size]);
        copy(&stager, Direction::ToDevice, &mut sent, 3).unwrap();
        copy(&stager, Direction::ToHost, &mut received, 3).unwrap();
        assert!(lock(&device)[3..] == sent && received == sent, "{size}");
    }
}

#[test]
fn copies_at_the_same_time_keep_apart() {
    let size = (SLOTS + 3) * SLOT_BYTES;
    let stager = &stager_for(&Arc::new(Mutex::new(vec![0; 3 * size])));
    std::thread::scope(|scope| {
        for (index, period) in [239, 241, 251].into_iter().enumerate() {
            scope.spawn(move || {
                let (mut sent, mut received) = (pattern(size, period), vec![0; size]);
                copy(stager, Direction::ToDevice, &mut sent, index * size).unwrap();
                copy(stager, Direction::ToHost, &mut received, index * size).unwrap();
                assert!(received == sent);
            });
        }
    });
}

#[test]
fn a_failed_copy_leaves_nothing_moving() {
    let size = 2 * SLOTS * SLOT_BYTES;
    let stager = stager_for(&Arc::new(Mutex::new(vec![0; size * 3 / 4])));
    for direction in [Direction::ToDevice, Direction::ToHost] {
        let error = copy(&stager, direction, &mut vec![0; size], 0).unwrap_err();
        assert_eq!(error.to_string(), "out of range");
        assert_eq!(lock(&stager.spare_channels)[0].started, [None; SLOTS]);
    }
}
