use std::process::Command;

use proptest::prelude::*;

use super::{Width, metadata, read};

const TABLES: &str = "constant int a[3] = {11, 22, 33}; constant int *constant rows[2] = {a, a + 2};
                      kernel void k() { local int tile[104]; tile[get_local_id(1)] = *rows[get_local_id(0)];
                                        barrier(CLK_LOCAL_MEM_FENCE); *(global int *)64 = tile[get_local_id(2)]; }";

/// A zebin from Intel's tools alone, so that none of it is Gantry's work.
fn compile(source: &str, device: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.cl"), source).unwrap();
    let output = Command::new("ocloc")
        .args("compile -q -file k.cl --format zebin -output k -output_no_suffix -device".split(' '))
        .args([
            device,
            "-options",
            "-cl-intel-greater-than-4GB-buffer-required",
        ])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    std::fs::read(folder.path().join("k")).unwrap()
}

#[test]
fn slots_lead_to_what_the_source_points_at() {
    for (device, widths) in [
        ("skl", &[Width::Whole][..]),
        ("tgllp", &[Width::LowHalf, Width::HighHalf]),
    ] {
        let program = read(&compile(TABLES, device)).unwrap();
        let (code, kernel) = &program.kernels["k"];
        assert_eq!(
            (
                kernel.static_local_bytes,
                kernel.has_barrier,
                kernel.local_id_dimensions
            ),
            (416, true, 3)
        );
        assert!(!program.has_variables);

        let is_in_code = |offset: u64| offset / 4096 == u64::from(*code) / 4096;
        let in_code: Vec<_> = program
            .slots
            .iter()
            .filter(|slot| is_in_code(slot.offset))
            .collect();
        assert_eq!(
            in_code.iter().map(|slot| slot.width).collect::<Vec<_>>(),
            widths
        );
        let rows = in_code[0].target;
        for (offset, value) in [(rows, 11), (rows + 8, 33)] {
            let slot = program
                .slots
                .iter()
                .find(|slot| slot.offset == offset)
                .unwrap();
            assert_eq!(program.bytes[slot.target as usize], value);
        }
    }
}

#[test]
fn an_undefined_symbol_is_named() {
    let file = compile("void absent(void); kernel void k() { absent(); }", "skl");
    assert_eq!(
        read(&file).unwrap_err().to_string(),
        "undefined symbol 'absent'"
    );
}

#[test]
fn a_demand_for_unfused_units_is_read() {
    let text = "version: '1.20'
kernels:
  - {name: a, execution_env: {simd_size: 16, require_disable_eufusion: true}}
  - {name: b, execution_env: {simd_size: 16}}";
    let kernels = metadata::read(text).unwrap();
    assert!(kernels[0].1.needs_unfused_units && !kernels[1].1.needs_unfused_units);
}

#[test]
fn an_input_that_would_be_left_unset_is_named() {
    let text = "version: '1.20'
kernels:
  - name: k
    execution_env: {simd_size: 16}
    payload_arguments: [{arg_type: sync_buffer, offset: 32, size: 8}]";
    let error = metadata::read(text).unwrap_err().to_string();
    assert_eq!(error, "k: it needs the unknown input 'sync_buffer'");
}

#[test]
fn a_damaged_file_is_refused_or_stays_within_its_block() {
    let file = compile(TABLES, "skl");
    let damage = prop::collection::vec((0..file.len(), any::<u8>()), 1..12);
    let config = ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    };
    proptest!(config, |(changes in damage)| {
        let mut damaged = file.clone();
        changes.into_iter().for_each(|(offset, byte)| damaged[offset] = byte);
        if let Ok(program) = read(&damaged) {
            let size = program.bytes.len() as u64;
            prop_assert!(program.slots.iter().all(|slot| slot.offset + 8 <= size));
            prop_assert!(program.kernels.values().all(|(code, _)| u64::from(*code) < size));
        }
    });
}
