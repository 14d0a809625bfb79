//! `--per-rank`: sharing a machine's GPUs among the ranks of an MPI job.

use anyhow::Context;

use crate::devices::Found;

/// Where launchers put a rank's number on its machine. Slurm's comes last, because under `mpirun`
/// it may be that of the launcher's daemon.
const VARIABLES: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

pub fn local_rank() -> anyhow::Result<usize> {
    let read = |name| Some((name, std::env::var(name).ok()?));
    let (name, value) = VARIABLES.into_iter().find_map(read).with_context(|| {
        let names = VARIABLES.join(", ");
        format!("--per-rank needs a launcher such as mpirun or srun; none of {names} is set")
    })?;
    let rank = value.parse();
    rank.with_context(|| format!("{name} is '{value}', which is no rank"))
}

/// The device of one rank. The CPU counts only where there is nothing else.
pub fn device_for(rank: usize, devices: &[Found]) -> String {
    let gpus: Vec<&Found> = devices.iter().filter(|found| found.kind != "cpu").collect();
    if gpus.is_empty() {
        return devices[rank % devices.len()].id();
    }
    let (count, chosen) = (gpus.len(), gpus[rank % gpus.len()].id());
    if rank >= count {
        eprintln!("gantry: local rank {rank} shares {chosen}, as it sees only {count} GPUs");
    }
    chosen
}
