//! Sorts records into one vector for each field, and back.
//!
//! x86 shuffles within 16-byte blocks far faster than across them, and can load or store a block
//! in any place of a register. So where it can, memory is moved block by block.

use super::Emitter;
use super::memory::Access;
use gantry_llvm::Value;

pub const BLOCK_BYTES: u64 = 16;

/// How the records of all lanes, end to end, fall into blocks.
#[derive(Clone, Copy)]
pub struct Blocks {
    /// The elements in a block.
    length: u32,
    /// The fields that share blocks, and the number of such groups in a record.
    fields: u32,
    groups: u32,
    in_vector: u32,
}

impl Blocks {
    /// The number of the block that belongs at `place` of vector `member` of a group.
    fn number(self, group: u32, member: u32, place: u32) -> u32 {
        (place * self.fields + member) * self.groups + group
    }
}

impl<'c> Emitter<'_, 'c> {
    /// `None` unless records are whole blocks, or blocks whole records.
    pub(super) fn blocks_of(&self, access: Access<'_, 'c>) -> Option<Blocks> {
        let length = (BLOCK_BYTES / access.element_size) as u32;
        let fields = access.count.min(length);
        let fits = access.count.is_multiple_of(fields) && length.is_multiple_of(fields);
        (fits && fields > 1 && access.element_size >= 4).then_some(Blocks {
            length,
            fields,
            groups: access.count / fields,
            in_vector: self.lanes / length,
        })
    }

    /// Does the whole access. `address` finds a block by its number.
    pub(super) fn move_blocks(
        &self,
        access: Access<'_, 'c>,
        blocks: Blocks,
        address: impl Fn(u32) -> Value<'c>,
    ) -> Vec<Value<'c>> {
        let (builder, ty) = (&self.builder, access.element.vector(blocks.length));
        let Some(fields) = access.stored else {
            return self.load_blocks(blocks, |number| {
                builder.load_aligned(ty, address(number), 1)
            });
        };
        self.store_blocks(blocks, fields, |number, block| {
            builder.store_aligned(block, address(number), 1);
        });
        Vec::new()
    }

    /// `load` gives a block by its number.
    fn load_blocks(&self, blocks: Blocks, load: impl Fn(u32) -> Value<'c>) -> Vec<Value<'c>> {
        let vector = |group, member| {
            let places = 0..blocks.in_vector;
            let loaded = places.map(|place| load(blocks.number(group, member, place)));
            self.concatenate(&loaded.collect::<Vec<_>>())
        };
        let fields_of = |group| {
            let members = (0..blocks.fields).map(|member| vector(group, member));
            self.separate_fields(&members.collect::<Vec<_>>(), blocks.length)
        };
        (0..blocks.groups).flat_map(fields_of).collect()
    }

    /// `store` gets each block with its number, in order.
    fn store_blocks(&self, blocks: Blocks, fields: &[Value<'c>], store: impl Fn(u32, Value<'c>)) {
        let mut numbered = Vec::new();
        for (fields, group) in fields.chunks(blocks.fields as usize).zip(0..) {
            for (vector, member) in self
                .merge_fields(fields, blocks.length)
                .into_iter()
                .zip(0..)
            {
                let places = 0..blocks.in_vector;
                numbered.extend(places.map(|at| (blocks.number(group, member, at), vector, at)));
            }
        }
        numbered.sort_by_key(|&(number, ..)| number);
        for (number, vector, place) in numbered {
            let start = place * blocks.length;
            store(number, self.pick(vector, start..start + blocks.length));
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
