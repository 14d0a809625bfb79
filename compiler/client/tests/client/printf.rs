use gantry_compiler::printf::{self, Argument, Format, Value};
use proptest::prelude::*;

use crate::{bytes, seeded};

fn formats() -> Vec<Format> {
    let arguments = vec![
        Argument::Integer { bytes: 2, lanes: 3 },
        Argument::Literal(b"fixed".to_vec()),
        Argument::Text,
        Argument::Float { bytes: 2, lanes: 1 },
    ];
    let text = b"%v3hd %s %s %f".to_vec();
    vec![Format { text, arguments }]
}

const RECORD: &[u8; 40] =
    b"\x28\0\0\0\0\0\0\0\x01\0\x02\0\xff\xff..\x02\0\0\0\0\0\0\0hi......\0\xbe......";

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
        Value::Text(b"fixed"),
        Value::Text(b"hi"),
        Value::Float { lanes: vec![-1.5] },
    ];
    assert_eq!(records.len(), 1);
    assert_eq!(records[0].values, expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_end_at_the_first_damaged_one(size in 0..64u64, noise in bytes(64)) {
        let buffer = buffer(&[RECORD, &size.to_le_bytes()[..], &noise, RECORD].concat());
        prop_assert_eq!(printf::records(&buffer, &formats()).count(), 1);
    }
}
