//! What the program's own files say about offloading. libgomp does not tell a plugin.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use object::read::ReadCache;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, elf};

/// The executable, or a shared library.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct LoadedObject {
    pub(crate) path: PathBuf,
    base: u64,
}

#[derive(Default)]
pub(crate) struct Offloading {
    /// Where its table of `declare target` variables is in memory.
    pub(crate) variables: Range<u64>,
    /// Whether it carries code for some GPU.
    has_gpu_image: bool,
}

/// Calls `visit` for each loaded object, until it returns true.
fn each_object<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn call<F: FnMut(&libc::dl_phdr_info) -> bool>(
        info: *mut libc::dl_phdr_info,
        _size: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: both are valid during the iteration.
        unsafe { (*visit.cast::<F>())(&*info) }.into()
    }
    // SAFETY: `call` is given the closure of its own type.
    unsafe { libc::dl_iterate_phdr(Some(call::<F>), (&raw mut visit).cast()) };
}

/// How many objects the process has ever loaded. This is cheap.
pub(crate) fn load_count() -> u64 {
    let mut count = 0;
    each_object(|info| {
        count = info.dlpi_adds;
        true
    });
    count
}

pub(crate) fn all() -> Vec<LoadedObject> {
    let mut objects = Vec::new();
    each_object(|info| {
        // SAFETY: the name is a C string, empty for the executable.
        let name = unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes();
        let name = if name.is_empty() {
            b"/proc/self/exe"
        } else {
            name
        };
        objects.push(LoadedObject {
            path: OsStr::from_bytes(name).into(),
            base: info.dlpi_addr,
        });
        false
    });
    objects
}

impl LoadedObject {
    /// Whether it carries code for a GPU, with `mark` in it.
    pub(crate) fn has_gpu_image(&self, mark: &[u8]) -> bool {
        let is_in = |section: &[u8]| {
            let contents = self.section_contents(section).unwrap_or_default();
            contents.windows(mark.len()).any(|bytes| bytes == mark)
        };
        // gcc makes PTX a constant, but not a gcn image.
        self.offloading().is_some_and(|it| it.has_gpu_image)
            && (is_in(b".rodata") || is_in(b".data"))
    }

    fn section_contents(&self, name: &[u8]) -> Option<Vec<u8>> {
        let data = &ReadCache::new(File::open(&self.path).ok()?);
        let header = elf::FileHeader64::<LittleEndian>::parse(data).ok()?;
        let sections = header.sections(LittleEndian, data).ok()?;
        let (_, section) = sections.section_by_name(LittleEndian, name)?;
        section.data(LittleEndian, data).ok().map(<[u8]>::to_vec)
    }

    /// Section headers are not loaded, so this reads the file. `None` if that cannot be done.
    pub(crate) fn offloading(&self) -> Option<Offloading> {
        let data = &ReadCache::new(File::open(&self.path).ok()?);
        let header = elf::FileHeader64::<LittleEndian>::parse(data).ok()?;
        let sections = header.sections(LittleEndian, data).ok()?;
        let section = |name: &[u8]| sections.section_by_name(LittleEndian, name).map(|it| it.1);

        let mut found = Offloading::default();
        if let Some(table) = section(b".gnu.offload_vars") {
            let start = self.base + table.sh_addr(LittleEndian);
            found.variables = start..start + table.sh_size(LittleEndian);
        }
        if !found.variables.is_empty() || section(b".gnu.offload_funcs").is_some() {
            let names = section(b".dynstr")?.data(LittleEndian, data).ok()?;
            let mut names = names.split(|byte| *byte == 0);
            found.has_gpu_image = names.any(|name| name == b"GOMP_offload_register_ver");
        }
        Some(found)
    }
}
