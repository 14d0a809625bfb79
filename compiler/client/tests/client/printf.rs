use gantry_compiler::printf::{self, Argument, Format, Value};
use proptest::prelude::*;

use crate::{bytes, seeded};

fn formats() -> Vec<Format> {
    let arguments = vec![
        Argument::Integer { bytes: 2, lanes: 3 },
        Argument::Literal(b"fixed".to_vec()),
        Argument::Pointer,
        Argument::Float { bytes: 2, lanes: 1 },
    ];
    vec![Format {
        text: None,
        arguments,
    }]
}

const RECORD: &[u8; 80] = b"\x50\0\0\0\0\0\0\0\
    \x0e\0\0\0\0\0\0\0%v3hd %s %s %f..\
    \x01\0\x02\0\xff\xff..\
    \x07\0\0\0\0\0\0\0\
    \x09\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0hi......\
    \0\xbe......";

fn buffer(records: &[u8]) -> Vec<u8> {
    let mut header = printf::empty_header(1000);
    header[..4].copy_from_slice(&(records.len() as u32).to_le_bytes());
    [&header, records].concat()
}

#[test]
fn a_record_is_as_documented() {
    let (buffer, formats) = (buffer(RECORD), formats());
    let records: Vec<_> = printf::records(&buffer, &formats).collect();
    let expected = [
        Value::Integer {
            bytes: 2,
            lanes: vec![1, 2, 0xffff],
        },
        Value::Pointer {
            address: 7,
            text: b"fixed",
        },
        Value::Pointer {
            address: 9,
            text: b"hi",
        },
        Value::Float { lanes: vec![-1.5] },
    ];
    assert_eq!(records.len(), 1);
    assert_eq!(records[0].format, b"%v3hd %s %s %f");
    assert_eq!(records[0].values, expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_end_at_the_first_damaged_one(size in 0..40u64, noise in bytes(64)) {
        let buffer = buffer(&[RECORD, &size.to_le_bytes()[..], &noise, RECORD].concat());
        prop_assert_eq!(printf::records(&buffer, &formats()).count(), 1);
    }
}
