//! Changing types throughout a module, which the C API can do only by way of the module's text.

use crate::{Context, Module, Result};
use llvm_sys::core::*;

impl<'c> Module<'c> {
    /// Like [`parse_text`](Self::parse_text), also in a context that discards names.
    pub fn assemble(context: &'c Context, text: &str) -> Result<Self> {
        let discards = ffi!(LLVMContextShouldDiscardValueNames(context.as_raw())) != 0;
        context.discard_value_names(false);
        let module = Self::parse_text(context, text);
        context.discard_value_names(discards);
        module
    }

    pub fn copy_data_layout_of(&self, other: &Self) {
        ffi!(LLVMSetDataLayout(
            self.as_raw(),
            LLVMGetDataLayoutStr(other.as_raw())
        ));
    }

    /// A copy of this module with some of its text replaced.
    ///
    /// `replace` sees the text from the start of each word outside strings. It may answer with how
    /// many bytes to drop and what to put in their place.
    pub fn rewritten(
        &self,
        replace: impl Fn(&str) -> Option<(usize, &'static str)>,
    ) -> Result<Self> {
        let original = self.to_string();
        let mut text = String::with_capacity(original.len());
        let mut rest = original.as_str();
        while !rest.is_empty() {
            let (length, replacement) = replace(rest).unwrap_or_else(|| {
                let length = token_length(rest);
                (length, &rest[..length])
            });
            text.push_str(replacement);
            rest = &rest[length..];
        }
        Self::assemble(self.context(), &text)
    }
}

fn token_length(text: &str) -> usize {
    let is_in_word = |each: char| each.is_alphanumeric() || "_.%@$".contains(each);
    let end = match text.chars().next() {
        // LLVM escapes a quotation mark inside a string by its number.
        Some('"') => text[1..].find('"').map(|closing| closing + 2),
        Some(';') => text.find('\n'),
        Some(first) if is_in_word(first) => text.find(|each| !is_in_word(each)),
        first => first.map(char::len_utf8),
    };
    end.unwrap_or(text.len())
}
