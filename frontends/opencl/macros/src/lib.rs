//! `#[entry_point]`: the C shell around an ordinary Rust function.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{FnArg, Ident, ItemFn, Pat, Token, Type, parse_macro_input};

/// Adds a constant of the given name: a pointer to an `extern "C"` function that converts the
/// arguments, calls the function behind a panic guard and reports its error.
///
/// | Form | The C function returns |
/// |---|---|
/// | `#[entry_point(clName)]` | a status |
/// | `#[entry_point(clName, errcode)]` | a pointer, with the status in a last `errcode_ret` |
/// | `#[entry_point(clName, pointer)]` | a pointer, null on failure |
///
/// Parameters are named as in the specification, because error sentences quote them.
#[proc_macro_attribute]
pub fn entry_point(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let words = parse_macro_input!(attribute with Punctuated::<Ident, Token![,]>::parse_terminated);
    let function = parse_macro_input!(item as ItemFn);
    match shell(&words, &function) {
        Ok(shell) => quote!(#[inline] #function #shell).into(),
        Err(error) => error.into_compile_error().into(),
    }
}

fn shell(words: &Punctuated<Ident, Token![,]>, function: &ItemFn) -> syn::Result<Tokens> {
    let Some(c_name) = words.first() else {
        return Err(syn::Error::new_spanned(&function.sig, "give the C name"));
    };
    let parameters = Parameters::of(function)?;
    let declarations = &parameters.declarations;
    let conversions = &parameters.conversions;
    let subject = &parameters.subject;
    let rust_name = &function.sig.ident;
    let call_name = c_name.to_string();

    let (errcode, returned, finish) = match words.get(1).map(Ident::to_string).as_deref() {
        None => (quote!(), quote!(i32), quote!(call.status(body))),
        Some("pointer") => (
            quote!(),
            quote!(*mut std::ffi::c_void),
            quote!(call.create(std::ptr::null_mut(), body)),
        ),
        Some("errcode") => (
            quote!(errcode_ret: *mut i32),
            quote!(*mut std::ffi::c_void),
            quote!(call.create(errcode_ret, body)),
        ),
        Some(_) => {
            return Err(syn::Error::new_spanned(
                words,
                "expected errcode or pointer",
            ));
        }
    };
    let signature = quote!((#(#declarations,)* #errcode) -> #returned);
    Ok(quote! {
        #[allow(non_snake_case, non_upper_case_globals, unused_unsafe)]
        #[allow(clippy::too_many_arguments, clippy::type_complexity)]
        pub(crate) const #c_name: unsafe extern "C" fn #signature = {
            unsafe extern "C" fn #c_name #signature {
                // SAFETY: the application passes what the specification requires of it.
                unsafe {
                    let call = crate::boundary::Call::new(#call_name, #subject);
                    let body = || #rust_name(#(#conversions),*);
                    #finish
                }
            }
            #c_name
        };
    })
}

struct Parameters {
    declarations: Vec<Tokens>,
    conversions: Vec<Tokens>,
    /// The handle whose context hears of an error.
    subject: Tokens,
}

impl Parameters {
    fn of(function: &ItemFn) -> syn::Result<Self> {
        let mut parameters = Self {
            declarations: Vec::new(),
            conversions: Vec::new(),
            subject: quote!(std::ptr::null_mut()),
        };
        for (index, input) in function.sig.inputs.iter().enumerate() {
            let FnArg::Typed(input) = input else {
                return Err(syn::Error::new_spanned(input, "methods are not supported"));
            };
            let Pat::Ident(pattern) = &*input.pat else {
                return Err(syn::Error::new_spanned(input, "name this parameter"));
            };
            parameters.add(index, &pattern.ident, &input.ty);
        }
        Ok(parameters)
    }

    fn add(&mut self, index: usize, name: &Ident, rust_type: &Type) {
        let argument = quote!(<#rust_type as crate::boundary::Argument>);
        let mut values = Vec::new();
        for (position, part) in ["First", "Second", "Third"].into_iter().enumerate() {
            if position < c_parameter_count(rust_type) {
                let value = format_ident!("argument_{index}_{position}");
                let part = format_ident!("{part}");
                self.declarations.push(quote!(#value: #argument::#part));
                values.push(quote!(#value));
            } else {
                values.push(quote!(()));
            }
        }
        if index == 0 {
            let parts = values.iter();
            self.subject = quote!(#argument::subject(#(#parts),*));
        }
        let name = name.to_string().trim_start_matches('_').to_owned();
        self.conversions
            .push(quote!(#argument::from_c(#name, #(#values),*)));
    }
}

/// Some Rust types stand for a run of C parameters that always travel together.
fn c_parameter_count(rust_type: &Type) -> usize {
    let Type::Path(path) = rust_type else {
        return 1;
    };
    let name = path.path.segments.last().map(|last| last.ident.to_string());
    match name.as_deref() {
        Some("List" | "Handles" | "Bytes" | "SizedBytes") => 2,
        Some("Info" | "Listing" | "Events") => 3,
        Some("Recorder" | "SyncPoints" | "QueuesAndBuffer" | "DispatchConfigs") => 3,
        _ => 1,
    }
}
