//! Copies and fills, and when a copy blocks its caller.

use crate::counters;
use crate::gpu::Gpu;
use crate::memory::{self, Kind, Place, Use};
use crate::status::Result;
use crate::stream::Stream;

/// The driver takes up to this much pageable memory into a buffer of its own, and returns.
const MAX_BUFFERED_BYTES: u64 = 1_000_000;

/// What a call says about an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Declared {
    Host,
    Device,
    Either,
}

/// One side of a copy, as the caller gave it.
#[derive(Clone, Copy)]
pub struct Side {
    pub declared: Declared,
    pub address: u64,
    pub pitch: u64,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub row_bytes: u64,
    pub rows: u64,
}

/// One side of a copy, once checked.
struct Rows {
    first: Place,
    pitch: u64,
    /// Pageable memory has none.
    claim: Option<Use>,
}

impl Rows {
    fn check(gpu: &Gpu, side: Side, shape: Shape) -> Self {
        let Side { address, pitch, .. } = side;
        let extent = (shape.rows - 1) * pitch + shape.row_bytes;
        let Some(allocation) = memory::find(address) else {
            if side.declared == Declared::Device {
                stop!("{address:#x} is outside every allocation");
            }
            return Self::pageable(address, pitch);
        };
        if side.declared == Declared::Host && matches!(allocation.kind, Kind::Device(_)) {
            stop!("{address:#x} is device memory, but is given as the host's side");
        }
        let first = allocation.place(address);
        let claim = Some(Use::new(gpu, allocation, address, extent));
        Self {
            first,
            pitch,
            claim,
        }
    }

    fn pageable(address: u64, pitch: u64) -> Self {
        let (first, claim) = (Place::plain(address), None);
        Self {
            first,
            pitch,
            claim,
        }
    }

    fn kind(&self) -> Option<Kind> {
        self.claim.as_ref().map(|claim| claim.allocation().kind)
    }
}

/// # Safety
///
/// Pageable memory is valid during the call, and registered memory until the copy has ended.
pub unsafe fn copy(stream: &Stream, from: Side, to: Side, shape: Shape) -> Result {
    let bytes = shape.rows * shape.row_bytes;
    if bytes == 0 {
        return Ok(());
    }
    let [mut from, to] = [from, to].map(|side| Rows::check(stream.gpu, side, shape));
    count(from.kind(), to.kind(), bytes);
    let blocks = to.claim.is_none() || (from.claim.is_none() && bytes > MAX_BUFFERED_BYTES);
    let mut buffer = Vec::new();
    if from.claim.is_none() && !blocks {
        buffer.resize(bytes as usize, 0_u8);
        let buffered = Rows::pageable(buffer.as_mut_ptr() as u64, shape.row_bytes);
        // SAFETY: the caller's promise, and the buffer has room for every row.
        unsafe { copy_rows(&from, &buffered, shape) };
        from = buffered;
    }
    stream.add_task(move || {
        // SAFETY: each side is claimed, or is the buffer, or its caller is blocked.
        unsafe { copy_rows(&from, &to, shape) };
        drop(buffer);
        Ok(())
    });
    if blocks {
        counters::BLOCKING_COPIES.add(1);
        return stream.synchronize();
    }
    Ok(())
}

fn count(from: Option<Kind>, to: Option<Kind>, bytes: u64) {
    let counter = match (from, to) {
        (None, _) | (_, None) => &counters::PAGEABLE_BYTES,
        (Some(Kind::Registered), _) | (_, Some(Kind::Registered)) => &counters::REGISTERED_BYTES,
        (Some(Kind::Pinned), _) | (_, Some(Kind::Pinned)) => &counters::PINNED_BYTES,
        _ if from == to => &counters::DEVICE_BYTES,
        _ => {
            counters::PEER_COPIES.add(1);
            &counters::PEER_BYTES
        }
    };
    counter.add(bytes);
}

/// # Safety
///
/// Both sides are valid for `shape`.
unsafe fn copy_rows(from: &Rows, to: &Rows, shape: Shape) {
    for row in 0..shape.rows {
        let [source, destination] = [from, to].map(|side| side.first.offset(row * side.pitch));
        if source.host.abs_diff(destination.host) < shape.row_bytes {
            crate::ACTIVITY.set("a copy");
            stop!("the source and the destination overlap");
        }
        // SAFETY: the caller's promise, and the rows are apart.
        unsafe {
            let bytes = std::slice::from_raw_parts(source.host as _, shape.row_bytes as usize);
            write(destination, bytes, source.mask);
        }
    }
}

/// Stores `bytes`, which are XORed with `mask`.
///
/// # Safety
///
/// `place` is valid for that many bytes.
pub unsafe fn write(place: Place, bytes: &[u8], mask: u64) {
    // SAFETY: the caller's promise.
    let destination = unsafe { std::slice::from_raw_parts_mut(place.host as *mut u8, bytes.len()) };
    let change = (mask ^ place.mask) as u8;
    for (to, from) in destination.iter_mut().zip(bytes) {
        *to = from ^ change;
    }
}

/// Claims a range that the GPU must be able to reach.
pub fn claim(gpu: &Gpu, address: u64, size: u64, alignment: u64) -> Use {
    let Some(allocation) = memory::find(address) else {
        stop!("{address:#x} is outside every allocation")
    };
    if !address.is_multiple_of(alignment) {
        stop!("{address:#x} is not aligned to {alignment} bytes");
    }
    Use::new(gpu, allocation, address, size)
}

pub fn fill<const N: usize>(stream: &Stream, address: u64, pattern: [u8; N], count: u64) {
    let claim = claim(stream.gpu, address, count * N as u64, N as u64);
    stream.add_task(move || {
        let place = claim.allocation().place(address);
        // SAFETY: the range is claimed.
        let elements = unsafe { std::slice::from_raw_parts_mut(place.host as _, count as usize) };
        elements.fill(pattern.map(|byte| byte ^ place.mask as u8));
        Ok(())
    });
}
