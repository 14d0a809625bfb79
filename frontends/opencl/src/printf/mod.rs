//! Kernel output: each launch records its `printf` calls in a buffer, and the host formats them.

mod float;
mod format;

use std::sync::Arc;

use gantry_compiler::printf::{empty_header, records};
use gantry_core::{Buffer, Command, Extent, Launch, Operation, Place};

use crate::error::Result;
use crate::objects::Executable;

/// The room for the records of one launch.
pub(crate) const BUFFER_BYTES: u32 = 1 << 20;

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
}

/// A command that runs `launch` and writes what it printed before its event completes.
pub(crate) fn printing_command(mut launch: Launch, executable: Arc<Executable>) -> Result<Command> {
    let buffer = Buffer::new(BUFFER_BYTES.into())?;
    launch.printf_buffer = Some(buffer.clone());
    let header = empty_header(BUFFER_BYTES);
    let operations = vec![
        Operation::Fill {
            destination: Place::buffer(&buffer, 0),
            size: header.len() as u64,
            pattern: header.to_vec(),
        },
        Operation::Launch(launch),
        Operation::Copy {
            source: Place::buffer(&buffer, 0),
            // SAFETY: the command owns the buffer, and so its host copy.
            destination: unsafe { Place::host(buffer.host_pointer()) },
            extent: Extent::bytes(buffer.size()),
        },
    ];
    let print = move || {
        // SAFETY: the copy above has ended, and nothing else refers to this buffer.
        let bytes =
            unsafe { std::slice::from_raw_parts(buffer.host_pointer(), BUFFER_BYTES as usize) };
        let mut text = Vec::new();
        for record in records(bytes, &executable.printf_formats) {
            format::render(record.format, &record.values, &mut text);
            if text.len() >= BUFFER_BYTES as usize {
                write_out(&std::mem::take(&mut text));
            }
        }
        write_out(&text);
    };
    Ok(Command {
        operations,
        epilogue: Some(Box::new(print)),
        ..Command::default()
    })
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
