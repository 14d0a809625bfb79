//! Programs that offload where neither Gantry's plugin nor its preloaded library can come in. That
//! library reports all other programs that use another runtime.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use rustix::process::{getgid, getuid};

const LAUNCH_FUNCTIONS: [&str; 3] = [
    "GOMP_target_ext",
    "GOACC_parallel_keyed",
    "__tgt_register_lib",
];
/// A message of libgomp's offloading code, which a stripped program has too.
const LIBGOMP_MARK: &[u8] = b"Trying to map into device";
const IS_STATIC: &str = "has libgomp linked statically";

/// Why `program` is such a program, if it is.
pub fn cause(program: &OsStr) -> Option<&'static str> {
    let file = File::open(find(program)?).ok()?;
    // SAFETY: running the program relies on the file not changing too.
    let bytes = unsafe { Mmap::map(&file) }.ok()?;
    let elf = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
    let mut imports = elf.dynamic_symbols().filter(|it| it.is_undefined());
    if imports.any(|it| it.name().is_ok_and(|name| LAUNCH_FUNCTIONS.contains(&name))) {
        // The dynamic loader ignores the library path for such a program.
        return changes_identity(&file).then_some("is set-user-ID or set-group-ID");
    }
    let constants = elf.section_by_name(".rodata")?.data().ok()?;
    let has = |text: &[u8]| memchr::memmem::find(constants, text).is_some();
    // This very command has the mark too, and is told by the cause beside it.
    (has(LIBGOMP_MARK) && !has(IS_STATIC.as_bytes())).then_some(IS_STATIC)
}

fn find(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let path = std::env::var_os("PATH")?;
    let mut candidates = std::env::split_paths(&path).map(|folder| folder.join(program));
    candidates.find(|it| it.is_file())
}

fn changes_identity(file: &File) -> bool {
    let (user, group) = (getuid().as_raw(), getgid().as_raw());
    file.metadata().is_ok_and(|it| {
        (it.mode() & libc::S_ISUID != 0 && it.uid() != user)
            || (it.mode() & libc::S_ISGID != 0 && it.gid() != group)
    })
}
