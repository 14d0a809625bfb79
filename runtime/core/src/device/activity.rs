//! What an operation does, for error messages and traces.

use std::fmt;

use gantry_abi::{GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST, GantryCopyDirection};

#[derive(Clone, Copy)]
pub(crate) enum Activity<'a> {
    Launch {
        kernel: &'a str,
        is_timed: bool,
        /// For a trace.
        detail: &'a dyn fmt::Display,
    },
    Graph {
        launches: usize,
    },
    Copy {
        direction: GantryCopyDirection,
        bytes: u64,
    },
    Fill {
        bytes: u64,
    },
    WaitForQueue,
}

impl fmt::Display for Activity<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch { kernel, .. } => write!(out, "launching kernel {kernel}"),
            Self::Graph { launches } => write!(out, "running a graph of {launches} launches"),
            Self::Copy { bytes, .. } => write!(out, "copying {bytes} bytes"),
            Self::Fill { bytes } => write!(out, "filling {bytes} bytes"),
            Self::WaitForQueue => write!(out, "waiting for another queue"),
        }
    }
}

pub(crate) fn name_of_copy(direction: GantryCopyDirection) -> &'static str {
    match direction {
        GANTRY_COPY_TO_DEVICE => "copy to device",
        GANTRY_COPY_TO_HOST => "copy to host",
        _ => "copy on device",
    }
}
