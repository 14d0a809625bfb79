//! Carries out one request.

use gantry_compiler::checks::Checking;
use gantry_compiler::dependency::Dependency;
use gantry_compiler::protocol::{Job, Product, Reply, Request};
use gantry_compiler::{
    BinaryKind, Error, ErrorKind, Generated, Header, Options, Output, ProgramBinary,
};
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
    context.discard_value_names(request.target.checking == Checking::Off);
    let warnings = request.options.warnings.iter();
    let mut work = Work {
        context,
        request,
        log: warnings.map(|line| format!("{line}\n")).collect(),
        dependencies: Some(Vec::new()),
    };
    let product = work.product();
    Reply {
        result: product.ok_or_else(|| Error::new(ErrorKind::Rejected, work.log)),
        dependencies: work.dependencies,
    }
}

impl<'c> Work<'_, 'c> {
    fn product(&mut self) -> Option<Product> {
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
                kernel,
                specialisation,
            } => {
                let code =
                    backend::generate(self.context, intermediate, kernel, specialisation, target);
                return self.logged(code).map(Product::Code);
            }
            Job::LowerForeign { bitcode } => {
                let module = self.logged(read(self.context, bitcode))?;
                return Some(Product::Code(Generated {
                    image: self.logged(backend.compile_foreign(&module, target))?,
                    ..Generated::default()
                }));
            }
            Job::Translate { module, constants } => {
                let module = gantry_spirv::read(self.context, module, constants, options);
                (self.logged(module)?, BinaryKind::Object)
            }
        };
        let output = self.finish(module, kind)?;
        Some(Product::Program(Box::new(output)))
    }

    /// Makes the program binary, and lowers it if it is an executable.
    fn finish(&mut self, module: Module<'c>, kind: BinaryKind) -> Option<Output> {
        let Request {
            job,
            options,
            target,
        } = self.request;
        if options.math.correctly_rounded_divide_sqrt {
            gantry_portable::require_exact_sqrt(&module);
        }
        let bitcode = match job {
            // Written again, it would have other bytes, and so miss its kernels' code in the cache.
            Job::Link { inputs } if is_rebuild(inputs, options) => inputs[0].bitcode.clone(),
            _ => module.to_bitcode(),
        };
        let binary = ProgramBinary {
            kind,
            options: options.text.clone(),
            bitcode,
        };
        let executable = match kind {
            BinaryKind::Executable => {
                Some(self.logged(backend::lower(module, binary.digest(), options, target))?)
            }
            _ => None,
        };
        Some(Output {
            log: std::mem::take(&mut self.log),
            binary,
            executable,
            origin: None,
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
            keeps_source: self.request.target.checking != Checking::Off,
        };
        let compilation = gantry_clang::compile(self.context, &input);
        self.log += &compilation.log;
        self.dependencies = compilation.dependencies;
        let module = compilation.module?;
        if self.request.options.debug_info {
            gantry_portable::debug::request(&module);
        }
        Some(module)
    }

    fn logged<T>(&mut self, result: gantry_llvm::Result<T>) -> Option<T> {
        result
            .map_err(|error| self.log += &format!("error: {error}\n"))
            .ok()
    }
}

/// Whether linking `inputs` only repeats the build that made them.
fn is_rebuild(inputs: &[ProgramBinary], options: &Options) -> bool {
    matches!(inputs, [only] if only.kind == BinaryKind::Executable && only.options == options.text)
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
