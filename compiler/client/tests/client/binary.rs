use gantry_compiler::{BinaryError, BinaryKind, ProgramBinary};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{binaries, bytes, seeded};

/// Puts a valid header and checksum around any sections.
fn sealed(version: u32, sections: &[u8]) -> Vec<u8> {
    let length = (sections.len() as u64).to_le_bytes();
    let body = [b"GANTRYPB", &version.to_le_bytes()[..], &length, sections].concat();
    [&body[..], blake3::hash(&body).as_bytes()].concat()
}

#[test]
fn format_1_is_as_documented() {
    let stored = sealed(
        1,
        b"KIND\x01\0\0\0\0\0\0\0\x03OPTS\x02\0\0\0\0\0\0\0-wLLVM\x03\0\0\0\0\0\0\0abc",
    );
    let binary = ProgramBinary {
        kind: BinaryKind::Executable,
        options: "-w".into(),
        bitcode: b"abc".to_vec(),
    };
    assert_eq!(binary.encode(), stored);
    assert_eq!(ProgramBinary::decode(&stored), Ok(binary));
}

#[test]
fn each_fault_is_named() {
    assert_eq!(
        ProgramBinary::decode(b"\x7fELF"),
        Err(BinaryError::NotABinary)
    );
    assert_eq!(
        ProgramBinary::decode(&sealed(2, b"")),
        Err(BinaryError::NewerFormat(2))
    );
    assert_eq!(
        ProgramBinary::decode(&sealed(1, b"")),
        Err(BinaryError::BadSection("KIND"))
    );
    let endless = sealed(1, b"LLVM\xff\xff\xff\xff\xff\xff\xff\xff");
    assert_eq!(ProgramBinary::decode(&endless), Err(BinaryError::Truncated));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn round_trips_even_when_padded(binary in binaries(), padding in bytes(8)) {
        prop_assert_eq!(ProgramBinary::decode(&[binary.encode(), padding].concat()), Ok(binary));
    }

    #[test]
    fn any_change_or_cut_is_refused(binary in binaries(), place: Index, flip in 1..=255u8) {
        let mut stored = binary.encode();
        let place = place.index(stored.len());
        prop_assert!(ProgramBinary::decode(&stored[..place]).is_err());
        stored[place] ^= flip;
        prop_assert!(ProgramBinary::decode(&stored).is_err());
    }

    #[test]
    fn noise_under_a_good_checksum_is_refused(sections in bytes(60)) {
        prop_assert!(ProgramBinary::decode(&sealed(1, &sections)).is_err());
    }
}
