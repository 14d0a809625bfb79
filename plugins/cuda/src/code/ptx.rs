//! What the text of PTX says about kernels, for a driver that describes only those that it has loaded.

use std::collections::HashMap;

/// A thread has at most 255 registers, and a block 65,536.
const ALWAYS_FITTING_THREADS: u32 = 256;

/// For each kernel, a group size that it allows however many registers the driver has given it.
pub(super) fn sure_group_sizes(parts: &[&[u8]]) -> HashMap<String, u32> {
    const KEYWORD: &[u8] = b".entry ";
    let entries = parts.iter().flat_map(|part| {
        memchr::memmem::find_iter(part, KEYWORD).map(|start| &part[start + KEYWORD.len()..])
    });
    entries.filter_map(read_entry).collect()
}

/// `text` starts as `name(parameters) .maxntid 16, 16, 1 {`, perhaps without the directive.
fn read_entry(text: &[u8]) -> Option<(String, u32)> {
    let header = str::from_utf8(&text[..memchr::memchr(b'{', text)?]).ok()?;
    let (name, rest) = header.split_once('(')?;
    let declared = rest.split_once(".maxntid").and_then(|(_, extents)| {
        let mut extents = extents.split('.').next()?.split(',');
        extents.try_fold(1_u32, |size, it| size.checked_mul(it.trim().parse().ok()?))
    });
    let size = declared.unwrap_or(ALWAYS_FITTING_THREADS);
    Some((name.trim().into(), size))
}
