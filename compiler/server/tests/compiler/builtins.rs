//! Every function that Clang's header declares for the language we offer must exist.

use std::fmt::Write;
use std::process::Command;

use gantry_compiler::{Executable, Target};

use crate::support::{bitcode, executable, ptx, spirv};

struct Prototype {
    result: String,
    name: String,
    parameters: Vec<String>,
}

fn prototypes(target: &Target, standard: &str) -> Vec<Prototype> {
    let prefix = env!("LLVM_SYS_221_PREFIX");
    let names: String = target
        .language
        .names()
        .map(|name| format!(",+{name}"))
        .collect();
    let output = Command::new(format!("{prefix}/bin/clang"))
        .args([
            "-cc1", "-triple", "spir64", "-E", "-P", "-x", "cl", standard,
        ])
        .arg(format!("-cl-ext=-all{names}"))
        .arg(format!("{prefix}/lib/clang/22/include/opencl-c.h"))
        .output()
        .unwrap();
    assert!(output.status.success());
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let text = lines.join(" ");
    let declarations = text
        .split(';')
        .filter(|each| each.contains("((overloadable))"));
    declarations.map(parse).collect()
}

fn parse(declaration: &str) -> Prototype {
    let mut plain = declaration.to_owned();
    while let Some(start) = plain.find("__attribute__") {
        let length = plain[start..].find("))").unwrap() + 2;
        plain.replace_range(start..start + length, "");
    }
    let (head, parameters) = plain.trim().trim_end_matches(')').split_once('(').unwrap();
    let (result, name) = head.trim().rsplit_once(' ').unwrap();
    let type_of = |parameter: &str| match parameter.rfind('*') {
        Some(star) => parameter[..=star].to_owned(),
        None => {
            let is_access = parameter.contains("_only") || parameter.contains("read_write");
            let words = parameter.split_whitespace().filter(|&word| word != "const");
            let count = if is_access || parameter.contains("unsigned") {
                2
            } else {
                1
            };
            words.take(count).collect::<Vec<_>>().join(" ")
        }
    };
    let parameters = parameters.split(',').map(type_of);
    Prototype {
        result: result.trim().to_owned(),
        name: name.to_owned(),
        parameters: parameters
            .filter(|ty| !ty.is_empty() && ty != "void")
            .collect(),
    }
}

/// A kernel that calls the function with arguments that the compiler cannot know.
fn caller(index: usize, function: &Prototype) -> String {
    let mut handles = String::new();
    let mut argument = |(position, ty): (usize, &String)| {
        if ty.contains("image") || ty == "sampler_t" {
            write!(handles, ", {ty} handle{position}").unwrap();
            format!("handle{position}")
        } else if ty == "event_t" {
            "(event_t)0".to_owned()
        } else if ty.contains('*') {
            format!("({ty})data[{position}].x")
        } else {
            format!("*(global {ty} *)&data[{position}]")
        }
    };
    let arguments: Vec<String> = function
        .parameters
        .iter()
        .enumerate()
        .map(&mut argument)
        .collect();
    let store = match function.result.as_str() {
        "void" | "event_t" => String::new(),
        ty => format!("*(global {ty} *)data = "),
    };
    let (name, arguments) = (&function.name, arguments.join(", "));
    format!(
        "kernel void k{index}(global ulong16 *data{handles}) {{ {store}{name}({arguments}); }}\n"
    )
}

fn build_callers(target: &Target, standard: &str, keep: impl Fn(&Prototype) -> bool) -> Executable {
    build_callers_of(prototypes(target, standard), target, standard, keep)
}

fn build_callers_of(
    mut functions: Vec<Prototype>,
    target: &Target,
    standard: &str,
    keep: impl Fn(&Prototype) -> bool,
) -> Executable {
    // The header declares these even without `cl_khr_depth_images`.
    let takes_depth_image =
        |function: &Prototype| function.parameters.iter().any(|ty| ty.contains("depth"));
    functions.retain(|function| keep(function) && !takes_depth_image(function));
    let callers = functions
        .iter()
        .enumerate()
        .map(|(index, function)| caller(index, function));
    let source: String = callers.collect();
    let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}");
    let built = executable(source, &format!("-w {standard}"), target);
    assert_eq!(built.kernels.len(), functions.len());
    built
}

#[test]
fn all_of_opencl_c_1_2_links() {
    assert!(
        build_callers(&bitcode(), "-cl-std=CL1.2", |_| true)
            .kernels
            .len()
            > 10_000
    );
}

#[test]
fn all_of_opencl_c_3_0_links() {
    assert!(
        build_callers(&bitcode(), "-cl-std=CL3.0", |_| true)
            .kernels
            .len()
            > 11_000
    );
}

/// Clang's header has them only from OpenCL C 2.0 on.
#[test]
fn the_sub_group_extensions_link_in_every_version() {
    // These two belong to features of 2.0 itself.
    let is_for_any_version = |function: &Prototype| {
        function.name.contains("sub_group")
            && function.name != "get_enqueued_num_sub_groups"
            && !function.parameters.contains(&"memory_scope".to_owned())
    };
    for version in ["1.0", "1.1", "1.2", "2.0"] {
        let functions = prototypes(&bitcode(), "-cl-std=CL3.0");
        let standard = format!("-cl-std=CL{version}");
        let built = build_callers_of(functions, &bitcode(), &standard, is_for_any_version);
        assert!(built.kernels.len() > 300);
    }
}

fn is_scalar(function: &Prototype) -> bool {
    let is_vector = |ty: &String| {
        ty.trim_end_matches(['*', ' '])
            .ends_with(['2', '3', '4', '6', '8'])
    };
    let takes_image = function.name.ends_with("imagef") || function.name.ends_with("imageui");
    takes_image || !(is_vector(&function.result) || function.parameters.iter().any(is_vector))
}

#[test]
fn every_scalar_function_compiles_to_ptx() {
    assert!(
        build_callers(&ptx("sm_90"), "-cl-std=CL3.0", is_scalar)
            .kernels
            .len()
            > 2_000
    );
}

#[test]
fn every_scalar_function_compiles_to_valid_spirv() {
    let built = build_callers(&spirv(), "-cl-std=CL3.0", is_scalar);
    assert!(built.kernels.len() > 2_000);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, built.image).unwrap();
    let output = Command::new("spirv-val").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
