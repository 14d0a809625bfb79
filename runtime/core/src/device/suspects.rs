//! The kernels that a device may have been running when it was lost.

use std::fmt;

/// A message names no more than this many.
const MOST_NAMED: usize = 8;

/// Names in the order of their launches. It is displayed as the end of a sentence.
#[derive(Default)]
pub(crate) struct Suspects {
    names: Vec<String>,
    has_more: bool,
}

impl Suspects {
    pub(crate) fn add(&mut self, kernel: &str) {
        if self.names.iter().any(|name| name == kernel) {
            return;
        }
        if self.names.len() < MOST_NAMED {
            self.names.push(kernel.to_owned());
        } else {
            self.has_more = true;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}

impl fmt::Display for Suspects {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.has_more { ", ..." } else { "" };
        match &self.names[..] {
            [] => Ok(()),
            [only] => write!(out, ", while kernel {only} was running"),
            names => {
                let names = names.join(", ");
                write!(out, ", while one of the kernels {names}{more} was running")
            }
        }
    }
}
