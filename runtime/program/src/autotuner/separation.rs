//! Tests whether a launch's buffers could alias.

use gantry_compiler::KernelInfo;
use gantry_core::{Arguments, Binding};

/// Whether, in a prepared launch, each of the kernel's pointers is null or bound, and no buffer that
/// it may write shares memory with another argument.
pub(super) fn are_separate(arguments: &Arguments, kernel: &KernelInfo) -> bool {
    let address = |offset: u32| {
        let bytes = arguments.bytes().get(offset as usize..)?.first_chunk()?;
        Some(u64::from_ne_bytes(*bytes))
    };
    // Programs reach beyond a sub-buffer into its neighbours, so the whole buffer counts.
    let extent = |(offset, Binding { region, .. }): (u32, &Binding)| {
        let start = address(offset).unwrap_or(0).wrapping_sub(region.offset);
        start..start.saturating_add(region.buffer.size())
    };
    let is_written =
        |offset| (kernel.arguments.iter()).any(|it| it.offset == offset && it.may_write);
    let collide = |first: (u32, &Binding), second: (u32, &Binding)| {
        (is_written(first.0) || is_written(second.0))
            && extent(first).start < extent(second).end
            && extent(second).start < extent(first).end
    };
    let is_known =
        |offset| arguments.bindings().any(|(at, _)| at == offset) || address(offset) == Some(0);
    let earlier = |index| arguments.bindings().take(index);
    kernel.pointer_offsets().all(is_known)
        && arguments.reached().is_empty()
        && !(arguments.bindings().enumerate())
            .any(|(index, first)| earlier(index).any(|second| collide(first, second)))
}
