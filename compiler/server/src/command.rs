//! The command line, which shows what each step makes of one file.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use gantry_compiler::protocol::{Job, Product, Request};
use gantry_compiler::{
    Assumptions, Effort, Grouping, KnownInteger, Lanes, Options, Specialisation, Stage, Target,
};
use gantry_llvm::{Context, Module};
use lexopt::prelude::*;

use crate::{backend, job};

const USAGE: &str = "\
usage: gantry-compiler [OPTION...] FILE

Compiles one OpenCL C or .spv file and writes the result to standard output.

  --target NAME     x86-64[-v2|-v3|-v4], aarch64, sm_NN, gfxNNN, skl, icllp, tgllp, spirv
                    or bitcode (default: x86-64-v3)
  --features LIST   the target's comma-separated refinements
  --options TEXT    OpenCL build options
  --specialise HOW  the image of a version of the first kernel: for any groups, or for a
                    group size, then optionally the work-items to run together, and
                    swap: any, or 16,16,1,4y
  --assume LIST     what that knows of the launch: small ids, aligned pointers, separate
                    buffers, few work-items, flat-y, flat-z, rows=N for widths that are
                    multiples of N, and integers by their index: small,separate,3=512
  --quick           spends as little time on that as on a first launch's code
  --lanes N         its number of lanes on a CPU, as the autotuner asks for it
  --axis N          the dimension that those run along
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
    let mut is_specialised = false;
    let mut wanted = Specialisation {
        effort: Effort::Full,
        ..Specialisation::default()
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("target") => target = parser.value()?.string()?,
            Long("features") => features = parser.value()?.string()?,
            Long("options") => options = parser.value()?.string()?,
            Long("specialise") => {
                wanted.grouping = parser.value()?.parse_with(parse_grouping)?;
                is_specialised = true;
            }
            Long("assume") => wanted.assumptions = parser.value()?.parse_with(parse_assumptions)?,
            Long("lanes") => wanted.vectors.lanes = Lanes::Exactly(parser.value()?.parse()?),
            Long("quick") => wanted.effort = Effort::Quick,
            Long("axis") => wanted.vectors.axis = Some(parser.value()?.parse()?),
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
        specialisation: is_specialised.then_some(wanted),
        emit,
    }))
}

fn parse_grouping(text: &str) -> Result<Option<Grouping>, &'static str> {
    if text == "any" {
        return Ok(None);
    }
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
        let fits = group[axis].is_multiple_of(items) || (group[axis] == 1 && items > 0);
        fits.then_some(Grouping {
            group,
            items,
            axis,
            swaps_axes,
        })
    };
    parse().map(Some).ok_or(
        "expected any or X,Y,Z, then perhaps a divisor of one of those such as 4y, then perhaps swap",
    )
}

fn parse_assumptions(text: &str) -> Result<Assumptions, Box<dyn Error + Send + Sync>> {
    let mut assumptions = Assumptions::default();
    for word in text.split(',') {
        match (word, word.split_once('=')) {
            ("small", _) => assumptions.has_small_ids = true,
            ("aligned", _) => assumptions.has_aligned_pointers = true,
            ("separate", _) => assumptions.has_separate_buffers = true,
            ("few", _) => assumptions.has_few_items = true,
            ("flat-y", _) => assumptions.flat_axes[1] = true,
            ("flat-z", _) => assumptions.flat_axes[2] = true,
            (_, Some(("rows", multiple))) => assumptions.row_multiple = multiple.parse()?,
            (_, Some((argument, value))) => assumptions.constants.push(KnownInteger {
                argument: argument.parse()?,
                value: value.parse::<i128>()? as u64,
            }),
            _ => return Err(format!("'{word}' is nothing that can be assumed").into()),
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

    let object = run(first_step)?.into_program();
    eprint!("{}", object.log);
    let portable = || Module::parse_bitcode(&context, &object.binary.bitcode);
    let inputs = vec![object.binary.clone()];
    let built = || run(Job::Link { inputs }).map(Product::into_program);
    Ok(match arguments.emit.as_str() {
        "portable" => portable()?.to_string().into(),
        "linked" => backend::prepare(portable()?, &options, &target)?
            .0
            .to_string()
            .into(),
        "kernels" => format!("{:#?}\n", built()?.executable.unwrap_or_default().kernels).into(),
        "binary" => built()?.binary.encode(),
        "image" if let Some(wanted) = &arguments.specialisation => {
            let executable = built()?.executable.unwrap_or_default();
            let both = (executable.intermediate).zip(executable.kernels.into_iter().next());
            let (intermediate, kernel) = both.ok_or("error: no kernel can be specialised")?;
            let product = run(Job::Generate {
                intermediate: intermediate.bitcode,
                kernel: Box::new(kernel),
                specialisation: wanted.clone(),
            })?;
            product.into_code().image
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
