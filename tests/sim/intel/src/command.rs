//! The commands that a batch may hold, and the way through them.

use crate::memory::AddressSpace;

/// In `MI_BATCH_BUFFER_START`: the buffer's end leads back to the next command.
const IS_SECOND_LEVEL: u32 = 1 << 22;

/// A place in a batch.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// Nothing, after the batch's end.
    next: Option<u64>,
    /// Where the first level goes on, while a second runs.
    return_address: Option<u64>,
}

impl Cursor {
    pub fn at(start: u64) -> Self {
        Self {
            next: Some(start),
            return_address: None,
        }
    }

    /// Returns a command with its name, and moves to the one that follows it.
    pub fn read(
        &mut self,
        space: &AddressSpace,
        generation: u32,
    ) -> Option<(&'static str, Vec<u32>)> {
        let address = self.next?;
        let (name, length) = identify(space.dwords(address, 1)[0], generation);
        let (command, after) = (space.dwords(address, length), address + 4 * length as u64);
        self.next = match name {
            "MI_BATCH_BUFFER_END" => self.return_address.take(),
            "MI_BATCH_BUFFER_START" => {
                // A second level that starts another only chains to it.
                if command[0] & IS_SECOND_LEVEL != 0 {
                    self.return_address.get_or_insert(after);
                }
                Some(qword(&command, 1))
            }
            _ => Some(after),
        };
        Some((name, command))
    }
}

/// The name of a command and its length in dwords, which a generation may fix.
fn identify(header: u32, generation: u32) -> (&'static str, usize) {
    let stated = (header & 0xff) as usize + 2;
    let fixed = |name, length: usize| {
        if stated == length {
            (name, length)
        } else {
            fatal!("{name} has {stated} dwords, not {length}")
        }
    };
    match (header >> 23, header >> 16) {
        (0x00, _) => ("MI_NOOP", 1),
        (0x05, _) => ("MI_ARB_CHECK", 1),
        (0x0a, _) => ("MI_BATCH_BUFFER_END", 1),
        (0x1a, _) => ("MI_MATH", stated),
        (0x1c, _) => fixed("MI_SEMAPHORE_WAIT", if generation >= 12 { 5 } else { 4 }),
        (0x20, _) => ("MI_STORE_DATA_IMM", stated),
        (0x22, _) => ("MI_LOAD_REGISTER_IMM", stated),
        (0x24, _) => fixed("MI_STORE_REGISTER_MEM", 4),
        (0x2a, _) => fixed("MI_LOAD_REGISTER_REG", 3),
        (0x31, _) => fixed("MI_BATCH_BUFFER_START", 3),
        (_, 0x6101) => fixed("STATE_BASE_ADDRESS", if generation >= 11 { 22 } else { 19 }),
        (_, 0x6102) => fixed("STATE_SIP", 3),
        (_, 0x6104) => fixed("GPGPU_CSR_BASE_ADDRESS", 3),
        (_, 0x6105) if generation >= 12 => fixed("STATE_COMPUTE_MODE", 2),
        (_, 0x6904) => ("PIPELINE_SELECT", 1),
        (_, 0x7000) => fixed("MEDIA_VFE_STATE", 9),
        (_, 0x7002) => fixed("MEDIA_INTERFACE_DESCRIPTOR_LOAD", 4),
        (_, 0x7004) => fixed("MEDIA_STATE_FLUSH", 2),
        (_, 0x7105) => fixed("GPGPU_WALKER", 15),
        (_, 0x7a00) => fixed("PIPE_CONTROL", 6),
        _ => fatal!("the command {header:#010x} is unknown"),
    }
}

pub fn qword(dwords: &[u32], index: usize) -> u64 {
    u64::from(dwords[index]) | u64::from(dwords[index + 1]) << 32
}
