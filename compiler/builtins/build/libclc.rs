//! Adapts the system's libclc, which supplies what `library/` does not.
//!
//! Its plain `nvptx64` build is the one that uses no target's intrinsics.

use std::collections::HashMap;

use crate::signature::Signature;
use crate::unit::{self, Fragments};

/// A vector overload longer than this is left to be built from the scalar one.
const MAX_VECTOR_OVERLOAD_BYTES: usize = 1500;

/// Families that each target or the linker supplies.
const NOT_TAKEN: &[&str] = &["atom", "get_"];

/// The fragments of libclc to put beside `ours`. A function that `ours` replaces stays within its
/// reach, with `libclc_` before its name.
pub fn fragments(assembly: &str, ours: &Fragments) -> Fragments {
    // NVPTX numbers the constant address space 4, which in spir64 is the generic one.
    let assembly = assembly
        .replace("addrspace(4)", "addrspace(2)")
        .replace("U3AS4", "U3AS2");
    let all = unit::split(&assembly, "libclc");
    let defines = |fragments: &Fragments, signature: &Signature| {
        let fragment = fragments.get(&format!("@{}", signature.mangle()));
        fragment.is_some_and(|text| text.starts_with("define"))
    };

    let mut taken = Fragments::new();
    for (name, fragment) in &all {
        let signature = Signature::demangle(&name[1..]).filter(|_| fragment.starts_with("define"));
        let Some(signature) = signature else {
            taken.insert(name.clone(), fragment.clone());
            continue;
        };
        assert_eq!(signature.mangle(), name[1..], "mangling must round-trip");
        let is_long = fragment.len() > MAX_VECTOR_OVERLOAD_BYTES;
        let is_built_from_scalar = signature
            .scalar_form()
            .is_some_and(|scalar| defines(ours, &scalar) || (is_long && defines(&all, &scalar)));
        if is_built_from_scalar
            || NOT_TAKEN
                .iter()
                .any(|start| signature.name.starts_with(start))
        {
            taken.insert(name.clone(), unit::declaration(fragment));
        } else if defines(ours, &signature) {
            let alias = Signature {
                name: format!("libclc_{}", signature.name),
                ..signature
            };
            let alias = format!("@{}", alias.mangle());
            let names = HashMap::from([(name.clone(), alias.clone())]);
            taken.insert(alias, unit::rename(fragment, &names));
        } else {
            taken.insert(name.clone(), fragment.clone());
        }
    }
    taken
}
