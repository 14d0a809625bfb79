//! Takes text from the forms in which editors save it to the one that Clang reads.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
/// Ctrl-Z, with which DOS tools end a file.
const END_OF_FILE: u8 = 0x1a;

/// Every line keeps its number. The result ends in a NUL, as Clang needs.
pub fn for_clang(text: &[u8]) -> Vec<u8> {
    // The last byte of UTF-16 may have been taken for a terminator, and dropped.
    let padding = &[0][..text.len() % 2];
    let mut decoded = Vec::new();
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(text.chain(padding))
        .read_to_end(&mut decoded)
        .expect("reading a slice cannot fail");
    while let Some(&(0 | END_OF_FILE)) = decoded.last() {
        decoded.pop();
    }

    // A program that is joined from several files has a byte order mark where each began.
    let mut plain = Vec::with_capacity(decoded.len() + 1);
    for line in decoded.split_inclusive(|&byte| byte == b'\n') {
        plain.extend_from_slice(line.strip_prefix(UTF8_MARK).unwrap_or(line));
    }
    plain.push(0);
    plain
}
