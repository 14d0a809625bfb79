//! Takes text from the forms in which editors save it to the one that Clang reads.

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
/// Ctrl-Z, with which DOS tools end a file.
const END_OF_FILE: &[u8] = b"\x1a";

/// Every line keeps its number. The result ends in a NUL, as Clang needs.
pub fn for_clang(text: &[u8]) -> Vec<u8> {
    let decoded = from_utf16(text);
    let text = decoded.as_ref().map_or(text, String::as_bytes);
    let text = text.strip_suffix(END_OF_FILE).unwrap_or(text);
    // A program that is joined from several files has a byte order mark where each began.
    let mut plain = Vec::with_capacity(text.len() + 1);
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        plain.extend_from_slice(line.strip_prefix(UTF8_MARK).unwrap_or(line));
    }
    plain.push(0);
    plain
}

/// `None` unless the text starts with the byte order mark of UTF-16.
fn from_utf16(text: &[u8]) -> Option<String> {
    let unit_from = match text {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return None,
    };
    // A final zero byte may have been taken for a terminator, and dropped.
    let unit = |pair: &[u8]| unit_from([pair[0], pair.get(1).copied().unwrap_or(0)]);
    let units: Vec<u16> = text.chunks(2).map(unit).collect();
    Some(String::from_utf16_lossy(&units))
}
