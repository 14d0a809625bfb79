//! Finds the functions that construct a module's variables, for the portable stage to run.

use std::collections::HashMap;

use gantry_llvm::Result;
use rspirv::spirv::{ExecutionMode, Op};

use crate::instruction::{Id, Instruction};
use crate::program::Program;
use crate::types::list;

/// Producers write LLVM's lists as variables of these names, if they write them at all.
pub const LISTS: [&str; 2] = ["llvm.global_ctors", "llvm.global_dtors"];

/// How Clang's name for the constructor of a C++ unit begins.
const CLANG_PREFIX: &str = "_GLOBAL__sub_I_";
const DEFAULT_PRIORITY: u64 = 65535;

pub struct Constructor {
    pub function: Id,
    priority: u64,
}

pub fn find(program: &Program<'_>, instructions: &[Instruction<'_>]) -> Result<Vec<Constructor>> {
    let annotations = &program.annotations;
    let [constructors, destructors] = LISTS.map(|name| {
        let is_named = |id| annotations.linkage(id).is_some_and(|(own, _)| own == name);
        (instructions.iter()).find(|each| each.op == Op::Variable && is_named(each.id))
    });
    if destructors.is_some() {
        refuse!("it has a destructor function, which this device would not run");
    }
    let entries = constructors.and_then(|list| program.composites.get(list.operands.get(1)?));
    let entries = entries.map_or(&[][..], Vec::as_slice);
    let mut found = listed(program, instructions, entries);
    for (function, name) in &annotations.entry_points {
        let is_initializer = annotations
            .mode(*function, ExecutionMode::Initializer)
            .is_some();
        let is_known = found.iter().any(|known| known.function == *function);
        if (is_initializer || name.starts_with(CLANG_PREFIX)) && !is_known {
            found.push(Constructor {
                function: *function,
                priority: DEFAULT_PRIORITY,
            });
        }
    }
    if found.len() < entries.len() {
        refuse!("it lists a constructor function without saying which function that is");
    }
    Ok(found)
}

/// An entry has a priority, then a pointer to the function if the producer could write one.
fn listed(
    program: &Program<'_>,
    instructions: &[Instruction<'_>],
    entries: &[Id],
) -> Vec<Constructor> {
    let mut pointers: HashMap<Id, Id> = HashMap::new();
    for instruction in instructions {
        let function = match (instruction.op, instruction.operands) {
            (Op::ConstantFunctionPointerINTEL, [function]) => Some(*function),
            // A cast.
            (Op::SpecConstantOp, [_, pointer]) => pointers.get(pointer).copied(),
            _ => None,
        };
        pointers.extend(function.map(|function| (instruction.id, function)));
    }
    let read = |entry| {
        let [priority, pointer] = program.composites.get(entry)?.first_chunk()?;
        Some(Constructor {
            function: *pointers.get(pointer)?,
            priority: program.integer(*priority).ok()?,
        })
    };
    entries.iter().filter_map(read).collect()
}

/// The list that Clang would have made.
pub fn define_list(program: &Program<'_>, constructors: &[Constructor]) -> String {
    const ENTRY: &str = "{ i32, ptr, ptr }";
    let entry = |Constructor { function, priority }: &Constructor| {
        let symbol = program.symbol(*function);
        format!("{ENTRY} {{ i32 {priority}, ptr {symbol}, ptr null }}")
    };
    let (count, entries) = (constructors.len(), list(constructors.iter().map(entry)));
    format!("@llvm.global_ctors = appending addrspace(1) global [{count} x {ENTRY}] [{entries}]")
}
