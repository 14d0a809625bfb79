//! The disk cache must never show.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gantry_compiler::cache::Cache;
use gantry_compiler::{Output, lower, prepare_to_lower};

use crate::support::{
    COMPILER, bitcode, build, executable, in_own_process, kill_own_compilers, own_compilers,
};

const SOURCE: &str = "#include \"outer.h\"\nkernel void NAME() {}";

fn name(options: &str) -> String {
    executable(SOURCE, options, &bitcode())
        .kernels
        .remove(0)
        .name
}

fn write(path: &str, text: &str) {
    fs::create_dir_all(std::path::Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
}

#[test]
fn a_hit_needs_no_compiler() {
    if in_own_process(&[]) {
        write("./outer.h", "#define NAME a");
        assert_eq!(name(""), "a");
        kill_own_compilers();
        assert_eq!(name(""), "a");
        assert_eq!(own_compilers(), []);

        let cache = Cache::from_environment().unwrap();
        assert_eq!(cache.usage().entries, 1);
        cache.clear().unwrap();
        assert_eq!(name(""), "a");
        assert_eq!(own_compilers().len(), 1);
    }
}

#[test]
fn another_compiler_of_the_same_size_and_time_is_a_miss() {
    if in_own_process(&[]) {
        write("./outer.h", "#define NAME a");
        for (entries, release) in [(1, "one"), (2, "two")] {
            fs::remove_file("compiler").unwrap();
            write(
                "./compiler",
                &format!("#!/bin/sh\n# {release}\nexec {COMPILER} \"$@\"\n"),
            );
            fs::set_permissions("compiler", fs::Permissions::from_mode(0o755)).unwrap();
            let file = fs::File::open("compiler").unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
            assert_eq!(name(""), "a");
            assert_eq!(Cache::from_environment().unwrap().usage().entries, entries);
        }
    }
}

#[test]
fn edited_and_newly_shadowing_headers_are_seen() {
    if in_own_process(&[]) {
        let options = "-I first -I second -I third";
        write("third/outer.h", "#include <inner.h>");
        write("third/inner.h", "#define NAME a");
        fs::create_dir("second").unwrap();
        assert_eq!(name(options), "a");
        write("third/inner.h", "#define NAME b");
        assert_eq!(name(options), "b");
        write("second/inner.h", "#define NAME c");
        assert_eq!(name(options), "c");
        write("first/inner.h", "#define NAME d");
        assert_eq!(name(options), "d");
        fs::remove_file("first/inner.h").unwrap();
        assert_eq!(name(options), "c");
    }
}

#[test]
fn has_include_is_asked_again() {
    if in_own_process(&[]) {
        write(
            "./outer.h",
            "#if __has_include(\"new.h\")\n#define NAME yes\n#else\n#define NAME no\n#endif",
        );
        assert_eq!(name(""), "no");
        write("./new.h", "");
        assert_eq!(name(""), "yes");
    }
}

#[test]
fn relative_paths_follow_the_current_directory() {
    if in_own_process(&[]) {
        write("one/include/outer.h", "#define NAME one");
        write("two/include/outer.h", "#define NAME two");
        for (folder, expected) in [("one", "one"), ("../two", "two"), ("../one", "one")] {
            std::env::set_current_dir(folder).unwrap();
            assert_eq!(name("-I include"), expected);
        }
    }
}

#[test]
fn a_program_that_reads_the_clock_is_not_stored() {
    if in_own_process(&[]) {
        let source =
            "#define JOIN(a, b) a##b\nkernel void k(global char *p) { *p = JOIN(__TI, ME__)[7]; }";
        executable(source, "-w", &bitcode());
        assert_eq!(Cache::from_environment().unwrap().usage().entries, 0);
    }
}

#[test]
fn building_works_with_nowhere_to_write() {
    if in_own_process(&[("XDG_CACHE_HOME", "/dev/null/cache")]) {
        write("./outer.h", "#define NAME a");
        assert_eq!([name(""), name("")], ["a", "a"]);
    }
}

#[test]
fn a_binary_that_was_saved_needs_no_compiler() {
    if in_own_process(&[]) {
        let target = bitcode();
        let [stale, current] = ["a", "b"].map(|name| {
            write("./outer.h", &format!("#define NAME {name}"));
            build(SOURCE, "-DSAVED", &target).unwrap()
        });
        for built in [&stale, &current] {
            prepare_to_lower(&built.binary, &built.origin.unwrap(), &target);
        }
        kill_own_compilers();
        let loaded = |built: &Output| lower(&built.binary, &target).unwrap().executable;
        assert_eq!(loaded(&current), current.executable);
        assert_eq!(own_compilers(), []);
        assert_eq!(loaded(&stale).unwrap().kernels[0].name, "a");
    }
}
