//! What a kernel can reach.

use std::collections::HashSet;

use gantry_llvm::{Function, Value};

/// The functions and global variables that `root` uses, directly or not, and `root` itself.
pub fn symbols(root: Function<'_>) -> Vec<Value<'_>> {
    let mut seen = HashSet::from([*root]);
    let mut pending = vec![*root];
    let mut symbols = Vec::new();
    while let Some(constant) = pending.pop() {
        let used = match constant.as_function() {
            Some(function) => function
                .instructions()
                .into_iter()
                .flat_map(Value::operands)
                .collect(),
            None => constant.operands(),
        };
        let may_lead_on = |value: &Value<'_>| value.is_global() || value.operand_count() > 0;
        let constants = used.into_iter().filter(|value| value.is_constant());
        pending.extend(
            constants
                .filter(may_lead_on)
                .filter(|&value| seen.insert(value)),
        );
        if constant.is_global() {
            symbols.push(constant);
        }
    }
    symbols
}
