//! What a device may offer beyond the hooks. Each extension is a trait or a value here, and a table
//! in the ABI. A plugin lists its own in [`Plugin::extensions`](crate::Plugin::extensions).

mod graph;
mod identity;
mod interop;
mod language;
mod memory;
mod native_image;
mod target;
mod texture;

use std::any::Any;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Mutex;

use gantry_abi::GantryExtensionId;

use crate::lock;
pub use graph::Graphs;
pub use identity::Identity;
pub use interop::Interop;
pub use language::Language;
pub use memory::{Memory, Unpinned};
pub use native_image::NativeImage;
pub use target::Target;
pub use texture::Textures;

/// One extension of a device of type `D`.
pub struct Extension<D> {
    id: GantryExtensionId,
    /// Called only for the table that the host asks for, since a table is never freed.
    make_table: Box<dyn FnOnce() -> *const c_void>,
    device: PhantomData<fn(&D)>,
}

impl<D> Extension<D> {
    /// `table` gives the ABI's struct for `id`, whose functions take a `D` for their device.
    fn new<Table: Any>(id: GantryExtensionId, table: impl FnOnce() -> Table + 'static) -> Self {
        Self {
            id,
            make_table: Box::new(|| keep_slice(vec![table()]).cast()),
            device: PhantomData,
        }
    }

    pub(crate) fn id(&self) -> GantryExtensionId {
        self.id
    }

    pub(crate) fn into_table(self) -> *const c_void {
        (self.make_table)()
    }
}

/// The values last as long as the plugin, and leak checkers can still reach them.
fn keep_slice<T: Any>(values: Vec<T>) -> *const T {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let start = values.leak().as_ptr();
    lock(&KEPT).push(start as usize);
    start
}
