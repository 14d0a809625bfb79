//! The translation of a whole module, and what is known at its top level.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use gantry_compiler::{Options, SpecConstant};
use gantry_llvm::Result;
use rspirv::spirv::{BuiltIn, Decoration, LinkageType, Op, StorageClass};

use crate::annotations::Annotations;
use crate::instruction::{Id, Instruction, quoted};
use crate::types::Type;
use crate::{body, constructors, kernel};

/// The same as Clang's.
const TARGET: &str = "target triple = \"spir64\"\ntarget datalayout = \
    \"e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1\"\n";

/// An operand. It displays with its type, as most of LLVM's instructions want it.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub text: String,
}

impl Value {
    pub fn new(ty: Type, text: impl ToString) -> Self {
        let text = text.to_string();
        Self { ty, text }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.text)
    }
}

/// A top-level value that each function makes for itself.
#[derive(Clone)]
pub enum Deferred {
    Sampler(u32),
    BuiltIn(BuiltIn, Type),
}

pub struct Program<'m> {
    pub options: &'m Options,
    pub overrides: &'m [SpecConstant],
    pub annotations: Annotations<'m>,
    pub types: HashMap<Id, Type>,
    /// The types that hold a vector of odd-width integers, whose lanes have no addresses.
    pub with_packed_vectors: HashSet<Id>,
    /// Constants and global variables.
    pub values: HashMap<Id, Value>,
    /// The constants that are integers or booleans, zero-extended.
    pub integers: HashMap<Id, u64>,
    /// The parts of each composite constant.
    pub composites: HashMap<Id, Vec<Id>>,
    pub deferred: HashMap<Id, Deferred>,
    /// The declarations of the functions that are called but not defined, by symbol.
    pub imports: BTreeMap<String, String>,
    assembly: String,
}

pub fn translate(
    instructions: &[Instruction<'_>],
    overrides: &[SpecConstant],
    options: &Options,
) -> Result<String> {
    let mut program = Program {
        options,
        overrides,
        annotations: Annotations::default(),
        types: HashMap::new(),
        with_packed_vectors: HashSet::new(),
        values: HashMap::new(),
        integers: HashMap::new(),
        composites: HashMap::new(),
        deferred: HashMap::new(),
        imports: BTreeMap::new(),
        assembly: TARGET.to_owned(),
    };
    let mut code = Vec::new();
    for instruction in instructions {
        let taken = program.take(instruction, &mut code);
        taken.map_err(|error| instruction.blame(error))?;
    }
    if !program.annotations.has_memory_model {
        refuse!("it has no OpMemoryModel");
    }

    let mut functions = HashMap::new();
    for function in code.split_inclusive(|instruction| instruction.op == Op::FunctionEnd) {
        let Some((last, function @ [first, ..])) = function.split_last() else {
            refuse!("an OpFunctionEnd ends nothing");
        };
        if first.op != Op::Function || last.op != Op::FunctionEnd {
            refuse!("Op{:?} is outside any whole function", first.op);
        }
        body::translate(&mut program, function)?;
        functions.insert(first.id, function);
    }
    let constructors = constructors::find(&program, instructions)?;
    for (id, name) in program.annotations.entry_points.clone() {
        let Some(function) = functions.get(&id) else {
            refuse!("entry point '{name}' has no function");
        };
        let is_constructor = constructors.iter().any(|each| each.function == id);
        let definition = kernel::define(&program, &name, function, is_constructor)?;
        program.emit(definition);
    }
    if !constructors.is_empty() {
        program.emit(constructors::define_list(&program, &constructors));
    }
    let imports: String = program.imports.into_values().collect();
    Ok(program.assembly + &imports)
}

impl<'m> Program<'m> {
    /// Takes an instruction of the top level, or leaves it in `code` for later.
    fn take(
        &mut self,
        instruction: &Instruction<'m>,
        code: &mut Vec<Instruction<'m>>,
    ) -> Result<()> {
        if self.annotations.take(instruction)? {
            return Ok(());
        }
        if instruction.op == Op::Function || !code.is_empty() {
            code.push(*instruction);
        } else if instruction.op == Op::Variable {
            self.take_variable(instruction)?;
        } else if !self.take_type(instruction)? {
            self.take_constant(instruction)?;
        }
        Ok(())
    }

    fn take_variable(&mut self, variable: &Instruction<'_>) -> Result<()> {
        let (id, pointer) = (variable.id, self.ty(variable.ty)?);
        let class = StorageClass::from_u32(variable.word(0)?);
        let built_in = self.annotations.value(id, Decoration::BuiltIn);
        if let Some(built_in) = built_in.and_then(BuiltIn::from_u32) {
            self.deferred
                .insert(id, Deferred::BuiltIn(built_in, pointer));
            return Ok(());
        }

        let (ty, space) = (
            self.pointee(&pointer)?,
            crate::types::address_space(variable.word(0)?)?,
        );
        let initial = match (variable.word(1), self.annotations.linkage(id)) {
            (_, Some((_, LinkageType::Import))) => String::new(),
            (Ok(initial), _) => self.constant(initial)?.text,
            _ if class == Some(StorageClass::Workgroup) => "undef".into(),
            _ => "zeroinitializer".into(),
        };
        let linkage = if initial.is_empty() {
            "external"
        } else {
            self.linkage(id)
        };
        let kind = if class == Some(StorageClass::UniformConstant) {
            "constant"
        } else {
            "global"
        };
        let (symbol, alignment) = (self.symbol(id), self.alignment(id));
        self.emit(format!(
            "{symbol} = {linkage} addrspace({space}) {kind} {ty} {initial}{alignment}"
        ));
        self.values.insert(id, Value::new(pointer, symbol));
        Ok(())
    }

    pub fn emit(&mut self, line: String) {
        self.assembly += &line;
        self.assembly.push('\n');
    }

    /// The name of a function or a global variable, with its sigil.
    pub fn symbol(&self, id: Id) -> String {
        let is_kernel = |name: &str| {
            self.annotations
                .entry_points
                .iter()
                .any(|entry| entry.1 == name)
        };
        let name = match self.annotations.linkage(id) {
            // A kernel's body gets the name that Clang would give it.
            Some((name, _)) if is_kernel(&name) => format!("__clang_ocl_kern_imp_{name}"),
            Some((name, _)) if !constructors::LISTS.contains(&name.as_str()) => name,
            _ => format!("spirv.{id}"),
        };
        format!("@{}", quoted(&name))
    }

    /// The linkage of a definition.
    pub fn linkage(&self, id: Id) -> &'static str {
        match self.annotations.linkage(id) {
            Some((_, LinkageType::LinkOnceODR)) => "weak_odr",
            Some(_) => "",
            None => "internal",
        }
    }

    /// What follows a variable's type: `, align N` or nothing.
    pub fn alignment(&self, id: Id) -> String {
        let by_id = || {
            self.integer(self.annotations.value(id, Decoration::AlignmentId)?)
                .ok()
        };
        let bytes = self
            .annotations
            .value(id, Decoration::Alignment)
            .map(u64::from)
            .or_else(by_id);
        bytes
            .filter(|&bytes| bytes > 0)
            .map(|bytes| format!(", align {bytes}"))
            .unwrap_or_default()
    }
}
