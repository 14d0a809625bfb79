//! Whether kernels can be built, and their code kept.

use std::time::Instant;

use gantry_program::compiler::cache::Cache;
use gantry_program::compiler::{self, Options, Target};

use super::Finding;
use crate::cache;

/// The time keeps it out of the cache, so the compiler really runs.
const SOURCE: &str = "kernel void trial(global float *x) { *x = sin(*x) + __TIME__[0]; }";

pub(super) fn examine() -> Vec<Finding> {
    let advice = "Install Gantry again, and unset GANTRY_COMPILER if it is set.";
    let trial = try_building().map_or_else(
        |error| Finding::problem(error.to_string().trim_end(), advice),
        Finding::fine,
    );
    vec![trial, examine_cache()]
}

fn try_building() -> Result<String, compiler::Error> {
    let (path, start) = (compiler::executable()?, Instant::now());
    let target = Target::for_architecture("x86-64").expect("every build has this target");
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
