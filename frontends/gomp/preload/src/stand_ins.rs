//! Leads the dynamic loader to Gantry's stand-ins where the library path does not: a program's
//! `DT_RPATH` comes before that path, and a script may have replaced it.
//!
//! The loader takes a library that it has already, if that has the wanted name. So a stand-in wins by
//! being loaded first.

use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::Mmap;
use object::Endianness;
use object::elf::{DT_NEEDED, FileHeader64};
use object::read::elf::{Dyn, FileHeader};

use crate::lookup;
use crate::trampoline::{Call, intercept};

/// The names under which libgomp opens its plugins, and an ICD loader a Gantry that has been moved.
const PLUGINS: [&[u8]; 3] = [
    b"libgomp-plugin-nvptx.so.1",
    b"libgomp-plugin-gcn.so.1",
    b"libgantry-icd.so",
];
/// What the wheel tells pyopencl's loader, which reads that besides the folder of `gantry run`.
const WHEEL_DRIVER: &[u8] = b"$ORIGIN/../../gantry_opencl/lib/libgantry.so.1";
const PRELOAD: &[u8] = b"LD_PRELOAD=";

/// Whether Gantry stands in for the runtime of this name.
pub(crate) fn is_clang_runtime(name: &[u8]) -> bool {
    let version = name.strip_prefix(b"libomptarget.so.");
    version.is_some_and(|it| matches!(it, [b'1', b'8'..=b'9', ..] | [b'2', b'0'..=b'3', ..]))
}

/// They lie beside this library.
fn stand_in(name: &[u8]) -> Option<CString> {
    let own = lookup::path_of(stand_in as *const () as usize)?;
    let path = own.with_file_name(OsStr::from_bytes(name));
    CString::new(path.into_os_string().into_vec()).ok()
}

intercept! {
    dlopen => open_library,
}

extern "C" fn open_library(call: &mut Call) -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Ordering::Relaxed) == 0 {
        // SAFETY: this looks only at libraries that are loaded.
        let next = unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) };
        NEXT.store(next as usize, Ordering::Relaxed);
    }
    let [name, flags, ..] = call.arguments;
    if name != 0 && flags as c_int & libc::RTLD_NOLOAD == 0 {
        // SAFETY: `dlopen` takes a C string.
        let name = unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes();
        if let Some(plugin) = plugin_named(name) {
            call.arguments[0] = plugin.as_ptr() as usize;
        } else if name == WHEEL_DRIVER && has_driver_folder() {
            // The platform would be listed twice.
            call.arguments[0] = c"/dev/null".as_ptr() as usize;
        } else if let Some(runtime) = runtime_needed_by(name) {
            // SAFETY: the library is Gantry's own.
            unsafe { libc::dlopen(runtime.as_ptr(), libc::RTLD_LAZY) };
        }
    }
    NEXT.load(Ordering::Relaxed)
}

fn has_driver_folder() -> bool {
    let folder = std::env::var_os("OCL_ICD_VENDORS").map(PathBuf::from);
    folder.is_some_and(|it| it.join("gantry.icd").exists())
}

fn plugin_named(name: &[u8]) -> Option<&'static CStr> {
    static PATHS: [OnceLock<Option<CString>>; 3] = [const { OnceLock::new() }; 3];
    let index = PLUGINS.iter().position(|it| *it == name)?;
    PATHS[index].get_or_init(|| stand_in(name)).as_deref()
}

/// The stand-in for the runtime that a module is linked with, if it is named by a path.
fn runtime_needed_by(module: &[u8]) -> Option<CString> {
    let path = (module.contains(&b'/')).then(|| Path::new(OsStr::from_bytes(module)))?;
    // SAFETY: loading the module relies on the file not changing too.
    let bytes = &*unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    let header = FileHeader64::<Endianness>::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, bytes).ok()?;
    let (entries, names) = sections.dynamic(endian, bytes).ok()??;
    let names = sections.strings(endian, bytes, names).ok()?;
    let needs = entries
        .iter()
        .filter(|it| it.tag32(endian) == Some(DT_NEEDED));
    let mut needs = needs.filter_map(|it| it.string(endian, names).ok());
    stand_in(needs.find(|it| is_clang_runtime(it))?)
}

/// This library is linked so that its constructor runs before all others.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) = take_over;

/// Starts the program again with the stand-in preloaded, if the loader has found LLVM's runtime.
unsafe extern "C" fn take_over(_: c_int, _: *const *mut c_char, environment: *const *mut c_char) {
    if has_thread_sanitizer() {
        return;
    }
    let Some((runtime, stand_in)) = loaded_clang_runtime() else {
        return;
    };
    // SAFETY: the loader passes the environment, which is writable and ends in null.
    unsafe {
        let settings = (0..).map(|index| *environment.add(index));
        let mut settings: Vec<_> = settings.take_while(|it| !it.is_null()).collect();
        let is_preload =
            |it: &&mut *mut c_char| CStr::from_ptr(**it).to_bytes().starts_with(PRELOAD);
        let Some(preload) = settings.iter_mut().find(is_preload) else {
            return;
        };
        let libraries = CStr::from_ptr(*preload).to_bytes();
        let addition = [b":", stand_in.as_bytes()].concat();
        if let Some(original) = libraries.strip_suffix(&*addition) {
            // This is the second start. The program's children need no stand-in.
            return preload.add(original.len()).write(0);
        }
        // The variable is split at spaces and colons.
        let can_be_named = !stand_in.as_bytes().iter().any(|it| b" :".contains(it));
        // Valgrind would lose sight of the program.
        let is_under_valgrind = libraries.windows(14).any(|it| it == b"vgpreload_core");
        if can_be_named && !is_under_valgrind && !is_gantrys(&runtime) {
            let mut longer = [libraries, &addition, b"\0"].concat();
            *preload = longer.as_mut_ptr().cast();
            settings.push(std::ptr::null_mut());
            start_again(&settings);
        }
    }
}

// Stable Rust has no weak references.
std::arch::global_asm!(
    ".weak __tsan_init",
    ".pushsection .data.rel.ro",
    ".balign 8",
    ".hidden GANTRY_TSAN_INIT",
    ".globl GANTRY_TSAN_INIT",
    "GANTRY_TSAN_INIT: .8byte __tsan_init",
    ".popsection",
);

/// It stands in front of the C library, and crashes if that is called before it has started.
fn has_thread_sanitizer() -> bool {
    unsafe extern "C" {
        safe static GANTRY_TSAN_INIT: usize;
    }
    GANTRY_TSAN_INIT != 0
}

/// Its path, and that of its stand-in.
fn loaded_clang_runtime() -> Option<(PathBuf, CString)> {
    let runtime = lookup::find_file(is_clang_runtime)?;
    let stand_in = stand_in(runtime.file_name()?.as_bytes())?;
    Some((runtime, stand_in))
}

/// That of any installation.
fn is_gantrys(runtime: &Path) -> bool {
    runtime.with_file_name("libgantry-gomp-preload.so").exists()
}

/// Returns only if that fails. The kernel's copy of the command also has an interpreter in front.
///
/// # Safety
///
/// `environment` holds C strings, and then null.
unsafe fn start_again(environment: &[*mut c_char]) -> Option<()> {
    let program = std::fs::read_link("/proc/self/exe").ok()?;
    let program = CString::new(program.into_os_string().into_vec()).ok()?;
    let command = std::fs::read("/proc/self/cmdline").ok()?;
    let words = command
        .split_inclusive(|it| *it == 0)
        .map(|it| it.as_ptr().cast());
    let words: Vec<*const c_char> = words.chain([std::ptr::null()]).collect();
    // SAFETY: the caller's promise, and each word ends in NUL.
    unsafe {
        libc::execve(
            program.as_ptr(),
            words.as_ptr(),
            environment.as_ptr().cast(),
        )
    };
    None
}
