//! What the environment asks of the simulation. `docs/cuda.md` describes each option.

use std::sync::LazyLock;
use std::time::Duration;

use crate::status::Status;

pub struct Settings {
    /// 90 for the profile `sm_90`.
    pub capability: i32,
    pub devices: usize,
    pub memory_bytes: u64,
    pub driver_version: i32,
    pub has_time_limit: bool,
    pub has_stream_writes: bool,
    pub has_peers: bool,
    /// Kernels can use pageable memory.
    pub reaches_host: bool,
    pub init_status: Status,
    pub launch_status: Status,
    pub graph_status: Status,
    pub register_status: Status,
    /// How long a stream sleeps before each copy, fill and launch.
    pub delay: Duration,
    pub reports_at_exit: bool,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let profile = std::env::var("GANTRY_SIM").unwrap_or_default();
    let Some(Ok(capability)) = profile.strip_prefix("sm_").map(str::parse) else {
        stop!("GANTRY_SIM names no NVIDIA GPU; use tests/with-sim")
    };
    let mut settings = Settings {
        capability,
        devices: 2,
        memory_bytes: 4 << 30,
        // No real driver has this version, so none finds the stand-in's code in the kernel cache.
        driver_version: 12990,
        has_time_limit: false,
        has_stream_writes: true,
        has_peers: true,
        reaches_host: false,
        init_status: Status::SUCCESS,
        launch_status: Status::SUCCESS,
        graph_status: Status::SUCCESS,
        register_status: Status::SUCCESS,
        delay: Duration::ZERO,
        reports_at_exit: false,
    };
    let options = std::env::var("GANTRY_SIM_OPTIONS").unwrap_or_default();
    for option in options.split_terminator(',') {
        settings.apply(option);
    }
    settings
});

impl Settings {
    fn apply(&mut self, option: &str) {
        let (name, number) = option.split_once('=').unwrap_or((option, ""));
        match (name, number.parse::<u32>()) {
            ("devices", Ok(count)) => self.devices = count as usize,
            ("memory", Ok(mebibytes)) => self.memory_bytes = u64::from(mebibytes) << 20,
            ("driver", Ok(version)) => self.driver_version = version as i32,
            ("init-error", Ok(code)) => self.init_status = Status(code as i32),
            ("launch-error", Ok(code)) => self.launch_status = Status(code as i32),
            ("graph-error", Ok(code)) => self.graph_status = Status(code as i32),
            ("register-error", Ok(code)) => self.register_status = Status(code as i32),
            ("delay", Ok(microseconds)) => self.delay = Duration::from_micros(microseconds.into()),
            ("time-limit", _) => self.has_time_limit = true,
            ("no-stream-writes", _) => self.has_stream_writes = false,
            ("no-peers", _) => self.has_peers = false,
            ("pageable", _) => self.reaches_host = true,
            ("report", _) => self.reports_at_exit = true,
            _ => stop!("unknown option '{option}'"),
        }
    }
}
