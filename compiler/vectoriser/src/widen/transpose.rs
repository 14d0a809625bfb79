//! Sorts records into one vector for each field, and back.
//!
//! x86 shuffles within 16-byte blocks far faster than across them, and can load or store a block
//! in any place of a register. So where it can, memory is moved block by block.

use super::Emitter;
use super::memory::Access;
use gantry_llvm::{Type, Value};

const BLOCK_BYTES: u64 = 16;

/// How the records of all lanes fall into blocks.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// The elements in a block, and in a record.
    length: u32,
    count: u32,
}

impl Blocks {
    /// `None` unless a record fills a block, or a block is whole records.
    pub fn of(access: Access<'_, '_>) -> Option<Self> {
        let (length, count) = ((BLOCK_BYTES / access.element_size) as u32, access.count);
        let fits = count >= length || length.is_multiple_of(count);
        (fits && count > 1 && access.element_size >= 4).then_some(Self { length, count })
    }

    /// Whether no block holds more than one lane's record.
    pub fn keep_lanes_apart(self) -> bool {
        self.count >= self.length
    }

    /// How many fields share blocks.
    fn fields(self) -> u32 {
        self.count.min(self.length)
    }

    /// The first field of each such group. The last group may overlap the one before it.
    fn groups(self) -> impl Iterator<Item = u32> {
        let starts = (0..self.count).step_by(self.length as usize);
        starts.map(move |start| start.min(self.count - self.fields()))
    }

    /// The first lane in the block at `place` of a group's vector `member`.
    fn lane(self, member: u32, place: u32) -> u32 {
        place * self.length + member * (self.length / self.fields())
    }
}

impl<'c> Emitter<'_, 'c> {
    /// Does the whole access. `record` gives a lane's address.
    pub(super) fn move_blocks(
        &self,
        access: Access<'_, 'c>,
        blocks: Blocks,
        record: impl Fn(u32) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let address = |lane: u32, field: u32| {
            let offset = i64::from(field) * access.element_size as i64;
            self.builder.const_offset(record(lane), offset)
        };
        match access.stored {
            None => self.load_blocks(access.element, blocks, address),
            Some(fields) => {
                self.store_blocks(fields, blocks, address);
                Vec::new()
            }
        }
    }

    fn load_blocks(
        &self,
        element: Type<'c>,
        blocks: Blocks,
        address: impl Fn(u32, u32) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let (ty, mut fields) = (element.vector(blocks.length), Vec::new());
        for group in blocks.groups() {
            let vector = |member| {
                let lanes = (0..self.lanes / blocks.length).map(|place| blocks.lane(member, place));
                let loaded =
                    lanes.map(|lane| self.builder.load_aligned(ty, address(lane, group), 1));
                self.concatenate(&loaded.collect::<Vec<_>>())
            };
            let members: Vec<_> = (0..blocks.fields()).map(vector).collect();
            fields.truncate(group as usize);
            fields.extend(self.separate_fields(&members, blocks.length));
        }
        fields
    }

    /// Later lanes store later, in case records overlap.
    fn store_blocks(
        &self,
        fields: &[Value<'c>],
        blocks: Blocks,
        address: impl Fn(u32, u32) -> Value<'c>,
    ) {
        let mut stores = Vec::new();
        for group in blocks.groups() {
            let fields = &fields[group as usize..][..blocks.fields() as usize];
            for (vector, member) in self
                .merge_fields(fields, blocks.length)
                .into_iter()
                .zip(0..)
            {
                let places = 0..self.lanes / blocks.length;
                stores.extend(places.map(|at| (blocks.lane(member, at), group, vector, at)));
            }
        }
        stores.sort_by_key(|&(lane, group, ..)| (lane, group));
        for (lane, group, vector, place) in stores {
            let block = self.pick(vector, place * blocks.length..(place + 1) * blocks.length);
            self.builder.store_aligned(block, address(lane, group), 1);
        }
    }

    /// Sorts records, held in as many vectors as they have fields, into one vector for each field.
    /// Each stretch of `run` elements is sorted by itself. Halving at each step takes far fewer
    /// shuffles than picking each field.
    pub(super) fn separate_fields(&self, vectors: &[Value<'c>], run: u32) -> Vec<Value<'c>> {
        if vectors.len() == 1 {
            return vectors.to_vec();
        }
        let [even, odd] = [0, 1].map(|parity| {
            let source = |at: u32| {
                let in_pair = 2 * (at % run) + parity;
                Some(in_pair / run * self.lanes + at / run * run + in_pair % run)
            };
            let half = |pair: &[Value<'c>]| {
                (self.builder).shuffle(pair[0], pair[1], (0..self.lanes).map(source))
            };
            self.separate_fields(&vectors.chunks(2).map(half).collect::<Vec<_>>(), run)
        });
        let pairs = even.into_iter().zip(odd);
        pairs.flat_map(|(even, odd)| [even, odd]).collect()
    }

    /// The reverse of [`separate_fields`](Self::separate_fields).
    pub(super) fn merge_fields(&self, fields: &[Value<'c>], run: u32) -> Vec<Value<'c>> {
        if fields.len() == 1 {
            return fields.to_vec();
        }
        let [even, odd] = [0, 1].map(|parity| {
            let half = fields.iter().copied().skip(parity).step_by(2);
            self.merge_fields(&half.collect::<Vec<_>>(), run)
        });
        let zip = |(even, odd)| {
            [0, run / 2].map(|start| {
                let source =
                    |at: u32| Some(at % 2 * self.lanes + at / run * run + start + at % run / 2);
                self.builder.shuffle(even, odd, (0..self.lanes).map(source))
            })
        };
        even.into_iter().zip(odd).flat_map(zip).collect()
    }
}
