//! Kernel output: each launch records its `printf` calls in a buffer, and the host formats them.

mod exit;
mod float;
mod format;
mod prompt;
mod storage;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use gantry_compiler::printf::{Format, lost_calls, records, used_bytes};
use gantry_core::{Buffer, Command, Device, Extent, Launch, Operation, Place, Result, log};

use prompt::Prompt;
use storage::Storage;

pub use storage::LEAST_PRINTF_BUFFER_BYTES;

/// Formatted text is written once there is this much.
const WRITE_BYTES: usize = 1 << 20;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

/// Prints for the kernels of one program.
pub(crate) struct Printer {
    formats: Vec<Format>,
    /// How many of its launches hold a buffer.
    buffers: AtomicU64,
}

impl Printer {
    pub(crate) fn new(formats: Vec<Format>) -> Self {
        let buffers = AtomicU64::new(0);
        Self { formats, buffers }
    }

    /// A command that runs `launch` and writes what it printed before its event completes.
    pub(crate) fn command(self: &Arc<Self>, mut launch: Launch) -> Result<Command> {
        let kernel = launch.kernel.clone();
        let storage = Storage::take(kernel.device(), Arc::clone(self))?;
        let buffer = &storage.buffer;
        launch.context_buffer = Some(buffer.clone());
        let (prompt, header) = Prompt::new(kernel.device(), self, buffer);
        let operations = vec![
            Operation::Fill {
                destination: Place::buffer(buffer, 0),
                size: header.len() as u64,
                pattern: header,
            },
            Operation::Launch(launch),
            // Few launches print more, so the rest is fetched only when the header says so.
            download(buffer, 0, LEAST_PRINTF_BUFFER_BYTES),
        ];
        let epilogue = move || {
            if let Err(loss) = print(kernel.device(), storage) {
                let (name, device) = (kernel.name(), kernel.device());
                log::always(format_args!("kernel {name} on {device}: {loss}"));
            }
            drop(prompt);
        };
        Ok(Command {
            operations,
            epilogue: Some(Box::new(epilogue)),
            ..Command::default()
        })
    }
}

/// Brings a range of a buffer to its host copy.
pub(crate) fn download(buffer: &Buffer, start: u64, end: u64) -> Operation {
    Operation::Copy {
        source: Place::buffer(buffer, start),
        // SAFETY: the operation owns the buffer, and so its host copy, in which the range lies.
        destination: unsafe { Place::host(buffer.host_pointer().add(start as usize)) },
        extent: Extent::bytes(end - start),
    }
}

/// Writes the output of a launch that has ended. The error says what is missing from it.
fn print(device: Device, storage: Storage) -> std::result::Result<(), String> {
    let buffer = &storage.buffer;
    // SAFETY: the command has brought the header to the host, and nothing else uses this buffer.
    let header = unsafe { *buffer.host_pointer().cast() };
    let used = buffer.size().min(used_bytes(header) as u64);
    let mut fetched = Ok(());
    if used > LEAST_PRINTF_BUFFER_BYTES {
        fetched = device.execute(&mut [download(buffer, LEAST_PRINTF_BUFFER_BYTES, used)]);
    }
    let length = if fetched.is_ok() {
        used
    } else {
        LEAST_PRINTF_BUFFER_BYTES
    };
    // SAFETY: this much is on the host now.
    let bytes = unsafe { std::slice::from_raw_parts(buffer.host_pointer(), length as usize) };
    let mut text = Vec::new();
    for record in records(bytes, &storage.printer.formats) {
        format::render(record.format, &record.values, &mut text);
        if text.len() >= WRITE_BYTES {
            write_out(&std::mem::take(&mut text));
        }
    }
    write_out(&text);
    let mebibytes = buffer.size() >> 20;
    storage.recycle(device, used);

    let missing = used - length;
    fetched.map_err(|error| format!("{missing} bytes of printf records were lost: {error}"))?;
    match lost_calls(header) {
        0 => Ok(()),
        lost => Err(format!(
            "the output of {lost} printf calls was lost, because the launch had filled its {mebibytes} MiB"
        )),
    }
}

/// Goes through the C library's stream, to keep its order with what the application prints.
fn write_out(text: &[u8]) {
    if !text.is_empty() {
        // SAFETY: `stdout` is the C library's own stream, and the bytes are readable.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}
