//! The C boundary: everything that touches an application's raw pointers.
//!
//! The argument types here can be made only by an entry point's C shell, which vouches for what
//! the specification requires of the caller. That keeps the entry points safe code, except
//! where one of them tells an array its length.

mod arguments;
mod call;
mod callbacks;
mod dispatch;
mod dispatch_config;
mod handle;
mod info;
mod outputs;
mod properties;
mod queries;
mod signature;

pub(crate) use arguments::{
    Argument, Array, Bytes, In, List, SizedBytes, Text, Triple, UserPointer,
};
pub(crate) use call::{Call, CreatedWithError};
pub(crate) use callbacks::{ContextNotify, EventNotify, ObjectNotify, SvmFreeNotify};
pub(crate) use dispatch::extension_function;
pub(crate) use dispatch_config::{DispatchConfig, DispatchConfigs};
pub(crate) use gantry_opencl_macros::entry_point;
pub(crate) use handle::{Handle, Handles, Kind, Object, Ref, Tag};
pub(crate) use info::{Answered, Info};
pub(crate) use outputs::{Listing, Out};
pub(crate) use properties::Properties;
