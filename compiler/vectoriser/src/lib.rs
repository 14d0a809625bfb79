//! Runs the work-items of a kernel in the lanes of vector registers.
//!
//! The input is a function for one work-item with most of its calls inlined. [`frame`] lays out its
//! private memory, [`regions`] cuts it at its barriers, and [`Widener`] rewrites each region for many
//! lanes. [`coarsen`] runs several in scalar code instead, for any target. `docs/vectoriser.md` explains the method.

mod analysis;
pub mod buffers;
mod coalesce;
pub mod coarsen;
pub mod exchange;
pub mod frame;
mod indices;
pub mod ir;
mod pressure;
pub mod regions;
mod survey;
pub mod unroll;
pub mod waiting;
mod widen;
pub mod yielding;

pub use analysis::Shape;
pub use survey::{Burden, Survey, cost_of_scattering, cost_of_varying, weighted_size};
pub use widen::{
    InstructionSet, Widener, has_vector_form, offer_vector_forms, passes_only_numbers,
};
