//! The command line, which shows what each step makes of one file.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use gantry_compiler::protocol::{Job, Request};
use gantry_compiler::{Assumptions, KnownInteger, Options, Specialisation, Stage, Target};
use gantry_llvm::{Context, Module};
use lexopt::prelude::*;

use crate::{backend, job};

const USAGE: &str = "\
usage: gantry-compiler [OPTION...] FILE

Compiles one OpenCL C or .spv file and writes the result to standard output.

  --target NAME     x86-64[-v2|-v3|-v4], sm_NN, gfxNNN, skl, icllp, tgllp, spirv or bitcode
                    (default: x86-64-v3)
  --features LIST   the target's comma-separated refinements
  --options TEXT    OpenCL build options
  --specialise HOW  the image of the first kernel's specialisation: a group size, then
                    optionally the work-items to run together, and swap: 16,16,1,4y
  --assume LIST     what that knows of the arguments: aligned, separate, and the values
                    of integers by their index: separate,3=512
  --emit WHAT       portable  the IR of a program binary
                    linked    the IR that the target is given
                    kernels   the description of each kernel
                    binary    the program binary
                    image     the device image (default)";

struct Arguments {
    file: PathBuf,
    target: String,
    features: String,
    options: String,
    specialisation: Option<Specialisation>,
    emit: String,
}

pub fn run() -> ExitCode {
    let outcome = match parse() {
        Ok(Some(arguments)) => emit(&arguments),
        Ok(None) => Ok(format!("{USAGE}\n").into()),
        Err(error) => Err(format!("error: {error}\n\n{USAGE}").into()),
    };
    match outcome.and_then(|bytes| Ok(std::io::stdout().write_all(&bytes)?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// `None` asks for help.
fn parse() -> Result<Option<Arguments>, lexopt::Error> {
    let (mut target, mut emit) = ("x86-64-v3".to_owned(), "image".to_owned());
    let (mut file, mut features, mut options) = (None, String::new(), String::new());
    let (mut specialisation, mut assumptions) = (None, Assumptions::default());
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("target") => target = parser.value()?.string()?,
            Long("features") => features = parser.value()?.string()?,
            Long("options") => options = parser.value()?.string()?,
            Long("specialise") => {
                specialisation = Some(parser.value()?.parse_with(parse_specialisation)?)
            }
            Long("assume") => assumptions = parser.value()?.parse_with(parse_assumptions)?,
            Long("emit") => emit = parser.value()?.string()?,
            Long("help") | Short('h') => return Ok(None),
            Value(path) if file.is_none() => file = Some(path.into()),
            other => return Err(other.unexpected()),
        }
    }
    Ok(Some(Arguments {
        file: file.ok_or("no file is named")?,
        target,
        features,
        options,
        specialisation: specialisation.map(|wanted| Specialisation {
            assumptions,
            ..wanted
        }),
        emit,
    }))
}

fn parse_specialisation(text: &str) -> Result<Specialisation, &'static str> {
    let parse = || {
        let mut words = text.split(',');
        let mut extent = || words.next()?.parse().ok().filter(|extent| *extent > 0);
        let group: [u32; 3] = [extent()?, extent()?, extent()?];
        let rest: Vec<&str> = words.collect();
        let (how, swaps_axes) = match rest[..] {
            [] => ("1x", false),
            ["swap"] => ("1x", true),
            [how] => (how, false),
            [how, "swap"] => (how, true),
            _ => return None,
        };
        let mut axes = ['x', 'y', 'z'].into_iter().enumerate();
        let (items, axis) =
            axes.find_map(|(axis, name)| Some((how.strip_suffix(name)?.parse().ok()?, axis)))?;
        group[axis].is_multiple_of(items).then_some(Specialisation {
            group,
            items,
            axis,
            swaps_axes,
            assumptions: Assumptions::default(),
            is_forced: true,
        })
    };
    parse().ok_or(
        "expected X,Y,Z, then perhaps a divisor of one of those such as 4y, then perhaps swap",
    )
}

fn parse_assumptions(text: &str) -> Result<Assumptions, Box<dyn Error + Send + Sync>> {
    let mut assumptions = Assumptions::default();
    for word in text.split(',') {
        match (word, word.split_once('=')) {
            ("aligned", _) => assumptions.has_aligned_pointers = true,
            ("separate", _) => assumptions.has_separate_buffers = true,
            (_, Some((argument, value))) => assumptions.constants.push(KnownInteger {
                argument: argument.parse()?,
                value: value.parse::<i128>()? as u64,
            }),
            _ => return Err("expected aligned, separate or INDEX=VALUE".into()),
        }
    }
    Ok(assumptions)
}

fn emit(arguments: &Arguments) -> Result<Vec<u8>, Box<dyn Error>> {
    let target = Target::for_architecture(&arguments.target);
    let mut target = target.ok_or("error: the compiler has no such target")?;
    target.features.clone_from(&arguments.features);
    target.in_stages = arguments.specialisation.is_some();
    let source = std::fs::read(&arguments.file)
        .map_err(|error| format!("error: cannot read {}: {error}", arguments.file.display()))?;
    let first_step = if arguments.file.extension().is_some_and(|end| end == "spv") {
        Job::Translate {
            module: source,
            constants: Vec::new(),
        }
    } else {
        Job::Compile {
            source,
            headers: Vec::new(),
        }
    };
    let (context, options) = (
        Context::new(),
        Options::parse(&arguments.options, Stage::Build)?,
    );
    let run = |job| {
        let (options, target) = (options.clone(), target.clone());
        job::run(
            &context,
            &Request {
                job,
                options,
                target,
            },
        )
        .result
    };

    let object = run(first_step)?;
    eprint!("{}", object.log);
    let portable = || Module::parse_bitcode(&context, &object.binary.bitcode);
    let inputs = vec![object.binary.clone()];
    let built = || run(Job::Link { inputs });
    Ok(match arguments.emit.as_str() {
        "portable" => portable()?.to_string().into(),
        "linked" => backend::prepare(portable()?, &target)?.0.to_string().into(),
        "kernels" => format!("{:#?}\n", built()?.executable.unwrap_or_default().kernels).into(),
        "binary" => built()?.binary.encode(),
        "image" if arguments.specialisation.is_some() => {
            let executable = built()?.executable.unwrap_or_default();
            let output = run(Job::Generate {
                intermediate: executable.intermediate,
                kernels: executable.kernels.into_iter().take(1).collect(),
                specialisation: arguments.specialisation.clone(),
            })?;
            output.executable.unwrap_or_default().image
        }
        "image" => {
            let executable = built()?.executable.unwrap_or_default();
            for remark in &executable.remarks {
                eprintln!("{remark}");
            }
            executable.image
        }
        other => return Err(format!("error: cannot emit '{other}'\n\n{USAGE}").into()),
    })
}
