//! The translation of one function. Each module here handles a family of instructions.

mod arithmetic;
mod atomics;
mod composite;
mod control;
mod convert;
mod extended;
mod groups;
mod images;
mod integers;
mod memory;
mod odd_widths;
mod work_item;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use gantry_builtins::signature::{Parameter, Signature};
use gantry_llvm::Result;
use gantry_portable::UNSUPPORTED_PREFIX;
use rspirv::spirv::{Decoration, FunctionControl, Op};

use crate::instruction::{Id, Instruction};
use crate::program::{Deferred, Program, Value};
use crate::types::{INT, Type, list};
use crate::{demands, kernel};

/// What a family makes of an instruction: `None` if it belongs to another. An instruction with no
/// result gives [`nothing`].
type Outcome = Result<Option<Value>>;

fn nothing() -> Value {
    Value::new(Type::Void, "")
}

struct Body<'a, 'm> {
    program: &'a mut Program<'m>,
    values: HashMap<Id, Value>,
    /// The image and the sampler of each `OpSampledImage`.
    sampled_images: HashMap<Id, (Value, Value)>,
    /// The pointers that are made from one with the `Volatile` decoration.
    volatile_pointers: HashSet<Id>,
    /// Code that runs before the first block: variables and [`Deferred`] values.
    prologue: Vec<String>,
    lines: Vec<String>,
    block: Id,
    /// How many edges lead from one block to another. A phi needs an entry for each.
    edges: HashMap<(Id, Id), usize>,
    /// The line and the block of each phi, which is finished once all values are known.
    phis: Vec<(usize, Id, Instruction<'m>)>,
    temporaries: usize,
}

/// `function` starts with its `OpFunction` and lacks its `OpFunctionEnd`.
pub fn translate<'m>(program: &mut Program<'m>, function: &[Instruction<'m>]) -> Result<()> {
    let (header, parameters) = (&function[0], kernel::parameters(function));
    let spelled = parameters
        .iter()
        .map(|each| kernel::spell_parameter(program, each));
    let spelled = list(spelled.collect::<Result<Vec<_>>>()?);
    let (result, symbol) = (program.ty(header.ty)?, program.symbol(header.id));
    let head = format!("spir_func {result} {symbol}({spelled}) convergent nounwind");
    let code = &function[1 + parameters.len()..];
    let Some(first) = code.first() else {
        program.imports.insert(symbol, format!("declare {head}\n"));
        return Ok(());
    };

    let mut body = Body {
        program,
        values: HashMap::new(),
        sampled_images: HashMap::new(),
        volatile_pointers: HashSet::new(),
        prologue: Vec::new(),
        lines: Vec::new(),
        block: 0,
        edges: HashMap::new(),
        phis: Vec::new(),
        temporaries: 0,
    };
    for parameter in parameters {
        let value = Value::new(
            body.program.ty(parameter.ty)?,
            format!("%p{}", parameter.id),
        );
        body.values.insert(parameter.id, value);
    }
    for instruction in code {
        let value = body
            .instruction(instruction)
            .map_err(|error| instruction.blame(error))?;
        body.values.insert(instruction.id, value);
    }
    body.finish_phis()?;

    let (prologue, lines) = (body.prologue.join("\n"), body.lines.join("\n"));
    let stays_a_call = header.word(0)? & FunctionControl::DONT_INLINE.bits() != 0;
    let (linkage, inlining) = (
        program.linkage(header.id),
        if stays_a_call { "noinline" } else { "" },
    );
    let start = first.id;
    program.emit(format!(
        "define {linkage} {head} {inlining} {{\n{prologue}\nbr label %b{start}\n{lines}\n}}"
    ));
    Ok(())
}

impl<'m> Body<'_, 'm> {
    fn instruction(&mut self, instruction: &Instruction<'m>) -> Result<Value> {
        let families = [
            Self::control,
            Self::memory,
            Self::arithmetic,
            Self::integers,
            Self::convert,
            Self::composite,
            Self::extended,
            Self::atomic,
            Self::group,
            Self::image,
            Self::clock,
        ];
        let ty = match instruction.ty {
            0 => Type::Void,
            id => self.program.ty(id)?,
        };
        self.check_rounding(instruction)?;
        let annotations = &self.program.annotations;
        if let Some(ulps) = annotations.value(instruction.id, Decoration::FPMaxErrorDecorationINTEL)
        {
            demands::check_max_error(instruction, f32::from_bits(ulps))?;
        }
        self.note_volatile_pointer(instruction);
        for family in families {
            if let Some(value) = family(self, instruction, &ty)? {
                // Pointers to different types look alike to LLVM, so the declared type counts.
                return Ok(Value::new(ty, value.text));
            }
        }
        Ok(match instruction.op {
            Op::Undef => Value::new(ty, "undef"),
            op => self.unsupported(&format!("the SPIR-V instruction Op{op:?}"), &ty),
        })
    }

    /// Stands for an instruction that fails the build, unless a constant turns its code off.
    fn unsupported(&mut self, what: &str, ty: &Type) -> Value {
        self.call(&format!("{UNSUPPORTED_PREFIX}{what}"), ty, &[], "")
    }

    fn value(&mut self, id: Id) -> Result<Value> {
        if let Some(value) = self.values.get(&id) {
            return Ok(value.clone());
        }
        let Some(deferred) = self.program.deferred.get(&id).cloned() else {
            return self.program.constant(id);
        };
        std::mem::swap(&mut self.lines, &mut self.prologue);
        let value = match deferred {
            Deferred::Sampler(bits) => {
                let bits = [Value::new(INT, bits)];
                self.call(
                    "__translate_sampler_initializer",
                    &Type::Sampler,
                    &bits,
                    "convergent",
                )
            }
            Deferred::BuiltIn(built_in, pointer) => self.built_in_variable(built_in, pointer)?,
        };
        std::mem::swap(&mut self.lines, &mut self.prologue);
        self.values.insert(id, value.clone());
        Ok(value)
    }

    fn operand(&mut self, instruction: &Instruction<'_>, index: usize) -> Result<Value> {
        self.value(instruction.word(index)?)
    }

    /// The values of all operands from `index` on.
    fn operands(&mut self, instruction: &Instruction<'_>, index: usize) -> Result<Vec<Value>> {
        let ids = instruction.words_from(index).iter();
        ids.map(|&id| self.value(id)).collect()
    }

    /// Appends an instruction whose result has type `ty`.
    fn emit(&mut self, ty: &Type, code: impl Display) -> Value {
        if *ty == Type::Void {
            return self.statement(code);
        }
        self.temporaries += 1;
        let name = format!("%t{}", self.temporaries);
        self.lines.push(format!("{name} = {code}"));
        Value::new(ty.clone(), name)
    }

    fn statement(&mut self, code: impl Display) -> Value {
        self.lines.push(code.to_string());
        nothing()
    }

    /// Calls a function that the module does not define.
    fn call(&mut self, name: &str, result: &Type, arguments: &[Value], attributes: &str) -> Value {
        let (symbol, types) = (
            format!("@\"{name}\""),
            list(arguments.iter().map(|each| &each.ty)),
        );
        let declaration =
            format!("declare spir_func {result} {symbol}({types}) nounwind {attributes}\n");
        self.program.imports.insert(symbol.clone(), declaration);
        self.emit(
            result,
            format!("call spir_func {result} {symbol}({})", list(arguments)),
        )
    }

    /// The parser declares an intrinsic for the types that it is called with.
    fn intrinsic(&mut self, name: &str, result: &Type, arguments: &[Value]) -> Value {
        self.emit(
            result,
            format!("call {result} @llvm.{name}({})", list(arguments)),
        )
    }

    fn call_overload(
        &mut self,
        name: &str,
        parameters: Vec<Parameter>,
        result: &Type,
        arguments: &[Value],
    ) -> Value {
        let name = name.to_owned();
        self.call(
            &Signature { name, parameters }.mangle(),
            result,
            arguments,
            "convergent",
        )
    }

    fn parameters(&self, arguments: &[Value], signed: bool) -> Result<Vec<Parameter>> {
        arguments
            .iter()
            .map(|each| self.program.parameter(&each.ty, signed))
            .collect()
    }

    /// Calls the overload of an OpenCL C function whose integers are all signed or all unsigned.
    fn built_in(
        &mut self,
        name: &str,
        signed: bool,
        result: &Type,
        arguments: &[Value],
    ) -> Result<Value> {
        Ok(self.call_overload(name, self.parameters(arguments, signed)?, result, arguments))
    }
}
