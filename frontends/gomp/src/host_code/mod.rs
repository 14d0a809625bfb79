//! Running the host's own version of a region on a device.
//!
//! [`memory`] chooses between memory of the device's own and the host's.

mod device_copy;
mod host_pointers;
mod memory;
mod misdescribed;
mod pointer_arrays;
mod reach;
mod stack;

use std::ffi::{CStr, c_int, c_void};
use std::sync::Mutex;

use gantry_core::abi::{GANTRY_IMAGE_HOST_FUNCTION, GantryImageKind};
use gantry_core::log::{self, Level};
use gantry_core::{Arguments, Grid, Image, Launch, Module, Result};

use crate::attachment::{DEVICE_MARKER, HOST_CODE_TYPE, HOST_FALLBACK};
use crate::failure::refusal;
use crate::loaded_objects::{self, LoadedObject, ObjectFile};
use crate::offload_target::{
    AddressPair, LoadedImage, OffloadTarget, Prepared, RegisteredImage, Teams,
};
use crate::target::Target;
use crate::{libgomp, lock};
pub(crate) use device_copy::DeviceCopy;
pub(crate) use host_pointers::HostPointers;
use reach::Code;

/// The objects that separate memory is known to be right for, and the load count when they were.
static CHECKED: Mutex<(Vec<LoadedObject>, u64)> = Mutex::new((Vec::new(), 0));

pub(crate) struct HostCode;

/// Gives the devices their copies of the program's variables, or else the host's memory. libgomp
/// must not have started a device yet.
pub(crate) fn choose_memory(targets: &mut [Target], objects: &[LoadedObject]) {
    match memory::separate(objects, targets.len()) {
        Ok(memory) => {
            for (target, copies) in targets.iter_mut().zip(memory.copies) {
                target.copies = copies;
                target.host_pointers = memory.followers.is_some().then(HostPointers::default);
            }
            host_pointers::add_followers(memory.followers.unwrap_or_default());
            lock(&CHECKED).0 = objects.to_vec();
            declare_variables(&targets[0].copies);
        }
        Err(doubt) => {
            for target in targets {
                target.shares_memory = true;
                let message = format_args!("{} shares the host's memory: {doubt}", target.device);
                log::write(Level::Info, message);
            }
        }
    }
}

/// Registers the variables with libgomp, as an image that [`HostCode::load`] is then asked for.
fn declare_variables(copies: &[DeviceCopy]) {
    let variables = copies.iter().flat_map(|copy| &copy.variables);
    let variables: Vec<[u64; 2]> = variables.map(|it| [it.start, it.end - it.start]).collect();
    if variables.is_empty() {
        return;
    }
    // libgomp keeps these for good. The table is functions, then variables, each as start and end.
    let range = variables.leak().as_ptr_range();
    let table = Box::leak(Box::new([range.start, range.start, range.start, range.end]));
    let table = table.as_ptr().cast();
    // SAFETY: version 1 of the call takes exactly these, in every libgomp.
    unsafe { (libgomp::get().register)(1 << 16, table, HOST_CODE_TYPE, table) };
}

/// Refuses to run if a library with variables has come since memory was made separate.
fn check_late_libraries() -> Result<()> {
    let count = gantry_os::load_count();
    let _no_fork = gantry_os::fork::HoldOff::begin();
    let mut checked = lock(&CHECKED);
    if checked.1 == count {
        return Ok(());
    }
    for object in loaded_objects::of_program() {
        if checked.0.contains(&object) {
            continue;
        }
        let bytes = object.map_file();
        let file = bytes.as_ref().and_then(|it| ObjectFile::parse(&object, it));
        if let Some(file) = &file {
            host_pointers::add_followers(memory::pointer_followers(file, &Code::new(file)));
        }
        if file.is_some_and(|it| it.lacks_offload_tables() || !it.variables().is_empty()) {
            return Err(refusal(format_args!(
                "{object} may have `declare target` variables, and was loaded after offloading \
                 began on a device with memory of its own; load it earlier"
            )));
        }
        checked.0.push(object);
    }
    checked.1 = count;
    Ok(())
}

struct Call {
    function: extern "C" fn(u64),
    variables: u64,
    device_number: c_int,
}

/// The kernel for every region. Going through libgomp's own host fallback gives the region a
/// fresh OpenMP state, and leaves nothing of it on this thread.
extern "C" fn enter(
    function: extern "C" fn(u64),
    variables: u64,
    number: u64,
    teams: u64,
    threads: u64,
    stack_bytes: usize,
) {
    unsafe extern "C" fn inside(call: *mut c_void) {
        // SAFETY: `enter` passes its own `Call`, and waits.
        let call = unsafe { &*call.cast::<Call>() };
        // SAFETY: any number is a valid setting.
        unsafe { (libgomp::get().set_default_device)(DEVICE_MARKER + call.device_number) };
        (call.function)(call.variables);
    }
    let mut call = Call {
        function,
        variables,
        device_number: number as c_int,
    };
    let (teams, threads) = (teams as u32, threads as u32);
    let arguments = Teams { teams, threads }.to_words();
    // SAFETY: with no maps and no dependences, libgomp only passes `call` on.
    stack::run_with(stack_bytes, || unsafe {
        let call = (&raw mut call).cast();
        (libgomp::get().target)(
            HOST_FALLBACK,
            inside,
            0,
            call,
            0,
            0,
            0,
            0,
            arguments.as_ptr(),
        );
    });
}

impl OffloadTarget for HostCode {
    fn name(&self) -> &'static CStr {
        c"gantry"
    }

    fn device_type(&self) -> c_int {
        HOST_CODE_TYPE
    }

    fn image_kind(&self) -> GantryImageKind {
        GANTRY_IMAGE_HOST_FUNCTION
    }

    fn runs_host_code(&self) -> bool {
        true
    }

    unsafe fn load(&self, target: &Target, _image: RegisteredImage) -> Result<LoadedImage> {
        // The only image of this type is the one from `declare_variables`.
        let variables = target.copies.iter().flat_map(DeviceCopy::device_variables);
        let no_settings: AddressPair = [0, 0];
        Ok(LoadedImage {
            table: variables.chain([no_settings]).collect(),
            destructors: None,
            _owner: Box::new(()),
        })
    }

    unsafe fn openmp(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        asked: Teams,
    ) -> Result<Prepared> {
        if !target.shares_memory {
            check_late_libraries()?;
        }
        let copied = target.copies.iter().find_map(|it| it.translate(function));
        let kernel = match target.entry_kernel.get() {
            Some(kernel) => kernel,
            None => {
                // SAFETY: such an image is the function's address; the region is the program's own.
                let module = unsafe {
                    let code = std::slice::from_raw_parts(enter as *const u8, 0);
                    Module::load(
                        target.device,
                        &Image::foreign(self.image_kind(), vec![code]),
                    )
                };
                let kernel = module?.kernel("region")?;
                target.entry_kernel.get_or_init(|| kernel)
            }
        };
        let words = [
            copied.unwrap_or(function),
            variables,
            target.number,
            asked.teams.into(),
            asked.threads.into(),
            stack::wanted_bytes(target.device.info().memory_bytes) as u64,
        ];
        Ok(Prepared {
            launch: Launch::new(
                kernel.clone(),
                Grid::linear(1, 1),
                Arguments::from_words(&words),
            ),
            scratch: None,
            listener: None,
        })
    }

    unsafe fn openacc(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        _shape: [u32; 3],
    ) -> Result<Prepared> {
        // SAFETY: the caller's promise.
        unsafe { self.openmp(target, function, variables, Teams::default()) }
    }
}
