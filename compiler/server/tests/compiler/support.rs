use std::path::{Path, PathBuf};
use std::process::Command;

use gantry_abi::{GANTRY_IMAGE_BITCODE, GANTRY_IMAGE_PTX, GANTRY_IMAGE_X86_OBJECT};
use gantry_compiler::{Error, Executable, Options, Output, Stage, Target};

pub const COMPILER: &str = env!("CARGO_BIN_EXE_gantry-compiler");

pub fn x86() -> Target {
    Target::for_device(GANTRY_IMAGE_X86_OBJECT, u64::MAX, "x86-64-v3", "").unwrap()
}

pub fn ptx(architecture: &str) -> Target {
    Target::for_device(GANTRY_IMAGE_PTX, u64::MAX, architecture, "").unwrap()
}

pub fn spirv() -> Target {
    Target::for_architecture("spirv").unwrap()
}

pub fn bitcode() -> Target {
    Target::for_device(GANTRY_IMAGE_BITCODE, u64::MAX, "", "").unwrap()
}

pub fn build(source: impl AsRef<[u8]>, options: &str, target: &Target) -> Result<Output, Error> {
    let options = Options::parse_for(options, Stage::Build, &target.language).unwrap();
    gantry_compiler::build(source.as_ref(), &options, target)
}

#[track_caller]
pub fn executable(source: impl AsRef<[u8]>, options: &str, target: &Target) -> Executable {
    match build(source, options, target) {
        Ok(output) => output.executable.unwrap(),
        Err(error) => panic!("{error}"),
    }
}

/// Runs a tool that must succeed, and returns its standard output.
#[track_caller]
pub fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    output.stdout
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Runs the calling test again in a process of its own, whose current directory is a fresh folder
/// that also holds its cache and a link to the compiler. Returns whether this is that process.
pub fn in_own_process(variables: &[(&str, &str)]) -> bool {
    const MARK: &str = "GANTRY_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let folder = tempfile::tempdir().unwrap();
    let compiler = folder.path().join("compiler");
    std::os::unix::fs::symlink(COMPILER, &compiler).unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .current_dir(folder.path())
        .env(MARK, "1")
        .env("XDG_CACHE_HOME", folder.path().join("cache"))
        .env("GANTRY_COMPILER", compiler)
        .env_remove("GANTRY_CACHE_MIB")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("1 passed"),
        "{report}"
    );
    false
}

/// The compilers that this process started, known by the link that only it uses.
pub fn own_compilers() -> Vec<i32> {
    let wanted = format!("{}\0--serve\0", std::env::var("GANTRY_COMPILER").unwrap());
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter(|entry| {
            std::fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == wanted.as_bytes())
        })
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("gave up waiting until {what}");
}

pub fn kill_own_compilers() {
    for process in own_compilers() {
        // SAFETY: `kill` takes plain numbers.
        unsafe { libc::kill(process, libc::SIGKILL) };
    }
    wait_until("the compilers are dead", || own_compilers().is_empty());
}
