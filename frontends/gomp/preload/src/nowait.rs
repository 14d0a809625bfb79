//! Keeps gfortran's constructs from outliving the temporaries that they name.
//!
//! gfortran maps an array section through a pointer or a descriptor on its stack. libgomp would take
//! those of overlapping constructs for one variable, and read a deferred construct's too late.

const NOWAIT: usize = 1;
/// `GOMP_MAP_POINTER`, `_TO_PSET`, `_ALWAYS_POINTER` and `_POINTER_TO_ZERO_LENGTH_ARRAY_SECTION`.
const POINTER_KINDS: [u8; 4] = [0x04, 0x05, 0x1d, 0x1e];
/// More than any frame has. Taking other memory for the stack only loses an overlap.
const FRAME_BYTES: usize = 1 << 32;

/// Takes `nowait` out of a construct's flags if it maps such a temporary.
///
/// # Safety
///
/// `map` holds the construct's count, and its arrays of addresses, sizes and kinds.
pub(crate) unsafe fn keep_temporaries_alive(map: [usize; 4], flags: &mut usize) {
    if *flags & NOWAIT == 0 {
        return;
    }
    let [count, addresses, _, kinds] = map;
    let frame = std::ptr::from_mut(flags) as usize;
    let is_temporary = |index| {
        // SAFETY: the caller's promise. A kind's high byte is an alignment.
        let (address, kind) = unsafe {
            let kind = *(kinds as *const u16).add(index) as u8;
            (*(addresses as *const usize).add(index), kind)
        };
        POINTER_KINDS.contains(&kind) && address.wrapping_sub(frame) < FRAME_BYTES
    };
    if (0..count).any(is_temporary) {
        *flags &= !NOWAIT;
    }
}
