//! Streams and events.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_uint;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use super::{Handle, Out, Table, in_context};
use crate::gpu::Gpu;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};
use crate::stream::{Event, Stream};
use crate::{counters, transfer};

const DEFAULT_STREAM: Handle = 0;
const EVENT_DISABLE_TIMING: c_uint = 2;

static STREAMS: Table<Stream> = Table::new("stream");
static EVENTS: Table<Event> = Table::new("event");

/// No other stream synchronises with it.
fn default_stream(gpu: &'static Gpu) -> Result<Arc<Stream>> {
    static HANDLES: Mutex<BTreeMap<usize, Handle>> = Mutex::new(BTreeMap::new());
    let handle = match HANDLES.lock().unwrap().entry(gpu.index) {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(unknown) => *unknown.insert(STREAMS.add(Stream::new(gpu)?)),
    };
    Ok(STREAMS.get(handle))
}

/// Runs a call on a stream of the current context.
pub fn in_stream(
    name: &'static str,
    stream: Handle,
    body: impl FnOnce(&Stream) -> Result,
) -> Status {
    in_context(name, |gpu| {
        let stream = match stream {
            DEFAULT_STREAM => default_stream(gpu)?,
            _ => STREAMS.get(stream),
        };
        gpu.require_own("stream", stream.gpu);
        body(&stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, _flags: c_uint) -> Status {
    in_context("cuStreamCreate", |gpu| {
        stream.write(STREAMS.add(Stream::new(gpu)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    in_stream("cuStreamDestroy", stream, |_| {
        STREAMS.remove(stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    yield_unless_ready(in_stream("cuStreamQuery", stream, Stream::query))
}

/// A caller that polls would take a processor from the threads that stand for the GPU.
fn yield_unless_ready(status: Status) -> Status {
    if status == Status::NOT_READY {
        std::thread::yield_now();
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    in_stream("cuStreamSynchronize", stream, Stream::synchronize)
}

/// The event may be of another context.
#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) -> Status {
    in_stream("cuStreamWaitEvent", stream, |stream| {
        stream.wait_for(&EVENTS.get(event));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWriteValue64_v2(
    stream: Handle,
    address: u64,
    value: u64,
    _flags: c_uint,
) -> Status {
    in_stream("cuStreamWriteValue64", stream, |stream| {
        if !SETTINGS.has_stream_writes {
            stop!("this GPU has no stream writes");
        }
        let (gpu, size) = (stream.gpu, size_of::<u64>() as u64);
        let claim = transfer::claim(gpu, address, size, size);
        counters::STREAM_WRITES.add(1);
        stream.add_signal(move || {
            // The host may free the word as soon as it sees the value.
            let allocation = Arc::clone(claim.allocation());
            drop(claim);
            if gpu.health().is_ok() {
                let place = allocation.place(address);
                // SAFETY: the word is aligned, and its allocation is alive.
                let word = unsafe { AtomicU64::from_ptr(place.host as _) };
                word.store(value ^ place.mask, Ordering::Release);
            }
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: c_uint) -> Status {
    in_context("cuEventCreate", |gpu| {
        event.write(EVENTS.add(Event::new(gpu, flags & EVENT_DISABLE_TIMING == 0)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    in_context("cuEventDestroy", |_| {
        EVENTS.remove(event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    in_stream("cuEventRecord", stream, |stream| {
        let event = EVENTS.get(event);
        stream.gpu.require_own("event", event.gpu);
        stream.record(&event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Status {
    yield_unless_ready(in_context("cuEventQuery", |_| EVENTS.get(event).query()))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    in_context("cuEventSynchronize", |_| EVENTS.get(event).synchronize())
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    in_context("cuEventElapsedTime", |_| {
        let (start, end) = (EVENTS.get(start), EVENTS.get(end));
        start.gpu.require_own("second event", end.gpu);
        let (start, end) = (start.time()?, end.time()?);
        // One of the two differences saturates at zero.
        let seconds = (end - start).as_secs_f32() - (start - end).as_secs_f32();
        milliseconds.write(seconds * 1e3);
        Ok(())
    })
}
