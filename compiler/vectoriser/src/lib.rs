//! Runs the work-items of a kernel in the lanes of vector registers. `docs/vectoriser.md` explains
//! the method.

mod analysis;
pub mod frame;
pub mod ir;
pub mod regions;

pub use analysis::Shape;
