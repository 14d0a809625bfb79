//! Whether kernels can be built, and their code kept.

use std::time::Instant;

use gantry_program::compiler::cache::Cache;
use gantry_program::compiler::{self, Options, Target};

use super::{Finding, loader};
use crate::cache;

/// The time keeps it out of the cache, so the compiler really runs.
const SOURCE: &str = "kernel void trial(global float *x) { *x = sin(*x) + __TIME__[0]; }";

pub(super) fn examine() -> Vec<Finding> {
    let trial = try_building().map_or_else(|error| explain(&error.to_string()), Finding::fine);
    vec![trial, examine_cache()]
}

fn explain(error: &str) -> Finding {
    let otherwise = "Install Gantry again, and unset GANTRY_COMPILER if it is set.";
    Finding::problem(error.trim_end(), loader::remedy(error).unwrap_or(otherwise))
}

fn try_building() -> Result<String, compiler::Error> {
    let (path, start) = (compiler::executable()?, Instant::now());
    let target = Target::for_architecture(gantry_os::processor::ARCHITECTURE)
        .expect("every build has this target");
    compiler::build(SOURCE.as_bytes(), &Options::default(), &target)?;
    let (path, time) = (path.display(), start.elapsed().as_millis());
    Ok(format!("{path} built a kernel in {time} ms"))
}

fn examine_cache() -> Finding {
    let Some(cache) = Cache::from_environment() else {
        let fact = format_args!("the cache is {}", cache::WHY_OFF);
        return Finding::note(fact, "Programs build their kernels at every start.");
    };
    match cache.check_writable() {
        Ok(()) => Finding::fine(cache::describe(&cache)),
        Err(error) => Finding::problem(
            format_args!("cannot write to {}: {error}", cache.directory().display()),
            "Programs build their kernels at every start. Set XDG_CACHE_HOME to a folder of yours.",
        ),
    }
}
