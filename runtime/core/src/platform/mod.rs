//! The process's plugins as a whole: finding and starting them, serving them, and shutting them down.

mod discovery;
mod inventory;
mod selection;
mod services;
mod shutdown;

pub use discovery::{PluginFile, plugin_files};
pub use inventory::{Inventory, Unavailable, devices};
pub use shutdown::on_shutdown;
