//! What a bitcode image prints on an AMD GPU. NVIDIA's driver prints for its own.
//!
//! The buffer starts with two words: the bytes that calls have asked for, and those that fit. Then
//! come pieces, each with at most one conversion:
//! - its kind: `i` for an integer, `f` for a double, `s` for a string, or `t` for none;
//! - its format, which ends in NUL;
//! - a byte that counts its `*`s, and an `int` for each;
//! - its value: 8 bytes, or a string that ends in NUL.

use std::ffi::{CStr, c_int};

use gantry_core::{Allocation, MemoryKind, Module, Result, log};

const ADDRESS_VARIABLE: &str = "__gantry_output";
const CAPACITY: u64 = 16 << 20;
const HEADER_BYTES: u64 = 16;

/// The host can read it even after a fault, which is when the last lines matter most.
pub(crate) struct Output(Allocation);

impl Output {
    /// `None` if the image never prints.
    pub(crate) fn connect(module: &Module) -> Result<Option<Self>> {
        if module.global(ADDRESS_VARIABLE)?.is_none() {
            return Ok(None);
        }
        let size = HEADER_BYTES + CAPACITY;
        let memory = Allocation::new(module.device(), MemoryKind::Shared, size)?;
        // SAFETY: the memory is new, and this large.
        unsafe {
            (memory.address() as *mut u8).write_bytes(0, size as usize);
            (memory.address() as *mut [u64; 2]).write([0, CAPACITY]);
        }
        module.set_global(ADDRESS_VARIABLE, &memory.address().to_ne_bytes())?;
        Ok(Some(Self(memory)))
    }

    /// Prints what has been recorded, and empties the buffer.
    ///
    /// # Safety
    ///
    /// No kernel of the image is running, and no other thread is in this function.
    pub(crate) unsafe fn drain(&self) {
        let address = self.0.address();
        // SAFETY: the caller's promise.
        let (asked, pieces) = unsafe {
            let asked = (address as *mut u64).replace(0);
            let start = (address + HEADER_BYTES) as *mut u8;
            (
                asked,
                std::slice::from_raw_parts_mut(start, asked.min(CAPACITY) as usize),
            )
        };
        let mut rest = Pieces(pieces);
        while rest.print_next().is_some() {}
        pieces.fill(0);
        if asked > CAPACITY {
            let (device, mebibytes) = (self.0.device(), CAPACITY >> 20);
            log::always(format_args!(
                "some printf output was lost: a region on {device} has room for {mebibytes} MiB"
            ));
        }
    }
}

struct Pieces<'a>(&'a [u8]);

impl<'a> Pieces<'a> {
    fn bytes<const COUNT: usize>(&mut self) -> Option<[u8; COUNT]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn text(&mut self) -> Option<&'a CStr> {
        let text = CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = &self.0[text.count_bytes() + 1..];
        Some(text)
    }

    /// It goes through C's own stream, and so keeps its order with the host's output.
    fn print_next(&mut self) -> Option<()> {
        let ([kind], format, [star_count]) = (self.bytes()?, self.text()?.as_ptr(), self.bytes()?);
        let stars = (0..star_count).map(|_| self.bytes().map(c_int::from_ne_bytes));
        let stars: Vec<c_int> = stars.collect::<Option<_>>()?;
        macro_rules! print {
            ($value:expr) => {{
                let value = $value;
                // SAFETY: the device has chosen the kind, and counted the stars, from this format.
                unsafe {
                    match stars[..] {
                        [] => libc::printf(format, value),
                        [width] => libc::printf(format, width, value),
                        [width, precision, ..] => libc::printf(format, width, precision, value),
                    }
                }
            }};
        }
        match kind {
            b'i' => print!(u64::from_ne_bytes(self.bytes()?)),
            b'f' => print!(f64::from_ne_bytes(self.bytes()?)),
            b's' => print!(self.text()?.as_ptr()),
            b't' => print!(0),
            _ => return None,
        };
        Some(())
    }
}
