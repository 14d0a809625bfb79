//! The little that is read from LLVM assembly directly. The build script shares this file.

/// The byte ranges of the global symbols (`@name`) and named types (`%struct.name`) in `text`,
/// with their sigils. The library's text holds no quoted names.
pub fn references(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let is_in_name = |each: char| each.is_ascii_alphanumeric() || "_.$".contains(each);
    // A string can only be the rest of a one-line constant.
    let code = if text.starts_with('@') {
        text.split('"').next().unwrap_or(text)
    } else {
        text
    };
    code.match_indices(['@', '%'])
        .filter_map(move |(start, sigil)| {
            let name = &code[start + 1..];
            let is_global =
                sigil == "@" || name.starts_with("struct.") || name.starts_with("union.");
            let length = is_global.then(|| name.find(|each| !is_in_name(each)))?;
            Some(start..start + 1 + length.unwrap_or(name.len()))
        })
}

/// If `text` starts with one of OpenCL's opaque types: its length, and the type that stands for
/// it. An image is a pointer to its descriptor, a sampler is its bits, and an event is unused.
pub fn plain_type(text: &str) -> Option<(usize, &'static str)> {
    let name = text.strip_prefix("target(\"spirv.")?;
    let plain = if name.starts_with("Sampler") {
        "i32"
    } else {
        "ptr"
    };
    Some((text.find(')')? + 1, plain))
}
