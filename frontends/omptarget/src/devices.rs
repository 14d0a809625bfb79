//! OpenMP's device numbers, and when a construct falls back to the host.

use std::sync::OnceLock;

use gantry_core::abi::{GANTRY_CAN_KEEP_ADDRESSES, GANTRY_IMAGE_SHARED_OBJECT};
use gantry_core::log::{self, Level};
use gantry_core::{Device, ErrorKind, Result};

use crate::failure::refusal;
use crate::function_pointers::FunctionPointers;
use crate::image::Format;
use crate::libomp;
use crate::registry::{self, REQUIRES_REVERSE_OFFLOAD, REQUIRES_SHARED_MEMORY};
use crate::target::Target;

/// In a construct, this stands for the default device; in a routine, for the host.
const UNNAMED: i64 = -1;

/// `OMP_TARGET_OFFLOAD`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    Default,
    Mandatory,
    Disabled,
}

struct Numbering {
    policy: Policy,
    /// The devices that can run one of the program's images.
    targets: Vec<Target>,
    /// Why there is none.
    why_none: String,
}

static NUMBERING: OnceLock<Numbering> = OnceLock::new();

fn numbering() -> Result<&'static Numbering> {
    gantry_core::check_usable()?;
    if let Some(numbering) = NUMBERING.get() {
        return Ok(numbering);
    }
    // Not inside the `OnceLock`, which must not be held while plugins start.
    let numbering = number_devices()?;
    Ok(NUMBERING.get_or_init(|| numbering))
}

fn number_devices() -> Result<Numbering> {
    let setting = std::env::var("OMP_TARGET_OFFLOAD").unwrap_or_default();
    let mut numbering = Numbering {
        policy: match setting.trim().to_ascii_lowercase().as_str() {
            "mandatory" => Policy::Mandatory,
            "disabled" => Policy::Disabled,
            _ => Policy::Default,
        },
        targets: Vec::new(),
        why_none: String::new(),
    };
    if numbering.policy == Policy::Disabled {
        return Ok(numbering);
    }
    let libraries = registry::libraries();
    let images = libraries.iter().flat_map(|library| &library.images);
    let formats: Vec<&Format> = images.clone().map(|(format, _)| format).collect();
    let names: Vec<String> = formats.iter().map(ToString::to_string).collect();
    let inventory = gantry_core::devices()?;

    let mut reasons = vec![format!("the program has code for {}", names.join(" and "))];
    let has_untranslatable_functions =
        !(libraries.iter()).all(|it| FunctionPointers::can_translate(it));
    let mut is_near_miss = false;
    for device in &inventory.devices {
        let info = device.info();
        if !(images.clone()).any(|(format, bytes)| format.runs_on(bytes, *device)) {
            is_near_miss |= formats.iter().any(|format| info.accepts(format.kind()));
            reasons.push(format!("{device} is {}", info.architecture));
        } else if let Some(requirement) = unmet_requirement(*device) {
            reasons.push(format!("{device} lacks {requirement}, which it requires"));
        } else if info.accepts(GANTRY_IMAGE_SHARED_OBJECT) && has_untranslatable_functions {
            is_near_miss = true;
            reasons.push(format!(
                "{device} needs a program with indirect or virtual calls to be linked with -pie"
            ));
        } else {
            let number = numbering.targets.len();
            numbering.targets.push(Target::new(*device, number));
        }
    }
    let missing = inventory.unavailable.iter();
    reasons.extend(missing.map(|missing| format!("{}: {}", missing.plugin, missing.reason)));
    numbering.why_none = reasons.join("; ");

    if numbering.targets.is_empty() && numbering.policy == Policy::Default {
        let message = format!("target regions run on the host: {}", numbering.why_none);
        // Code for the wrong model of a GPU that is there is a mistake, not a choice.
        if is_near_miss {
            log::always(message);
        } else {
            log::write(Level::Warning, message);
        }
    }
    Ok(numbering)
}

fn unmet_requirement(device: Device) -> Option<&'static str> {
    if registry::requires(REQUIRES_REVERSE_OFFLOAD) {
        return Some("reverse_offload");
    }
    if !device.info().can(GANTRY_CAN_KEEP_ADDRESSES) {
        return Some("fixed addresses");
    }
    (registry::requires(REQUIRES_SHARED_MEMORY) && !device.reaches_host_memory())
        .then_some("unified_shared_memory")
}

/// The number of devices, which is also the host's own number.
pub(crate) fn count() -> usize {
    // With no library yet there is nothing to choose devices by, and the choice is final.
    if NUMBERING.get().is_none() && registry::generation() == 0 {
        return 0;
    }
    let numbering = NUMBERING.get().map_or_else(numbering, Ok);
    numbering.map_or(0, |numbering| numbering.targets.len())
}

/// The devices that have been numbered so far.
pub(crate) fn numbered() -> &'static [Target] {
    NUMBERING.get().map_or(&[], |numbering| &numbering.targets)
}

/// The started device that a routine names, or `None` for the host.
pub(crate) fn for_routine(number: i64) -> Result<Option<&'static Target>> {
    let count = count();
    if number == UNNAMED || number == count as i64 {
        return Ok(None);
    }
    let target = usize::try_from(number)
        .ok()
        .and_then(|at| numbered().get(at));
    let missing = || {
        refusal(format_args!(
            "there is no device {number}: there are {count}"
        ))
    };
    let target = target.ok_or_else(missing)?;
    target.prepare()?;
    Ok(Some(target))
}

/// The started device that a construct names, or `None` if the construct runs on the host.
pub(crate) fn for_construct(number: i64) -> Result<Option<&'static Target>> {
    let numbering = numbering()?;
    let may_fall_back = numbering.policy != Policy::Mandatory;
    if numbering.targets.is_empty() {
        let why = &numbering.why_none;
        return if may_fall_back {
            Ok(None)
        } else {
            Err(refusal(format_args!(
                "offload is mandatory, but no device fits: {why}"
            )))
        };
    }
    let number = match number {
        UNNAMED => libomp::default_device(),
        number => number,
    };
    match for_routine(number) {
        // It never held any of the program's data, so the host can stand in for it.
        Err(error) if may_fall_back && error.kind() == ErrorKind::DeviceUnavailable => Ok(None),
        outcome => outcome,
    }
}
