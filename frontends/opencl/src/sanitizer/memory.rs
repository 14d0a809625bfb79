//! Commands that use a buffer or an image while it is mapped, or give it its first contents.

use std::ffi::c_void;
use std::sync::Weak;

use gantry_compiler::ArgumentInfo;
use gantry_findings::{Caller, Finding, Kind};
use gantry_program::sanitizer::written;

use super::handles;
use crate::boundary::Object;
use crate::lock;
use crate::objects::{Mapping, Memory, Storage};
use crate::rectangle::Rectangle;

/// A transfer reads or writes part of an object.
#[inline]
pub(crate) fn check_transfer(memory: &Memory, rectangle: &Rectangle, is_write: bool) {
    if !gantry_findings::is_on() {
        return;
    }
    if let Some(finding) = use_while_mapped(memory, rectangle, is_write, "a transfer") {
        gantry_findings::report(finding);
    }
    if is_write {
        note_written(memory, rectangle);
    }
}

/// The host or a transfer is going to write part of an object.
pub(crate) fn note_written(memory: &Memory, rectangle: &Rectangle) {
    if let (true, Storage::Buffer(buffer)) = (gantry_findings::is_on(), &memory.storage) {
        let start = memory.offset as u64;
        for row in rectangle.rows() {
            written::mark(buffer, start + row.start as u64..start + row.end as u64);
        }
    }
}

/// A launch of `kernel` has an object as an argument.
#[inline]
pub(crate) fn check_argument(memory: &Weak<Object<Memory>>, kernel: &str, argument: &ArgumentInfo) {
    if !gantry_findings::is_on() {
        return;
    }
    let name = &argument.name;
    // An earlier launch may still keep an object that the application has released.
    let Some(memory) = memory.upgrade().filter(|it| it.reference_count() > 0) else {
        let name = format!("the argument `{name}` of {kernel}");
        return handles::check_use::<Memory>(memory.as_ptr().cast::<c_void>(), &name);
    };
    let whole = Rectangle::bytes(0, memory.size);
    let is_write = argument.may_write && !memory.flags.has(opencl_sys::CL_MEM_READ_ONLY);
    if let Some(finding) =
        use_while_mapped(&memory, &whole, is_write, &format!("the argument `{name}`"))
    {
        gantry_findings::report(Finding {
            kernel: Some(kernel.to_owned()),
            object: Some(name.clone()),
            ..finding
        });
    }
}

/// Memory that is mapped for reading may still be read.
fn use_while_mapped(
    memory: &Memory,
    used: &Rectangle,
    is_write: bool,
    user: &str,
) -> Option<Finding> {
    let mut lineage = std::iter::successors(Some(memory), |it| {
        it.parent.as_ref().map(|parent| &***parent)
    });
    lineage.find_map(|mapped| {
        let collides = |it: &&Mapping| {
            (is_write || it.is_written) && memory.overlaps(used, mapped, &it.rectangle)
        };
        let mappings = lock(&mapped.mappings);
        let mapping = mappings.iter().find(collides)?;
        let (span, purpose) = (
            mapping.rectangle.span(),
            if mapping.is_written {
                "writing"
            } else {
                "reading"
            },
        );
        let action = if is_write { "writes" } else { "reads" };
        let message = format!(
            "{user} {action} a memory object whose bytes {} to {} are mapped for {purpose}",
            span.start,
            span.end - 1
        );
        Some(Finding {
            object_size: Some(mapped.size as u64),
            offset: Some(span.start as i64),
            size: Some(span.len() as u64),
            sides: vec![
                Caller::current().side("enqueued"),
                mapping.mapper.side("mapped"),
            ],
            ..Finding::new(Kind::UseWhileMapped, message)
        })
    })
}
