//! Stands in for the C library's `open` and `ioctl`.

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io::{Seek, Write};
use std::os::fd::IntoRawFd;
use std::sync::Mutex;

use crate::driver::Client;
use crate::memory::memory_file;
use crate::profile::{self, FaultKind, Profile};
use crate::schedule::Node;
use crate::uapi::Argument;

/// Each open file of the node, by the inode of the memory file that stands for it.
static NODES: Mutex<Vec<(u64, &Node)>> = Mutex::new(Vec::new());

fn fail(error: c_int) -> c_int {
    // SAFETY: the thread's errno is always writable.
    unsafe { *libc::__errno_location() = error };
    -1
}

fn inode(file: c_int) -> Option<u64> {
    // SAFETY: `stat` is plain data, which the call fills in.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(file, &mut status) == 0).then_some(status.st_ino)
    }
}

fn open_node(profile: &'static Profile) -> c_int {
    if profile::fault().is_some_and(|fault| fault.kind == FaultKind::Permission) {
        return fail(libc::EACCES);
    }
    let client = Client::new(profile);
    let file = client.new_descriptor();
    let key = inode(file).expect("the file is open");
    NODES.lock().unwrap().push((key, Node::new(client)));
    file
}

fn open_text(text: &str) -> c_int {
    let mut file = memory_file();
    writeln!(file, "{text}")
        .and_then(|()| file.rewind())
        .unwrap();
    file.into_raw_fd()
}

/// `name` is a render node's, or a path in that node's folder of sysfs.
fn open_of_gpu(name: &str) -> Option<c_int> {
    let (node, file) = name.split_once('/').unwrap_or((name, ""));
    let minor: u32 = node.strip_prefix("renderD")?.parse().ok()?;
    let profile = profile::at_node(minor)?;
    Some(match file {
        "" => open_node(profile),
        "device/vendor" => open_text("0x8086"),
        "device/device" => open_text(&format!("{:#06x}", profile.pci_id)),
        "device/uevent" => open_text(&format!("PCI_SLOT_NAME=0000:00:02.{}", minor - 128)),
        _ => return None,
    })
}

/// Nothing, unless the path is simulated.
fn open_simulated(path: &[u8]) -> Option<c_int> {
    let path = str::from_utf8(path).ok()?;
    // Only whether it exists is asked.
    if path == "/sys/class/drm" {
        return Some(memory_file().into_raw_fd());
    }
    let name = path
        .strip_prefix("/dev/dri/")
        .or(path.strip_prefix("/sys/class/drm/"))?;
    // The machine's own GPUs stay out of sight.
    Some(open_of_gpu(name).unwrap_or_else(|| fail(libc::ENOENT)))
}

macro_rules! replace_open {
    ($($name:ident),*) => {$(
        /// # Safety
        ///
        /// As for the C library's function.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
            // SAFETY: the caller passes a C string, or null for the kernel to refuse.
            unsafe {
                let name = (!path.is_null()).then(|| CStr::from_ptr(path).to_bytes());
                let real = || libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode);
                name.and_then(open_simulated).unwrap_or_else(|| real() as c_int)
            }
        }
    )*};
}

replace_open!(open, open64, __open_2, __open64_2);

/// # Safety
///
/// As for the C library's function.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let (number, family, size) = (
        request as u8,
        (request >> 8) as u8,
        (request >> 16) & 0x3fff,
    );
    let key = (family == b'd').then(|| inode(file)).flatten();
    let node = key.and_then(|key| {
        let nodes = NODES.lock().unwrap();
        nodes
            .iter()
            .find(|(known, _)| *known == key)
            .map(|(_, node)| *node)
    });
    let Some(node) = node else {
        // SAFETY: the caller's arguments go to the kernel unchanged.
        return unsafe { libc::syscall(libc::SYS_ioctl, file, request, argument) } as c_int;
    };
    // SAFETY: the request number states the size of what `argument` points to.
    let argument = unsafe { Argument::new(argument.cast(), size as usize) };
    node.ioctl(number, &argument).map_or_else(fail, |()| 0)
}
