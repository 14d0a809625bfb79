//! Loading plugins, and checking them before any hook runs.

mod status;

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use gantry_abi::layout::{LayoutNote, SOURCE_DIGEST};
use gantry_abi::*;
use gantry_os::fork::Generation;
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

pub(crate) use status::{copy_text, log_fini, replace_error, take_error};

/// More than any machine has; a larger count is a plugin's mistake.
const MAX_DEVICES: u32 = 1024;
/// The comparison of types recurses, and needs more stack than a caller's may have.
const LAYOUT_CHECK_STACK_BYTES: usize = 1 << 20;

/// An opaque value that belongs to a plugin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle(pub(crate) *mut c_void);

// SAFETY: the host never looks behind a handle, and the ABI lets any thread pass it to a hook.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub(crate) const NULL: Self = Self(std::ptr::null_mut());
}

/// A plugin whose `init` has succeeded.
pub(crate) struct Plugin {
    pub(crate) name: String,
    /// Every required hook is present.
    pub(crate) hooks: GantryPlugin,
    pub(crate) handle: Handle,
    pub(crate) device_count: u32,
    /// The process in which `init` ran.
    pub(crate) generation: Generation,
}

/// Unwraps a hook that loading has checked for.
pub(crate) fn required<F>(hook: Option<F>) -> F {
    hook.expect("required hooks are checked when a plugin is loaded")
}

impl Plugin {
    pub(crate) fn start(
        name: &str,
        path: &Path,
        host: &'static GantryHost,
    ) -> anyhow::Result<Self> {
        let generation = Generation::current();
        let hooks = open(path).with_context(|| format!("{} was skipped", path.display()))?;
        let (mut handle, mut count) = (Handle::NULL, 0);
        // SAFETY: the services live for ever, and the outputs are valid places.
        let status = unsafe { required(hooks.init)(host, &mut handle.0, &mut count) };
        ensure!(status == GANTRY_OK, take_error(status));
        Ok(Self {
            name: name.to_owned(),
            hooks,
            handle,
            device_count: count.min(MAX_DEVICES),
            generation,
        })
    }

    /// A device's table for an extension. It is empty if the device has none.
    ///
    /// # Safety
    ///
    /// `Table` is the ABI's struct for `id`, and the device has been described.
    pub(crate) unsafe fn extension<Table: Growable>(
        &self,
        index: u32,
        id: GantryExtensionId,
    ) -> Table {
        // SAFETY: the caller's promise, and a table of any version starts with its size.
        unsafe {
            match self
                .hooks
                .find_extension
                .map(|find| find(self.handle.0, index, id))
            {
                Some(table) if !table.is_null() => Table::read_any_version(table.cast()),
                _ => Table::empty(),
            }
        }
    }

    pub(crate) fn finalise(&self) {
        // SAFETY: called once, at exit, after this plugin's devices have been closed.
        let status = unsafe { required(self.hooks.fini)(self.handle.0) };
        log_fini(&self.name, status);
    }
}

/// Opens a library for good, and returns its table once that has passed every check.
fn open(path: &Path) -> anyhow::Result<GantryPlugin> {
    type Query = unsafe extern "C" fn(u32) -> *const GantryPlugin;

    gantry_loader::check_shared_object(std::fs::File::open(path)?)?;
    // SAFETY: running a plugin's constructors is what the user asked for by installing it.
    let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?;
    let library = std::mem::ManuallyDrop::new(library);
    // SAFETY: the ABI fixes this symbol's type.
    let query = unsafe { library.get::<Query>(b"gantry_plugin_query\0") }
        .map_err(|_| anyhow!("it is no Gantry plugin: it does not export gantry_plugin_query"))?;
    // SAFETY: the query has no side effects.
    let table = unsafe { query(GANTRY_ABI_MAJOR) };
    ensure!(
        !table.is_null(),
        "it does not support ABI version {GANTRY_ABI_MAJOR}"
    );
    // SAFETY: a table of any version starts with its size.
    let hooks = unsafe { GantryPlugin::read_any_version(table) };
    ensure!(
        hooks.abi_major == GANTRY_ABI_MAJOR,
        "it was built for ABI version {}.{}, and this Gantry has version {GANTRY_ABI_MAJOR}",
        hooks.abi_major,
        hooks.abi_minor
    );
    check_layout(&library, hooks.abi_minor)?;
    check_required_hooks(&hooks)?;
    Ok(hooks)
}

/// Compares the ABI types of a Rust plugin with ours.
fn check_layout(library: &Library, abi_minor: u32) -> anyhow::Result<()> {
    // SAFETY: where these symbols exist, the SDK has given them these types.
    let (digest, note) = unsafe {
        let digest = library.get::<*const u64>(b"gantry_plugin_source_digest\0");
        let note = library.get::<*const LayoutNote>(b"gantry_plugin_layout\0");
        (digest.ok().map(|it| **it), note.ok().map(|it| &**it))
    };
    let Some(note) = note.filter(|_| digest != Some(SOURCE_DIGEST)) else {
        return Ok(());
    };
    stacker::grow(LAYOUT_CHECK_STACK_BYTES, || note.check(abi_minor))
        .map_err(|differences| anyhow!("its ABI types differ from this Gantry's: {differences}"))
}

fn check_required_hooks(hooks: &GantryPlugin) -> anyhow::Result<()> {
    macro_rules! require {
        ($($hook:ident),*) => {$(
            ensure!(hooks.$hook.is_some(), "it lacks the required hook {}", stringify!($hook));
        )*};
    }
    require!(init, fini, device_describe, device_init, device_fini);
    require!(allocate, free, load_image, unload_image, find_kernel);
    require!(queue_create, queue_destroy, run, copy, wait);
    Ok(())
}
