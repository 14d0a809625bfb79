//! Running the host's own version of a region, on a device with separate memory.
//!
//! That code reaches mapped data through the pointers that it is given, which lead to the device's
//! copies. But it reaches `declare target` variables by name. So each of those is declared to
//! libgomp as its own device copy; otherwise a map would overwrite the region's work.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::sync::Mutex;

use gantry_core::abi::{GANTRY_IMAGE_HOST_FUNCTION, GantryImageKind};
use gantry_core::{Arguments, Grid, Image, Launch, Module, Result};

use crate::failure::refusal;
use crate::flavour::{AddressPair, Flavour, LoadedImage, Prepared, Teams};
use crate::loaded_objects::{self, LoadedObject};
use crate::marker::DEVICE_MARKER;
use crate::target::Target;
use crate::{libgomp, lock};

/// A type that no compiler makes images for, so that libgomp offers us none.
const DEVICE_TYPE: c_int = 6;
const HOST_FALLBACK: c_int = -2;
/// Set in the size of a `declare target link` variable.
const LINK_BIT: u64 = 1 << 63;

/// The objects whose variables libgomp has been told of, and the load count when they were checked.
static KNOWN: Mutex<(Vec<LoadedObject>, u64)> = Mutex::new((Vec::new(), 0));

pub(crate) struct HostCode;

/// Declares the variables of every loaded object. libgomp must not have started a device yet.
pub(crate) fn declare_variables() {
    let (count, objects) = (loaded_objects::load_count(), loaded_objects::all());
    let mut variables: Vec<[u64; 2]> = Vec::new();
    for table in objects
        .iter()
        .filter_map(|object| Some(object.offloading()?.variables))
    {
        for entry in table.step_by(size_of::<[u64; 2]>()) {
            // SAFETY: the section is loaded, and holds pairs of address and size.
            let [address, size] = unsafe { *(entry as *const [u64; 2]) };
            variables.push([address, size & !LINK_BIT]);
        }
    }
    *lock(&KNOWN) = (objects, count);
    variables.sort_unstable();
    variables.dedup();
    if variables.is_empty() {
        return;
    }
    // libgomp keeps these for good. The table is functions, then variables, each as start and end.
    let image: &'static Vec<[u64; 2]> = Box::leak(Box::new(variables));
    let range = image.as_ptr_range();
    let table = Box::leak(Box::new([range.start, range.start, range.start, range.end]));
    // SAFETY: version 1 of the call takes exactly these, in every libgomp.
    unsafe {
        let image = std::ptr::from_ref(image).cast();
        (libgomp::get().register)(1 << 16, table.as_ptr().cast(), DEVICE_TYPE, image);
    }
}

/// Refuses to run once a library has brought variables that were never declared.
fn check_for_late_variables() -> Result<()> {
    let count = loaded_objects::load_count();
    let mut known = lock(&KNOWN);
    if known.1 == count {
        return Ok(());
    }
    for object in loaded_objects::all() {
        if known.0.contains(&object) {
            continue;
        }
        if object
            .offloading()
            .is_some_and(|found| !found.variables.is_empty())
        {
            return Err(refusal(format_args!(
                "{} has `declare target` variables and was loaded after offloading began, so \
                 the cpu device cannot run it right; load it earlier",
                object.path.display()
            )));
        }
        known.0.push(object);
    }
    known.1 = count;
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
    unsafe {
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
    }
}

impl Flavour for HostCode {
    fn name(&self) -> &'static CStr {
        c"gantry"
    }

    fn device_type(&self) -> c_int {
        DEVICE_TYPE
    }

    fn image_kind(&self) -> GantryImageKind {
        GANTRY_IMAGE_HOST_FUNCTION
    }

    fn runs_host_code(&self) -> bool {
        true
    }

    unsafe fn load(
        &self,
        _target: &Target,
        _version: c_uint,
        image: *const c_void,
    ) -> Result<LoadedImage> {
        // SAFETY: the only image of this type is the one from `declare_variables`.
        let variables = unsafe { &*image.cast::<Vec<[u64; 2]>>() }.iter();
        let table: Vec<AddressPair> = variables
            .map(|[start, size]| [*start, start + size])
            .collect();
        let _owner = Box::new(());
        Ok(LoadedImage { table, _owner })
    }

    unsafe fn openmp(
        &self,
        target: &Target,
        function: u64,
        variables: u64,
        asked: Teams,
    ) -> Result<Prepared> {
        check_for_late_variables()?;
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
            function,
            variables,
            target.number,
            asked.teams.into(),
            asked.threads.into(),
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
