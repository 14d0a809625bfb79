//! Command queues, markers and barriers.

use gantry_core::{Command, Order};
use opencl_sys::*;

use crate::boundary::{Answered, Handle, Handles, Info, Out, Properties, Ref, entry_point};
use crate::error::{Result, refuse, require};
use crate::objects::{Context, Device, Enqueue, Event, Events, Queue};

const ON_DEVICE: cl_command_queue_properties = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;
const MARKER: Order = Order {
    after_earlier: true,
    before_later: false,
};
const BARRIER: Order = Order {
    after_earlier: true,
    before_later: true,
};

#[entry_point(clCreateCommandQueue, errcode)]
fn create(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: cl_command_queue_properties,
) -> Result<Ref<Queue>> {
    let (context, device) = (context.get()?, device.get()?);
    context.require_device(device)?;
    check_flags(properties)?;
    Queue::create(context, device, properties, Vec::new())
}

#[entry_point(clCreateCommandQueueWithProperties, errcode)]
fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties,
) -> Result<Ref<Queue>> {
    let (context, device) = (context.get()?, device.get()?);
    context.require_device(device)?;
    let properties = properties.to_vec();
    let (mut flags, mut has_size) = (0, false);
    for (name, value) in Properties::pairs(&properties, CL_INVALID_VALUE)? {
        match cl_uint::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => flags = value,
            Ok(CL_QUEUE_SIZE) => has_size = true,
            _ => refuse!(
                CL_INVALID_VALUE,
                "properties holds {name:#x}, which is not supported"
            ),
        }
    }
    check_flags(flags)?;
    require!(
        !has_size,
        CL_INVALID_VALUE,
        "CL_QUEUE_SIZE is only for queues on the device"
    );
    Queue::create(context, device, flags, properties)
}

fn check_flags(flags: cl_command_queue_properties) -> Result<()> {
    let unknown = flags & !(Queue::SUPPORTED_FLAGS | ON_DEVICE);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "properties has the unknown bits {unknown:#x}"
    );
    require!(
        flags & ON_DEVICE == 0,
        CL_INVALID_QUEUE_PROPERTIES,
        "queues on the device are not supported"
    );
    Ok(())
}

#[entry_point(clRetainCommandQueue)]
fn retain(command_queue: Handle<Queue>) -> Result<()> {
    command_queue.retain()
}

#[entry_point(clReleaseCommandQueue)]
fn release(command_queue: Handle<Queue>) -> Result<()> {
    // A release implies a flush, but must succeed even when the device is lost.
    let _ = command_queue.get()?.core.flush();
    command_queue.release()
}

#[entry_point(clGetCommandQueueInfo)]
fn get_info(command_queue: Handle<Queue>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let queue = command_queue.get()?;
    match param_name {
        CL_QUEUE_CONTEXT => info.handle(queue.context.handle()),
        CL_QUEUE_DEVICE => info.handle(queue.device.handle()),
        CL_QUEUE_REFERENCE_COUNT => info.value(queue.reference_count()),
        CL_QUEUE_PROPERTIES => info.value::<cl_bitfield>(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => info.array(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => info.null_handle(),
        CL_QUEUE_SIZE => refuse!(
            CL_INVALID_COMMAND_QUEUE,
            "CL_QUEUE_SIZE is only for queues on the device"
        ),
        _ => info.unknown(param_name),
    }
}

#[entry_point(clFlush)]
fn flush(command_queue: Handle<Queue>) -> Result<()> {
    Ok(command_queue.get()?.core.flush()?)
}

#[entry_point(clFinish)]
fn finish(command_queue: Handle<Queue>) -> Result<()> {
    // Another thread may release the queue meanwhile.
    Ok(command_queue.get()?.share().core.finish()?)
}

fn ordering(order: Order) -> Command {
    Command {
        order,
        ..Command::default()
    }
}

#[entry_point(clEnqueueMarkerWithWaitList)]
fn marker_with_wait_list(command_queue: Handle<Queue>, events: Events) -> Result<()> {
    let order = Order {
        after_earlier: events.waits_for_nothing(),
        ..MARKER
    };
    Enqueue::of(CL_COMMAND_MARKER, ordering(order)).submit(command_queue.get()?, &events)
}

#[entry_point(clEnqueueBarrierWithWaitList)]
fn barrier_with_wait_list(command_queue: Handle<Queue>, events: Events) -> Result<()> {
    let order = Order {
        after_earlier: events.waits_for_nothing(),
        ..BARRIER
    };
    Enqueue::of(CL_COMMAND_BARRIER, ordering(order)).submit(command_queue.get()?, &events)
}

#[entry_point(clEnqueueMarker)]
fn marker(command_queue: Handle<Queue>, event: Out<cl_event>) -> Result<()> {
    let queue = command_queue.get()?;
    require!(event.is_wanted(), CL_INVALID_VALUE, "event is NULL");
    let marker = queue.core.enqueue(ordering(MARKER))?;
    event.set(queue.event_for(marker, CL_COMMAND_MARKER).into_handle());
    Ok(())
}

#[entry_point(clEnqueueBarrier)]
fn barrier(command_queue: Handle<Queue>) -> Result<()> {
    command_queue.get()?.core.enqueue(ordering(BARRIER))?;
    Ok(())
}

#[entry_point(clEnqueueWaitForEvents)]
fn wait_for_events(command_queue: Handle<Queue>, event_list: Handles<Event>) -> Result<()> {
    let queue = command_queue.get()?;
    let mut command = ordering(Order {
        after_earlier: false,
        ..BARRIER
    });
    for event in event_list.required()? {
        queue
            .context
            .require_same(event.context(), "an event in event_list")?;
        command.wait_for.push(event.core().clone());
    }
    queue.core.enqueue(command)?;
    Ok(())
}
