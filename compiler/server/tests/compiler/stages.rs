//! Code that is generated after the build: for single kernels, and for specialisations.

use gantry_compiler::{
    Assumptions, Effort, Error, Executable, Generated, Generator, Grouping, KnownInteger, Lanes,
    Specialisation, Target, Vectors,
};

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

fn generated(source: &str, target: Target, wanted: Specialisation) -> Result<Generated, Error> {
    let target = in_stages(target);
    let Executable {
        intermediate,
        kernels,
        ..
    } = executable(source, "-cl-std=CL3.0", &target);
    Generator::new(intermediate.unwrap(), target)?.generate(&kernels[0], &wanted)
}

fn specialised(source: &str, target: Target, wanted: Specialisation) -> Result<Vec<u8>, Error> {
    generated(source, target, wanted).map(|code| code.image)
}

fn assuming(assumptions: Assumptions) -> Specialisation {
    Specialisation {
        grouping: Some(Grouping::fixed([1, 1, 1])),
        assumptions,
        effort: Effort::IfPromising,
        ..Specialisation::default()
    }
}

/// Separate buffers, and a value for the third argument.
fn knowing(value: u64) -> Specialisation {
    assuming(Assumptions {
        constants: vec![KnownInteger { argument: 2, value }],
        has_separate_buffers: true,
        ..Assumptions::default()
    })
}

fn specialised_ptx(source: &str, items: u32, swaps_axes: bool) -> Result<String, Error> {
    let aligned = Assumptions {
        has_aligned_pointers: true,
        ..Assumptions::default()
    };
    let wanted = Specialisation {
        grouping: Some(Grouping {
            group: [32, 8, 1],
            items,
            axis: 1,
            swaps_axes,
        }),
        ..assuming(aligned)
    };
    specialised(source, ptx("sm_90"), wanted).map(|image| String::from_utf8(image).unwrap())
}

fn with_three_arguments(body: &str) -> String {
    format!(
        "kernel void k(global float *to, global float *from, int n) {{ int i = get_global_id(0); {body} }}"
    )
}

fn ptx_knowing(value: u64, body: &str) -> String {
    let image = specialised(&with_three_arguments(body), ptx("sm_90"), knowing(value));
    String::from_utf8(image.unwrap()).unwrap()
}

#[test]
fn a_sum_in_a_separate_buffer_stays_in_a_register() {
    let text = ptx_knowing(
        1000,
        "for (int k = 0; k < n; k++) to[i] += from[k * n + i / n];",
    );
    assert_eq!(text.matches("st.global").count(), 1, "{text}");
    assert!(
        text.contains("ld.global.nc") && !text.contains("div."),
        "{text}"
    );
}

#[test]
fn a_loop_of_the_work_items_own_length_has_several_loads_in_flight() {
    let text = ptx_knowing(
        1 << 20,
        "float sum = 0; for (int k = i + 1; k < n; k++) sum += from[k]; to[i] = sum;",
    );
    assert!(text.matches("ld.global").count() >= 4, "{text}");
}

#[test]
fn a_loop_whose_load_all_work_items_share_is_left_to_the_driver() {
    let text = ptx_knowing(
        1 << 20,
        "float x = i; for (int k = 0; k < as_int(to[0]); k++) { float d = from[k] - x;
         x += d * rsqrt(d * d + 1) * (d + 3) * (d + 5) * (d + 7) * (d + 9) * (d + 11); } to[i] = x;",
    );
    assert!(text.matches("ld.global").count() < 4, "{text}");
}

#[test]
fn a_version_that_starts_early_reads_nothing_as_unchanging() {
    let uses = |body| {
        let text = ptx_knowing(9, body);
        ["griddepcontrol.wait", "ld.global.nc"].map(|each| text.contains(each))
    };
    assert_eq!(uses("to[i] = from[i];"), [true, false]);
    assert_eq!(
        uses("for (int k = 0; k < n; k++) to[i] += from[k];"),
        [false, true]
    );
}

#[test]
fn separate_buffers_are_still_read_again_after_a_barrier() {
    let text = ptx_knowing(
        1,
        "float old = to[n]; barrier(CLK_GLOBAL_MEM_FENCE); to[i] = old;
        barrier(CLK_GLOBAL_MEM_FENCE); from[i] = to[n] + to[i];",
    );
    assert_eq!(text.matches("ld.global.b32").count(), 3, "{text}");
}

#[test]
fn a_write_through_a_stored_pointer_may_reach_any_buffer() {
    let text = ptx_knowing(
        1,
        "for (int k = 0; k < i; k++) *((global float *global *)to)[k] = from[k];",
    );
    assert!(!text.contains("ld.global.nc"), "{text}");
}

#[test]
fn a_gpu_still_divides_by_a_known_float_and_by_zero() {
    let text = ptx_knowing(3, "to[i] = from[i] / n;");
    let division = text.lines().find(|line| line.contains("div.full"));
    assert!(!division.expect(&text).contains("0f"), "{text}");
    let text = ptx_knowing(0, "to[i] = i / n; from[i] = 1;");
    assert_eq!(text.matches("st.global").count(), 2, "{text}");
}

#[test]
fn a_cpu_builds_for_known_arguments_only_if_they_save_work() {
    let wanted = Specialisation {
        grouping: None,
        ..knowing(3)
    };
    let build = |body| specialised(&with_three_arguments(body), x86(), wanted.clone());
    assert!(build("to[i] = from[i / n];").is_ok());
    let error = build("to[i] = from[i] + n;").unwrap_err();
    assert!(error.log.contains("saves too little"), "{error}");
    let error = specialised("kernel void k(int a, int b, float c) {}", x86(), knowing(3));
    assert!(error.unwrap_err().log.contains("no integer argument 2"));
}

#[test]
fn only_the_kernel_that_is_asked_for_gets_code() {
    let target = in_stages(x86());
    let built = executable(THREE_KERNELS, "", &target);
    assert!(built.image.is_empty());
    let generator = Generator::new(built.intermediate.unwrap(), target).unwrap();
    let code = generator.generate(&built.kernels[1], &Specialisation::default());
    let image = code.unwrap().image;
    let object = gantry_loader::Object::load(&image).unwrap();
    let has = |name| object.symbol(&format!("__gantry_kernel_{name}")).is_some();
    assert_eq!(["first", "second", "third"].map(has), [false, true, false]);
}

#[test]
fn a_program_that_is_loaded_from_its_binary_shares_its_kernels_code() {
    let target = in_stages(x86());
    let source = "float up(float x) { union { float f; int i; } u = {x}; u.i++; return u.f; }
        kernel void k(global float *p) { *p = sin(up(*p)); }";
    let digest = |executable: Option<Executable>| executable.unwrap().intermediate.unwrap().digest;
    let built = build(source, "-cl-fp32-correctly-rounded-divide-sqrt", &target).unwrap();
    let loaded = gantry_compiler::lower(&built.binary, &target).unwrap();
    let other = build(source, "", &target).unwrap();
    let [built, loaded, other] = [built, loaded, other].map(|output| digest(output.executable));
    assert!(built == loaded && built != other);
}

#[test]
fn a_known_format_leaves_only_its_own_code() {
    let source = "kernel void k(read_only image2d_t in, global float4 *out, sampler_t how) {
        out[get_global_id(0)] = read_imagef(in, how, (float2)(get_global_id(0), 0.5f));
    }";
    let (rgba_floats, nearest) = (0x10DE << 32 | 0x10B5, 0x10);
    let constants =
        [(0, rgba_floats), (2, nearest)].map(|(argument, value)| KnownInteger { argument, value });
    for target in [x86(), ptx("sm_90")] {
        let size = |constants: &[KnownInteger]| {
            let assumptions = Assumptions {
                constants: constants.to_vec(),
                ..Assumptions::default()
            };
            specialised(source, target.clone(), assuming(assumptions))
                .unwrap()
                .len()
        };
        assert!(2 * size(&constants) < size(&[]), "{}", target.architecture);
    }
}

#[test]
fn a_doubtful_choice_of_lanes_names_the_other() {
    let promising = |body: &str, lanes| {
        let wanted = Specialisation {
            vectors: Vectors { lanes, axis: None },
            ..Specialisation::default()
        };
        generated(&with_three_arguments(body), x86(), wanted)
            .unwrap()
            .promising_lanes
    };
    let (gather, swap) = (
        "to[i] = from[(int)to[i]];",
        "atomic_cmpxchg((global int *)to, i, n);",
    );
    assert_eq!(promising("to[i] = from[i];", Lanes::default()), None);
    assert_eq!(promising(gather, Lanes::default()), Some(1));
    assert_eq!(promising(gather, Lanes::AtMost(1)), None);
    assert_eq!(promising(swap, Lanes::default()), Some(8));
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
    ] {
        let source = format!("kernel void k(global float *p) {{ p[get_global_id(0)] = {value}; }}");
        let error = specialised_ptx(&source, 1, false).unwrap_err();
        assert!(error.log.contains(cause), "{value}: {error}");
    }
}
