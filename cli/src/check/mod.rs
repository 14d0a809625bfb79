//! `gantry check`: one suite for any plugin. Each test runs in its own process, under a time limit.

mod benchmark;
mod extensions;
mod graphs;
mod interop;
mod kernels;
mod memory;
mod memory_extension;
mod openmp;
mod queues;
mod report;
mod rig;
mod suite;
mod textures;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use crate::child::{self, Outcome};
use crate::devices::{self, Found, Listing};
use crate::{doctor, text};
use report::Tee;
use rig::Skipped;
use suite::{TESTS, Test};

/// Starts the line on which a test's process gives its verdict.
const VERDICT: &str = "gantry-check-verdict ";

#[derive(clap::Args)]
pub struct Options {
    /// The devices to test, such as cpu or cuda:1 [default: all]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Run only the tests whose names contain this
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    only: String,
    /// How long one test may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u64,
    /// Also run a short benchmark and gantry doctor, and write everything to a file that you can send
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "gantry-report.txt")]
    report: Option<PathBuf>,
    /// Run this one test in this very process, as under a debugger
    #[arg(long, value_name = "TEST", conflicts_with_all = ["device", "only", "report"])]
    in_process: Option<String>,
    /// Measure one OpenCL driver for the benchmark
    #[arg(long, hide = true)]
    measure: Option<String>,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum Verdict {
    Passed,
    Skipped(String),
    Failed(String),
}

#[derive(Default)]
struct Tally {
    passed: usize,
    skipped: usize,
    failed: usize,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    if let Some(name) = &options.in_process {
        return run_here(name);
    } else if let Some(request) = &options.measure {
        return benchmark::serve(request);
    }
    let is_chosen = |test: &&Test| test.name.contains(&options.only);
    let tests: Vec<&Test> = TESTS.iter().filter(is_chosen).collect();
    ensure!(
        !tests.is_empty(),
        "no test's name contains '{}'",
        options.only
    );
    let mut out = std::io::stdout().lock();
    let Some(path) = &options.report else {
        let has_passed = check_devices(&mut out, options, &tests)?;
        writeln!(
            out,
            "\n'gantry check --report' adds a benchmark, and writes a file that you can send."
        )?;
        return Ok(ExitCode::from(u8::from(!has_passed)));
    };

    // The installation comes first, since it explains a device that is missing.
    let mut file = report::create(path)?;
    doctor::examine(&mut file, Duration::from_secs(options.time_limit))?;
    writeln!(file)?;
    let outcome = check_devices(&mut Tee(&mut file, &mut out), options, &tests);
    if let Err(error) = &outcome {
        writeln!(file, "{}", text::printable(&format!("{error:#}")))?;
    }
    writeln!(out, "\nThe report is in {}.", path.display())?;
    Ok(ExitCode::from(u8::from(!outcome?)))
}

/// Returns whether all have passed.
fn check_devices(out: &mut impl Write, options: &Options, tests: &[&Test]) -> anyhow::Result<bool> {
    let version = env!("CARGO_PKG_VERSION");
    writeln!(out, "Gantry {version} on {}", report::system())?;
    let limit = Duration::from_secs(options.time_limit);
    let mut has_passed = true;
    for device in &Listing::require(options.device.as_deref())? {
        writeln!(out, "\n{device}, driver '{}'", device.driver_version)?;
        let Tally {
            passed,
            skipped,
            failed,
        } = check_device(out, device, tests, limit)?;
        let id = device.id();
        writeln!(
            out,
            "{id}: {passed} passed, {failed} failed, {skipped} skipped"
        )?;
        has_passed &= failed == 0;
        if options.report.is_some() {
            has_passed &= benchmark::run(out, device, limit)?;
        }
    }
    Ok(has_passed)
}

fn check_device(
    out: &mut impl Write,
    device: &Found,
    tests: &[&Test],
    limit: Duration,
) -> anyhow::Result<Tally> {
    let mut tally = Tally::default();
    for (number, test) in (1..).zip(tests) {
        write!(out, "  {number:>2}/{} {:<24}", tests.len(), test.name)?;
        out.flush()?;
        let mut command = child::gantry(&["check", "--in-process", test.name])?;
        // The plugin's other devices follow, for the tests that need a second.
        command.env(
            "GANTRY_DEVICES",
            format!("{},{}", device.id(), device.plugin),
        );
        command.env("GANTRY_LOG", "debug");
        let start = Instant::now();
        let outcome = child::run(&mut command, limit)?;
        match judge(&outcome, device) {
            Verdict::Passed => {
                tally.passed += 1;
                writeln!(out, "ok ({} ms)", start.elapsed().as_millis())?;
            }
            Verdict::Skipped(reason) => {
                tally.skipped += 1;
                writeln!(out, "skipped: {reason}")?;
            }
            Verdict::Failed(cause) => {
                tally.failed += 1;
                writeln!(out, "FAILED: {}", text::printable(&cause))?;
                writeln!(out, "        It checks that {}.", test.claim)?;
                for line in outcome.messages.lines().take(20) {
                    writeln!(out, "        | {}", text::printable(line))?;
                }
            }
        }
    }
    Ok(tally)
}

/// A test has passed only if it says so, and its process then shuts down cleanly.
fn judge(outcome: &Outcome, device: &Found) -> Verdict {
    let mut lines = outcome.output.lines();
    let said = lines.find_map(|line| serde_json::from_str(line.strip_prefix(VERDICT)?).ok());
    match (said, &outcome.failure) {
        (Some(failed @ Verdict::Failed(_)), _) => failed,
        (_, Some(failure)) => Verdict::Failed(failure.clone()),
        (None, None) => Verdict::Failed("its process exited before the test had ended".into()),
        (Some(verdict), None) => {
            complaint(&outcome.messages, device).map_or(verdict, Verdict::Failed)
        }
    }
}

/// Hooks whose failure has no caller to go to, such as `free` and `fini`, show only in the log.
fn complaint(log: &str, device: &Found) -> Option<String> {
    let mut warnings = log
        .lines()
        .filter_map(|line| line.strip_prefix("gantry: warning: "));
    if let Some(warning) = warnings.find(|warning| warning.contains(" failed: ")) {
        return Some(warning.to_owned());
    }
    let mut owners = [device.id(), device.plugin.clone()].into_iter();
    let silent = owners.find(|owner| !log.contains(&format!(" {owner}: fini succeeded")))?;
    Some(format!("the fini hook of {silent} did not run to its end"))
}

fn run_here(name: &str) -> anyhow::Result<ExitCode> {
    let test = TESTS.iter().find(|test| test.name == name);
    let test = test.with_context(|| format!("there is no test named {name}"))?;
    let outcome = devices::first().and_then(|device| {
        device.start()?;
        (test.run)(device)?;
        Ok(device.check()?)
    });
    let verdict = match outcome.map_err(anyhow::Error::downcast) {
        Ok(()) => Verdict::Passed,
        Err(Ok(Skipped(reason))) => Verdict::Skipped(reason.to_owned()),
        Err(Err(error)) => Verdict::Failed(format!("{error:#}")),
    };
    println!("\n{VERDICT}{}", serde_json::to_string(&verdict)?);
    Ok(ExitCode::from(u8::from(matches!(
        verdict,
        Verdict::Failed(_)
    ))))
}
