//! Code that is generated after the build: for single kernels, and for specialisations.

use gantry_compiler::{Error, Executable, Specialisation, Target, generate};

use crate::support::{build, executable, ptx, x86};

const THREE_KERNELS: &str = "kernel void first(global int *p) { *p = 1; }
    kernel void second(global int *p) { *p = 2; }
    kernel void third(global int *p) { *p = 3; }";

fn in_stages(target: Target) -> Target {
    Target {
        in_stages: true,
        ..target
    }
}

fn specialised_ptx(source: &str, items: u32, swaps_axes: bool) -> Result<String, Error> {
    let target = in_stages(ptx("sm_90"));
    let Executable {
        intermediate,
        kernels,
        ..
    } = executable(source, "-cl-std=CL3.0", &target);
    let wanted = Specialisation {
        group: [32, 8, 1],
        items,
        axis: 1,
        swaps_axes,
        pointer_alignment: 16,
        is_forced: false,
    };
    let image = generate(&intermediate, kernels[..1].to_vec(), Some(wanted), &target)?;
    Ok(String::from_utf8(image).unwrap())
}

#[test]
fn only_the_kernel_that_is_asked_for_gets_code() {
    let target = in_stages(x86());
    let built = executable(THREE_KERNELS, "", &target);
    assert!(built.image.is_empty());
    let image = generate(
        &built.intermediate,
        built.kernels[1..2].to_vec(),
        None,
        &target,
    )
    .unwrap();
    let object = gantry_loader::Object::load(&image).unwrap();
    let has = |name| object.symbol(&format!("__gantry_kernel_{name}")).is_some();
    assert_eq!(["first", "second", "third"].map(has), [false, true, false]);
}

#[test]
fn a_fault_in_any_kernel_still_fails_the_build() {
    let faulty = "kernel void fourth(global int *p) { *p = (long)__builtin_alloca(*p); }";
    let error = build(format!("{THREE_KERNELS}{faulty}"), "", &in_stages(x86())).unwrap_err();
    assert!(error.log.contains("variable length"), "{error}");
}

#[test]
fn a_gpu_thread_loads_for_all_its_items_before_it_stores() {
    let source = "kernel void k(global float *to, global float *from, int n) {
        int at = get_global_id(1) * n + get_global_id(0);
        to[at] = from[at] * from[0] + 1;
    }
    kernel void other(volatile global int *p) { *p = 1; }";
    let text = specialised_ptx(source, 4, false).unwrap();
    let (loads, stores) = text.split_at(text.find("st.global").unwrap());
    let counts = [
        loads.matches("ld.global").count(),
        stores.matches("st.global").count(),
    ];
    assert_eq!(counts, [5, 4], "{text}");
    assert!(!text.contains("gantry_kernel_other"));
}

#[test]
fn aligned_pointers_let_neighbouring_words_move_together() {
    let source = "typedef struct { global int *inner; } Holder;
    kernel void k(global int *to, Holder from) {
        size_t at = 4 * get_global_id(0);
        int words[] = {from.inner[at], from.inner[at + 1], from.inner[at + 2], from.inner[at + 3]};
        for (int i = 0; i < 4; i++) to[at + i] = words[i] * i;
    }";
    let text = specialised_ptx(source, 1, false).unwrap();
    let counts = ["st.global.v4", "ld.global.v"].map(|each| text.matches(each).count());
    assert_eq!(counts, [1, 0], "{text}");
}

#[test]
fn axes_are_swapped_only_where_memory_runs_along_y() {
    let kernel = |row, column| {
        format!(
            "kernel void k(global int *p, int n) {{ p[get_global_id({row}) * n + get_global_id({column})] = 1; }}"
        )
    };
    assert!(specialised_ptx(&kernel(0, 1), 1, true).is_ok());
    let error = specialised_ptx(&kernel(1, 0), 1, true).unwrap_err();
    assert!(error.log.contains("not contiguous"), "{error}");
}

#[test]
fn a_gpu_kernel_that_could_tell_is_not_specialised() {
    for (value, cause) in [
        ("sub_group_any(*p > 0)", "sub-groups"),
        (
            "({ int id; __asm__(\"mov.u32 %0, %%tid.x;\" : \"=r\"(id)); id; })",
            "assembly",
        ),
        ("*p / get_local_size(0)", "round"),
    ] {
        let source = format!("kernel void k(global float *p) {{ p[get_global_id(0)] = {value}; }}");
        let error = specialised_ptx(&source, 1, false).unwrap_err();
        assert!(error.log.contains(cause), "{value}: {error}");
    }
}
