//! The property lists that an application passes.

use opencl_sys::*;

use super::Argument;
use crate::error::{Result, require};

/// Machine words up to a zero, as all the property lists are on a 64-bit host.
pub(crate) struct Properties(*const u64);

impl Properties {
    /// A list of names and values with its terminator, as queries return it; empty if null.
    pub fn to_vec(&self) -> Vec<u64> {
        self.copy_in_steps_of(2)
    }

    /// As [`Self::to_vec`]. Nothing is read beyond a name that is not among `known`.
    pub fn with_names_among(&self, known: &[u64]) -> Result<Vec<u64>> {
        if !self.0.is_null() {
            // SAFETY: the list is terminated, by the promise made to `from_c`.
            let names = (0..).step_by(2).map(|at| unsafe { *self.0.add(at) });
            for name in names.take_while(|&name| name != 0) {
                require!(
                    known.contains(&name),
                    CL_INVALID_VALUE,
                    "properties holds {name:#x}, which is not supported"
                );
            }
        }
        Ok(self.to_vec())
    }

    /// A list of single words with its terminator; empty if null.
    pub fn words(&self) -> Vec<u64> {
        self.copy_in_steps_of(1)
    }

    fn copy_in_steps_of(&self, step: usize) -> Vec<u64> {
        if self.0.is_null() {
            return Vec::new();
        }
        let mut length = 0;
        // SAFETY: the list is terminated, by the promise made to `from_c`.
        unsafe {
            while *self.0.add(length) != 0 {
                length += step;
            }
            std::slice::from_raw_parts(self.0, length + 1).to_vec()
        }
    }

    /// The names and values of a list from [`Self::to_vec`]. A repeated name gives `code`.
    pub fn pairs(list: &[u64], code: cl_int) -> Result<Vec<(u64, u64)>> {
        let mut pairs: Vec<(u64, u64)> = Vec::new();
        for &[name, value] in list.as_chunks::<2>().0 {
            let is_new = pairs.iter().all(|&(earlier, _)| earlier != name);
            require!(is_new, code, "properties holds {name:#x} more than once");
            pairs.push((name, value));
        }
        Ok(pairs)
    }
}

impl Argument for Properties {
    type First = *const u64;
    type Second = ();
    type Third = ();

    unsafe fn from_c(_: &'static str, start: *const u64, _: (), _: ()) -> Self {
        Self(start)
    }
}
