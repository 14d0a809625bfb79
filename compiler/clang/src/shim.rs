//! The Rust side of `shim.cpp`.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gantry_compiler::dependency::Found;
use gantry_llvm::sys::prelude::{LLVMContextRef, LLVMModuleRef};
use gantry_llvm::{Context, Module};

use crate::files::Files;

/// What one run of Clang reads and reports.
pub struct Session {
    pub files: Files,
    pub log: Vec<u8>,
    pub used_clock: bool,
}

#[repr(u32)]
enum EntryKind {
    Nothing,
    Directory,
    File,
}

#[repr(C)]
struct Entry {
    kind: EntryKind,
    id: [u64; 2],
    text: *const u8,
    length: usize,
}

#[repr(C)]
struct Host<'a> {
    state: &'a mut Session,
    look_up: unsafe extern "C" fn(&mut Session, *const u8, usize) -> Entry,
    log: unsafe extern "C" fn(&mut Session, *const u8, usize),
    note_clock_use: extern "C" fn(&mut Session),
}

#[expect(improper_ctypes, reason = "the shim only hands the session back")]
unsafe extern "C" {
    fn gantry_clang_compile(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        count: usize,
        host: *mut Host<'_>,
    ) -> LLVMModuleRef;
}

/// Runs `clang -cc1` with `arguments`. There is no module if the source has errors.
pub fn run<'c>(
    context: &'c Context,
    arguments: &[OsString],
    session: &mut Session,
) -> Option<Module<'c>> {
    let arguments: Vec<CString> = arguments
        .iter()
        .filter_map(|argument| CString::new(argument.as_bytes()).ok())
        .collect();
    let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    let mut host = Host {
        state: session,
        look_up,
        log,
        note_clock_use,
    };
    // SAFETY: the arguments and the host outlive the call, which hands over a module of `context`.
    unsafe {
        let (start, count) = (pointers.as_ptr(), pointers.len());
        let module = gantry_clang_compile(context.as_raw(), start, count, &mut host);
        (!module.is_null()).then(|| Module::from_raw(context, module))
    }
}

unsafe extern "C" fn look_up(session: &mut Session, path: *const u8, length: usize) -> Entry {
    // SAFETY: the shim passes the contents of a live string.
    let path = unsafe { std::slice::from_raw_parts(path, length) };
    let (kind, id, text) = match session.files.look_up(Path::new(OsStr::from_bytes(path))) {
        Found::Nothing => (EntryKind::Nothing, [0; 2], &b"\0"[..]),
        Found::Directory { id } => (EntryKind::Directory, *id, &b"\0"[..]),
        Found::File { id, contents } => (EntryKind::File, *id, &contents[..]),
    };
    Entry {
        kind,
        id,
        text: text.as_ptr(),
        length: text.len() - 1,
    }
}

unsafe extern "C" fn log(session: &mut Session, text: *const u8, length: usize) {
    // SAFETY: the shim passes the contents of a live string.
    let text = unsafe { std::slice::from_raw_parts(text, length) };
    session.log.extend_from_slice(text);
}

extern "C" fn note_clock_use(session: &mut Session) {
    session.used_clock = true;
}
