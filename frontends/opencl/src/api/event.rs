//! Events, user events, callbacks and profiling.

use gantry_core::{ErrorKind, UserEvent};
use opencl_sys::*;

use crate::boundary::{
    Answered, EventNotify, Handle, Handles, Info, Object, Ref, UserPointer, entry_point,
};
use crate::error::{Error, Result, code_of, error, refuse, require};
use crate::objects::{Context, Event};

#[entry_point(clWaitForEvents)]
fn wait_for_events(event_list: Handles<Event>) -> Result<()> {
    // A callback may release an event while this waits for another.
    let events: Vec<Ref<Event>> = event_list
        .required()?
        .into_iter()
        .map(Object::share)
        .collect();
    for event in &events {
        events[0]
            .context()
            .require_same(event.context(), "an event in event_list")?;
    }
    let mut outcome = Ok(());
    for (index, event) in events.iter().enumerate() {
        if let (Err(cause), Ok(())) = (event.core().wait(), &outcome) {
            outcome = Err(error!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "event_list[{index}] failed: {cause}"
            ));
        }
    }
    outcome
}

#[entry_point(clCreateUserEvent, errcode)]
fn create_user_event(context: Handle<Context>) -> Result<Ref<Event>> {
    let context = context.get()?.share();
    Ok(Object::new(Event::User {
        event: UserEvent::in_scope(context.callback_scope.clone()),
        context,
    }))
}

#[entry_point(clSetUserEventStatus)]
fn set_user_event_status(event: Handle<Event>, execution_status: cl_int) -> Result<()> {
    // A thread that this wakes may release the event before the call returns.
    let event = event.get()?.share();
    let Event::User { event, .. } = &**event else {
        refuse!(
            CL_INVALID_EVENT,
            "event belongs to a command; it is not a user event"
        );
    };
    let outcome = match execution_status {
        CL_COMPLETE => Ok(()),
        code @ ..0 => Err(gantry_core::Error::new(
            ErrorKind::Cancelled(code),
            format!("a user event was given the status {code}"),
        )),
        _ => refuse!(
            CL_INVALID_VALUE,
            "execution_status is {execution_status}, but must be CL_COMPLETE or negative"
        ),
    };
    event
        .set(outcome)
        .map_err(|error| Error::from(error).with_code(CL_INVALID_OPERATION))
}

#[entry_point(clRetainEvent)]
fn retain(event: Handle<Event>) -> Result<()> {
    event.retain()
}

#[entry_point(clReleaseEvent)]
fn release(event: Handle<Event>) -> Result<()> {
    event.release()
}

#[entry_point(clGetEventInfo)]
fn get_info(event: Handle<Event>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let event = event.get()?;
    match (param_name, &**event) {
        (CL_EVENT_COMMAND_QUEUE, Event::Command { queue, .. }) => info.handle(queue.handle()),
        (CL_EVENT_COMMAND_QUEUE, Event::User { .. }) => info.null_handle(),
        (CL_EVENT_COMMAND_TYPE, Event::Command { command_type, .. }) => info.value(*command_type),
        (CL_EVENT_COMMAND_TYPE, Event::User { .. }) => info.value(CL_COMMAND_USER),
        (CL_EVENT_CONTEXT, _) => info.handle(event.context().handle()),
        (CL_EVENT_COMMAND_EXECUTION_STATUS, _) => info.value(event.status()),
        (CL_EVENT_REFERENCE_COUNT, _) => info.value(event.reference_count()),
        _ => info.unknown(param_name),
    }
}

#[entry_point(clSetEventCallback)]
fn set_callback(
    event: Handle<Event>,
    command_exec_callback_type: cl_int,
    pfn_notify: Option<EventNotify>,
    user_data: UserPointer,
) -> Result<()> {
    let (event, status) = (event.get()?.share(), command_exec_callback_type);
    let Some(notify) = pfn_notify else {
        refuse!(CL_INVALID_VALUE, "pfn_notify is NULL");
    };
    require!(
        (CL_COMPLETE..=CL_SUBMITTED).contains(&status),
        CL_INVALID_VALUE,
        "command_exec_callback_type is {status}, not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
    );
    let owner = event.share();
    let callback = move |outcome: gantry_core::Result<()>| {
        let status = outcome.map_or_else(|error| code_of(&error), |()| status);
        notify.call(owner.handle(), status, user_data);
    };
    match &**event {
        Event::User { .. } if status == CL_SUBMITTED && event.status() == CL_SUBMITTED => {
            callback(Ok(()))
        }
        _ if status == CL_SUBMITTED => event.core().on_submitted(callback),
        // A command is known to have started only once it has ended.
        _ => event.core().on_finished(callback),
    }
    Ok(())
}

#[entry_point(clGetEventProfilingInfo)]
fn get_profiling_info(event: Handle<Event>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let event = event.get()?;
    let Some(times) = event.core().times() else {
        let why = match &**event {
            Event::User { .. } => "it is a user event",
            Event::Command { queue, .. } if queue.flags & CL_QUEUE_PROFILING_ENABLE == 0 => {
                "its queue lacks CL_QUEUE_PROFILING_ENABLE"
            }
            Event::Command { .. } => "its command has not completed",
        };
        refuse!(
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "event has no times, because {why}"
        );
    };
    match param_name {
        CL_PROFILING_COMMAND_QUEUED => info.value(times.queued),
        CL_PROFILING_COMMAND_SUBMIT => info.value(times.submitted),
        CL_PROFILING_COMMAND_START => info.value(times.started),
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => info.value(times.ended),
        _ => info.unknown(param_name),
    }
}
