//! Loads, stores and atomics, in every kind of memory.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::decode::Parts;
use super::operand::{DOUBLE_WORD, Format, Operand, Place, WORD};
use super::{Action, FLAT_SCRATCH, Flow, Halt, LANES, Machine, Wave, simple};
use crate::counters;
use crate::driver::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::settings::PROCESSOR;

/// The most that one instruction loads for a lane.
const MAX_WORDS: usize = 16;

#[derive(Clone, Copy)]
enum Address {
    Global(u64),
    Local(u32),
    /// An offset in a lane's private memory. The words of all lanes alternate from `base` on.
    Private {
        base: u64,
        offset: u32,
    },
}

/// Computes a lane's address.
type Addressing = Box<dyn Fn(&Wave, usize) -> Result<Address, Halt>>;

impl Machine<'_> {
    /// Where `size` bytes at `address + skip` are in this process. Private ones lie in one word.
    fn locate(
        &mut self,
        address: Address,
        skip: usize,
        size: usize,
        lane: usize,
        is_write: bool,
    ) -> Result<*mut u8, Halt> {
        let address = match address {
            Address::Global(address) => address.wrapping_add(skip as u64),
            Address::Local(start) => {
                let (start, room) = (start as usize + skip, self.local.len());
                let bytes = self.local.get_mut(start..start + size);
                let outside = || {
                    Halt::Invalid(format!(
                        "local address {start:#x} is outside the group's {room} bytes"
                    ))
                };
                return bytes.map(<[u8]>::as_mut_ptr).ok_or_else(outside);
            }
            Address::Private { base, offset } => {
                let offset = u64::from(offset) + skip as u64;
                let address = base + (offset / 4 * LANES as u64 + lane as u64) * 4 + offset % 4;
                if !self.wave.scratch.contains(&address) {
                    return Err(Halt::Invalid(format!(
                        "private address {offset:#x} is outside the wave's scratch memory"
                    )));
                }
                address
            }
        };
        self.memory
            .translate(address, size, is_write)
            .ok_or(Halt::PageFault(address))
    }

    /// Copies between `bytes` and memory.
    fn transfer(
        &mut self,
        address: Address,
        skip: usize,
        lane: usize,
        bytes: &mut [u8],
        is_write: bool,
    ) -> Result<(), Halt> {
        let step = match address {
            Address::Private { offset, .. } if offset % 4 != 0 => 1,
            Address::Private { .. } => bytes.len().min(4),
            _ => bytes.len(),
        };
        for (index, piece) in bytes.chunks_mut(step).enumerate() {
            let place = self.locate(address, skip + index * step, step, lane, is_write)?;
            // SAFETY: `locate` found `step` bytes there, which the view keeps mapped.
            unsafe {
                if is_write {
                    place.copy_from_nonoverlapping(piece.as_ptr(), step);
                } else {
                    place.copy_to_nonoverlapping(piece.as_mut_ptr(), step);
                }
            }
        }
        Ok(())
    }
}

/// What a load or a store moves.
#[derive(Clone, Copy)]
struct Shape {
    words: usize,
    /// Of each word in memory.
    format: Format,
    /// If only half of the register takes part, its position.
    half: Option<u32>,
}

impl Shape {
    fn bytes(self) -> usize {
        self.words * self.format.bits() as usize / 8
    }

    fn parse(name: &str) -> Option<Self> {
        let (name, half) = match (name.strip_suffix("_d16_hi"), name.strip_suffix("_d16")) {
            (Some(name), _) => (name, Some(16)),
            (_, Some(name)) => (name, Some(0)),
            _ => (name, None),
        };
        let (words, format) = match name {
            "byte" | "ubyte" => (1, Format::Unsigned(8)),
            "sbyte" => (1, Format::Signed(8)),
            "short" | "ushort" => (1, Format::Unsigned(16)),
            "sshort" => (1, Format::Signed(16)),
            "dword" => (1, WORD),
            _ => match name.strip_prefix("dwordx") {
                Some(count) => (count.parse().ok()?, WORD),
                None => Format::parse(name).map(|whole| match whole.bits() {
                    ..32 => (1, whole),
                    bits => (bits as usize / 32, WORD),
                })?,
            },
        };
        Some(Self {
            words,
            format,
            half,
        })
    }
}

/// One register range, and how far past the lane's address its bytes are.
type Part = (Operand, usize);

fn load(addressing: Addressing, shape: Shape, parts: Vec<Part>, is_scalar: bool) -> Option<Action> {
    let load_lane = move |machine: &mut Machine<'_>, lane| {
        let address = addressing(machine.wave, lane)?;
        for &(registers, skip) in &parts {
            let mut words = [[0; 4]; MAX_WORDS];
            let bytes = &mut words.as_flattened_mut()[..shape.bytes()];
            machine.transfer(address, skip, lane, bytes, false)?;
            for (index, &word) in words[..shape.words].iter().enumerate() {
                let register = registers.advanced(index);
                let mut value = shape.format.integer(u32::from_le_bytes(word).into()) as u64;
                if let Some(shift) = shape.half {
                    let kept = register.raw(machine.wave, lane, WORD) & !(0xffff << shift);
                    value = kept | (value & 0xffff) << shift;
                }
                register.write(machine.wave, lane, WORD, value);
            }
        }
        Ok(())
    };
    Some(Box::new(move |machine| {
        if is_scalar {
            load_lane(machine, 0)?;
        } else {
            (machine.wave.active_lanes()).try_for_each(|lane| load_lane(machine, lane))?;
        }
        Ok(Flow::Next)
    }))
}

fn store(addressing: Addressing, shape: Shape, parts: Vec<Part>) -> Option<Action> {
    Some(Box::new(move |machine| {
        for lane in machine.wave.active_lanes() {
            let address = addressing(machine.wave, lane)?;
            for &(registers, skip) in &parts {
                let mut words = [[0; 4]; MAX_WORDS];
                for (index, word) in words[..shape.words].iter_mut().enumerate() {
                    let value = registers.advanced(index).raw(machine.wave, lane, WORD) as u32;
                    *word = (value >> shape.half.unwrap_or(0)).to_le_bytes();
                }
                let bytes = &mut words.as_flattened_mut()[..shape.bytes()];
                machine.transfer(address, skip, lane, bytes, true)?;
            }
        }
        Ok(Flow::Next)
    }))
}

/// `data` is the operand and, for a compare-and-swap, the value expected.
fn atomic(
    addressing: Addressing,
    name: &str,
    format: Format,
    data: [Operand; 2],
    result: Option<Operand>,
) -> Option<Action> {
    let apply: fn(i128, i128, i128) -> i128 = match name {
        "swap" | "wrxchg" => |_, new, _| new,
        "cmpswap" | "cmpst" => |old, new, expected| if old == expected { new } else { old },
        "add" => |old, value, _| old + value,
        "sub" => |old, value, _| old - value,
        "min" | "smin" | "umin" => |old, value, _| old.min(value),
        "max" | "smax" | "umax" => |old, value, _| old.max(value),
        "and" => |old, value, _| old & value,
        "or" => |old, value, _| old | value,
        "xor" => |old, value, _| old ^ value,
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| {
            if old == 0 || old > limit {
                limit
            } else {
                old - 1
            }
        },
        _ => return None,
    };
    let apply_to_floats: Option<fn(f64, f64) -> f64> = match name {
        _ if !format.is_float() => None,
        "add" => Some(|old, value| old + value),
        "min" => Some(f64::min),
        "max" => Some(f64::max),
        _ => return None,
    };
    let (size, is_comparison) = (format.bits() as usize / 8, name == "cmpswap");
    // PCIe has only these, and only gfx942 makes the others out of them.
    let crosses_bus = *PROCESSOR == "gfx942"
        || (matches!(name, "add" | "swap" | "cmpswap") && !format.is_float());
    Some(Box::new(move |machine| {
        for lane in machine.wave.active_lanes() {
            let address = addressing(machine.wave, lane)?;
            let place = machine.locate(address, 0, size, lane, true)?;
            if matches!(address, Address::Private { .. }) || !place.addr().is_multiple_of(size) {
                return Err(Halt::invalid(
                    "an atomic is misaligned or in private memory",
                ));
            }
            if let Address::Global(address) = address
                && !crosses_bus
                && machine.memory.is_across_bus(address)
            {
                return Err(Halt::invalid(
                    "PCIe cannot carry this atomic to the host's memory",
                ));
            }
            counters::COMPARE_AND_SWAPS.add(is_comparison.into());
            let [value, expected] = data.map(|operand| operand.raw(machine.wave, lane, format));
            let flushes =
                size == 4 && *PROCESSOR == "gfx90a" && matches!(address, Address::Global(_));
            let flush = |real: f64| {
                let is_denormal = flushes && (real as f32).is_subnormal();
                if is_denormal {
                    0.0_f64.copysign(real)
                } else {
                    real
                }
            };
            let update = |old: u64| {
                if let Some(apply) = apply_to_floats {
                    let [old, value] = [old, value].map(|bits| flush(format.float(bits)));
                    format.float_bits(flush(apply(old, value)))
                } else {
                    apply(
                        format.integer(old),
                        format.integer(value),
                        format.integer(expected),
                    ) as u64
                }
            };
            // SAFETY: the place is mapped and aligned. The host may use it at the same time.
            let (Ok(old) | Err(old)) = unsafe {
                match size {
                    8 => AtomicU64::from_ptr(place.cast())
                        .fetch_update(SeqCst, SeqCst, |old| Some(update(old))),
                    _ => (AtomicU32::from_ptr(place.cast()))
                        .fetch_update(SeqCst, SeqCst, |old| Some(update(old.into()) as u32))
                        .map(u64::from)
                        .map_err(u64::from),
                }
            };
            result.inspect(|result| result.write(machine.wave, lane, format, old));
        }
        Ok(Flow::Next)
    }))
}

pub fn compile(parts: &Parts) -> Option<Action> {
    let (family, rest) = parts.name.split_once('_')?;
    let (verb, what) = rest.split_once('_').unwrap_or((rest, ""));
    match (family, verb) {
        ("s", "load") => scalar_load(what, parts),
        ("ds", _) => local(verb, what, parts),
        ("flat" | "global", _) => flat(family == "flat", verb, what, parts),
        ("scratch", "load" | "store") => scratch(verb, what, parts),
        ("buffer", "load" | "store") => buffer(verb, what, parts),
        // There are no caches to write back or invalidate.
        ("buffer", "wbinvl1" | "wbl2" | "invl2" | "inv") => simple(|_| ()),
        _ => None,
    }
}

fn scalar_load(what: &str, parts: &Parts) -> Option<Action> {
    let [result, base, index] = parts.operands[..] else {
        return None;
    };
    let offset = parts.number("offset");
    let addressing: Addressing = Box::new(move |wave, _| {
        let index = match index.place {
            Place::Literal(value) | Place::Inline(value) => value,
            _ => index.raw(wave, 0, WORD) as i64,
        };
        Ok(Address::Global(
            base.raw(wave, 0, DOUBLE_WORD)
                .wrapping_add_signed(index + offset)
                & !3,
        ))
    });
    load(addressing, Shape::parse(what)?, vec![(result, 0)], true)
}

fn flat(has_apertures: bool, verb: &str, what: &str, parts: &Parts) -> Option<Action> {
    let mut operands = parts.operands.clone();
    let base = if has_apertures {
        None
    } else {
        operands.pop().filter(|base| base.place != Place::Absent)
    };
    let result = (verb == "load" || operands.len() == 3).then(|| operands.remove(0));
    let (pointer, data, offset) = (
        *operands.first()?,
        *operands.last()?,
        parts.number("offset"),
    );
    let addressing: Addressing = Box::new(move |wave, lane| {
        let start = match base {
            Some(base) => base
                .raw(wave, 0, DOUBLE_WORD)
                .wrapping_add(pointer.raw(wave, lane, WORD)),
            None => pointer.raw(wave, lane, DOUBLE_WORD),
        };
        let address = start.wrapping_add_signed(offset);
        Ok(match start >> 32 << 32 {
            LOCAL_APERTURE if has_apertures => Address::Local(address as u32),
            PRIVATE_APERTURE if has_apertures => Address::Private {
                base: wave.pair(FLAT_SCRATCH),
                offset: address as u32,
            },
            _ => Address::Global(address),
        })
    });
    match verb {
        "load" => load(addressing, Shape::parse(what)?, vec![(result?, 0)], false),
        "store" => store(addressing, Shape::parse(what)?, vec![(data, 0)]),
        "atomic" => {
            let (name, suffix) = what.split_once('_').unwrap_or((what, ""));
            let bits = if suffix == "x2" { 64 } else { 32 };
            let integer = if matches!(name, "smin" | "smax") {
                Format::Signed(bits)
            } else {
                Format::Unsigned(bits)
            };
            let format = Format::parse(suffix).unwrap_or(integer);
            let expected = if name == "cmpswap" {
                data.advanced(bits as usize / 32)
            } else {
                data
            };
            atomic(addressing, name, format, [data, expected], result)
        }
        _ => None,
    }
}

fn scratch(verb: &str, what: &str, parts: &Parts) -> Option<Action> {
    let [first, second, base] = parts.operands[..] else {
        return None;
    };
    let (data, index) = if verb == "load" {
        (first, second)
    } else {
        (second, first)
    };
    let offset = parts.number("offset") as u32;
    let addressing: Addressing = Box::new(move |wave, lane| {
        let start = index.raw(wave, lane, WORD) + base.raw(wave, 0, WORD);
        Ok(Address::Private {
            base: wave.pair(FLAT_SCRATCH),
            offset: (start as u32).wrapping_add(offset),
        })
    });
    match verb {
        "load" => load(addressing, Shape::parse(what)?, vec![(data, 0)], false),
        _ => store(addressing, Shape::parse(what)?, vec![(data, 0)]),
    }
}

/// Compiled code uses buffers only for private memory.
fn buffer(verb: &str, what: &str, parts: &Parts) -> Option<Action> {
    const SWIZZLED: u64 = 1 << 63;
    const ADDS_LANE: u64 = 1 << 23;
    let [data, index, descriptor, wave_offset] = parts.operands[..] else {
        return None;
    };
    let offset = parts.number("offset") as u32;
    let addressing: Addressing = Box::new(move |wave, lane| {
        let (head, tail) = (
            descriptor.raw(wave, 0, DOUBLE_WORD),
            descriptor.advanced(3).raw(wave, 0, WORD),
        );
        if head & SWIZZLED == 0 || tail & ADDS_LANE == 0 {
            return Err(Halt::invalid(
                "the buffer is not the queue's scratch memory",
            ));
        }
        Ok(Address::Private {
            base: (head & ((1 << 48) - 1)) + wave_offset.raw(wave, 0, WORD),
            offset: (index.raw(wave, lane, WORD) as u32).wrapping_add(offset),
        })
    });
    match verb {
        "load" => load(addressing, Shape::parse(what)?, vec![(data, 0)], false),
        _ => store(addressing, Shape::parse(what)?, vec![(data, 0)]),
    }
}

fn local(verb: &str, what: &str, parts: &Parts) -> Option<Action> {
    let returns = verb.starts_with("read") || verb == "bpermute" || what.starts_with("rtn_");
    let (result, rest) = parts.operands.split_at(returns.into());
    let (result, (&pointer, data)) = (result.first().copied(), rest.split_first()?);
    let offset = parts.number("offset") as u32;
    let start =
        move |wave: &Wave, lane| (pointer.raw(wave, lane, WORD) as u32).wrapping_add(offset);
    let addressing: Addressing = Box::new(move |wave, lane| Ok(Address::Local(start(wave, lane))));
    let shape = Shape::parse(what);
    // The forms with two addresses count their offsets in elements, or in 64 of them.
    let stride =
        4 * shape.map_or(0, |shape| shape.words) * if verb.ends_with("st64") { 64 } else { 1 };
    let [first, second] = ["offset0", "offset1"].map(|key| parts.number(key) as usize * stride);
    match verb {
        "read" => load(addressing, shape?, vec![(result?, 0)], false),
        "write" => store(addressing, shape?, vec![(data[0], 0)]),
        "read2" | "read2st64" => load(
            addressing,
            shape?,
            vec![(result?, first), (result?.advanced(shape?.words), second)],
            false,
        ),
        "write2" | "write2st64" => store(
            addressing,
            shape?,
            vec![(data[0], first), (data[1], second)],
        ),
        "bpermute" => {
            let (result, source) = (result?, data[0]);
            simple(move |wave| {
                let mut offered = [0; LANES];
                wave.active_lanes()
                    .for_each(|lane| offered[lane] = source.raw(wave, lane, WORD));
                for lane in wave.active_lanes() {
                    result.write(
                        wave,
                        lane,
                        WORD,
                        offered[start(wave, lane) as usize / 4 % LANES],
                    );
                }
            })
        }
        _ => {
            let format = Format::parse(what.trim_start_matches("rtn_"))?;
            atomic(
                addressing,
                verb,
                format,
                [*data.last()?, *data.first()?],
                result,
            )
        }
    }
}
