//! Writes a module whose only functions are the entries of its kernels.
//!
//! Every value is taken apart into scalars, its *parts*, so the shapes of vectors and aggregates
//! need no types. Every pointer points to bytes, and is cast where it is used.

mod arithmetic;
mod atomics;
mod binary;
mod calls;
mod entry;
mod kernel;
mod memory;
mod part;
mod sub_groups;
mod variables;

use std::collections::HashMap;

use gantry_compiler::{KernelInfo, Properties};
use gantry_llvm::{Block, DataLayout, Error, Module, Result, Value};

use super::Compiled;
use binary::{Binary, Id};
use part::Part;

/// `sub_group_sizes` has the size that each kernel must be compiled for, if any.
pub fn module(
    module: &Module<'_>,
    kernels: &[KernelInfo],
    sub_group_sizes: &[Option<u32>],
    properties: &Properties,
) -> Result<Compiled> {
    let mut writer = Writer {
        module,
        layout: module.data_layout(),
        binary: Binary::new(),
        variables: HashMap::new(),
        needs_exact_division: false,
        body: Body::default(),
    };
    for (info, &sub_group_size) in kernels.iter().zip(sub_group_sizes) {
        let entry = module.function(&crate::entry::name(info));
        let entry = entry.expect("every kernel has an entry");
        writer.entry(entry, info, sub_group_size, properties)?;
    }
    Ok(Compiled {
        bytes: writer.binary.finish(),
        needs_exact_division: writer.needs_exact_division,
    })
}

struct Writer<'a, 'c> {
    module: &'a Module<'c>,
    layout: DataLayout,
    binary: Binary,
    /// The global variables that have been declared. `None` marks one that is being declared.
    variables: HashMap<Value<'c>, Option<Id>>,
    needs_exact_division: bool,
    body: Body<'c>,
}

/// The kernel that is being written.
#[derive(Default)]
struct Body<'c> {
    values: HashMap<Value<'c>, Vec<Part>>,
    /// As they are declared, before any cast.
    parameters: Vec<Id>,
    labels: HashMap<Block<'c>, Id>,
    /// For an integer that was made from a comparison, that comparison.
    conditions: HashMap<Id, Id>,
    /// The three stretches of its words: private variables, constant addresses, and the rest.
    variables: Vec<u32>,
    prologue: Vec<u32>,
    code: Vec<u32>,
}

fn unsupported(what: impl std::fmt::Debug) -> Error {
    let what = format!("{what:?}");
    Error(format!(
        "this device's code generator cannot express `{}`",
        what.trim()
    ))
}
