//! What `gantry sanitize` preloads. Code can be rewritten only before threads run it, and a gcc
//! program would not load Gantry until its first directive.

use libloading::Library;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = construct;

extern "C" fn construct() {
    if has_openmp() {
        start();
    }
}

fn has_openmp() -> bool {
    let found = gantry_os::find_in_loaded_objects(|object| {
        let name = object.name.file_name()?.to_str()?;
        (name.starts_with("libgomp") || name.starts_with("libomp")).then_some(())
    });
    found.is_some()
}

fn start() -> Option<()> {
    let own = gantry_os::loaded_name(start as *const () as usize)?;
    // SAFETY: this is Gantry's own library, which is never unloaded, and that is the function's type.
    unsafe {
        let runtime = Library::new(own.with_file_name("libgantry-icd.so")).ok()?;
        runtime.get::<extern "C" fn()>(b"gantry_watch").ok()?();
    }
    Some(())
}
