//! Tests of what the client parses. None needs the compiler.

mod assumptions;
mod binary;
mod cache;
mod options;
mod printf;
mod protocol;

use gantry_compiler::protocol::Product;
use gantry_compiler::{BinaryKind, Output, ProgramBinary};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 0..most)
}

fn binaries() -> impl Strategy<Value = ProgramBinary> {
    let kinds = prop::sample::select(
        &[
            BinaryKind::Object,
            BinaryKind::Library,
            BinaryKind::Executable,
        ][..],
    );
    (kinds, bytes(20), bytes(200)).prop_map(|(kind, options, bitcode)| ProgramBinary {
        kind,
        options,
        bitcode,
    })
}

fn products() -> impl Strategy<Value = Product> {
    (".{0,20}", binaries()).prop_map(|(log, binary)| {
        Product::Program(Box::new(Output {
            log,
            binary,
            executable: None,
            origin: None,
        }))
    })
}
