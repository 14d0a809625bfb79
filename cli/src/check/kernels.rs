//! Tests of images, and of kernels with known results.

use anyhow::{Result, bail, ensure};
use gantry_core::abi::{GANTRY_CAN_FP64, GANTRY_CAN_RUN_PARTIAL_GROUPS};
use gantry_core::{Device, ErrorKind, Grid, Image, Module};
use gantry_program::compiler::printf::{self, Value};

use super::queues;
use super::rig::{self, Argument, Program, command, expect_words, to_bytes, upload};

/// Runs a kernel whose only argument is a buffer of zeros, and checks what it leaves there.
pub(super) fn expect(program: &Program, name: &str, grid: Grid, expected: &[u32]) -> Result<()> {
    let queue = rig::queue(program.module.device())?;
    let out = upload(&queue, &vec![0; size_of_val(expected)])?;
    queue.enqueue(command(program.launch(
        name,
        grid,
        &[Argument::Buffer(&out)],
    )?))?;
    expect_words(&queue, &out, expected)
}

pub(super) fn bad_images(device: Device) -> Result<()> {
    let program = Program::build(device, "")?;
    let whole = &program.executable.image;
    let noise = rig::sample(4096, 7);
    // Text that is cut off may still be valid, so the cut is made inside the first line.
    for (damage, bytes) in [("noise", &noise[..]), ("a cut-off image", &whole[..3])] {
        // SAFETY: none of its kernels is run.
        match unsafe { Module::load(device, &Image::compiled(program.target.image, bytes)) } {
            Ok(_) => bail!("{damage} was loaded"),
            Err(error) => ensure!(error.kind() == ErrorKind::Failed, "{damage}: {error}"),
        }
    }
    queues::order(device)
}

pub(super) fn missing_names(device: Device) -> Result<()> {
    let module = Program::build(device, "")?.module;
    match module.kernel("absent") {
        Ok(_) => bail!("a kernel that does not exist was found"),
        Err(error) => ensure!(error.kind() == ErrorKind::NotFound, "{error}"),
    }
    let variable = module.global("absent")?;
    ensure!(
        variable.is_none(),
        "a variable that does not exist was found"
    );
    Ok(module.kernel("advance").map(drop)?)
}

pub(super) fn work_item_ids(device: Device) -> Result<()> {
    let extents = device.info().max_group_extent;
    let fits = device.info().max_group_size >= 16 && extents.iter().all(|extent| *extent >= 4);
    let grid = Grid {
        dimensions: 3,
        offset: [5, 0, 70_000],
        size: [12, 6, 4],
        group: if fits { [4, 2, 2] } else { [1; 3] },
    };
    let mut expected = Vec::new();
    for index in 0..12 * 6 * 4 {
        let position: [u32; 3] = [index % 12, index / 12 % 6, index / 72];
        expected.extend((0..3).map(|axis| position[axis] + grid.offset[axis] as u32));
        expected.extend((0..3).map(|axis| position[axis] % grid.group[axis]));
        expected.extend((0..3).map(|axis| position[axis] / grid.group[axis]));
    }
    expect(&Program::build(device, "-DIDS")?, "ids", grid, &expected)
}

pub(super) fn promises(device: Device) -> Result<()> {
    let group = rig::group_size(device, 16);
    let program = Program::build(
        device,
        &format!("-DPROMISES -DGROUP={group} -cl-fast-relaxed-math"),
    )?;
    let (queue, grid) = (rig::queue(device)?, Grid::linear(3, group));
    let input = Vec::from_iter(0..3 * group);
    let (from, to) = (
        upload(&queue, &to_bytes(&input))?,
        upload(&queue, &to_bytes(&input))?,
    );
    let values = [Argument::Buffer(&to), Argument::Buffer(&from)];
    queue.enqueue(command(program.launch("promises", grid, &values)?))?;
    let expected = input.iter().map(|id| id * group + id % group);
    expect_words(&queue, &to, &Vec::from_iter(expected))
}

pub(super) fn arguments(device: Device) -> Result<()> {
    let (program, queue) = (Program::build(device, "-DARGUMENTS")?, rig::queue(device)?);
    let out = upload(&queue, &[0; 24])?;
    let (vector, pair) = (to_bytes(&[11, 12, 13, 14]), to_bytes(&[21, 0, 22, 23]));
    let values = [
        Argument::Bytes(&[201]),
        Argument::Buffer(&out),
        Argument::Bytes(&60_000_u16.to_ne_bytes()),
        Argument::Bytes(&vector),
        Argument::Bytes(&pair),
    ];
    queue.enqueue(command(program.launch(
        "arguments",
        Grid::linear(1, 1),
        &values,
    )?))?;
    expect_words(&queue, &out, &[201, 60_000, 11, 14, 21, 23])
}

pub(super) fn local_memory(device: Device) -> Result<()> {
    let (program, queue) = (
        Program::build(device, "-DLOCAL_MEMORY")?,
        rig::queue(device)?,
    );
    let group = rig::group_size(device, 64);
    let input: Vec<u32> = (0..5 * group).collect();
    let data = upload(&queue, &to_bytes(&input))?;
    let values = [Argument::Buffer(&data), Argument::Bytes(&[0; 8])];
    let mut launch = program.launch("mirror", Grid::linear(5, group), &values)?;
    launch.dynamic_local_bytes = 4 * u64::from(group);
    queue.enqueue(command(launch))?;
    let mirrored = input
        .chunks(group as usize)
        .flat_map(|part| part.iter().rev());
    let expected: Vec<u32> = mirrored.map(|value| 1001 * value).collect();
    expect_words(&queue, &data, &expected)
}

pub(super) fn atomics(device: Device) -> Result<()> {
    let group = rig::group_size(device, 32);
    let expected = [0, 1, 2, 3].map(|bin| (bin..64 * group).step_by(4).sum());
    let program = Program::build(device, "-DATOMICS")?;
    expect(&program, "count", Grid::linear(64, group), &expected)
}

pub(super) fn calls_and_tables(device: Device) -> Result<()> {
    let entry = |id: usize| 100 * [2, 3, 5, 7][id % 4] + [0, 1, 4, 9][id / 4];
    let expected: [u32; 16] = std::array::from_fn(entry);
    let program = Program::build(device, "-DCALLS -cl-opt-disable")?;
    expect(&program, "look_up", Grid::linear(16, 1), &expected)
}

pub(super) fn partial_groups(device: Device) -> Result<()> {
    rig::needs(device, GANTRY_CAN_RUN_PARTIAL_GROUPS)?;
    let grid = Grid {
        size: [7, 1, 1],
        ..Grid::linear(2, 4)
    };
    let program = Program::build(device, "-DIDS -cl-std=CL3.0")?;
    expect(&program, "group_sizes", grid, &[4, 4, 4, 4, 3, 3, 3])
}

pub(super) fn double_precision(device: Device) -> Result<()> {
    rig::needs(device, GANTRY_CAN_FP64)?;
    let (program, queue) = (Program::build(device, "-DDOUBLES")?, rig::queue(device)?);
    let value = (1_u64 << 50) as f64 + 1.0;
    let x = upload(&queue, &value.to_ne_bytes())?;
    let launch = program.launch("scale", Grid::linear(1, 1), &[Argument::Buffer(&x)])?;
    queue.enqueue(command(launch))?;
    rig::expect_bytes(&queue, &x, &(value * 3.0 + 1.0).to_ne_bytes())
}

pub(super) fn printing(device: Device) -> Result<()> {
    const BUFFER_BYTES: u32 = 1024;
    let (program, queue) = (Program::build(device, "-DPRINTING")?, rig::queue(device)?);
    let mut empty = printf::empty_header(BUFFER_BYTES).to_vec();
    empty.resize(BUFFER_BYTES as usize, 0);
    let buffer = upload(&queue, &empty)?;
    let mut launch = program.launch("greet", Grid::linear(3, 1), &[])?;
    launch.context_buffer = Some(buffer.clone());
    queue.enqueue(command(launch))?;

    let bytes = rig::download(&queue, &buffer)?;
    let mut printed = Vec::new();
    for record in printf::records(&bytes, &program.executable.printf_formats) {
        if let [Value::Integer { lanes, .. }] = &record.values[..] {
            printed.extend_from_slice(lanes);
        }
    }
    printed.sort_unstable();
    rig::compare("record", &printed, &[0, 1, 2])
}
