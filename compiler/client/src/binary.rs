//! Program binaries: what users store, and every later release must load.
//!
//! Format 1, little-endian:
//!
//! | Bytes | Field |
//! |---|---|
//! | 8 | `GANTRYPB` |
//! | 4 | format version |
//! | 8 | length of the sections |
//! | ... | sections: a 4-byte tag, an 8-byte length, the contents |
//! | 32 | BLAKE3 hash of all that comes before |
//!
//! A reader must understand every section whose tag starts with a capital letter, and skips others
//! that it does not know. So the format grows by new sections, with no new version.
//!
//! | Tag | Contents |
//! |---|---|
//! | `KIND` | one byte: 1 object, 2 library, 3 executable |
//! | `OPTS` | the bytes of the options, as given |
//! | `LLVM` | `spir64` bitcode in which built-in functions are still only declared |

use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 8] = b"GANTRYPB";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 20;

/// A program in its portable form, which any device of any later release can be given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramBinary {
    pub kind: BinaryKind,
    /// The options of the step that made it.
    pub options: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub bitcode: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error("these bytes are not a Gantry program binary")]
    NotABinary,
    #[error("the program binary has format {0}, which needs a newer Gantry")]
    NewerFormat(u32),
    #[error("the program binary has a section {0:?}, which needs a newer Gantry")]
    NewerSection(String),
    #[error("the program binary is cut short")]
    Truncated,
    #[error("the program binary is damaged: its checksum is wrong")]
    Checksum,
    #[error("the program binary has no valid {0} section")]
    BadSection(&'static str),
}

impl ProgramBinary {
    /// A hash of its code.
    pub fn digest(&self) -> [u8; 32] {
        blake3::hash(&self.bitcode).into()
    }

    pub fn encode(&self) -> Vec<u8> {
        seal(&[
            (b"KIND", &[self.kind as u8]),
            (b"OPTS", &self.options),
            (b"LLVM", &self.bitcode),
        ])
    }

    /// Reads a binary. Bytes after its end are ignored, since programs pad what they store.
    pub fn decode(bytes: &[u8]) -> Result<Self, BinaryError> {
        let mut sections = unseal(bytes)?;
        let (mut kind, mut options, mut bitcode) = (None, None, None);
        while !sections.is_empty() {
            let tag: [u8; 4] = take_array(&mut sections)?;
            let length = u64::from_le_bytes(take_array(&mut sections)?);
            let contents = take(&mut sections, length)?;
            match &tag {
                b"KIND" => kind = decode_kind(contents),
                b"OPTS" => options = Some(contents.to_vec()),
                b"LLVM" => bitcode = Some(contents.to_vec()),
                [b'A'..=b'Z', ..] => {
                    return Err(BinaryError::NewerSection(tag.escape_ascii().to_string()));
                }
                _ => {}
            }
        }
        Ok(Self {
            kind: kind.ok_or(BinaryError::BadSection("KIND"))?,
            options: options.ok_or(BinaryError::BadSection("OPTS"))?,
            bitcode: bitcode.ok_or(BinaryError::BadSection("LLVM"))?,
        })
    }
}

fn decode_kind(contents: &[u8]) -> Option<BinaryKind> {
    match contents {
        [1] => Some(BinaryKind::Object),
        [2] => Some(BinaryKind::Library),
        [3] => Some(BinaryKind::Executable),
        _ => None,
    }
}

/// Puts the header before `sections` and the checksum after them.
fn seal(sections: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let length: usize = sections.iter().map(|(_, data)| 12 + data.len()).sum();
    let mut bytes = Vec::with_capacity(HEADER_BYTES + length + blake3::OUT_LEN);
    bytes.extend_from_slice(MAGIC);
    bytes.extend_from_slice(&VERSION.to_le_bytes());
    bytes.extend_from_slice(&(length as u64).to_le_bytes());
    for &(tag, contents) in sections {
        bytes.extend_from_slice(tag);
        bytes.extend_from_slice(&(contents.len() as u64).to_le_bytes());
        bytes.extend_from_slice(contents);
    }
    let checksum = blake3::hash(&bytes);
    bytes.extend_from_slice(checksum.as_bytes());
    bytes
}

/// Checks the header and the checksum, and returns the sections between them.
fn unseal(bytes: &[u8]) -> Result<&[u8], BinaryError> {
    let mut rest = bytes.strip_prefix(MAGIC).ok_or(BinaryError::NotABinary)?;
    match u32::from_le_bytes(take_array(&mut rest)?) {
        0 => return Err(BinaryError::NotABinary),
        VERSION => {}
        newer => return Err(BinaryError::NewerFormat(newer)),
    }
    let length = u64::from_le_bytes(take_array(&mut rest)?);
    let sections = take(&mut rest, length)?;
    let checksum: [u8; blake3::OUT_LEN] = take_array(&mut rest)?;
    if blake3::hash(&bytes[..HEADER_BYTES + sections.len()]) != checksum {
        return Err(BinaryError::Checksum);
    }
    Ok(sections)
}

fn take<'a>(bytes: &mut &'a [u8], count: u64) -> Result<&'a [u8], BinaryError> {
    let count = usize::try_from(count).map_err(|_| BinaryError::Truncated)?;
    bytes.split_off(..count).ok_or(BinaryError::Truncated)
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], BinaryError> {
    let (array, rest) = bytes.split_first_chunk().ok_or(BinaryError::Truncated)?;
    *bytes = rest;
    Ok(*array)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_extra_section(tag: &[u8; 4]) -> Result<ProgramBinary, BinaryError> {
        ProgramBinary::decode(&seal(&[
            (b"KIND", &[2]),
            (tag, b"from the future"),
            (b"OPTS", b"-w"),
            (b"LLVM", b"BC"),
        ]))
    }

    #[test]
    fn an_unknown_optional_section_is_skipped() {
        assert_eq!(with_extra_section(b"note").unwrap().bitcode, b"BC");
    }

    #[test]
    fn an_unknown_required_section_is_named() {
        let error = with_extra_section(b"SPRV").unwrap_err();
        assert_eq!(error, BinaryError::NewerSection("SPRV".into()));
    }
}
