//! A function that only computes a value gets a *vector form*, which all its calls share.
//!
//! The form takes the mask as an integer, then one vector for each scalar of each parameter. It
//! returns a struct with one for each scalar of the result.

use super::{Emitter, Mask, Wide, Widener};
use crate::analysis::{Analysis, Graph, Schedule, Shape};
use crate::ir::{self, leaf_types};
use gantry_llvm::{AttributePlace, Function, Linkage, Module, Opcode::*, Result, Type, Value};
use std::collections::HashSet;

const MARK: &str = "gantry-has-vector-form";

pub fn has_vector_form(function: Function<'_>) -> bool {
    function.attribute(AttributePlace::Function, MARK).is_some()
}

/// Gives one to each internal function that lanes can run together without anybody noticing.
pub fn offer_vector_forms(module: &Module<'_>) {
    let mut seen = HashSet::new();
    for function in module.functions() {
        offer(module, function, &mut seen);
    }
}

fn offer<'c>(module: &Module<'c>, function: Function<'c>, seen: &mut HashSet<Function<'c>>) {
    let is_open = function.linkage() == Linkage::LLVMInternalLinkage
        && !ir::is_rare(function)
        && !has_vector_form(function);
    if !is_open || !seen.insert(function) {
        return;
    }
    let code = function.instructions();
    for callee in code.iter().filter_map(|each| each.callee()) {
        offer(module, callee, seen);
    }
    if passes_only_numbers(function)
        && code.into_iter().all(only_computes)
        && can_leave_every_loop(module, function)
    {
        // The forms are found by name, which SPIR-V may leave out.
        function.set_name(&format!("{}.shared", function.name()));
        let mark = module.context().string_attribute(MARK, "");
        function.add_attribute(AttributePlace::Function, mark);
    }
}

pub fn passes_only_numbers(function: Function<'_>) -> bool {
    let signature = function.signature();
    let types = [signature.parameter_types(), vec![signature.return_type()]].concat();
    let is_number = |ty: Type<'_>| ty.is_int() || ty.is_float();
    types.into_iter().flat_map(leaf_types).all(is_number)
}

fn only_computes(instruction: Value<'_>) -> bool {
    let is_quick = |callee: Function<'_>| {
        callee.is_declaration() || ir::is_rare(callee) || has_vector_form(callee)
    };
    !instruction.is(LLVMAlloca)
        && !ir::has_side_effects(instruction)
        && instruction.callee().is_none_or(is_quick)
}

fn can_leave_every_loop<'c>(module: &Module<'c>, function: Function<'c>) -> bool {
    let copy = ir::copy_function(module, function);
    let graph = ir::normalise(module, copy).and_then(|()| Graph::new(copy));
    let can = graph.is_ok_and(|graph| graph.loops.iter().all(|each| !each.exits.is_empty()));
    copy.erase();
    can
}

fn name_of_form(callee: Function<'_>, lanes: u32) -> String {
    format!("__gantry_lanes_{lanes}_{}", callee.name())
}

impl<'c> Widener<'_, 'c> {
    /// Adds the vector forms that the source calls, unless the module has them.
    pub(super) fn widen_callees(&self, analysis: &Analysis<'c>) -> Result<()> {
        let mut code = self.source.instructions();
        code.retain(|&each| !analysis.is_uniform(each));
        for callee in code.into_iter().filter_map(Value::callee) {
            let name = name_of_form(callee, analysis.lanes);
            if has_vector_form(callee) && self.module.function(&name).is_none() {
                let shapes = vec![Shape::Varying; callee.parameters().len()];
                let (module, machine) = (self.module, self.machine);
                let widener = Widener::new(module, callee, &shapes, self.instruction_set, machine)?;
                widener.vector_form(analysis.lanes)?.set_name(&name);
            }
        }
        Ok(())
    }

    fn vector_form(&self, lanes: u32) -> Result<Function<'c>> {
        let (context, scalar) = (self.module.context(), self.source.signature());
        let vectors = |ty| leaf_types(ty).into_iter().map(|leaf| leaf.vector(lanes));
        let results = Vec::from_iter(vectors(scalar.return_type()));
        let result = context.struct_type(&results, false);
        let mut types = vec![context.int_type(lanes)];
        types.extend(scalar.parameter_types().into_iter().flat_map(vectors));

        let analysis = self.analyse(lanes, Schedule::Together)?;
        let mut emitter = Emitter::new(self, &analysis, result.function(&types))?;
        let (function, parameters) = (emitter.function, emitter.function.parameters());
        let mut parts = parameters[1..].iter().copied();
        for parameter in self.source.parameters() {
            let own = parts.by_ref().take(leaf_types(parameter.ty()).len());
            emitter
                .values
                .insert(parameter, Wide::varying(own.collect()));
        }
        emitter.results = results.iter().map(|&ty| emitter.variable(ty)).collect();
        emitter.emit_early(&emitter.early_instructions(), None);
        let mask = emitter.builder.bitcast(parameters[0], emitter.mask_type());
        emitter.emit_body(Mask::of(mask));

        let (builder, mut whole) = (&emitter.builder, result.poison());
        for (index, &variable) in (0..).zip(&emitter.results) {
            let part = builder.load(variable.allocated_type(), variable);
            whole = builder.insert_value(whole, part, index);
        }
        builder.ret(Some(whole));
        function.set_linkage(Linkage::LLVMInternalLinkage);
        Ok(function)
    }
}

impl<'c> Emitter<'_, 'c> {
    /// `None` unless the callee has a vector form.
    pub(super) fn emit_call(&self, call: Value<'c>, mask: Mask<'c>) -> Option<Vec<Value<'c>>> {
        let callee = call.callee().filter(|&callee| has_vector_form(callee))?;
        let form = self.module.function(&name_of_form(callee, self.lanes))?;
        let mut arguments = vec![self.mask_bits(mask)];
        arguments.extend(call.arguments().into_iter().flat_map(|it| self.parts(it)));
        let result = self.builder.call(form, &arguments);
        let indices = 0..result.ty().fields().len() as u32;
        Some(Vec::from_iter(
            indices.map(|index| self.builder.extract_value(result, index)),
        ))
    }

    /// The source has one return, which all lanes reach together.
    pub(super) fn keep_result(&self, value: Value<'c>) {
        for (part, &variable) in self.parts(value).into_iter().zip(&self.results) {
            self.builder.store(part, variable);
        }
    }
}
