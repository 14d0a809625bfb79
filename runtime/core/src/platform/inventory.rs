//! Starts each plugin once, and lists what they found.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gantry_abi::GANTRY_TARGET_IS_FALLBACK;
use gantry_os::fork::HoldOff;
use gantry_os::{above_standard_streams, with_default_float_mode};

use super::selection::{self, Choice};
use super::{PluginFile, plugin_files, services, shutdown};
use crate::log::{self, Level};
use crate::plugin::Plugin;
use crate::sync::{Condvar, Mutex};
use crate::{Device, Result, process};

/// How long a thread waits for a plugin that another thread is starting. Drivers of large
/// machines take seconds.
const START_LIMIT: Duration = Duration::from_secs(20);

/// The devices that this process may use.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Inventory {
    /// In the order of `GANTRY_DEVICES`; by default, GPUs first.
    pub devices: Vec<Device>,
    /// What was tried without success.
    pub unavailable: Vec<Unavailable>,
}

/// A plugin, or one of its devices, that cannot be used.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unavailable {
    /// The plugin's name.
    pub plugin: String,
    /// Why, in a sentence for the user.
    pub reason: String,
}

/// A plugin whose `init` has succeeded.
pub(super) struct Started {
    pub(super) plugin: &'static Plugin,
    /// Each device, or why it could not be described.
    members: Vec<std::result::Result<Device, String>>,
}

impl Started {
    fn new(name: &str, path: &std::path::Path) -> Outcome {
        shutdown::arm();
        let plugin =
            Plugin::start(name, path, &services::HOST).map_err(|error| format!("{error:#}"))?;
        let plugin: &'static Plugin = Box::leak(Box::new(plugin));
        let members = (0..plugin.device_count).map(|index| Device::describe(plugin, index));
        let members = members.collect();
        Ok(Box::leak(Box::new(Self { plugin, members })))
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = Device> {
        self.members.iter().flatten().copied()
    }
}

type Outcome = std::result::Result<&'static Started, String>;

enum Progress {
    Starting { thread: usize, since: Instant },
    Done(Outcome),
}

static PLUGINS: Mutex<Vec<(String, Progress)>> = Mutex::new(Vec::new());
static PROGRESSED: Condvar = Condvar::new();
static INVENTORY: OnceLock<Inventory> = OnceLock::new();

/// Loads the plugins on first use, and lists their devices. No device is started yet.
pub fn devices() -> Result<&'static Inventory> {
    process::check_not_torn()?;
    if let Some(inventory) = INVENTORY.get() {
        return Ok(inventory);
    }
    let _no_fork = HoldOff::begin();
    // Taken outside the `OnceLock`, which must not be held while hooks run.
    let inventory = above_standard_streams(|| with_default_float_mode(take_inventory));
    Ok(INVENTORY.get_or_init(|| inventory))
}

/// Those that this process has started itself.
pub(super) fn started() -> Vec<&'static Started> {
    let plugins = PLUGINS.lock();
    let started = plugins.iter().filter_map(|(_, progress)| match progress {
        Progress::Done(Ok(it)) if it.plugin.generation.is_current() => Some(*it),
        _ => None,
    });
    started.collect()
}

fn take_inventory() -> Inventory {
    let mut files = plugin_files();
    let mut names = HashSet::new();
    files.retain(|file| names.insert(file.name.clone()));
    let chosen = selection::from_environment();
    let keep_order = chosen.is_some();
    let everything = files.iter().map(|file| Choice {
        plugin: file.name.clone(),
        index: None,
    });

    let mut inventory = Inventory::default();
    for choice in chosen.unwrap_or_else(|| everything.collect()) {
        for found in resolve(&choice, &files) {
            match found {
                Ok(device) if inventory.devices.contains(&device) => {}
                Ok(device) => inventory.devices.push(device),
                Err(reason) => inventory.add_unavailable(&choice.plugin, reason),
            }
        }
    }
    if !keep_order {
        inventory.drop_spare_fallbacks();
        inventory.devices.sort_by_key(|device| device.info().kind);
    }
    inventory
}

impl Inventory {
    fn add_unavailable(&mut self, plugin: &str, reason: String) {
        log::write(Level::Info, format_args!("{plugin}: {reason}"));
        let plugin = plugin.to_owned();
        self.unavailable.push(Unavailable { plugin, reason });
    }

    /// Two plugins may be able to drive one GPU, which programs should see only once.
    fn drop_spare_fallbacks(&mut self) {
        let address = |device: Device| device.extensions().identity.pci_address;
        let mut fallbacks = self.devices.clone();
        fallbacks.retain(|it| it.extensions().target.flags & GANTRY_TARGET_IS_FALLBACK != 0);
        for device in fallbacks {
            let is_twin = |other: &Device| {
                other.plugin() != device.plugin()
                    && address(device).is_some()
                    && address(*other) == address(device)
            };
            if let Some(twin) = self.devices.iter().copied().find(is_twin) {
                let name = &device.info().name;
                let reason =
                    format!("{name} is listed as {twin}; GANTRY_DEVICES={device} selects it here");
                self.add_unavailable(device.plugin(), reason);
                self.devices.retain(|other| *other != device);
            }
        }
    }
}

/// The devices that one item of the list stands for, with a reason in place of each missing one.
fn resolve(choice: &Choice, files: &[PluginFile]) -> Vec<std::result::Result<Device, String>> {
    let Some(file) = files.iter().find(|file| file.name == choice.plugin) else {
        let known: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
        let known = known.join(", ");
        return vec![Err(format!("no such plugin; those installed are: {known}"))];
    };
    let members = match start_once(&file.name, &file.path) {
        Ok(plugin) => &plugin.members,
        Err(reason) => return vec![Err(reason)],
    };
    match &choice.index {
        None if members.is_empty() => vec![Err("it found no device".to_owned())],
        None => members.to_vec(),
        Some(index) => {
            let member = index.parse().ok().and_then(|at: usize| members.get(at));
            let count = members.len();
            let missing = || Err(format!("it has no device {index}: it found {count}"));
            vec![member.cloned().unwrap_or_else(missing)]
        }
    }
}

fn start_once(name: &str, path: &std::path::Path) -> Outcome {
    // SAFETY: `pthread_self` has no preconditions. Rust's thread ids are gone during exit.
    let this_thread = unsafe { libc::pthread_self() } as usize;
    let mut plugins = PLUGINS.lock();
    while let Some((_, progress)) = plugins.iter().find(|(known, _)| known == name) {
        let left = match progress {
            Progress::Done(outcome) => return outcome.clone(),
            // Its `init` has called back into the runtime, or called `exit`.
            Progress::Starting { thread, .. } if *thread == this_thread => None,
            Progress::Starting { since, .. } => START_LIMIT.checked_sub(since.elapsed()),
        };
        let left = left.ok_or("its init hook has not returned")?;
        plugins = PROGRESSED.wait_for(plugins, left);
    }
    let slot = plugins.len();
    let starting = Progress::Starting {
        thread: this_thread,
        since: Instant::now(),
    };
    plugins.push((name.to_owned(), starting));
    drop(plugins);

    let outcome = Started::new(name, path);
    PLUGINS.lock()[slot].1 = Progress::Done(outcome.clone());
    PROGRESSED.notify_all();
    outcome
}
