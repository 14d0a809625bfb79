//! Joins a work-item's accesses to neighbouring scalars, such as a struct's fields, into one access
//! of a vector type. That needs one pass over memory where each field would need its own.

use crate::analysis::Analysis;
use crate::ir::{
    accessed_pointer, accessed_type, has_side_effects, int32, is_arithmetic, may_alias,
    put_together,
};
use gantry_llvm::{Builder, DataLayout, Opcode::*, Value};
use std::collections::HashMap;

const MOST_ELEMENTS: i64 = 16;

/// How a narrow integer becomes part of an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Extension {
    None,
    Signed,
    Unsigned,
}

/// An address as a sum of scaled values and a constant.
#[derive(Default)]
struct Sum<'c> {
    terms: HashMap<(Value<'c>, Extension), i64>,
    constant: i64,
}

impl<'c> Sum<'c> {
    fn add(
        &mut self,
        layout: &DataLayout,
        value: Value<'c>,
        scale: i64,
        extension: Extension,
        depth: u32,
    ) {
        let literal = |value: Value<'c>| match extension {
            Extension::Unsigned => value.as_unsigned().map(|each| each as i64),
            _ => value.as_int(),
        };
        if let Some(constant) = literal(value) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(scale));
            return;
        }
        let is_exact = match extension {
            Extension::None => true,
            Extension::Signed => value.has_no_signed_wrap(),
            Extension::Unsigned => value.has_no_unsigned_wrap(),
        };
        let factor = || match value.opcode()? {
            LLVMMul => literal(value.operand(1)),
            LLVMShl => value
                .operand(1)
                .as_unsigned()
                .filter(|&by| by < 31)
                .map(|by| 1 << by),
            _ => None,
        };
        let parts = if depth == 0 {
            Vec::new()
        } else if value.is(LLVMGetElementPtr) {
            let (constant, terms) = layout.address_terms(value);
            self.constant = self.constant.wrapping_add(constant);
            let widened = |index: Value<'c>| {
                if index.ty().bits() == Some(64) {
                    Extension::None
                } else {
                    Extension::Signed
                }
            };
            let indices = terms
                .into_iter()
                .map(|(index, scale)| (index, scale, widened(index)));
            indices
                .chain([(value.operand(0), 1, Extension::None)])
                .collect()
        } else if value.is_disjoint() || (is_exact && value.is(LLVMAdd)) {
            vec![
                (value.operand(0), 1, extension),
                (value.operand(1), 1, extension),
            ]
        } else if let Some(factor) = factor().filter(|_| is_exact) {
            vec![(value.operand(0), factor, extension)]
        } else if extension == Extension::None && value.is_any(&[LLVMSExt, LLVMZExt]) {
            let signed = value.is(LLVMSExt) || value.is_non_negative();
            vec![(
                value.operand(0),
                1,
                if signed {
                    Extension::Signed
                } else {
                    Extension::Unsigned
                },
            )]
        } else {
            Vec::new()
        };
        if parts.is_empty() {
            let total = self.terms.entry((value, extension)).or_default();
            *total = total.wrapping_add(scale);
        }
        for (part, factor, extension) in parts {
            self.add(
                layout,
                part,
                scale.wrapping_mul(factor),
                extension,
                depth - 1,
            );
        }
    }
}

/// Accesses of one kind and size whose addresses differ by constants, and which may be reordered.
struct Family<'c> {
    terms: HashMap<(Value<'c>, Extension), i64>,
    size: i64,
    /// In program order, each with its constant.
    members: Vec<(Value<'c>, i64)>,
}

impl<'c> Family<'c> {
    fn stores(&self) -> bool {
        self.members[0].0.is(LLVMStore)
    }

    fn admits(&self, other: &Self) -> bool {
        let offset = other.members[0].1;
        let fits =
            |&(_, at): &(Value<'c>, i64)| at != offset && at.wrapping_sub(offset) % self.size == 0;
        self.stores() == other.stores()
            && self.size == other.size
            && self.terms == other.terms
            && self.members.iter().all(fits)
    }

    /// Whether the members cannot be moved past `instruction`.
    fn is_ended_by(&self, instruction: Value<'c>) -> bool {
        let conflicts =
            has_side_effects(instruction) || (self.stores() && !is_arithmetic(instruction));
        conflicts && may_alias(instruction, self.members[0].0)
    }
}

/// Joins accesses throughout the analysed function, which leaves `analysis` out of date.
pub fn join_neighbours<'c>(builder: &Builder<'c>, analysis: &Analysis<'c>) {
    let mut runs = Vec::new();
    for block in &analysis.graph.blocks {
        let (mut open, mut closed) = (Vec::<Family<'c>>::new(), Vec::new());
        for instruction in block.instructions() {
            let mut new = family_of(analysis, instruction);
            let home = new
                .as_ref()
                .and_then(|new| open.iter().position(|family| family.admits(new)));
            if let Some(home) = home {
                let mut family = open.remove(home);
                family
                    .members
                    .extend(new.into_iter().flat_map(|new| new.members));
                new = Some(family);
            }
            closed.extend(open.extract_if(.., |family| family.is_ended_by(instruction)));
            open.extend(new);
        }
        runs.extend(
            closed
                .iter()
                .chain(&open)
                .flat_map(|family| runs_of(analysis, family)),
        );
    }
    for run in runs {
        join(builder, &run);
    }
}

fn family_of<'c>(analysis: &Analysis<'c>, access: Value<'c>) -> Option<Family<'c>> {
    let pointer =
        accessed_pointer(access).filter(|_| !access.is_atomic() && !access.is_volatile())?;
    let bits = accessed_type(access)
        .bits()
        .filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    let size = i64::from(bits / 8);
    if analysis
        .shape(pointer)
        .stride()
        .is_some_and(|stride| (-size..=size).contains(&stride))
    {
        return None;
    }
    let mut sum = Sum::default();
    sum.add(&analysis.layout, pointer, 1, Extension::None, 8);
    Some(Family {
        terms: sum.terms,
        size,
        members: vec![(access, sum.constant)],
    })
}

/// Splits a family into runs that each become one access. Loads may skip an element.
fn runs_of<'c>(analysis: &Analysis<'c>, family: &Family<'c>) -> Vec<Family<'c>> {
    let pointer = accessed_pointer(family.members[0].0).expect("an access");
    let stride = analysis
        .shape(pointer)
        .stride()
        .map_or(i64::MAX, i64::saturating_abs);
    let longest = stride.min(MOST_ELEMENTS * family.size);
    let widest_step = family.size * if family.stores() { 1 } else { 2 };
    let mut offsets: Vec<i64> = family.members.iter().map(|member| member.1).collect();
    offsets.sort_unstable();
    let mut ranges: Vec<std::ops::RangeInclusive<i64>> = Vec::new();
    for offset in offsets {
        match ranges.last_mut() {
            Some(range)
                if offset.saturating_sub(*range.end()) <= widest_step
                    && offset - range.start() + family.size <= longest =>
            {
                *range = *range.start()..=offset
            }
            _ => ranges.push(offset..=offset),
        }
    }
    let run = |range: std::ops::RangeInclusive<i64>| {
        let inside = family
            .members
            .iter()
            .filter(|member| range.contains(&member.1));
        let members = inside
            .map(|&(access, offset)| (access, offset - range.start()))
            .collect();
        Family {
            terms: HashMap::new(),
            size: family.size,
            members,
        }
    };
    ranges
        .into_iter()
        .map(run)
        .filter(|run| run.members.len() > 1)
        .collect()
}

/// Loads move up to the first of the run, and stores down to the last.
fn join<'c>(builder: &Builder<'c>, run: &Family<'c>) {
    let stores = run.stores();
    let (anchor, offset) = run.members[if stores { run.members.len() - 1 } else { 0 }];
    let element = accessed_type(anchor);
    let count = run
        .members
        .iter()
        .map(|member| member.1 / run.size + 1)
        .max()
        .unwrap_or(1);
    let ty = element.vector(count as u32);
    builder.position_before(anchor);
    let address = builder.const_offset(accessed_pointer(anchor).expect("an access"), -offset);
    if stores {
        let mut in_order = run.members.clone();
        in_order.sort_by_key(|member| member.1);
        let mut values = in_order
            .iter()
            .map(|(store, _)| builder.bitcast(store.operand(0), element));
        builder.store_aligned(put_together(builder, ty, &mut values), address, 1);
    } else {
        let whole = builder.load_aligned(ty, address, 1);
        for &(load, offset) in &run.members {
            let value = builder.extract_element(whole, int32(builder, offset / run.size));
            load.replace_all_uses_with(builder.bitcast(value, load.ty()));
        }
    }
    run.members.iter().for_each(|(access, _)| access.erase());
}
