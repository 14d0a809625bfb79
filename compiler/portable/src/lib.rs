//! Takes a program from its portable form to what every target starts from.
//!
//! Afterwards only the kernels are external, the built-in functions are linked in, and nothing is
//! undefined but what [`gantry_builtins::is_left_to_target`] allows. The code is not yet optimised.

mod arguments;
mod check;
mod components;
mod constructors;
pub mod debug;
pub mod definite;
mod demands;
mod describe;
mod float_sums;
mod generic;
pub mod inlining;
pub mod libcalls;
mod non_finite;
pub mod printf;
mod reach;
mod restrict;
pub mod rounding;
pub mod sanitize;
mod stop;
mod sub_groups;

use gantry_builtins::LibraryVariant;
use gantry_compiler::Executable;
use gantry_compiler::checks::Checking;
use gantry_llvm::calling_convention::SPIR_KERNEL;
use gantry_llvm::{Builder, Function, Linkage, Module, Opcode, Result, Type, Value};

/// `spir64`'s address spaces.
pub mod space {
    pub const PRIVATE: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const CONSTANT: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const GENERIC: u32 = 4;
}

/// Begins the name of an undefined function that stands for something which no device has. The rest
/// of the name says what. The build fails only if a kernel can reach a call of it.
pub const UNSUPPORTED_PREFIX: &str = "gantry.unsupported.";

/// What this stage needs to know about the code generator that follows it.
pub struct Backend {
    pub library: LibraryVariant,
    pub properties: gantry_compiler::Properties,
    /// How the names of its own intrinsics begin, such as `llvm.nvvm.`.
    pub intrinsic_prefix: Option<&'static str>,
    pub checking: Checking,
    pub debug_detail: debug::Detail,
}

/// Named metadata of a program whose square roots must be correctly rounded.
const EXACT_SQRT: &str = "gantry.exact_sqrt";

/// Makes the program keep, through any later linking, its wish for correctly rounded `sqrt`.
pub fn require_exact_sqrt(module: &Module<'_>) {
    module.add_named_metadata(EXACT_SQRT, module.context().metadata_node(&[]));
}

/// Returns the module for a target, and its description, which still lacks the image.
pub fn prepare<'c>(module: Module<'c>, backend: &Backend) -> Result<(Module<'c>, Executable)> {
    let global_variable_bytes = describe::global_variable_bytes(&module);
    resolve_aliases(&module);
    constructors::hide(&module);
    demands::can_be_met(&module, backend)?;
    internalise(&module);
    forget_block_addresses(&module);
    module.run_passes("globaldce", None)?;
    let module = debug::begin(module, backend.debug_detail)?;
    stop::mark(&module);
    let module = non_finite::allow(module)?;
    components::narrow(&module, backend.checking != Checking::Off);
    let sanitizer = sanitize::Sanitizer::begin(&module, backend.checking);
    module.run_passes("function(sroa)", None)?;
    let module = gantry_builtins::without_opaque_types(module)?;
    kernels(&module)
        .into_iter()
        .for_each(|kernel| arguments::pass_images_by_value(&module, kernel));

    let printf_formats = printf::lower(&module, backend.library)?;
    libcalls::replace(&module);
    gantry_builtins::link(&module, backend.library)?;
    sub_groups::settle_common_size(&module, &backend.properties);
    fold_null_casts(&module);
    definite::saturate_conversions(&module);
    constructors::evaluate(&module)?;
    if sanitizer.is_none() {
        float_sums::make_atomic(&module, backend.library)?;
    }
    let checks = sanitizer.map_or(Ok(Vec::new()), |it| it.instrument(&module, backend.library))?;
    debug::settle(&module);
    generic::lower_questions(&module)?;
    restrict::forget_around_barriers(&module);
    check::runs_on(&module, backend)?;
    stop::lower(&module)?;
    debug::settle(&module);
    erase_unused_declarations(&module);
    if !module.named_metadata(EXACT_SQRT).is_empty() {
        drop_sqrt_tolerance(&module);
    }

    let describe = |kernel| describe::kernel(&module, kernel, &backend.properties);
    let executable = Executable {
        kernels: kernels(&module)
            .into_iter()
            .map(describe)
            .collect::<Result<_>>()?,
        printf_formats,
        checks,
        global_variable_bytes,
        ..Executable::default()
    };
    Ok((module, executable))
}

pub fn kernels<'c>(module: &Module<'c>) -> Vec<Function<'c>> {
    let mut functions = module.functions();
    functions.retain(|&function| is_kernel(function));
    functions
}

pub fn is_kernel(function: Function<'_>) -> bool {
    function.calling_convention() == SPIR_KERNEL && !function.is_declaration()
}

/// Calls a function that is declared first if need be.
fn call_named<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let types: Vec<Type<'c>> = arguments.iter().map(|value| value.ty()).collect();
    builder.call(module.declare(name, result.function(&types)), arguments)
}

/// Every later step expects a call to name its function.
fn resolve_aliases(module: &Module<'_>) {
    for alias in module.aliases() {
        alias.replace_all_uses_with(alias.operand(0));
        alias.set_linkage(Linkage::LLVMInternalLinkage);
    }
}

fn internalise(module: &Module<'_>) {
    for kernel in kernels(module) {
        kernel.set_linkage(Linkage::LLVMExternalLinkage);
    }
    let helpers = module
        .functions()
        .into_iter()
        .filter(|&each| !is_kernel(each));
    let symbols: Vec<Value<'_>> = helpers.map(|each| *each).chain(module.globals()).collect();
    for symbol in symbols {
        if symbol.linkage() == Linkage::LLVMAppendingLinkage {
            // Other lists, such as `llvm.used`, serve a system's linker.
            if symbol.name() != constructors::LIST {
                symbol.erase();
            }
        } else if !symbol.is_declaration() {
            symbol.leave_comdat();
            symbol.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
}

/// Clang spells `NULL` as a cast between address spaces, which no pass would fold.
fn fold_null_casts(module: &Module<'_>) {
    let context = module.context();
    let builder = Builder::new(context);
    let generic = context.pointer_type(space::GENERIC);
    for space in [space::PRIVATE, space::GLOBAL, space::CONSTANT, space::LOCAL] {
        let named = context.pointer_type(space);
        for (from, to) in [(generic, named), (named, generic)] {
            let cast = builder.cast(Opcode::LLVMAddrSpaceCast, from.zero(), to);
            if cast.is_constant_expression() {
                cast.replace_all_uses_with(to.zero());
            }
        }
    }
}

/// Clang calls a block directly. Its address is stored only for `enqueue_kernel`, which is absent,
/// in a form that no GPU's back end takes.
fn forget_block_addresses(module: &Module<'_>) {
    let mut blocks = module.functions();
    blocks.retain(|function| function.name().contains("_block_invoke"));
    for block in blocks {
        let mut casts = block.users();
        casts.retain(|user| {
            user.is_constant_expression() && user.opcode() == Some(Opcode::LLVMAddrSpaceCast)
        });
        for cast in casts {
            cast.replace_all_uses_with(cast.ty().zero());
        }
    }
}

fn erase_unused_declarations(module: &Module<'_>) {
    for function in module.functions() {
        if function.is_declaration() && function.users().is_empty() {
            function.erase();
        }
    }
}

fn drop_sqrt_tolerance(module: &Module<'_>) {
    for function in module.functions() {
        if function.intrinsic_name().as_deref() == Some("llvm.sqrt") {
            function
                .users()
                .iter()
                .for_each(|call| call.remove_metadata("fpmath"));
        }
    }
}
