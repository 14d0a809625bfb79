//! AMD's machine code, read as text.

use gantry_abi::GANTRY_IMAGE_AMDGPU;
use gantry_compiler::Target;

use crate::support::{build, executable, repository};

fn target(processor: &str, features: &str) -> Target {
    let mut target =
        Target::for_device(GANTRY_IMAGE_AMDGPU, u64::MAX, processor, features).unwrap();
    target.as_assembly = true;
    target
}

fn assembly(source: impl AsRef<[u8]>, processor: &str) -> String {
    String::from_utf8(executable(source, "-cl-std=CL3.0", &target(processor, "")).image).unwrap()
}

/// The instructions and the descriptor of `gantry_kernel_NAME`.
fn entry<'a>(assembly: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = assembly.split_once(&format!("\ngantry_kernel_{name}:"))?;
    Some(rest.split_once(".end_amdhsa_kernel").unwrap().0)
}

#[test]
fn a_tile_of_doubles_stays_in_registers_if_its_group_is_small() {
    let source = std::fs::read(repository().join("tests/sim/amd/programs/tile.cl")).unwrap();
    for processor in ["gfx906", "gfx90a", "gfx942"] {
        let text = assembly(&source, processor);
        let has_no_scratch = |code: &str| code.contains(".amdhsa_private_segment_fixed_size 0\n");
        assert!(has_no_scratch(entry(&text, "k.small").unwrap()), "{text}");
        assert!(!has_no_scratch(entry(&text, "k").unwrap()), "{text}");
        assert!(text.contains(".max_flat_workgroup_size: 1024"), "{text}");
    }
}

#[test]
fn a_plain_kernel_has_one_entry() {
    let source = "kernel void k(global int *p, local int *l) { atomic_add(p, atomic_max(l, 2)); }";
    let text = assembly(source, "gfx90a");
    assert_eq!(text.matches(".amdhsa_kernel ").count(), 1, "{text}");
}

#[test]
fn atomics_on_device_memory_are_single_instructions() {
    let source = "global int counter;
        void lower(int *p, int x) { atomic_fetch_min((atomic_int *)p, x); }
        kernel void k(global int *p, global int *q, global ulong *wide, int n) {
            int x = get_global_id(0);
            p += x, q += x, wide += x;
            atomic_max(p, x), atomic_or(n ? p + 1 : q, x), atomic_dec(p + 2), lower(p + 3, x);
            for (global int *each = q; each < q + n; each++)
                atomic_and(each, x);
            atomic_xor(&counter, x), atom_max(wide, (ulong)x);
        }";
    for processor in ["gfx906", "gfx90a", "gfx1030"] {
        let text = assembly(source, processor);
        let fast = entry(&text, "k.device").unwrap();
        assert!(!fast.contains("cmpswap"), "{fast}");
        for operation in ["smax", "or", "smin", "and", "xor", "umax_x2"] {
            assert!(fast.contains(&format!("_atomic_{operation} ")), "{fast}");
        }
        let general = entry(&text, "k").unwrap();
        assert!(general.contains("cmpswap") && !general.contains("_atomic_smax"));
    }
}

#[test]
fn a_pointer_from_elsewhere_may_lead_to_the_host() {
    let pointers = [
        "*(global int *global *)p",
        "(global int *)number",
        "holder.pointer",
        "number ? p : holder.pointer",
    ];
    for pointer in pointers {
        let source = format!(
            "typedef struct {{ global int *pointer; }} Holder;
            kernel void k(global int *p, ulong number, Holder holder) {{
                atomic_or(p + 9, holder.pointer != 0), atomic_max({pointer}, 1);
            }}"
        );
        let text = assembly(source, "gfx90a");
        let fast = entry(&text, "k.device").unwrap();
        assert!(
            fast.contains("_atomic_or ") && !fast.contains("_atomic_smax"),
            "{fast}"
        );
    }
}

#[test]
fn a_sub_group_is_a_wave() {
    let source = "kernel void k(global int *p) {
        p[0] = 1000 * get_max_sub_group_size(), p[1] = sub_group_shuffle(get_local_id(0), p[get_local_id(0)]);
    }";
    for (processor, lanes) in [("gfx90a", 64), ("gfx1030", 32), ("gfx1201", 32)] {
        let text = assembly(source, processor);
        assert_eq!(target(processor, "").properties.sub_group_size, lanes);
        assert!(
            text.contains(&format!(".wavefront_size: {lanes}")),
            "{text}"
        );
        assert!(text.contains(&format!("{:#x}", 1000 * lanes)), "{text}");
        assert!(text.contains("ds_bpermute_b32"), "{text}");
    }
}

#[test]
fn the_processors_are_llvms_and_a_later_one_gets_generic_code() {
    let source = "kernel void k(global int *p) { *p = 1; }";
    assert!(assembly(source, "gfx1250").contains("amdhsa--gfx1250"));
    for unknown in ["gfx803", "gfx1199"] {
        let error = build(source, "", &target(unknown, "")).unwrap_err();
        assert!(error.log.contains(&format!("processor '{unknown}'")));
    }

    let mut later = target("gfx1199", "generic=gfx11-generic");
    later.as_assembly = false;
    let object = executable(source, "", &later).image;
    let names_generic = |bytes: &[u8]| bytes == b"--gfx11-generic";
    assert!(object.windows(15).any(names_generic));
    let (abi_version, code_object_v6) = (object[8], 4);
    assert_eq!(abi_version, code_object_v6);
}

#[test]
fn dot_products_use_the_instructions_that_a_processor_has() {
    let source = "kernel void k(global uint *p) {
        p += 8 * get_global_id(0);
        p[0] = dot_4x8packed_uu_uint(p[2], p[3]);
        p[1] = dot_4x8packed_su_int(p[4], p[5]);
    }";
    for (processor, count) in [("gfx902", 0), ("gfx90a", 1), ("gfx1030", 1), ("gfx1100", 2)] {
        let text = assembly(source, processor);
        let code = entry(&text, "k").unwrap();
        assert_eq!(code.matches("v_dot4").count(), count, "{code}");
    }
}

#[test]
fn an_atomic_sum_of_floats_is_one_instruction_on_cdna() {
    let source = "kernel void k(global atomic_float *p, float x) {
        atomic_fetch_add_explicit(p + get_global_id(0), x, memory_order_relaxed);
    }";
    for processor in ["gfx90a", "gfx942"] {
        assert!(assembly(source, processor).contains("global_atomic_add_f32"));
    }
}
