//! What a device may offer beyond the hooks. Each extension is a trait or a value here, and a table
//! in the ABI. A plugin lists its own in [`Plugin::extensions`](crate::Plugin::extensions).

mod memory;

use std::any::Any;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Mutex;

use gantry_abi::GantryExtensionId;

use crate::lock;
pub use memory::{Memory, Unpinned};

/// One extension of a device of type `D`.
pub struct Extension<D> {
    id: GantryExtensionId,
    table: Box<dyn Any + Send>,
    device: PhantomData<fn(&D)>,
}

impl<D> Extension<D> {
    /// `table` is the ABI's struct for `id`, and its functions take a `D` for their device.
    fn new(id: GantryExtensionId, table: impl Any + Send) -> Self {
        Self {
            id,
            table: Box::new(table),
            device: PhantomData,
        }
    }

    pub(crate) fn id(&self) -> GantryExtensionId {
        self.id
    }

    /// The table lasts as long as the plugin, and leak checkers can still reach it.
    pub(crate) fn into_table(self) -> *const c_void {
        static KEPT: Mutex<Vec<Box<dyn Any + Send>>> = Mutex::new(Vec::new());
        std::ptr::from_ref(&**lock(&KEPT).push_mut(self.table)).cast()
    }
}
