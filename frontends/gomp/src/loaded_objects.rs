//! The executable and the libraries of the process, and their files.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

/// How the names of the compilers' and Gantry's own libraries start. They have no `declare target`
/// variables, and load nothing but drivers. Python's wheels put a hash after a hyphen.
const RUNTIME_LIBRARIES: &[&str] = &[
    "ld-linux",
    "linux-vdso.",
    "libc.so",
    "libdl.so",
    "libm.so",
    "libmvec.so",
    "libpthread.so",
    "librt.so",
    "libatomic.so",
    "libgcc_s.so",
    "libgfortran.so",
    "libgfortran-",
    "libgomp.so",
    "libgomp-",
    "libquadmath.so",
    "libquadmath-",
    "libstdc++.so",
    "libomp.so",
    "libomptarget.so",
    "libOpenCL.so",
    "libgantry.so",
    "libgantry-",
    "libgantry_plugin_",
];
/// An object that imports one of these has regions.
const LAUNCH_FUNCTIONS: [&str; 3] = ["GOMP_target_ext", "GOMP_target", "GOACC_parallel_keyed"];
/// Set in the size of a `declare target link` variable.
const LINK_BIT: u64 = 1 << 63;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct LoadedObject {
    /// As the dynamic loader knows it. The executable's is empty.
    name: PathBuf,
    /// What is added to the addresses in its file.
    pub(crate) base: u64,
    /// The address and the bytes of its program headers.
    headers: (u64, Vec<u8>),
}

/// The program's own objects: all but the runtime libraries and the images that Gantry has loaded.
pub(crate) fn of_program() -> Vec<LoadedObject> {
    let mut objects = Vec::new();
    gantry_os::for_each_loaded_object(|object| {
        let (start, size) = (object.segments.as_ptr(), size_of_val(object.segments));
        // SAFETY: program headers have no padding.
        let headers = unsafe { std::slice::from_raw_parts(start.cast::<u8>(), size) };
        objects.push(LoadedObject {
            name: object.name.into(),
            base: object.base,
            headers: (start as u64, headers.to_vec()),
        });
    });
    objects.retain(|object| {
        let name = object.name.file_name().unwrap_or_default().as_bytes();
        let is_runtime = (RUNTIME_LIBRARIES.iter()).any(|it| name.starts_with(it.as_bytes()));
        !is_runtime && !gantry_os::is_loaded_from_memory(&object.name)
    });
    objects
}

impl fmt::Display for LoadedObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_executable() {
            return out.write_str("the executable");
        }
        self.name.display().fmt(out)
    }
}

impl LoadedObject {
    pub(crate) fn is_executable(&self) -> bool {
        self.name.as_os_str().is_empty()
    }

    /// Its file, since section headers are not loaded. `None` if that is unreadable or has changed.
    pub(crate) fn map_file(&self) -> Option<Mmap> {
        let (address, headers) = &self.headers;
        let map = |path: PathBuf| {
            // SAFETY: the process has this file mapped anyway, and so relies on it not changing.
            let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
            let elf = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
            (object::bytes_of_slice(elf.elf_program_headers()) == headers).then_some(bytes)
        };
        // A relative name meant something only in the directory that was current when loading.
        let named = match &self.name {
            _ if self.is_executable() => map("/proc/self/exe".into()),
            name if name.is_absolute() => map(name.clone()),
            _ => None,
        };
        named.or_else(|| map(gantry_os::mapped_name(*address as usize)?))
    }
}

/// A `declare target` variable.
pub(crate) struct Variable {
    /// Its addresses on the host.
    pub(crate) range: Range<u64>,
    /// A `link` variable is on a device only while it is mapped.
    pub(crate) is_link: bool,
}

/// A loaded object with its file.
pub(crate) struct ObjectFile<'a> {
    pub(crate) object: &'a LoadedObject,
    pub(crate) elf: ElfFile64<'a, LittleEndian>,
}

impl<'a> ObjectFile<'a> {
    pub(crate) fn parse(object: &'a LoadedObject, bytes: &'a [u8]) -> Option<Self> {
        let elf = ElfFile64::parse(bytes).ok()?;
        let has_sections = elf.section_by_name(".dynsym").is_some();
        has_sections.then_some(Self { object, elf })
    }

    pub(crate) fn imports(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut imports = self.elf.dynamic_symbols().filter(|it| it.is_undefined());
        imports.any(|symbol| symbol.name().is_ok_and(&is_wanted))
    }

    /// Whether it calls gfortran's library, or has a Fortran module.
    pub(crate) fn has_fortran(&self) -> bool {
        let is_fortran = |name: &str| name.starts_with("_gfortran_") || name.contains("_MOD_");
        let mut symbols = self.elf.dynamic_symbols().chain(self.elf.symbols());
        symbols.any(|symbol| symbol.name().is_ok_and(is_fortran))
    }

    /// False if the file has been stripped.
    pub(crate) fn has_only_fortran_regions(&self) -> bool {
        // A region's symbol is local, and so follows that of its source file.
        let mut unknown = BTreeSet::from_iter(self.regions());
        let mut is_in_fortran = false;
        for symbol in self.elf.symbols().filter(|it| it.is_local()) {
            if symbol.kind() == SymbolKind::File {
                let source = symbol.name().unwrap_or_default().rsplit_once('.');
                is_in_fortran = source.is_some_and(|(_, suffix)| suffix.starts_with(['f', 'F']));
            } else if is_in_fortran {
                unknown.remove(&self.object.base.wrapping_add(symbol.address()));
            }
        }
        unknown.is_empty()
    }

    pub(crate) fn section_bytes(&self, name: &str) -> &'a [u8] {
        let section = self.elf.section_by_name(name);
        section.and_then(|it| it.data().ok()).unwrap_or_default()
    }

    /// A section's words as they are in memory, which is after relocation.
    pub(crate) fn loaded_words(&self, name: &str) -> Vec<u64> {
        let Some(section) = self.elf.section_by_name(name) else {
            return Vec::new();
        };
        let start = (self.object.base + section.address()) as *const u64;
        // SAFETY: the sections that are asked for are loaded.
        let word = |index| unsafe { start.add(index).read_unaligned() };
        (0..section.size() as usize / 8).map(word).collect()
    }

    pub(crate) fn static_data(&self) -> impl Iterator<Item = Range<u64>> {
        self.elf.segments().map(|segment| {
            let start = self.object.base + segment.address();
            start..start + segment.size()
        })
    }

    /// The addresses of its regions' functions.
    pub(crate) fn regions(&self) -> Vec<u64> {
        self.loaded_words(".gnu.offload_funcs")
    }

    pub(crate) fn variables(&self) -> Vec<Variable> {
        let variable = |&[address, size]: &[u64; 2]| Variable {
            range: address..address + (size & !LINK_BIT),
            is_link: size & LINK_BIT != 0,
        };
        let words = self.loaded_words(".gnu.offload_vars");
        words.as_chunks().0.iter().map(variable).collect()
    }

    /// Whether it has regions and no list of them or of its variables. `--gc-sections` drops both
    /// lists, and a gcc that was built without offloading makes neither.
    pub(crate) fn lacks_offload_tables(&self) -> bool {
        self.launches_regions() && self.regions().is_empty()
    }

    pub(crate) fn launches_regions(&self) -> bool {
        self.imports(|name| LAUNCH_FUNCTIONS.contains(&name))
    }

    /// Whether it carries code for a GPU, with `mark` in it.
    pub(crate) fn has_gpu_image(&self, mark: &[u8]) -> bool {
        let is_in = |section| memchr::memmem::find(self.section_bytes(section), mark).is_some();
        // gcc makes PTX a constant, but not a gcn image.
        self.imports(|name| name == "GOMP_offload_register_ver")
            && (is_in(".rodata") || is_in(".data"))
    }
}
