//! The SPIR-V reader, on modules from Clang and on damaged ones.

use std::path::Path;
use std::process::Command;

use gantry_compiler::{Error, ErrorKind, Executable, Options, Target};

use crate::support::{bitcode, executable, in_own_process, output_of, ptx, repository, x86};

fn from_clang(source: &Path, level: &str) -> Vec<u8> {
    let mut clang = Command::new(concat!(env!("LLVM_SYS_221_PREFIX"), "/bin/clang"));
    clang.args(["-target", "spirv64", "-c", "-fintegrated-objemitter"]);
    output_of(clang.args([level, "-o", "-"]).arg(source))
}

fn build(module: &[u8], target: &Target) -> Result<Executable, Error> {
    let object = gantry_compiler::translate_spirv(module, &[], &Options::default(), target)?;
    Ok(gantry_compiler::lower(&object.binary, target)?
        .executable
        .unwrap())
}

#[test]
fn every_benchmark_kernel_reads_as_its_source_does() {
    let summary = |built: Executable| {
        let kernel = built
            .kernels
            .into_iter()
            .find(|kernel| kernel.name == "run")
            .unwrap();
        let arguments: Vec<_> = kernel
            .arguments
            .iter()
            .map(|each| (each.kind, each.offset, each.size))
            .collect();
        (arguments, kernel.static_local_bytes, kernel.uses_barriers)
    };
    let files = std::fs::read_dir(repository().join("tests/bench/kernels")).unwrap();
    for file in files.map(|entry| entry.unwrap().path()) {
        let expected = summary(executable(std::fs::read(&file).unwrap(), "", &bitcode()));
        for (level, target) in [("-O0", x86()), ("-O2", ptx("sm_90"))] {
            let built = build(&from_clang(&file, level), &target);
            let built = built.unwrap_or_else(|error| panic!("{file:?} {level}: {error}"));
            assert_eq!(summary(built), expected, "{file:?} {level}");
        }
    }
}

#[test]
fn a_damaged_module_is_refused_with_a_reason_and_never_crashes() {
    if !in_own_process(&[("GANTRY_CACHE_MIB", "0")]) {
        return;
    }
    let mut state = 1u64;
    let mut random = |bound: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let mut refused = 0;
    for name in ["histogram", "fft_pass", "blur"] {
        let good = from_clang(
            &repository().join(format!("tests/bench/kernels/{name}.cl")),
            "-O2",
        );
        for round in 0..400 {
            let mut bad = good.clone();
            let place = random(good.len() / 4) * 4;
            match round % 8 {
                0 => bad.truncate(place),
                1 => bad[place + random(4)] ^= 1 << random(8),
                _ => bad[place] = random(100) as u8,
            }
            if let Err(error) = build(&bad, &bitcode()) {
                assert_eq!(
                    error.kind,
                    ErrorKind::Rejected,
                    "{name}, round {round}: {error}"
                );
                refused += 1;
            }
        }
    }
    assert!(refused > 400, "only {refused} were refused");
}
