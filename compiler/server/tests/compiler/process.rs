//! The compiler process is invisible to the application, and its death fails one build.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use gantry_compiler::ErrorKind;

use crate::support::*;

const NO_CACHE: (&str, &str) = ("GANTRY_CACHE_MIB", "0");

fn quick_build(name: &str) {
    let built = executable(format!("kernel void {name}() {{}}"), "", &x86());
    assert_eq!(built.kernels[0].name, name);
}

/// Source that keeps the preprocessor busy for days, in little memory.
fn endless_source() -> String {
    let levels = (1..50).map(|level| format!("#define M{level} M{0} M{0}\n", level - 1));
    format!("#define M0\n{}M49", levels.collect::<String>())
}

fn is_running(process: i32) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{process}/task"))
        .unwrap()
        .flatten();
    let mut states = threads.map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    states.any(|state| state.is_ok_and(|line| line.contains(") R ")))
}

#[test]
fn killing_an_idle_compiler_fails_nothing() {
    if in_own_process(&[NO_CACHE]) {
        quick_build("before");
        assert_eq!(own_compilers().len(), 1);
        kill_own_compilers();
        quick_build("after");
    }
}

#[test]
fn killing_a_busy_compiler_fails_that_build_only() {
    if in_own_process(&[NO_CACHE]) {
        let doomed = std::thread::spawn(|| build(endless_source(), "", &x86()));
        wait_until("the compiler is busy", || {
            own_compilers().into_iter().any(is_running)
        });
        kill_own_compilers();
        let error = doomed.join().unwrap().unwrap_err();
        assert_eq!(error.kind, ErrorKind::Crashed);
        assert!(error.log.contains("crashed or was killed"), "{error}");
        quick_build("after");
    }
}

#[test]
fn a_build_past_the_time_limit_is_stopped() {
    if in_own_process(&[NO_CACHE, ("GANTRY_BUILD_SECONDS", "0.3")]) {
        let error = build(endless_source(), "", &x86()).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Limit);
        assert!(error.log.contains("GANTRY_BUILD_SECONDS"), "{error}");
        wait_until("the compiler has exited", || own_compilers().is_empty());
    }
}

#[test]
fn too_large_a_source_is_refused_at_once() {
    let error = build(vec![0; gantry_compiler::MAX_SOURCE_BYTES + 1], "", &x86()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Limit);
}

#[test]
fn a_missing_compiler_is_named() {
    if in_own_process(&[("GANTRY_COMPILER", "/nowhere/compiler")]) {
        let error = build("", "", &x86()).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Unavailable);
        assert!(error.log.contains("/nowhere/compiler"), "{error}");
    }
}

#[test]
fn the_application_sees_no_child_and_shares_no_descriptor() {
    static SIGNALS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, Ordering::Relaxed);
    }
    if in_own_process(&[NO_CACHE]) {
        // SAFETY: the handler only counts. The duplicate is a descriptor that `exec` would keep.
        unsafe {
            libc::signal(libc::SIGCHLD, count as *const () as usize);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::dup(1);
        }
        quick_build("k");
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", own_compilers()[0])).unwrap();
        let targets = descriptors.map(|entry| std::fs::read_link(entry.unwrap().path()).unwrap());
        let files: HashSet<_> = targets.filter(|file| file != "/dev/null").collect();
        assert_eq!(files.len(), 1, "{files:?}");

        kill_own_compilers();
        quick_build("again");
        // SAFETY: the status pointer may be null.
        let child =
            unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG | libc::__WALL) };
        assert_eq!(child, -1);
        assert_eq!(SIGNALS.load(Ordering::Relaxed), 0);
    }
}

#[test]
fn threads_build_at_once() {
    if in_own_process(&[]) {
        std::thread::scope(|scope| {
            for thread in 0..8 {
                scope.spawn(move || {
                    (0..6).for_each(|round| quick_build(&format!("k{}", (thread + round) % 10)))
                });
            }
        });
    }
}

#[test]
fn an_idle_compiler_exits() {
    if in_own_process(&[NO_CACHE]) {
        quick_build("k");
        wait_until("the compiler has exited", || own_compilers().is_empty());
        quick_build("again");
    }
}
