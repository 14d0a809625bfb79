//! Carries out one request.

use gantry_compiler::dependency::Dependency;
use gantry_compiler::protocol::{Job, Reply, Request};
use gantry_compiler::{BinaryKind, Error, ErrorKind, Executable, Header, Output, ProgramBinary};
use gantry_llvm::{Context, Module};

use crate::backend::{self, Backend};

/// A request in progress. A step that fails has said why in the log.
struct Work<'a, 'c> {
    context: &'c Context,
    request: &'a Request,
    log: String,
    dependencies: Option<Vec<Dependency>>,
}

pub fn run(context: &Context, request: &Request) -> Reply {
    context.discard_value_names(true);
    let warnings = request.options.warnings.iter();
    let mut work = Work {
        context,
        request,
        log: warnings.map(|line| format!("{line}\n")).collect(),
        dependencies: Some(Vec::new()),
    };
    let output = work.output();
    Reply {
        result: output.ok_or_else(|| Error::new(ErrorKind::Rejected, work.log)),
        dependencies: work.dependencies,
    }
}

impl<'c> Work<'_, 'c> {
    fn output(&mut self) -> Option<Output> {
        let Request {
            job,
            options,
            target,
        } = self.request;
        let backend = self.logged(backend::of(target))?;
        let (module, kind) = match job {
            Job::Build { source } => (self.compile(source, &[], backend)?, BinaryKind::Executable),
            Job::Compile { source, headers } => {
                (self.compile(source, headers, backend)?, BinaryKind::Object)
            }
            Job::Link { inputs } => {
                let kind = if options.create_library {
                    BinaryKind::Library
                } else {
                    BinaryKind::Executable
                };
                (self.logged(link(self.context, inputs))?, kind)
            }
            Job::Generate {
                intermediate,
                kernels,
                specialisation,
            } => {
                let module = self.logged(Module::parse_bitcode(self.context, intermediate))?;
                let image = backend::generate(module, kernels, specialisation.as_ref(), target);
                return self.logged(image).map(only_image);
            }
            Job::LowerForeign { bitcode } => {
                let module = self.logged(read(self.context, bitcode))?;
                return self
                    .logged(backend.compile_foreign(&module, target))
                    .map(only_image);
            }
            Job::Translate { module, constants } => {
                let module = gantry_spirv::read(self.context, module, constants, options);
                (self.logged(module)?, BinaryKind::Object)
            }
        };
        if options.math.correctly_rounded_divide_sqrt {
            gantry_portable::require_exact_sqrt(&module);
        }
        let binary = ProgramBinary {
            kind,
            options: options.text.clone(),
            bitcode: module.to_bitcode(),
        };
        let executable = match kind {
            BinaryKind::Executable => Some(self.logged(backend::lower(module, options, target))?),
            _ => None,
        };
        Some(Output {
            log: std::mem::take(&mut self.log),
            binary,
            executable,
        })
    }

    fn compile(
        &mut self,
        source: &[u8],
        headers: &[Header],
        backend: &dyn Backend,
    ) -> Option<Module<'c>> {
        let input = gantry_clang::Input {
            source,
            headers,
            options: &self.request.options,
            language: &self.request.target.language,
            fuses_freely: backend.fuses_freely(),
        };
        let compilation = gantry_clang::compile(self.context, &input);
        self.log += &compilation.log;
        self.dependencies = compilation.dependencies;
        compilation.module
    }

    fn logged<T>(&mut self, result: gantry_llvm::Result<T>) -> Option<T> {
        result
            .map_err(|error| self.log += &format!("error: {error}\n"))
            .ok()
    }
}

fn only_image(image: Vec<u8>) -> Output {
    Output {
        log: String::new(),
        binary: ProgramBinary {
            kind: BinaryKind::Executable,
            options: Vec::new(),
            bitcode: Vec::new(),
        },
        executable: Some(Executable {
            image,
            ..Executable::default()
        }),
    }
}

fn link<'c>(context: &'c Context, inputs: &[ProgramBinary]) -> gantry_llvm::Result<Module<'c>> {
    let mut modules = inputs.iter().map(|input| read(context, &input.bitcode));
    let nothing = || gantry_llvm::Error("there is nothing to link".into());
    let linked = modules.next().ok_or_else(nothing)??;
    modules.try_for_each(|module| linked.link(module?))?;
    Ok(linked)
}

fn read<'c>(context: &'c Context, bitcode: &[u8]) -> gantry_llvm::Result<Module<'c>> {
    let module = Module::parse_bitcode(context, bitcode)?;
    module.verify().map(|()| module)
}
