//! libgomp's two plugin slots. Each holds devices of one offload target, in the order of `GANTRY_DEVICES`.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use gantry_core::abi::GANTRY_CAN_KEEP_ADDRESSES;
use gantry_core::log::{self, Level};
use gantry_core::{Device, Result};

use crate::attachment::Attachment;
use crate::device_lock;
use crate::failure::{refusal, reporting};
use crate::gcn::Gcn;
use crate::host_code::{self, HostCode};
use crate::libgomp;
use crate::loaded_objects::{self, LoadedObject, ObjectFile};
use crate::map_list;
use crate::nvptx::Nvptx;
use crate::offload_target::OffloadTarget;
use crate::target::Target;

const SLOT_COUNT: usize = 2;
const OFFLOAD_TARGETS: &[&dyn OffloadTarget] = &[&Nvptx, &Gcn, &HostCode];

static SLOTS: OnceLock<Vec<Slot>> = OnceLock::new();

pub(crate) struct Slot {
    pub(crate) offload_target: &'static dyn OffloadTarget,
    pub(crate) targets: Vec<Target>,
}

impl Slot {
    pub(crate) fn shares_memory(&self) -> bool {
        self.targets.iter().any(|target| target.shares_memory)
    }
}

/// The slot with this index, unless there are not enough kinds of device to fill it.
pub(crate) fn get(index: usize) -> Option<&'static Slot> {
    if SLOTS.get().is_none() {
        // libgomp loads its plugins once and on one thread; a hook that exits must find no lock.
        let _ = SLOTS.set(fill_slots());
    }
    SLOTS.get()?.get(index)
}

pub(crate) fn target(index: usize, device: i32) -> Result<&'static Target> {
    let found = get(index).and_then(|slot| slot.targets.get(device as usize));
    found.ok_or_else(|| {
        refusal(format_args!(
            "libgomp asked for device {device}, which is not there"
        ))
    })
}

fn fill_slots() -> Vec<Slot> {
    // Before any plugin has brought its vendor's libraries.
    let objects = loaded_objects::of_program();
    let devices = gantry_core::devices().map_or(&[][..], |inventory| &inventory.devices);
    // Offered a GPU that it has no code for, a program would run on the host with its data away.
    let has_image = |mark: &[u8]| any_file(&objects, |file| file.has_gpu_image(mark));
    let offload_target_of = |device: &Device| {
        let mut candidates = OFFLOAD_TARGETS.iter().copied();
        candidates.find(|it| {
            device.info().accepts(it.image_kind()) && it.image_mark().is_none_or(has_image)
        })
    };

    let mut groups: Vec<(&dyn OffloadTarget, Vec<Device>)> = Vec::new();
    // Programs store device pointers.
    let devices = (devices.iter()).filter(|it| it.info().can(GANTRY_CAN_KEEP_ADDRESSES));
    for (device, offload_target) in devices.filter_map(|it| Some((*it, offload_target_of(it)?))) {
        let position = groups
            .iter()
            .position(|(known, _)| known.name() == offload_target.name());
        if position.is_none() && groups.len() == SLOT_COUNT {
            log::write(
                Level::Warning,
                format_args!("libgomp has no slot left for {device}"),
            );
            continue;
        }
        // libgomp treats a failed init as fatal, so only devices that have started are offered.
        if device.start().is_ok() {
            match position {
                Some(position) => groups[position].1.push(device),
                None => groups.push((offload_target, vec![device])),
            }
        }
    }
    let (mut numbers, mut sharing) = (0.., [0, 0]);
    let mut slots = Vec::new();
    for (offload_target, devices) in groups {
        let targets = devices.into_iter().zip(&mut numbers);
        let targets = targets.map(|(device, number)| Target::new(device, offload_target, number));
        let mut slot = Slot {
            offload_target,
            targets: targets.collect(),
        };
        for target in slot
            .targets
            .iter_mut()
            .filter(|it| it.device.interop().is_some())
        {
            target.asks_for_streams = any_file(&objects, |it| {
                it.imports(|name| name == "acc_get_cuda_stream")
            });
        }
        if offload_target.runs_host_code() {
            host_code::choose_memory(&mut slot.targets, &objects);
            crate::sanitizer::adopt(&slot.targets, &objects);
        }
        if slot.shares_memory() {
            sharing = [slot.targets[0].number as i32, slot.targets.len() as i32];
        }
        slots.push(slot);
    }
    let mut targets = slots.iter().flat_map(|it| &it.targets);
    let watches_pointers = targets.any(|it| it.host_pointers.is_some());
    libgomp::attach_preload(Attachment {
        default_device: libgomp::get().default_device,
        sharing,
        run_destructors,
        holds_data,
        may_detach_tasks,
        fork_handlers: [
            device_lock::before_fork,
            device_lock::in_parent,
            device_lock::in_child,
        ],
        announce: watches_pointers.then_some(announce),
    });
    slots
}

fn any_file(objects: &[LoadedObject], test: impl Fn(&ObjectFile<'_>) -> bool) -> bool {
    let passes =
        |object: &LoadedObject| Some(test(&ObjectFile::parse(object, &object.map_file()?)?));
    objects.iter().any(|object| passes(object) == Some(true))
}

/// Stands in for libgomp's exit handler, which the preloaded library leaves out.
extern "C" fn run_destructors() {
    for target in targets() {
        reporting("running destructors", || target.run_destructors(None));
    }
}

/// # Safety
///
/// As for [`map_list::items`].
unsafe extern "C" fn announce(region: usize, map: &[usize; 4]) {
    // SAFETY: the caller's promise.
    let items: Vec<_> = unsafe { map_list::items(*map) }.collect();
    for target in targets() {
        if let Some(pointers) = &target.host_pointers {
            pointers.expect(target, region as u64, &items);
        }
    }
}

extern "C" fn holds_data() -> bool {
    targets().any(Target::holds_data)
}

extern "C" fn may_detach_tasks() -> bool {
    /// The load count at which no file had them.
    static CHECKED: AtomicU64 = AtomicU64::new(0);
    static HAS_THEM: AtomicBool = AtomicBool::new(false);
    let count = gantry_os::load_count();
    if !HAS_THEM.load(Ordering::Relaxed) && CHECKED.load(Ordering::Relaxed) != count {
        let fulfils = |name: &str| name.starts_with("omp_fulfill_event");
        if any_file(&loaded_objects::of_program(), |it| it.imports(fulfils)) {
            HAS_THEM.store(true, Ordering::Relaxed);
        } else {
            CHECKED.store(count, Ordering::Relaxed);
        }
    }
    HAS_THEM.load(Ordering::Relaxed)
}

pub(crate) fn host_code_targets() -> impl Iterator<Item = &'static Target> {
    targets().filter(|it| it.offload_target.runs_host_code())
}

fn targets() -> impl Iterator<Item = &'static Target> {
    SLOTS.get().into_iter().flatten().flat_map(|it| &it.targets)
}
