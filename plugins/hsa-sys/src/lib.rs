//! AMD's HSA runtime, as bindgen reads its headers. [`Hsa::new`] opens the library.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(unsafe_op_in_unsafe_fn, clippy::all)]

pub mod virtual_memory;

include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
