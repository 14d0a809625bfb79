//! `gantry cache`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use gantry_program::compiler::cache::Cache;

use crate::text;

pub const WHY_OFF: &str = "off: GANTRY_CACHE_MIB is 0, or neither XDG_CACHE_HOME nor HOME is set";

#[derive(clap::Args)]
pub struct Options {
    /// What to do
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Say where the cache is, and how full
    Show,
    /// Remove every entry; running programs are not affected
    Clear,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let Some(cache) = Cache::from_environment() else {
        writeln!(std::io::stdout(), "The cache is {WHY_OFF}")?;
        return Ok(ExitCode::SUCCESS);
    };
    if options.action == Action::Clear {
        let context = || format!("cannot clear {}", cache.directory().display());
        cache.clear().with_context(context)?;
    }
    writeln!(std::io::stdout(), "{}", describe(&cache))?;
    Ok(ExitCode::SUCCESS)
}

pub fn describe(cache: &Cache) -> String {
    let usage = cache.usage();
    format!(
        "{}: {} entries, {} of {}",
        cache.directory().display(),
        usage.entries,
        text::bytes(usage.bytes),
        text::bytes(cache.limit_bytes())
    )
}
