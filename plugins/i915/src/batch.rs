//! What one submission consists of, before it has an object or any address.
//!
//! Its bytes are the end tag, then the state that its commands point to, then the commands. So one
//! object is its batch buffer and its dynamic, indirect and surface heaps.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::driver::Handle;
use crate::memory::Object;

/// The tag is the object's first eight bytes, on a cache line of its own.
const TAG_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The object that holds the reference.
    Own,
    Listed(Handle),
}

/// Eight bytes that must hold the GPU's address of `delta` bytes into an object.
#[derive(Clone, Copy)]
pub(crate) struct Reference {
    pub(crate) offset: u64,
    pub(crate) target: Target,
    pub(crate) delta: u64,
}

/// An object that a batch may reach.
pub(crate) struct Listed {
    pub(crate) object: Arc<Object>,
    /// A base address of `STATE_BASE_ADDRESS` is its start.
    pub(crate) is_heap: bool,
    /// Those inside it that have not been filled in.
    pub(crate) references: Vec<Reference>,
}

pub(crate) struct Batch {
    pub(crate) bytes: Vec<u8>,
    pub(crate) references: Vec<Reference>,
    pub(crate) listed: BTreeMap<Handle, Listed>,
    pub(crate) commands_offset: usize,
    /// Where the last command has the value that it writes to the tag.
    pub(crate) tag_value_offset: usize,
}

impl Batch {
    pub(crate) fn new() -> Self {
        Self {
            bytes: vec![0; TAG_BYTES],
            references: Vec::new(),
            listed: BTreeMap::new(),
            commands_offset: 0,
            tag_value_offset: 0,
        }
    }

    /// Pads the bytes with zeros, and returns where the next will go.
    pub(crate) fn align(&mut self, alignment: usize) -> usize {
        self.bytes
            .resize(self.bytes.len().next_multiple_of(alignment), 0);
        self.bytes.len()
    }

    pub(crate) fn push(&mut self, dwords: &[u32]) {
        self.bytes
            .extend(dwords.iter().flat_map(|dword| dword.to_le_bytes()));
    }

    pub(crate) fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub(crate) fn refer(&mut self, offset: usize, target: Target, delta: u64) {
        self.references.push(Reference {
            offset: offset as u64,
            target,
            delta,
        });
    }

    pub(crate) fn push_address(&mut self, target: Target, delta: u64) {
        self.refer(self.bytes.len(), target, delta);
        self.push(&[0, 0]);
    }

    /// Lets the batch reach some memory.
    pub(crate) fn list(&mut self, object: Arc<Object>) -> Target {
        self.add(object, false, &[])
    }

    pub(crate) fn list_heap(&mut self, object: Arc<Object>, references: &[Reference]) -> Target {
        self.add(object, true, references)
    }

    fn add(&mut self, object: Arc<Object>, is_heap: bool, references: &[Reference]) -> Target {
        let handle = object.handle;
        self.listed.entry(handle).or_insert_with(|| Listed {
            object,
            is_heap,
            references: references.to_vec(),
        });
        Target::Listed(handle)
    }
}
