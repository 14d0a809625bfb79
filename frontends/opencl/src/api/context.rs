//! Contexts.

use opencl_sys::*;

use crate::boundary::{
    Answered, ContextNotify, Handle, Handles, Info, Object, ObjectNotify, Properties, Ref,
    UserPointer, entry_point,
};
use crate::error::{Result, refuse, require};
use crate::objects::{Context, Device, Listener, Platform};

#[entry_point(clCreateContext, errcode)]
fn create(
    properties: Properties,
    devices: Handles<Device>,
    pfn_notify: Option<ContextNotify>,
    user_data: UserPointer,
) -> Result<Ref<Context>> {
    create_on(
        "clCreateContext",
        &properties,
        pfn_notify,
        user_data,
        || devices.required(),
    )
}

#[entry_point(clCreateContextFromType, errcode)]
fn create_from_type(
    properties: Properties,
    device_type: cl_device_type,
    pfn_notify: Option<ContextNotify>,
    user_data: UserPointer,
) -> Result<Ref<Context>> {
    create_on(
        "clCreateContextFromType",
        &properties,
        pfn_notify,
        user_data,
        || {
            let all = Platform::devices_of_type(device_type)?;
            let starts = |device: &&Object<Device>| device.core.start().is_ok();
            let usable: Vec<_> = all.iter().copied().filter(starts).collect();
            // With none usable, creating the context says why.
            Ok(if usable.is_empty() { all } else { usable })
        },
    )
}

/// There is no context yet to hear of an error, so its callback is told directly.
fn create_on<'a>(
    call: &str,
    properties: &Properties,
    pfn_notify: Option<ContextNotify>,
    data: UserPointer,
    devices: impl FnOnce() -> Result<Vec<&'a Object<Device>>>,
) -> Result<Ref<Context>> {
    check_user_data(pfn_notify.is_some(), data)?;
    let listener = pfn_notify.map(|notify| Listener { notify, data });
    let properties = properties.to_vec();
    let created = check_properties(&properties)
        .and_then(|()| Context::create(&devices()?, properties, listener));
    if let (Err(error), Some(notify)) = (&created, pfn_notify) {
        notify.call(&error.describe(call), data);
    }
    created
}

pub(super) fn check_user_data(has_callback: bool, user_data: UserPointer) -> Result<()> {
    require!(
        has_callback || user_data.is_null(),
        CL_INVALID_VALUE,
        "user_data is given but pfn_notify is NULL"
    );
    Ok(())
}

fn check_properties(properties: &[u64]) -> Result<()> {
    for (name, value) in Properties::pairs(properties, CL_INVALID_PROPERTY)? {
        match name as cl_context_properties {
            CL_CONTEXT_PLATFORM => require!(
                value == Platform::get().handle().addr() as u64,
                CL_INVALID_PLATFORM,
                "CL_CONTEXT_PLATFORM ({value:#x}) is not the platform of these devices"
            ),
            CL_CONTEXT_INTEROP_USER_SYNC => require!(
                value <= CL_TRUE.into(),
                CL_INVALID_PROPERTY,
                "CL_CONTEXT_INTEROP_USER_SYNC is {value:#x}, not a cl_bool"
            ),
            _ => refuse!(
                CL_INVALID_PROPERTY,
                "properties holds {name:#x}, which is not supported"
            ),
        }
    }
    Ok(())
}

#[entry_point(clRetainContext)]
fn retain(context: Handle<Context>) -> Result<()> {
    context.retain()
}

#[entry_point(clReleaseContext)]
fn release(context: Handle<Context>) -> Result<()> {
    context.release()
}

#[entry_point(clGetContextInfo)]
fn get_info(context: Handle<Context>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let context = context.get()?;
    match param_name {
        CL_CONTEXT_REFERENCE_COUNT => info.value(context.reference_count()),
        CL_CONTEXT_NUM_DEVICES => info.value(context.devices.len() as cl_uint),
        CL_CONTEXT_DEVICES => info.handles(&context.devices),
        CL_CONTEXT_PROPERTIES => info.array(&context.properties),
        _ => info.unknown(param_name),
    }
}

#[entry_point(clSetContextDestructorCallback)]
fn set_destructor_callback(
    context: Handle<Context>,
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
) -> Result<()> {
    let context = context.get()?;
    context.destructors.add(context, pfn_notify, user_data)
}
