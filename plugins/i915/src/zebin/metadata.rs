//! The section `.ze_info`, which says in YAML what each kernel needs.

use yaml_rust2::{Yaml, YamlLoader};

use super::Result;
use crate::commands::REGISTER_BYTES;

/// What the compiler makes of a program's symbol table. It is never run.
const PSEUDO_KERNEL: &str = "Intel_Symbol_Table_Void_Program";
/// The registers of a thread.
const REGISTERS: u64 = 128;
const MAX_SCRATCH_BYTES: u64 = 2 << 20;

/// A value in the payload that all threads of a launch share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// The address of the grid and the argument block.
    LaunchBlock,
    /// The offset of the dynamic local memory.
    DynamicLocal,
    /// Three dwords.
    GroupSize,
    /// The address of the private memory of all threads.
    PrivateMemory,
    /// The address of the program's section of constants, if it has one.
    Constants,
    /// The same for its variables.
    Variables,
}

impl Input {
    fn bytes(self) -> u64 {
        match self {
            Self::DynamicLocal => 4,
            Self::LaunchBlock | Self::PrivateMemory | Self::Constants | Self::Variables => 8,
            Self::GroupSize => 12,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KernelMetadata {
    /// The work-items that one thread runs.
    pub(crate) lanes: u32,
    pub(crate) static_local_bytes: u64,
    pub(crate) has_barrier: bool,
    /// Gen12 runs threads in pairs that share their control flow, unless it is told otherwise.
    pub(crate) needs_unfused_units: bool,
    /// Each with its offset in the shared payload. The rest of that is zero.
    pub(crate) inputs: Vec<(usize, Input)>,
    pub(crate) shared_payload_bytes: usize,
    /// For how many dimensions a thread gets its local ids.
    pub(crate) local_id_dimensions: usize,
    /// For each thread: a power of two from 1 KiB, or zero.
    pub(crate) scratch_bytes: u64,
    /// For each thread: what has an address, or is too large for the scratch memory.
    pub(crate) private_bytes: u64,
    /// Where in the program's block [`Input::Constants`] and [`Input::Variables`] lead.
    pub(crate) constants_offset: Option<u64>,
    pub(crate) variables_offset: Option<u64>,
}

impl KernelMetadata {
    /// The ids of one dimension are 16 bits each, and fill whole registers.
    pub(crate) fn local_id_row_bytes(&self) -> usize {
        (2 * self.lanes as usize).next_multiple_of(REGISTER_BYTES)
    }
}

pub(super) fn read(text: &str) -> Result<Vec<(String, KernelMetadata)>> {
    let documents = YamlLoader::load_from_str(text.trim_end_matches('\0'))?;
    let root = documents.first().ok_or("its .ze_info is empty")?;
    let version = root["version"].as_str().unwrap_or_default();
    if !version.starts_with("1.") {
        return Err(format!("its .ze_info has the unknown version '{version}'").into());
    }
    let mut kernels = Vec::new();
    for entry in list(&root["kernels"]) {
        let name = entry["name"].as_str().ok_or("a kernel has no name")?;
        if name != PSEUDO_KERNEL {
            let kernel = kernel(entry).map_err(|error| format!("{name}: {error}"))?;
            kernels.push((name.to_owned(), kernel));
        }
    }
    Ok(kernels)
}

fn list(node: &Yaml) -> &[Yaml] {
    node.as_vec().map_or(&[], Vec::as_slice)
}

/// What is absent is zero.
fn number(node: &Yaml, key: &str) -> Result<u64> {
    if node[key].is_badvalue() {
        return Ok(0);
    }
    let value = node[key]
        .as_i64()
        .and_then(|value| u32::try_from(value).ok());
    Ok(value
        .ok_or_else(|| format!("its {key} is no valid number"))?
        .into())
}

fn text<'a>(node: &'a Yaml, key: &str) -> &'a str {
    node[key].as_str().unwrap_or_default()
}

fn kernel(entry: &Yaml) -> Result<KernelMetadata> {
    let environment = &entry["execution_env"];
    let mut kernel = KernelMetadata {
        lanes: number(environment, "simd_size")? as u32,
        static_local_bytes: number(environment, "slm_size")?,
        has_barrier: number(environment, "barrier_count")? > 0,
        needs_unfused_units: environment["require_disable_eufusion"].as_bool() == Some(true),
        ..KernelMetadata::default()
    };
    if ![8, 16, 32].contains(&kernel.lanes) || number(environment, "grf_count")? > REGISTERS {
        return Err("its SIMD width or its number of registers is not supported".into());
    }
    for argument in list(&entry["payload_arguments"]) {
        add_input(&mut kernel, argument)?;
    }
    for argument in list(&entry["per_thread_payload_arguments"]) {
        let rows = number(argument, "size")? as usize / kernel.local_id_row_bytes();
        match (text(argument, "arg_type"), number(argument, "offset")?) {
            ("local_id", 0) if rows <= 3 => kernel.local_id_dimensions = rows,
            (kind, _) => return Err(format!("its threads need the unknown input '{kind}'").into()),
        }
    }
    for buffer in list(&entry["per_thread_memory_buffers"]) {
        add_memory(&mut kernel, buffer)?;
    }
    Ok(kernel)
}

fn add_input(kernel: &mut KernelMetadata, argument: &Yaml) -> Result<()> {
    let (offset, size) = (number(argument, "offset")?, number(argument, "size")?);
    let kind = text(argument, "arg_type");
    let input = match (
        kind,
        text(argument, "addrmode"),
        number(argument, "arg_index")?,
    ) {
        // Listed even when the code uses no binding table.
        ("arg_bypointer", "stateful", _) if size == 0 => None,
        ("arg_bypointer", "stateless", 0) | ("buffer_address", _, 0) => Some(Input::LaunchBlock),
        ("arg_bypointer", "slm", 1) => Some(Input::DynamicLocal),
        ("local_size" | "enqueued_local_size", ..) => Some(Input::GroupSize),
        ("private_base_stateless", ..) => Some(Input::PrivateMemory),
        ("const_base", ..) => Some(Input::Constants),
        ("global_base", ..) => Some(Input::Variables),
        ("global_id_offset" | "buffer_offset", ..) => None,
        _ => return Err(format!("it needs the unknown input '{kind}'").into()),
    };
    let is_too_small = input.is_some_and(|input| size < input.bytes());
    if is_too_small || offset + size > REGISTERS * REGISTER_BYTES as u64 {
        return Err(format!("its input '{kind}' has an impossible size or place").into());
    }
    kernel
        .inputs
        .extend(input.map(|input| (offset as usize, input)));
    let end = ((offset + size) as usize).next_multiple_of(REGISTER_BYTES);
    kernel.shared_payload_bytes = kernel.shared_payload_bytes.max(end);
    Ok(())
}

fn add_memory(kernel: &mut KernelMetadata, buffer: &Yaml) -> Result<()> {
    let mut bytes = number(buffer, "size")?;
    if buffer["is_simt_thread"].as_bool() == Some(true) {
        bytes *= u64::from(kernel.lanes);
    }
    match (text(buffer, "type"), number(buffer, "slot")?) {
        ("global", _) => kernel.private_bytes = bytes,
        ("scratch", 0) if bytes <= MAX_SCRATCH_BYTES => {
            kernel.scratch_bytes = bytes.max(1024).next_power_of_two()
        }
        (kind, _) => {
            return Err(format!(
                "each thread needs {bytes} bytes of '{kind}' memory, which the GPU cannot give"
            )
            .into());
        }
    }
    Ok(())
}
