//! `libgantry.so.1`. Every front end lives in this one library, under several file names, so that
//! a process which uses more than one still has a single runtime.

use gantry_gomp as _;
use gantry_omptarget as _;
use gantry_opencl as _;

#[global_allocator]
static ALLOCATOR: gantry_core::ReserveAllocator = gantry_core::ReserveAllocator;
