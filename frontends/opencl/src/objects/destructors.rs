//! The application's destructor callbacks for one object.

use std::sync::Mutex;

use opencl_sys::*;

use crate::boundary::{Kind, Object, ObjectNotify, UserPointer};
use crate::error::{Result, refuse};
use crate::lock;

/// Runs its callbacks, newest first, when dropped. As an object's first field, it runs them
/// before those of the objects that this one keeps alive.
#[derive(Default)]
pub(crate) struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn add<T: Kind>(
        &self,
        owner: &Object<T>,
        pfn_notify: Option<ObjectNotify>,
        user_data: UserPointer,
    ) -> Result<()> {
        let Some(notify) = pfn_notify else {
            refuse!(CL_INVALID_VALUE, "pfn_notify is NULL");
        };
        // The weak reference keeps a new object from getting this handle before the callback.
        let owner = owner.downgrade();
        let destructor = move || notify.call(owner.as_ptr().cast_mut().cast(), user_data);
        lock(&self.0).push(Box::new(destructor));
        Ok(())
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let destructors = std::mem::take(&mut *lock(&self.0));
        for destructor in destructors.into_iter().rev() {
            gantry_core::callbacks::run_or_post(destructor);
        }
    }
}
