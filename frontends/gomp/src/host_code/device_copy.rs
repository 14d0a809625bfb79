//! A second load of one of the program's objects. Its code uses its own static data, which is the
//! device's copy of the object's `declare target` variables.

use std::io::{Error, Result};
use std::ops::Range;

use object::read::elf::ProgramHeader;
use object::{LittleEndian, U64, elf};

use crate::loaded_objects::ObjectFile;
use crate::offload_target::AddressPair;

/// The copy runs no constructor or destructor, and no library may be linked to it by name.
const DROPPED_TAGS: [u32; 9] = [
    elf::DT_INIT,
    elf::DT_INIT_ARRAY,
    elf::DT_INIT_ARRAYSZ,
    elf::DT_PREINIT_ARRAY,
    elf::DT_PREINIT_ARRAYSZ,
    elf::DT_FINI,
    elf::DT_FINI_ARRAY,
    elf::DT_FINI_ARRAYSZ,
    elf::DT_SONAME,
];

/// Up to this size a file is copied whole, so that debuggers find its symbols.
const WHOLE_FILE_BYTES: usize = 16 << 20;

/// It stays loaded until the process ends.
pub(crate) struct DeviceCopy {
    /// The addresses of the original object.
    original: Range<u64>,
    /// What to add to one of those, with wrapping.
    shift: u64,
    /// As the host has them.
    pub(crate) variables: Vec<Range<u64>>,
}

impl DeviceCopy {
    pub(super) fn load(file: &ObjectFile<'_>, variables: Vec<Range<u64>>) -> Result<Self> {
        let (mut file_end, mut memory_end, mut dynamic) = (0, 0, 0..0);
        for segment in file.elf.elf_program_headers() {
            let (offset, size) = segment.file_range(LittleEndian);
            file_end = file_end.max((offset + size) as usize);
            memory_end =
                memory_end.max(segment.p_vaddr(LittleEndian) + segment.p_memsz(LittleEndian));
            if segment.p_type(LittleEndian) == elf::PT_DYNAMIC {
                dynamic = offset as usize..(offset + size) as usize;
            }
        }
        if file.elf.data().len() <= WHOLE_FILE_BYTES {
            file_end = file.elf.data().len();
        }
        let damaged = || Error::other("its file is damaged");
        let mut image = file
            .elf
            .data()
            .get(..file_end)
            .ok_or_else(damaged)?
            .to_vec();
        let entries =
            object::slice_from_all_bytes_mut(&mut image[dynamic]).map_err(|()| damaged())?;
        make_standalone(entries, file.object.is_executable())?;

        // SAFETY: the image has no constructors left. A link map starts with the object's base.
        let base = unsafe {
            let handle = gantry_os::open_shared_object(&image)?;
            let mut link_map: *const u64 = std::ptr::null();
            if libc::dlinfo(
                handle.as_ptr(),
                libc::RTLD_DI_LINKMAP,
                (&raw mut link_map).cast(),
            ) != 0
            {
                return Err(Error::other("its address is not known"));
            }
            *link_map
        };
        if gantry_watch::is_on() {
            // SAFETY: nothing runs the copy yet.
            unsafe { gantry_watch::add_image(file.elf.data(), base) };
        }
        let original = file.object.base;
        Ok(Self {
            original: original..original + memory_end,
            shift: base.wrapping_sub(original),
            variables,
        })
    }

    /// The address in the copy for one in the original object.
    pub(super) fn translate(&self, address: u64) -> Option<u64> {
        (self.original.contains(&address)).then(|| address.wrapping_add(self.shift))
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.original.contains(&address.wrapping_sub(self.shift))
    }

    pub(crate) fn device_variables(&self) -> impl Iterator<Item = AddressPair> {
        (self.variables.iter()).map(|it| [it.start, it.end].map(|end| end.wrapping_add(self.shift)))
    }
}

/// Rewrites a dynamic section, so that `dlopen` takes the object and binds it to its own symbols.
fn make_standalone(entries: &mut [elf::Dyn64<LittleEndian>], is_executable: bool) -> Result<()> {
    // The linker has bound an executable already. Its copy relocations must still find their
    // sources in other objects, so it gets a tag without effect.
    let replacement = if is_executable {
        elf::DT_DEBUG
    } else {
        elf::DT_SYMBOLIC
    };
    let mut is_bound = is_executable;
    for entry in entries {
        let (tag, value) = (entry.d_tag.get(LittleEndian), entry.d_val.get(LittleEndian));
        if DROPPED_TAGS.map(u64::from).contains(&tag) {
            entry.d_tag = U64::new(LittleEndian, replacement.into());
            is_bound = true;
        } else if tag == u64::from(elf::DT_FLAGS_1) {
            entry.d_val = U64::new(LittleEndian, value & !u64::from(elf::DF_1_PIE));
        }
    }
    if !is_bound {
        return Err(Error::other("its dynamic section has no room"));
    }
    Ok(())
}
