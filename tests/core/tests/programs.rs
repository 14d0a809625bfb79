//! The Rust API of `gantry-program`, on the fault devices and the cpu.

mod support;

use gantry_program::*;
use support::{all_devices, queue};

const SOURCE: &str = r#"
kernel void scale(global float4 *x, float by) { x[get_global_id(0)] *= by; }

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void reverse(global int *x, local int *shared) {
    shared[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = shared[3 - get_local_id(0)];
}

kernel void greet(int2 pair) { printf("hello %v2d\n", pair); }
"#;

fn build(device: Device) -> Program {
    // SAFETY: every launch has one work-item for each element.
    unsafe { Program::build(device, SOURCE, "") }.unwrap()
}

#[test]
fn arrays_follow_their_kernels_from_device_to_device() {
    let (floats, ints) = (
        Array::from_slice(&[[1.0f32; 4]; 3]).unwrap(),
        Array::zeroed(8).unwrap(),
    );
    for device in all_devices() {
        let (program, queue) = (build(device), queue(device, false));
        let scale = program.kernel("scale").unwrap();
        scale
            .launch(&queue, [floats.len()], &[&floats, &2.0f32])
            .unwrap();
        ints.write(&queue, 2, &[1, 2, 3]).unwrap();
        let reverse = program.kernel("reverse").unwrap();
        reverse
            .launch(&queue, [8], &[&ints, &Local::<i32>::new(4)])
            .unwrap();
        queue.finish().unwrap();
    }
    let queue = queue(all_devices()[0], false);
    assert_eq!(floats.read(&queue).unwrap(), [[8.0; 4]; 3]);
    assert_eq!(ints.read(&queue).unwrap(), [2, 1, 1, 2, 3, 0, 0, 3]);
}

#[test]
fn a_new_array_holds_zeros_whatever_its_size() {
    let queue = queue(all_devices()[1], false);
    for length in [0, 1, 1 << 20] {
        drop(Array::from_slice(&vec![7u8; length]).unwrap());
        assert_eq!(
            Array::<u8>::zeroed(length).unwrap().read(&queue).unwrap(),
            vec![0; length]
        );
    }
}

#[test]
fn mistakes_are_errors_that_name_the_cause() {
    let device = all_devices()[2];
    let (program, queue) = (build(device), queue(device, false));
    let (floats, ints) = (
        Array::<f32>::zeroed(4).unwrap(),
        Array::<i32>::zeroed(4).unwrap(),
    );
    let refusal = |name, grid, values: &[&dyn Argument]| {
        let launched = program
            .kernel(name)
            .and_then(|kernel| kernel.launch(&queue, grid, values));
        launched.err().unwrap().to_string()
    };
    let one = Grid::linear(1, 1);
    for (message, cause) in [
        (
            refusal("scale", one, &[&floats]),
            "takes 2 argument(s), and was given 1",
        ),
        (
            refusal("scale", one, &[&floats, &2.0f64]),
            "takes float by as argument 1, and was given f64",
        ),
        (refusal("scale", one, &[&floats, &2i32]), "was given i32"),
        (
            refusal("scale", one, &[&ints, &2.0f32]),
            "global float4* x as argument 0, and was given Array<i32>",
        ),
        (refusal("scale", one, &[&0u64, &2.0f32]), "was given u64"),
        (refusal("greet", one, &[&1i32]), "takes int2 pair"),
        (
            refusal("reverse", Grid::linear(1, 4), &[&ints, &ints]),
            "takes local int* shared",
        ),
        (
            refusal("reverse", one, &[&ints, &Local::<i32>::new(4)]),
            "requires groups of [4, 1, 1]",
        ),
        (refusal("absent", one, &[]), "no kernel absent"),
        (
            ints.write(&queue, 3, &[1, 2]).unwrap_err().to_string(),
            "exceed an array of 4",
        ),
    ] {
        assert!(message.contains(cause), "{message}");
    }
    // SAFETY: it does not build.
    let error = unsafe { Program::build(device, "kernel void k() { oops; }", "") }
        .err()
        .unwrap();
    assert!(error.to_string().contains("oops"), "{error}");
}

/// The test runs itself again, to see its standard output.
#[test]
fn printf_prints() {
    if std::env::var_os("IS_CHILD").is_some() {
        let device = all_devices()[0];
        let greet = build(device).kernel("greet").unwrap();
        return greet
            .launch(&queue(device, false), [1], &[&[4, 2]])
            .unwrap()
            .wait()
            .unwrap();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child
        .arg("printf_prints")
        .env("IS_CHILD", "")
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("hello 4,2\n"),
        "{output:?}"
    );
}
