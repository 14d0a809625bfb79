//! Supplies what another compiler's image asks of libdevice, ocml or the C library from our own
//! built-in library, so that it needs no vendor's toolkit.

use gantry_builtins::LibraryVariant;
use gantry_builtins::signature::Signature;
use gantry_llvm::{Builder, Error, Function, Linkage, Module, Result, Type, Value};
use gantry_portable::{definite, libcalls};

/// The more exact one, since C programs expect more than OpenCL promises.
const VARIANT: LibraryVariant = LibraryVariant::Portable;
/// Begins the names in `library/math/c_library.cl`.
const C_PREFIX: &str = "__gantry_c_";
const WRAPPER_PREFIX: &str = "__gantry_for_";
const C_CONVENTION: u32 = 0;
/// Flat pointers on both GPUs, and private ones in the library.
const FLAT: u32 = 0;

/// The vendors' names that are not C's after a prefix, and what the library calls them.
const IRREGULAR: [(&str, &str); 9] = [
    ("__nv_isfinited", "isfinite"),
    ("__nv_isinfd", "isinf"),
    ("__nv_isnand", "isnan"),
    ("__nv_signbitd", "signbit"),
    ("__nv_float2int_rn", "to_intf"),
    ("__nv_double2int_rn", "to_int"),
    ("__nv_float2ll_rn", "llrintf"),
    ("__ocml_sincos_f32", "sine_and_cosinef"),
    ("__ocml_sincos_f64", "sine_and_cosine"),
];

/// Defines the math functions that `module` calls. `lower` takes the library's part of that from
/// `spir64` to the module's target.
pub fn supply<'c>(
    module: &Module<'c>,
    lower: impl FnOnce(Module<'c>) -> Result<Module<'c>>,
) -> Result<()> {
    libcalls::replace(module);
    let mut missing = module.functions();
    missing.retain(|it| it.is_declaration() && !it.users().is_empty());
    let wanted: Vec<(Function<'c>, String)> = (missing.into_iter())
        .filter_map(|function| Some((function, library_symbol(&function.name())?)))
        .collect();
    if wanted.is_empty() {
        return Ok(());
    }

    let library = Module::new(module.context(), "math");
    library.set_triple("spir64");
    let mut wrappers = Vec::new();
    for (function, symbol) in &wanted {
        let (name, signature) = (
            format!("{WRAPPER_PREFIX}{}", function.name()),
            flat_signature(module, *function),
        );
        forward(
            &library,
            library.add_function(&name, signature),
            library.declare(symbol, signature),
        );
        // The debug information of a declaration is not valid for a definition.
        function.clear_metadata();
        forward(module, *function, module.declare(&name, signature));
        function.set_linkage(Linkage::LLVMInternalLinkage);
        wrappers.push(name);
    }
    gantry_builtins::link(&library, VARIANT)?;
    for (function, symbol) in &wanted {
        if library.function(symbol).map(Function::signature)
            != Some(flat_signature(module, *function))
        {
            let name = function.name();
            return Err(Error(format!(
                "{name} is undefined, and has not the type of the math function"
            )));
        }
    }
    definite::saturate_conversions(&library);
    use_c_convention(&library);
    module.link(lower(library)?)?;
    for wrapper in wrappers.iter().filter_map(|name| module.function(name)) {
        wrapper.set_linkage(Linkage::LLVMInternalLinkage);
    }
    Ok(())
}

/// What the library calls the function with this name, if it has one.
fn library_symbol(name: &str) -> Option<String> {
    let has = |symbol: &str| gantry_builtins::defines(symbol, VARIANT);
    // `libcalls` leaves the library's own names, also those of vector overloads.
    let scalar = Signature::demangle(name).and_then(|it| it.scalar_form());
    if has(name) || scalar.is_some_and(|it| has(&it.mangle())) {
        return Some(name.to_owned());
    }
    Some(format!("{C_PREFIX}{}", c_name(name)?)).filter(|symbol| has(symbol))
}

/// A function of lower precision gets the name of the full one.
fn c_name(name: &str) -> Option<String> {
    if let Some((_, regular)) = IRREGULAR.iter().find(|(it, _)| *it == name) {
        return Some((*regular).to_owned());
    }
    if let Some(name) = name.strip_prefix("__ocml_") {
        return match name.trim_start_matches("native_").rsplit_once('_')? {
            (name, "f32") => Some(format!("{name}f")),
            (name, "f64") => Some(name.to_owned()),
            _ => None,
        };
    }
    let of_libdevice = name
        .strip_prefix("__nv_fast_")
        .or(name.strip_prefix("__nv_"));
    Some(of_libdevice.unwrap_or(name).to_owned())
}

/// ocml takes pointers to the stack's own address space.
fn flat_signature<'c>(module: &Module<'c>, function: Function<'c>) -> Type<'c> {
    let flat = |ty: Type<'c>| {
        if ty.is_pointer() {
            module.context().pointer_type(FLAT)
        } else {
            ty
        }
    };
    let signature = function.signature();
    let parameters: Vec<Type<'c>> = signature.parameter_types().into_iter().map(flat).collect();
    signature.return_type().function(&parameters)
}

/// Gives `function` a body that calls `callee`.
fn forward<'c>(module: &Module<'c>, function: Function<'c>, callee: Function<'c>) {
    let builder = Builder::new(module.context());
    builder.position_at_end(function.append_block());
    let parameters = function
        .parameters()
        .into_iter()
        .zip(callee.signature().parameter_types());
    let cast = |(value, ty): (Value<'c>, Type<'c>)| {
        if ty.is_pointer() {
            builder.pointer_cast(value, ty)
        } else {
            value
        }
    };
    let result = builder.call(callee, &parameters.map(cast).collect::<Vec<_>>());
    builder.ret((!result.ty().is_void()).then_some(result));
}

fn use_c_convention(library: &Module<'_>) {
    for function in library.functions() {
        function.set_calling_convention(C_CONVENTION);
        for call in function
            .users()
            .into_iter()
            .filter(|it| it.callee() == Some(function))
        {
            call.set_calling_convention(C_CONVENTION);
        }
    }
}
